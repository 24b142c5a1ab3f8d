/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/**
 * DOC: Two lifetimes
 *
 * &struct mthca_card lives as long as the PCI binding. &struct mthca_dev lives
 * from one chip reset to the next, and holds everything that a reset wipes.
 * Cards share nothing but the order in which they first register.
 */

#ifndef MTHCA_DEV_H
#define MTHCA_DEV_H

#include <linux/hashtable.h>
#include <linux/io.h>
#include <linux/pci.h>
#include <linux/timer.h>
#include <linux/workqueue.h>
#include <rdma/ib_smi.h>
#include <rdma/ib_verbs.h>

#include "mthca_eq.h"
#include "mthca_fault.h"
#include "mthca_stats.h"

#define MTHCA_NAME	"ib_mthca"

struct mthca_chip {
	const char *name;
	u64 current_fw;
	u16 default_rates;
	bool memfree;
	bool has_bridge;
	bool sinai_keys;
};

enum mthca_state {
	MTHCA_STOPPED,
	MTHCA_RUNNING,
	MTHCA_DEAD,		/* still registered; every command fails */
	MTHCA_RECOVERING,
	MTHCA_FAILED,		/* waits for an operator */
};

/* What a chip reset clears in a PCI function. */
struct mthca_saved_config {
	struct pci_dev *pdev;
	struct pci_saved_state *state;
	u32 split_control[2];	/* of a PCI-X bridge */
};

/* As of the last start that got this far. */
struct mthca_identity {
	u64 fw_version;
	char board_id[MTHCA_BOARD_ID_SIZE];
};

struct mthca_card {
	struct pci_dev *pdev;
	const struct mthca_chip *chip;
	void __iomem *regs;
	struct mthca_saved_config config;
	struct mthca_saved_config bridge_config;
	struct workqueue_struct *wq;
	struct devlink_health_reporter *reporter;
	struct list_head probing;

	struct mutex mutex;	/* starting, stopping and the fields below */
	struct mthca_dev *dev;
	enum mthca_state state;
	bool removing;
	bool needs_reset;	/* the firmware was not shut down in order */
	unsigned int strikes;
	unsigned long started;	/* jiffies */
	char name[IB_DEVICE_NAME_MAX];
	char node_desc[IB_DEVICE_NODE_DESC_MAX];
	struct work_struct fault_work;
	struct delayed_work restart_work;

	spinlock_t fault_lock;	/* orders commands against death; the records */
	struct mthca_history history;
	struct mthca_fault_record last_fault;
	struct mthca_identity identity;

	struct mthca_totals totals;
};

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

struct mthca_mcast_table {
	struct mutex mutex;	/* the whole table, here and on the card */
	DECLARE_HASHTABLE(groups, 7);	/* by GID */
	struct xarray buckets;	/* the first group of each of the card's chains */
	struct ida overflow;
};

struct mthca_av_pool {
	struct dma_pool *host;
	void __iomem *ddr;
	struct ida ddr_slots;
};

struct mthca_dev {
	struct ib_device ibdev;
	struct mthca_card *card;
	struct pci_dev *pdev;
	void __iomem *regs;
	void __iomem *doorbells;
	spinlock_t doorbell_lock;	/* where a doorbell takes two stores */
	bool memfree;
	bool msix;
	bool dead;
	bool flushing;		/* the CQs now make up what the card owes */
	bool error_buffer_valid;
	bool large_pages_refused;
	enum mthca_cause start_failure;
	unsigned int stages_done;
	unsigned long next_error_check;	/* jiffies */

	struct mthca_fw_info fw;
	struct mthca_limits limits;
	struct mthca_profile profile;
	struct mthca_cmd_queue cmd;
	struct mthca_icm icm;

	struct mthca_table qps, cqs, srqs, keys;
	struct mthca_mtt_pool mtt;
	struct ida pdns;
	struct ida uars;
	struct ida records[2];
	struct mthca_uar uar;
	u32 pdn;		/* of the kernel's EQs and CQs */

	unsigned int num_eqs;
	struct mthca_eq eq[MTHCA_NUM_EQS];
	struct mthca_av_pool avs;
	struct mthca_mcast_table mcast;
	struct mthca_port port[MTHCA_MAX_PORTS];
	struct mthca_attribute_cache attributes;
	struct mutex node_desc_mutex;	/* ibdev.node_desc */
	__be64 sys_image_guid;
	u32 vendor_id;
	u32 node_revision;
	u16 part_id;

	struct mthca_link_log links;
	struct mthca_diag diag;
	struct mthca_pma pma;
	struct rdma_stat_desc counters[MTHCA_MAX_COUNTERS];
	unsigned int num_counters;

	struct timer_list catas_timer;
	struct delayed_work heartbeat;
	struct work_struct report_work;
	struct work_struct flush_work;
};

#define mthca_err(mdev, ...)	dev_err(&(mdev)->pdev->dev, __VA_ARGS__)
#define mthca_warn(mdev, ...)	dev_warn(&(mdev)->pdev->dev, __VA_ARGS__)
#define mthca_info(mdev, ...)	dev_info(&(mdev)->pdev->dev, __VA_ARGS__)

/* For whatever a user or the card can repeat. */
#define mthca_err_limited(mdev, ...) \
	dev_err_ratelimited(&(mdev)->pdev->dev, __VA_ARGS__)
#define mthca_warn_limited(mdev, ...) \
	dev_warn_ratelimited(&(mdev)->pdev->dev, __VA_ARGS__)
#define mthca_info_limited(mdev, ...) \
	dev_info_ratelimited(&(mdev)->pdev->dev, __VA_ARGS__)

/* debug_level is the established switch; dynamic debug would need a second one. */
#define mthca_dbg(mdev, ...) do {					\
	if (IS_ENABLED(CONFIG_INFINIBAND_MTHCA_DEBUG) &&		\
	    READ_ONCE(mthca_params.debug_level))			\
		mthca_info(mdev, __VA_ARGS__);				\
} while (0)

static inline struct mthca_dev *to_mthca(const struct ib_device *ibdev)
{
	return container_of(ibdev, struct mthca_dev, ibdev);
}

static inline bool mthca_is_dead(const struct mthca_dev *dev)
{
	return unlikely(READ_ONCE(dev->dead));
}

static inline void mthca_count(struct mthca_dev *dev, enum mthca_cause cause)
{
	atomic64_inc(&dev->card->totals.faults[cause]);
}

/* Has the work that a dead card will never finish completed in software. */
static inline void mthca_request_flush(struct mthca_dev *dev)
{
	queue_work(dev->card->wq, &dev->flush_work);
}

static inline unsigned int mthca_comp_vectors(const struct mthca_dev *dev)
{
	return 1 + dev->num_eqs - MTHCA_BASE_EQS;
}

static inline bool mthca_has_ddr_bar(const struct mthca_dev *dev)
{
	return !dev->memfree && !dev->fw.ddr_hidden;
}

static inline phys_addr_t mthca_ddr_address(const struct mthca_dev *dev, u64 address)
{
	return pci_resource_start(dev->pdev, MTHCA_BAR_DDR) + (address - dev->fw.ddr_start);
}

/* Like all of the writes below, ordered after earlier stores to memory. */
static inline void mthca_write_reg(struct mthca_dev *dev, u32 offset, u32 value)
{
	writel(swab32(value), dev->regs + offset);
}

static inline void mthca_ring_doorbell(struct mthca_dev *dev, u32 offset, u32 first, u32 second)
{
#ifdef CONFIG_64BIT
	writeq(swab64((u64)first << 32 | second), dev->doorbells + offset);
#else
	unsigned long flags;

	spin_lock_irqsave(&dev->doorbell_lock, flags);
	writel(swab32(first), dev->doorbells + offset);
	writel(swab32(second), dev->doorbells + offset + 4);
	spin_unlock_irqrestore(&dev->doorbell_lock, flags);
#endif
}

/* Tavor only. */
static inline void mthca_eq_doorbell(struct mthca_eq *eq, enum mthca_eq_doorbell command, u32 value)
{
	mthca_ring_doorbell(eq->dev, MTHCA_DB_EQ, FIELD_PREP(MTHCA_DB_COMMAND, command) | eq->eqn,
			    value);
}

/* A Tavor raises no other event for a CQ until it is told that this one has arrived. */
static inline void mthca_eq_disarm_cq(struct mthca_eq *eq, u32 cqn)
{
	if (!eq->dev->memfree)
		mthca_eq_doorbell(eq, MTHCA_EQ_DB_DISARM_CQ, cqn);
}

/* mthca_reset.c */
int mthca_reset_init(struct mthca_card *card);
void mthca_reset_cleanup(struct mthca_card *card);
int mthca_reset(struct mthca_card *card);

/* mthca_hca.c */
int mthca_hca_start(struct mthca_card *card);
void mthca_hca_stop(struct mthca_card *card);

/* mthca_order.c */
void mthca_order_join(struct mthca_card *card);
void mthca_order_leave(struct mthca_card *card);
int mthca_order_wait(struct mthca_dev *dev);

/* mthca_provider.c */
int mthca_provider_start(struct mthca_dev *dev);
void mthca_provider_stop(struct mthca_dev *dev);

/* mthca_catas.c */
void mthca_catas_init(struct mthca_dev *dev);
void mthca_catas_cleanup(struct mthca_dev *dev);
int mthca_catas_start(struct mthca_dev *dev);
void mthca_catas_stop(struct mthca_dev *dev);

/* mthca_recover.c */
void mthca_recover_init(struct mthca_card *card);
int mthca_card_up(struct mthca_card *card);
void mthca_card_down(struct mthca_card *card, enum mthca_cause cause);
void mthca_card_recover(struct mthca_card *card);
int mthca_card_revive(struct mthca_card *card);
int mthca_card_test_fault(struct mthca_card *card);
void mthca_card_retire(struct mthca_card *card);
const char *mthca_state_name(enum mthca_state state);
int mthca_restart_delay(unsigned int strikes);

/* mthca_devlink.c */
#ifdef CONFIG_NET_DEVLINK
struct mthca_card *mthca_card_alloc(struct pci_dev *pdev);
void mthca_card_free(struct mthca_card *card);
int mthca_devlink_register(struct mthca_card *card);
void mthca_devlink_unregister(struct mthca_card *card);
bool mthca_devlink_report(struct mthca_card *card);
void mthca_devlink_set_healthy(struct mthca_card *card, bool healthy);
void mthca_devlink_count_recovery(struct mthca_card *card);
#else
static inline struct mthca_card *mthca_card_alloc(struct pci_dev *pdev)
{
	return kzalloc_obj(struct mthca_card);
}

static inline void mthca_card_free(struct mthca_card *card)
{
	kfree(card);
}

static inline int mthca_devlink_register(struct mthca_card *card)
{
	return 0;
}

static inline bool mthca_devlink_report(struct mthca_card *card)
{
	return true;
}

static inline void mthca_devlink_unregister(struct mthca_card *card) {}
static inline void mthca_devlink_set_healthy(struct mthca_card *card, bool healthy) {}
static inline void mthca_devlink_count_recovery(struct mthca_card *card) {}
#endif

#endif
