// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Ports: opening them, and what is set on them. */

#include "base/base.h"
#include "firmware/cmd.h"
#include "firmware/firmware.h"
#include "port/port.h"

#define MTHCA_PORT_SPEEDS_ENABLED	GENMASK(3, 0)

/* The firmware takes only a whole mask. The caller holds the port's mutex. */
static int mthca_write_caps(struct mthca_dev *dev, u32 port, bool clear_qkey_counter)
{
	const struct mthca_port_settings *settings = &dev->port[port - 1].settings;
	struct mthca_set_ib box = {};
	struct ib_port_info info;
	int err;

	err = mthca_port_info(dev, port, &info);
	if (err)
		return err;

	box.cap_mask = mthca_port_caps(settings, info.cap_mask);
	if (clear_qkey_counter)
		box.flags = cpu_to_be32(MTHCA_SET_IB_CLEAR_QKEY_COUNTER);
	return mthca_fw_cmd_in(dev, MTHCA_OP_SET_IB, port, &box, sizeof(box));
}

int mthca_modify_port(struct ib_device *ibdev, u32 port, int mask, struct ib_port_modify *props)
{
	struct mthca_dev *dev = to_mthca(ibdev);
	struct mthca_port_settings *settings = &dev->port[port - 1].settings;
	u32 was_set, was_cleared;
	bool offline;
	int err;

	guard(mutex)(&dev->port[port - 1].mutex);
	was_set = settings->caps_set;
	was_cleared = settings->caps_cleared;
	WRITE_ONCE(settings->caps_set,
		   (was_set | props->set_port_cap_mask) & ~props->clr_port_cap_mask);
	WRITE_ONCE(settings->caps_cleared,
		   (was_cleared & ~props->set_port_cap_mask) | props->clr_port_cap_mask);

	/* If offline, mthca_port_restore() writes the mask later, under this mutex. */
	offline = mthca_is_offline(dev);
	err = offline ? 0 : mthca_write_caps(dev, port, mask & IB_PORT_RESET_QKEY_CNTR);
	if (!err || mthca_is_offline(dev))
		return 0;

	WRITE_ONCE(settings->caps_set, was_set);
	WRITE_ONCE(settings->caps_cleared, was_cleared);
	return err;
}

/*
 * Saves the settings of an accepted Set of PortInfo, to repeat them after a reset. A width,
 * speed or physical state of 0 means no change.
 */
void mthca_port_note_settings(struct mthca_dev *dev, u32 port, const struct ib_port_info *info)
{
	struct mthca_port_settings *settings = &dev->port[port - 1].settings;
	u8 speeds = FIELD_GET(MTHCA_PORT_SPEEDS_ENABLED, info->linkspeedactive_enabled);
	u8 physical = FIELD_GET(MTHCA_PORT_PHYS_STATE, info->portphysstate_linkdown);

	guard(mutex)(&dev->port[port - 1].mutex);
	settings->lid = info->lid;
	settings->sm_lid = info->sm_lid;
	if (info->link_width_enabled)
		settings->widths = info->link_width_enabled;
	if (speeds)
		settings->speeds = speeds;
	if (physical)
		WRITE_ONCE(settings->disabled, physical == IB_PORT_PHYS_STATE_DISABLED);
}

/* Sets the link's saved widths, speeds and disabled state again, where the port's differ. */
static int mthca_write_link_settings(struct mthca_dev *dev, u32 port)
{
	const struct mthca_port_settings *settings = &dev->port[port - 1].settings;
	union mthca_attribute attribute;
	struct ib_port_info *info = &attribute.port;
	u8 widths, speeds;
	int err;

	if (!settings->widths && !settings->speeds && !settings->disabled)
		return 0;
	err = mthca_smp(dev, port, IB_MGMT_METHOD_GET, IB_SMP_ATTR_PORT_INFO, port, &attribute);
	if (err)
		return err;

	widths = settings->widths == info->link_width_enabled ? 0 : settings->widths;
	speeds = FIELD_GET(MTHCA_PORT_SPEEDS_ENABLED, info->linkspeedactive_enabled);
	speeds = settings->speeds == speeds ? 0 : settings->speeds;
	if (!widths && !speeds && !settings->disabled)
		return 0;

	/* A LID of 0 is not valid in a Set. */
	info->lid = settings->lid;
	info->sm_lid = settings->sm_lid;

	/* A link takes its width and speed when it trains. */
	info->link_width_enabled = widths;
	info->linkspeedactive_enabled = speeds;
	info->linkspeed_portstate &= ~MTHCA_PORT_STATE;
	info->portphysstate_linkdown = FIELD_PREP(MTHCA_PORT_PHYS_STATE, settings->disabled ?
						  IB_PORT_PHYS_STATE_DISABLED :
						  IB_PORT_PHYS_STATE_POLLING);
	return mthca_smp(dev, port, IB_MGMT_METHOD_SET, IB_SMP_ATTR_PORT_INFO, port, &attribute);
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
	WRITE_ONCE(state->lid, attr.lid);
	return 0;
}

/* The caller holds the port's mutex. */
static int mthca_port_install(struct mthca_dev *dev, u32 port)
{
	const struct mthca_limits *limits = &dev->limits;
	struct mthca_port *state = &dev->port[port - 1];
	struct mthca_init_ib box = {
		.caps = cpu_to_be32(FIELD_PREP(MTHCA_INIT_IB_MTU, limits->mtu) |
				    FIELD_PREP(MTHCA_INIT_IB_WIDTHS, limits->widths) |
				    FIELD_PREP(MTHCA_INIT_IB_VLS, limits->vls)),
		.gids = cpu_to_be32(limits->gids),
		.pkeys = cpu_to_be32(limits->pkeys),
	};
	int err;

	if (!state->wanted_open || mthca_is_installed(dev, &state->opened))
		return 0;

	err = mthca_fw_install(dev, MTHCA_OP_INIT_IB, port, &box, sizeof(box), &state->opened);
	mthca_ports_changed(dev);
	if (err)
		mthca_warn(dev, "INIT_IB failed, return code %d.\n", err);
	return err;
}

void mthca_port_open(struct mthca_dev *dev, u32 port)
{
	guard(mutex)(&dev->port[port - 1].mutex);
	dev->port[port - 1].wanted_open = true;
	if (!mthca_is_offline(dev))
		mthca_port_install(dev, port);
}

/* Closes a port until the next reset. No memory is at stake, so a refusal is only logged. */
void mthca_port_halt(struct mthca_dev *dev, u32 port)
{
	struct mthca_port *state = &dev->port[port - 1];
	struct mthca_cmd cmd = {
		.opcode = MTHCA_OP_CLOSE_IB,
		.in_mod = port,
		.installed = &state->opened,
	};

	guard(mutex)(&state->mutex);
	if (mthca_is_installed(dev, &state->opened))
		mthca_cmd_run(dev, &cmd);
	state->opened = MTHCA_STAMP_NONE;
	mthca_ports_changed(dev);
}

void mthca_port_close(struct mthca_dev *dev, u32 port)
{
	scoped_guard(mutex, &dev->port[port - 1].mutex)
		dev->port[port - 1].wanted_open = false;
	mthca_port_halt(dev, port);
}

/* Reopens a port after a reset in place, with its capability mask and link settings. */
int mthca_port_restore(struct mthca_dev *dev, u32 port)
{
	struct mthca_port *state = &dev->port[port - 1];
	int err;

	guard(mutex)(&state->mutex);
	err = mthca_port_install(dev, port);
	if (!err && (state->settings.caps_set || state->settings.caps_cleared))
		err = mthca_write_caps(dev, port, false);
	if (err || !state->wanted_open)
		return err;

	/* A failure here does not fail the reset: a new device would lack the settings too. */
	err = mthca_write_link_settings(dev, port);
	if (!err || mthca_is_dead(dev))
		return err;
	mthca_warn(dev, "Port %u: cannot set its width, speed or state again (%d).\n", port, err);
	return 0;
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

	err = mthca_smp(dev, 1, IB_MGMT_METHOD_GET, IB_SMP_ATTR_NODE_DESC, 0, &reply);
	if (err)
		return err;
	memcpy(dev->ibdev.node_desc, reply.raw, sizeof(dev->ibdev.node_desc));

	err = mthca_smp(dev, 1, IB_MGMT_METHOD_GET, IB_SMP_ATTR_NODE_INFO, 0, &reply);
	if (err)
		return err;
	dev->ibdev.node_guid = reply.node.node_guid;
	dev->node.info = reply.node;
	return 0;
}

int mthca_ports_start(struct mthca_dev *dev)
{
	int err = mthca_read_node(dev);
	bool new_lid;

	for (u32 port = 1; !err && port <= dev->limits.ports; port++) {
		mutex_init(&dev->port[port - 1].mutex);
		spin_lock_init(&dev->port[port - 1].copy.lock);
		err = mthca_port_refresh(dev, port, &new_lid);
	}
	return err ? mthca_fw_abort(dev, MTHCA_OP_MAD_IFC, err) : 0;
}

/* Returns 1 if the card's GUIDs are not those by which the subnet and IPoIB know it. */
static int mthca_compare_guids(struct mthca_dev *dev, u32 port)
{
	union mthca_attribute now, before;
	int err;

	err = mthca_smp(dev, port, IB_MGMT_METHOD_GET, IB_SMP_ATTR_NODE_INFO, 0, &now);
	if (err)
		return err;
	if (now.node.node_guid != dev->node.info.node_guid ||
	    now.node.sys_guid != dev->node.info.sys_guid)
		return 1;

	err = mthca_smp(dev, port, IB_MGMT_METHOD_GET, IB_SMP_ATTR_GUID_INFO, 0, &now);
	if (err)
		return err;
	return mthca_offline_attribute(dev, port, IB_SMP_ATTR_GUID_INFO, 0, &before) &&
	       now.guid[0] != before.guid[0];
}

static int mthca_compare_pkeys(struct mthca_dev *dev, u32 port)
{
	for (u32 block = 0; block * MTHCA_PKEYS_PER_BLOCK < dev->limits.pkeys; block++) {
		union mthca_attribute now, before;
		int err;

		err = mthca_smp(dev, port, IB_MGMT_METHOD_GET, IB_SMP_ATTR_PKEY_TABLE, block, &now);
		if (err)
			return err;
		if (!mthca_offline_attribute(dev, port, IB_SMP_ATTR_PKEY_TABLE, block, &before) ||
		    memcmp(now.pkey, before.pkey, sizeof(now.pkey)))
			dev->port[port - 1].pkeys_reset = true;
	}
	return 0;
}

int mthca_ports_restart(struct mthca_dev *dev)
{
	for (u32 port = 1; port <= dev->limits.ports; port++) {
		int ret = mthca_compare_guids(dev, port) ?: mthca_compare_pkeys(dev, port);
		bool new_lid;

		if (ret < 0)
			return mthca_fw_abort(dev, MTHCA_OP_MAD_IFC, ret);
		if (ret)
			return mthca_require_new_device(dev, "the card came back with other GUIDs");

		/*
		 * The device is offline, so this stores LID 0. The next LID then raises
		 * LID_CHANGE.
		 */
		mthca_port_refresh(dev, port, &new_lid);
	}
	return 0;
}

void mthca_ports_stop(struct mthca_dev *dev)
{
	for (u32 port = 1; port <= dev->limits.ports; port++)
		mthca_port_close(dev, port);
}
