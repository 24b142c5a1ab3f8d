/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/**
 * DOC: Two lifetimes
 *
 * &struct mthca_card lives as long as the PCI binding. &struct mthca_dev lives
 * for one registration with the RDMA core, through any number of resets in place.
 * Cards share nothing but the order in which they first register.
 *
 * The members are grouped by the layer that owns them, from the top down.
 */

#ifndef MTHCA_DEV_H
#define MTHCA_DEV_H

#include <kunit/visibility.h>
#include <linux/llist.h>
#include <linux/pci.h>
#include <rdma/ib_verbs.h>

#include "base/types.h"
#include "datapath/types.h"
#include "device/types.h"
#include "events/types.h"
#include "fastreg/types.h"
#include "firmware/types.h"
#include "memory/types.h"
#include "port/types.h"
#include "stats/types.h"
#include "verbs/types.h"

#define MTHCA_NAME	"ib_mthca"
#define MTHCA_VERSION	"1.1"

struct mthca_chip {
	const char *name;
	u64 current_fw;
	u16 default_rates;
	u8 qpc_ext_size;
	bool memfree;
	bool has_bridge;
	bool sinai_keys;
};

struct mthca_card {
	/* mthca_main.c */
	struct pci_dev *pdev;
	const struct mthca_chip *chip;
	void __iomem *regs;
	struct workqueue_struct *wq;

	/* device/ */
	struct mutex mutex;		/* serializes start and stop; protects @dev, @recovery */
	struct mthca_dev *dev;
	struct mthca_recovery recovery;
	struct mthca_health health;
	struct list_head probing;
	unsigned long fatal_extras;	/* each &enum mthca_extra whose test has killed the card */
	unsigned int remap_test_deaths;
	bool removing;			/* or shutting down: nothing starts the card again */

	/* mthca_provider.c: saved at unregistration, for the next registration */
	char name[IB_DEVICE_NAME_MAX];
	char node_desc[IB_DEVICE_NODE_DESC_MAX];

	/* stats/ */
	struct mthca_totals totals;

	/* port/ */
	struct mthca_lost_peers lost_peers;

	/* memory/ */
	u32 qp_generations;		/* QP number generations used by earlier devices */

	/* firmware/ */
	struct mthca_identity identity;	/* under @fatal.lock */

	/* base/ */
	struct mthca_fatal fatal;
	struct mthca_saved_config config;
	struct mthca_saved_config bridge_config;
	bool needs_reset;		/* the firmware was not shut down in order */
	bool quiet;			/* this attempt to start logs nothing */
};

struct mthca_dev {
	struct ib_device ibdev;
	struct mthca_card *card;
	struct pci_dev *pdev;
	bool memfree;

	/* device/ */
	unsigned int stages_done;
	enum mthca_cause start_failure;
	bool died_in_restore;		/* the card died while its objects were restored */

	/* device/witness.c */
	struct mthca_witness witness;

	/* mthca_catas.c */
	struct mthca_catas catas;

	/* stats/ */
	struct rdma_stat_desc counters[MTHCA_MAX_COUNTERS];
	unsigned int num_counters;
	struct mthca_diag diag;

	/* verbs/ */
	struct mthca_av_pool avs;
	struct mthca_mcast_table mcast;
	struct ida pdns;
	u32 pdn;			/* of the kernel's EQs and CQs */

	/* fastreg/ */
	struct mthca_fastreg fastreg;

	/* datapath/ */
	struct mthca_flush flush;

	/* port/ */
	struct mthca_node node;
	struct mthca_port port[MTHCA_MAX_PORTS];
	atomic64_t port_changes;	/* rises when a GID or P_Key may have changed */
	struct mthca_link_log links;
	struct mthca_pma pma;
	struct delayed_work tell_peers;
	int agents_error;		/* from registering the MAD agents */

	/* mthca_eq.c */
	struct mthca_events events;

	/* memory/ */
	struct mthca_profile profile;
	struct mthca_icm icm;
	struct mthca_table qps, cqs, srqs, keys;
	struct mthca_mtt_pool mtt;
	struct mthca_uars uars;
	struct mthca_contexts contexts;
	struct mthca_self_tests self_tests;
	struct llist_head quarantine;

	/* firmware/ */
	struct mthca_fw_info fw;
	struct mthca_limits limits;
	bool teardown_refused;		/* the firmware has refused to release an object */

	/* mthca_cmd.c */
	struct mthca_cmd_queue cmd;

	/* base/ */
	enum mthca_dev_state state;	/* changes under the fatal lock */
	u32 epoch;			/* rises each time the card is declared dead */
	struct mthca_online online;
	void __iomem *regs;
	void __iomem *doorbells;	/* the kernel's UAR page */
	spinlock_t doorbell_lock;	/* for 32-bit kernels: a doorbell takes two stores */
};

#define mthca_log(print, card, ...) do {				\
	const struct mthca_card *__card = (card);			\
									\
	if (!READ_ONCE(__card->quiet))					\
		print(&__card->pdev->dev, __VA_ARGS__);			\
} while (0)

#define mthca_card_err(card, ...)	mthca_log(dev_err, card, __VA_ARGS__)
#define mthca_err(mdev, ...)		mthca_log(dev_err, (mdev)->card, __VA_ARGS__)
#define mthca_warn(mdev, ...)		mthca_log(dev_warn, (mdev)->card, __VA_ARGS__)
#define mthca_info(mdev, ...)		mthca_log(dev_info, (mdev)->card, __VA_ARGS__)

/* For messages that a user or the card can trigger repeatedly. */
#define mthca_err_ratelimited(mdev, ...) \
	mthca_log(dev_err_ratelimited, (mdev)->card, __VA_ARGS__)
#define mthca_warn_ratelimited(mdev, ...) \
	mthca_log(dev_warn_ratelimited, (mdev)->card, __VA_ARGS__)
#define mthca_info_ratelimited(mdev, ...) \
	mthca_log(dev_info_ratelimited, (mdev)->card, __VA_ARGS__)

/* Debug output follows debug_level alone, so that users need not also turn on dynamic debug. */
static inline bool mthca_is_debugging(void)
{
	return IS_ENABLED(CONFIG_INFINIBAND_MTHCA_DEBUG) && READ_ONCE(mthca_params.debug_level);
}

#define mthca_dbg(mdev, ...) do {					\
	if (mthca_is_debugging())					\
		mthca_info(mdev, __VA_ARGS__);				\
} while (0)

static inline struct mthca_dev *to_mthca(const struct ib_device *ibdev)
{
	return container_of(ibdev, struct mthca_dev, ibdev);
}

#endif
