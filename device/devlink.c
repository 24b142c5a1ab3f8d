// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The card as a devlink instance: the operations of its health reporter, info and reload. */

#include <net/devlink.h>

#include "base/base.h"
#include "device/device.h"
#include "firmware/firmware.h"

static void mthca_put_version(struct devlink_fmsg *fmsg, u64 version)
{
	char text[IB_FW_VERSION_NAME_MAX];

	mthca_fw_version_text(version, text);
	devlink_fmsg_string_pair_put(fmsg, "firmware", text);
}

static void mthca_put_cause(struct devlink_fmsg *fmsg, enum mthca_cause cause)
{
	devlink_fmsg_string_pair_put(fmsg, "cause", mthca_causes[cause].name);
	if (cause)
		devlink_fmsg_string_pair_put(fmsg, "class",
					     mthca_class_name(mthca_causes[cause].class));
}

static void mthca_put_fault(struct devlink_fmsg *fmsg, const struct mthca_fault *fault)
{
	char text[32];

	devlink_fmsg_u32_pair_put(fmsg, "fault", fault->number);
	snprintf(text, sizeof(text), "%ptTs UTC", &fault->time);
	devlink_fmsg_string_pair_put(fmsg, "date", text);
	devlink_fmsg_u64_pair_put(fmsg, "time", fault->time);
	mthca_put_cause(fmsg, fault->cause);

	devlink_fmsg_arr_pair_nest_start(fmsg, "buffer");
	for (u32 i = 0; i < fault->words; i++) {
		snprintf(text, sizeof(text), "%08x", fault->buffer[i]);
		devlink_fmsg_string_put(fmsg, text);
	}
	devlink_fmsg_arr_pair_nest_end(fmsg);
}

static void mthca_put_commands(struct devlink_fmsg *fmsg, const struct mthca_fault_dump *dump)
{
	const struct mthca_history *history = &dump->history;

	devlink_fmsg_arr_pair_nest_start(fmsg, "commands");
	for (u32 i = mthca_history_start(history->commands); i != history->commands; i++) {
		const struct mthca_past_command *command = &history->command[i % MTHCA_HISTORY];

		devlink_fmsg_obj_nest_start(fmsg);
		devlink_fmsg_string_pair_put(fmsg, "command", mthca_opcode_name(command->opcode));
		devlink_fmsg_u32_pair_put(fmsg, "modifier", command->in_mod);
		devlink_fmsg_string_pair_put(fmsg, "status", command->answered ?
					     mthca_status_name(command->status) : "unanswered");
		devlink_fmsg_u64_pair_put(fmsg, "before_us",
					  ktime_us_delta(dump->fault.seen, command->posted));
		if (command->answered)
			devlink_fmsg_u64_pair_put(fmsg, "took_us",
						  ktime_us_delta(command->answered,
								 command->posted));
		devlink_fmsg_obj_nest_end(fmsg);
	}
	devlink_fmsg_arr_pair_nest_end(fmsg);
}

static void mthca_put_events(struct devlink_fmsg *fmsg, const struct mthca_fault_dump *dump)
{
	const struct mthca_history *history = &dump->history;

	devlink_fmsg_arr_pair_nest_start(fmsg, "events");
	for (u32 i = mthca_history_start(history->events); i != history->events; i++) {
		const struct mthca_past_event *event = &history->event[i % MTHCA_HISTORY];

		devlink_fmsg_obj_nest_start(fmsg);
		devlink_fmsg_string_pair_put(fmsg, "event", mthca_event_name(event->type));
		devlink_fmsg_u8_pair_put(fmsg, "subtype", event->subtype);
		devlink_fmsg_u32_pair_put(fmsg, "object", event->object);
		devlink_fmsg_u64_pair_put(fmsg, "before_us",
					  ktime_us_delta(dump->fault.seen, event->seen));
		devlink_fmsg_obj_nest_end(fmsg);
	}
	devlink_fmsg_arr_pair_nest_end(fmsg);
}

static void mthca_put_dump(struct devlink_fmsg *fmsg, const struct mthca_fault_dump *dump)
{
	devlink_fmsg_string_pair_put(fmsg, "note", "kept until cleared; diagnose has later faults");
	mthca_put_fault(fmsg, &dump->fault);
	mthca_put_version(fmsg, dump->fw_version);
	mthca_put_commands(fmsg, dump);
	mthca_put_events(fmsg, dump);
}

static int mthca_health_dump(struct devlink_health_reporter *reporter, struct devlink_fmsg *fmsg,
			     void *context, struct netlink_ext_ack *extack)
{
	struct mthca_card *card = devlink_health_reporter_priv(reporter);
	struct mthca_fault_dump *dump;

	/* devlink keeps a dump until it is cleared, so an empty one would hide the first fault. */
	if (!READ_ONCE(card->fatal.dump.fault.cause)) {
		NL_SET_ERR_MSG_MOD(extack, "The card has had no fault");
		return -ENOENT;
	}

	dump = kmalloc_obj(*dump);
	if (!dump)
		return -ENOMEM;
	spin_lock_irq(&card->fatal.lock);
	*dump = card->fatal.dump;
	spin_unlock_irq(&card->fatal.lock);

	WRITE_ONCE(card->health.dumped, dump->fault.number);
	mthca_put_dump(fmsg, dump);
	kfree(dump);
	return 0;
}

static void mthca_put_fault_log(struct devlink_fmsg *fmsg, struct mthca_card *card)
{
	static const char * const paths[] = {
		[MTHCA_PATH_NONE] = "none",
		[MTHCA_PATH_IN_PLACE] = "in_place",
		[MTHCA_PATH_NEW_DEVICE] = "new_device",
	};
	struct mthca_fault fault = {};

	devlink_fmsg_arr_pair_nest_start(fmsg, "history");
	while (mthca_next_fault(card, &fault)) {
		devlink_fmsg_obj_nest_start(fmsg);
		mthca_put_fault(fmsg, &fault);
		devlink_fmsg_u32_pair_put(fmsg, "repeats", fault.repeats);
		devlink_fmsg_string_pair_put(fmsg, "path", paths[fault.path]);
		if (fault.fallback_reason)
			devlink_fmsg_string_pair_put(fmsg, "reason", fault.fallback_reason);
		if (fault.path != MTHCA_PATH_NONE)
			devlink_fmsg_u64_pair_put(fmsg, "recovery_ms", fault.recovery_ms);
		devlink_fmsg_obj_nest_end(fmsg);
	}
	devlink_fmsg_arr_pair_nest_end(fmsg);
}

/* Takes no lock that a recovery holds, so it answers during one. */
static int mthca_health_diagnose(struct devlink_health_reporter *reporter,
				 struct devlink_fmsg *fmsg, struct netlink_ext_ack *extack)
{
	struct mthca_card *card = devlink_health_reporter_priv(reporter);

	devlink_fmsg_string_pair_put(fmsg, "state", mthca_health_name(card));
	mthca_put_cause(fmsg, READ_ONCE(card->fatal.dump.fault.cause));
	devlink_fmsg_u32_pair_put(fmsg, "strikes", READ_ONCE(card->recovery.reset_count));
	devlink_fmsg_u64_pair_put(fmsg, "recoveries", atomic64_read(&card->totals.recoveries));

	devlink_fmsg_pair_nest_start(fmsg, "faults");
	devlink_fmsg_obj_nest_start(fmsg);
	for (int cause = MTHCA_CAUSE_NONE + 1; cause < MTHCA_NUM_CAUSES; cause++)
		devlink_fmsg_u64_pair_put(fmsg, mthca_causes[cause].name,
					  atomic64_read(&card->totals.faults[cause]));
	devlink_fmsg_obj_nest_end(fmsg);
	devlink_fmsg_pair_nest_end(fmsg);

	mthca_put_fault_log(fmsg, card);
	return 0;
}

static int mthca_health_recover(struct devlink_health_reporter *reporter, void *context,
				struct netlink_ext_ack *extack)
{
	struct mthca_card *card = devlink_health_reporter_priv(reporter);
	int err;

	/*
	 * A context means auto-recovery. That may take many tries, so queue it, to run without
	 * devlink's lock.
	 */
	if (context)
		return mthca_start_recovery(card);

	err = mthca_card_reset_now(card);
	if (err)
		NL_SET_ERR_MSG_MOD(extack, "The card did not start; the kernel log says why");
	return err;
}

static int mthca_health_test(struct devlink_health_reporter *reporter,
			     struct netlink_ext_ack *extack)
{
	int err = mthca_card_test_reset(devlink_health_reporter_priv(reporter));

	if (err)
		NL_SET_ERR_MSG_MOD(extack, "The card is not running");
	return err;
}

static const struct devlink_health_reporter_ops mthca_health_ops = {
	.name = "fw_fatal",
	.diagnose = mthca_health_diagnose,
	.dump = mthca_health_dump,
	.recover = mthca_health_recover,
	.test = mthca_health_test,
};

static struct mthca_card *mthca_from_devlink(struct devlink *devlink)
{
	return devlink_priv(devlink);
}

/*
 * This does the whole reload. An error from reload_up would set reload_failed, which a
 * driver cannot clear when a later retry brings the card back.
 */
static int mthca_reload_down(struct devlink *devlink, bool netns_change,
			     enum devlink_reload_action action, enum devlink_reload_limit limit,
			     struct netlink_ext_ack *extack)
{
	int err;

	if (netns_change) {
		NL_SET_ERR_MSG_MOD(extack, "Move the RDMA device with the rdma tool instead");
		return -EOPNOTSUPP;
	}

	err = mthca_card_reload(mthca_from_devlink(devlink));
	if (err)
		NL_SET_ERR_MSG_MOD(extack, "The card did not start; the kernel log says why");
	return err;
}

static int mthca_reload_up(struct devlink *devlink, enum devlink_reload_action action,
			   enum devlink_reload_limit limit, u32 *performed,
			   struct netlink_ext_ack *extack)
{
	*performed = BIT(DEVLINK_RELOAD_ACTION_DRIVER_REINIT);
	return 0;
}

static int mthca_devlink_info(struct devlink *devlink, struct devlink_info_req *req,
			      struct netlink_ext_ack *extack)
{
	struct mthca_card *card = mthca_from_devlink(devlink);
	char firmware[IB_FW_VERSION_NAME_MAX];
	struct mthca_identity identity;
	int err;

	scoped_guard(spinlock_irq, &card->fatal.lock)
		identity = card->identity;

	err = devlink_info_version_fixed_put(req, DEVLINK_INFO_VERSION_GENERIC_ASIC_ID,
					     card->chip->name);
	if (err || !identity.fw_version)
		return err;

	mthca_fw_version_text(identity.fw_version, firmware);
	err = devlink_info_version_fixed_put(req, DEVLINK_INFO_VERSION_GENERIC_BOARD_ID,
					     identity.board_id);
	if (err)
		return err;
	return devlink_info_version_running_put(req, DEVLINK_INFO_VERSION_GENERIC_FW, firmware);
}

static const struct devlink_ops mthca_devlink_ops = {
	.info_get = mthca_devlink_info,
	.reload_actions = BIT(DEVLINK_RELOAD_ACTION_DRIVER_REINIT),
	.reload_down = mthca_reload_down,
	.reload_up = mthca_reload_up,
};

struct mthca_card *mthca_card_alloc(struct pci_dev *pdev)
{
	struct devlink *devlink = devlink_alloc(&mthca_devlink_ops, sizeof(struct mthca_card),
						&pdev->dev);

	return devlink ? mthca_from_devlink(devlink) : NULL;
}

void mthca_card_free(struct mthca_card *card)
{
	devlink_free(priv_to_devlink(card));
}

int mthca_devlink_register(struct mthca_card *card)
{
	struct devlink *devlink = priv_to_devlink(card);

	card->health.reporter = devlink_health_reporter_create(devlink, &mthca_health_ops, card);
	if (IS_ERR(card->health.reporter))
		return PTR_ERR(card->health.reporter);

	devlink_register(devlink);
	return 0;
}

void mthca_devlink_unregister(struct mthca_card *card)
{
	devlink_unregister(priv_to_devlink(card));
	devlink_health_reporter_destroy(card->health.reporter);
}
