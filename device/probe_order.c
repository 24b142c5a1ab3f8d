// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/**
 * DOC: The order of names
 *
 * Cards are probed side by side, since each spends a second in its reset. Yet
 * mthca0 must be the first on the bus, so a card waits to register until those
 * before it are done. All have joined the list long before any reset ends.
 * Only probing uses the list: a recovery waits for no other card.
 */

#include "device/device.h"

static DEFINE_SPINLOCK(mthca_probing_lock);
static DECLARE_WAIT_QUEUE_HEAD(mthca_probe_ended);
static LIST_HEAD(mthca_probing);

static u64 mthca_bus_position(const struct mthca_card *card)
{
	return (u64)pci_domain_nr(card->pdev->bus) << 16 | pci_dev_id(card->pdev);
}

void mthca_order_join(struct mthca_card *card)
{
	spin_lock(&mthca_probing_lock);
	list_add(&card->probing, &mthca_probing);
	spin_unlock(&mthca_probing_lock);
}

void mthca_order_leave(struct mthca_card *card)
{
	spin_lock(&mthca_probing_lock);
	list_del(&card->probing);
	spin_unlock(&mthca_probing_lock);
	wake_up_all(&mthca_probe_ended);
}

static bool mthca_earlier_card_is_probing(const struct mthca_card *card)
{
	bool probing = false, preceded = false;
	const struct mthca_card *other;

	spin_lock(&mthca_probing_lock);
	list_for_each_entry(other, &mthca_probing, probing) {
		probing |= other == card;
		preceded |= mthca_bus_position(other) < mthca_bus_position(card);
	}
	spin_unlock(&mthca_probing_lock);
	return probing && preceded;
}

/* Waits in TASK_IDLE, since an earlier card's probe may outlast the hung task timeout. */
int mthca_order_wait(struct mthca_dev *dev)
{
	wait_event_idle(mthca_probe_ended, !mthca_earlier_card_is_probing(dev->card));
	return 0;
}
