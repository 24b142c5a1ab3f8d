// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The card as a devlink instance: info and reload. */

#include <net/devlink.h>

#include "base/base.h"
#include "device/device.h"
#include "firmware/firmware.h"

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
