// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Module parameters. A bad value is corrected, and never stops the module loading. */

#include <linux/log2.h>
#include <linux/module.h>

#include "base/base.h"

#define MTHCA_MIN_POLL_MS	10
#define MTHCA_MAX_POLL_MS	60000
#define MTHCA_NOT_GIVEN		INT_MIN

#define MTHCA_DEFAULTS {			\
	.num_qp = SZ_64K,			\
	.rdb_per_qp = 4,			\
	.num_cq = SZ_64K,			\
	.num_mcg = SZ_8K,			\
	.num_mpt = SZ_128K,			\
	.num_mtt = SZ_1M,			\
	.log_mtts_per_seg = 3,			\
	.num_udav = SZ_32K,			\
	.msi_x = IS_ENABLED(CONFIG_PCI_MSI),	\
	.catas_poll_ms = 100,			\
	.fast_registration = MTHCA_FASTREG_AUTO,	\
	.large_pages = true,			\
	.idle_nop = true,			\
	.recover_in_place = true,		\
}

const struct mthca_params mthca_default_params = MTHCA_DEFAULTS;
EXPORT_SYMBOL_IF_KUNIT(mthca_default_params);
struct mthca_params mthca_params = MTHCA_DEFAULTS;

/* The num_mtt that sysfs shows: the smallest of any card, since MPI libraries size jobs by it. */
static int mthca_shown_num_mtt = MTHCA_NOT_GIVEN;

module_param_named(num_qp, mthca_params.num_qp, int, 0444);
MODULE_PARM_DESC(num_qp, "Size of each card's QP table (default 65536)");
module_param_named(rdb_per_qp, mthca_params.rdb_per_qp, int, 0444);
MODULE_PARM_DESC(rdb_per_qp, "Incoming reads and atomics that a QP can have pending (default 4)");
module_param_named(num_cq, mthca_params.num_cq, int, 0444);
MODULE_PARM_DESC(num_cq, "Size of each card's CQ table (default 65536)");
module_param_named(num_mcg, mthca_params.num_mcg, int, 0444);
MODULE_PARM_DESC(num_mcg, "Size of each card's multicast table (default 8192)");
module_param_named(num_mpt, mthca_params.num_mpt, int, 0444);
MODULE_PARM_DESC(num_mpt, "Size of each card's table of memory regions (default 131072)");
module_param_named(num_mtt, mthca_shown_num_mtt, int, 0444);
MODULE_PARM_DESC(num_mtt, "Segments in each card's page translation table (default 1048576)");
module_param_named(num_mtt_auto, mthca_params.num_mtt_auto, bool, 0444);
MODULE_PARM_DESC(num_mtt_auto, "Unless num_mtt is given, make it enough for twice the RAM (default N)");
module_param_named(log_mtts_per_seg, mthca_params.log_mtts_per_seg, int, 0444);
MODULE_PARM_DESC(log_mtts_per_seg, "Log2 of the pages in a segment, 1 to 5 (default 3)");
module_param_named(num_udav, mthca_params.num_udav, int, 0444);
MODULE_PARM_DESC(num_udav, "Address vectors kept in a Tavor's DDR (default 32768)");
module_param_named(tune_pci, mthca_params.tune_pci, int, 0444);
MODULE_PARM_DESC(tune_pci, "Non-zero: raise the PCI read size to its maximum (default 0)");
module_param_named(fw_cmd_doorbell, mthca_params.fw_cmd_doorbell, int, 0644);
MODULE_PARM_DESC(fw_cmd_doorbell, "Non-zero: send commands through the doorbell page (default 0)");
module_param_named(catas_reset_disable, mthca_params.catas_reset_disable, int, 0644);
MODULE_PARM_DESC(catas_reset_disable, "Non-zero: leave a dead card as it is (default 0)");
module_param_named(recover_in_place, mthca_params.recover_in_place, bool, 0644);
MODULE_PARM_DESC(recover_in_place, "Keep the RDMA device registered through a reset (default Y)");
module_param_named(num_comp_vectors, mthca_params.num_comp_vectors, uint, 0444);
MODULE_PARM_DESC(num_comp_vectors, "Most completion vectors per card; 0 is one per CPU (default 0)");
module_param_named(large_pages, mthca_params.large_pages, bool, 0644);
MODULE_PARM_DESC(large_pages, "Map contiguous memory with large pages, if they pass a test (default Y)");
module_param_named(diag_counters, mthca_params.diag_counters, bool, 0444);
MODULE_PARM_DESC(diag_counters, "Offer the firmware's transport error counters (default N)");
module_param_named(wide_port_counters, mthca_params.wide_port_counters, bool, 0444);
MODULE_PARM_DESC(wide_port_counters, "Keep the ports' traffic counters in 64 bits (default N)");
module_param_named(idle_nop, mthca_params.idle_nop, bool, 0444);
MODULE_PARM_DESC(idle_nop, "Send an idle card a NOP, to find out that it has hung (default Y)");
module_param_named(like_stock, mthca_params.like_stock, bool, 0444);
MODULE_PARM_DESC(like_stock, "Turn off all that the kernel's original driver does not ask of a card (default N)");

#ifdef CONFIG_PCI_MSI
module_param_named(msi_x, mthca_params.msi_x, int, 0444);
MODULE_PARM_DESC(msi_x, "Non-zero: try MSI-X before INTx (default 1)");
#endif

#ifdef CONFIG_INFINIBAND_MTHCA_DEBUG
module_param_named(debug_level, mthca_params.debug_level, int, 0644);
MODULE_PARM_DESC(debug_level, "Non-zero: log why verbs and QPs fail, and other details (default 0)");
#endif

static void mthca_log_rule(const char *name, const char *rule)
{
	pr_warn(KBUILD_MODNAME ": %s must be %s.\n", name, rule);
}

static void mthca_log_correction(const char *name, s64 given, int used, const char *rule)
{
	pr_warn(KBUILD_MODNAME ": Invalid value %lld for %s in module parameter.\n", given, name);
	pr_warn(KBUILD_MODNAME ": Corrected %s to %d.\n", name, used);
	mthca_log_rule(name, rule);
}

static int mthca_set_poll_ms(const char *text, const struct kernel_param *param)
{
	int value, err;

	err = kstrtoint(text, 0, &value);
	if (err)
		return err;

	WRITE_ONCE(mthca_params.catas_poll_ms, clamp(value, MTHCA_MIN_POLL_MS, MTHCA_MAX_POLL_MS));
	if (value != mthca_params.catas_poll_ms)
		mthca_log_correction("catas_poll_ms", value, mthca_params.catas_poll_ms,
				     "10 to 60000");
	return 0;
}

static const struct kernel_param_ops mthca_poll_ms_ops = {
	.set = mthca_set_poll_ms,
	.get = param_get_int,
};

module_param_cb(catas_poll_ms, &mthca_poll_ms_ops, &mthca_params.catas_poll_ms, 0644);
MODULE_PARM_DESC(catas_poll_ms, "Milliseconds between error checks, 10 to 60000 (default 100)");

static int mthca_set_fastreg(const char *text, const struct kernel_param *param)
{
	bool all = true;

	if (text && sysfs_streq(text, "auto"))
		mthca_params.fast_registration = MTHCA_FASTREG_AUTO;
	else if (!text || !kstrtobool(text, &all))
		mthca_params.fast_registration = all ? MTHCA_FASTREG_ALL : MTHCA_FASTREG_OFF;
	else
		return -EINVAL;
	return 0;
}

static int mthca_get_fastreg(char *buffer, const struct kernel_param *param)
{
	static const char * const names[] = {
		[MTHCA_FASTREG_OFF] = "N", [MTHCA_FASTREG_AUTO] = "auto", [MTHCA_FASTREG_ALL] = "Y",
	};

	return sysfs_emit(buffer, "%s\n", names[mthca_params.fast_registration]);
}

static const struct kernel_param_ops mthca_fastreg_param_ops = {
	.flags = KERNEL_PARAM_OPS_FL_NOARG,
	.set = mthca_set_fastreg,
	.get = mthca_get_fastreg,
};

module_param_cb(fast_registration, &mthca_fastreg_param_ops, &mthca_params.fast_registration, 0444);
MODULE_PARM_DESC(fast_registration, "Keys for each storage I/O: Y, N, or auto for all but NFS and SMB clients (default auto)");

static void mthca_correct_size(const char *name, int *value, int fallback)
{
	int right = *value <= 0 ? fallback : roundup_pow_of_two(min(*value, SZ_1G));

	if (right != *value)
		mthca_log_correction(name, *value, right, "a power of two, from 1 to 2^30");
	*value = right;
}

static void mthca_turn_off_extras(struct mthca_params *params)
{
	params->num_comp_vectors = 1;
	params->large_pages = false;
	params->num_mtt_auto = false;
	params->diag_counters = false;
	params->wide_port_counters = false;
	params->idle_nop = false;
	params->fast_registration = MTHCA_FASTREG_OFF;
}

void mthca_params_correct(struct mthca_params *params)
{
	const struct mthca_params *defaults = &mthca_default_params;

	if (params->like_stock)
		mthca_turn_off_extras(params);

	mthca_correct_size("num_qp", &params->num_qp, defaults->num_qp);
	mthca_correct_size("rdb_per_qp", &params->rdb_per_qp, defaults->rdb_per_qp);
	mthca_correct_size("num_cq", &params->num_cq, defaults->num_cq);
	mthca_correct_size("num_mcg", &params->num_mcg, defaults->num_mcg);
	mthca_correct_size("num_mpt", &params->num_mpt, defaults->num_mpt);
	mthca_correct_size("num_mtt", &params->num_mtt, defaults->num_mtt);
	mthca_correct_size("num_udav", &params->num_udav, defaults->num_udav);

	if (params->log_mtts_per_seg < 1 || params->log_mtts_per_seg > 5) {
		pr_warn(KBUILD_MODNAME ": bad log_mtts_per_seg (%d). Using default - %d\n",
			params->log_mtts_per_seg, defaults->log_mtts_per_seg);
		mthca_log_rule("log_mtts_per_seg", "1 to 5");
		params->log_mtts_per_seg = defaults->log_mtts_per_seg;
	}
}
EXPORT_SYMBOL_IF_KUNIT(mthca_params_correct);

void __init mthca_params_init(void)
{
	if (mthca_shown_num_mtt != MTHCA_NOT_GIVEN) {
		mthca_params.num_mtt = mthca_shown_num_mtt;
		mthca_params.num_mtt_auto = false;
	}
	mthca_params_correct(&mthca_params);
	mthca_shown_num_mtt = mthca_params.num_mtt;
}

void mthca_params_show_num_mtt(int num_mtt)
{
	static int smallest = INT_MAX;

	kernel_param_lock(THIS_MODULE);
	smallest = min(smallest, num_mtt);
	mthca_shown_num_mtt = smallest;
	kernel_param_unlock(THIS_MODULE);
}
