/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The times that no datasheet fixes: their defaults and their ranges. */
#include "time.h"

#define DDR_TRAINING_MS 3000

/* Each in the unit of its key. */
static const struct {
    int64_t unit;
    uint32_t usual, least, most;
} delays[IH_DELAY_COUNT] = {
    [IH_DELAY_COMMAND] = { IH_MICROSECOND, 50, 10, 500 },
    [IH_DELAY_SYNC] = { IH_MICROSECOND, 100, 20, 1000 },
    [IH_DELAY_LINK] = { IH_MILLISECOND, 500, 100, 8000 },
    [IH_DELAY_READ] = { 1, 1000, 500, 2000 },
    [IH_DELAY_INTERRUPT] = { 1, 1000, 200, 5000 },
    [IH_DELAY_WQE] = { 1, 0 /* the chip's */, 500, 3000 },
    [IH_DELAY_BUS] = { 1, 300, 200, 1000 },
    [IH_DELAY_SWITCH] = { 1, 200, 100, 500 },
};

int64_t ih_scaled(const IhCard *card, int64_t ns)
{
    return (ns * card->config.time_scale + 99) / 100;
}

static int64_t choose(IhCard *card, IhDelay delay, uint32_t usual)
{
    int64_t unit = delays[delay].unit;

    if (card->config.delays[delay] != IH_UNSET) {
        return card->config.delays[delay] * unit;
    }
    if (card->config.timing == IH_TIMING_RANDOM) {
        return unit * g_rand_int_range(card->times.draws[delay],
                                       delays[delay].least,
                                       delays[delay].most + 1);
    }
    return ih_is_paced(card) ? usual * unit : 0;
}

int64_t ih_delay(IhCard *card, IhDelay delay)
{
    return ih_scaled(card, choose(card, delay,
                                  delays[delay].usual ?: card->chip->wqe_ns));
}

int64_t ih_link_delay(IhCard *card, uint8_t speed)
{
    return choose(card, IH_DELAY_LINK,
                  speed == IH_SPEED_DDR ? DDR_TRAINING_MS
                                        : delays[IH_DELAY_LINK].usual);
}

void ih_charge_read(IhCard *card)
{
    int64_t price = ih_delay(card, IH_DELAY_READ);

    if (!price && card->config.delays[IH_DELAY_READ] == IH_UNSET) {
        card->stats.unpaid_read_ns += delays[IH_DELAY_READ].usual;
    } else if (!card->host->stall(card->opaque, price)) {
        card->stats.unpaid_read_ns += price;
    }
}
