# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB

# An external build never reads Kconfig, and may be for an older kernel.
ifneq ($(KBUILD_EXTMOD),)
CONFIG_INFINIBAND_MTHCA := m
CONFIG_INFINIBAND_MTHCA_KUNIT_TEST :=
ccflags-y += -include $(src)/mthca_compat.h -DCONFIG_INFINIBAND_MTHCA_DEBUG=1

# Lets "make CONFIG_NET_DEVLINK=n" build as for a kernel without it.
ifneq ($(CONFIG_NET_DEVLINK),y)
ccflags-y += -DMTHCA_WITHOUT_DEVLINK
endif

# Stable kernels take backports, so look for features rather than at the version.
mthca-headers := $(addprefix $(srctree)/include/,rdma/ib_verbs.h rdma/ib_umem.h net/devlink.h \
	linux/aer.h linux/hrtimer.h)
mthca-features := ib_dmah ib_umem_get_va resize_user_cq default_graceful_period hrtimer_setup \
	devlink_set_features devlink_info_driver_name_put pci_enable_pcie_error_reporting \
	fill_res_srq_entry
ccflags-y += $(addprefix -DMTHCA_HAS_,$(sort \
	$(shell grep -how $(addprefix -e ,$(mthca-features)) $(mthca-headers))))
ccflags-y += $(shell grep -A1 -w create_cq $(srctree)/include/rdma/ib_verbs.h | \
	grep -q uverbs_attr_bundle && echo -DMTHCA_HAS_create_cq_bundle)

# Empty stand-ins for headers that the kernel may lack. mthca_compat.h brings their contents.
$(shell mkdir -p $(obj)/.stand-ins/linux $(obj)/.stand-ins/rdma && cd $(obj)/.stand-ins && \
	: >>linux/unaligned.h >>rdma/iter.h)
ccflags-y += -idirafter $(obj)/.stand-ins
clean-files += .stand-ins
endif # KBUILD_EXTMOD

obj-$(CONFIG_INFINIBAND_MTHCA) += ib_mthca.o

# For the tracepoints' header, and for the tests.
ccflags-y += -I$(src)

ib_mthca-y := mthca_main.o mthca_params.o mthca_hca.o mthca_provider.o \
	      mthca_catas.o mthca_recover.o mthca_order.o mthca_counters.o mthca_restrack.o \
	      mthca_irq.o mthca_vector.o mthca_eq.o mthca_event.o \
	      mthca_context.o mthca_pd.o mthca_mr.o mthca_ah.o mthca_path.o \
	      mthca_cq.o mthca_wc.o mthca_qp.o mthca_qpc.o mthca_srq.o \
	      mthca_wq.o mthca_wr.o mthca_send.o mthca_recv.o mthca_mlx.o \
	      mthca_mcast.o mthca_port.o mthca_mad.o mthca_link.o mthca_pma.o mthca_diag.o \
	      mthca_profile.o mthca_icm.o mthca_table.o mthca_region.o mthca_buf.o mthca_db.o \
	      mthca_fw.o mthca_query.o mthca_cmd.o mthca_status.o mthca_fault.o mthca_reset.o

ib_mthca-$(CONFIG_NET_DEVLINK) += mthca_devlink.o

ib_mthca-$(CONFIG_INFINIBAND_MTHCA_KUNIT_TEST) += $(addprefix tests/kunit/, \
	fake.o profile_test.o fault_test.o event_test.o shape_test.o post_test.o \
	completion_test.o mcast_test.o)
