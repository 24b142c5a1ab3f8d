/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The state of the ports. */

#ifndef MTHCA_PORT_TYPES_H
#define MTHCA_PORT_TYPES_H

#include <linux/hashtable.h>
#include <linux/kfifo.h>
#include <linux/ratelimit.h>
#include <linux/workqueue.h>
#include <rdma/ib_pma.h>
#include <rdma/ib_smi.h>

#include "formats/common.h"

/* Data and packets, sent and received. */
#define MTHCA_TRAFFIC_COUNTERS	4

#define MTHCA_PKEYS_PER_BLOCK	32
#define MTHCA_GUIDS_PER_BLOCK	8
/* For as many entries as a path can index. */
#define MTHCA_PKEY_BLOCKS	4
#define MTHCA_GUID_BLOCKS	8

union mthca_attribute {
	u8 raw[IB_SMP_DATA_SIZE];
	struct ib_node_info node;
	struct ib_port_info port;
	__be16 pkey[MTHCA_PKEYS_PER_BLOCK];
	__be64 guid[MTHCA_GUIDS_PER_BLOCK];
};

struct mthca_attribute_copy {
	u64 version;		/* dev->port_changes + 1 when it was read; 0 if never */
	union mthca_attribute data;
};

union mthca_pma_copy {
	struct ib_class_port_info class;
	struct ib_pma_portcounters counters;
	struct ib_pma_portcounters_ext wide_counters;
};

/* The latest answers of the firmware's agents. */
struct mthca_port_copy {
	spinlock_t lock;	/* all of it */
	struct mthca_attribute_copy info;
	struct mthca_attribute_copy pkeys[MTHCA_PKEY_BLOCKS];
	struct mthca_attribute_copy guids[MTHCA_GUID_BLOCKS];
	union mthca_pma_copy pma_class;
	union mthca_pma_copy counters;
	union mthca_pma_copy wide_counters;
};

/* What a reset must put back. Where a field is 0, nobody has set it. */
struct mthca_port_settings {
	u32 caps_set;
	u32 caps_cleared;
	__be16 lid;
	__be16 sm_lid;
	u8 widths;
	u8 speeds;
	bool disabled;
};

struct mthca_port {
	struct mutex mutex;	/* protects the fields down to @opened */
	struct mthca_port_settings settings;
	struct ib_mad_agent *agent[2];	/* on QP0 and QP1 */
	u16 lid;
	u16 sm_lid;
	u8 sm_sl;
	u8 rate;		/* in units of 2.5 Gb/s */
	bool wanted_open;	/* QP0 can receive */
	struct mthca_stamp opened;

	struct mthca_port_copy copy;

	/* These are written under the asynchronous EQ's lock, or while the port is closed. */
	bool active;
	bool gids_reset;	/* the card was reset since the port was last active */
	bool pkeys_reset;	/* and that reset changed the P_Key table */

	/* Jiffies. See mthca_watch_for_link(). */
	unsigned long watched_since;
	unsigned long next_wake;
};

/* The other end of a connection. Its QP owns this until the card loses the QP. */
struct mthca_peer {
	struct rdma_ah_attr path;	/* its port is 0 until the QP is connected */
	u32 qpn;
	u32 remote_qpn;
	u16 pkey;

	struct hlist_node node;
	struct list_head entry;
	unsigned long last_try;		/* jiffies */
	u8 tries;
	bool awaits_dreq;
};

/* The peers of lost connections that still need a REQ. The list outlives a registration. */
struct mthca_lost_peers {
	struct mutex mutex;	/* all of it, and the peers */
	DECLARE_HASHTABLE(by_qpn, 8);
	struct list_head queue[MTHCA_MAX_PORTS];	/* in the order of their next tries */
};

struct mthca_node {
	struct mutex desc_mutex;	/* ibdev.node_desc */
	struct ib_node_info info;	/* as port 1 gives it */
};

struct mthca_port_totals {
	atomic64_t link_ups;
	atomic64_t link_downs;
	/* Under the mutex of &struct mthca_pma. Each set is cleared on its own. */
	u64 wide[MTHCA_TRAFFIC_COUNTERS];
	u64 narrow[MTHCA_TRAFFIC_COUNTERS];
};

struct mthca_pma {
	struct mutex mutex;	/* keeps readings in order */
	struct delayed_work sampler;
	u32 last[MTHCA_MAX_PORTS][MTHCA_TRAFFIC_COUNTERS];
};

struct mthca_link_change {
	u8 port;
	bool up;
};

struct mthca_link_log {
	struct work_struct work;
	struct delayed_work watch;
	/* Two cards' links often change together, and a shared limit drops a line if contended. */
	struct ratelimit_state limit;
	u16 wakes;		/* traps sent by mthca_wake_local_sm() */
	DECLARE_KFIFO(changes, struct mthca_link_change, 32);
	bool open;		/* under the asynchronous EQ's lock */
	char rate[MTHCA_MAX_PORTS][sizeof("12X unknown")];
};

#endif
