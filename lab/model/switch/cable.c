/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Putting a frame on a cable. Those for a switch queue, so nothing recurses. */
#include "switch.h"

IhSignal ih_cable_limit(IhSignal signal, unsigned limits)
{
    if (limits & IH_ONLY_1X) {
        signal.widths &= IH_WIDTH_1X;
    }
    if (limits & IH_ONLY_SDR) {
        signal.ddr = 0;
    }
    return signal;
}

bool ih_cable_send(IhFabric *fabric, IhEnd to, IhFrameKind kind,
                   const uint8_t *data, size_t len)
{
    IhTransit *transit;

    if (!to.port) {
        return true;
    }
    if (!to.sw) {
        return fabric->host->transmit(fabric->opaque, to.card, kind, to.port,
                                      data, len);
    }
    transit = g_malloc(sizeof(*transit) + len);
    *transit = (IhTransit) { to, kind, len };
    memcpy(transit->data, data, len);
    g_queue_push_tail(&fabric->in_transit, transit);
    return true;
}
