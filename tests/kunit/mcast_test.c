// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Multicast chains, as the card sees them after each write. */

#include <linux/prandom.h>

#include "verbs/verbs.h"
#include "fake.h"

/* The fake's table has four buckets and four overflow entries. */
#define ENTRIES	8
#define GROUPS	10
#define MEMBERS	56
#define FIRST_QPN 0x400

KUNIT_ARRAY_PARAM_DESC(family, fake_families, name);

struct table {
	__be32 entry[ENTRIES][64];
	u64 members[GROUPS];	/* what each group should have */
	int changing;		/* the group that is allowed to differ */
	int writes_to_accept;	/* negative: all */
	struct mthca_qp qp;
};

/* Groups are named by the last byte of their GID, and fall in two buckets. */
static u32 bucket_of(u32 group)
{
	return group % 2 * 3;
}

/* Whom a packet for @group would reach. */
static u64 deliver(struct kunit *test, struct table *table, u32 group)
{
	u32 index = bucket_of(group);
	u64 members = 0;

	for (int hops = 0; hops < ENTRIES && index < ENTRIES; hops++) {
		const __be32 *entry = table->entry[index];

		if (entry[4] && be32_to_cpu(entry[7]) == group) {
			for (int i = 0; i < MEMBERS && be32_to_cpu(entry[8 + i]) & BIT(31); i++)
				members |= BIT_ULL(be32_to_cpu(entry[8 + i]) % 64);
			return members;
		}
		index = be32_to_cpu(entry[0]) >> 6;
		if (!index)
			return 0;
	}
	KUNIT_FAIL(test, "the chain of group %u loops or leaves the table", group);
	return 0;
}

static void expect_delivery(struct kunit *test, struct table *table)
{
	for (int group = 0; group < GROUPS; group++)
		if (group != table->changing)
			KUNIT_EXPECT_EQ_MSG(test, deliver(test, table, group),
					    table->members[group], "group %d", group);
}

static void firmware(struct fake *fake, struct mthca_cmd *cmd)
{
	struct table *table = fake->priv;

	if (cmd->opcode == MTHCA_OP_MGID_HASH)
		cmd->out_imm = 0xabcd0000 | bucket_of(((const u8 *)cmd->in)[15]);
	if (cmd->opcode != MTHCA_OP_WRITE_MGM)
		return;

	if (!table->writes_to_accept-- || cmd->in_mod >= ENTRIES) {
		cmd->status = 0x01;
		return;
	}
	memcpy(table->entry[cmd->in_mod], cmd->in, sizeof(table->entry[0]));
	expect_delivery(fake->test, table);
}

static struct fake *fake_with_table(struct kunit *test)
{
	/* The table comes first, since the firmware uses it until the device is gone. */
	struct table *table = kunit_kzalloc(test, sizeof(*table), GFP_KERNEL);
	struct fake *fake = fake_of_family(test);

	KUNIT_ASSERT_NOT_NULL(test, table);
	table->writes_to_accept = -1;
	table->qp.ibqp.device = &fake->dev.ibdev;
	fake->priv = table;
	fake->firmware = firmware;
	return fake;
}

static void change(struct fake *fake, bool attach, u32 group, u32 member, int expected)
{
	union ib_gid gid = { .raw = { 0xff, [15] = group } };
	struct table *table = fake->priv;
	int err;

	table->qp.ibqp.qp_num = FIRST_QPN + member;
	table->changing = group;
	err = attach ? mthca_attach_mcast(&table->qp.ibqp, &gid, 0xc000) :
		       mthca_detach_mcast(&table->qp.ibqp, &gid, 0xc000);
	KUNIT_ASSERT_EQ_MSG(fake->test, err, expected, "group %u, member %u", group, member);

	if (!err && attach)
		table->members[group] |= BIT_ULL(member);
	else if (!err)
		table->members[group] &= ~BIT_ULL(member);
	table->changing = -1;
	expect_delivery(fake->test, table);
}

static void a_group_takes_56_members(struct kunit *test)
{
	struct fake *fake = fake_with_table(test);

	for (u32 member = 0; member < MEMBERS; member++)
		change(fake, true, 1, member, 0);
	change(fake, true, 1, MEMBERS, -ENOMEM);
	change(fake, false, 1, 7, 0);
	change(fake, false, 1, 7, -EINVAL);
	change(fake, true, 1, MEMBERS, 0);
}

static void each_attach_needs_its_detach(struct kunit *test)
{
	union ib_gid gid = { .raw = { 0xff, [15] = 1 } };
	struct fake *fake = fake_with_table(test);
	struct table *table = fake->priv;

	change(fake, true, 1, 0, 0);
	change(fake, true, 1, 1, 0);
	change(fake, true, 1, 1, 0);
	change(fake, false, 1, 0, 0);

	table->qp.ibqp.qp_num = FIRST_QPN + 1;
	KUNIT_ASSERT_EQ(test, mthca_detach_mcast(&table->qp.ibqp, &gid, 0xc000), 0);
	expect_delivery(test, table);
	change(fake, false, 1, 1, 0);
	change(fake, false, 1, 1, -EINVAL);
}

static void a_refused_write_changes_and_leaks_nothing(struct kunit *test)
{
	struct fake *fake = fake_with_table(test);
	struct table *table = fake->priv;

	/* The head of a chain takes one write, and each further group two. */
	for (u32 group = 0; group < GROUPS; group += 2) {
		for (int writes = 0; writes < (group ? 2 : 1); writes++) {
			table->writes_to_accept = writes;
			change(fake, true, group, 0, -EIO);
		}
		change(fake, true, group, 0, 0);
		table->writes_to_accept = 0;
		change(fake, true, group, 1, -EIO);
		change(fake, true, group, 2, 0);
	}
}

static bool has_room_for(const struct table *table, u32 group)
{
	int chain[2] = {};

	for (u32 i = 0; i < GROUPS; i++)
		chain[i % 2] += i == group || table->members[i];
	return max(chain[0] - 1, 0) + max(chain[1] - 1, 0) <= ENTRIES / 2;
}

static void random_changes_never_disturb_other_groups(struct kunit *test)
{
	struct fake *fake = fake_with_table(test);
	struct table *table = fake->priv;
	struct rnd_state random;

	prandom_seed_state(&random, 1);
	for (int i = 0; i < 1000; i++) {
		u32 choice = prandom_u32_state(&random);
		u32 member = choice >> 1 & 1, group = (choice >> 2) % GROUPS;

		if (choice & 1 && !(table->members[group] & BIT_ULL(member)))
			change(fake, true, group, member, has_room_for(table, group) ? 0 : -ENOMEM);
		else
			change(fake, false, group, member,
			       table->members[group] & BIT_ULL(member) ? 0 : -EINVAL);
	}
}

static struct kunit_case mcast_cases[] = {
	KUNIT_CASE_FAMILIES(a_group_takes_56_members),
	KUNIT_CASE_FAMILIES(each_attach_needs_its_detach),
	KUNIT_CASE_FAMILIES(a_refused_write_changes_and_leaks_nothing),
	KUNIT_CASE_FAMILIES(random_changes_never_disturb_other_groups),
	{}
};

static struct kunit_suite mcast_suite = { .name = "mthca_mcast", .test_cases = mcast_cases };

kunit_test_suite(mcast_suite);
