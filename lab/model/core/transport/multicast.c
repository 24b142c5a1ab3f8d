/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The multicast table, which software lays out and the card only reads. */
#include <zlib.h>

#include "../base/base.h"
#include "../memory/memory.h"
#include "transport.h"

#define ENTRY_MGID 0x10
#define ENTRY_MEMBERS 0x20

static const IhTable *table_of(const IhCard *card)
{
    return &card->hca.tables[IH_TABLE_GROUPS];
}

static uint32_t bucket_of(const IhCard *card, const uint8_t *mgid)
{
    /* The real function is secret; software has to ask either way. */
    return crc32(0, mgid, IH_GID_SIZE) & MASK(15, 0) &
           (card->hca.group_buckets - 1);
}

static bool transfer_entry(IhCard *card, uint32_t index, uint8_t *entry,
                           IhDirection direction)
{
    const IhTable *table = table_of(card);

    return ih_table_access(card, ih_table_entry(table, index), entry,
                           table->entry_size, direction);
}

static bool is_used(const uint8_t *entry)
{
    return get64(entry + ENTRY_MGID) || get64(entry + ENTRY_MGID + 8);
}

static uint32_t next_of(const uint8_t *entry)
{
    return get_bits(entry, 31, 6);
}

static bool is_overflow_index(const IhCard *card, uint32_t index)
{
    return index >= card->hca.group_buckets && index < table_of(card)->entries;
}

static unsigned member_slots(const IhCard *card)
{
    return (table_of(card)->entry_size - ENTRY_MEMBERS) / 4;
}

static const uint8_t *member(const uint8_t *entry, unsigned slot)
{
    return entry + ENTRY_MEMBERS + 4 * slot;
}

static const char *find_flaw(IhCard *card, uint32_t bucket,
                             const uint8_t *entry)
{
    if (!is_used(entry)) {
        return "an unused entry is inside the chain";
    }
    if (bucket_of(card, entry + ENTRY_MGID) != bucket) {
        return "a group belongs on another chain";
    }
    if (next_of(entry) && !is_overflow_index(card, next_of(entry))) {
        return "a link does not lead to an overflow entry";
    }
    for (unsigned slot = 1; slot < member_slots(card); slot++) {
        if (!get_bit(member(entry, slot), 31)) {
            continue;
        }
        if (!get_bit(member(entry, slot - 1), 31)) {
            return "a group's members have a gap";
        }
        for (unsigned earlier = 0; earlier < slot; earlier++) {
            if (get32(member(entry, earlier)) == get32(member(entry, slot))) {
                return "a group has a member twice";
            }
        }
    }
    return NULL;
}

/* Judges only what the bucket leads to, and counts its groups. */
static void check_chain(IhCard *card, uint32_t bucket)
{
    uint8_t entry[IH_MAILBOX_SIZE];
    uint32_t index = bucket, groups = 0;
    const char *flaw = NULL;

    while (!flaw && transfer_entry(card, index, entry, IH_READ) &&
           (groups || is_used(entry) || next_of(entry))) {
        flaw = ++groups > table_of(card)->entries
                   ? "the chain loops"
                   : find_flaw(card, bucket, entry);
        index = next_of(entry);
        if (!index) {
            break;
        }
    }
    if (flaw) {
        ih_violation(card, "multicast-chain", "bucket %#x: %s", bucket, flaw);
    }
    g_hash_table_insert(card->group_chains, GUINT_TO_POINTER(bucket),
                        GUINT_TO_POINTER(groups));
}

IhStatus ih_cmd_read_mgm(IhCard *card, IhCommand *cmd)
{
    IhStatus status = ih_table_check_index(card, IH_TABLE_GROUPS, cmd->in_mod);

    if (!status && !transfer_entry(card, cmd->in_mod, cmd->out, IH_READ)) {
        return IH_BAD_PARAM;
    }
    return status;
}

IhStatus ih_cmd_write_mgm(IhCard *card, IhCommand *cmd)
{
    IhStatus status = ih_table_check_index(card, IH_TABLE_GROUPS, cmd->in_mod);

    if (status) {
        return status;
    }
    if (!transfer_entry(card, cmd->in_mod, (uint8_t *)cmd->in, IH_WRITE)) {
        return IH_BAD_PARAM;
    }
    check_chain(card, is_overflow_index(card, cmd->in_mod)
                          ? bucket_of(card, cmd->in + ENTRY_MGID)
                          : cmd->in_mod);
    return IH_OK;
}

IhStatus ih_cmd_mgid_hash(IhCard *card, IhCommand *cmd)
{
    cmd->result = bucket_of(card, cmd->in);
    return IH_OK;
}

static bool find_group(IhCard *card, const uint8_t *mgid, uint8_t *entry)
{
    uint32_t index = bucket_of(card, mgid);

    for (uint64_t hops = 0; hops < table_of(card)->entries; hops++) {
        if (!transfer_entry(card, index, entry, IH_READ)) {
            return false;
        }
        if (!memcmp(entry + ENTRY_MGID, mgid, IH_GID_SIZE)) {
            return true;
        }
        index = next_of(entry);
        if (!is_overflow_index(card, index)) {
            return false;
        }
    }
    return false;
}

void ih_multicast_receive(IhCard *card, IhPort *port, const IhPacket *packet)
{
    uint8_t entry[IH_MAILBOX_SIZE];

    if (!packet->has_grh || packet->dest_qp != IH_MULTICAST_QPN ||
        !find_group(card, packet->grh + IH_GRH_DGID, entry)) {
        ih_diag_count(card, IH_DIAG_BAD_MULTICAST);
        return;
    }
    for (unsigned slot = 0;
         slot < member_slots(card) && get_bit(member(entry, slot), 31);
         slot++) {
        IhQp *qp = ih_qp_find(card, get_bits(member(entry, slot), 23, 0));

        if (qp && qp->attr.service == IH_UD) {
            ih_datagram_receive(card, port, qp, packet);
        }
    }
}

unsigned ih_multicast_count(IhCard *card)
{
    g_autoptr(GList) lengths = g_hash_table_get_values(card->group_chains);
    unsigned count = 0;

    for (GList *link = lengths; link; link = link->next) {
        count += GPOINTER_TO_UINT(link->data);
    }
    return count;
}
