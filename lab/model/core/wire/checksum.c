/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The checksums of an IPv4 packet in an IPoIB datagram. */
#include "checksum.h"

#include "../bytes.h"

#define IPOIB_HEADER 4
#define TYPE_IPV4 0x0800
#define MIN_IP_HEADER 20
#define IP_CHECKSUM 10
#define PROTOCOL_TCP 6
#define PROTOCOL_UDP 17

typedef struct Layout {
    size_t ip_header, l4_length;
    size_t l4_checksum; /* its offset in the datagram; 0 if there is none */
} Layout;

static uint16_t add_words(uint32_t sum, const uint8_t *data, size_t len)
{
    for (size_t i = 0; i < len; i++) {
        sum += i % 2 ? data[i] : data[i] << 8;
    }
    while (sum >> 16) {
        sum = (sum >> 16) + (sum & 0xffff);
    }
    return sum;
}

static bool parse(const uint8_t *datagram, size_t len, Layout *layout)
{
    const uint8_t *ip = datagram + IPOIB_HEADER;
    size_t total, field;

    if (len < IPOIB_HEADER + MIN_IP_HEADER || get16(datagram) != TYPE_IPV4 ||
        get_bits(ip, 31, 28) != 4) {
        return false;
    }
    *layout = (Layout) { .ip_header = 4 * get_bits(ip, 27, 24) };
    total = get16(ip + 2);
    if (layout->ip_header < MIN_IP_HEADER || total < layout->ip_header ||
        total > len - IPOIB_HEADER) {
        return false;
    }
    layout->l4_length = total - layout->ip_header;

    field = ip[9] == PROTOCOL_TCP ? 16 : ip[9] == PROTOCOL_UDP ? 6 : 0;
    /* Bits 13:0 are set in every fragment. */
    if (field && field + 2 <= layout->l4_length && !get_bits(ip + 4, 13, 0)) {
        layout->l4_checksum = IPOIB_HEADER + layout->ip_header + field;
    }
    return true;
}

static uint16_t l4_sum(const uint8_t *ip, const Layout *layout,
                       bool pseudo_header)
{
    uint16_t sum =
        pseudo_header ? add_words(ip[9] + layout->l4_length, ip + 12, 8) : 0;

    return add_words(sum, ip + layout->ip_header, layout->l4_length);
}

void ih_checksum_fill_ip(uint8_t *datagram, size_t len)
{
    uint8_t *ip = datagram + IPOIB_HEADER;
    Layout layout;

    if (parse(datagram, len, &layout)) {
        put16(ip + IP_CHECKSUM, 0);
        put16(ip + IP_CHECKSUM, ~add_words(0, ip, layout.ip_header));
    }
}

void ih_checksum_fill_l4(uint8_t *datagram, size_t len, bool pseudo_header)
{
    const uint8_t *ip = datagram + IPOIB_HEADER;
    uint16_t checksum;
    Layout layout;

    if (!parse(datagram, len, &layout) || !layout.l4_checksum) {
        return;
    }
    /* Otherwise software has left the pseudo-header's sum in the field. */
    if (pseudo_header) {
        put16(datagram + layout.l4_checksum, 0);
    }
    checksum = ~l4_sum(ip, &layout, pseudo_header);
    put16(datagram + layout.l4_checksum,
          !checksum && ip[9] == PROTOCOL_UDP ? 0xffff : checksum);
}

bool ih_checksum_verify(const uint8_t *datagram, size_t len, bool pseudo_header,
                        uint16_t *sum)
{
    const uint8_t *ip = datagram + IPOIB_HEADER;
    Layout layout;

    if (!parse(datagram, len, &layout) || !layout.l4_checksum ||
        add_words(0, ip, layout.ip_header) != 0xffff) {
        return false;
    }
    *sum = l4_sum(ip, &layout, pseudo_header);
    return true;
}
