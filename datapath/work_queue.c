// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The shape of work queues, and what their slots hold when not in use.
 *
 * A process lays out its queues before it calls us and passes no sizes, so the
 * arithmetic here is part of the ABI.
 */

#include "mthca_verbs.h"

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

int mthca_qp_shape(const struct mthca_dev *dev, enum mthca_service service,
		   const struct ib_qp_cap *cap, bool user, struct mthca_qp_shape *shape)
{
	const struct mthca_limits *limits = &dev->limits;
	u32 header = mthca_send_header_units(service);
	bool mlx = service == MTHCA_SERVICE_MLX;
	u32 data, room;

	if (cap->max_send_wr > limits->qp_depth || cap->max_recv_wr > limits->qp_depth ||
	    cap->max_send_sge > limits->sges - (mlx ? 2 : 0) || cap->max_recv_sge > limits->sges ||
	    cap->max_inline_data > (mlx ? 0 : limits->wqe_size))
		return -EINVAL;

	data = max_t(u32, cap->max_send_sge,
		     DIV_ROUND_UP(sizeof(struct mthca_wqe_inline) + cap->max_inline_data,
				  MTHCA_UNIT));
	/* An atomic has its operands and one pointer. */
	if (service == MTHCA_SERVICE_RC)
		data = max(data, 2U);
	if ((header + data) * MTHCA_UNIT > limits->wqe_size)
		return -EINVAL;

	shape->rq.depth = mthca_depth(dev, cap->max_recv_wr);
	shape->rq.shift = mthca_stride_shift(1 + cap->max_recv_sge);
	shape->rq.max_sge = min(limits->sges, mthca_usable_units(dev, shape->rq.shift) - 1);
	shape->rq.offset = 0;

	shape->sq.depth = mthca_depth(dev, cap->max_send_wr);
	shape->sq.shift = mthca_stride_shift(header + data);
	room = mthca_usable_units(dev, shape->sq.shift) - header;
	shape->sq.max_sge = min(limits->sges, room);
	shape->sq.offset = ALIGN(shape->rq.depth << shape->rq.shift, BIT(shape->sq.shift));

	/* A kernel consumer's addresses are for DMA, unless it has asked for inline data. */
	shape->max_inline = user || cap->max_inline_data ?
			    room * MTHCA_UNIT - sizeof(struct mthca_wqe_inline) : 0;
	shape->size = mthca_slot_offset(&shape->sq, shape->sq.depth);
	return 0;
}

int mthca_srq_shape(const struct mthca_dev *dev, const struct ib_srq_attr *attr,
		    struct mthca_wq_shape *shape)
{
	if (attr->max_wr > dev->limits.srq_depth || attr->max_sge > dev->limits.srq_sges)
		return -EINVAL;

	/* The spare slot gives every posted WQE a successor to link to. */
	*shape = (struct mthca_wq_shape){
		.depth = mthca_depth(dev, attr->max_wr + 1),
		.shift = mthca_stride_shift(1 + attr->max_sge),
		.max_sge = attr->max_sge,
	};
	return 0;
}

/* The card reads ahead, so even an unused slot links into the queue and ends its list. */
static void mthca_chain_slots(struct mthca_ring *ring, const struct mthca_wq_shape *shape,
			      u32 link_flags, u32 next_size, bool end_lists)
{
	u32 end = mthca_slot_offset(shape, shape->depth);
	u32 stride = BIT(shape->shift);
	struct mthca_wqe *wqe = NULL;

	for (u32 offset = shape->offset; offset < end; offset += stride) {
		wqe = mthca_ring_at(ring, offset);
		wqe->next = cpu_to_be32((offset + stride) | link_flags);
		wqe->next_size = cpu_to_be32(next_size);
		for (u32 at = MTHCA_UNIT; end_lists && at < stride; at += MTHCA_UNIT)
			mthca_end_list((void *)wqe + at);
	}
	if (wqe)
		wqe->next = cpu_to_be32(shape->offset | link_flags);
}

static void mthca_wq_rewind(struct mthca_qp *qp, struct mthca_wq *wq, struct ib_cq *ibcq)
{
	/* A dead card's CQ may be flushing this queue. */
	spin_lock_irq(&to_mthca_cq(ibcq)->lock);
	spin_lock(&wq->lock);
	wq->head = 0;
	wq->tail = 0;
	wq->tail_slot = 0;
	if (wq->shape.depth) {
		wq->stride = BIT(wq->shape.shift);
		wq->newest = mthca_wqe_at(&qp->ring, &wq->shape, wq->shape.depth - 1);
		mthca_wq_start_run(wq, &qp->ring, 0);
	}
	if (wq->db.cpu)
		WRITE_ONCE(wq->db.cpu->counter, 0);
	spin_unlock(&wq->lock);
	spin_unlock_irq(&to_mthca_cq(ibcq)->lock);
}

/* Makes both queues of a kernel QP in RESET empty. */
void mthca_qp_rewind(struct mthca_qp *qp)
{
	mthca_wq_rewind(qp, &qp->sq, qp->ibqp.send_cq);
	mthca_wq_rewind(qp, &qp->rq, qp->ibqp.recv_cq);

	if (to_mthca(qp->ibqp.device)->memfree) {
		mthca_chain_slots(&qp->ring, &qp->sq.shape, 0, 0, false);
		mthca_chain_slots(&qp->ring, &qp->rq.shape, 0, 1 + qp->rq.shape.max_sge, true);
	} else {
		mthca_chain_slots(&qp->ring, &qp->rq.shape, MTHCA_LINK_RECV, 0, false);
	}
}

void mthca_srq_rewind(struct mthca_srq *srq)
{
	mthca_chain_slots(&srq->ring, &srq->shape, MTHCA_LINK_RECV, 0, true);
	for (u32 i = 0; i < srq->shape.depth; i++)
		srq->slot[i] = (struct mthca_srq_slot){
			.wqe = mthca_wqe_at(&srq->ring, &srq->shape, i),
			.next_free = &srq->slot[i + 1],
			.address = mthca_slot_offset(&srq->shape, i),
			.room = MTHCA_NOT_POSTED,
		};

	srq->first_free = srq->slot;
	srq->last_free = &srq->slot[srq->shape.depth - 1];
	srq->newest = srq->last_free->wqe;
	srq->newest->next = 0;
}

/* Puts the WQE at @address at the end of the list. Returns its room, or MTHCA_NOT_POSTED. */
u32 mthca_srq_retire(struct mthca_srq *srq, u32 address, u64 *wr_id)
{
	u32 index = address >> srq->shape.shift;
	struct mthca_srq_slot *slot;
	u32 room;

	if (unlikely(index >= srq->shape.depth))
		return MTHCA_NOT_POSTED;
	slot = &srq->slot[index];

	spin_lock(&srq->lock);
	room = slot->room;
	if (likely(room != MTHCA_NOT_POSTED)) {
		*wr_id = slot->wr_id;
		slot->room = MTHCA_NOT_POSTED;
		srq->last_free->next_free = slot;
		WRITE_ONCE(srq->last_free->wqe->next, cpu_to_be32(slot->address | MTHCA_LINK_RECV));
		srq->last_free = slot;
	}
	spin_unlock(&srq->lock);
	return room;
}
