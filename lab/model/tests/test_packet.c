/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The wire format. */
#include <zlib.h>

#include "test.h"

static const IhPacket write_packet = {
    .vl = 2, .sl = 3, .dlid = 0x1122, .slid = 0x3344,
    .service = IH_RC, .operation = IH_WRITE_ONLY_IMMEDIATE,
    .solicited = true, .ack_request = true, .pkey = 0x8001,
    .dest_qp = 0xabcdef, .psn = 0x123456,
    .va = 0x0102030405060708, .rkey = 0xa1a2a3a4, .dma_length = 5,
    .immediate = 0xb1b2b3b4, .payload = (const uint8_t *)"hello", .length = 5,
};

static const uint8_t write_frame[] = {
    0x20, 0x32, 0x11, 0x22, 0x00, 0x0d, 0x33, 0x44, /* LRH */
    0x0b, 0xb0, 0x80, 0x01, 0x00, 0xab, 0xcd, 0xef, 0x80, 0x12, 0x34, 0x56,
    1, 2, 3, 4, 5, 6, 7, 8, 0xa1, 0xa2, 0xa3, 0xa4, 0, 0, 0, 5, /* RETH */
    0xb1, 0xb2, 0xb3, 0xb4, 'h', 'e', 'l', 'l', 'o', 0, 0, 0, 0, 0, 0, 0,
};

static void test_layout(void)
{
    uint8_t frame[IH_MAX_FRAME];
    size_t len = ih_packet_encode(&write_packet, frame);
    IhPacket decoded;

    g_assert_cmpmem(frame, len, write_frame, sizeof(write_frame));
    g_assert_true(ih_packet_decode(&decoded, write_frame, sizeof(write_frame)));
    memset(frame, 0xee, sizeof(frame));
    len = ih_packet_encode(&decoded, frame);
    g_assert_cmpmem(frame, len, write_frame, sizeof(write_frame));
}

static void test_ieth(void)
{
    uint8_t frame[IH_MAX_FRAME];
    IhPacket packet = write_packet;
    size_t len;

    packet.operation = IH_SEND_ONLY_INVALIDATE;
    len = ih_packet_encode(&packet, frame);
    g_assert_cmphex(frame[8], ==, 0x17);
    g_assert_cmpmem(frame + 20, 9, "\xa1\xa2\xa3\xa4hello", 9);
    frame[8] = 0x16;
    g_assert_true(ih_packet_decode(&packet, frame, len));
    g_assert_cmphex(packet.rkey, ==, 0xa1a2a3a4);
    g_assert_cmpuint(packet.length, ==, 5);
}

static void test_truncation(void)
{
    /* Short of its headers, even with a length field that agrees. */
    for (size_t len = 0; len < 44; len++) {
        g_autofree uint8_t *frame = g_memdup2(write_frame, len);
        IhPacket packet;

        if (len >= 6) {
            put16(frame + 4, len / 4);
        }
        g_assert_false(ih_packet_decode(&packet, frame, len));
    }
}

static uint32_t icrc_of(IhPacket packet, uint16_t *vcrc)
{
    uint8_t frame[IH_MAX_FRAME];
    size_t len = ih_packet_encode(&packet, frame);

    ih_packet_seal(frame, len);
    *vcrc = get16(frame + len);
    return get32(frame + len - 4);
}

static void test_crcs(void)
{
    IhPacket packet = write_packet;
    uint8_t frame[IH_MAX_FRAME];
    size_t len = ih_packet_encode(&packet, frame);
    uint16_t vcrc, other_vcrc;
    uint32_t icrc = icrc_of(packet, &vcrc);

    /* A correct CRC-32, appended in the right order, leaves this residue. */
    ih_packet_seal(frame, len);
    frame[0] |= 0xf0;
    frame[12] = 0xff;
    g_assert_cmphex(crc32(0, frame, len), ==, 0x2144df1c);

    packet.vl++;
    g_assert_cmphex(icrc_of(packet, &other_vcrc), ==, icrc);
    g_assert_cmphex(other_vcrc, !=, vcrc);
    packet.dlid++;
    g_assert_cmphex(icrc_of(packet, &vcrc), !=, icrc);

    packet.has_grh = true;
    icrc = icrc_of(packet, &vcrc);
    packet.dlid++;
    packet.grh[7]++; /* the hop limit */
    g_assert_cmphex(icrc_of(packet, &vcrc), ==, icrc);
}

void add_packet_tests(void)
{
    g_test_add_func("/packet/layout", test_layout);
    g_test_add_func("/packet/ieth", test_ieth);
    g_test_add_func("/packet/truncation", test_truncation);
    g_test_add_func("/packet/crcs", test_crcs);
}
