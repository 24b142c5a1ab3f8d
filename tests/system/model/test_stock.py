# SPDX-License-Identifier: GPL-2.0-or-later
"""The stock driver, which runs on real cards, must run on the model."""

import re

import pytest

pytestmark = pytest.mark.lab("--driver stock --card {card} --card {card}")

# What ibv_devinfo -v prints for a real MT25204 with default parameters.
REAL_SINAI = {
    "vendor_id": "0x02c9", "vendor_part_id": "25204", "hw_ver": "0xA0",
    "max_mr_size": "0xffffffffffffffff", "page_size_cap": "0xfffff000", "max_qp": "64512",
    "max_qp_wr": "16384", "device_cap_flags": "0x00001c76", "max_sge": "27", "max_cq": "65408",
    "max_cqe": "131071", "max_mr": "131056", "max_pd": "32764", "max_qp_rd_atom": "4",
    "max_res_rd_atom": "258048", "max_qp_init_rd_atom": "128", "atomic_cap": "ATOMIC_HCA",
    "max_mcast_grp": "8192", "max_mcast_qp_attach": "56", "max_total_mcast_qp_attach": "458752",
    "max_srq": "960", "max_srq_wr": "16384", "max_srq_sge": "27", "max_pkeys": "64",
    "local_ca_ack_delay": "15", "max_msg_sz": "0x80000000", "pkey_tbl_len": "64",
    "gid_tbl_len": "32",
}


def test_the_module_is_the_kernels_own(guest):
    assert guest.run("modinfo -F intree ib_mthca").stdout == "Y\n"


def test_opensm_brings_the_ports_up(guest):
    states = guest.run("cat /sys/class/infiniband/mthca[01]/ports/*/state").stdout.splitlines()
    assert set(states) == {"4: ACTIVE"}


@pytest.mark.parametrize("transport", ["rc", "ud"])
def test_pingpong(guest, transport):
    guest.run(f"lab-pingpong {transport} mthca0 mthca1 --events")


@pytest.mark.parametrize("card", ["sinai"])
def test_attributes_are_those_of_a_real_card(guest):
    shown = dict(re.findall(r"(\w+):\s+(\S+)", guest.run("ibv_devinfo -v -d mthca0").stdout))
    assert {name: shown[name] for name in REAL_SINAI} == REAL_SINAI


@pytest.mark.spoils
def test_unload(guest):
    guest.run("rmmod ib_mthca")
    assert {count for key, count in guest.stats(0).items() if key.startswith("live_")} == {0}
