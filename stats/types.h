/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What is counted for operators. */

#ifndef MTHCA_STATS_TYPES_H
#define MTHCA_STATS_TYPES_H

#include <linux/workqueue.h>

#include "base/types.h"
#include "port/types.h"

#define MTHCA_DIAG_COUNTERS	26
/* Links up and down, each cause but "none", recoveries, and the firmware's own. */
#define MTHCA_LINK_COUNTERS	2
#define MTHCA_MAX_COUNTERS	(MTHCA_LINK_COUNTERS + MTHCA_NUM_CAUSES + MTHCA_DIAG_COUNTERS)

/* These belong to the card, and so outlive a reset. */
struct mthca_totals {
	atomic64_t faults[MTHCA_NUM_CAUSES];
	atomic64_t recoveries;
	atomic64_t diag[MTHCA_DIAG_COUNTERS];
	bool diag_answered;	/* under the mutex of &struct mthca_diag */
	struct mthca_port_totals port[MTHCA_MAX_PORTS];
};

struct mthca_diag {
	struct mutex mutex;	/* keeps readings in order */
	struct delayed_work sampler;
	u32 last[MTHCA_DIAG_COUNTERS];
	bool refused;
};

#endif
