// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The chip reset. It wipes configuration space too, and on an MT23108 also
 * that of the PCI-X bridge inside the chip.
 */

#include <linux/delay.h>
#include <linux/iopoll.h>

#include "base/base.h"

/* An access this soon after the reset ends in a master abort, which some hosts do not survive. */
#define MTHCA_RESET_QUIET_MSECS	1000
#define MTHCA_RESET_POLL_USECS	(100 * USEC_PER_MSEC)
#define MTHCA_RESET_LOCK_USECS	(500 * USEC_PER_MSEC)
#define MTHCA_RESET_MAX_USECS	(10 * USEC_PER_SEC)

/* In a bridge's PCI-X capability. The PCI core does not save these. */
#define MTHCA_PCIX_SPLIT_CONTROL	8

static int mthca_split_control(const struct mthca_saved_config *config)
{
	int capability = pci_find_capability(config->pdev, PCI_CAP_ID_PCIX);

	return capability && pci_is_bridge(config->pdev) ?
	       capability + MTHCA_PCIX_SPLIT_CONTROL : 0;
}

static bool mthca_config_is_readable(struct pci_dev *pdev)
{
	u32 id;

	pci_read_config_dword(pdev, PCI_VENDOR_ID, &id);
	return !PCI_POSSIBLE_ERROR(id);
}

static bool mthca_is_configured(struct pci_dev *pdev)
{
	u16 command;

	pci_read_config_word(pdev, PCI_COMMAND, &command);
	return !PCI_POSSIBLE_ERROR(command) && command & PCI_COMMAND_MEMORY;
}

/* Keeps a private copy, because a restore or a suspend consumes the PCI core's saved state. */
static int mthca_save_config(struct mthca_saved_config *config)
{
	struct pci_saved_state *state;
	int split, err;

	if (!config->pdev)
		return 0;

	err = pci_save_state(config->pdev);
	if (err)
		return err;
	state = pci_store_saved_state(config->pdev);
	if (!state)
		return -ENOMEM;
	kfree(config->state);
	config->state = state;

	split = mthca_split_control(config);
	for (int i = 0; split && i < ARRAY_SIZE(config->split_control); i++)
		pci_read_config_dword(config->pdev, split + i * sizeof(u32),
				      &config->split_control[i]);
	return 0;
}

static void mthca_restore_config(struct mthca_saved_config *config)
{
	int split;

	if (!config->pdev || !mthca_config_is_readable(config->pdev))
		return;

	split = mthca_split_control(config);
	for (int i = 0; split && i < ARRAY_SIZE(config->split_control); i++)
		pci_write_config_dword(config->pdev, split + i * sizeof(u32),
				       config->split_control[i]);

	if (!pci_load_saved_state(config->pdev, config->state))
		pci_restore_state(config->pdev);
}

static int mthca_save_all(struct mthca_card *card)
{
	int err = mthca_save_config(&card->bridge_config);

	if (err)
		return err;
	return mthca_save_config(&card->config);
}

static bool mthca_restore_all(struct mthca_card *card)
{
	mthca_restore_config(&card->bridge_config);
	mthca_restore_config(&card->config);
	return mthca_is_configured(card->pdev);
}

static bool mthca_reset_wait_is_over(struct mthca_card *card)
{
	return mthca_config_is_readable(card->bridge_config.pdev ?: card->pdev) ||
	       pci_channel_offline(card->pdev);
}

/* Returns what went wrong, if anything. */
static const char *mthca_write_reset(struct mthca_card *card)
{
	bool over;

	writel(swab32(1), card->regs + MTHCA_REG_RESET);
	msleep(MTHCA_RESET_QUIET_MSECS);
	read_poll_timeout(mthca_reset_wait_is_over, over, over, MTHCA_RESET_POLL_USECS,
			  MTHCA_RESET_MAX_USECS, false, card);

	/*
	 * A reset clears the command register. If it has not, a card that was not shut down in
	 * order may still hold addresses of freed memory, and must not get its DMA back. Other
	 * cards skip this check, because a hypervisor that emulates the register could make it
	 * fail.
	 */
	if (card->needs_reset && mthca_is_configured(card->pdev))
		return "The card ignored the reset";
	return mthca_restore_all(card) ? NULL : "PCI device did not come back after reset";
}

static int mthca_reset_locked(struct mthca_card *card)
{
	struct pci_dev *pdev = card->pdev;
	const char *failure;

	/*
	 * Save the configuration again, in case an administrator has changed it; if that
	 * fails, the previous copy is used. A card that has lost its configuration needs its
	 * BARs back before it can decode the write to the reset register.
	 */
	if (mthca_is_configured(pdev)) {
		mthca_save_all(card);
	} else if (!mthca_restore_all(card)) {
		mthca_card_err(card, "The card does not answer in configuration space.\n");
		return -ENODEV;
	}

	failure = mthca_write_reset(card);
	if (failure) {
		mthca_card_err(card, "%s, aborting.\n", failure);
		return -ENODEV;
	}

	card->needs_reset = false;
	return 0;
}

/**
 * mthca_reset() - reset the chip and restore its configuration space
 * @card: the card
 *
 * Takes over a second. Bus mastering must be off, and stays off.
 *
 * Return: 0, -ENODEV if the card does not come back, or -EBUSY if the PCI core is
 * resetting it.
 */
int mthca_reset(struct mthca_card *card)
{
	bool locked;
	int err;

	/*
	 * The PCI core holds the configuration lock during its own reset. After reset_done it
	 * is about to drop the lock, so wait a little. In reset_prepare it waits for the
	 * card's mutex, which our caller holds, so do not block.
	 */
	if (read_poll_timeout(pci_cfg_access_trylock, locked, locked, USEC_PER_MSEC,
			      MTHCA_RESET_LOCK_USECS, false, card->pdev))
		return -EBUSY;
	err = mthca_reset_locked(card);
	pci_cfg_access_unlock(card->pdev);
	return err;
}

static struct pci_dev *mthca_find_bridge(struct pci_dev *pdev)
{
	struct pci_dev *bridge = pdev->bus->self;

	if (bridge && bridge->vendor == pdev->vendor && bridge->device == pdev->device + 2)
		return bridge;

	dev_warn(&pdev->dev, "No bridge found for %s\n", pci_name(pdev));
	return NULL;
}

int mthca_reset_init(struct mthca_card *card)
{
	int err;

	card->config.pdev = card->pdev;
	if (card->chip->has_bridge)
		card->bridge_config.pdev = mthca_find_bridge(card->pdev);

	err = mthca_save_all(card);
	if (err)
		mthca_reset_cleanup(card);
	return err;
}

void mthca_reset_cleanup(struct mthca_card *card)
{
	kfree(card->config.state);
	kfree(card->bridge_config.state);
}
