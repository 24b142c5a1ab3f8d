// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Sizes the context tables and places them. Pure arithmetic. */

#include <linux/log2.h>

#include "formats/eqe.h"
#include "memory/memory.h"

/* The provider library finds QPs in a two-level table that needs this many. */
#define MTHCA_MIN_QPS		256
/* The driver's own CQs, and those of the MAD layer. */
#define MTHCA_MIN_SPARE		16
#define MTHCA_MAX_MTT_ENTRIES	SZ_2G
/* On each port, the MAD layer has two QPs and a CQ, with rings of this size, and one MR. */
#define MTHCA_MAD_RINGS		3
#define MTHCA_MAD_RING_SIZE	SZ_64K
/* The EQs of vectors 1 and up share half as many entries as vector 0 has, within these bounds. */
#define MTHCA_VECTOR_EQ_MIN	(4 * MTHCA_EQ_BUDGET)
#define MTHCA_VECTOR_EQ_MAX	SZ_4K

/**
 * mthca_profile_eq_size() - the entries of an EQ
 * @limits: the card's limits
 * @num_cq: the size of the CQ table
 * @index: an &enum mthca_eq_role, or above those for a further vector
 * @num_eqs: how many there may be in all
 *
 * Return: a power of two.
 */
u32 mthca_profile_eq_size(const struct mthca_limits *limits, u32 num_cq, unsigned int index,
			  unsigned int num_eqs)
{
	/* An event from every CQ, a batch not yet reported, and the slot left empty. */
	u32 all = roundup_pow_of_two(num_cq - limits->cq.reserved + MTHCA_EQ_BUDGET + 1);

	switch (index) {
	case MTHCA_EQ_COMPLETION:
		return all;
	case MTHCA_EQ_ASYNC:
		return min_t(u32, MTHCA_ASYNC_EQ_SIZE, limits->eq_size);
	case MTHCA_EQ_COMMAND:
		return MTHCA_COMMAND_EQ_SIZE;
	default:
		return clamp_t(u32, all / 2 >> order_base_2(num_eqs - MTHCA_BASE_EQS),
			       MTHCA_VECTOR_EQ_MIN, MTHCA_VECTOR_EQ_MAX);
	}
}

static u32 mthca_most_eqs(const struct mthca_params *params, const struct mthca_limits *limits)
{
	u32 vectors = min_not_zero(params->num_comp_vectors, num_online_cpus());

	return min(MTHCA_BASE_EQS + vectors - 1, limits->eq.max - limits->eq.reserved);
}

/* The MPTs for the EQs, a Tavor's spare EQ and the MAD layer, and one for a consumer. */
static u32 mthca_min_mpts(const struct mthca_params *params, const struct mthca_limits *limits)
{
	return limits->mpt.reserved + mthca_most_eqs(params, limits) + 1 +
	       limits->ports * (MTHCA_MAD_RINGS + 1) + 1;
}

/* The MTT segments for the same. The runs are aligned powers of two, so they leave no gaps. */
static u32 mthca_min_mtts(const struct mthca_params *params, const struct mthca_limits *limits)
{
	u32 segment = BIT(max(params->log_mtts_per_seg, MTHCA_TAVOR_LOG_SEGMENT));
	u32 entries = ALIGN(limits->reserved_mtts, segment) + segment;
	u32 eqs = mthca_most_eqs(params, limits);

	for (u32 i = 0; i < eqs; i++) {
		size_t size = mthca_profile_eq_size(limits, params->num_cq, i, eqs) *
			      sizeof(struct mthca_eqe);

		entries += ALIGN(PFN_UP(size), segment);
	}
	entries += ALIGN(PFN_UP(MTHCA_SPARE_EQ_SIZE * sizeof(struct mthca_eqe)), segment);
	entries += limits->ports * MTHCA_MAD_RINGS * ALIGN(PFN_UP(MTHCA_MAD_RING_SIZE), segment);
	return entries >> params->log_mtts_per_seg;
}

static bool mthca_param_fits(const char *name, int value, u32 min, u32 max,
			     struct mthca_bad_param *bad_param)
{
	*bad_param = (struct mthca_bad_param){ name, value, roundup_pow_of_two(min), max };
	return value >= min && value <= max;
}

/* Every CQ can have an event waiting, and the EQ must hold them all. */
static u32 mthca_max_cqs(const struct mthca_limits *limits)
{
	return min(limits->cq.max,
		   limits->eq_size >> (limits->cq.reserved > MTHCA_EQ_BUDGET ? 0 : 1));
}

static bool mthca_shrink_param(int *value, int default_value, u32 max)
{
	if (*value <= max || *value > default_value)
		return false;
	*value = max;
	return true;
}

/**
 * mthca_profile_shrink() - lower the table sizes that are too large for this card
 * @params: the module parameters
 * @limits: the card's limits
 *
 * A size that an administrator has raised above its default is left to fail.
 *
 * Return: whether any was lowered.
 */
bool mthca_profile_shrink(struct mthca_params *params, const struct mthca_limits *limits)
{
	const struct mthca_params *defaults = &mthca_default_params;
	bool shrunk = false;

	shrunk |= mthca_shrink_param(&params->num_qp, defaults->num_qp, limits->qp.max);
	shrunk |= mthca_shrink_param(&params->num_cq, defaults->num_cq, mthca_max_cqs(limits));
	shrunk |= mthca_shrink_param(&params->num_mcg, defaults->num_mcg, limits->mgm.max);
	shrunk |= mthca_shrink_param(&params->num_mpt, defaults->num_mpt, limits->mpt.max);
	return shrunk;
}
EXPORT_SYMBOL_IF_KUNIT(mthca_profile_shrink);

/**
 * mthca_profile_fits() - check the table sizes against a card's limits
 * @params: the module parameters
 * @limits: the card's limits
 * @bad_param: set to the first that does not
 *
 * Return: whether they all fit.
 */
bool mthca_profile_fits(const struct mthca_params *params,
			const struct mthca_limits *limits, struct mthca_bad_param *bad_param)
{
	u32 min_qps = mthca_first_special_qpn(limits) + MTHCA_SPECIAL_QPS + 1;

	return mthca_param_fits("num_qp", params->num_qp, max_t(u32, min_qps, MTHCA_MIN_QPS),
				limits->qp.max, bad_param) &&
	       mthca_param_fits("rdb_per_qp", params->rdb_per_qp, 1,
				min_t(u32, MTHCA_MAX_RD_ATOMIC,
				      SZ_4G / MTHCA_RDB_ENTRY_SIZE >> ilog2(params->num_qp)),
				bad_param) &&
	       mthca_param_fits("num_cq", params->num_cq, limits->cq.reserved + MTHCA_MIN_SPARE,
				mthca_max_cqs(limits), bad_param) &&
	       mthca_param_fits("num_mcg", params->num_mcg, 2,
				min_t(u32, limits->mgm.max, 2 * MTHCA_MGM_MAX_BUCKETS),
				bad_param) &&
	       mthca_param_fits("num_mpt", params->num_mpt, mthca_min_mpts(params, limits),
				limits->mpt.max, bad_param) &&
	       mthca_param_fits("num_mtt", params->num_mtt, mthca_min_mtts(params, limits),
				MTHCA_MAX_MTT_ENTRIES >> params->log_mtts_per_seg, bad_param);
}
EXPORT_SYMBOL_IF_KUNIT(mthca_profile_fits);

static void mthca_size_table(struct mthca_profile *profile, enum mthca_table_id id,
			     u64 entries, u32 entry_size)
{
	profile->table[id].entries = entries;
	profile->table[id].entry_size = entry_size;
	profile->table[id].size = entries * entry_size;
}

/* The largest table that is not in @placed. */
static enum mthca_table_id mthca_largest_table(const struct mthca_profile *profile,
					       unsigned long placed)
{
	enum mthca_table_id largest = ffz(placed);

	for (int id = largest + 1; id < MTHCA_NUM_TABLES; id++)
		if (!(placed & BIT(id)) && profile->table[id].size > profile->table[largest].size)
			largest = id;
	return largest;
}

/**
 * mthca_profile_lay_out() - give each context table its size and address
 * @params: the module parameters
 * @limits: the card's limits
 * @memfree: the tables lie in ICM, not in the card's DDR
 * @base: the lowest address
 * @profile: filled in
 */
void mthca_profile_lay_out(const struct mthca_params *params,
			   const struct mthca_limits *limits, bool memfree,
			   u64 base, struct mthca_profile *profile)
{
	unsigned long placed = 0;

	*profile = (struct mthca_profile){
		.log_rdb_per_qp = ilog2(params->rdb_per_qp),
		.log_mtt_segment = memfree ? params->log_mtts_per_seg :
				   max(params->log_mtts_per_seg, MTHCA_TAVOR_LOG_SEGMENT),
	};

	mthca_size_table(profile, MTHCA_TABLE_QPC, params->num_qp, limits->qp.entry_size);
	mthca_size_table(profile, MTHCA_TABLE_QPC_EXT, params->num_qp, limits->qpc_ext_size);
	mthca_size_table(profile, MTHCA_TABLE_RDB, params->num_qp,
			 params->rdb_per_qp * MTHCA_RDB_ENTRY_SIZE);
	mthca_size_table(profile, MTHCA_TABLE_SRQC, limits->srq.max, limits->srq.entry_size);
	mthca_size_table(profile, MTHCA_TABLE_CQC, params->num_cq, limits->cq.entry_size);
	mthca_size_table(profile, MTHCA_TABLE_EQC, limits->eq.max, limits->eq.entry_size);
	mthca_size_table(profile, MTHCA_TABLE_MPT, params->num_mpt, limits->mpt.entry_size);
	mthca_size_table(profile, MTHCA_TABLE_MTT, (u64)params->num_mtt << params->log_mtts_per_seg,
			 sizeof(__be64));
	mthca_size_table(profile, MTHCA_TABLE_MGM, params->num_mcg, limits->mgm.entry_size);
	mthca_size_table(profile, MTHCA_TABLE_UAR_SCRATCH, limits->uar.max, limits->uar.entry_size);
	if (memfree)
		mthca_size_table(profile, MTHCA_TABLE_UARC, limits->uar.max, MTHCA_UARC_SIZE);
	else
		mthca_size_table(profile, MTHCA_TABLE_AV, params->num_udav,
				 sizeof(struct mthca_path));

	/* ICM is mapped by the page, and even an unused table needs an address in it. */
	for (int id = 0; memfree && id < MTHCA_NUM_TABLES; id++)
		if (id != MTHCA_TABLE_AV)
			profile->table[id].size = max_t(u64, profile->table[id].size,
							MTHCA_PAGE_SIZE);

	/* Powers of two in falling order leave each table aligned to its size. */
	for (int i = 0; i < MTHCA_NUM_TABLES; i++) {
		enum mthca_table_id id = mthca_largest_table(profile, placed);

		placed |= BIT(id);
		if (profile->table[id].size)
			profile->table[id].start = base + profile->size;
		profile->size += profile->table[id].size;
	}
}
EXPORT_SYMBOL_IF_KUNIT(mthca_profile_lay_out);

/* For a mem-free card: segments for more than twice the RAM, as far as the card allows. */
int mthca_profile_num_mtt(const struct mthca_params *params, const struct mthca_limits *limits,
			  u64 ram_pages)
{
	u64 most = min_t(u64, limits->max_mtts, MTHCA_MAX_MTT_ENTRIES);
	struct mthca_params larger = *params;
	struct mthca_profile profile;

	for (;;) {
		u64 entries = (u64)larger.num_mtt << params->log_mtts_per_seg;

		if (entries > 2 * ram_pages || 2 * entries > most)
			return larger.num_mtt;

		larger.num_mtt *= 2;
		mthca_profile_lay_out(&larger, limits, true, 0, &profile);
		if (profile.size > limits->icm_size)
			return larger.num_mtt / 2;
	}
}
EXPORT_SYMBOL_IF_KUNIT(mthca_profile_num_mtt);

/* Names the parameter to lower when the tables do not fit. */
const char *mthca_profile_largest_param(const struct mthca_profile *profile)
{
	static const char * const names[MTHCA_NUM_TABLES] = {
		[MTHCA_TABLE_QPC] = "num_qp",
		[MTHCA_TABLE_RDB] = "rdb_per_qp",
		[MTHCA_TABLE_CQC] = "num_cq",
		[MTHCA_TABLE_MPT] = "num_mpt",
		[MTHCA_TABLE_MTT] = "num_mtt",
		[MTHCA_TABLE_MGM] = "num_mcg",
		[MTHCA_TABLE_AV] = "num_udav",
	};
	unsigned long fixed = 0;

	for (int id = 0; id < MTHCA_NUM_TABLES; id++)
		if (!names[id])
			fixed |= BIT(id);
	return names[mthca_largest_table(profile, fixed)];
}
EXPORT_SYMBOL_IF_KUNIT(mthca_profile_largest_param);
