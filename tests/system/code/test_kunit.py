# SPDX-License-Identifier: GPL-2.0-or-later
"""The driver's KUnit suites, which run when their module loads: one test for each case."""

import pytest

from helpers.kunit import declared_cases, results

pytestmark = pytest.mark.lab("--kernel debug --kunit --no-sm --card sinai")


def test_every_case_that_ran_is_listed_here(guest):
    ran = [(suite, case) for suite in guest.run("ls /sys/kernel/debug/kunit").stdout.split()
           for case in results(guest, suite)[1]]
    assert ran
    assert sorted(ran) == sorted(declared_cases())


def test_the_suites_are_a_module_of_their_own(guest):
    in_driver, in_suites = (guest.run(f"ls -a /sys/module/{name}/sections").stdout.split()
                            for name in ("ib_mthca", "ib_mthca_test"))
    assert ".kunit_test_suites" in set(in_suites) - set(in_driver)


@pytest.mark.parametrize("suite,case", declared_cases())
def test_case(guest, suite, case):
    ktap, verdicts = results(guest, suite)
    verdict, remark = verdicts[case]
    if "# SKIP" in remark:
        pytest.skip(remark.partition("# SKIP")[2].strip())
    assert verdict == "ok", ktap
