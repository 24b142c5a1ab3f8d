/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What every layer uses: fatal errors, names, parameters, the chip reset and CPUs. */

#ifndef MTHCA_BASE_H
#define MTHCA_BASE_H

#include "mthca_dev.h"

/* fatal.c */
enum mthca_cause mthca_decode_error_buffer(const u32 *buffer, u32 words);
u32 mthca_read_reg_or_reset(struct mthca_dev *dev, u32 offset);
void mthca_reset_on_catas(struct mthca_dev *dev);
void mthca_fatal_reset(struct mthca_dev *dev, enum mthca_cause cause);
void mthca_note_start_failure(struct mthca_dev *dev);
void mthca_note_event(struct mthca_dev *dev, u8 type, u8 subtype, u32 object);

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
	queue_work(dev->card->wq, &dev->catas.flush_work);
}

/* reset.c */
int mthca_reset_init(struct mthca_card *card);
void mthca_reset_cleanup(struct mthca_card *card);
int mthca_reset(struct mthca_card *card);

/* names.c */
extern const struct mthca_cause_info mthca_causes[MTHCA_NUM_CAUSES];

const char *mthca_class_name(enum mthca_fault_class class);
const char *mthca_event_name(u8 type);
const char *mthca_opcode_name(enum mthca_opcode opcode);
const char *mthca_status_name(u8 status);
int mthca_status_errno(u8 status);

/* params.c */
void mthca_params_init(void);
void mthca_params_correct(struct mthca_params *params);
void mthca_params_show_num_mtt(int num_mtt);

/* cpus.c */
void mthca_start_timer(struct timer_list *timer, unsigned long delay);
void mthca_queue_delayed(struct mthca_card *card, struct delayed_work *work, unsigned long delay);
void mthca_place_irq(unsigned int irq, int nth);

#endif
