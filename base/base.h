/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What every layer uses: device state, faults, names, parameters, the chip reset and CPUs. */

#ifndef MTHCA_BASE_H
#define MTHCA_BASE_H

#include "mthca_dev.h"

/* state.c */
struct mthca_verb {
	unsigned int noio_flags;
};

void mthca_online_init(struct mthca_dev *dev);
int mthca_verb_begin(struct mthca_dev *dev, struct mthca_verb *verb, bool user);
bool mthca_verb_try_begin(struct mthca_dev *dev, struct mthca_verb *verb);
void mthca_verb_end(struct mthca_dev *dev, const struct mthca_verb *verb);
void mthca_wait_for_card_users(struct mthca_dev *dev);
void mthca_set_plan(struct mthca_dev *dev, enum mthca_plan plan);
int mthca_advance_state(struct mthca_dev *dev, enum mthca_dev_state state);
void mthca_publish_epoch(struct mthca_dev *dev);
int mthca_epoch_page_start(struct mthca_dev *dev);
void mthca_epoch_page_stop(struct mthca_dev *dev);

static inline bool mthca_is_dead(const struct mthca_dev *dev)
{
	return unlikely(READ_ONCE(dev->state) == MTHCA_DEV_DEAD);
}

static inline bool mthca_is_offline(const struct mthca_dev *dev)
{
	return unlikely(READ_ONCE(dev->state) >= MTHCA_DEV_RESTORING);
}

static inline bool mthca_resets_in_place(const struct mthca_dev *dev)
{
	return READ_ONCE(dev->online.plan) != MTHCA_PLAN_NEW_DEVICE;
}

/*
 * Whether a kernel verb should only update software state, because the device is offline and
 * the restore will install the result. Check before a command, and again if the command fails.
 * Once true, it stays true until mthca_verb_end().
 */
static inline bool mthca_defers(const struct mthca_dev *dev, bool user)
{
	return !user && mthca_is_offline(dev);
}

static inline bool mthca_is_restorer(const struct mthca_dev *dev)
{
	return READ_ONCE(dev->online.restorer) == current;
}

/* The stamp for an object that the card gets now. Take it before the command is sent. */
static inline struct mthca_stamp mthca_stamp_now(const struct mthca_dev *dev)
{
	/* Pairs with mthca_mark_dead(). */
	return (struct mthca_stamp){ smp_load_acquire(&dev->epoch) };
}

static inline void mthca_set_stamp(struct mthca_stamp *stamp, struct mthca_stamp value)
{
	WRITE_ONCE(stamp->epoch, value.epoch);
}

/* Whether the card has the object that bears @stamp. */
static inline bool mthca_is_installed(const struct mthca_dev *dev, const struct mthca_stamp *stamp)
{
	return likely(READ_ONCE(stamp->epoch) == READ_ONCE(dev->epoch));
}

static inline bool mthca_died_since(const struct mthca_dev *dev, struct mthca_stamp start)
{
	return !mthca_is_installed(dev, &start);
}

static inline bool mthca_stamp_before(struct mthca_stamp a, struct mthca_stamp b)
{
	return a.epoch < b.epoch;
}

/* refusal.c */
__cold __printf(3, 4)
int mthca_refuse(const struct mthca_dev *dev, int err, const char *format, ...);
__cold int mthca_refuse_request(const struct mthca_dev *dev, int err, const char *object,
				const struct ib_udata *udata, size_t size);
__cold int mthca_refuse_reply(const struct mthca_dev *dev, int err, const char *object,
			      const struct ib_udata *udata);
__cold int mthca_refuse_pinning(const struct mthca_dev *dev, int err, const char *object,
				u64 address, u64 length);
__cold int mthca_refuse_no_memory(const struct mthca_dev *dev, const char *what);
__cold int mthca_refuse_died(const struct mthca_dev *dev, const char *object);

/* fatal.c */
enum mthca_cause mthca_decode_error_buffer(const u32 *buffer, u32 words);
u32 mthca_read_reg_checked(struct mthca_dev *dev, u32 offset);
void mthca_check_error_buffer(struct mthca_dev *dev);
void mthca_check_first_error_word(struct mthca_dev *dev);
void mthca_declare_dead(struct mthca_dev *dev, enum mthca_cause cause);
void mthca_cut_off_for_reset(struct mthca_dev *dev);
void mthca_note_start_failure(struct mthca_dev *dev);

static inline bool mthca_has_overdue_command(const struct mthca_dev *dev)
{
	return atomic_read(&dev->card->health.slow_commands);
}

static inline void mthca_count(struct mthca_dev *dev, enum mthca_cause cause)
{
	atomic64_inc(&dev->card->totals.faults[cause]);
}

/* history.c */
u32 mthca_note_command(struct mthca_card *card, const struct mthca_cmd *cmd);
void mthca_note_answer(struct mthca_card *card, u32 index, u8 status);
void mthca_note_event(struct mthca_dev *dev, u8 type, u8 subtype, u32 object);
void mthca_note_fault(struct mthca_card *card, struct mthca_fault *fault);
void mthca_close_faults(struct mthca_card *card, enum mthca_recovery_path path,
			const char *fallback_reason);
bool mthca_next_fault(struct mthca_card *card, struct mthca_fault *fault);
bool mthca_has_open_fault(struct mthca_card *card);
void mthca_log_history(struct mthca_card *card);

/* The index of the oldest entry of a history ring to which @count have been added. */
static inline u32 mthca_history_start(u32 count)
{
	return count - min_t(u32, count, MTHCA_HISTORY);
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
const char *mthca_qp_state_name(enum ib_qp_state state);
const char *mthca_status_name(u8 status);
int mthca_status_errno(u8 status);

/* params.c */
void mthca_params_init(void);
void mthca_params_correct(struct mthca_params *params);
void mthca_params_show_num_mtt(int num_mtt);

/* cpus.c */
bool mthca_is_isolated(unsigned int cpu);
void mthca_start_timer(struct timer_list *timer, unsigned long delay);
void mthca_queue_delayed(struct mthca_card *card, struct delayed_work *work, unsigned long delay);
const struct cpumask *mthca_place_irq(unsigned int irq, int nth);

/* Makes device/witness.c check the ports and the overdue commands again. Any context. */
static inline void mthca_wake_witness(struct mthca_dev *dev)
{
	if (ib_device_try_get(&dev->ibdev)) {
		mthca_queue_delayed(dev->card, &dev->witness.work, 0);
		ib_device_put(&dev->ibdev);
	}
}

#endif
