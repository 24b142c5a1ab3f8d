// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Ports: opening them, and reading their attributes from the firmware's subnet agent. */

#include <linux/unaligned.h>

#include "base/base.h"
#include "firmware/cmd.h"
#include "firmware/firmware.h"
#include "port/port.h"

#define MTHCA_PKEYS_PER_BLOCK	32
#define MTHCA_GUIDS_PER_BLOCK	8

union mthca_attribute {
	u8 raw[IB_SMP_DATA_SIZE];
	struct ib_node_info node;
	struct ib_port_info port;
	__be16 pkey[MTHCA_PKEYS_PER_BLOCK];
	__be64 guid[MTHCA_GUIDS_PER_BLOCK];
};

static int mthca_get(struct mthca_dev *dev, u32 port, __be16 id, u32 modifier,
		     union mthca_attribute *attribute)
{
	union {
		struct ib_smp smp;
		struct ib_mad mad;
	} packet = { .smp = { .attr_id = id, .attr_mod = cpu_to_be32(modifier) } };
	int err;

	ib_init_query_mad(&packet.smp);
	err = mthca_fw_mad(dev, port, NULL, &packet.mad, &packet.mad);
	if (!err)
		memcpy(attribute->raw, packet.smp.data, sizeof(attribute->raw));
	return err;
}

int mthca_port_info(struct mthca_dev *dev, u32 port, struct ib_port_info *info)
{
	union mthca_attribute reply;
	int err = mthca_get(dev, port, IB_SMP_ATTR_PORT_INFO, port, &reply);

	if (!err)
		*info = reply.port;
	return err;
}

/* The core reads whole tables an entry at a time, so one block is worth keeping. */
static int mthca_get_cached(struct mthca_dev *dev, struct mthca_cached_attribute *cached, u32 port,
			    __be16 id, u32 modifier, union mthca_attribute *attribute)
{
	u64 epoch;
	int err;

	guard(mutex)(&dev->attributes.mutex);
	epoch = atomic64_read(&dev->attributes.changes) + 1;
	if (cached->epoch == epoch && cached->port == port && cached->modifier == modifier &&
	    !mthca_is_dead(dev)) {
		memcpy(attribute->raw, cached->data, sizeof(cached->data));
		return 0;
	}

	err = mthca_get(dev, port, id, modifier, attribute);
	if (err)
		return err;

	cached->epoch = epoch;
	cached->port = port;
	cached->modifier = modifier;
	memcpy(cached->data, attribute->raw, sizeof(cached->data));
	return 0;
}

int mthca_query_port(struct ib_device *ibdev, u32 port, struct ib_port_attr *attr)
{
	struct mthca_dev *dev = to_mthca(ibdev);
	struct ib_port_info info;
	int err;

	err = mthca_port_info(dev, port, &info);
	if (err)
		return err;

	attr->state = info.linkspeed_portstate & 0xf;
	attr->phys_state = info.portphysstate_linkdown >> 4;
	attr->lid = be16_to_cpu(info.lid);
	attr->lmc = info.mkeyprot_resv_lmc & 0x7;
	attr->sm_lid = be16_to_cpu(info.sm_lid);
	attr->sm_sl = info.neighbormtu_mastersmsl & 0xf;
	attr->port_cap_flags = be32_to_cpu(info.cap_mask);
	attr->bad_pkey_cntr = be16_to_cpu(info.pkey_violations);
	attr->qkey_viol_cntr = be16_to_cpu(info.qkey_violations);
	attr->active_width = info.link_width_active & 0xf;
	attr->active_speed = info.linkspeedactive_enabled >> 4;
	attr->max_mtu = info.inittypereply_mtucap & 0xf;
	attr->active_mtu = info.neighbormtu_mastersmsl >> 4;
	attr->subnet_timeout = info.clientrereg_resv_subnetto & 0x1f;
	attr->max_vl_num = info.vlcap_inittype >> 4;
	attr->init_type_reply = info.inittypereply_mtucap >> 4;
	attr->max_msg_sz = SZ_2G;
	attr->gid_tbl_len = dev->limits.gids;
	attr->pkey_tbl_len = dev->limits.pkeys;
	return 0;
}

int mthca_query_pkey(struct ib_device *ibdev, u32 port, u16 index, u16 *pkey)
{
	struct mthca_dev *dev = to_mthca(ibdev);
	union mthca_attribute block;
	int err;

	if (index >= dev->limits.pkeys)
		return -EINVAL;

	err = mthca_get_cached(dev, &dev->attributes.pkeys, port, IB_SMP_ATTR_PKEY_TABLE,
			       index / MTHCA_PKEYS_PER_BLOCK, &block);
	if (!err)
		*pkey = be16_to_cpu(block.pkey[index % MTHCA_PKEYS_PER_BLOCK]);
	return err;
}

int mthca_query_gid(struct ib_device *ibdev, u32 port, int index, union ib_gid *gid)
{
	struct mthca_dev *dev = to_mthca(ibdev);
	union mthca_attribute info, block;
	int err;

	if (index < 0 || index >= dev->limits.gids)
		return -EINVAL;

	err = mthca_get_cached(dev, &dev->attributes.port_info, port, IB_SMP_ATTR_PORT_INFO, port,
			       &info);
	if (!err)
		err = mthca_get_cached(dev, &dev->attributes.guids, port, IB_SMP_ATTR_GUID_INFO,
				       index / MTHCA_GUIDS_PER_BLOCK, &block);
	if (err)
		return err;

	gid->global.subnet_prefix = info.port.gid_prefix;
	gid->global.interface_id = block.guid[index % MTHCA_GUIDS_PER_BLOCK];
	return 0;
}

int mthca_modify_port(struct ib_device *ibdev, u32 port, int mask, struct ib_port_modify *props)
{
	struct mthca_dev *dev = to_mthca(ibdev);
	struct mthca_set_ib box = {};
	struct ib_port_attr attr;
	int err;

	/* The firmware takes only a whole mask. */
	guard(mutex)(&dev->port[port - 1].mutex);
	err = mthca_query_port(ibdev, port, &attr);
	if (err)
		return err;

	box.cap_mask = cpu_to_be32((attr.port_cap_flags | props->set_port_cap_mask) &
				   ~props->clr_port_cap_mask);
	if (mask & IB_PORT_RESET_QKEY_CNTR)
		box.flags = cpu_to_be32(MTHCA_SET_IB_CLEAR_QKEY_COUNTER);
	return mthca_fw_cmd_in(dev, MTHCA_OP_SET_IB, port, &box, sizeof(box));
}

/**
 * mthca_port_refresh() - read again what static rates, traps and the LID event depend on
 * @dev: the device
 * @port: the port, from 1
 * @new_lid: set if the LID has changed
 *
 * Return: 0 or a negative errno.
 */
int mthca_port_refresh(struct mthca_dev *dev, u32 port, bool *new_lid)
{
	struct mthca_port *state = &dev->port[port - 1];
	struct ib_port_attr attr;
	int err;

	guard(mutex)(&state->mutex);
	err = mthca_query_port(&dev->ibdev, port, &attr);
	if (err)
		return err;

	state->sm_lid = attr.sm_lid;
	state->sm_sl = attr.sm_sl;
	WRITE_ONCE(state->rate,
		   max(ib_width_enum_to_int(attr.active_width), 1) * attr.active_speed);
	*new_lid = state->lid != attr.lid;
	state->lid = attr.lid;
	return 0;
}

void mthca_port_open(struct mthca_dev *dev, u32 port)
{
	const struct mthca_limits *limits = &dev->limits;
	struct mthca_init_ib box = {
		.caps = cpu_to_be32(FIELD_PREP(MTHCA_INIT_IB_MTU, limits->mtu) |
				    FIELD_PREP(MTHCA_INIT_IB_WIDTHS, limits->widths) |
				    FIELD_PREP(MTHCA_INIT_IB_VLS, limits->vls)),
		.gids = cpu_to_be32(limits->gids),
		.pkeys = cpu_to_be32(limits->pkeys),
	};
	int err = mthca_fw_cmd_in(dev, MTHCA_OP_INIT_IB, port, &box, sizeof(box));

	mthca_ports_changed(dev);
	if (err)
		mthca_warn(dev, "INIT_IB failed, return code %d.\n", err);
	else
		dev->port[port - 1].open = true;
}

/* No memory is at stake, so a refusal is only logged. */
void mthca_port_close(struct mthca_dev *dev, u32 port)
{
	struct mthca_cmd cmd = { .opcode = MTHCA_OP_CLOSE_IB, .in_mod = port };

	if (dev->port[port - 1].open)
		mthca_cmd_run(dev, &cmd);
	dev->port[port - 1].open = false;
	mthca_ports_changed(dev);
}

/**
 * mthca_port_event() - raise a port's event through the RDMA core
 * @dev: the device
 * @port: the port, from 1
 * @type: the verbs event
 *
 * Does nothing before the device is registered, or after it has left.
 */
void mthca_port_event(struct mthca_dev *dev, u32 port, enum ib_event_type type)
{
	struct ib_event event = { .device = &dev->ibdev, .event = type, .element.port_num = port };

	mthca_dbg(dev, "port %u: %s\n", port, ib_event_msg(type));
	mthca_ports_changed(dev);
	if (ib_device_try_get(&dev->ibdev)) {
		ib_dispatch_event(&event);
		ib_device_put(&dev->ibdev);
	}
}

static int mthca_read_node(struct mthca_dev *dev)
{
	union mthca_attribute reply;
	int err;

	err = mthca_get(dev, 1, IB_SMP_ATTR_NODE_DESC, 0, &reply);
	if (err)
		return err;
	memcpy(dev->ibdev.node_desc, reply.raw, sizeof(dev->ibdev.node_desc));

	err = mthca_get(dev, 1, IB_SMP_ATTR_NODE_INFO, 0, &reply);
	if (err)
		return err;
	dev->ibdev.node_guid = reply.node.node_guid;
	dev->node.sys_image_guid = reply.node.sys_guid;
	dev->node.vendor_id = get_unaligned_be24(reply.node.vendor_id);
	dev->node.part_id = be16_to_cpu(reply.node.device_id);
	dev->node.revision = be32_to_cpu(reply.node.revision);
	return 0;
}

int mthca_ports_start(struct mthca_dev *dev)
{
	int err = mthca_read_node(dev);
	bool new_lid;

	mutex_init(&dev->attributes.mutex);
	for (u32 port = 1; !err && port <= dev->limits.ports; port++) {
		mutex_init(&dev->port[port - 1].mutex);
		err = mthca_port_refresh(dev, port, &new_lid);
	}
	return err ? mthca_fw_abort(dev, MTHCA_OP_MAD_IFC, err) : 0;
}

void mthca_ports_stop(struct mthca_dev *dev)
{
	for (u32 port = 1; port <= dev->limits.ports; port++)
		mthca_port_close(dev, port);
}
