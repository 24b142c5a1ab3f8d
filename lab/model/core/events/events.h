/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Completion queues, event queues and interrupts. */
#ifndef INFINIHOST_EVENTS_H
#define INFINIHOST_EVENTS_H

#include "../state/card.h"

/* cq.c */
IhHandler ih_cmd_sw2hw_cq, ih_cmd_hw2sw_cq, ih_cmd_query_cq, ih_cmd_resize_cq;
void ih_cq_drop_all(IhCard *card);
/* False if the CQ is, or has just become, unusable. */
bool ih_cq_push(IhCard *card, IhCq *cq, const IhCompletion *completion);
void ih_cq_fail(IhCard *card, IhCq *cq, IhRingStatus status);
void ih_cq_doorbell(IhCard *card, uint32_t uar, uint32_t word0, uint32_t word1);

/* eq.c */
IhHandler ih_cmd_sw2hw_eq, ih_cmd_hw2sw_eq, ih_cmd_query_eq, ih_cmd_map_eq;
unsigned ih_eq_count(const IhCard *card);
void ih_eq_drop_all(IhCard *card);
uint32_t ih_eq_room(const IhEq *eq);
void ih_eq_post(IhCard *card, IhEq *eq, const IhEvent *event);
void ih_eq_overflow(IhCard *card, IhEq *eq);
/* Posts to the EQ that the event's type is mapped to, if there is one. */
void ih_event(IhCard *card, const IhEvent *event);
void ih_object_event(IhCard *card, IhEventType type, uint32_t number);
void ih_eq_doorbell(IhCard *card, uint32_t uar, uint32_t word0, uint32_t word1);
void ih_eq_arm_mask(IhCard *card, uint64_t mask);
void ih_eq_write_consumer(IhCard *card, unsigned number, uint32_t count);

/* interrupt.c */
void ih_eq_interrupt(IhCard *card, IhEq *eq);
void ih_interrupts_run(IhCard *card);
void ih_interrupt_lower_pin(IhCard *card);
void ih_clear_interrupt(IhCard *card, uint64_t pins);

/* ring.c */
bool ih_ring_is_writable(IhCard *card, const IhRing *ring);
/* False if software has not handed the slot back. */
bool ih_ring_slot_is_free(IhCard *card, const IhRing *ring, uint32_t count);
bool ih_ring_write(IhCard *card, const IhRing *ring, uint32_t count,
                   uint8_t entry[IH_RING_ENTRY]);

#endif
