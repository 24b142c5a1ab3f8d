/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A connection from port 1 of mthca0 to port 1 of mthca1. Any failure ends the case. */
#ifndef TEST_LINK_H
#define TEST_LINK_H

#include <infiniband/verbs.h>
#include <stdbool.h>
#include <stdint.h>

#include "cases.h"

#define BUFFER_BYTES (128 * 1024)
#define GRH_BYTES 40
#define QKEY 0x11223344
/* Close to the top, so that sequence numbers wrap in every test. */
#define FIRST_PSN 0xfffff8
#define REMOTE_ACCESS (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC)

/* Zero gives a usable default in each field. */
struct link_options {
	enum ibv_qp_type type;		/* RC */
	enum ibv_mtu mtu;		/* 1024 */
	enum ibv_rate rate;
	unsigned int depth;		/* 16 */
	unsigned int cq_entries;	/* room for both queues */
	unsigned int sges;		/* 1 */
	unsigned int inline_bytes;
	bool srq;
	bool grh;
	bool loopback;			/* both ends on mthca0 */
	bool impatient;			/* one retry, where the default is all seven */
};

struct end {
	struct link_options options;
	struct ibv_context *context;
	struct ibv_comp_channel *channel;
	struct ibv_pd *pd;
	struct ibv_cq *cq;
	struct ibv_srq *srq;
	struct ibv_qp *qp;
	struct ibv_mr *mr;
	struct ibv_ah *ah;		/* UD: to the peer */
	struct end *peer;
	union ibv_gid gid;
	uint16_t lid;
	uint8_t *buffer;
};

/* A work request together with its one scatter entry. */
struct request {
	struct ibv_send_wr wr;
	struct ibv_sge sge;
};

/* Create both ends, leaving their QPs in RESET. */
void link_create(struct end *sender, struct end *receiver, struct link_options options);
/* Create both ends and bring them to RTS. */
void link_open(struct end *sender, struct end *receiver, struct link_options options);
/* Connect one more pair of QPs that share everything else with an open link. */
void link_clone(struct end *sender, struct end *receiver, const struct end *original);
/* After a reset: new queues at both ends, with the old contexts, PDs and regions. */
void link_renew(struct end *sender);

struct ibv_qp *create_qp(const struct end *end);
struct ibv_ah_attr path_to_peer(const struct end *end);
void move_to_rtr(struct end *end);
void move_to_rts(struct end *end);
void move_to(struct end *end, enum ibv_qp_state state);
struct ibv_qp_attr query(const struct end *end);

struct ibv_sge span(const struct end *end, size_t offset, size_t length);
/* A signalled request from this offset of our buffer to the same offset of the peer's. */
void prepare(struct request *request, const struct end *end, enum ibv_wr_opcode opcode,
	     uint64_t id, size_t offset, size_t length);
void post(const struct end *end, struct request *request);
void post_send(const struct end *end, enum ibv_wr_opcode opcode, uint64_t id, size_t offset,
	       size_t length);
void post_receive_list(const struct end *end, struct ibv_recv_wr *list);
void post_receive(const struct end *end, uint64_t id, size_t offset, size_t length);

struct ibv_wc next_completion(const struct end *end);
struct ibv_wc expect_completion(const struct end *end, uint64_t id, enum ibv_wc_status status);
void expect_no_completion(const struct end *end);
struct ibv_async_event expect_event(const struct end *end, enum ibv_event_type type);
/* Tell whether the descriptor becomes readable: in the end, or soon if that is not expected. */
bool becomes_readable(int fd, bool expected);

/* Data that depends on the seed and does not repeat. */
void fill(uint8_t *data, size_t length, uint32_t seed);
bool is_filled(const uint8_t *data, size_t length, uint32_t seed);
/* Send one message to the peer and check its data and both completions. */
struct ibv_wc exchange(const struct end *sender, uint64_t id, size_t length);

#endif
