/* SPDX-License-Identifier: GPL-2.0-or-later */
/* MADs through port 1 of a card. Any failure ends the case. */
#ifndef TEST_MAD_H
#define TEST_MAD_H

#include <infiniband/umad_sm.h>
#include <stdbool.h>

/* libibumad has its own type of this name. */
#define ib_user_mad kernel_user_mad
#include <rdma/ib_user_mad.h>
#undef ib_user_mad

#define PERMISSIVE_LID 0xffff

/* Offsets in PortInfo. Of the LIDs, the low bytes. */
enum {
	PORT_INFO_LID = 17,
	PORT_INFO_SM_LID = 19,
	PORT_INFO_STATE = 32,
	PORT_INFO_PHYSICAL = 33,
	PORT_INFO_MTU = 36,
	PORT_INFO_MTU_CAP = 41,
};

struct mad {
	struct ib_user_mad_hdr address;
	struct umad_smp smp;	/* Other classes share its first 24 bytes. */
};

struct mad_port {
	int fd;
	uint32_t agent[2];	/* for QP0 and QP1 */
};

struct mad_port mad_open(int card);
/* A directed-route SMP for the port itself. */
struct mad mad_local_smp(const struct mad_port *port, uint8_t method, uint16_t attribute);
/* Replace a request with its reply. Returns an errno: ETIMEDOUT if there is none. */
int mad_exchange(const struct mad_port *port, struct mad *mad);

/*
 * Do a subnet manager's work, at a fraction of the cost: give the port a LID
 * if it has none, and make it ACTIVE if it has a link. Tells whether it is.
 */
bool port_bring_up(int card);

#endif
