// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Registration with the RDMA core, and the device as a whole as the core sees it. */

#include <linux/module.h>
#include <linux/unaligned.h>

#include "base/base.h"
#include "datapath/datapath.h"
#include "device/device.h"
#include "events/events.h"
#include "fastreg/fastreg.h"
#include "firmware/firmware.h"
#include "memory/memory.h"
#include "port/port.h"
#include "stats/stats.h"
#include "verbs/verbs.h"

static u64 mthca_device_flags(u32 caps)
{
	return IB_DEVICE_CHANGE_PHY_PORT | IB_DEVICE_PORT_ACTIVE_EVENT |
	       IB_DEVICE_SYS_IMAGE_GUID | IB_DEVICE_RC_RNR_NAK_GEN |
	       (caps & MTHCA_CAP_PKEY_COUNTER ? IB_DEVICE_BAD_PKEY_CNTR : 0) |
	       (caps & MTHCA_CAP_QKEY_COUNTER ? IB_DEVICE_BAD_QKEY_CNTR : 0) |
	       (caps & MTHCA_CAP_RAW_MULTICAST ? IB_DEVICE_RAW_MULTI : 0) |
	       (caps & MTHCA_CAP_MIGRATION ? IB_DEVICE_AUTO_PATH_MIG : 0) |
	       (caps & MTHCA_CAP_AV_PORT_CHECK ? IB_DEVICE_UD_AV_PORT_ENFORCE : 0) |
	       (caps & MTHCA_CAP_IPOIB_CSUM ? IB_DEVICE_UD_IP_CSUM : 0);
}

static int mthca_query_device(struct ib_device *ibdev, struct ib_device_attr *attr,
			      struct ib_udata *udata)
{
	struct mthca_dev *dev = to_mthca(ibdev);
	const struct mthca_limits *limits = &dev->limits;
	u32 groups = dev->profile.table[MTHCA_TABLE_MGM].entries;
	u32 qps = dev->qps.size - limits->qp.reserved;

	if (udata && (udata->inlen || udata->outlen))
		return mthca_refuse(dev, -EINVAL,
				    "device: a query has %zu bytes of private data, at most 0",
				    udata->inlen + udata->outlen);

	*attr = (struct ib_device_attr){
		.fw_ver = dev->fw.version,
		.sys_image_guid = dev->node.info.sys_guid,
		.vendor_id = get_unaligned_be24(dev->node.info.vendor_id),
		.vendor_part_id = be16_to_cpu(dev->node.info.device_id),
		.hw_ver = be32_to_cpu(dev->node.info.revision),
		.device_cap_flags = mthca_device_flags(limits->caps),
		.atomic_cap = limits->caps & MTHCA_CAP_ATOMIC ? IB_ATOMIC_HCA : IB_ATOMIC_NONE,
		.max_mr_size = U64_MAX,
		.page_size_cap = GENMASK(31, limits->min_page_shift),
		.max_qp = qps,
		.max_qp_wr = limits->qp_depth,
		.max_send_sge = limits->sges,
		.max_recv_sge = limits->sges,
		.max_sge_rd = limits->sges,
		.max_cq = dev->cqs.size - limits->cq.reserved,
		.max_cqe = limits->cq_depth,
		.max_mr = dev->keys.size - limits->mpt.reserved,
		.max_pd = MTHCA_NUM_PDS - limits->reserved_pds,
		.max_qp_rd_atom = BIT(dev->profile.log_rdb_per_qp),
		.max_qp_init_rd_atom = limits->max_rd_atomic,
		.max_res_rd_atom = qps << dev->profile.log_rdb_per_qp,
		.max_srq = dev->srqs.size - limits->srq.reserved,
		.max_srq_wr = limits->srq_depth,
		.max_srq_sge = limits->srq_sges,
		.max_pkeys = limits->pkeys,
		.local_ca_ack_delay = limits->ack_delay,
		.max_mcast_grp = groups,
		.max_mcast_qp_attach = MTHCA_MGM_MEMBERS,
		.max_total_mcast_qp_attach = groups * MTHCA_MGM_MEMBERS,
	};
	if (mthca_has_fastreg(dev)) {
		attr->device_cap_flags |= IB_DEVICE_MEM_MGT_EXTENSIONS;
		attr->max_fast_reg_page_list_len = MTHCA_FAST_MR_PAGES;
	}
	return 0;
}

static int mthca_modify_device(struct ib_device *ibdev, int mask, struct ib_device_modify *props)
{
	if (mask & ~IB_DEVICE_MODIFY_NODE_DESC)
		return mthca_refuse(to_mthca(ibdev), -EOPNOTSUPP,
				    "device: mask is 0x%x, but only the node description can change",
				    mask);

	guard(mutex)(&to_mthca(ibdev)->node.desc_mutex);
	if (mask & IB_DEVICE_MODIFY_NODE_DESC)
		memcpy(ibdev->node_desc, props->node_desc, sizeof(ibdev->node_desc));
	return 0;
}

static int mthca_get_port_immutable(struct ib_device *ibdev, u32 port,
				    struct ib_port_immutable *immutable)
{
	const struct mthca_limits *limits = &to_mthca(ibdev)->limits;

	immutable->pkey_tbl_len = limits->pkeys;
	immutable->gid_tbl_len = limits->gids;
	immutable->core_cap_flags = RDMA_CORE_PORT_IBA_IB;
	immutable->max_mad_size = IB_MGMT_MAD_SIZE;
	return 0;
}

static void mthca_get_fw_str(struct ib_device *ibdev, char *text)
{
	mthca_fw_version_text(to_mthca(ibdev)->fw.version, text);
}

static struct mthca_dev *mthca_from_sysfs(struct device *device)
{
	return rdma_device_to_drv_device(device, struct mthca_dev, ibdev);
}

static ssize_t hw_rev_show(struct device *device, struct device_attribute *attr, char *buf)
{
	struct mthca_dev *dev = mthca_from_sysfs(device);

	return sysfs_emit(buf, "%x\n",
			  dev->memfree ? be32_to_cpu(dev->node.info.revision) : dev->fw.revision);
}
static DEVICE_ATTR_RO(hw_rev);

static ssize_t hca_type_show(struct device *device, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%s\n", mthca_from_sysfs(device)->card->chip->name);
}
static DEVICE_ATTR_RO(hca_type);

static ssize_t board_id_show(struct device *device, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%s\n", mthca_from_sysfs(device)->fw.board_id);
}
static DEVICE_ATTR_RO(board_id);

static struct attribute *mthca_attributes[] = {
	&dev_attr_hw_rev.attr,
	&dev_attr_hca_type.attr,
	&dev_attr_board_id.attr,
	NULL
};

static const struct attribute_group mthca_attribute_group = {
	.attrs = mthca_attributes,
};

static const struct ib_device_ops mthca_common_ops = {
	.owner = THIS_MODULE,
	.driver_id = RDMA_DRIVER_MTHCA,
	.uverbs_abi_ver = MTHCA_UVERBS_ABI_VERSION,
	.uverbs_no_driver_id_binding = 1,

	.device_group = &mthca_attribute_group,
	.get_dev_fw_str = mthca_get_fw_str,
	.modify_device = mthca_modify_device,
	.query_device = mthca_query_device,

	.get_port_immutable = mthca_get_port_immutable,
	.modify_port = mthca_modify_port,
	.process_mad = mthca_process_mad,
	.query_gid = mthca_query_gid,
	.query_pkey = mthca_query_pkey,
	.query_port = mthca_query_port,

	.alloc_hw_device_stats = mthca_alloc_device_stats,
	.alloc_hw_port_stats = mthca_alloc_port_stats,
	.get_hw_stats = mthca_get_stats,
	.fill_res_cq_entry = mthca_fill_cq,
	.fill_res_mr_entry = mthca_fill_mr,
	.fill_res_qp_entry = mthca_fill_qp,
	.fill_res_srq_entry = mthca_fill_srq,

	INIT_RDMA_OBJ_SIZE(ib_ucontext, mthca_ucontext, ibucontext),
	.alloc_ucontext = mthca_alloc_ucontext,
	.query_ucontext = mthca_query_ucontext,
	.dealloc_ucontext = mthca_dealloc_ucontext,
	.disassociate_ucontext = mthca_disassociate_ucontext,
	.mmap = mthca_mmap,

	INIT_RDMA_OBJ_SIZE(ib_pd, mthca_pd, ibpd),
	.alloc_pd = mthca_alloc_pd,
	.dealloc_pd = mthca_dealloc_pd,

	.get_dma_mr = mthca_get_dma_mr,
	.reg_user_mr = mthca_reg_user_mr,
	.rereg_user_mr = mthca_rereg_user_mr,
	.dereg_mr = mthca_dereg_mr,

	INIT_RDMA_OBJ_SIZE(ib_ah, mthca_ah, ibah),
	.create_ah = mthca_create_ah,
	.query_ah = mthca_query_ah,
	.destroy_ah = mthca_destroy_ah,

	INIT_RDMA_OBJ_SIZE(ib_cq, mthca_cq, ibcq),
	.create_cq = mthca_create_cq,
	.resize_user_cq = mthca_resize_cq,
	.pre_destroy_cq = mthca_pre_destroy_cq,
	.destroy_cq = mthca_destroy_cq,
	.req_notify_cq = mthca_arm_cq,

	INIT_RDMA_OBJ_SIZE(ib_qp, mthca_qp, ibqp),
	.create_qp = mthca_create_qp,
	.modify_qp = mthca_modify_qp,
	.query_qp = mthca_query_qp,
	.destroy_qp = mthca_destroy_qp,
	.attach_mcast = mthca_attach_mcast,
	.detach_mcast = mthca_detach_mcast,
};

static const struct ib_device_ops mthca_srq_ops = {
	INIT_RDMA_OBJ_SIZE(ib_srq, mthca_srq, ibsrq),
	.create_srq = mthca_create_srq,
	.modify_srq = mthca_modify_srq,
	.query_srq = mthca_query_srq,
	.destroy_srq = mthca_destroy_srq,
};

static const struct ib_device_ops mthca_moderation_ops = {
	.modify_cq = mthca_modify_cq,
};

static const struct ib_device_ops mthca_tavor_ops = {
	.post_send = mthca_post_send_tavor,
	.post_recv = mthca_post_recv_tavor,
	.post_srq_recv = mthca_post_srq_tavor,
	.poll_cq = mthca_poll_cq_tavor,
};

static const struct ib_device_ops mthca_memfree_ops = {
	.post_send = mthca_post_send_memfree,
	.post_recv = mthca_post_recv_memfree,
	.post_srq_recv = mthca_post_srq_memfree,
	.poll_cq = mthca_poll_cq_memfree,
};

static const struct ib_device_ops mthca_fastreg_ops = {
	.alloc_mr = mthca_alloc_mr,
	.map_mr_sg = mthca_map_mr_sg,
	.dereg_mr = mthca_dereg_any_mr,
};

/* Registers under the previous device's name, if there was one and it is still free. */
static int mthca_register(struct mthca_dev *dev)
{
	const char *name = dev->card->name;
	int err = -ENFILE;

	if (*name && !strchr(name, '%'))
		err = ib_register_device(&dev->ibdev, name, &dev->pdev->dev);
	if (err == -ENFILE)
		err = ib_register_device(&dev->ibdev, "mthca%d", &dev->pdev->dev);
	return err;
}

/* From here on the driver can use its own verbs. */
int mthca_provider_init(struct mthca_dev *dev)
{
	struct ib_device *ibdev = &dev->ibdev;
	struct mthca_card *card = dev->card;

	mthca_name_counters(dev);
	mthca_mappings_init(dev);
	mutex_init(&dev->node.desc_mutex);
	if (card->name[0])
		memcpy(ibdev->node_desc, card->node_desc, sizeof(ibdev->node_desc));

	ibdev->node_type = RDMA_NODE_IB_CA;
	ibdev->phys_port_cnt = dev->limits.ports;
	ibdev->dev.parent = &dev->pdev->dev;
	if (IS_ENABLED(CONFIG_INFINIBAND_USER_ACCESS))
		ibdev->driver_def = mthca_uapi;

	/* The first to set an operation wins. */
	if (mthca_has_fastreg(dev))
		ib_set_device_ops(ibdev, &mthca_fastreg_ops);
	ib_set_device_ops(ibdev, &mthca_common_ops);
	ib_set_device_ops(ibdev, dev->memfree ? &mthca_memfree_ops : &mthca_tavor_ops);
	if (dev->limits.srq.max)
		ib_set_device_ops(ibdev, &mthca_srq_ops);
	if (!mthca_params.like_stock)
		ib_set_device_ops(ibdev, &mthca_moderation_ops);
	return 0;
}

int mthca_provider_start(struct mthca_dev *dev)
{
	int err;

	dev->ibdev.num_comp_vectors = mthca_comp_vectors(dev);
	err = mthca_register(dev);
	if (err)
		return err;

	/* Registration succeeds even if the MAD layer cannot open a port, which is then useless. */
	err = dev->agents_error;
	if (err)
		ib_unregister_device(&dev->ibdev);
	return err;
}

void mthca_provider_stop(struct mthca_dev *dev)
{
	struct mthca_card *card = dev->card;

	/* Deliver IB_EVENT_DEVICE_FATAL before consumers see the device removed. */
	flush_work(&dev->catas.report_work);

	ib_unregister_device(&dev->ibdev);

	strscpy(card->name, dev->ibdev.name, sizeof(card->name));
	memcpy(card->node_desc, dev->ibdev.node_desc, sizeof(card->node_desc));
}
