// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/**
 * DOC: Management datagrams
 *
 * The subnet and performance agents are in the firmware, but their requests
 * arrive in the host's QP0 and QP1. The driver passes each down and the answer
 * back. It learns of LID and P_Key changes by watching them go by, and sends
 * the firmware's traps on to the subnet manager.
 */

#include "base/base.h"
#include "firmware/firmware.h"
#include "port/port.h"

#define MTHCA_CLASS_VENDOR_1	0x09
#define MTHCA_CLASS_VENDOR_2	0x0a
#define MTHCA_CLIENT_REREGISTER	BIT(7)

static bool mthca_is_smp(const struct ib_mad_hdr *header)
{
	return header->mgmt_class == IB_MGMT_CLASS_SUBN_LID_ROUTED ||
	       header->mgmt_class == IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE;
}

static bool mthca_is_for_firmware(const struct ib_mad_hdr *header)
{
	bool get_or_set = header->method == IB_MGMT_METHOD_GET ||
			  header->method == IB_MGMT_METHOD_SET;

	if (mthca_is_smp(header))
		return (get_or_set || header->method == IB_MGMT_METHOD_TRAP_REPRESS) &&
		       header->attr_id != IB_SMP_ATTR_SM_INFO &&
		       (header->attr_id & IB_SMP_ATTR_VENDOR_MASK) != IB_SMP_ATTR_VENDOR_MASK;

	return get_or_set && (header->mgmt_class == IB_MGMT_CLASS_PERF_MGMT ||
			      header->mgmt_class == MTHCA_CLASS_VENDOR_1 ||
			      header->mgmt_class == MTHCA_CLASS_VENDOR_2);
}

static void mthca_trap_free(struct ib_mad_send_buf *buf)
{
	rdma_destroy_ah(buf->ah, RDMA_DESTROY_AH_SLEEPABLE);
	ib_free_send_mad(buf);
}

static void mthca_trap_sent(struct ib_mad_agent *agent, struct ib_mad_send_wc *wc)
{
	mthca_trap_free(wc->send_buf);
}

/* A trap may be dropped: the firmware repeats it until it is acknowledged. */
static void mthca_forward_trap(struct mthca_dev *dev, u32 port, const struct ib_mad *trap)
{
	u32 qpn = trap->mad_hdr.mgmt_class != IB_MGMT_CLASS_SUBN_LID_ROUTED;
	struct rdma_ah_attr address = { .type = RDMA_AH_ATTR_TYPE_IB };
	struct mthca_port *state = &dev->port[port - 1];
	struct ib_mad_send_buf *buf;
	struct ib_mad_agent *agent;

	guard(mutex)(&state->mutex);
	agent = state->trap_agent[qpn];
	if (!agent || !state->sm_lid)
		return;

	buf = ib_create_send_mad(agent, qpn, 0, false, IB_MGMT_MAD_HDR, IB_MGMT_MAD_DATA,
				 GFP_KERNEL, IB_MGMT_BASE_VERSION);
	if (IS_ERR(buf))
		return;
	memcpy(buf->mad, trap, sizeof(*trap));

	rdma_ah_set_port_num(&address, port);
	rdma_ah_set_dlid(&address, state->sm_lid);
	rdma_ah_set_sl(&address, state->sm_sl);
	buf->ah = rdma_create_ah(agent->qp->pd, &address, RDMA_CREATE_AH_SLEEPABLE);
	if (IS_ERR(buf->ah))
		ib_free_send_mad(buf);
	else if (ib_post_send_mad(buf, NULL))
		mthca_trap_free(buf);
}

static void mthca_port_info_was_set(struct mthca_dev *dev, u32 port, const struct ib_smp *request)
{
	const struct ib_port_info *info = (const struct ib_port_info *)request->data;
	u32 target = be32_to_cpu(request->attr_mod) & U8_MAX;
	bool new_lid;

	/* The modifier can name the other port. */
	if (rdma_is_port_valid(&dev->ibdev, target))
		port = target;

	if (mthca_port_refresh(dev, port, &new_lid))
		return;
	if (info->clientrereg_resv_subnetto & MTHCA_CLIENT_REREGISTER)
		mthca_port_event(dev, port, IB_EVENT_CLIENT_REREGISTER);
	if (new_lid)
		mthca_port_event(dev, port, IB_EVENT_LID_CHANGE);
}

/* After the firmware has accepted an SMP. */
static void mthca_watch_smp(struct mthca_dev *dev, u32 port, const struct ib_smp *request,
			    struct ib_smp *reply)
{
	if (request->attr_id == IB_SMP_ATTR_NODE_DESC) {
		guard(mutex)(&dev->node.desc_mutex);
		memcpy(reply->data, dev->ibdev.node_desc, sizeof(reply->data));
	}
	if (request->method != IB_MGMT_METHOD_SET)
		return;

	if (request->attr_id == IB_SMP_ATTR_PORT_INFO)
		mthca_port_info_was_set(dev, port, request);
	else if (request->attr_id == IB_SMP_ATTR_PKEY_TABLE)
		mthca_port_event(dev, port, IB_EVENT_PKEY_CHANGE);
}

int mthca_process_mad(struct ib_device *ibdev, int flags, u32 port, const struct ib_wc *wc,
		      const struct ib_grh *grh, const struct ib_mad *in, struct ib_mad *out,
		      size_t *out_size, u16 *out_pkey_index)
{
	const struct mthca_mad_origin origin = { flags, wc, grh };
	const struct ib_mad_hdr *header = &in->mad_hdr;
	struct mthca_dev *dev = to_mthca(ibdev);
	int err;

	/* The firmware hands its own traps to the host, from LID 0. */
	if (header->method == IB_MGMT_METHOD_TRAP && wc && !wc->slid) {
		mthca_forward_trap(dev, port, in);
		return IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_CONSUMED;
	}
	if (!mthca_is_for_firmware(header))
		return IB_MAD_RESULT_SUCCESS;

	if (header->mgmt_class == IB_MGMT_CLASS_PERF_MGMT && mthca_params.wide_port_counters)
		err = mthca_pma_process(dev, port, &origin, in, out);
	else
		err = mthca_fw_mad(dev, port, &origin, in, out);
	if (header->method == IB_MGMT_METHOD_SET)
		mthca_ports_changed(dev);

	/* An SMP with the wrong M_Key gets no answer, not even the core's "unsupported". */
	if (err == -EBADMSG)
		return IB_MAD_RESULT_SUCCESS | (mthca_is_smp(header) ? IB_MAD_RESULT_CONSUMED : 0);
	if (err) {
		if (!mthca_is_dead(dev))
			mthca_err_ratelimited(dev, "MAD_IFC returned %d\n", err);
		return IB_MAD_RESULT_FAILURE;
	}
	if (header->method == IB_MGMT_METHOD_TRAP_REPRESS)
		return IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_CONSUMED;

	if (mthca_is_smp(header) && !out->mad_hdr.status)
		mthca_watch_smp(dev, port, (const struct ib_smp *)in, (struct ib_smp *)out);
	if (header->mgmt_class == IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE)
		out->mad_hdr.status |= IB_SMP_DIRECTION;
	return IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_REPLY;
}

static struct ib_mad_agent *mthca_swap_agent(struct mthca_port *state, u32 qpn,
					     struct ib_mad_agent *agent)
{
	guard(mutex)(&state->mutex);
	swap(state->trap_agent[qpn], agent);
	return agent;
}

static void mthca_traps_remove(struct ib_device *ibdev, void *client_data)
{
	struct mthca_dev *dev = to_mthca(ibdev);

	for (u32 i = 0; i < dev->limits.ports; i++) {
		for (u32 qpn = 0; qpn < ARRAY_SIZE(dev->port[i].trap_agent); qpn++) {
			struct ib_mad_agent *agent = mthca_swap_agent(&dev->port[i], qpn, NULL);

			if (agent)
				ib_unregister_mad_agent(agent);
		}
	}
}

static int mthca_traps_add(struct ib_device *ibdev)
{
	struct mthca_dev *dev = to_mthca(ibdev);

	if (ibdev->ops.process_mad != mthca_process_mad)
		return -EOPNOTSUPP;

	for (u32 i = 0; i < dev->limits.ports; i++) {
		for (u32 qpn = 0; qpn < ARRAY_SIZE(dev->port[i].trap_agent); qpn++) {
			struct ib_mad_agent *agent;

			agent = ib_register_mad_agent(ibdev, i + 1, qpn ? IB_QPT_GSI : IB_QPT_SMI,
						      NULL, 0, mthca_trap_sent, NULL, NULL, 0);
			if (IS_ERR(agent)) {
				mthca_traps_remove(ibdev, NULL);
				dev->traps_error = PTR_ERR(agent);
				return dev->traps_error;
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
static struct ib_client mthca_traps_client = {
	.name = "mthca_traps",
	.add = mthca_traps_add,
	.remove = mthca_traps_remove,
};

int mthca_traps_register(void)
{
	return ib_register_client(&mthca_traps_client);
}

void mthca_traps_unregister(void)
{
	ib_unregister_client(&mthca_traps_client);
}
