# SPDX-License-Identifier: GPL-2.0-or-later
"""The fields of the card's replies, completions and events, and the values to try in them."""

from dataclasses import dataclass

TAVOR, MEM_FREE = "tavor", "mem-free"
BOTH = (TAVOR, MEM_FREE)
ONES = 0xffffffff


@dataclass(frozen=True)
class Field:
    name: str
    offset: int
    mask: int
    values: tuple[int, ...]  # already shifted into place
    families: tuple[str, ...]


@dataclass(frozen=True)
class Layout:
    name: str
    target: str  # the keys of "fault lie" that select it
    phase: str
    fields: tuple[Field, ...]
    # What both families treat alike is tried on one of them.
    families: tuple[str, ...] = BOTH


def blank(name: str, offset: int, high: int, low: int, *plausible: int, on: str = "") -> Field:
    """A field that is 0 in truth: try all ones, and the plausible values."""
    mask = (2 << high) - (1 << low)
    values = dict.fromkeys((mask, *(value << low for value in plausible)))
    return Field(name, offset, mask, tuple(values), (on,) if on else BOTH)


def field(name: str, offset: int, high: int, low: int, *plausible: int, on: str = "") -> Field:
    """Any other field: try 0 as well."""
    return blank(name, offset, high, low, 0, *plausible, on=on)


def address(name: str, offset: int, on: str = "") -> tuple[Field, ...]:
    return (blank(f"{name}_high", offset, 31, 0, on=on), field(name, offset + 4, 31, 0, on=on))


def reply(command: str, *fields: Field, families: tuple[str, ...] = BOTH) -> Layout:
    return Layout(command, f"only=replies at={command}", "always", fields, families)


def answer(name: str, attribute: int, phase: str, *fields: Field) -> Layout:
    # Only a fault that waits for a command outlives the probe's reset.
    return Layout(name, f"at=MAD_IFC attribute={attribute:#x}", phase, fields, (TAVOR,))


def event(name: str, number: int, *fields: Field) -> Layout:
    # The owner bit, in the last word, is not a field: without it there is no entry.
    common = (field("type", 0x00, 23, 16) if number else blank("type", 0x00, 23, 16),
              blank("last_word", 0x1c, 31, 8))
    return Layout(name, f"type={number:#x}", "use", common + fields)


MAD_STATUS = blank("status", 0x04, 31, 16, 0x1c)

LAYOUTS = (
    reply("QUERY_FW",
          field("fw_pages", 0x00, 31, 16, 2048, on=MEM_FREE),
          field("major", 0x00, 15, 0),
          blank("subminor", 0x04, 31, 16),
          field("minor", 0x04, 15, 0),
          blank("wqe_formats", 0x08, 31, 30),
          field("interface_revision", 0x08, 15, 0, 2),
          blank("debug_trace", 0x0c, 31, 31),
          field("log_max_cmds", 0x0c, 7, 0, 1, 8, 17),
          field("doorbell_commands", 0x10, 0, 0),
          *address("fw_start", 0x20, TAVOR),
          *address("fw_end", 0x28, TAVOR),
          *address("clear_interrupt", 0x20, MEM_FREE),
          *address("error_buffer", 0x30),
          field("error_words", 0x38, 31, 0, 1, 64, 1024),
          *address("eq_arm", 0x40, MEM_FREE),
          *address("eq_consumer", 0x48, MEM_FREE),
          field("doorbell_offsets", 0x50, 31, 0, on=MEM_FREE),
          *address("doorbell_base", 0x60, MEM_FREE)),
    reply("QUERY_DDR",
          *address("ddr_start", 0x00),
          *address("ddr_end", 0x08),
          blank("hidden", 0x10, 4, 4),
          blank("precharge", 0x10, 3, 2),
          field("integrity", 0x10, 1, 0),
          field("dimm", 0x40, 31, 0),
          families=(TAVOR,)),
    reply("QUERY_DEV_LIM",
          field("log_max_srq_wqes", 0x10, 31, 24, 8),
          field("log_max_qp_wqes", 0x10, 23, 16, 10),
          field("log_reserved_qps", 0x10, 11, 8, 11),
          field("log_max_qps", 0x10, 4, 0, 14),
          field("log_reserved_srqs", 0x14, 31, 28, 10),
          field("log_max_srqs", 0x14, 20, 16, 8, 16),
          blank("ee_contexts", 0x14, 11, 0),
          field("log_max_cqes", 0x18, 23, 16, 12),
          field("log_reserved_cqs", 0x18, 11, 8),
          field("log_max_cqs", 0x18, 4, 0, 14),
          field("log_max_eqes", 0x1c, 31, 24, 8, 15, on=MEM_FREE),
          field("log_max_mpts", 0x1c, 21, 16, 15),
          blank("reserved_eqs", 0x1c, 11, 8, 1, 4),
          field("log_max_eqs", 0x1c, 2, 0, 2, 4),
          field("log_reserved_mtts", 0x20, 31, 28, 8),
          field("log_max_region", 0x20, 23, 16, 31),
          field("log_reserved_mpts", 0x20, 11, 8),
          field("log_max_mtts", 0x20, 5, 0, 18),
          field("log_max_avs", 0x24, 5, 0, 13, on=TAVOR),
          field("log_max_requester_reads", 0x28, 21, 16, 2),
          field("log_max_responder_reads", 0x28, 5, 0, 1),
          blank("log_reserved_rdbs", 0x2c, 31, 28, on=MEM_FREE),
          field("log_max_rdbs", 0x2c, 5, 0, 16),
          blank("srq_resize", 0x30, 0, 0, on=MEM_FREE),
          field("ack_delay", 0x34, 20, 16),
          field("max_mtu", 0x34, 15, 12, 3, 5),
          field("widths", 0x34, 11, 8, 1, 11),
          field("data_vls", 0x34, 7, 4, 1, 3),
          field("ports", 0x34, 3, 0, 1, 2),
          field("log_gids", 0x38, 3, 0, 3),
          field("rate_mask", 0x3c, 31, 16),
          field("log_pkeys", 0x3c, 3, 0, 4),
          field("capabilities", 0x44, 31, 0, 0x00370307, 0x003703c7),
          field("reserved_uars", 0x48, 31, 28),
          field("log_uar_area", 0x48, 21, 16, 2, 4),
          field("log_min_page", 0x48, 7, 0, 9),
          field("max_send_sges", 0x50, 23, 16, 4),
          field("max_send_wqe_bytes", 0x50, 15, 0, 256),
          field("max_recv_sges", 0x54, 23, 16, 4, on=MEM_FREE),
          field("max_recv_wqe_bytes", 0x54, 15, 0, 256, on=MEM_FREE),
          field("log_max_group_members", 0x60, 23, 16, 3),
          blank("reserved_groups", 0x60, 11, 8),
          field("log_max_groups", 0x60, 7, 0, 12),
          field("reserved_pds", 0x64, 31, 28),
          field("log_max_pds", 0x64, 21, 16, 13),
          blank("rd_domains", 0x64, 15, 0),
          field("eec_bytes", 0x80, 31, 16),
          field("qpc_bytes", 0x80, 15, 0, 512),
          field("extended_eec_bytes", 0x84, 31, 16),
          field("extended_qpc_bytes", 0x84, 15, 0, 96, 128),
          field("eqc_bytes", 0x88, 31, 16, 128),
          field("cqc_bytes", 0x88, 15, 0, 128),
          field("srqc_bytes", 0x8c, 31, 16, 64),
          field("uar_scratch_bytes", 0x8c, 15, 0, 64),
          field("mtt_bytes", 0x90, 31, 16, on=MEM_FREE),
          field("mpt_bytes", 0x90, 15, 0, 128, on=MEM_FREE),
          blank("memory_extensions", 0x94, 13, 0, on=MEM_FREE),
          blank("reserved_lkey", 0x98, 31, 0, on=MEM_FREE),
          blank("needs_local_memory", 0x9c, 0, 0, on=MEM_FREE),
          field("max_icm_high", 0xa0, 31, 0, on=MEM_FREE),
          field("max_icm", 0xa4, 31, 0, on=MEM_FREE)),
    reply("QUERY_ADAPTER",
          field("vendor", 0x00, 31, 0, on=TAVOR),
          field("device", 0x04, 31, 0, on=TAVOR),
          field("revision", 0x08, 31, 0, on=TAVOR),
          field("inta_pin", 0x10, 31, 24, 64),
          blank("bus_mode", 0x14, 1, 0, on=TAVOR),
          blank("signature", 0x20, 31, 16, 0x05ad),
          field("board_id", 0xf0, 31, 0)),
    reply("SET_ICM_SIZE",
          blank("aux_pages_high", 0x00, 31, 0),
          field("aux_pages", 0x04, 31, 0, 4096),
          families=(MEM_FREE,)),
    reply("MGID_HASH",
          blank("high_word", 0x00, 31, 0),
          field("hash", 0x04, 15, 0)),
    reply("READ_MGM",
          blank("next", 0x00, 31, 6, 1, 5000),
          field("mgid", 0x10, 31, 0),
          field("member", 0x20, 31, 0)),
    reply("QUERY_QP",
          field("state", 0x08, 31, 28, 4, 6, 7),
          field("service_and_migration", 0x08, 18, 8),
          field("mtu_and_sizes", 0x10, 31, 0),
          field("remote_qpn", 0x1c, 31, 0),
          field("port_and_pkey", 0x28, 31, 0),
          field("lid_and_grh", 0x2c, 31, 0),
          field("timeout_gid_and_rate", 0x30, 31, 0),
          blank("sl_and_flow", 0x34, 31, 0),
          blank("alternate_port", 0x48, 31, 0),
          field("requester", 0x78, 31, 0),
          field("send_psn", 0x80, 31, 0),
          field("responder", 0x98, 31, 0),
          field("recv_psn", 0x9c, 31, 0),
          blank("qkey", 0xb0, 31, 0),
          families=(TAVOR,)),
    reply("QUERY_SRQ",
          blank("state", 0x08, 31, 28, on=TAVOR),
          field("limit_and_count", 0x14, 31, 0, on=TAVOR),
          blank("state", 0x00, 31, 28, on=MEM_FREE),
          field("limit_and_count", 0x1c, 31, 0, on=MEM_FREE)),
    # These return a context for which no driver has a use.
    *(reply(command, field("first_word", 0x00, 31, 0), families=(TAVOR,))
      for command in ("HW2SW_CQ", "HW2SW_SRQ")),
    answer("NodeDescription", 0x10, "load", MAD_STATUS, field("text", 0x40, 31, 0)),
    answer("NodeInfo", 0x11, "load", MAD_STATUS,
           field("header", 0x00, 31, 0),
           field("versions_type_and_ports", 0x40, 31, 0),
           field("system_guid", 0x44, 31, 0),
           field("node_guid", 0x4c, 31, 0),
           field("pkeys_and_device", 0x5c, 31, 0),
           field("revision", 0x60, 31, 0),
           field("port_and_vendor", 0x64, 31, 0)),
    answer("GUIDInfo", 0x14, "load", MAD_STATUS, field("guid", 0x40, 31, 0)),
    answer("P_KeyTable", 0x16, "load", MAD_STATUS, field("pkeys", 0x40, 31, 0)),
    answer("ClassPortInfo", 0x01, "load", MAD_STATUS, field("capabilities", 0x40, 31, 0)),
    answer("PortInfo", 0x15, "load", MAD_STATUS,
           field("prefix", 0x48, 31, 0),
           blank("lids", 0x50, 31, 0),
           field("capabilities", 0x54, 31, 0),
           field("widths", 0x5c, 23, 0),
           field("states", 0x60, 27, 16),
           blank("lmc", 0x60, 10, 8),
           field("speeds", 0x60, 7, 0),
           field("mtu_and_vls", 0x64, 31, 16),
           field("mtu_cap", 0x68, 19, 16),
           field("gids_and_timeout", 0x70, 15, 0)),
    # What the subnet manager does not write back can stay wrong for good.
    answer("PortInfo", 0x15, "always",
           field("active_width", 0x5c, 7, 0),
           field("active_speed", 0x60, 7, 4),
           field("vl_cap", 0x64, 23, 20),
           field("mtu_cap", 0x68, 19, 16),
           field("gids", 0x70, 15, 8)),
    Layout("completion", "only=completions", "use", (
        blank("version", 0x00, 31, 24),
        field("qpn", 0x00, 23, 0),
        blank("checksum_and_ee", 0x04, 31, 0),
        blank("checksum", 0x08, 31, 24),
        field("source_qp", 0x08, 23, 0),
        blank("sl", 0x0c, 31, 28),
        blank("ip_ok", 0x0c, 24, 24),
        blank("grh", 0x0c, 23, 23),
        blank("path_bits", 0x0c, 22, 16),
        field("slid", 0x0c, 15, 0),
        blank("pkey_index", 0x10, 31, 0),
        field("byte_count", 0x14, 31, 0, 256, 300),
        field("wqe", 0x18, 31, 6),
        field("wqe_size", 0x18, 5, 0),
        field("opcode", 0x1c, 31, 24, 0x05, 0x1f, 0xfe),
        field("is_send", 0x1c, 23, 23),
        blank("last_word", 0x1c, 22, 8))),
    event("command_event", 0x0a,
          blank("subtype", 0x00, 7, 0),
          field("token", 0x04, 15, 0),
          blank("status", 0x0c, 7, 0),
          blank("result_high", 0x10, 31, 0),
          field("result", 0x14, 31, 0)),
    event("completion_event", 0x00,
          blank("subtype", 0x00, 7, 0),
          field("cqn", 0x04, 23, 0)),
    event("port_event", 0x09,
          field("subtype", 0x00, 7, 0, 1),
          field("port", 0x0c, 29, 28, 2)),
)
