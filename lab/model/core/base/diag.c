/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The transport error counters that DIAG_RPRT reports. The offsets are the
 * vendor's. Each has 32 bits and wraps; a reset or CLOSE_HCA clears them.
 */
#include "base.h"

/* The responder's counter of each pair comes first, the requester's next. */
#define ERROR_COMPLETIONS 0x20
#define REQUESTER 4

static void count_at(IhCard *card, unsigned offset)
{
    uint8_t *counter = card->hca.diag + offset;

    put32(counter, get32(counter) + 1);
}

void ih_diag_count(IhCard *card, IhDiagCounter counter)
{
    count_at(card, counter);
}

void ih_diag_count_completion(IhCard *card, const IhCompletion *completion)
{
    static const struct {
        IhSyndrome syndrome;
        uint8_t pair;
    } causes[] = {
        { IH_LOCAL_LENGTH_ERROR, 0x00 },
        { IH_LOCAL_OPERATION_ERROR, 0x08 },
        { IH_LOCAL_PROTECTION_ERROR, 0x18 },
        { IH_BIND_ERROR, 0x28 },
        { IH_BAD_RESPONSE, 0x30 },
        { IH_REMOTE_INVALID_REQUEST, 0x40 },
        { IH_REMOTE_ACCESS_ERROR, 0x48 },
        { IH_REMOTE_OPERATION_ERROR, 0x50 },
        { IH_RETRIES_EXCEEDED, 0x58 },
        { IH_RNR_RETRIES_EXCEEDED, 0x60 },
    };
    unsigned side = completion->is_send ? REQUESTER : 0;

    if (!completion->syndrome) {
        return;
    }
    count_at(card, ERROR_COMPLETIONS + side);
    for (size_t i = 0; i < G_N_ELEMENTS(causes); i++) {
        if (causes[i].syndrome == completion->syndrome) {
            count_at(card, causes[i].pair + side);
        }
    }
}

void ih_diag_count_response(IhCard *card, uint8_t aeth_syndrome)
{
    switch (aeth_syndrome) {
    case IH_AETH_INVALID_REQUEST:
        count_at(card, 0x48);
        break;
    case IH_AETH_ACCESS_ERROR:
        count_at(card, 0x50);
        break;
    case IH_AETH_OPERATION_ERROR:
        count_at(card, 0x58);
        break;
    }
}
