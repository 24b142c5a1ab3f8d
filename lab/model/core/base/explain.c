/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What an error completion means, in the terms of a verbs program. */
#include "base.h"

static const char *meaning(const IhCompletion *completion)
{
    switch (completion->syndrome) {
    case IH_LOCAL_LENGTH_ERROR:
        return completion->is_send
                   ? "the message is too long for its QP, path or opcode"
                   : "the message is longer than the receive's buffers";
    case IH_LOCAL_OPERATION_ERROR:
        return "the work request does not suit the QP";
    case IH_LOCAL_PROTECTION_ERROR:
        return "an lkey does not cover its buffer";
    case IH_BIND_ERROR:
        return "the model has no memory windows";
    case IH_BAD_RESPONSE:
        return "the peer's response does not fit the request";
    case IH_REMOTE_INVALID_REQUEST:
        return "the peer's receive is too short, an atomic is misaligned, or "
               "the QPs disagree on the MTU or on how many reads may be open";
    case IH_REMOTE_ACCESS_ERROR:
        return "the peer refused the rkey, or its QP does not allow the access";
    case IH_REMOTE_OPERATION_ERROR:
        return "the peer could not use its own receive";
    case IH_RETRIES_EXCEEDED:
        return "the peer never answered; check its state, LID, QP number, "
               "P_Key and PSN";
    case IH_RNR_RETRIES_EXCEEDED:
        return "the peer had no receive posted";
    default:
        return NULL;
    }
}

void ih_explain_completion(IhCard *card, const IhCompletion *completion)
{
    const char *text = meaning(completion);

    if (text) {
        ih_explain(card, "failed-request", "a %s of QP %#x failed: %s",
                   completion->is_send ? "send" : "receive", completion->qpn,
                   text);
    }
}
