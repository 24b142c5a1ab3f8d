/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The checksums of an IPv4 packet in an IPoIB datagram. */
#ifndef INFINIHOST_CHECKSUM_H
#define INFINIHOST_CHECKSUM_H

#include "../infinihost.h"

/* Each leaves alone a datagram that has no such checksum. */
void ih_checksum_fill_ip(uint8_t *datagram, size_t len);
void ih_checksum_fill_l4(uint8_t *datagram, size_t len, bool pseudo_header);

/*
 * Returns false unless the datagram is whole TCP or UDP under a sound IP
 * header. With the pseudo-header, the @sum of an undamaged one is all ones.
 */
bool ih_checksum_verify(const uint8_t *datagram, size_t len, bool pseudo_header,
                        uint16_t *sum);

#endif
