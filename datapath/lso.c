// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/**
 * DOC: Large send offload
 *
 * IPoIB hands over up to 64 KiB of TCP at once, and the driver cuts that into ordinary UD
 * sends. Each points to its own copy of the headers and to its piece of the payload. The
 * driver cannot read the payload, so this needs a card that computes the checksums.
 *
 * The consumer counts one slot for a request, but the peer picks the size of the segments. So
 * all requests of such a QP wait in software, and polling refills the ring from them::
 *
 *       tail               issued                 head
 *        v                   v                     v
 *      | in the ring | ... | partly so | waiting | free |
 *
 * The last WQE of a request is signalled, and so is one in each half of the ring, so that a
 * full ring always has a completion to come. Consumers see only those that they asked for.
 */

#include <linux/ip.h>
#include <linux/tcp.h>
#include <net/checksum.h>

#include "datapath/completion.h"
#include "datapath/send_wqe.h"

/* An Ethernet type, and two reserved bytes. */
#define MTHCA_IPOIB_HEADER	4
#define MTHCA_MAX_DATAGRAM	2048

struct mthca_lso_request {
	u64 wr_id;
	struct mthca_wqe_datagram datagram;
	__be32 flags;
	__be32 immediate;
	u32 mss;		/* U32_MAX for an ordinary send */
	u32 num_sge;
	u8 header_len;		/* 0 for an ordinary send */
	u8 opcode;
	bool signalled;
	u8 header[MTHCA_HEADER_SIZE] __aligned(4);
	struct ib_sge sge[];	/* what is left of them; none is empty */
};

/**
 * struct mthca_lso - the requests of a QP with LSO, under the lock of its send queue
 * @head: those posted so far
 * @issued: those whose last WQE has entered the ring
 * @tail: those completed so far
 * @segments: of the request at @issued, that have entered the ring
 * @next_sge: in that request
 * @unsignalled: WQEs in a row
 * @status: the first error of the request at @tail
 * @vendor_err: goes with @status
 * @paused: the QP is being reset
 * @stride: the size of a request
 * @requests: as many as the send queue has slots
 */
struct mthca_lso {
	u32 head;
	u32 issued;
	u32 tail;
	u32 segments;
	u32 next_sge;
	u32 unsignalled;
	enum ib_wc_status status;
	u32 vendor_err;
	bool paused;
	size_t stride;
	u8 requests[] __aligned(8);
};

static struct mthca_lso_request *mthca_lso_request_at(const struct mthca_qp *qp, u32 count)
{
	return (void *)qp->lso->requests + (count & (qp->sq.layout.depth - 1)) * qp->lso->stride;
}

/* Leaves a segment as the stack would have, had it done the cutting. */
static void mthca_adjust_headers(struct iphdr *ip, u32 length, u32 segment, u32 mss, bool last)
{
	struct tcphdr *tcp = (void *)ip + ip->ihl * 4;

	ip->tot_len = cpu_to_be16(length);
	be16_add_cpu(&ip->id, segment);
	ip->check = 0;
	ip->check = ip_fast_csum(ip, ip->ihl);

	be32_add_cpu(&tcp->seq, segment * mss);
	if (segment)
		tcp_flag_word(tcp) &= ~TCP_FLAG_CWR;
	if (!last)
		tcp_flag_word(tcp) &= ~(TCP_FLAG_FIN | TCP_FLAG_PSH);
	tcp->check = ~csum_tcpudp_magic(ip->saddr, ip->daddr, length - ip->ihl * 4, IPPROTO_TCP, 0);
}

static void mthca_put_headers(struct mthca_qp *qp, const struct mthca_lso_request *request,
			      u32 payload, bool last, struct mthca_wqe_data *entry)
{
	u32 offset = mthca_head_headers(qp);
	void *headers = mthca_ring_at(&qp->ring, offset);

	memcpy(headers, request->header, request->header_len);
	mthca_adjust_headers(headers + MTHCA_IPOIB_HEADER,
			     request->header_len - MTHCA_IPOIB_HEADER + payload,
			     qp->lso->segments, request->mss, last);
	mthca_point_to_headers(qp, entry, offset, request->header_len);
}

/* Moves one segment's payload from the request to @end, and returns its length. */
static u32 mthca_put_payload(struct mthca_lso *lso, struct mthca_lso_request *request,
			     struct mthca_wqe_data **end)
{
	u32 room = request->mss;

	while (room && lso->next_sge < request->num_sge) {
		struct ib_sge *left = &request->sge[lso->next_sge];
		struct ib_sge piece = { left->addr, min(left->length, room), left->lkey };

		mthca_put_sge((*end)++, &piece);
		room -= piece.length;
		left->addr += piece.length;
		left->length -= piece.length;
		lso->next_sge += !left->length;
	}
	return request->mss - room;
}

/* With @doomed, the request ends here: none of it will be sent anyway. */
static void mthca_issue_segment(struct mthca_qp *qp, bool doomed, struct mthca_batch *batch)
{
	struct mthca_lso *lso = qp->lso;
	struct mthca_lso_request *request = mthca_lso_request_at(qp, lso->issued);
	struct mthca_wqe *wqe = qp->sq.head_wqe;
	struct mthca_wqe_datagram *datagram = (void *)(wqe + 1);
	struct mthca_wqe_data *first = (void *)(datagram + 1);
	struct mthca_wqe_data *end = first + !!request->header_len;
	u32 payload = mthca_put_payload(lso, request, &end);
	bool last = doomed || lso->next_sge == request->num_sge;

	*datagram = request->datagram;
	if (request->header_len)
		mthca_put_headers(qp, request, payload, last, first);

	wqe->flags = request->flags;
	wqe->immediate = request->immediate;
	if (last || ++lso->unsignalled >= qp->sq.layout.depth / 2) {
		wqe->flags |= cpu_to_be32(MTHCA_WQE_SIGNAL);
		lso->unsignalled = 0;
	}
	/* In place of a wr_id, the WQE's completion will say whether it was the last. */
	mthca_append_send(qp, request->opcode, mthca_units(wqe, end), false, last, batch, true);

	lso->segments++;
	if (last) {
		lso->issued++;
		lso->segments = 0;
		lso->next_sge = 0;
	}
}

static __flatten void mthca_fill_ring(struct mthca_qp *qp)
{
	bool doomed = READ_ONCE(qp->state) == IB_QPS_ERR ||
		      !mthca_is_installed(to_mthca(qp->ibqp.device), qp->sq.epoch);
	struct mthca_batch batch = {};

	while (qp->lso->issued != qp->lso->head && !mthca_wq_full(&qp->sq)) {
		mthca_issue_segment(qp, doomed, &batch);
		if (unlikely(batch.count == MTHCA_MEMFREE_SEND_BATCH))
			mthca_ring_send(qp, &batch, true);
	}
	if (batch.count)
		mthca_ring_send(qp, &batch, true);
}

static bool mthca_is_tcp_over_ipv4(const void *header, u32 length)
{
	const struct iphdr *ip = header + MTHCA_IPOIB_HEADER;
	const struct tcphdr *tcp;

	if (*(const __be16 *)header != cpu_to_be16(ETH_P_IP) || ip->version != 4 ||
	    ip->ihl * 4 < sizeof(*ip) || ip->protocol != IPPROTO_TCP)
		return false;

	tcp = (const void *)ip + ip->ihl * 4;
	return tcp->doff * 4 >= sizeof(*tcp) &&
	       length == MTHCA_IPOIB_HEADER + (ip->ihl + tcp->doff) * 4;
}

static int mthca_copy_headers(const struct mthca_qp *qp, const struct ib_ud_wr *wr,
			      struct mthca_lso_request *request)
{
	if ((u32)wr->hlen > sizeof(request->header) || wr->mss < 1 ||
	    wr->mss > MTHCA_MAX_DATAGRAM - wr->hlen)
		return mthca_refuse_qp(qp, -EINVAL,
				       "an LSO send's hlen is %d and its mss %d, but a datagram has at most %d bytes, and %zu of headers",
				       wr->hlen, wr->mss, MTHCA_MAX_DATAGRAM,
				       sizeof(request->header));

	memcpy(request->header, wr->header, wr->hlen);
	if (!mthca_is_tcp_over_ipv4(request->header, wr->hlen))
		return mthca_refuse_qp(qp, -EINVAL,
				       "an LSO send's %d bytes of headers are not IPoIB's, IPv4's and TCP's",
				       wr->hlen);

	request->header_len = wr->hlen;
	request->mss = wr->mss;
	request->opcode = MTHCA_WQE_SEND;
	request->flags = mthca_header_flags[IB_SEND_IP_CSUM];
	return 0;
}

static bool mthca_copy_sges(const struct mthca_qp *qp, const struct ib_send_wr *wr,
			    struct mthca_lso_request *request)
{
	if ((u32)wr->num_sge > qp->sq.layout.max_sge)
		return false;

	request->num_sge = 0;
	for (int i = 0; i < wr->num_sge; i++) {
		if (wr->sg_list[i].length > S32_MAX)
			return false;
		if (wr->sg_list[i].length)
			request->sge[request->num_sge++] = wr->sg_list[i];
	}
	return true;
}

static int mthca_copy_request(const struct mthca_qp *qp, const struct ib_send_wr *wr,
			      struct mthca_lso_request *request)
{
	if (wr->opcode == IB_WR_LSO || mthca_is_send(wr)) {
		mthca_put_datagram(&request->datagram, ud_wr(wr), true);
	} else if (!mthca_is_drain(qp, wr)) {
		mthca_refuse_opcode(qp, wr);
		return -EINVAL;
	}
	if (!mthca_copy_sges(qp, wr, request)) {
		mthca_refuse_send_sges(qp, wr);
		return -EINVAL;
	}

	request->wr_id = wr->wr_id;
	request->signalled = mthca_wr_signalled(qp, wr);
	request->immediate = wr->ex.imm_data;
	if (wr->opcode == IB_WR_LSO)
		return mthca_copy_headers(qp, ud_wr(wr), request);

	request->header_len = 0;
	request->mss = U32_MAX;
	request->opcode = mthca_opcodes[wr->opcode];
	request->flags = mthca_header_flags[wr->send_flags & (IB_SEND_SOLICITED | IB_SEND_IP_CSUM)];
	return 0;
}

int mthca_lso_post_send(struct mthca_qp *qp, const struct ib_send_wr *wr,
			const struct ib_send_wr **bad_wr)
{
	struct mthca_lso *lso = qp->lso;
	unsigned long irq_flags;
	int err = 0;

	if (unlikely(READ_ONCE(qp->state) < IB_QPS_RTS)) {
		*bad_wr = wr;
		mthca_refuse_unready(qp, true);
		return -EINVAL;
	}

	spin_lock_irqsave(&qp->sq.lock, irq_flags);
	for (; wr; wr = wr->next) {
		if (unlikely(lso->head - lso->tail >= qp->sq.layout.depth)) {
			mthca_refuse_full(qp, &qp->sq, 0);
			err = -ENOMEM;
		} else {
			err = mthca_copy_request(qp, wr, mthca_lso_request_at(qp, lso->head));
		}
		if (unlikely(err)) {
			*bad_wr = wr;
			break;
		}
		lso->head++;
	}

	/* Whoever posts is not resetting the QP, or has failed to. */
	lso->paused = false;
	mthca_fill_ring(qp);
	spin_unlock_irqrestore(&qp->sq.lock, irq_flags);
	return err;
}

/* Turns a WQE's completion into its request's, and tells whether the consumer is due that. */
static bool mthca_complete_request(struct mthca_qp *qp, struct ib_wc *wc)
{
	const struct mthca_lso_request *request;
	struct mthca_lso *lso = qp->lso;
	bool last = wc->wr_id;

	if (lso->status == IB_WC_SUCCESS) {
		lso->status = wc->status;
		lso->vendor_err = wc->vendor_err;
	}
	if (!last)
		return false;

	request = mthca_lso_request_at(qp, lso->tail++);
	wc->wr_id = request->wr_id;
	wc->status = lso->status;
	wc->vendor_err = lso->vendor_err;
	if (request->header_len)
		wc->opcode = IB_WC_LSO;
	lso->status = IB_WC_SUCCESS;
	return request->signalled || wc->status != IB_WC_SUCCESS;
}

/**
 * mthca_lso_complete() - turn what a CQ has given into what its consumer is to see
 * @wc: the completions, changed in place. The caller still holds the CQ's lock.
 * @count: how many
 *
 * Return: how many are left.
 */
u32 mthca_lso_complete(struct ib_wc *wc, u32 count)
{
	u32 kept = 0;

	for (u32 i = 0; i < count; i++) {
		struct mthca_qp *qp = to_mthca_qp(wc[i].qp);
		bool due = true;

		if (!(wc[i].opcode & IB_WC_RECV) && qp->lso) {
			spin_lock(&qp->sq.lock);
			due = mthca_complete_request(qp, &wc[i]);
			if (qp->lso->issued != qp->lso->head && !qp->lso->paused)
				mthca_fill_ring(qp);
			spin_unlock(&qp->sq.lock);
		}
		if (due && kept++ != i)
			wc[kept - 1] = wc[i];
	}
	return kept;
}

/* Before 2RST, after which polling must ring no doorbell. For any QP. */
void mthca_lso_pause(struct mthca_qp *qp)
{
	if (!qp->lso)
		return;

	scoped_guard(spinlock_irq, &qp->sq.lock)
		qp->lso->paused = true;
}

/* Drops the requests, once the ring is empty and the CQ purged. For any QP. */
void mthca_lso_reset(struct mthca_qp *qp)
{
	if (!qp->lso)
		return;

	spin_lock_irq(&qp->sq.lock);
	*qp->lso = (struct mthca_lso){ .stride = qp->lso->stride };
	spin_unlock_irq(&qp->sq.lock);
}

/* Like mthca_qp_layout(), with room in each WQE for one more pointer. */
int mthca_lso_layout(const struct mthca_dev *dev, const struct ib_qp_cap *cap,
		     struct mthca_qp_layout *layout)
{
	struct ib_qp_cap with_headers = *cap;
	int err;

	with_headers.max_send_sge += cap->max_send_sge < dev->limits.sges;
	err = mthca_qp_layout(dev, MTHCA_SERVICE_UD, &with_headers, false, layout);
	if (!err)
		layout->sq.max_sge = with_headers.max_send_sge - 1;
	return err;
}

int mthca_lso_create(struct mthca_qp *qp)
{
	size_t stride = sizeof(struct mthca_lso_request) +
			qp->sq.layout.max_sge * sizeof(struct ib_sge);

	qp->lso = kvzalloc(sizeof(*qp->lso) + qp->sq.layout.depth * stride, GFP_KERNEL);
	if (!qp->lso)
		return mthca_refuse_no_memory(to_mthca(qp->ibqp.device), "new QP");
	qp->lso->stride = stride;
	return 0;
}
