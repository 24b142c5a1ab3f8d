// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/**
 * DOC: Multicast
 *
 * The card's table has one entry for each group. Its first half is hash buckets; the
 * second holds the further groups of a bucket, chained from it. The driver keeps the
 * chains itself and only ever writes to the card, in an order that leaves every step safe
 * for packets that are arriving. Only the firmware knows a group's bucket, so a group
 * that is created while the device is offline is chained during the restore.
 */

#include <linux/jhash.h>

#include "base/base.h"
#include "datapath/datapath.h"
#include "firmware/firmware.h"
#include "verbs/verbs.h"

struct mthca_group {
	struct hlist_node node;
	struct mthca_group *next;	/* in the card's chain */
	u32 bucket;
	u32 index;
	u32 members;
	struct mthca_stamp installed;
	bool chained;
	/* Repeated attaches of each member. The core expects a successful detach for each. */
	u32 repeats[MTHCA_MGM_MEMBERS];
	struct mthca_mgm entry;
};

static u32 mthca_buckets(const struct mthca_dev *dev)
{
	return dev->profile.table[MTHCA_TABLE_MGM].entries / 2;
}

static struct mthca_cmd mthca_group_cmd(struct mthca_group *group)
{
	group->entry.next = be32_encode_bits(group->next ? group->next->index : 0, MTHCA_MGM_NEXT);
	return (struct mthca_cmd){
		.opcode = MTHCA_OP_WRITE_MGM,
		.in_mod = group->index,
		.in = &group->entry,
		.in_len = sizeof(group->entry),
	};
}

static int mthca_group_write(struct mthca_dev *dev, struct mthca_group *group)
{
	struct mthca_cmd cmd = mthca_group_cmd(group);

	return mthca_fw_install(dev, cmd.opcode, cmd.in_mod, cmd.in, cmd.in_len, &group->installed);
}

/* If this fails, the entry stays as it was until the next write to it. */
static bool mthca_group_write_removal(struct mthca_dev *dev, struct mthca_group *group)
{
	struct mthca_cmd cmd = mthca_group_cmd(group);

	cmd.installed = &group->installed;
	return mthca_fw_teardown(dev, &cmd);
}

/* The hash function is not documented, so ask the firmware. */
static int mthca_bucket_of(struct mthca_dev *dev, const union ib_gid *gid)
{
	struct mthca_cmd cmd = { .opcode = MTHCA_OP_MGID_HASH, .in = gid, .in_len = sizeof(*gid) };
	int err = mthca_fw_verb_cmd(dev, &cmd);
	u16 bucket = cmd.out_imm;

	if (err)
		return err;
	if (bucket >= mthca_buckets(dev))
		return mthca_refuse(dev, -EIO, "group %pI6c: the firmware's hash is %u, at most %u",
				    gid, bucket, mthca_buckets(dev) - 1);
	return bucket;
}

static int mthca_group_append(struct mthca_dev *dev, struct mthca_group *group)
{
	struct mthca_group *tail = xa_load(&dev->mcast.buckets, group->bucket);
	int index, err;

	if (!tail) {
		group->index = group->bucket;
		err = xa_insert(&dev->mcast.buckets, group->bucket, group, GFP_KERNEL);
		if (err)
			return mthca_refuse_no_memory(dev, "new group");
		err = mthca_group_write(dev, group);
		if (err)
			xa_erase(&dev->mcast.buckets, group->bucket);
		return err;
	}

	while (tail->next)
		tail = tail->next;
	index = ida_alloc_range(&dev->mcast.overflow, mthca_buckets(dev),
				2 * mthca_buckets(dev) - 1, GFP_KERNEL);
	if (index == -ENOMEM)
		return mthca_refuse_no_memory(dev, "new group");
	if (index < 0) {
		mthca_err_ratelimited(dev, "No AMGM entries left\n");
		return mthca_refuse(dev, -ENOMEM,
				    "group %pI6c: its bucket is taken, and so are all %u further entries (num_mcg)",
				    group->entry.gid, mthca_buckets(dev));
	}

	group->index = index;
	tail->next = group;
	err = mthca_group_write(dev, group);
	if (!err)
		err = mthca_group_write(dev, tail);
	if (err) {
		tail->next = NULL;
		ida_free(&dev->mcast.overflow, index);
	}
	return err;
}

static int mthca_group_link(struct mthca_dev *dev, struct mthca_group *group)
{
	int bucket = mthca_bucket_of(dev, (const union ib_gid *)group->entry.gid);
	int err;

	if (bucket < 0)
		return bucket;

	group->bucket = bucket;
	err = mthca_group_append(dev, group);
	group->chained = !err;
	return err;
}

static void mthca_group_unlink(struct mthca_dev *dev, struct mthca_group *group)
{
	struct mthca_group *before = xa_load(&dev->mcast.buckets, group->bucket);
	struct mthca_group *successor = group->next;
	u32 vacated = group->index;
	bool unlinked;

	if (before != group) {
		while (before->next != group)
			before = before->next;
		before->next = successor;
		unlinked = mthca_group_write_removal(dev, before);
	} else if (successor) {
		/* A chain must start in its bucket. */
		swap(successor->index, vacated);
		xa_store(&dev->mcast.buckets, group->bucket, successor, GFP_KERNEL);
		unlinked = mthca_group_write_removal(dev, successor);
	} else {
		memset(&group->entry, 0, sizeof(group->entry));
		xa_erase(&dev->mcast.buckets, group->bucket);
		mthca_group_write_removal(dev, group);
		return;
	}

	/* If the write failed, the card's chain still leads to this entry: do not reuse it. */
	if (unlinked)
		ida_free(&dev->mcast.overflow, vacated);
}

static u32 mthca_gid_key(const union ib_gid *gid)
{
	return jhash(gid, sizeof(*gid), 0);
}

static struct mthca_group *mthca_group_find(struct mthca_dev *dev, const union ib_gid *gid)
{
	struct mthca_group *group;

	hash_for_each_possible(dev->mcast.groups, group, node, mthca_gid_key(gid))
		if (!memcmp(group->entry.gid, gid, sizeof(*gid)))
			return group;
	return NULL;
}

/* Gives the card a group that is new, or has a new member. */
static int mthca_group_install(struct mthca_dev *dev, struct mthca_group *group, bool user)
{
	int err = 0;

	if (!mthca_defers(dev, user))
		err = group->chained ? mthca_group_write(dev, group) : mthca_group_link(dev, group);
	return mthca_defers(dev, user) ? 0 : err;
}

static int mthca_group_create(struct mthca_dev *dev, const union ib_gid *gid, __be32 member,
			      bool user)
{
	struct mthca_group *group = kzalloc_obj(*group);
	int err;

	if (!group)
		return mthca_refuse_no_memory(dev, "new group");
	group->members = 1;
	group->entry.member[0] = member;
	memcpy(group->entry.gid, gid, sizeof(*gid));

	err = mthca_group_install(dev, group, user);
	if (err)
		kfree(group);
	else
		hash_add(dev->mcast.groups, &group->node, mthca_gid_key(gid));
	return err;
}

static __be32 mthca_member(const struct ib_qp *ibqp)
{
	return cpu_to_be32(MTHCA_MGM_VALID | ibqp->qp_num);
}

/* Returns the index of @member, or group->members if it is not in the group. */
static u32 mthca_member_position(const struct mthca_group *group, __be32 member)
{
	u32 i = 0;

	while (i < group->members && group->entry.member[i] != member)
		i++;
	return i;
}

static int mthca_group_join(struct mthca_dev *dev, const union ib_gid *gid, __be32 member,
			    bool user)
{
	struct mthca_group *group;
	u32 position;
	int err;

	guard(mutex)(&dev->mcast.mutex);
	group = mthca_group_find(dev, gid);
	if (!group)
		return mthca_group_create(dev, gid, member, user);
	position = mthca_member_position(group, member);
	if (position < group->members) {
		group->repeats[position]++;
		return 0;
	}
	if (group->members == MTHCA_MGM_MEMBERS) {
		mthca_err_ratelimited(dev, "MGM at index %x is full.\n", group->index);
		return mthca_refuse(dev, -ENOMEM, "group %pI6c: full with %u QPs", gid,
				    group->members);
	}

	group->entry.member[group->members++] = member;
	err = mthca_group_install(dev, group, user);
	if (err)
		group->entry.member[--group->members] = 0;
	return err;
}

int mthca_attach_mcast(struct ib_qp *ibqp, union ib_gid *gid, u16 lid)
{
	struct mthca_dev *dev = to_mthca(ibqp->device);
	struct mthca_qp *qp = to_mthca_qp(ibqp);
	struct mthca_verb verb;
	int err;

	err = mthca_verb_begin(dev, &verb, qp->user_ring);
	if (err)
		return err;

	if (!mthca_is_restorable(qp->user_ring) && !mthca_is_installed(dev, &qp->installed))
		err = mthca_refuse_qp(qp, -EIO, "it was lost in a reset");
	else
		err = mthca_group_join(dev, gid, mthca_member(ibqp), qp->user_ring);
	mthca_verb_end(dev, &verb);
	return err;
}
EXPORT_SYMBOL_IF_KUNIT(mthca_attach_mcast);

/* Needs no answer from the card, so it also succeeds on a dead one. */
int mthca_detach_mcast(struct ib_qp *ibqp, union ib_gid *gid, u16 lid)
{
	struct mthca_dev *dev = to_mthca(ibqp->device);
	struct mthca_group *group;
	u32 position;

	guard(mutex)(&dev->mcast.mutex);
	group = mthca_group_find(dev, gid);
	position = group ? mthca_member_position(group, mthca_member(ibqp)) : 0;
	if (!group || position == group->members)
		return mthca_refuse_qp(to_mthca_qp(ibqp), -EINVAL, "it is not in group %pI6c", gid);
	if (group->repeats[position]) {
		group->repeats[position]--;
		return 0;
	}

	/* Members stay packed at the front. */
	group->entry.member[position] = group->entry.member[--group->members];
	group->entry.member[group->members] = 0;
	swap(group->repeats[position], group->repeats[group->members]);
	if (group->members) {
		mthca_group_write_removal(dev, group);
		return 0;
	}

	hash_del(&group->node);
	if (group->chained)
		mthca_group_unlink(dev, group);
	kfree(group);
	return 0;
}
EXPORT_SYMBOL_IF_KUNIT(mthca_detach_mcast);

/* Writes a chain from its end, so that no entry links to one that is not written yet. */
static int mthca_chain_restore(struct mthca_dev *dev, struct mthca_group *first)
{
	struct mthca_group *written = NULL;

	while (written != first) {
		struct mthca_group *group = first;
		int err;

		while (group->next != written)
			group = group->next;
		err = mthca_group_write(dev, group);
		if (err)
			return err;
		written = group;
	}
	return 0;
}

/* Chains the groups that were created offline. A full table is logged, and fails no restore. */
static int mthca_link_new_groups(struct mthca_dev *dev)
{
	struct mthca_group *group;
	int i;

	guard(mutex)(&dev->mcast.mutex);
	hash_for_each(dev->mcast.groups, i, group, node) {
		int err = group->chained ? 0 : mthca_group_link(dev, group);

		if (err && err != -ENOMEM)
			return err;
	}
	return 0;
}

/* After a reset. A lost QP stays a member until it is detached, but in RESET it gets nothing. */
int mthca_mcast_restore(struct mthca_dev *dev)
{
	int err = 0;

	for (unsigned long bucket = 0; !err; bucket++) {
		struct mthca_group *first;

		guard(mutex)(&dev->mcast.mutex);
		first = xa_find(&dev->mcast.buckets, &bucket, ULONG_MAX, XA_PRESENT);
		if (!first)
			break;
		err = mthca_chain_restore(dev, first);
	}
	if (err)
		return err;
	return mthca_link_new_groups(dev);
}

int mthca_mcast_start(struct mthca_dev *dev)
{
	mutex_init(&dev->mcast.mutex);
	hash_init(dev->mcast.groups);
	xa_init(&dev->mcast.buckets);
	ida_init(&dev->mcast.overflow);
	return 0;
}
EXPORT_SYMBOL_IF_KUNIT(mthca_mcast_start);

/* The kernel does not make a consumer leave its groups before it destroys a QP. */
void mthca_mcast_stop(struct mthca_dev *dev)
{
	struct mthca_group *group;
	struct hlist_node *next;
	int i;

	hash_for_each_safe(dev->mcast.groups, i, next, group, node)
		kfree(group);
	xa_destroy(&dev->mcast.buckets);
	ida_destroy(&dev->mcast.overflow);
}
EXPORT_SYMBOL_IF_KUNIT(mthca_mcast_stop);
