/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * A device without a card. Its registers are ordinary memory and its firmware
 * agrees to everything; the rest is the driver's own code. The tests play the
 * card, and give its formats as plain words rather than through our structures.
 */

#ifndef MTHCA_FAKE_H
#define MTHCA_FAKE_H

#include <kunit/test.h>

#include "datapath/queues.h"

#define FAKE_EQ_ARM		0x100
#define FAKE_EQ_CONSUMER	0x200
#define FAKE_ERROR_BUFFER	0x400

struct fake {
	struct mthca_dev dev;
	struct mthca_card card;
	struct mthca_pd pd;
	struct kunit *test;
	/* Sees each command, and may set its status and results. */
	void (*firmware)(struct fake *fake, struct mthca_cmd *cmd);
	void *priv;
	u32 notifications;
	u32 events;
	struct ib_event event;	/* the latest */
	__be64 doorbells[8];
	__be32 regs[0x200];
};

struct fake_family {
	const char *name;
	bool memfree;
};

extern const struct fake_family fake_families[2];

/* A file with such cases has KUNIT_ARRAY_PARAM_DESC(family, fake_families, name). */
#define KUNIT_CASE_FAMILIES(function) KUNIT_CASE_PARAM(function, family_gen_params)

#define EXPECT_WORDS(test, memory, ...) \
	fake_expect_words(test, __LINE__, memory, (const u32[]){ __VA_ARGS__ }, \
			  sizeof((const u32[]){ __VA_ARGS__ }) / sizeof(u32))

struct mthca_limits fake_limits(bool memfree);
struct fake *fake_device(struct kunit *test, bool memfree);
struct fake *fake_of_family(struct kunit *test);
struct mthca_cq *fake_cq(struct fake *fake, u32 entries);
struct mthca_srq *fake_srq(struct fake *fake, u32 depth, u32 sges);
struct mthca_qp *fake_try_qp(struct fake *fake, struct ib_qp_init_attr init, struct mthca_cq *cq,
			     struct mthca_srq *srq);
struct mthca_qp *fake_qp_from(struct fake *fake, struct ib_qp_init_attr init, struct mthca_cq *cq,
			      struct mthca_srq *srq);
struct mthca_qp *fake_qp(struct fake *fake, enum ib_qp_type type, struct ib_qp_cap cap,
			 struct mthca_cq *cq, struct mthca_srq *srq);
void fake_drop_cq(struct fake *fake, struct mthca_cq *cq);
void fake_drop_pd(struct fake *fake);
void fake_drop_srq(struct fake *fake, struct mthca_srq *srq);
void fake_drop_qp(struct fake *fake, struct mthca_qp *qp);
struct mthca_ah *fake_ah(struct fake *fake, struct rdma_ah_attr *attr);

int fake_post_send(struct mthca_qp *qp, const struct ib_send_wr *wr, const struct ib_send_wr **bad);
int fake_post_recv(struct mthca_qp *qp, const struct ib_recv_wr *wr, const struct ib_recv_wr **bad);
int fake_sends(struct fake *fake, struct mthca_qp *qp, u32 first, u32 count);
int fake_recvs(struct fake *fake, struct mthca_qp *qp, u32 first, u32 count);
int fake_poll(struct mthca_cq *cq, int entries, struct ib_wc *wc);

u64 fake_take_doorbell(struct fake *fake, u32 offset);
void fake_put_entry(struct kunit *test, void *entry, const u32 words[8]);
void fake_expect_words(struct kunit *test, int line, const void *memory, const u32 *words,
		       size_t count);

#endif
