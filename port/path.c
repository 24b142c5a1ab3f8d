// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Addresses, as QP paths and UD address vectors hold them. */

#include "base/base.h"
#include "port/port.h"

/* Rates here are in units of 2.5 Gb/s. Tavor's codes name a rate... */
static const u8 mthca_tavor_rates[] = { 0, 1, 4, 2 };
/* ...and those of mem-free cards a fraction of the port's. */
static const u8 mthca_memfree_shifts[] = { 0, 2, 3, 1 };

#define MTHCA_RATE_SLOW		1	/* the one code that every card has */
#define MTHCA_RATE_EIGHTH	2
#define MTHCA_RATE_HALF		3
#define MTHCA_RATES_BASIC	0x3

u8 mthca_rate_to_code(const struct mthca_dev *dev, u32 port, enum ib_rate rate)
{
	int full = READ_ONCE(dev->port[port - 1].rate);
	int wanted = ib_rate_to_mult(rate);
	u8 code = 0;

	if (wanted <= 0 || wanted >= full)
		return 0;

	if (!dev->memfree) {
		for (int i = 1; i < ARRAY_SIZE(mthca_tavor_rates); i++)
			if (mthca_tavor_rates[i] == wanted)
				code = i;
	} else if (2 * wanted >= full) {
		code = MTHCA_RATE_HALF;
	} else {
		code = 4 * wanted >= full ? MTHCA_RATE_SLOW : MTHCA_RATE_EIGHTH;
	}
	return dev->limits.rates & BIT(code) ? code : MTHCA_RATE_SLOW;
}
EXPORT_SYMBOL_IF_KUNIT(mthca_rate_to_code);

enum ib_rate mthca_code_to_rate(const struct mthca_dev *dev, u32 port, u8 code)
{
	if (!code || code >= ARRAY_SIZE(mthca_tavor_rates))
		return IB_RATE_PORT_CURRENT;
	if (!dev->memfree)
		return mult_to_ib_rate(mthca_tavor_rates[code]);
	if (dev->limits.rates == MTHCA_RATES_BASIC)
		return IB_RATE_2_5_GBPS;
	return mult_to_ib_rate(READ_ONCE(dev->port[port - 1].rate) >> mthca_memfree_shifts[code]);
}
EXPORT_SYMBOL_IF_KUNIT(mthca_code_to_rate);

/**
 * mthca_path_encode() - add an address to a QP's path or an address vector
 * @dev: the device
 * @path: its other fields are left alone
 * @attr: the address
 * @port: the port, from 1
 * @first_gid: added to the GID index
 *
 * Return: 0, or -EINVAL for a GID index beyond the table.
 */
int mthca_path_encode(const struct mthca_dev *dev, struct mthca_path *path,
		      const struct rdma_ah_attr *attr, u32 port, u32 first_gid)
{
	const struct ib_global_route *grh = rdma_ah_read_grh(attr);
	u8 rate = mthca_rate_to_code(dev, port, rdma_ah_get_static_rate(attr));

	path->local |= be32_encode_bits(rdma_ah_get_path_bits(attr), MTHCA_PATH_SOURCE_BITS) |
		       be32_encode_bits(rdma_ah_get_dlid(attr), MTHCA_PATH_DLID);
	path->limits |= be32_encode_bits(rate, MTHCA_PATH_RATE);
	path->flow |= be32_encode_bits(rdma_ah_get_sl(attr), MTHCA_PATH_SL);
	if (!(rdma_ah_get_ah_flags(attr) & IB_AH_GRH))
		return 0;

	if (grh->sgid_index >= dev->limits.gids)
		return mthca_refuse(dev, -EINVAL,
				    "address on port %u: sgid_index is %u, at most %u",
				    port, grh->sgid_index, dev->limits.gids - 1);
	path->local |= cpu_to_be32(MTHCA_PATH_GRH);
	path->limits |= be32_encode_bits(first_gid + grh->sgid_index, MTHCA_PATH_GID_INDEX) |
			be32_encode_bits(grh->hop_limit, MTHCA_PATH_HOP_LIMIT);
	path->flow |= be32_encode_bits(grh->traffic_class, MTHCA_PATH_TCLASS) |
		      be32_encode_bits(grh->flow_label, MTHCA_PATH_FLOW_LABEL);
	memcpy(path->dgid, grh->dgid.raw, sizeof(path->dgid));
	return 0;
}
EXPORT_SYMBOL_IF_KUNIT(mthca_path_encode);

/**
 * mthca_path_decode() - read an address from a QP's path or an address vector
 * @dev: the device
 * @path: as the card has it
 * @attr: filled in
 *
 * A path without a valid port has never been loaded, and reads back empty.
 */
void mthca_path_decode(const struct mthca_dev *dev, const struct mthca_path *path,
		       struct rdma_ah_attr *attr)
{
	u32 port = be32_get_bits(path->port, MTHCA_PATH_PORT);
	u8 rate = be32_get_bits(path->limits, MTHCA_PATH_RATE);

	memset(attr, 0, sizeof(*attr));
	if (port < 1 || port > dev->limits.ports)
		return;

	attr->type = RDMA_AH_ATTR_TYPE_IB;
	rdma_ah_set_port_num(attr, port);
	rdma_ah_set_dlid(attr, be32_get_bits(path->local, MTHCA_PATH_DLID));
	rdma_ah_set_path_bits(attr, be32_get_bits(path->local, MTHCA_PATH_SOURCE_BITS));
	rdma_ah_set_sl(attr, be32_get_bits(path->flow, MTHCA_PATH_SL));
	rdma_ah_set_static_rate(attr, mthca_code_to_rate(dev, port, rate));
	if (!(path->local & cpu_to_be32(MTHCA_PATH_GRH)))
		return;

	rdma_ah_set_grh(attr, NULL, be32_get_bits(path->flow, MTHCA_PATH_FLOW_LABEL),
			be32_get_bits(path->limits, MTHCA_PATH_GID_INDEX) % dev->limits.gids,
			be32_get_bits(path->limits, MTHCA_PATH_HOP_LIMIT),
			be32_get_bits(path->flow, MTHCA_PATH_TCLASS));
	memcpy(rdma_ah_retrieve_grh(attr)->dgid.raw, path->dgid, sizeof(path->dgid));
}
