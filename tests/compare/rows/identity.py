# SPDX-License-Identifier: GPL-2.0-or-later
"""What the driver says about itself and the card."""

import re

from testbed.bench import Bench

MODINFO_FIELDS = ("name", "license", "description", "version")


def _devinfo(bench: Bench) -> dict[str, str]:
    facts, port = {}, ""
    text = bench.guest.run(f"ibv_devinfo -v -d {bench.near.device}").stdout
    for line in filter(str.strip, text.splitlines()):
        name, _, value = (part.strip() for part in line.partition(":"))
        if name == "port":
            port = f"port {value} "
        facts[f"ibv_devinfo {port}{name}"] = value
    return facts


def _files(bench: Bench, folder: str) -> dict[str, tuple[str, str]]:
    """Return the mode and first line of each file below a folder."""
    listing = bench.guest.run(f"""
        cd {folder}
        find . -name power -prune -o -type f -printf '%m %P\\n' | while read -r mode name; do
            value=; read -r value 2>/dev/null <"$name" || [[ $value ]] || value=unreadable
            echo "$name $mode $value"
        done""").stdout
    rows = (line.split(" ", 2) for line in listing.splitlines())
    return {name: (mode, value) for name, mode, value in rows}


def _sysfs(bench: Bench) -> dict[str, str]:
    facts = {}
    for name, (mode, value) in _files(bench, f"/sys/class/infiniband/{bench.near.device}").items():
        if "/counters/" in name:
            value = re.sub(r"^\d+$", "a number", value)
        facts[f"sysfs {name}"] = f"{mode} {value}"
    facts["uverbs ABI"] = bench.guest.run(
        "cat /sys/class/infiniband_verbs/uverbs0/abi_version").stdout
    return facts


def _module(bench: Bench) -> dict[str, str]:
    lines = re.findall(r"^(\w+): +(.*)$", bench.guest.run("modinfo ib_mthca").stdout, re.MULTILINE)
    facts = {f"modinfo {name}": value for name, value in lines if name in MODINFO_FIELDS}
    facts |= {f"alias {value}": "present" for name, value in lines if name == "alias"}
    for name, value in lines:
        if name == "parm":
            facts[f"parameter {value.partition(':')[0]} type"] = value.rpartition(" ")[2]
    for name, (mode, value) in _files(bench, "/sys/module/ib_mthca/parameters").items():
        facts[f"parameter {name} mode and value"] = f"{mode} {value}"
    return facts


def _resources(bench: Bench) -> dict[str, str]:
    text = bench.guest.run("cat /proc/interrupts").stdout
    facts = {f"interrupt {name}": "present" for name in re.findall(r"ib_mthca[^\s,]*", text)}
    facts["owner in /proc/iomem"] = str("ib_mthca" in bench.guest.run("cat /proc/iomem").stdout)
    return facts


def identity(bench: Bench) -> None:
    for gather in (_devinfo, _sysfs, _module, _resources):
        bench.findings.facts |= gather(bench)
