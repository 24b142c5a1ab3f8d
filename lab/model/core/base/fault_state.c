/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which faults are in force, for the parts that they affect. */
#include "base.h"

bool ih_fault_active(const IhCard *card, IhFaultKind kind)
{
    return card->faults[kind].state == IH_FAULT_ACTIVE;
}

static bool only_aborts_reads(const IhCard *card)
{
    return card->faults[IH_FAULT_GONE].options.reads != IH_UNSET;
}

bool ih_fault_card_is_gone(const IhCard *card)
{
    return ih_fault_active(card, IH_FAULT_REMOVE) ||
           (ih_fault_active(card, IH_FAULT_GONE) && !only_aborts_reads(card));
}

bool ih_fault_use(IhCard *card, IhFaultKind kind)
{
    IhFault *fault = &card->faults[kind];

    if (!ih_fault_active(card, kind)) {
        return false;
    }
    if (fault->uses_left != IH_ALL && !--fault->uses_left) {
        fault->state = IH_FAULT_SPENT;
    }
    return true;
}

bool ih_fault_aborts_read(IhCard *card)
{
    return ih_fault_card_is_gone(card) || ih_fault_use(card, IH_FAULT_GONE);
}
