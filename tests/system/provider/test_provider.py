# SPDX-License-Identifier: GPL-2.0-or-later
"""Our provider library: its verbs, and what it keeps for a process through a reset."""

import errno
import shutil
from pathlib import Path

import pytest

from helpers.cards import Card, all_cards, cabled, full, quick
from helpers.programs import cases_of, counts
from mthca_lab import checkout, host

idle_time_skipped = pytest.mark.lab("--kernel debug --icount --card {card} --card {card} {iommu}")
# Single steps and the sanitizers are slow enough without the kernel's own checks.
plain = pytest.mark.lab("--icount --card {card} --card {card}")
LIBRARY = "/usr/lib/x86_64-linux-gnu/libibverbs/libmthca-rdmav*.so"
SCRIPTS = cases_of("sweep_provider")
SOME_INSTRUCTIONS = [("posting", "back", "lockless", 23), ("building", "back", "locked", 17),
                     ("polling", "down", "locked", 29), ("arming", "back", "locked", 5)]


def passes(guest, program, case):
    assert guest.run(f"lab-sm start; {program} {case}").stdout == f"ok {case}\n"


@quick
@cabled
@all_cards
def test_extended_verbs(guest, card, iommu):
    assert guest.run("lab-sm start; verbs_extended", 300).stdout.split()[1::2] \
        == cases_of("verbs_extended")


@quick
@cabled
def test_bad_requests_to_restore(guest, iommu):
    assert guest.run("lab-sm start; abuse_restore").stdout.split()[1::2] \
        == cases_of("abuse_restore")


@quick
@idle_time_skipped
@all_cards
@pytest.mark.parametrize("case", [
    # Lockdep reports the RDMA core if it takes a device from a process after a fork.
    case for case in cases_of("provider_reset") if case != "new_device_flushes_everything"])
def test_reset(guest, card, iommu, case):
    hca = Card(guest)
    registration = hca.registration()
    passes(guest, "provider_reset", case)
    assert hca.registration() == registration


@quick
@idle_time_skipped
@all_cards
@pytest.mark.parametrize("case", cases_of("provider_waits"))
def test_fault_as_a_verb_begins(guest, card, iommu, case):
    passes(guest, "provider_waits", case)


@quick
@idle_time_skipped
@all_cards
@pytest.mark.parametrize("case", cases_of("provider_import"))
def test_import(guest, card, iommu, case):
    passes(guest, "provider_import", case)


@plain
def test_new_device(guest):
    passes(guest, "provider_reset", "new_device_flushes_everything")


@plain
@pytest.mark.parametrize("script, resumes, locks, stride", [
    *SOME_INSTRUCTIONS,
    *(pytest.param(script, resumes, locks, 1, marks=full) for script in SCRIPTS
      for resumes, locks in (("back", "lockless"), ("down", "locked")))])
def test_reset_at_each_instruction(guest, script, resumes, locks, stride):
    found = counts(guest, f"sweep_provider {script} {resumes} {locks} {stride}")
    assert found[script]["steps"] * stride >= 10


@plain
@pytest.mark.parametrize("mode, resets", [
    ("calls", 2), ("threads", 2),
    pytest.param("calls", 20, marks=full), pytest.param("threads", 20, marks=full)])
def test_fuzz(guest, mode, resets):
    assert counts(guest, f"fuzz_provider {mode} 1 {resets}")[mode]["datagrams"] > 20 * resets


@pytest.mark.parametrize("card, sanitizer, runtime, command", [
    ("tavor", "address", "libasan", "fuzz_provider calls 2 1"),
    *(pytest.param(card, *rest, marks=full) for card in ("sinai", "tavor") for rest in (
        ("address", "libasan", "fuzz_provider calls 3 3; fuzz_provider threads 3 2"),
        ("thread", "libtsan", "fuzz_provider threads 3 3")))])
def test_under_a_sanitizer(boot, tmp_path, card, sanitizer, runtime, command):
    """A report ends the program with an error. The runtime is the host's, like the compiler."""
    library = Path(shutil.copy(checkout.provider(sanitizer), tmp_path)).name
    shutil.copy(host.output(["gcc", f"-print-file-name={runtime}.so"]).strip(), tmp_path)
    [guest] = boot(f"--card {card} --card {card} --share {tmp_path}")
    guest.run(f"""cp /share/{library} {LIBRARY}; cp /share/{runtime}.so /tmp
        export ASAN_OPTIONS=detect_leaks=0 TSAN_OPTIONS=halt_on_error=1
        fuzz_provider() {{ LD_PRELOAD=/tmp/{runtime}.so command fuzz_provider "$@"; }}
        {command}""", 900)


@pytest.mark.parametrize("driver, provider, card", [
    ("stock", "ours", "tavor"), ("ours", "stock", "tavor"),
    pytest.param("stock", "ours", "sinai", marks=full)])
def test_either_half_works_with_stocks_other_half(boot, driver, provider, card):
    [guest] = boot(f"--driver {driver} --provider {provider} --card {card} --card {card}")
    guest.run("verbs_transfer; verbs_queues", 300)
    done = guest.run("verbs_extended builders_make_every_opcode", check=False)
    assert (done.status == 0) == (provider == "ours")
    done = guest.run("provider_import queues_outlive_an_unimported_pd", check=False)
    assert f"end.context is false (errno {errno.EOPNOTSUPP})" in done.stdout
