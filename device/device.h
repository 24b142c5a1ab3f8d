/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The card as a whole: starting, stopping, recovering and reporting. */

#ifndef MTHCA_DEVICE_H
#define MTHCA_DEVICE_H

#include "mthca_dev.h"

/* devlink.c */
#ifdef CONFIG_NET_DEVLINK
struct mthca_card *mthca_card_alloc(struct pci_dev *pdev);
void mthca_card_free(struct mthca_card *card);
int mthca_devlink_register(struct mthca_card *card);
void mthca_devlink_unregister(struct mthca_card *card);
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

static inline void mthca_devlink_unregister(struct mthca_card *card) {}
#endif

/* control.c */
int mthca_card_probe(struct mthca_card *card);
int mthca_card_reload(struct mthca_card *card);
void mthca_card_down(struct mthca_card *card, enum mthca_cause cause);
void mthca_card_pause(struct mthca_card *card, enum mthca_cause cause);
void mthca_card_resume(struct mthca_card *card);
void mthca_card_wait_for_restart(struct mthca_card *card);
int mthca_card_reset_now(struct mthca_card *card);
int mthca_card_test_reset(struct mthca_card *card);
void mthca_card_check_alive(struct mthca_card *card, enum mthca_cause cause);
void mthca_card_remove(struct mthca_card *card);
void mthca_card_shut_down(struct mthca_card *card);

/* recovery.c */
int mthca_recovery_init(struct mthca_card *card);
void mthca_recovery_cleanup(struct mthca_card *card);
int mthca_start_recovery(struct mthca_card *card);
int mthca_backoff_seconds(unsigned int reset_count);
unsigned int mthca_retry_seconds(unsigned int retries);

/* recovery.c, under the card's mutex */
void mthca_decay_reset_count(struct mthca_card *card);
void mthca_end_backoff(struct mthca_card *card);
void mthca_take_down(struct mthca_card *card);
int mthca_reset_and_run(struct mthca_card *card);
void mthca_note_recovery(struct mthca_card *card);
void mthca_set_failed(struct mthca_card *card);
void mthca_queue_restart(struct mthca_card *card, unsigned int delay);
void mthca_schedule_restart(struct mthca_card *card);

/* health.c */
void mthca_health_init(struct mthca_card *card);
const char *mthca_health_name(const struct mthca_card *card);
void mthca_set_state(struct mthca_card *card, enum mthca_state state);
void mthca_update_reporter(struct mthca_card *card);
int mthca_health_report(struct mthca_card *card);
void mthca_health_recovery_done(struct mthca_card *card);

/* start_stop.c */
int mthca_hca_reset_and_start(struct mthca_card *card);
int mthca_hca_reset_in_place(struct mthca_dev *dev);
void mthca_hca_stop(struct mthca_card *card);

/* restore.c */
void mthca_hca_halt(struct mthca_dev *dev);
int mthca_restore_objects(struct mthca_dev *dev);

/* probe_order.c */
void mthca_order_join(struct mthca_card *card);
void mthca_order_leave(struct mthca_card *card);
int mthca_order_wait(struct mthca_dev *dev);

/* self_test.c */
int mthca_self_tests_start(struct mthca_dev *dev);
void mthca_self_tests_stop(struct mthca_dev *dev);

/* witness.c */
int mthca_witness_start(struct mthca_dev *dev);
void mthca_witness_stop(struct mthca_dev *dev);

/* vectors.c */
int mthca_vectors_start(struct mthca_dev *dev);

/* interrupts.c */
extern const struct mthca_event_ops mthca_event_ops;

int mthca_irq_request(struct mthca_dev *dev, unsigned int index);
void mthca_irq_free(struct mthca_eq *eq);
int mthca_irq_start(struct mthca_dev *dev);
void mthca_irq_halt(struct mthca_dev *dev);
int mthca_irq_restart(struct mthca_dev *dev);
void mthca_irq_stop(struct mthca_dev *dev);

/* mthca_provider.c */
int mthca_provider_init(struct mthca_dev *dev);
int mthca_provider_start(struct mthca_dev *dev);
void mthca_provider_stop(struct mthca_dev *dev);

/* mthca_catas.c */
void mthca_give_up_in_place(struct mthca_dev *dev, const char *reason);
void mthca_catas_init(struct mthca_dev *dev);
void mthca_catas_cleanup(struct mthca_dev *dev);
int mthca_catas_start(struct mthca_dev *dev);
void mthca_catas_stop(struct mthca_dev *dev);

#endif
