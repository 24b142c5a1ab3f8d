# SPDX-License-Identifier: GPL-2.0-or-later
"""Programs that use the verbs directly."""

import re
import shlex

from mthca_lab.session import CommandFailed
from testbed.bench import FAIL, PASS, SKIP, Bench, expect
from testbed.network import ipoib

OWN_PROGRAMS = ("verbs_transfer", "verbs_queues", "verbs_states", "verbs_errors",
                "verbs_multicast")
PYVERBS_SECONDS = 600
# Runs the suite as its own run_tests.py does, but with one plain line for each result.
# Some tests draw their attributes at random, so both drivers get the same draws.
PYVERBS_RUNNER = """
import random, sys, unittest
sys.path[:0] = ["/usr/share/pyverbs", "/usr/share/pyverbs/tests"]
import tests
tests.parser.parse_args()

def say(verdict, test, reason=""):
    print("\\nRESULT", verdict, test.id().removeprefix("tests.").split()[0],
          *str(reason).split(), flush=True)

class Lines(unittest.TestResult):
    def startTest(self, test): random.seed(test.id())
    def addSuccess(self, test): say("pass", test)
    def addSkip(self, test, reason): say("skip", test, reason)
    def addError(self, test, error): say("fail", test, repr(error[1]))
    def addSubTest(self, test, _, error): error and self.addError(test, error)
    addFailure = addError

unittest.defaultTestLoader.loadTestsFromModule(tests).run(Lines())
"""


def pyverbs(bench: Bench) -> None:
    bench.guest.run("echo 8 >/proc/sys/vm/nr_hugepages")
    with ipoib(bench):  # Without an address, the connection manager's tests are skipped.
        # The suite looks for it on the card's first link by name, which must not be port 2's.
        bench.near.run(f"for link in $(ls /sys/class/infiniband/{bench.near.device}/device/net); "
                       "do [[ $link == to-peer ]] || ip link set $link name unused; done")
        output = bench.near.run(f"python3 -c {shlex.quote(PYVERBS_RUNNER)} "
                                f"--dev {bench.near.device}", PYVERBS_SECONDS).stdout
    expect("^RESULT pass", output)
    for verdict, name, reason in re.findall(rf"^RESULT ({PASS}|{SKIP}|{FAIL}) (\S+) ?(.*)", output,
                                            re.MULTILINE):
        bench.findings.record(name, verdict, reason)


def pingpong(bench: Bench) -> None:
    for transport in ("rc", "uc", "ud", "srq"):
        for mode, option in (("polling", ""), ("events", "--events")):
            if bench.quick and mode == "polling" and transport != "rc":
                continue
            with bench.check(f"ibv_{transport}_pingpong, {mode}"):
                bench.guest.run(f"lab-pingpong {transport} {bench.far.device} {bench.near.device} "
                                f"--iters 50 {option}")


def perftest(bench: Bench) -> None:
    programs = [f"ib_{verb}_{measure}" for verb in ("send", "write", "read", "atomic")
                for measure in ("lat", "bw")]
    for port, program in enumerate(["ib_write_bw"] if bench.quick else programs, 18600):
        command = f"{program} --CPU-freq --iters 50 --port {port} --ib-dev"
        with bench.check(program):
            _, client = bench.serve("tcp", port, f"{command} {bench.far.device}",
                                    f"{command} {bench.near.device} localhost")
            expect(r"^ *\d+ +50 +\d", client.stdout)


def run_own_program(bench: Bench, program: str) -> None:
    done = bench.guest.run(program, 600, check=False)
    results = re.findall(r"((?:^#.*\n)*)^(ok|not ok) (\w+)$", done.stdout, re.MULTILINE)
    for remarks, verdict, case in results:
        bench.findings.record(f"{program} {case}", PASS if verdict == "ok" else FAIL, remarks)
    if not results or (done.status and "not ok" not in done.stdout):
        raise CommandFailed(f"{program} ended with status {done.status}: {done.output}")


def own_programs(bench: Bench) -> None:
    for program in OWN_PROGRAMS:
        run_own_program(bench, program)
