/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The calls that sweep_verbs makes fail, each with what it needs and a proof that it worked. */
#ifndef TEST_SUBJECTS_H
#define TEST_SUBJECTS_H

#include "link.h"
#include "raw.h"

/* How far a QP that sends to itself has been built. */
enum stage {
	HAS_NOTHING, HAS_CONTEXT, HAS_PD, HAS_MR, HAS_SRQ, HAS_CQ, HAS_QP, IN_INIT, IN_RTR, IN_RTS,
	READY_TO_SEND,
};

struct workpiece {
	struct ibv_device *device;
	enum stage stage;
	struct end end;
	struct raw_context raw;
	struct raw_object raw_qp;
	struct ibv_mr *large_mr;
	bool forbade_large_pages;
	uint32_t group;
};

struct subject {
	const char *name;
	enum stage needs;
	/* Returns an errno. The default is the step to the next stage. */
	int (*call)(struct workpiece *piece);
	void (*before)(struct workpiece *piece);
	/* Checks the call's effect, and leaves the piece at a stage again. */
	void (*after)(struct workpiece *piece);
	enum ibv_qp_type type;	/* RC */
	bool srq;
	bool acts_before_reply;	/* The core cannot undo it if the reply cannot be copied. */
};

extern const struct subject subjects[];
extern const size_t subject_count;

void subject_prepare(const struct subject *subject, struct workpiece *piece,
		     struct ibv_device *device);
int subject_call(const struct subject *subject, struct workpiece *piece);
/* After a successful call: build the rest, and send a message through it all. */
void subject_prove(const struct subject *subject, struct workpiece *piece);
/* Close the contexts, which leaves the objects to the kernel. */
void workpiece_discard(struct workpiece *piece);

#endif
