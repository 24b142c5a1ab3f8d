/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finding what a number names. */
#include "base.h"

IhPort *ih_port(IhCard *card, unsigned number)
{
    return number && number <= card->chip->ports ? &card->ports[number - 1]
                                                 : NULL;
}

IhEq *ih_eq_find(IhCard *card, uint32_t number)
{
    return number < IH_MAX_EQS ? card->events.eqs[number] : NULL;
}

uint32_t ih_cq_index(const IhCard *card, uint32_t number)
{
    return number & IH_24_BITS & (card->hca.tables[IH_TABLE_CQC].entries - 1);
}

IhCq *ih_cq_find(IhCard *card, uint32_t number)
{
    IhCq *cq = ih_lookup(card->cqs, ih_cq_index(card, number));

    return cq && cq->number == number ? cq : NULL;
}

uint32_t ih_qp_index(const IhCard *card, uint32_t number)
{
    return number & IH_24_BITS & (card->hca.tables[IH_TABLE_QPC].entries - 1);
}

IhQp *ih_qp_find(IhCard *card, uint32_t number)
{
    IhQp *qp = ih_lookup(card->qps, ih_qp_index(card, number));

    return qp && qp->number == number ? qp : NULL;
}

int ih_qp_special_number(const IhCard *card, uint32_t number)
{
    for (int kind = 0; kind < 2; kind++) {
        if (card->hca.special_qpn[kind] &&
            card->hca.special_qpn[kind] == (number & ~1u)) {
            return kind;
        }
    }
    return -1;
}

bool ih_uar_is_valid(const IhCard *card, uint32_t uar)
{
    return uar >= IH_RESERVED_UARS &&
           uar < card->hca.tables[IH_TABLE_UAR_SCRATCH].entries &&
           uar < (uint32_t)IH_UAR_SIZE >> card->hca.log_uar_page;
}
