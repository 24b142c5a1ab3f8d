// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The driver's own MAD agents, which only send. */

#include "port/port.h"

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
