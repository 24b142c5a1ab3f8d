# SPDX-License-Identifier: GPL-2.0-or-later
"""The options of the system tests. pytest looks no deeper than here for them."""


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="run the tests marked full too")
    parser.addoption("--uncounted", action="store_true",
                     help="in make coverage, also run the tests that count no lines")
    parser.addoption("--stride", type=int, default=37, metavar="N",
                     help="fail every Nth allocation of the RDMA core's registration; 1 is all")
    parser.addoption("--lab", default="", metavar="OPTIONS",
                     help="add these lab/run options to each shared guest, as in --lab=--iommu")
