// SPDX-License-Identifier: GPL-2.0-or-later
/* Registers pages of an end's buffer, and checks what its peer can then reach. */

#include "kverbs.h"

#define KV_HELPER_ID	1000

/* A connection whose end a has its fast MRs. */
bool kv_fast_pair(struct kv_test *t, struct kv_options options)
{
	if (!kv_twins(t, options))
		return false;

	for (int i = 0; i < KV_FAST_MRS; i++) {
		struct ib_mr *mr = ib_alloc_mr(t->a->pd, IB_MR_TYPE_MEM_REG, KV_PAGES);

		if (!kv_check(t, !IS_ERR(mr), "ib_alloc_mr: %pe", mr))
			break;
		t->a->fast_mr[i] = mr;
	}
	return !kv_failed(t);
}

/* One page, always at the same address, which is set afterwards as NFS does. */
void kv_map(struct kv_end *end, struct ib_mr *mr, u32 page)
{
	struct scatterlist sg;

	sg_init_table(&sg, 1);
	sg_dma_address(&sg) = end->dma + page * SZ_4K;
	sg_dma_len(&sg) = SZ_4K;
	kv_equal(end->test, ib_map_mr_sg(mr, &sg, 1, NULL, SZ_4K), 1);
	mr->iova = KV_IOVA;
}

void kv_build_register(struct kv_send *send, struct ib_mr *mr, u64 id, int access, int flags)
{
	send->reg = (struct ib_reg_wr){
		.wr = { .wr_id = id, .opcode = IB_WR_REG_MR, .send_flags = flags },
		.mr = mr,
		.key = mr->rkey,
		.access = access,
	};
}

void kv_register(struct kv_end *end, struct ib_mr *mr, u64 id, int access, int flags)
{
	struct kv_send send;

	kv_build_register(&send, mr, id, access, flags);
	kv_post(end, &send);
}

void kv_invalidate(struct kv_end *end, u32 key, u64 id, int flags)
{
	struct kv_send send = { .wr = {
		.wr_id = id,
		.opcode = IB_WR_LOCAL_INV,
		.send_flags = flags,
		.ex.invalidate_rkey = key,
	} };

	kv_post(end, &send);
}

/* Registers a page under the MR's next key, and waits for that. */
void kv_grant(struct kv_end *end, struct ib_mr *mr, u32 page, int access)
{
	ib_update_fast_reg_key(mr, ib_inc_rkey(mr->rkey));
	kv_map(end, mr, page);
	kv_register(end, mr, KV_HELPER_ID, access, IB_SEND_SIGNALED);
	kv_equal(end->test, kv_expect(end, KV_HELPER_ID, IB_WC_SUCCESS)->opcode, IB_WC_REG_MR);
}

void kv_revoke(struct kv_end *end, struct ib_mr *mr)
{
	kv_invalidate(end, mr->rkey, KV_HELPER_ID, IB_SEND_SIGNALED);
	kv_equal(end->test, kv_expect(end, KV_HELPER_ID, IB_WC_SUCCESS)->opcode, IB_WC_LOCAL_INV);
}

/* Writes the first page of @from's buffer, or reads into its last. */
void kv_reach(struct kv_end *from, enum ib_wr_opcode opcode, u32 key, u64 address,
	      enum ib_wc_status status)
{
	struct kv_send send;

	kv_build(from, &send, opcode, KV_HELPER_ID,
		 opcode == IB_WR_RDMA_READ ? KV_BUFFER - SZ_4K : 0, SZ_4K);
	send.rdma.rkey = key;
	send.rdma.remote_addr = address;
	kv_post(from, &send);
	kv_expect(from, KV_HELPER_ID, status);
}

/* The peer's write through @key lands in @page and nowhere else. The page is then put back. */
void kv_expect_write(struct kv_end *end, u32 key, u32 page)
{
	kv_reach(end->peer, IB_WR_RDMA_WRITE, key, KV_IOVA, IB_WC_SUCCESS);
	kv_expect_data(end, page * SZ_4K, end->peer, 0, SZ_4K);
	for (u32 i = page * SZ_4K; i < (page + 1) * SZ_4K; i++)
		end->buffer[i] = kv_pattern(end, i);
	kv_expect_data(end, 0, end, 0, KV_BUFFER);
}

/* That costs the connection, so it is made anew. */
void kv_expect_no_access(struct kv_end *end, enum ib_wr_opcode opcode, u32 key, u64 address)
{
	kv_reach(end->peer, opcode, key, address, IB_WC_REM_ACCESS_ERR);
	kv_expect_data(end, 0, end, 0, KV_BUFFER);
	kv_reconnect(end->test);
}
