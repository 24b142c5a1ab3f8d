// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/**
 * DOC: Port attributes
 *
 * They are read from the firmware's subnet agent, and each answer is kept. The copy
 * spares commands, since the core reads whole tables an entry at a time. It also answers
 * while the device is offline, as for a port whose link is down: the core drops a port
 * event if a query fails, and tools that meet an error give up on the other cards too.
 */

#include "base/base.h"
#include "firmware/firmware.h"
#include "port/port.h"

/**
 * mthca_smp() - get or set an attribute of the firmware's subnet agent
 * @dev: the device
 * @port: the port, from 1
 * @method: IB_MGMT_METHOD_GET or IB_MGMT_METHOD_SET
 * @id: which attribute
 * @modifier: which part of it
 * @attribute: what to set; filled in from the answer
 *
 * Return: as mthca_fw_mad().
 */
int mthca_smp(struct mthca_dev *dev, u32 port, u8 method, __be16 id, u32 modifier,
	      union mthca_attribute *attribute)
{
	union {
		struct ib_smp smp;
		struct ib_mad mad;
	} packet = { .smp = { .attr_id = id, .attr_mod = cpu_to_be32(modifier) } };
	int err;

	ib_init_query_mad(&packet.smp);
	packet.smp.method = method;
	if (method == IB_MGMT_METHOD_SET)
		memcpy(packet.smp.data, attribute->raw, sizeof(attribute->raw));

	err = mthca_fw_mad(dev, port, NULL, &packet.mad, &packet.mad);
	if (err)
		return err;
	memcpy(attribute->raw, packet.smp.data, sizeof(attribute->raw));
	if (method == IB_MGMT_METHOD_SET && packet.smp.status)
		return mthca_refuse(dev, -EINVAL,
				    "port %u: setting attribute 0x%04x gives MAD status 0x%04x",
				    port, be16_to_cpu(id), be16_to_cpu(packet.smp.status));
	return 0;
}

static struct mthca_attribute_copy *mthca_find_copy(struct mthca_port_copy *copy, __be16 id,
						    u32 modifier)
{
	BUILD_BUG_ON(MTHCA_PKEY_BLOCKS * MTHCA_PKEYS_PER_BLOCK <= FIELD_MAX(MTHCA_PATH_PKEY_INDEX));
	BUILD_BUG_ON(MTHCA_GUID_BLOCKS * MTHCA_GUIDS_PER_BLOCK <= FIELD_MAX(MTHCA_PATH_GID_INDEX));

	if (id == IB_SMP_ATTR_PORT_INFO)
		return &copy->info;
	if (id == IB_SMP_ATTR_PKEY_TABLE && modifier < ARRAY_SIZE(copy->pkeys))
		return &copy->pkeys[modifier];
	if (id == IB_SMP_ATTR_GUID_INFO && modifier < ARRAY_SIZE(copy->guids))
		return &copy->guids[modifier];
	return NULL;
}

/* Returns the version of the copy, which is 0 if there is none. */
static u64 mthca_read_copy(struct mthca_dev *dev, u32 port, __be16 id, u32 modifier,
			   union mthca_attribute *attribute)
{
	struct mthca_port_copy *all = &dev->port[port - 1].copy;
	const struct mthca_attribute_copy *copy = mthca_find_copy(all, id, modifier);
	u64 version;

	if (!copy)
		return 0;

	spin_lock(&all->lock);
	*attribute = copy->data;
	version = copy->version;
	spin_unlock(&all->lock);
	return version;
}

static void mthca_show_link_down(const struct mthca_port_settings *settings,
				 struct ib_port_info *info)
{
	u8 physical = READ_ONCE(settings->disabled) ? IB_PORT_PHYS_STATE_DISABLED :
						      IB_PORT_PHYS_STATE_POLLING;

	u8p_replace_bits(&info->linkspeed_portstate, IB_PORT_DOWN, MTHCA_PORT_STATE);
	u8p_replace_bits(&info->portphysstate_linkdown, physical, MTHCA_PORT_PHYS_STATE);
	info->cap_mask = mthca_port_caps(settings, info->cap_mask);
	info->lid = 0;
	info->sm_lid = 0;
	/* The firmware has not checked the requester's M_Key, so do not reveal it. */
	info->mkey = 0;
}

/*
 * Reads the saved copy of an attribute, with PortInfo changed to show the link down. Returns
 * false if the attribute was never read.
 */
bool mthca_offline_attribute(struct mthca_dev *dev, u32 port, __be16 id, u32 modifier,
			     union mthca_attribute *attribute)
{
	if (!mthca_read_copy(dev, port, id, modifier, attribute))
		return false;
	if (id == IB_SMP_ATTR_PORT_INFO)
		mthca_show_link_down(&dev->port[port - 1].settings, &attribute->port);
	return true;
}

static u64 mthca_current_version(struct mthca_dev *dev)
{
	return atomic64_read(&dev->port_changes) + 1;
}

static int mthca_query_attribute(struct mthca_dev *dev, u32 port, __be16 id, u32 modifier,
				 union mthca_attribute *attribute)
{
	struct mthca_port_copy *all = &dev->port[port - 1].copy;
	u64 version = mthca_current_version(dev);
	struct mthca_stamp start = mthca_stamp_now(dev);
	int err = -EIO;

	if (!mthca_is_offline(dev)) {
		err = mthca_smp(dev, port, IB_MGMT_METHOD_GET, id, modifier, attribute);
		if (!err) {
			struct mthca_attribute_copy *copy = mthca_find_copy(all, id, modifier);

			spin_lock(&all->lock);
			copy->version = version;
			copy->data = *attribute;
			spin_unlock(&all->lock);
		}
		if (!err || !mthca_died_since(dev, start))
			return err;
	}
	if (mthca_offline_attribute(dev, port, id, modifier, attribute))
		return 0;
	return mthca_refuse(dev, err,
			    "port %u: the card has died, and attribute 0x%04x was never read",
			    port, be16_to_cpu(id));
}

static int mthca_cached_attribute(struct mthca_dev *dev, u32 port, __be16 id, u32 modifier,
				  union mthca_attribute *attribute)
{
	if (mthca_read_copy(dev, port, id, modifier, attribute) == mthca_current_version(dev))
		return 0;
	return mthca_query_attribute(dev, port, id, modifier, attribute);
}

int mthca_port_info(struct mthca_dev *dev, u32 port, struct ib_port_info *info)
{
	union mthca_attribute reply;
	int err = mthca_query_attribute(dev, port, IB_SMP_ATTR_PORT_INFO, port, &reply);

	if (!err)
		*info = reply.port;
	return err;
}

int mthca_query_port(struct ib_device *ibdev, u32 port, struct ib_port_attr *attr)
{
	struct mthca_dev *dev = to_mthca(ibdev);
	struct ib_port_info info;
	int err;

	err = mthca_port_info(dev, port, &info);
	if (err)
		return err;

	attr->state = FIELD_GET(MTHCA_PORT_STATE, info.linkspeed_portstate);
	attr->phys_state = FIELD_GET(MTHCA_PORT_PHYS_STATE, info.portphysstate_linkdown);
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
		return mthca_refuse(dev, -EINVAL, "port %u: P_Key index is %u, at most %u", port,
				    index, dev->limits.pkeys - 1);

	err = mthca_cached_attribute(dev, port, IB_SMP_ATTR_PKEY_TABLE,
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
		return mthca_refuse(dev, -EINVAL, "port %u: GID index is %d, at most %u", port,
				    index, dev->limits.gids - 1);

	err = mthca_cached_attribute(dev, port, IB_SMP_ATTR_PORT_INFO, port, &info);
	if (!err)
		err = mthca_cached_attribute(dev, port, IB_SMP_ATTR_GUID_INFO,
					     index / MTHCA_GUIDS_PER_BLOCK, &block);
	if (err)
		return err;

	gid->global.subnet_prefix = info.port.gid_prefix;
	gid->global.interface_id = block.guid[index % MTHCA_GUIDS_PER_BLOCK];
	return 0;
}
EXPORT_SYMBOL_IF_KUNIT(mthca_query_gid);
