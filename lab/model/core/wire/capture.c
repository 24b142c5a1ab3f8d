/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Packet captures: pcap, with each packet in an ERF record, which is how
 * Wireshark takes InfiniBand.
 */
#include <string.h>

#include "../bytes.h"
#include "packet.h"

#define PCAP_MAGIC_NANOSECONDS 0xa1b23c4d
#define PCAP_LINK_ERF 197
#define PCAP_HEADER_SIZE 24
#define PCAP_RECORD_SIZE 16
#define ERF_HEADER_SIZE 16
#define ERF_TYPE_INFINIBAND 21
#define ERF_VARYING_LENGTH 0x04
#define NANOSECONDS 1000000000

void ih_capture_header(GByteArray *out)
{
    uint8_t header[PCAP_HEADER_SIZE] = { 0 };

    put32(header, PCAP_MAGIC_NANOSECONDS);
    put16(header + 4, 2); /* version 2.4 */
    put16(header + 6, 4);
    put32(header + 16, UINT16_MAX); /* longest record */
    put32(header + 20, PCAP_LINK_ERF);
    g_byte_array_append(out, header, sizeof(header));
}

void ih_capture_packet(GByteArray *out, int64_t when, unsigned interface,
                       const uint8_t *data, size_t len)
{
    uint8_t record[PCAP_RECORD_SIZE + ERF_HEADER_SIZE + IH_MAX_FRAME +
                   IH_VCRC_SIZE];
    uint8_t *erf = record + PCAP_RECORD_SIZE;
    uint64_t seconds = when / NANOSECONDS, fraction = when % NANOSECONDS;
    uint64_t erf_time = seconds << 32 | (fraction << 32) / NANOSECONDS;
    size_t wire_length = len + IH_VCRC_SIZE;
    size_t erf_length = ERF_HEADER_SIZE + wire_length;
    IhPacket packet;

    if (!ih_packet_decode(&packet, data, len)) {
        return;
    }
    put32(record, seconds);
    put32(record + 4, fraction);
    put32(record + 8, erf_length);
    put32(record + 12, erf_length);

    put64(erf, GUINT64_SWAP_LE_BE(erf_time));
    erf[8] = ERF_TYPE_INFINIBAND;
    erf[9] = ERF_VARYING_LENGTH | interface % 4;
    put16(erf + 10, erf_length);
    put16(erf + 12, 0); /* records lost */
    put16(erf + 14, wire_length);

    memcpy(erf + ERF_HEADER_SIZE, data, len);
    ih_packet_seal(erf + ERF_HEADER_SIZE, len);
    g_byte_array_append(out, record, PCAP_RECORD_SIZE + erf_length);
}
