/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A card as sysfs shows it. Cards count from 0. Any failure ends the case. */
#ifndef TEST_DEVICE_H
#define TEST_DEVICE_H

#include <infiniband/verbs.h>
#include <stdint.h>

/* The driver forgives one reset for each ten seconds of service. */
#define FORGIVING_SECONDS 11

struct ibv_device *device_find(int card);
/* Open the card's first node of a class, such as "verbs" or "mad". */
int device_open_node(int card, const char *class);
/* A number that changes with each recovery or registration; 0 while it is not registered. */
uint64_t device_incarnation(int card);
/* Wait until that number has changed, and the card's ports are open. */
void device_await_return(int card, uint64_t old_incarnation);
/* Wait until a subnet manager has made port 1 of both cards ACTIVE. */
void device_await_subnet(void);
const char *device_pci_address(int card);

/* The number in a file of sysfs or the like, or after this label in it. */
long read_number(const char *path, const char *label);
void write_text(const char *path, const char *text);

#endif
