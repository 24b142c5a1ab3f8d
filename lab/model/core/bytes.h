/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Big-endian fields, addressed as the hardware's layouts give them. */
#ifndef INFINIHOST_BYTES_H
#define INFINIHOST_BYTES_H

#include <stdbool.h>
#include <stdint.h>

#define BIT(n) (UINT64_C(1) << (n))
#define MASK(high, low) ((uint32_t)(BIT((high) + 1) - BIT(low)))

static inline uint16_t get16(const uint8_t *p)
{
    return p[0] << 8 | p[1];
}

static inline uint32_t get32(const uint8_t *p)
{
    return (uint32_t)get16(p) << 16 | get16(p + 2);
}

static inline uint64_t get64(const uint8_t *p)
{
    return (uint64_t)get32(p) << 32 | get32(p + 4);
}

static inline void put16(uint8_t *p, uint16_t value)
{
    p[0] = value >> 8;
    p[1] = value;
}

static inline void put32(uint8_t *p, uint32_t value)
{
    put16(p, value >> 16);
    put16(p + 2, value);
}

static inline void put64(uint8_t *p, uint64_t value)
{
    put32(p, value >> 32);
    put32(p + 4, value);
}

static inline uint32_t bits(uint32_t word, unsigned high, unsigned low)
{
    return (word & MASK(high, low)) >> low;
}

static inline uint32_t get_bits(const uint8_t *p, unsigned high, unsigned low)
{
    return bits(get32(p), high, low);
}

static inline bool get_bit(const uint8_t *p, unsigned bit)
{
    return get_bits(p, bit, bit);
}

static inline void put_bits(uint8_t *p, unsigned high, unsigned low,
                            uint32_t value)
{
    uint32_t mask = MASK(high, low);

    put32(p, (get32(p) & ~mask) | (value << low & mask));
}

static inline bool is_power_of_two(uint64_t value)
{
    return value && !(value & (value - 1));
}

/* Whether [addr, addr + len) lies in [base, base + size), without wrapping. */
static inline bool range_within(uint64_t addr, uint64_t len, uint64_t base,
                                uint64_t size)
{
    return addr >= base && addr - base <= size && len <= size - (addr - base);
}

#endif
