// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The driver's own MAD agents, which only send, and the traps that go through them: the
 * firmware's, and the driver's own to wake a subnet manager on this host.
 */

#include "port/port.h"

#define MTHCA_NOTICE_GENERIC		BIT(7)
#define MTHCA_NOTICE_INFORMATIONAL	4

static void mthca_mad_free(struct ib_mad_send_buf *buf)
{
	rdma_destroy_ah(buf->ah, 0);
	ib_free_send_mad(buf);
}

static void mthca_mad_sent(struct ib_mad_agent *agent, struct ib_mad_send_wc *wc)
{
	mthca_mad_free(wc->send_buf);
}

/**
 * mthca_send_mad() - send a MAD that expects no response
 * @dev: the device
 * @address: the path, with the port. The caller holds that port's mutex.
 * @pkey_index: for QP1
 * @header: the start of the MAD, whose class decides between QP0 and QP1
 *
 * It allocates atomically, because block I/O may be waiting for the caller. Like the fabric,
 * it may drop the MAD.
 */
void mthca_send_mad(struct mthca_dev *dev, struct rdma_ah_attr *address, u16 pkey_index,
		    const struct ib_mad_hdr *header)
{
	struct mthca_port *state = &dev->port[rdma_ah_get_port_num(address) - 1];
	struct ib_mad_agent *agent = state->agent[!mthca_is_smp(header)];
	struct ib_mad_send_buf *buf;

	lockdep_assert_held(&state->mutex);
	if (!agent)
		return;

	buf = ib_create_send_mad(agent, agent->qp->qp_num, pkey_index, false, IB_MGMT_MAD_HDR,
				 IB_MGMT_MAD_DATA, GFP_ATOMIC | __GFP_NOWARN, IB_MGMT_BASE_VERSION);
	if (IS_ERR(buf))
		return;
	memcpy(buf->mad, header, IB_MGMT_MAD_SIZE);

	buf->ah = rdma_create_ah(agent->qp->pd, address, 0);
	if (IS_ERR(buf->ah))
		ib_free_send_mad(buf);
	else if (ib_post_send_mad(buf, NULL))
		mthca_mad_free(buf);
}

static struct ib_mad_agent *mthca_swap_agent(struct mthca_port *state, u32 qpn,
					     struct ib_mad_agent *agent)
{
	guard(mutex)(&state->mutex);
	swap(state->agent[qpn], agent);
	return agent;
}

static void mthca_agents_remove(struct ib_device *ibdev, void *client_data)
{
	struct mthca_dev *dev = to_mthca(ibdev);

	for (u32 i = 0; i < dev->limits.ports; i++) {
		for (u32 qpn = 0; qpn < ARRAY_SIZE(dev->port[i].agent); qpn++) {
			struct ib_mad_agent *agent = mthca_swap_agent(&dev->port[i], qpn, NULL);

			if (agent)
				ib_unregister_mad_agent(agent);
		}
	}
}

static int mthca_agents_add(struct ib_device *ibdev)
{
	struct mthca_dev *dev = to_mthca(ibdev);

	if (ibdev->ops.driver_id != RDMA_DRIVER_MTHCA)
		return -EOPNOTSUPP;

	for (u32 i = 0; i < dev->limits.ports; i++) {
		for (u32 qpn = 0; qpn < ARRAY_SIZE(dev->port[i].agent); qpn++) {
			struct ib_mad_agent *agent;

			agent = ib_register_mad_agent(ibdev, i + 1, qpn ? IB_QPT_GSI : IB_QPT_SMI,
						      NULL, 0, mthca_mad_sent, NULL, NULL, 0);
			if (IS_ERR(agent)) {
				mthca_agents_remove(ibdev, NULL);
				dev->agents_error = PTR_ERR(agent);
				return dev->agents_error;
			}
			mthca_swap_agent(&dev->port[i], qpn, agent);
		}
	}
	return 0;
}

/*
 * The agents must not outlive the MAD layer's ports, which the core also closes
 * and reopens when the device moves to another network namespace. As a client,
 * they are removed before those ports and added after them.
 */
static struct ib_client mthca_agents_client = {
	.name = "mthca_agents",
	.add = mthca_agents_add,
	.remove = mthca_agents_remove,
};

int mthca_agents_register(void)
{
	return ib_register_client(&mthca_agents_client);
}

void mthca_agents_unregister(void)
{
	ib_unregister_client(&mthca_agents_client);
}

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
