# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB

# An external build never reads Kconfig, and may be for an older kernel.
ifneq ($(KBUILD_EXTMOD),)
CONFIG_INFINIBAND_MTHCA := m
CONFIG_INFINIBAND_MTHCA_KUNIT_TEST :=
ccflags-y += -include $(src)/base/compat.h -DCONFIG_INFINIBAND_MTHCA_DEBUG=1
CFLAGS_mthca_cq.o := -DMTHCA_DEFINES_CQ_VERBS

# Lets "make CONFIG_NET_DEVLINK=n" build as for a kernel without it.
ifneq ($(CONFIG_NET_DEVLINK),y)
ccflags-y += -DMTHCA_WITHOUT_DEVLINK
endif

# Stable kernels take backports, so look for features rather than at the version.
mthca-headers := $(addprefix $(srctree)/include/,rdma/ib_verbs.h rdma/ib_umem.h net/devlink.h \
	linux/aer.h linux/hrtimer.h linux/mm.h)
mthca-features := ib_dmah ib_umem_get_va resize_user_cq default_graceful_period hrtimer_setup \
	devlink_set_features devlink_info_driver_name_put pci_enable_pcie_error_reporting \
	fill_res_srq_entry zap_special_vma_range pre_destroy_cq vm_flags_clear
ccflags-y += $(addprefix -DMTHCA_HAS_,$(sort \
	$(shell grep -how $(addprefix -e ,$(mthca-features)) $(mthca-headers))))
ccflags-y += $(shell grep -A1 -w create_cq $(srctree)/include/rdma/ib_verbs.h | \
	grep -q uverbs_attr_bundle && echo -DMTHCA_HAS_create_cq_bundle)

# Empty stand-ins for headers that the kernel may lack. base/compat.h brings their contents.
$(shell mkdir -p $(addprefix $(obj)/.stand-ins/,kunit linux rdma) && cd $(obj)/.stand-ins && \
	: >>kunit/visibility.h >>linux/unaligned.h >>rdma/iter.h)
ccflags-y += -idirafter $(obj)/.stand-ins
clean-files += .stand-ins
endif # KBUILD_EXTMOD

obj-$(CONFIG_INFINIBAND_MTHCA) += ib_mthca.o

# Headers are named from the top of the driver.
ccflags-y += -I$(src)

# From the top layer to the bottom: a file may call only those after it. make lint checks that.
ib_mthca-y := mthca_main.o
ib_mthca-$(CONFIG_NET_DEVLINK) += device/devlink.o
ib_mthca-y += $(addprefix device/, \
	control.o recovery.o health.o start_stop.o restore.o probe_order.o self_test.o \
	remap_test.o page_test.o trial.o witness.o vectors.o loopback.o interrupts.o)
ib_mthca-y += mthca_provider.o mthca_catas.o
ib_mthca-y += $(addprefix stats/, hw_counters.o restrack.o)
ib_mthca-y += $(if $(CONFIG_INFINIBAND_USER_ACCESS),verbs/user_restore.o)
ib_mthca-y += $(addprefix verbs/, \
	missed.o qp_modify.o lost.o qp_context.o srq.o ah.o mcast.o fast_mr.o pd.o ucontext.o)
ib_mthca-y += mthca_qp.o mthca_cq.o
ib_mthca-y += $(addprefix datapath/, \
	rewind.o user_cq.o post_send.o special_qp.o arm_cq.o poll_cq.o soft_post.o soft_sq.o \
	bad_cqe.o error_cqe.o post_recv.o flush.o cq_ring.o work_queue.o report.o)
ib_mthca-y += $(addprefix fastreg/, consumers.o pool.o region.o remap.o)
ib_mthca-y += $(addprefix port/, \
	mad.o offline_agent.o perf_counters.o link.o peers.o agents.o port.o \
	attributes.o path.o)
ib_mthca-y += mthca_eq.o events/async.o events/overrun.o
ib_mthca-y += $(addprefix memory/, \
	mmap.o mr.o ring.o mpt.o doorbell.o object_table.o icm.o profile.o \
	quarantine.o)
ib_mthca-y += $(addprefix firmware/, query.o commands.o)
ib_mthca-y += mthca_cmd.o
ib_mthca-y += $(addprefix base/, \
	state.o refusal.o fatal.o epoch_page.o history.o reset.o trace.o names.o params.o cpus.o)

obj-$(CONFIG_INFINIBAND_MTHCA_KUNIT_TEST) += ib_mthca_test.o
ib_mthca_test-y := $(addprefix tests/kunit/, \
	fake.o profile_test.o fault_test.o history_test.o event_test.o layout_test.o \
	post_test.o completion_test.o mcast_test.o quarantine_test.o destroy_test.o \
	refusal_test.o)
