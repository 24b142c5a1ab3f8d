// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Answers MADs from saved copies while the device is offline. A Get of an attribute that was
 * read before succeeds, and anything else gets the status "busy".
 */

#include "port/port.h"

static bool mthca_offline_node_info(struct mthca_dev *dev, u32 port, union mthca_attribute *data)
{
	union mthca_attribute guids;

	if (!mthca_offline_attribute(dev, port, IB_SMP_ATTR_GUID_INFO, 0, &guids))
		return false;

	data->node = dev->node.info;
	data->node.port_guid = guids.guid[0];
	data->node.local_port_num = port;
	return true;
}

/* The node description is filled in later, as in the firmware's answers. */
static bool mthca_answer_smp(struct mthca_dev *dev, u32 port, struct ib_smp *smp)
{
	u32 modifier = be32_to_cpu(smp->attr_mod);
	union mthca_attribute data = {};
	bool known = true;

	if (smp->attr_id == IB_SMP_ATTR_PORT_INFO && rdma_is_port_valid(&dev->ibdev, modifier))
		port = modifier;

	if (smp->attr_id == IB_SMP_ATTR_NODE_INFO)
		known = mthca_offline_node_info(dev, port, &data);
	else if (smp->attr_id != IB_SMP_ATTR_NODE_DESC)
		known = mthca_offline_attribute(dev, port, smp->attr_id, modifier, &data);
	memcpy(smp->data, data.raw, sizeof(smp->data));
	return known;
}

/* The copy that goes with a MAD of the performance class, or NULL. */
static union mthca_pma_copy *mthca_find_pma_copy(struct mthca_dev *dev, u32 *port,
						 const struct ib_pma_mad *mad)
{
	__be16 id = mad->mad_hdr.attr_id;
	struct mthca_port_copy *copy;

	if (id != IB_PMA_CLASS_PORT_INFO)
		*port = ((const struct ib_pma_portcounters *)mad->data)->port_select;
	if (!rdma_is_port_valid(&dev->ibdev, *port))
		return NULL;
	copy = &dev->port[*port - 1].copy;

	if (id == IB_PMA_CLASS_PORT_INFO)
		return &copy->pma_class;
	if (id == IB_PMA_PORT_COUNTERS)
		return &copy->counters;
	return id == IB_PMA_PORT_COUNTERS_EXT ? &copy->wide_counters : NULL;
}

void mthca_keep_pma_answer(struct mthca_dev *dev, u32 port, const struct ib_mad *answer)
{
	const struct ib_pma_mad *mad = (const struct ib_pma_mad *)answer;
	union mthca_pma_copy *copy = mthca_find_pma_copy(dev, &port, mad);

	if (!copy || mad->mad_hdr.status)
		return;

	scoped_guard(spinlock, &dev->port[port - 1].copy.lock)
		memcpy(copy, mad->data, sizeof(*copy));
}

/* Answers with the counters as last read, or with zeroes if they never were. */
static bool mthca_answer_pma(struct mthca_dev *dev, u32 port, struct ib_pma_mad *mad)
{
	const union mthca_pma_copy *copy = mthca_find_pma_copy(dev, &port, mad);

	if (!copy)
		return false;

	scoped_guard(spinlock, &dev->port[port - 1].copy.lock)
		memcpy(mad->data, copy, sizeof(*copy));
	if (mad->mad_hdr.attr_id != IB_PMA_CLASS_PORT_INFO)
		((struct ib_pma_portcounters *)mad->data)->port_select = port;
	return true;
}

void mthca_answer_from_copy(struct mthca_dev *dev, u32 port, const struct ib_mad *in,
			    struct ib_mad *out)
{
	bool get = in->mad_hdr.method == IB_MGMT_METHOD_GET;
	bool known = false;

	*out = *in;
	if (get && mthca_is_smp(&in->mad_hdr))
		known = mthca_answer_smp(dev, port, (struct ib_smp *)out);
	else if (get && in->mad_hdr.mgmt_class == IB_MGMT_CLASS_PERF_MGMT)
		known = mthca_answer_pma(dev, port, (struct ib_pma_mad *)out);

	out->mad_hdr.method = IB_MGMT_METHOD_GET_RESP;
	out->mad_hdr.status = cpu_to_be16(known ? IB_MGMT_MAD_STATUS_SUCCESS :
						  IB_MGMT_MAD_STATUS_BUSY);
}
