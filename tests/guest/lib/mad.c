// SPDX-License-Identifier: GPL-2.0-or-later

#include <errno.h>
#include <infiniband/verbs.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "cases.h"
#include "device.h"
#include "mad.h"

#define PATIENCE_MS 30000

struct mad_port mad_open(int card)
{
	struct mad_port port = { .fd = device_open_node(card, "mad") };

	/* An agent of no class takes no requests, and may send to any class. */
	for (uint32_t qpn = 0; qpn < ARRAY_SIZE(port.agent); qpn++) {
		struct ib_user_mad_reg_req2 request = { .qpn = qpn };

		CHECK_EQ(ioctl(port.fd, IB_USER_MAD_REGISTER_AGENT2, &request), 0);
		port.agent[qpn] = request.id;
	}
	return port;
}

struct mad mad_local_smp(const struct mad_port *port, uint8_t method, uint16_t attribute)
{
	static uint32_t transactions;

	return (struct mad){
		.address = {
			.id = port->agent[0],
			.timeout_ms = PATIENCE_MS,
			.lid = PERMISSIVE_LID,
		},
		.smp = {
			.base_version = UMAD_BASE_VERSION,
			.mgmt_class = UMAD_CLASS_SUBN_DIRECTED_ROUTE,
			.class_version = 1,
			.method = method,
			.tid = htobe64(__atomic_add_fetch(&transactions, 1, __ATOMIC_RELAXED)),
			.attr_id = htobe16(attribute),
			.dr_slid = PERMISSIVE_LID,
			.dr_dlid = PERMISSIVE_LID,
		},
	};
}

int mad_exchange(const struct mad_port *port, struct mad *mad)
{
	if (write(port->fd, mad, sizeof(*mad)) < 0 || read(port->fd, mad, sizeof(*mad)) < 0)
		return errno;
	return mad->address.status;
}

static struct mad ask(const struct mad_port *port, struct mad mad)
{
	CHECK_EQ(mad_exchange(port, &mad), 0);
	CHECK_EQ(be16toh(mad.smp.status) & ~UMAD_SMP_DIRECTION, 0);
	return mad;
}

static void set_port(const struct mad_port *port, struct mad *info, int lid, int state)
{
	struct mad set = mad_local_smp(port, UMAD_METHOD_SET, UMAD_SM_ATTR_PORT_INFO);

	memcpy(set.smp.data, info->smp.data, sizeof(set.smp.data));
	set.smp.data[PORT_INFO_LID] = lid;
	set.smp.data[PORT_INFO_SM_LID] = set.smp.data[PORT_INFO_SM_LID] ?: lid;
	set.smp.data[PORT_INFO_STATE] = state;
	set.smp.data[PORT_INFO_PHYSICAL] = 0;
	set.smp.data[PORT_INFO_MTU] = set.smp.data[PORT_INFO_MTU_CAP] << 4;
	*info = ask(port, set);
}

bool port_bring_up(int card)
{
	struct mad_port port = mad_open(card);
	struct mad info = ask(&port, mad_local_smp(&port, UMAD_METHOD_GET, UMAD_SM_ATTR_PORT_INFO));
	int lid = info.smp.data[PORT_INFO_LID] ?: card + 1;
	int state = info.smp.data[PORT_INFO_STATE] & 0xf;

	if (state == IBV_PORT_DOWN && !info.smp.data[PORT_INFO_LID])
		set_port(&port, &info, lid, IBV_PORT_NOP);
	while (state != IBV_PORT_DOWN && state < IBV_PORT_ACTIVE)
		set_port(&port, &info, lid, ++state);
	close(port.fd);
	return state == IBV_PORT_ACTIVE;
}
