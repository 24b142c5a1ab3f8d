/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Module parameters, and the layout of the context tables that follows. */

#ifndef MTHCA_PROFILE_H
#define MTHCA_PROFILE_H

#include "mthca_fw.h"

/* EQs from 32 up need the high word of every event register. */
#define MTHCA_NUM_EQS		32
#define MTHCA_NUM_PDS		SZ_32K

/* Entries that an EQ may consume before the card must be told. */
#define MTHCA_EQ_BUDGET		64

struct mthca_params {
	int num_qp;
	int rdb_per_qp;
	int num_cq;
	int num_mcg;
	int num_mpt;
	int num_mtt;
	int log_mtts_per_seg;
	int num_udav;
	int fmr_reserved_mtts;
	int msi_x;
	int tune_pci;
	int fw_cmd_doorbell;
	int catas_reset_disable;
	int debug_level;
	int catas_poll_ms;
	unsigned int num_comp_vectors;
	unsigned int event_pause_us;
	bool large_pages;
	bool diag_counters;
	bool wide_port_counters;
	bool choose_num_mtt;	/* it was not given, so each card gets what suits it */
};

extern const struct mthca_params mthca_default_params;
extern struct mthca_params mthca_params;

void mthca_params_init(void);
void mthca_params_correct(struct mthca_params *params);
void mthca_params_show_num_mtt(int num_mtt);

enum mthca_table_id {
	MTHCA_TABLE_QPC,
	MTHCA_TABLE_QPC_EXT,
	MTHCA_TABLE_RDB,
	MTHCA_TABLE_SRQC,
	MTHCA_TABLE_CQC,
	MTHCA_TABLE_EQC,
	MTHCA_TABLE_MPT,
	MTHCA_TABLE_MTT,
	MTHCA_TABLE_MGM,
	MTHCA_TABLE_UAR_SCRATCH,
	MTHCA_TABLE_UARC,
	MTHCA_TABLE_AV,
	MTHCA_TABLE_EEC,
	MTHCA_TABLE_EEC_EXT,
	MTHCA_NUM_TABLES
};

/* @start is a DDR address on Tavor and an ICM address on mem-free cards. */
struct mthca_extent {
	u64 start;
	u64 size;
	u64 entries;
	u32 entry_size;
};

struct mthca_profile {
	struct mthca_extent table[MTHCA_NUM_TABLES];
	u64 size;
	u8 log_reads_in;
	u8 log_mtt_segment;
	bool sinai_keys;
};

/* A parameter outside what the card can do. */
struct mthca_misfit {
	const char *name;
	int value;
	u32 min;
	u32 max;
};

/* QP0 and QP1 of both ports follow the firmware's QPs. */
#define MTHCA_SPECIAL_QPS	4

static inline u32 mthca_first_special_qpn(const struct mthca_limits *limits)
{
	return ALIGN(limits->qp.reserved, 2);
}

bool mthca_profile_fits(const struct mthca_params *params,
			const struct mthca_limits *limits, struct mthca_misfit *misfit);
int mthca_profile_num_mtt(const struct mthca_params *params, const struct mthca_limits *limits,
			  u64 ram_pages);
void mthca_profile_lay_out(const struct mthca_params *params,
			   const struct mthca_limits *limits, bool memfree,
			   u64 base, struct mthca_profile *profile);
const char *mthca_profile_largest(const struct mthca_profile *profile);

#endif
