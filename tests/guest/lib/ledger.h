/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Three QPs on mthca0 that send to themselves, and an account of their requests. Each must
 * complete once, in its queue's order, and into its own buffer. Any breach ends the case.
 *
 * One thread may post to each queue, and one may poll each CQ.
 */
#ifndef TEST_LEDGER_H
#define TEST_LEDGER_H

#include <stdatomic.h>

#include "link.h"

/* No power of two, which a Tavor's rings need not be. */
#define LEDGER_DEPTH 6
#define LEDGER_BUFFERS 64

enum pair { PAIR_UD, PAIR_UD_SRQ, PAIR_RC, PAIRS };
enum side { SENDS, RECEIVES, SIDES };

struct account {
	atomic_uint posted;
	atomic_uint completed;
	atomic_uint flushed;
	atomic_bool open[LEDGER_BUFFERS];
};

struct ledger {
	struct end end[PAIRS];		/* the channel, PD, MR and buffer are shared */
	struct ibv_cq_ex *cq[SIDES];
	struct account account[PAIRS][SIDES];
	struct ibv_td *td;
	struct ibv_pd *base_pd;
};

/* With @one_thread, in a thread domain. */
void ledger_open(struct ledger *ledger, bool one_thread);
void ledger_close(struct ledger *ledger);
/* Takes a QP through RESET to RTS, and writes off what it had outstanding. */
void ledger_reconnect(struct ledger *ledger, enum pair pair);
struct ibv_cq *ledger_cq(const struct ledger *ledger, enum side side);
unsigned int ledger_outstanding(const struct ledger *ledger, enum pair pair, enum side side);

/* These post up to @count requests in one call, as far as the queue has room. */
void ledger_receive(struct ledger *ledger, enum pair pair, unsigned int count);
void ledger_send(struct ledger *ledger, enum pair pair, unsigned int count);
void ledger_send_ex(struct ledger *ledger, enum pair pair, unsigned int count);

/* These return the completions that they have taken. */
int ledger_poll(struct ledger *ledger, enum side side, int most);
int ledger_poll_ex(struct ledger *ledger, enum side side, int most);
/* Polls until a queue has nothing outstanding. */
void ledger_await(struct ledger *ledger, enum pair pair, enum side side);
/* Once the port is back from a reset: RC has been flushed, and UD's old receives still work. */
void ledger_settle(struct ledger *ledger);

/* Resets mthca0 without a strike against it. The second waits until its port is ACTIVE again. */
void start_reset(void);
void await_reset_end(void);

#endif
