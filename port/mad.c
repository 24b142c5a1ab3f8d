// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/**
 * DOC: Management datagrams
 *
 * The subnet and performance agents are in the firmware, but their requests
 * arrive in the host's QP0 and QP1. The driver passes each down and the answer
 * back. It learns of LID and P_Key changes by watching them go by, and sends
 * the firmware's traps on to the subnet manager. While the device is offline, it
 * answers for the firmware as far as it can.
 */

#include "base/base.h"
#include "firmware/firmware.h"
#include "port/port.h"

#define MTHCA_CLASS_VENDOR_1	0x09
#define MTHCA_CLASS_VENDOR_2	0x0a
#define MTHCA_CLIENT_REREGISTER	BIT(7)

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

static void mthca_port_info_was_set(struct mthca_dev *dev, u32 port, const struct ib_smp *request)
{
	const struct ib_port_info *info = (const struct ib_port_info *)request->data;
	u32 target = be32_to_cpu(request->attr_mod) & U8_MAX;
	bool new_lid;

	/* The modifier can name the other port. */
	if (rdma_is_port_valid(&dev->ibdev, target))
		port = target;

	mthca_port_note_settings(dev, port, info);
	if (mthca_port_refresh(dev, port, &new_lid))
		return;
	if (info->clientrereg_resv_subnetto & MTHCA_CLIENT_REREGISTER)
		mthca_port_event(dev, port, IB_EVENT_CLIENT_REREGISTER);
	if (new_lid)
		mthca_port_event(dev, port, IB_EVENT_LID_CHANGE);
}

/* After the firmware has accepted an SMP. */
static void mthca_snoop_smp(struct mthca_dev *dev, u32 port, const struct ib_smp *request,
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
	struct mthca_dev *dev = to_mthca(ibdev);
	const struct ib_mad_hdr *header = &in->mad_hdr;
	struct mthca_stamp start = mthca_stamp_now(dev);
	bool offline = mthca_is_offline(dev);
	int err;

	/* The firmware hands its own traps to the host, from LID 0. */
	if (header->method == IB_MGMT_METHOD_TRAP && wc && !wc->slid) {
		mthca_forward_trap(dev, port, in);
		return IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_CONSUMED;
	}
	if (header->mgmt_class == IB_MGMT_CLASS_CM && wc && mthca_snoop_cm(dev, wc->slid, in))
		return IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_CONSUMED;
	if (!mthca_is_for_firmware(header))
		return IB_MAD_RESULT_SUCCESS;

	if (offline)
		err = -EIO;
	else if (header->mgmt_class == IB_MGMT_CLASS_PERF_MGMT && mthca_params.wide_port_counters)
		err = mthca_pma_process(dev, port, &origin, in, out);
	else
		err = mthca_fw_mad(dev, port, &origin, in, out);
	if (header->method == IB_MGMT_METHOD_SET && header->mgmt_class != IB_MGMT_CLASS_PERF_MGMT)
		mthca_ports_changed(dev);

	if (err && (offline || mthca_died_since(dev, start))) {
		mthca_answer_from_copy(dev, port, in, out);
		err = 0;
	} else if (!err && header->mgmt_class == IB_MGMT_CLASS_PERF_MGMT) {
		mthca_keep_pma_answer(dev, port, out);
	}

	/* An SMP with the wrong M_Key gets no answer, not even the core's "unsupported". */
	if (err == -EBADMSG)
		return IB_MAD_RESULT_SUCCESS | (mthca_is_smp(header) ? IB_MAD_RESULT_CONSUMED : 0);
	if (err) {
		mthca_err_ratelimited(dev, "MAD_IFC returned %d\n", err);
		return IB_MAD_RESULT_FAILURE;
	}
	if (header->method == IB_MGMT_METHOD_TRAP_REPRESS)
		return IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_CONSUMED;

	if (mthca_is_smp(header) && !out->mad_hdr.status)
		mthca_snoop_smp(dev, port, (const struct ib_smp *)in, (struct ib_smp *)out);
	if (header->mgmt_class == IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE)
		out->mad_hdr.status |= IB_SMP_DIRECTION;
	return IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_REPLY;
}
