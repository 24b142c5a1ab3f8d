// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Matching the cards, and opening, importing and closing a context. */

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "mthca.h"

#define MTHCA_VENDOR_MELLANOX	0x15b3
#define MTHCA_VENDOR_TOPSPIN	0x1867

/* With 32 bits a doorbell may take two writes, under a lock that other processes do not see. */
#define MTHCA_SHARES	(sizeof(long) < sizeof(__be64) ? 0 : MTHCA_CONTEXT_SHARES)

/* Stands in for the epoch page under a driver that has none. */
static const atomic_uint mthca_fixed_epoch = 1 << MTHCA_EPOCH_SHIFT | MTHCA_EPOCH_ONLINE;

/* Verbs return their error, but many callers look only at errno. */
int mthca_fail(int err)
{
	if (err)
		errno = err;
	return err;
}

void *mthca_fail_null(int err)
{
	errno = err;
	return NULL;
}

static int mthca_query_device(struct ibv_context *ibcontext,
			      const struct ibv_query_device_ex_input *input,
			      struct ibv_device_attr_ex *attr, size_t attr_size)
{
	struct ib_uverbs_ex_query_device_resp resp;
	size_t resp_size = sizeof(resp);
	uint64_t version;
	int err;

	err = ibv_cmd_query_device_any(ibcontext, input, attr, attr_size, &resp, &resp_size);
	if (err)
		return mthca_fail(err);

	version = resp.base.fw_ver;
	snprintf(attr->orig_attr.fw_ver, sizeof(attr->orig_attr.fw_ver), "%u.%u.%u",
		 (uint16_t)(version >> 32), (uint16_t)(version >> 16), (uint16_t)version);

	/* The driver emulates fast registration, and only for the kernel's consumers. */
	attr->orig_attr.device_cap_flags &= ~IBV_DEVICE_MEM_MGT_EXTENSIONS;
	if (attr_size > offsetof(struct ibv_device_attr_ex, device_cap_flags_ex))
		attr->device_cap_flags_ex &= ~(uint64_t)IBV_DEVICE_MEM_MGT_EXTENSIONS;
	return 0;
}

static int mthca_query_port(struct ibv_context *ibcontext, uint8_t port, struct ibv_port_attr *attr)
{
	struct ibv_query_port cmd;

	return mthca_fail(ibv_cmd_query_port(ibcontext, port, attr, &cmd, sizeof(cmd)));
}

static void mthca_async_event(struct ibv_context *ibcontext, struct ibv_async_event *event)
{
	mthca_catch_up(to_mthca_context(ibcontext));
}

/*
 * The kernel frees what it holds once the last process has closed the device, so a child of
 * fork() takes nothing away. Importers may come and go, and must not leave a PD each.
 */
static void mthca_free_context(struct ibv_context *ibcontext)
{
	struct mthca_context *context = to_mthca_context(ibcontext);

	if (context->importer == getpid())
		ibv_cmd_dealloc_pd(&context->cq_pd.ibv);
	if (context->uar)
		munmap(context->uar, context->page_size);
	if (context->epoch_page != &mthca_fixed_epoch)
		munmap((void *)context->epoch_page, context->page_size);
	verbs_uninit_context(&context->verbs);
	mthca_db_cleanup(context);
	free(context);
}

static const struct verbs_context_ops mthca_common_ops = {
	.alloc_parent_domain = mthca_alloc_parent_domain,
	.alloc_pd = mthca_alloc_pd,
	.alloc_td = mthca_alloc_td,
	.async_event = mthca_async_event,
	.attach_mcast = ibv_cmd_attach_mcast,
	.cq_event = mthca_cq_event,
	.create_ah = mthca_create_ah,
	.create_cq = mthca_create_cq,
	.create_cq_ex = mthca_create_cq_ex,
	.create_qp = mthca_create_qp,
	.create_qp_ex = mthca_create_qp_ex,
	.create_srq = mthca_create_srq,
	.dealloc_pd = mthca_dealloc_pd,
	.dealloc_td = mthca_dealloc_td,
	.dereg_mr = mthca_dereg_mr,
	.destroy_ah = mthca_destroy_ah,
	.destroy_cq = mthca_destroy_cq,
	.destroy_qp = mthca_destroy_qp,
	.destroy_srq = mthca_destroy_srq,
	.detach_mcast = ibv_cmd_detach_mcast,
	.free_context = mthca_free_context,
	.import_mr = mthca_import_mr,
	.import_pd = mthca_import_pd,
	.modify_qp = mthca_modify_qp,
	.modify_srq = mthca_modify_srq,
	.query_device_ex = mthca_query_device,
	.query_port = mthca_query_port,
	.query_qp = mthca_query_qp,
	.query_srq = mthca_query_srq,
	.reg_mr = mthca_reg_mr,
	.rereg_mr = mthca_rereg_mr,
	.resize_cq = mthca_resize_cq,
	.unimport_mr = mthca_unimport_mr,
	.unimport_pd = mthca_unimport_pd,
};

static const struct verbs_context_ops mthca_tavor_ops = {
	.poll_cq = mthca_poll_cq_tavor,
	.post_recv = mthca_post_recv_tavor,
	.post_send = mthca_post_send_tavor,
	.post_srq_recv = mthca_post_srq_tavor,
	.req_notify_cq = mthca_arm_cq_tavor,
};

static const struct verbs_context_ops mthca_memfree_ops = {
	.poll_cq = mthca_poll_cq_memfree,
	.post_recv = mthca_post_recv_memfree,
	.post_send = mthca_post_send_memfree,
	.post_srq_recv = mthca_post_srq_memfree,
	.req_notify_cq = mthca_arm_cq_memfree,
};

static int mthca_map_pages(struct mthca_context *context,
			   const struct mthca_alloc_ucontext_resp_ex *resp)
{
	int fd = context->verbs.context.cmd_fd;
	void *page = mmap(NULL, context->page_size, PROT_WRITE, MAP_SHARED, fd, 0);

	if (page == MAP_FAILED)
		return errno;
	context->uar = page;

	if (resp->features & MTHCA_CONTEXT_RESTORES) {
		page = mmap(NULL, context->page_size, PROT_READ, MAP_SHARED, fd,
			    resp->epoch_offset);
		if (page == MAP_FAILED)
			return errno;
		context->epoch_page = page;
	}
	context->shareable = resp->features & MTHCA_CONTEXT_SHARES;
	store_relaxed(&context->epoch, load_acquire(context->epoch_page));
	return 0;
}

static int mthca_open(struct mthca_context *context, struct mthca_alloc_ucontext_resp_ex *answer)
{
	struct {
		struct ibv_get_context ibv;
		struct mthca_alloc_ucontext_ex driver;
	} cmd = { .driver.features = MTHCA_CONTEXT_RESTORES | MTHCA_SHARES };
	struct {
		struct ib_uverbs_get_context_resp ibv;
		struct mthca_alloc_ucontext_resp_ex driver;
	} resp = {};
	int err;

	err = ibv_cmd_get_context(&context->verbs, &cmd.ibv, sizeof(cmd), &resp.ibv, sizeof(resp));
	*answer = resp.driver;
	return err;
}

static int mthca_import(struct mthca_context *context, struct mthca_alloc_ucontext_resp_ex *answer)
{
	DECLARE_COMMAND_BUFFER_LINK(cmd, UVERBS_OBJECT_DEVICE, UVERBS_METHOD_QUERY_CONTEXT, 1,
				    NULL);
	int err;

	if (!MTHCA_SHARES)
		return EOPNOTSUPP;

	fill_attr_out_ptr(cmd, MTHCA_ATTR_RESPONSE, answer);
	err = ibv_cmd_query_context(&context->verbs.context, cmd);
	/* From a driver that does not know the attribute. */
	return err == EPROTONOSUPPORT ? EOPNOTSUPP : err;
}

static struct verbs_context *mthca_new_context(struct ibv_device *ibdev, int cmd_fd, bool imported)
{
	struct mthca_alloc_ucontext_resp_ex resp;
	struct mthca_context *context;
	int err;

	context = verbs_init_and_alloc_context(ibdev, cmd_fd, context, verbs, RDMA_DRIVER_MTHCA);
	if (!context)
		return NULL;

	context->memfree = container_of(ibdev, struct mthca_device, verbs.device)->memfree;
	context->page_size = sysconf(_SC_PAGESIZE);
	context->epoch_page = &mthca_fixed_epoch;
	pthread_rwlock_init(&context->reset_lock, NULL);
	pthread_mutex_init(&context->mutex, NULL);
	list_head_init(&context->cqs);
	list_head_init(&context->srqs);
	list_head_init(&context->qps);

	err = imported ? mthca_import(context, &resp) : mthca_open(context, &resp);
	if (!err)
		err = mthca_map_pages(context, &resp);
	if (!err && context->memfree)
		err = mthca_db_init(context, resp.base.uarc_size);
	if (!err)
		err = mthca_pd_init(&context->verbs.context, &context->cq_pd);
	if (err) {
		mthca_free_context(&context->verbs.context);
		return mthca_fail_null(err);
	}

	context->importer = imported ? getpid() : 0;
	verbs_set_ops(&context->verbs, &mthca_common_ops);
	verbs_set_ops(&context->verbs, context->memfree ? &mthca_memfree_ops : &mthca_tavor_ops);
	return &context->verbs;
}

static struct verbs_context *mthca_alloc_context(struct ibv_device *ibdev, int cmd_fd,
						 void *private_data)
{
	return mthca_new_context(ibdev, cmd_fd, false);
}

static struct verbs_context *mthca_import_context(struct ibv_device *ibdev, int cmd_fd)
{
	return mthca_new_context(ibdev, cmd_fd, true);
}

static struct verbs_device *mthca_alloc_device(struct verbs_sysfs_dev *sysfs_dev)
{
	struct mthca_device *device = calloc(1, sizeof(*device));

	if (!device)
		return NULL;
	device->memfree = sysfs_dev->match->driver_data == &mthca_memfree_ops;
	return &device->verbs;
}

static void mthca_free_device(struct verbs_device *device)
{
	free(container_of(device, struct mthca_device, verbs));
}

/* The kernel does not say which family a card is of, so this goes by its PCI ID. */
static const struct verbs_match_ent mthca_cards[] = {
	VERBS_PCI_MATCH(MTHCA_VENDOR_MELLANOX, 0x5a44, &mthca_tavor_ops),
	VERBS_PCI_MATCH(MTHCA_VENDOR_MELLANOX, 0x6278, &mthca_tavor_ops),
	VERBS_PCI_MATCH(MTHCA_VENDOR_MELLANOX, 0x6282, &mthca_memfree_ops),
	VERBS_PCI_MATCH(MTHCA_VENDOR_MELLANOX, 0x6274, &mthca_memfree_ops),
	VERBS_PCI_MATCH(MTHCA_VENDOR_MELLANOX, 0x5e8c, &mthca_memfree_ops),
	VERBS_PCI_MATCH(MTHCA_VENDOR_TOPSPIN, 0x5a44, &mthca_tavor_ops),
	VERBS_PCI_MATCH(MTHCA_VENDOR_TOPSPIN, 0x6278, &mthca_tavor_ops),
	VERBS_PCI_MATCH(MTHCA_VENDOR_TOPSPIN, 0x6282, &mthca_memfree_ops),
	VERBS_PCI_MATCH(MTHCA_VENDOR_TOPSPIN, 0x6274, &mthca_memfree_ops),
	VERBS_PCI_MATCH(MTHCA_VENDOR_TOPSPIN, 0x5e8c, &mthca_memfree_ops),
	{}
};

static const struct verbs_device_ops mthca_device_ops = {
	.name = "mthca",
	.match_min_abi_version = MTHCA_UVERBS_ABI_VERSION,
	.match_max_abi_version = MTHCA_UVERBS_ABI_VERSION,
	.match_table = mthca_cards,
	.alloc_device = mthca_alloc_device,
	.uninit_device = mthca_free_device,
	.alloc_context = mthca_alloc_context,
	.import_context = mthca_import_context,
};

PROVIDER_DRIVER(mthca, mthca_device_ops);
