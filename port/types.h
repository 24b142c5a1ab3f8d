/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What is counted for operators. The totals belong to the card, and so outlive a reset. */

#ifndef MTHCA_STATS_H
#define MTHCA_STATS_H

#include <linux/kfifo.h>
#include <linux/workqueue.h>
#include <rdma/ib_verbs.h>

#include "mthca_fault.h"
#include "mthca_fw.h"

#define MTHCA_DIAG_COUNTERS	26
/* Links up and down, each cause but "none", recoveries, and the firmware's own. */
#define MTHCA_LINK_COUNTERS	2
#define MTHCA_MAX_COUNTERS	(MTHCA_LINK_COUNTERS + MTHCA_NUM_CAUSES + MTHCA_DIAG_COUNTERS)

/* Data and packets, sent and received. */
#define MTHCA_TRAFFIC_COUNTERS	4

struct mthca_port_totals {
	atomic64_t link_ups;
	atomic64_t link_downs;
	/* Under the mutex of &struct mthca_pma. Each set is cleared on its own. */
	u64 wide[MTHCA_TRAFFIC_COUNTERS];
	u64 narrow[MTHCA_TRAFFIC_COUNTERS];
};

struct mthca_totals {
	atomic64_t faults[MTHCA_NUM_CAUSES];
	atomic64_t recoveries;
	u64 diag[MTHCA_DIAG_COUNTERS];	/* under the mutex of &struct mthca_diag */
	struct mthca_port_totals port[MTHCA_MAX_PORTS];
};

struct mthca_diag {
	struct mutex mutex;	/* keeps readings in order */
	struct delayed_work sampler;
	u32 last[MTHCA_DIAG_COUNTERS];
	bool answers;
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

/* mthca_counters.c */
struct rdma_hw_stats *mthca_alloc_device_stats(struct ib_device *ibdev);
struct rdma_hw_stats *mthca_alloc_port_stats(struct ib_device *ibdev, u32 port);
int mthca_get_stats(struct ib_device *ibdev, struct rdma_hw_stats *stats, u32 port, int index);
void mthca_name_counters(struct mthca_dev *dev);

/* mthca_diag.c */
const char *mthca_diag_name(unsigned int index);
void mthca_diag_read(struct mthca_dev *dev, u64 *values);
int mthca_diag_start(struct mthca_dev *dev);
void mthca_diag_stop(struct mthca_dev *dev);

/* mthca_pma.c */
int mthca_pma_process(struct mthca_dev *dev, u32 port, const struct mthca_mad_origin *origin,
		      const struct ib_mad *in, struct ib_mad *out);
int mthca_pma_start(struct mthca_dev *dev);
void mthca_pma_stop(struct mthca_dev *dev);

/* mthca_link.c */
void mthca_link_changed(struct mthca_dev *dev, u32 port, bool up);
int mthca_link_start(struct mthca_dev *dev);
void mthca_link_stop(struct mthca_dev *dev);

#endif
