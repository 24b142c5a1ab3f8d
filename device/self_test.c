// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Running the tests of remapping and of large pages. Loopback needs a LID, so they run when a
 * port becomes active. One that cannot be done is tried again the next time.
 */

#include "base/base.h"
#include "device/device.h"
#include "device/trial.h"
#include "port/port.h"

static bool mthca_large_pages_need_test(struct mthca_dev *dev)
{
	return !test_bit(MTHCA_EXTRA_LARGE_PAGES, &dev->card->fatal_extras);
}

static const struct {
	bool (*is_needed)(struct mthca_dev *dev);
	int (*run)(struct mthca_trial *trial);
	const char *subject;
	const char *outcome;	/* if it cannot be done */
} mthca_tests[MTHCA_SELF_TESTS] = {
	[MTHCA_TEST_REMAPPING] = { mthca_remapping_needs_test, mthca_test_remapping,
				   "Remapping is", "going on with it" },
	[MTHCA_TEST_LARGE_PAGES] = { mthca_large_pages_need_test, mthca_test_large_pages,
				     "Large pages are", "going on without" },
};

/* Returns whether the test has a verdict. */
static bool mthca_run_self_test(struct mthca_dev *dev, enum mthca_self_test test)
{
	if (!mthca_tests[test].is_needed(dev))
		return true;

	for (u32 port = 1; port <= dev->limits.ports; port++) {
		struct ib_port_attr attr;
		int err;

		if (mthca_query_port(&dev->ibdev, port, &attr) || attr.state != IB_PORT_ACTIVE)
			continue;

		err = mthca_run_trial(dev, port, attr.lid, mthca_tests[test].run);
		if (!err)
			return true;
		if (!mthca_is_offline(dev))
			mthca_warn_ratelimited(dev, "%s untested (%d); %s.\n",
					       mthca_tests[test].subject, err,
					       mthca_tests[test].outcome);
	}
	return false;
}

static void mthca_run_self_tests(struct work_struct *work)
{
	struct mthca_dev *dev = container_of(work, struct mthca_dev, self_tests.work);

	for (int test = 0; test < MTHCA_SELF_TESTS; test++) {
		if (!(mthca_due_self_tests(dev) & BIT(test)))
			continue;

		clear_bit(test, &dev->self_tests.wanted);
		if (mthca_run_self_test(dev, test)) {
			/* Pairs with mthca_await_self_test(), whose caller reads the verdict. */
			smp_mb__before_atomic();
			set_bit(test, &dev->self_tests.done);
		}
	}
}

int mthca_self_tests_start(struct mthca_dev *dev)
{
	INIT_WORK(&dev->self_tests.work, mthca_run_self_tests);
	return 0;
}

void mthca_self_tests_stop(struct mthca_dev *dev)
{
	cancel_work_sync(&dev->self_tests.work);
}
