// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Traps for the subnet manager: the firmware's, and our own to wake one that runs here. */

#include "port/port.h"

#define MTHCA_NOTICE_GENERIC		BIT(7)
#define MTHCA_NOTICE_INFORMATIONAL	4

/* The caller holds the port's mutex. A trap may be dropped, since its sender repeats it. */
static void mthca_send_trap(struct mthca_dev *dev, u32 port, u16 lid, u8 sl, const void *trap)
{
	struct rdma_ah_attr address = { .type = RDMA_AH_ATTR_TYPE_IB };

	rdma_ah_set_port_num(&address, port);
	rdma_ah_set_dlid(&address, lid);
	rdma_ah_set_sl(&address, sl);
	mthca_send_mad(dev, &address, 0, trap);
}

void mthca_forward_trap(struct mthca_dev *dev, u32 port, const struct ib_mad *trap)
{
	struct mthca_port *state = &dev->port[port - 1];

	guard(mutex)(&state->mutex);
	if (state->sm_lid)
		mthca_send_trap(dev, port, state->sm_lid, state->sm_sl, trap);
}

/**
 * mthca_wake_local_sm() - have a subnet manager on this very port sweep now
 * @dev: the device
 * @port: the port, from 1
 * @info: its PortInfo
 * @serial: must differ from the previous trap's, or OpenSM treats the port as babbling
 *
 * The trap says that the port has changed. It is directed, with no hops, so it needs no LID
 * and the MAD layer delivers it without the card.
 */
void mthca_wake_local_sm(struct mthca_dev *dev, u32 port, const struct ib_port_info *info,
			 u16 serial)
{
	struct mthca_port *state = &dev->port[port - 1];
	struct ib_mad_notice_attr notice = {
		.generic_type = MTHCA_NOTICE_GENERIC | MTHCA_NOTICE_INFORMATIONAL,
		.prod_type_lsb = cpu_to_be16(RDMA_NODE_IB_CA),
		.trap_num = IB_NOTICE_TRAP_CAP_MASK_CHG,
		.issuer_lid = info->lid,
		.toggle_count = cpu_to_be16(serial & S16_MAX),
		.details.ntc_144 = { .lid = info->lid, .new_cap_mask = info->cap_mask },
	};
	struct ib_smp trap = {
		.base_version = IB_MGMT_BASE_VERSION,
		.mgmt_class = IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE,
		.class_version = 1,
		.method = IB_MGMT_METHOD_TRAP,
		.attr_id = IB_SMP_ATTR_NOTICE,
		.dr_slid = IB_LID_PERMISSIVE,
		.dr_dlid = IB_LID_PERMISSIVE,
	};

	memcpy(trap.data, &notice, sizeof(trap.data));

	guard(mutex)(&state->mutex);
	mthca_send_trap(dev, port, be16_to_cpu(IB_LID_PERMISSIVE), 0, &trap);
}
