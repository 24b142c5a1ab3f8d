/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The commands that hand memory regions to the card, and take them back. */
#include "../base/base.h"
#include "memory.h"

/* The entry at @index, unless software never installed it or has revoked it. */
static IhMr *find_live(IhCard *card, uint32_t index)
{
    IhMr *mr = ih_lookup(card->mrs, index);

    return mr && ih_mr_refresh(card, mr) && !ih_mpt_is_revoked(mr->seen)
               ? mr
               : NULL;
}

/* A card that ignores direct writes takes a revoked entry for its own. */
static IhMr *find_despite_revocation(IhCard *card, uint32_t index)
{
    return card->config.remap == IH_REMAP_IGNORED ? ih_lookup(card->mrs, index)
                                                  : NULL;
}

static bool awaits_sync(const IhMr *mr)
{
    return ih_mpt_is_revoked(mr->seen) && !mr->free;
}

void ih_mr_keep(IhCard *card, uint32_t index)
{
    IhMr *mr = ih_lookup(card->mrs, index);

    if (mr && !g_slist_find(card->kept_mrs, mr)) {
        card->kept_mrs = g_slist_prepend(card->kept_mrs, mr);
    }
}

static void check_mtt_is_free(IhCard *card, uint64_t addr, uint64_t entries)
{
    for (GSList *link = card->kept_mrs; link; link = link->next) {
        const IhMr *kept = link->data;

        if (entries && kept->held_entries &&
            addr < kept->mtt + kept->held_entries * IH_MTT_ENTRY_SIZE &&
            kept->mtt < addr + entries * IH_MTT_ENTRY_SIZE) {
            ih_violation(card, "mtt-in-use", "by MPT entry %#x", kept->index);
        }
    }
}

static IhStatus check_tables(IhCard *card, const IhMr *mr, uint64_t entries)
{
    if (entries && !ih_mtt_range_is_valid(card, mr->mtt, entries)) {
        return ih_reject(card, IH_BAD_PARAM, "mtt-out-of-range",
                         "%" PRIu64 " entries at %#" PRIx64, entries, mr->mtt);
    }
    if (!ih_icm_is_mapped(card, ih_mpt_address(card, mr->index),
                          IH_MPT_ENTRY_SIZE) ||
        !ih_icm_is_mapped(card, mr->mtt, entries * IH_MTT_ENTRY_SIZE)) {
        return ih_reject(card, IH_BAD_PARAM, "icm-unmapped",
                         "the region's MPT or MTT entries");
    }
    return IH_OK;
}

IhStatus ih_cmd_sw2hw_mpt(IhCard *card, IhCommand *cmd)
{
    IhStatus status = ih_table_check_index(card, IH_TABLE_MPT, cmd->in_mod);
    IhMr mr = ih_mpt_decode(cmd->in_mod, cmd->in);
    IhMapping mapping = ih_mpt_mapping(cmd->in);
    IhMr *revoked = ih_lookup(card->mrs, mr.index);
    uint8_t entry[IH_MPT_ENTRY_SIZE];
    const char *flaw;

    if (status) {
        return status;
    }
    if (find_live(card, mr.index)) {
        return ih_reject(card, IH_BAD_RES_STATE, "mpt-ownership",
                         "the card owns the entry already");
    }
    if (revoked && awaits_sync(revoked)) {
        return ih_reject(card, IH_BAD_RES_STATE, "mpt-not-synchronised",
                         "no SYNC_TPT has followed the entry's revocation");
    }
    if (find_despite_revocation(card, mr.index)) {
        return IH_BAD_RES_STATE;
    }
    memcpy(entry, cmd->in, sizeof(entry));
    put_bits(entry, 31, 28, 0);
    flaw = ih_mpt_find_flaw(card, &mr, entry);
    if (flaw) {
        return ih_reject(card, IH_BAD_PARAM, "mpt-entry", "%s", flaw);
    }
    if (mr.log_page > IH_PAGE_SHIFT &&
        card->config.large_pages == IH_LARGE_PAGES_REFUSED) {
        return IH_BAD_PARAM;
    }
    status = check_tables(card, &mr, ih_mtt_count(&mr, &mapping));
    if (status) {
        return status;
    }
    check_mtt_is_free(card, mr.mtt, ih_mtt_count(&mr, &mapping));
    ih_mr_install(card, &mr, entry);
    ih_table_access(card, ih_mpt_address(card, mr.index), entry, sizeof(entry),
                    IH_WRITE);
    return IH_OK;
}

IhStatus ih_cmd_query_mpt(IhCard *card, IhCommand *cmd)
{
    IhStatus status = ih_table_check_index(card, IH_TABLE_MPT, cmd->in_mod);
    const IhMr *mr;

    if (status) {
        return status;
    }
    mr = find_live(card, cmd->in_mod)
             ?: find_despite_revocation(card, cmd->in_mod);
    if (!mr) {
        return ih_reject(card, IH_BAD_RES_STATE, "mpt-ownership",
                         "the card does not own the entry");
    }
    memcpy(cmd->out,
           card->config.remap == IH_REMAP_IGNORED ? mr->installed : mr->seen,
           IH_MPT_ENTRY_SIZE);
    return IH_OK;
}

IhStatus ih_cmd_hw2sw_mpt(IhCard *card, IhCommand *cmd)
{
    IhStatus status = ih_cmd_query_mpt(card, cmd);
    IhMr *mr = ih_lookup(card->mrs, cmd->in_mod);

    if (status) {
        return status;
    }
    ih_mr_check_unused(card, mr);
    put_bits(cmd->out, 31, 28, IH_MPT_SOFTWARE_OWNED);
    ih_table_access(card, ih_mpt_address(card, mr->index), cmd->out, 4,
                    IH_WRITE);
    ih_mr_drop(card, mr);
    return IH_OK;
}

IhStatus ih_cmd_write_mtt(IhCard *card, IhCommand *cmd)
{
    uint64_t addr = get64(cmd->in);

    if (!ih_mtt_range_is_valid(card, addr, cmd->in_mod)) {
        return ih_reject(card, IH_BAD_PARAM, "mtt-out-of-range",
                         "at %#" PRIx64, addr);
    }
    check_mtt_is_free(card, addr, cmd->in_mod);
    if (!ih_table_access(card, addr, (uint8_t *)cmd->in + 16,
                         cmd->in_mod * IH_MTT_ENTRY_SIZE, IH_WRITE)) {
        return IH_BAD_PARAM;
    }
    return IH_OK;
}

void ih_mr_close(IhCard *card)
{
    GQueue *remappable = &card->mr_cache.remappable;

    ih_mr_refresh_all(card);
    for (GList *link = remappable->head, *next; link; link = next) {
        IhMr *mr = link->data;

        next = link->next;
        if (mr->free) {
            ih_mr_drop(card, mr);
        } else if (awaits_sync(mr) && !card->mr_cache.sync_refused) {
            ih_violation(card, "mpt-not-synchronised",
                         "no SYNC_TPT has followed the revocation of entry %#x",
                         mr->index);
        }
    }
    ih_mr_touch_kept(card);
}

void ih_mr_drop_all(IhCard *card)
{
    g_autoptr(GList) all = g_hash_table_get_values(card->mrs);

    for (GList *link = all; link; link = link->next) {
        ih_mr_drop(card, link->data);
    }
    card->mr_cache.sync_refused = false;
}
