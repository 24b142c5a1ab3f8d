// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/**
 * DOC: Wide port counters
 *
 * A port's traffic counters stop at 2^32, which a busy link reaches in nine
 * seconds. With wide_port_counters, the driver reads them often, adds up what
 * they gain, and clears them when they are half full. It then stands in for the
 * firmware's performance agent: it answers PortCountersExtended itself, and
 * puts into PortCounters what the card would show had it not been cleared.
 *
 * Traffic between a reading and the clearing that follows it is not counted.
 */

#include <rdma/ib_pma.h>

#include "base/base.h"
#include "firmware/firmware.h"
#include "port/port.h"

#define MTHCA_PMA_PERIOD	(2 * HZ)
#define MTHCA_PMA_HALF_FULL	BIT(31)

/* The four traffic counters stand together, in the same order, in both attributes. */
#define MTHCA_SELECT_NARROW	GENMASK(15, 12)
#define MTHCA_SELECT_WIDE	GENMASK(3, 0)

static __be32 *mthca_narrow_values(struct ib_pma_mad *mad)
{
	return (__be32 *)(mad->data + offsetof(struct ib_pma_portcounters, port_xmit_data));
}

/* Adds to the totals what the counters in a PortCounters reply have gained. */
static void mthca_pma_accumulate(struct mthca_dev *dev, u32 port, struct ib_pma_mad *reply)
{
	struct mthca_port_totals *totals = &dev->card->totals.port[port - 1];
	u32 *last = dev->pma.last[port - 1];

	lockdep_assert_held(&dev->pma.mutex);

	for (int i = 0; i < MTHCA_TRAFFIC_COUNTERS; i++) {
		u32 now = be32_to_cpu(mthca_narrow_values(reply)[i]);
		/* They never wrap, so a smaller one has been cleared. */
		u32 gain = now >= last[i] ? now - last[i] : now;

		totals->wide[i] += gain;
		totals->narrow[i] += gain;
		last[i] = now;
	}
}

/* Reads the counters, having cleared those that have a bit in @clear. */
static int mthca_pma_read(struct mthca_dev *dev, u32 port, u32 clear)
{
	struct ib_pma_mad mad = {
		.mad_hdr = {
			.base_version = IB_MGMT_BASE_VERSION,
			.mgmt_class = IB_MGMT_CLASS_PERF_MGMT,
			.class_version = 1,
			.method = clear ? IB_MGMT_METHOD_SET : IB_MGMT_METHOD_GET,
			.attr_id = IB_PMA_PORT_COUNTERS,
		},
	};
	struct ib_pma_portcounters *request = (void *)mad.data;
	int err;

	request->port_select = port;
	request->counter_select = be16_encode_bits(clear, MTHCA_SELECT_NARROW);
	err = mthca_fw_mad(dev, port, NULL, (struct ib_mad *)&mad, (struct ib_mad *)&mad);
	if (err)
		return err;
	if (mad.mad_hdr.status)
		return -EIO;

	mthca_pma_accumulate(dev, port, &mad);
	return 0;
}

static void mthca_pma_sample(struct mthca_dev *dev)
{
	guard(mutex)(&dev->pma.mutex);
	for (u32 port = 1; port <= dev->limits.ports; port++) {
		u32 clear = 0;

		if (mthca_pma_read(dev, port, 0))
			continue;
		for (int i = 0; i < MTHCA_TRAFFIC_COUNTERS; i++)
			if (dev->pma.last[port - 1][i] >= MTHCA_PMA_HALF_FULL)
				clear |= BIT(i);
		if (clear)
			mthca_pma_read(dev, port, clear);
	}
}

static int mthca_answer_narrow(struct mthca_dev *dev, u32 port,
			       const struct mthca_mad_origin *origin,
			       const struct ib_pma_mad *in, struct ib_pma_mad *out)
{
	const struct ib_pma_portcounters *request = (const void *)in->data;
	u32 target = request->port_select;
	struct mthca_port_totals *totals = &dev->card->totals.port[target - 1];
	u32 clear = 0;
	int err;

	if (in->mad_hdr.method == IB_MGMT_METHOD_SET)
		clear = be16_get_bits(request->counter_select, MTHCA_SELECT_NARROW);

	/* The wide counters must not lose what is about to be cleared. */
	guard(mutex)(&dev->pma.mutex);
	if (clear) {
		err = mthca_pma_read(dev, target, 0);
		if (err)
			return err;
	}
	err = mthca_fw_mad(dev, port, origin, (const struct ib_mad *)in, (struct ib_mad *)out);
	if (err || out->mad_hdr.status)
		return err;

	for (int i = 0; i < MTHCA_TRAFFIC_COUNTERS; i++) {
		if (clear & BIT(i)) {
			dev->pma.last[target - 1][i] = 0;
			totals->narrow[i] = 0;
		}
	}
	mthca_pma_accumulate(dev, target, out);
	for (int i = 0; i < MTHCA_TRAFFIC_COUNTERS; i++)
		mthca_narrow_values(out)[i] = cpu_to_be32(min_t(u64, totals->narrow[i], U32_MAX));
	return 0;
}

static int mthca_answer_wide(struct mthca_dev *dev, const struct ib_pma_mad *in,
			     struct ib_pma_mad *out)
{
	const struct ib_pma_portcounters_ext *request = (const void *)in->data;
	struct ib_pma_portcounters_ext *reply = (void *)out->data;
	u32 target = request->port_select;
	u64 *wide;
	int err;

	*out = (struct ib_pma_mad){ .mad_hdr = in->mad_hdr };
	out->mad_hdr.method = IB_MGMT_METHOD_GET_RESP;
	out->mad_hdr.status = 0;
	reply->port_select = target;
	reply->counter_select = request->counter_select;
	if (target < 1 || target > dev->limits.ports) {
		out->mad_hdr.status = cpu_to_be16(IB_MGMT_MAD_STATUS_INVALID_ATTRIB_VALUE);
		return 0;
	}

	guard(mutex)(&dev->pma.mutex);
	err = mthca_pma_read(dev, target, 0);
	if (err)
		return err;

	wide = dev->card->totals.port[target - 1].wide;
	for (int i = 0; in->mad_hdr.method == IB_MGMT_METHOD_SET && i < MTHCA_TRAFFIC_COUNTERS; i++)
		if (be16_get_bits(request->counter_select, MTHCA_SELECT_WIDE) & BIT(i))
			wide[i] = 0;

	reply->port_xmit_data = cpu_to_be64(wide[0]);
	reply->port_rcv_data = cpu_to_be64(wide[1]);
	reply->port_xmit_packets = cpu_to_be64(wide[2]);
	reply->port_rcv_packets = cpu_to_be64(wide[3]);
	return 0;
}

/* Like mthca_fw_mad(), for a Get or Set of the performance class. */
int mthca_pma_process(struct mthca_dev *dev, u32 port, const struct mthca_mad_origin *origin,
		      const struct ib_mad *in, struct ib_mad *out)
{
	const struct ib_pma_mad *request = (const struct ib_pma_mad *)in;
	struct ib_pma_mad *reply = (struct ib_pma_mad *)out;
	u32 target = ((const struct ib_pma_portcounters *)request->data)->port_select;
	__be16 attribute = in->mad_hdr.attr_id;
	int err;

	if (attribute == IB_PMA_PORT_COUNTERS_EXT)
		return mthca_answer_wide(dev, request, reply);
	if (attribute == IB_PMA_PORT_COUNTERS && target >= 1 && target <= dev->limits.ports)
		return mthca_answer_narrow(dev, port, origin, request, reply);

	err = mthca_fw_mad(dev, port, origin, in, out);
	if (!err && attribute == IB_PMA_CLASS_PORT_INFO) {
		struct ib_class_port_info *info = (void *)reply->data;

		info->capability_mask &= ~IB_PMA_CLASS_CAP_EXT_WIDTH;
		info->capability_mask |= IB_PMA_CLASS_CAP_EXT_WIDTH_NOIETF;
	}
	return err;
}

static void mthca_pma_tick(struct work_struct *work)
{
	struct mthca_dev *dev = container_of(work, struct mthca_dev, pma.sampler.work);

	mthca_pma_sample(dev);
	mthca_queue_delayed(dev->card, &dev->pma.sampler, MTHCA_PMA_PERIOD);
}

/* A reset has cleared the card's counters. */
int mthca_pma_restart(struct mthca_dev *dev)
{
	scoped_guard(mutex, &dev->pma.mutex)
		memset(dev->pma.last, 0, sizeof(dev->pma.last));
	if (mthca_params.wide_port_counters)
		mthca_queue_delayed(dev->card, &dev->pma.sampler, MTHCA_PMA_PERIOD);
	return 0;
}

int mthca_pma_start(struct mthca_dev *dev)
{
	mutex_init(&dev->pma.mutex);
	INIT_DELAYED_WORK(&dev->pma.sampler, mthca_pma_tick);
	return mthca_pma_restart(dev);
}

void mthca_pma_stop(struct mthca_dev *dev)
{
	if (!mthca_params.wide_port_counters)
		return;

	cancel_delayed_work_sync(&dev->pma.sampler);
	mthca_pma_sample(dev);
}
