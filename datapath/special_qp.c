// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The packet headers of QP0 and QP1, which the card leaves to software. */

#include <rdma/ib_cache.h>
#include <rdma/ib_pack.h>

#include "datapath/datapath.h"
#include "datapath/post.h"
#include "memory/memory.h"
#include "port/port.h"

/* A request with this bit in its Q_Key asks for the QP's own. */
#define MTHCA_QKEY_OF_QP	BIT(31)

static void mthca_mlx_route(struct ib_ud_header *header, const struct ib_ah *ibah,
			    const struct rdma_ah_attr *address)
{
	const struct ib_global_route *grh = rdma_ah_read_grh(address);

	header->lrh.service_level = rdma_ah_get_sl(address);
	header->lrh.destination_lid = cpu_to_be16(rdma_ah_get_dlid(address));
	/* The card adds the port's LID to the path bits. */
	header->lrh.source_lid = header->lrh.destination_lid == IB_LID_PERMISSIVE ?
				 IB_LID_PERMISSIVE : cpu_to_be16(rdma_ah_get_path_bits(address));
	if (!header->grh_present)
		return;

	header->grh.traffic_class = grh->traffic_class;
	header->grh.flow_label = cpu_to_be32(grh->flow_label);
	header->grh.hop_limit = grh->hop_limit;
	header->grh.source_gid = ibah->sgid_attr->gid;
	header->grh.destination_gid = grh->dgid;
}

/* Fills in the first unit of the WQE at the queue's head, and a pointer to its headers. */
int mthca_mlx_headers(struct mthca_qp *qp, const struct ib_ud_wr *wr, u32 payload,
		      struct mthca_wqe *wqe)
{
	u32 offset = qp->headers + qp->sq.head_slot * MTHCA_HEADER_SIZE;
	struct mthca_wqe_data *pointer = (struct mthca_wqe_data *)(wqe + 1);
	bool immediate = wr->wr.opcode == IB_WR_SEND_WITH_IMM;
	bool smi = qp->ibqp.qp_type == IB_QPT_SMI;
	u16 pkey_index = smi ? qp->pkey_index : wr->pkey_index;
	struct rdma_ah_attr address;
	struct ib_ud_header header;
	u32 flags;
	u16 pkey;
	int err;

	err = ib_get_cached_pkey(qp->ibqp.device, qp->port, pkey_index, &pkey);
	if (err)
		return mthca_refuse_qp(qp, -EINVAL, "a send's pkey_index is %u, at most %u",
				       pkey_index, to_mthca(qp->ibqp.device)->limits.pkeys - 1);

	mthca_path_decode(to_mthca(qp->ibqp.device), &to_mthca_ah(wr->ah)->vector, &address);
	/* The helper's lengths leave the immediate data out. */
	err = ib_ud_header_init(payload + (immediate ? sizeof(u32) : 0), true, false, false,
				!smi && wr->ah->sgid_attr, 0, false, immediate, &header);
	if (err)
		return mthca_refuse_qp(qp, -EINVAL, "the core cannot build a send's headers");

	mthca_mlx_route(&header, wr->ah, &address);
	header.lrh.virtual_lane = smi ? 15 : 0;
	header.bth.solicited_event = !!(wr->wr.send_flags & IB_SEND_SOLICITED);
	header.bth.pkey = cpu_to_be16(pkey);
	header.bth.destination_qpn = cpu_to_be32(wr->remote_qpn & MTHCA_24_BITS);
	header.bth.psn = cpu_to_be32(qp->send_psn++ & MTHCA_24_BITS);
	header.deth.qkey = cpu_to_be32(wr->remote_qkey & MTHCA_QKEY_OF_QP ? qp->qkey :
									    wr->remote_qkey);
	header.deth.source_qpn = cpu_to_be32(qp->ibqp.qp_num);
	header.immediate_data = wr->wr.ex.imm_data;

	pointer->length = cpu_to_be32(ib_ud_header_pack(&header, mthca_ring_at(&qp->ring, offset)));
	pointer->lkey = cpu_to_be32(qp->ibqp.pd->local_dma_lkey);
	pointer->address = cpu_to_be64(mthca_ring_dma_at(&qp->ring, offset));

	flags = FIELD_PREP(MTHCA_MLX_SL, header.lrh.service_level);
	if (smi)
		flags |= MTHCA_MLX_VL15;
	if (header.lrh.destination_lid == IB_LID_PERMISSIVE)
		flags |= MTHCA_MLX_KEEP_SLID;
	if (wr->wr.send_flags & IB_SEND_SIGNALED)
		flags |= MTHCA_WQE_SIGNAL;
	wqe->flags = cpu_to_be32(flags);
	wqe->immediate = be32_encode_bits(rdma_ah_get_dlid(&address), MTHCA_MLX_DLID);
	return 0;
}
