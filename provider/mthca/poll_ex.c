// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * ibv_start_poll() and its kin. The gate is parked between the calls, so a reset may empty the
 * ring meanwhile. The readers therefore decode a copy of the entry.
 */

#include "completion.h"

#define to_mthca_cq_ex(pointer)	container_of(pointer, struct mthca_cq, verbs.cq_ex)

/* For a gate that the caller holds, and that it parks. */
static __not_inlined int mthca_next_poll_slow(struct mthca_cq *cq)
{
	struct mthca_completion completion;
	int err;

	mthca_resume(mthca_cq_context(cq), &cq->gate);
	err = mthca_take_any(cq, &completion);
	if (!err) {
		cq->current = completion.cqe;
		cq->verbs.cq_ex.wr_id = completion.wr_id;
		cq->verbs.cq_ex.status = mthca_cqe_status(&completion.cqe);
	} else if (err == EIO) {
		mthca_drop_bad_cqe(cq);
		errno = err;
	}
	mthca_report_if_installed(cq);
	mthca_park(&cq->gate);
	return err;
}

static __not_inlined int mthca_first_poll_slow(struct mthca_cq *cq)
{
	int err = mthca_next_poll_slow(cq);

	if (err)
		mthca_leave(&cq->gate);
	return err;
}

static __not_inlined int mthca_start_poll_slow(struct mthca_cq *cq)
{
	mthca_enter(mthca_cq_context(cq), &cq->gate);
	return mthca_first_poll_slow(cq);
}

/* A Tavor's doorbell is dear, so it waits for ibv_end_poll(). */
static __always_inline int mthca_poll_next(struct mthca_cq *cq, bool first, bool memfree)
{
	struct mthca_cqe *cqe = mthca_cqe_at(&cq->ring, cq->consumer);
	uint64_t *wr_id = &cq->verbs.cq_ex.wr_id;

	if (!mthca_cqe_is_ours(cqe)) {
		if (first)
			mthca_leave(&cq->gate);
		else
			mthca_park(&cq->gate);
		return ENOENT;
	}
	/* The card writes the entry before its owner bit. */
	udma_from_device_barrier();

	if (mthca_cqe_is_error(cqe) ||
	    unlikely(cqe->flags & MTHCA_CQE_IS_SEND ? !mthca_try_complete(cq, cqe, true, wr_id) :
						      !mthca_try_complete(cq, cqe, false, wr_id)))
		return first ? mthca_first_poll_slow(cq) : mthca_next_poll_slow(cq);

	cq->current = *cqe;
	cq->verbs.cq_ex.status = IBV_WC_SUCCESS;
	mthca_free_cqe(cq, cqe);
	if (memfree)
		mthca_report_consumer(cq, true);
	mthca_park(&cq->gate);
	return 0;
}

static __always_inline int mthca_start_poll(struct ibv_cq_ex *ibcq,
					    const struct ibv_poll_cq_attr *attr, bool shared,
					    bool memfree)
{
	struct mthca_cq *cq = to_mthca_cq_ex(ibcq);

	if (unlikely(attr->comp_mask))
		return mthca_fail(EINVAL);
	if (!mthca_try_enter_as(&cq->gate, shared))
		return mthca_start_poll_slow(cq);
	return mthca_poll_next(cq, true, memfree);
}

static int mthca_start_poll_tavor(struct ibv_cq_ex *ibcq, struct ibv_poll_cq_attr *attr)
{
	return mthca_start_poll(ibcq, attr, true, false);
}

static int mthca_start_poll_memfree(struct ibv_cq_ex *ibcq, struct ibv_poll_cq_attr *attr)
{
	return mthca_start_poll(ibcq, attr, true, true);
}

static int mthca_start_unshared_tavor(struct ibv_cq_ex *ibcq, struct ibv_poll_cq_attr *attr)
{
	return mthca_start_poll(ibcq, attr, false, false);
}

static int mthca_start_unshared_memfree(struct ibv_cq_ex *ibcq, struct ibv_poll_cq_attr *attr)
{
	return mthca_start_poll(ibcq, attr, false, true);
}

static int mthca_next_poll_tavor(struct ibv_cq_ex *ibcq)
{
	struct mthca_cq *cq = to_mthca_cq_ex(ibcq);

	return mthca_try_resume(&cq->gate) ? mthca_poll_next(cq, false, false) :
					     mthca_next_poll_slow(cq);
}

static int mthca_next_poll_memfree(struct ibv_cq_ex *ibcq)
{
	struct mthca_cq *cq = to_mthca_cq_ex(ibcq);

	return mthca_try_resume(&cq->gate) ? mthca_poll_next(cq, false, true) :
					     mthca_next_poll_slow(cq);
}

static __not_inlined void mthca_end_poll_slow(struct mthca_cq *cq)
{
	mthca_resume(mthca_cq_context(cq), &cq->gate);
	mthca_report_if_installed(cq);
	mthca_leave(&cq->gate);
}

static void mthca_end_poll_tavor(struct ibv_cq_ex *ibcq)
{
	struct mthca_cq *cq = to_mthca_cq_ex(ibcq);

	if (mthca_try_resume(&cq->gate)) {
		mthca_report_consumer(cq, false);
		mthca_leave(&cq->gate);
	} else {
		mthca_end_poll_slow(cq);
	}
}

static void mthca_end_poll_memfree(struct ibv_cq_ex *ibcq)
{
	mthca_leave(&to_mthca_cq_ex(ibcq)->gate);
}

static const struct mthca_cqe *mthca_current(struct ibv_cq_ex *ibcq)
{
	return &to_mthca_cq_ex(ibcq)->current;
}

static enum ibv_wc_opcode mthca_read_opcode(struct ibv_cq_ex *ibcq)
{
	const struct mthca_cqe *cqe = mthca_current(ibcq);

	if (mthca_cqe_is_error(cqe))
		return mthca_cqe_is_send(cqe) ? IBV_WC_SEND : IBV_WC_RECV;
	return mthca_cqe_is_send(cqe) ? mthca_send_opcode(cqe) : mthca_recv_opcode(cqe);
}

static unsigned int mthca_read_wc_flags(struct ibv_cq_ex *ibcq)
{
	const struct mthca_cqe *cqe = mthca_current(ibcq);

	if (mthca_cqe_is_error(cqe))
		return 0;
	return mthca_cqe_is_send(cqe) ? mthca_send_flags(cqe) : mthca_recv_flags(cqe);
}

static uint32_t mthca_read_vendor_err(struct ibv_cq_ex *ibcq)
{
	return mthca_cqe_is_error(mthca_current(ibcq)) ? mthca_current(ibcq)->vendor_code : 0;
}

static uint32_t mthca_read_byte_len(struct ibv_cq_ex *ibcq)
{
	return be32toh(mthca_current(ibcq)->bytes);
}

static __be32 mthca_read_imm_data(struct ibv_cq_ex *ibcq)
{
	return mthca_current(ibcq)->immediate;
}

static uint32_t mthca_read_qp_num(struct ibv_cq_ex *ibcq)
{
	return be32toh(mthca_current(ibcq)->qpn);
}

static uint32_t mthca_read_src_qp(struct ibv_cq_ex *ibcq)
{
	return be32toh(mthca_current(ibcq)->source_qpn) & MTHCA_24_BITS;
}

static uint32_t mthca_read_slid(struct ibv_cq_ex *ibcq)
{
	return FIELD_GET(MTHCA_CQE_SLID, be32toh(mthca_current(ibcq)->source));
}

static uint8_t mthca_read_sl(struct ibv_cq_ex *ibcq)
{
	return FIELD_GET(MTHCA_CQE_SL, be32toh(mthca_current(ibcq)->source));
}

static uint8_t mthca_read_dlid_path_bits(struct ibv_cq_ex *ibcq)
{
	return FIELD_GET(MTHCA_CQE_PATH_BITS, be32toh(mthca_current(ibcq)->source));
}

void mthca_set_poll_ops(struct mthca_cq *cq, bool memfree)
{
	struct ibv_cq_ex *ibcq = &cq->verbs.cq_ex;

	if (cq->gate.shared)
		ibcq->start_poll = memfree ? mthca_start_poll_memfree : mthca_start_poll_tavor;
	else
		ibcq->start_poll = memfree ? mthca_start_unshared_memfree :
					     mthca_start_unshared_tavor;
	ibcq->next_poll = memfree ? mthca_next_poll_memfree : mthca_next_poll_tavor;
	ibcq->end_poll = memfree ? mthca_end_poll_memfree : mthca_end_poll_tavor;
	ibcq->read_opcode = mthca_read_opcode;
	ibcq->read_wc_flags = mthca_read_wc_flags;
	ibcq->read_vendor_err = mthca_read_vendor_err;
	ibcq->read_byte_len = mthca_read_byte_len;
	ibcq->read_imm_data = mthca_read_imm_data;
	ibcq->read_qp_num = mthca_read_qp_num;
	ibcq->read_src_qp = mthca_read_src_qp;
	ibcq->read_slid = mthca_read_slid;
	ibcq->read_sl = mthca_read_sl;
	ibcq->read_dlid_path_bits = mthca_read_dlid_path_bits;
}
