# SPDX-License-Identifier: GPL-2.0-or-later
"""The cards' variations, gathered into one unusual machine for each kind of card."""

import re

from testbed.bench import Bench, expect

from .verbs import run_own_program

TOPSPIN = "vendor-id=0x1867"
MACHINE = "--iommu --param msi_x=0 --param fw_cmd_doorbell=1 --param tune_pci=1"
# With the plain cards these cover all ten PCI IDs. The first has its BARs above 4 GiB;
# the second has old firmware, on mem-free cards the one that misreports a receive error.
CARDS = {
    "sinai": (f"high-bars=on,cmd-doorbell=on,{TOPSPIN}", "firmware=1.0.800,device-id=0x5e8c",
              f"{TOPSPIN},device-id=0x5e8c"),
    "arbel": ("high-bars=on,cmd-doorbell=on,local-memory=on", f"firmware=5.1.400,{TOPSPIN}"),
    "arbel-compat": ("high-bars=on,hidden-ddr=on", f"firmware=4.7.0,{TOPSPIN}"),
    "tavor": ("high-bars=on,hidden-ddr=on", f"firmware=3.3.3,bridge=off,{TOPSPIN}"),
}


def options(card: str) -> str:
    model = card.partition(",")[0]
    return " ".join([MACHINE, *(f"--card {card},{keys}" for keys in CARDS[model])])


def variations(bench: Bench) -> None:
    run = bench.guest.run
    cards = len(bench.guest.options.cards)
    with bench.check("every card is driven"):
        expect(rf"\A(\s*mthca\d\s+\w+\n){{{cards}}}\Z", run("ibv_devices | grep mthca").stdout)
    with bench.check("BARs above 4 GiB"):
        doorbells = run("cat /sys/class/infiniband/mthca0/device/resource").stdout.splitlines()[2]
        expect("^0x0*[1-9a-f][0-9a-f]{8,} ", doorbells)
    with bench.check("one shared interrupt line"):
        expect(r"ib_mthca@pci:\S+, ib_mthca@pci:", run("cat /proc/interrupts").stdout)
    with bench.check("old firmware is reported"):
        log = run("dmesg").stdout
        bench.findings.facts["old firmware"] = expect("HCA FW version .* is old.*", log)[0]
        bench.findings.facts["missing bridge"] = str(re.findall("No bridge found.*", log))
    bench.findings.facts["tuned PCI settings"] = str(re.findall(
        r"MaxReadReq \d+|RBC=\d+", run("lspci -vv -d ::0c06").stdout))
    for program in ("verbs_transfer", "verbs_errors"):
        run_own_program(bench, program)
    with bench.check("unload"):
        run("rmmod ib_mthca")
