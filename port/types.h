/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The state of the ports. */

#ifndef MTHCA_PORT_TYPES_H
#define MTHCA_PORT_TYPES_H

#include <linux/kfifo.h>
#include <linux/workqueue.h>
#include <rdma/ib_smi.h>

#include "formats/common.h"

/* Data and packets, sent and received. */
#define MTHCA_TRAFFIC_COUNTERS	4

/* The latest answer of the firmware's subnet agent for one attribute. */
struct mthca_cached_attribute {
	u64 epoch;		/* 0 if there is none */
	u32 port;
	u32 modifier;
	u8 data[IB_SMP_DATA_SIZE];
};

struct mthca_attribute_cache {
	struct mutex mutex;	/* the answers */
	atomic64_t changes;
	struct mthca_cached_attribute port_info, guids, pkeys;
};

struct mthca_port {
	struct mutex mutex;	/* the capability mask, addresses and agents */
	struct ib_mad_agent *trap_agent[2];	/* on QP0 and QP1 */
	u16 lid;
	u16 sm_lid;
	u8 sm_sl;
	u8 rate;		/* in units of 2.5 Gb/s */
	bool open;
};

/* From NodeInfo. */
struct mthca_node {
	struct mutex desc_mutex;	/* ibdev.node_desc */
	__be64 sys_image_guid;
	u32 vendor_id;
	u32 revision;
	u16 part_id;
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
	DECLARE_KFIFO(changes, struct mthca_link_change, 32);
	bool open;		/* under the asynchronous EQ's lock */
	char rate[MTHCA_MAX_PORTS][sizeof("12X unknown")];
};

#endif
