// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Has the switch next to mthca0 send kverbs' multicast groups to its first 15 ports. Those groups
 * are unknown to the subnet manager.
 */
#include <infiniband/umad_sm.h>
#include <string.h>

#include "lib/cases.h"
#include "lib/mad.h"

#define FIRST_MULTICAST_LID 0xc000
#define KVERBS_LID 0xc077
#define GROUPS_PER_BLOCK 32

int main(void)
{
	struct mad_port port = mad_open(0);
	struct mad mad = mad_local_smp(&port, UMAD_METHOD_SET, UMAD_SM_ATTR_MCAST_FT);
	const uint16_t ports = htobe16(0xfffe);

	mad.smp.hop_cnt = 1;
	mad.smp.initial_path[1] = 1;
	mad.smp.attr_mod = htobe32((KVERBS_LID - FIRST_MULTICAST_LID) / GROUPS_PER_BLOCK);
	for (int i = 0; i < GROUPS_PER_BLOCK; i++)
		memcpy(mad.smp.data + i * sizeof(ports), &ports, sizeof(ports));
	CHECK_EQ(mad_exchange(&port, &mad), 0);
	CHECK_EQ(be16toh(mad.smp.status), UMAD_SMP_DIRECTION);
	return 0;
}
