/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How long requests take, alone or beside a steady stream. It prints as costs.h does. */
#ifndef TEST_LATENCY_H
#define TEST_LATENCY_H

/* One round of @count requests, each after a pause of 250 to 750 us. */
void measure_latency(const char *name, void (*request)(void), long count);
/* Until this process ends, a child that has called @open calls @send at each interval. */
void start_stream(void (*open)(void), void (*send)(void), long interval_us);

#endif
