// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Random MADs from mthca0 to itself and, if it has a link, to mthca1. They
 * change the ports' settings at will, so reset the cards afterwards.
 */

#include <err.h>
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/device.h"
#include "lib/dice.h"
#include "lib/mad.h"

#define THREADS 4
#define TIMEOUT_MS 200
#define M_KEY 0x1122334455667788
#define GSI_QKEY 0x80010000
#define COMMON_HEADER_BYTES 24
#define PORT_SELECT_BYTE 1

enum verdict { ANSWERED, REJECTED, IGNORED, VERDICTS };

static struct route {
	const char *name;
	uint8_t class;
	int card;
	unsigned int count[VERDICTS];
} routes[] = {
	{ "local_smp", UMAD_CLASS_SUBN_DIRECTED_ROUTE, .card = 0 },
	{ "routed_smp", UMAD_CLASS_SUBN_LID_ROUTED, .card = 0 },
	{ "performance", UMAD_CLASS_PERF_MGMT, .card = 0 },
	{ "vendor", UMAD_CLASS_VENDOR_RANGE1_START, .card = 0 },
	{ "peer_directed_smp", UMAD_CLASS_SUBN_DIRECTED_ROUTE, .card = 1 },
	{ "peer_routed_smp", UMAD_CLASS_SUBN_LID_ROUTED, .card = 1 },
	{ "peer_performance", UMAD_CLASS_PERF_MGMT, .card = 1 },
	{ "peer_vendor", UMAD_CLASS_VENDOR_RANGE1_START, .card = 1 },
};

static uint32_t seed, route_count, calls;

static bool is_smp(const struct route *route)
{
	return route->class == UMAD_CLASS_SUBN_LID_ROUTED ||
	       route->class == UMAD_CLASS_SUBN_DIRECTED_ROUTE;
}

static uint16_t some_attribute(const struct route *route)
{
	static const uint16_t of_smps[] = {
		UMAD_SM_ATTR_NODE_DESC, UMAD_SM_ATTR_NODE_INFO, UMAD_SM_ATTR_GUID_INFO,
		UMAD_SM_ATTR_PORT_INFO, UMAD_SM_ATTR_PORT_INFO, UMAD_SM_ATTR_PKEY_TABLE,
		UMAD_SM_ATTR_SLVL_TABLE, UMAD_SM_ATTR_VL_ARB_TABLE, UMAD_SM_ATTR_SM_INFO,
		UMAD_SM_ATTR_LED_INFO, UMAD_ATTR_NOTICE, UMAD_SM_ATTR_VENDOR_MASK,
	};
	/* ClassPortInfo, PortSamplesControl, PortCounters and PortCountersExtended. */
	static const uint16_t of_others[] = { 0x01, 0x10, 0x12, 0x12, 0x1d };

	return is_smp(route) ? PICK(of_smps) : PICK(of_others);
}

static struct mad well_formed_get(const struct mad_port *port, const struct route *route)
{
	struct mad mad = mad_local_smp(port, UMAD_METHOD_GET, some_attribute(route));
	char lid[64];

	mad.address.timeout_ms = TIMEOUT_MS;
	mad.smp.mgmt_class = route->class;
	mad.smp.mkey = htobe64(one_in(8) ? 0 : M_KEY);
	if (route->class == UMAD_CLASS_SUBN_DIRECTED_ROUTE) {
		mad.smp.hop_cnt = route->card;
		mad.smp.initial_path[1] = 1;
		return mad;
	}

	snprintf(lid, sizeof(lid), "/sys/class/infiniband/mthca%d/ports/1/lid", route->card);
	mad.address.lid = htobe16(read_number(lid, ""));
	if (!is_smp(route)) {
		mad.address.id = port->agent[1];
		mad.address.qpn = htobe32(1);
		mad.address.qkey = htobe32(GSI_QKEY);
		mad.address.grh_present = one_in(8);
		mad.smp.data[PORT_SELECT_BYTE] = 1;
	}
	if (route->class == UMAD_CLASS_VENDOR_RANGE1_START)
		mad.smp.mgmt_class += below(3);
	return mad;
}

/* Some MADs get neither a reply nor word of a timeout. */
static enum verdict try(const struct mad_port *port, const struct mad *mad, struct mad *reply)
{
	struct pollfd readable = { .fd = port->fd, .events = POLLIN };

	if (write(port->fd, mad, sizeof(*mad)) < 0) {
		CHECK(errno == EINVAL || errno == ENOENT);
		return IGNORED;
	}
	while (poll(&readable, 1, 2 * TIMEOUT_MS) == 1) {
		CHECK(read(port->fd, reply, sizeof(*reply)) > 0);
		/* The kernel owns the other half of a transaction's ID. */
		if ((uint32_t)be64toh(reply->smp.tid) != (uint32_t)be64toh(mad->smp.tid))
			continue;
		if (reply->address.status)
			break;
		return be16toh(reply->smp.status) & ~UMAD_SMP_DIRECTION ? REJECTED : ANSWERED;
	}
	return IGNORED;
}

/* A Set that differs little from what the port has is likely to be carried out. */
static void turn_into_set(const struct mad_port *port, const struct route *route, struct mad *mad)
{
	uint16_t attribute = be16toh(mad->smp.attr_id);
	/* Spoiling the first key or lane would only leave the later MADs unheard. */
	size_t spared = is_smp(route) ? sizeof(mad->smp.mkey) : 0;
	struct mad current;

	if (try(port, mad, &current) == ANSWERED)
		memcpy(mad->smp.data, current.smp.data, sizeof(mad->smp.data));
	if (is_smp(route) && attribute == UMAD_SM_ATTR_PORT_INFO) {
		uint64_t key = htobe64(one_in(2) ? 0 : M_KEY);

		memcpy(mad->smp.data, &key, sizeof(key));
		mad->smp.data[PORT_INFO_PHYSICAL] = 0;
	}
	do
		mad->smp.data[spared + below(sizeof(mad->smp.data) - spared)] = spoilt(0);
	while (one_in(2));
	mad->smp.method = UMAD_METHOD_SET;
	mad->smp.tid ^= htobe64(1U << 31);
}

static void spoil(struct mad *mad)
{
	static const uint8_t methods[] = {
		UMAD_METHOD_SEND, UMAD_METHOD_TRAP, UMAD_METHOD_REPORT, UMAD_METHOD_TRAP_REPRESS,
		UMAD_METHOD_GET_RESP,
	};
	uint8_t *bytes = (uint8_t *)&mad->smp;
	uint32_t at = below(one_in(2) ? COMMON_HEADER_BYTES : sizeof(mad->smp));

	switch (below(5)) {
	case 0:
		mad->smp.method = PICK(methods);
		break;
	case 1:
		mad->smp.attr_mod = htobe32(spoilt(0));
		break;
	case 2:
		mad->address.sl = below(16);
		mad->address.path_bits = spoilt(0);
		mad->address.pkey_index = one_in(2) ? spoilt(0) : 0;
		break;
	default:
		if (at - offsetof(struct umad_smp, data) >= sizeof(mad->smp.mkey))
			bytes[at] = spoilt(bytes[at]);
	}
}

static void *play(void *stream)
{
	struct mad_port port = mad_open(0);

	dice_seed(seed, (uintptr_t)stream);
	for (uint32_t i = 0; i < calls / THREADS; i++) {
		struct route *route = &routes[below(route_count)];
		struct mad mad = well_formed_get(&port, route), reply;

		if (one_in(3))
			turn_into_set(&port, route, &mad);
		while (one_in(3))
			spoil(&mad);
		__atomic_add_fetch(&route->count[try(&port, &mad, &reply)], 1, __ATOMIC_RELAXED);
	}
	close(port.fd);
	return NULL;
}

int main(int argc, char **argv)
{
	uint64_t incarnation = device_incarnation(0);
	pthread_t threads[THREADS];

	if (argc != 3)
		errx(2, "usage: fuzz_mads SEED MADS");
	seed = atoi(argv[1]);
	calls = atoi(argv[2]);
	route_count = ARRAY_SIZE(routes) / (port_bring_up(0) && port_bring_up(1) ? 1 : 2);

	for (uintptr_t i = 0; i < THREADS; i++)
		CHECK_EQ(pthread_create(&threads[i], NULL, play, (void *)i), 0);
	for (int i = 0; i < THREADS; i++)
		CHECK_EQ(pthread_join(threads[i], NULL), 0);
	CHECK_EQ(device_incarnation(0), incarnation);
	for (struct route *route = routes; route < routes + route_count; route++)
		printf("%s answered=%u rejected=%u ignored=%u\n", route->name,
		       route->count[ANSWERED], route->count[REJECTED], route->count[IGNORED]);
	return 0;
}
