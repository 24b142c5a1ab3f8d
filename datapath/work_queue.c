// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The layout of work queues, and what their slots hold when not in use.
 *
 * A process lays out its queues before it calls us and passes no sizes, so the
 * arithmetic here is part of the ABI.
 */

#include "base/base.h"
#include "datapath/datapath.h"
#include "datapath/post.h"
#include "memory/memory.h"

/* Before the data: the first unit, and a datagram, two MLX segments or a remote address. */
static u32 mthca_send_header_units(enum mthca_service service)
{
	switch (service) {
	case MTHCA_SERVICE_UD:
		return 4;
	case MTHCA_SERVICE_MLX:
		return 3;
	default:
		return 2;
	}
}

static u32 mthca_stride_shift(u32 units)
{
	return order_base_2(max_t(u32, units * MTHCA_UNIT, MTHCA_MIN_STRIDE));
}

static u32 mthca_depth(const struct mthca_dev *dev, u32 requests)
{
	return dev->memfree && requests ? roundup_pow_of_two(requests) : requests;
}

/* The units of a slot that a WQE may really use. */
static u32 mthca_usable_units(const struct mthca_dev *dev, u32 shift)
{
	return min_t(u32, dev->limits.wqe_size, BIT(shift)) / MTHCA_UNIT;
}

static bool mthca_too_large(const struct mthca_dev *dev, const char *what, u32 value, u32 max)
{
	if (value <= max)
		return false;
	mthca_refuse(dev, -EINVAL, "new %s is %u, at most %u", what, value, max);
	return true;
}

/**
 * mthca_qp_layout() - size the slots of a QP's queues, and place them in its ring
 * @dev: the device
 * @service: the transport
 * @cap: what the consumer asks for
 * @user: it is a process
 * @layout: filled in
 *
 * Return: 0, or -EINVAL if @cap is beyond the card's limits.
 */
int mthca_qp_layout(const struct mthca_dev *dev, enum mthca_service service,
		    const struct ib_qp_cap *cap, bool user, struct mthca_qp_layout *layout)
{
	const struct mthca_limits *limits = &dev->limits;
	u32 header = mthca_send_header_units(service);
	u32 room = limits->wqe_size / MTHCA_UNIT - header;
	bool mlx = service == MTHCA_SERVICE_MLX;
	u32 data, data_units;

	if (mthca_too_large(dev, "QP: max_send_wr", cap->max_send_wr, limits->qp_depth) ||
	    mthca_too_large(dev, "QP: max_recv_wr", cap->max_recv_wr, limits->qp_depth) ||
	    mthca_too_large(dev, "QP: max_send_sge", cap->max_send_sge, limits->sges - 2 * mlx) ||
	    mthca_too_large(dev, "QP: max_recv_sge", cap->max_recv_sge, limits->sges) ||
	    mthca_too_large(dev, "QP: max_inline_data", cap->max_inline_data,
			    mlx ? 0 : room * MTHCA_UNIT - sizeof(struct mthca_wqe_inline)))
		return -EINVAL;

	data = max_t(u32, cap->max_send_sge,
		     DIV_ROUND_UP(sizeof(struct mthca_wqe_inline) + cap->max_inline_data,
				  MTHCA_UNIT));
	/* An atomic has its operands and one pointer. */
	if (service == MTHCA_SERVICE_RC)
		data = max(data, 2U);

	layout->rq.depth = mthca_depth(dev, cap->max_recv_wr);
	layout->rq.shift = mthca_stride_shift(1 + cap->max_recv_sge);
	layout->rq.max_sge = min(limits->sges, mthca_usable_units(dev, layout->rq.shift) - 1);
	layout->rq.offset = 0;

	layout->sq.depth = mthca_depth(dev, cap->max_send_wr);
	layout->sq.shift = mthca_stride_shift(header + data);
	data_units = mthca_usable_units(dev, layout->sq.shift) - header;
	layout->sq.max_sge = min(limits->sges, data_units);
	layout->sq.offset = ALIGN(layout->rq.depth << layout->rq.shift, BIT(layout->sq.shift));

	/* Kernel SGEs hold DMA addresses, so allow inline data only if it was asked for. */
	layout->max_inline = user || cap->max_inline_data ?
			    data_units * MTHCA_UNIT - sizeof(struct mthca_wqe_inline) : 0;
	layout->size = mthca_slot_offset(&layout->sq, layout->sq.depth);
	return 0;
}
EXPORT_SYMBOL_IF_KUNIT(mthca_qp_layout);

int mthca_srq_layout(const struct mthca_dev *dev, const struct ib_srq_attr *attr,
		     struct mthca_wq_layout *layout)
{
	if (mthca_too_large(dev, "SRQ: max_wr", attr->max_wr, dev->limits.srq_depth) ||
	    mthca_too_large(dev, "SRQ: max_sge", attr->max_sge, dev->limits.srq_sges))
		return -EINVAL;

	/* The spare slot gives every posted WQE a successor to link to. */
	*layout = (struct mthca_wq_layout){
		.depth = mthca_depth(dev, attr->max_wr + 1),
		.shift = mthca_stride_shift(1 + attr->max_sge),
		.max_sge = attr->max_sge,
	};
	return 0;
}
EXPORT_SYMBOL_IF_KUNIT(mthca_srq_layout);

/* The card prefetches WQEs, so even an unused slot needs a valid link and a terminated SGE list. */
static void mthca_chain_slots(struct mthca_ring *ring, const struct mthca_wq_layout *layout,
			      u32 link_flags, u32 next_size, bool end_lists)
{
	u32 end = mthca_slot_offset(layout, layout->depth);
	u32 stride = BIT(layout->shift);
	struct mthca_wqe *wqe = NULL;

	for (u32 offset = layout->offset; offset < end; offset += stride) {
		wqe = mthca_ring_at(ring, offset);
		wqe->next = cpu_to_be32((offset + stride) | link_flags);
		wqe->next_size = cpu_to_be32(next_size);
		for (u32 at = MTHCA_UNIT; end_lists && at < stride; at += MTHCA_UNIT)
			mthca_end_list((void *)wqe + at);
	}
	if (wqe)
		wqe->next = cpu_to_be32(layout->offset | link_flags);
}

/* Makes a queue empty, at slot 0. The caller holds its lock, and its CQ's. */
void mthca_wq_reset(struct mthca_qp *qp, struct mthca_wq *wq)
{
	wq->head = 0;
	wq->head_slot = 0;
	wq->tail = 0;
	wq->tail_slot = 0;
	wq->suspect_head = 0;
	if (wq->layout.depth) {
		wq->stride = BIT(wq->layout.shift);
		mthca_wq_start_run(wq, &qp->ring, 0);
		wq->last_wqe = mthca_wqe_at(&qp->ring, &wq->layout, wq->layout.depth - 1);
	}
	if (wq->db.cpu)
		WRITE_ONCE(wq->db.cpu->counter, 0);
}

/* Fills in the slots of an empty queue. */
void mthca_wq_chain(struct mthca_qp *qp, struct mthca_wq *wq)
{
	bool memfree = to_mthca(qp->ibqp.device)->memfree;

	if (memfree && wq == &qp->sq)
		mthca_chain_slots(&qp->ring, &wq->layout, 0, 0, false);
	else if (memfree)
		mthca_chain_slots(&qp->ring, &wq->layout, 0, 1 + wq->layout.max_sge, true);
	else if (wq == &qp->rq)
		mthca_chain_slots(&qp->ring, &wq->layout, MTHCA_LINK_RECV, 0, false);
}

static void mthca_wq_init(struct mthca_qp *qp, struct mthca_wq *wq, struct ib_cq *ibcq)
{
	/* The CQ may be flushing this queue. */
	spin_lock_irq(&to_mthca_cq(ibcq)->lock);
	spin_lock(&wq->lock);
	mthca_wq_reset(qp, wq);
	spin_unlock(&wq->lock);
	spin_unlock_irq(&to_mthca_cq(ibcq)->lock);

	mthca_wq_chain(qp, wq);
}

/* Makes both queues of a kernel QP in RESET empty. */
void mthca_qp_init_queues(struct mthca_qp *qp)
{
	mthca_wq_init(qp, &qp->sq, qp->ibqp.send_cq);
	mthca_wq_init(qp, &qp->rq, qp->ibqp.recv_cq);
}

void mthca_srq_init_wqes(struct mthca_srq *srq)
{
	mthca_chain_slots(&srq->ring, &srq->layout, MTHCA_LINK_RECV, 0, true);
	for (u32 i = 0; i < srq->layout.depth; i++)
		srq->slot[i] = (struct mthca_srq_slot){
			.wqe = mthca_wqe_at(&srq->ring, &srq->layout, i),
			.next_free = &srq->slot[i + 1],
			.address = mthca_slot_offset(&srq->layout, i),
			.max_len = MTHCA_NOT_POSTED,
		};

	srq->posted = 0;
	srq->first_free = srq->slot;
	srq->last_free = &srq->slot[srq->layout.depth - 1];
	srq->last_wqe = srq->last_free->wqe;
	srq->last_wqe->next = 0;
}

/**
 * mthca_srq_complete() - put a WQE back at the end of an SRQ's free list
 * @srq: the SRQ
 * @address: from the card, unchecked
 * @wr_id: set to the receive's
 *
 * Return: the bytes that its buffers hold, or MTHCA_NOT_POSTED if no receive is
 * there.
 */
u32 mthca_srq_complete(struct mthca_srq *srq, u32 address, u64 *wr_id)
{
	u32 index = address >> srq->layout.shift;
	struct mthca_srq_slot *slot;
	u32 max_len;

	if (unlikely(index >= srq->layout.depth))
		return MTHCA_NOT_POSTED;
	slot = &srq->slot[index];

	spin_lock(&srq->lock);
	max_len = slot->max_len;
	if (likely(max_len != MTHCA_NOT_POSTED)) {
		*wr_id = slot->wr_id;
		slot->max_len = MTHCA_NOT_POSTED;
		srq->last_free->next_free = slot;
		WRITE_ONCE(srq->last_free->wqe->next, cpu_to_be32(slot->address | MTHCA_LINK_RECV));
		srq->last_free = slot;
	}
	spin_unlock(&srq->lock);
	return max_len;
}
