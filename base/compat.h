/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * The driver is written for Linux 7.3. This header supplies what older kernels
 * lack. Kbuild includes it ahead of every file of an external build, and defines
 * MTHCA_HAS_name for each name that it finds in the kernel's headers.
 */

#ifndef MTHCA_COMPAT_H
#define MTHCA_COMPAT_H

#include <kunit/visibility.h>
#include <linux/aer.h>
#include <linux/dma-map-ops.h>
#include <linux/hrtimer.h>
#include <linux/kthread.h>
#include <linux/module.h>
#include <linux/pci.h>
#include <linux/slab.h>
#include <linux/timer.h>
#include <linux/unaligned.h>
#include <net/devlink.h>
#include <rdma/ib_umem.h>
#include <rdma/uverbs_ioctl.h>

#ifndef CONFIG_GENERIC_ALLOCATOR
#error "ib_mthca needs a kernel built with CONFIG_GENERIC_ALLOCATOR"
#endif

#ifdef MTHCA_WITHOUT_DEVLINK
#undef CONFIG_NET_DEVLINK
#endif

#ifndef scoped_guard
#error "ib_mthca needs <linux/cleanup.h>: use a later point release of this kernel"
#endif

/* The first version of scoped_guard() declares "done", which hides a caller's variable. */
#ifndef __scoped_guard
#undef scoped_guard
#define scoped_guard(name, args...)					\
	for (CLASS(name, scope)(args), *mthca_scope_left = NULL;	\
	     !mthca_scope_left; mthca_scope_left = (void *)1)
#endif

#ifndef get_unaligned
#include <asm/unaligned.h>
#endif

#ifndef PCI_IRQ_INTX
#define PCI_IRQ_INTX PCI_IRQ_LEGACY
#endif

/* On kernels that export pci_enable_pcie_error_reporting(), the driver must call it. */
#ifdef MTHCA_HAS_pci_enable_pcie_error_reporting
static inline int mthca_compat_enable_device(struct pci_dev *pdev)
{
	int err = pci_enable_device(pdev);

	if (!err)
		pci_enable_pcie_error_reporting(pdev);
	return err;
}

#define pci_enable_device mthca_compat_enable_device
#endif

#ifndef EXPORT_SYMBOL_IF_KUNIT
#define EXPORT_SYMBOL_IF_KUNIT(...)
#endif

/* Older kernels take a bare word, and would quote the string again. */
#undef MODULE_IMPORT_NS
#define MODULE_IMPORT_NS(name) MODULE_INFO(import_ns, name)

#ifndef kthread_run_worker
#define kthread_run_worker kthread_create_worker
#endif

#ifndef kzalloc_obj
#define kmalloc_obj(object)		kmalloc(sizeof(object), GFP_KERNEL)
#define kzalloc_obj(object)		kzalloc(sizeof(object), GFP_KERNEL)
#define kvzalloc_objs(object, count)	kvcalloc(count, sizeof(object), GFP_KERNEL)
#endif

#ifndef MTHCA_HAS_hrtimer_setup
static inline void hrtimer_setup(struct hrtimer *timer,
				 enum hrtimer_restart (*function)(struct hrtimer *),
				 clockid_t clock, enum hrtimer_mode mode)
{
	hrtimer_init(timer, clock, mode);
	timer->function = function;
}
#endif

#ifndef __flatten
#define __flatten __attribute__((__flatten__))
#endif

#ifndef timer_container_of
#define timer_container_of from_timer
#endif

#ifndef ib_respond_udata
static inline int mthca_compat_udata_in(struct ib_udata *udata, void *request, size_t size,
					size_t least)
{
	if (udata->inlen < least)
		return -EINVAL;
	memset(request, 0, size);
	return ib_copy_from_udata(request, udata, min(size, udata->inlen));
}

#define ib_copy_validate_udata_in(udata, request, last)			\
	mthca_compat_udata_in(udata, &(request), sizeof(request),	\
			      offsetofend(typeof(request), last))

static inline int mthca_compat_udata_out(struct ib_udata *udata, void *response, size_t size)
{
	return ib_copy_to_udata(udata, response, min(size, udata->outlen));
}

#define ib_respond_udata(udata, response) \
	mthca_compat_udata_out(udata, &(response), sizeof(response))
#endif

#ifndef MTHCA_HAS_ib_umem_get_va
#define ib_umem_get_va ib_umem_get
#endif

/* A process cannot sync a bounce buffer. Later kernels refuse to map its pages through one. */
#ifndef DMA_ATTR_REQUIRE_COHERENT
static inline struct ib_umem *mthca_compat_umem_get(struct ib_device *ibdev, unsigned long address,
						    size_t size, int access)
{
	struct ib_umem *umem = ib_umem_get_va(ibdev, address, size, access);
	struct device *device = ibdev->dma_device;
	struct scatterlist *sg;
	int i;

	/* Only for direct DMA does dma_need_sync() look at the address. An IOMMU can merge. */
	if (IS_ERR(umem) || dma_max_mapping_size(device) == SIZE_MAX || get_dma_ops(device) ||
	    dma_get_merge_boundary(device))
		return umem;

	for_each_sgtable_dma_sg(&umem->sgt_append.sgt, sg, i) {
		if (dma_need_sync(device, sg_dma_address(sg))) {
			ib_umem_release(umem);
			return ERR_PTR(-EIO);
		}
	}
	return umem;
}

#undef ib_umem_get_va
#define ib_umem_get_va mthca_compat_umem_get
#endif

#ifndef MTHCA_HAS_vm_flags_clear
#define vm_flags_clear(vma, flags) ((vma)->vm_flags &= ~(flags))
#endif

#ifndef MTHCA_HAS_zap_special_vma_range
#define zap_special_vma_range zap_vma_ptes
#endif

#ifndef MTHCA_HAS_default_graceful_period
#define devlink_health_reporter_create(devlink, ops, priv) \
	devlink_health_reporter_create(devlink, ops, 0, priv)
#endif

#ifdef MTHCA_HAS_devlink_set_features
static inline void mthca_compat_devlink_register(struct devlink *devlink)
{
	devlink_set_features(devlink, DEVLINK_F_RELOAD);
	devlink_register(devlink);
}

#define devlink_register mthca_compat_devlink_register
#endif

/*
 * On kernels with devlink_info_driver_name_put(), the driver must report its own name. Every
 * info reply includes the ASIC ID, so the name is added along with that.
 */
#ifdef MTHCA_HAS_devlink_info_driver_name_put
static inline int mthca_compat_version_put(struct devlink_info_req *req, const char *name,
					   const char *value)
{
	int err = 0;

	if (!strcmp(name, DEVLINK_INFO_VERSION_GENERIC_ASIC_ID))
		err = devlink_info_driver_name_put(req, KBUILD_MODNAME);
	if (err)
		return err;
	return devlink_info_version_fixed_put(req, name, value);
}

#define devlink_info_version_fixed_put mthca_compat_version_put
#endif

/*
 * Where an operation's arguments differ, the bare name in the table of
 * operations gets a wrapper, and the macro renames the real function.
 */
#ifndef MTHCA_HAS_ib_dmah
struct ib_dmah;

struct ib_mr *mthca_reg_user_mr_now(struct ib_pd *pd, u64 start, u64 length, u64 iova, int access,
				    struct ib_dmah *dmah, struct ib_udata *udata);

static inline struct ib_mr *mthca_reg_user_mr(struct ib_pd *pd, u64 start, u64 length, u64 iova,
					      int access, struct ib_udata *udata)
{
	return mthca_reg_user_mr_now(pd, start, length, iova, access, NULL, udata);
}

#define mthca_reg_user_mr(...) mthca_reg_user_mr_now(__VA_ARGS__)
#endif

#ifndef MTHCA_HAS_create_cq_bundle
int mthca_create_cq_now(struct ib_cq *cq, const struct ib_cq_init_attr *attr,
			struct uverbs_attr_bundle *attrs);

static inline int mthca_create_cq(struct ib_cq *cq, const struct ib_cq_init_attr *attr,
				  struct ib_udata *udata)
{
	return mthca_create_cq_now(cq, attr, udata ?
				   container_of(udata, struct uverbs_attr_bundle, driver_udata) :
				   NULL);
}

#define mthca_create_cq(...) mthca_create_cq_now(__VA_ARGS__)
#endif

/* Without fill_res_srq_entry, its initializer sets an unused operation to NULL instead. */
#ifndef MTHCA_HAS_fill_res_srq_entry
#define fill_res_srq_entry fill_res_cm_id_entry

enum { mthca_fill_srq };

#define mthca_fill_srq(...) mthca_fill_srq_now(__VA_ARGS__)
#endif

/*
 * The same trick for pre_destroy_cq. Without that operation, a completion event can requeue
 * the core's polling work after the core has cancelled it, so destroy_cq cancels it again.
 */
#ifndef MTHCA_HAS_pre_destroy_cq
#define pre_destroy_cq fill_res_cq_entry_raw

enum { mthca_pre_destroy_cq };

int mthca_pre_destroy_cq_now(struct ib_cq *cq);
int mthca_destroy_cq_now(struct ib_cq *cq, struct ib_udata *udata);

static inline int mthca_destroy_cq(struct ib_cq *cq, struct ib_udata *udata)
{
	if (cq->poll_ctx == IB_POLL_WORKQUEUE || cq->poll_ctx == IB_POLL_UNBOUND_WORKQUEUE) {
		mthca_pre_destroy_cq_now(cq);
		cancel_work_sync(&cq->work);
	}
	return mthca_destroy_cq_now(cq, udata);
}

#define mthca_pre_destroy_cq(...) mthca_pre_destroy_cq_now(__VA_ARGS__)
#define mthca_destroy_cq(...) mthca_destroy_cq_now(__VA_ARGS__)
#endif

#ifndef MTHCA_HAS_resize_user_cq
#define resize_user_cq resize_cq

int mthca_resize_cq_now(struct ib_cq *cq, unsigned int entries, struct ib_udata *udata);

static inline int mthca_resize_cq(struct ib_cq *cq, int entries, struct ib_udata *udata)
{
	return mthca_resize_cq_now(cq, entries, udata);
}

#define mthca_resize_cq(...) mthca_resize_cq_now(__VA_ARGS__)
#endif

/* mthca_cq.c exports these to KUnit by their bare names, and means the real functions. */
#ifdef MTHCA_DEFINES_CQ_VERBS
#ifdef mthca_create_cq
#undef mthca_create_cq
#define mthca_create_cq mthca_create_cq_now
#endif
#ifdef mthca_destroy_cq
#undef mthca_destroy_cq
#undef mthca_pre_destroy_cq
#define mthca_destroy_cq mthca_destroy_cq_now
#define mthca_pre_destroy_cq mthca_pre_destroy_cq_now
#endif
#ifdef mthca_resize_cq
#undef mthca_resize_cq
#define mthca_resize_cq mthca_resize_cq_now
#endif
#endif

#endif
