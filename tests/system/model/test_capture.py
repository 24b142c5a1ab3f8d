# SPDX-License-Identifier: GPL-2.0-or-later
"""Wireshark, which nobody here wrote, must understand what crosses the cable."""

import subprocess

from mthca_lab import LAB, host

TRAFFIC = "verbs_transfer rc_send uc_send ud_with_grh rc_write uc_write rdma_read atomics; " \
          "verbs_errors receiver_never_ready one_byte_beyond_the_region"
RC_OPCODES = set(range(0x00, 0x15))
UC_OPCODES = set(range(0x20, 0x2c))
UD_OPCODES = {0x64, 0x65}
# The programs send immediate data only in one-packet sends and in longer writes.
NOT_SENT = {0x03, 0x0b, 0x23, 0x2b}
# tshark tries these protocols on any payload, and calls one too short for them malformed.
NO_GUESSING = ("--disable-protocol", "rpcordma", "--disable-protocol", "infiniband.eoib")


def test_tshark_decodes_every_packet(tmp_path):
    capture = tmp_path / "cable.pcap"
    subprocess.run([LAB / "run", "--pcap", capture, "--", "sh", "-ec", TRAFFIC], check=True)

    def fields(name, condition="frame"):
        return host.output(["tshark", "-n", "-r", capture, *NO_GUESSING, "-Y", condition,
                            "-T", "fields", "-e", name]).split()

    assert not fields("frame.number", "_ws.malformed || !infiniband.bth")
    opcodes = {int(opcode) for opcode in fields("infiniband.bth.opcode")}
    assert opcodes == (RC_OPCODES | UC_OPCODES | UD_OPCODES) - NOT_SENT
    assert "0x81" in fields("infiniband.mad.mgmtclass"), "no directed-route SMP from OpenSM"
