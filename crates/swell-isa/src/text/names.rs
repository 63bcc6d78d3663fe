//! The names that assembly gives to modifiers and to the parts of immediates.

use crate::{Cache, DppControl, Feature, Flags, Opcode, Target};

pub(super) const OMODS: [&str; 4] = ["", "mul:2", "mul:4", "div:2"];
pub(super) const SCOPES: [&str; 4] = ["SCOPE_CU", "SCOPE_SE", "SCOPE_DEV", "SCOPE_SYS"];
pub(super) const SDWA_SELECTORS: [&str; 7] =
    ["BYTE_0", "BYTE_1", "BYTE_2", "BYTE_3", "WORD_0", "WORD_1", "DWORD"];
pub(super) const SDWA_UNUSED: [&str; 3] = ["UNUSED_PAD", "UNUSED_SEXT", "UNUSED_PRESERVE"];
pub(super) const FLOATS: [&str; 9] =
    ["0.5", "-0.5", "1.0", "-1.0", "2.0", "-2.0", "4.0", "-4.0", "0.15915494"];

/// MFMA's modifiers, with their shifts and widths in `Modifiers::imm`.
pub(super) const MFMA_FIELDS: [(&str, u32, u32); 3] = [("cbsz", 0, 3), ("abid", 3, 4), ("blgp", 7, 3)];

const DELAYS: &[&str] = &[
    "NO_DEP",
    "VALU_DEP_1",
    "VALU_DEP_2",
    "VALU_DEP_3",
    "VALU_DEP_4",
    "TRANS32_DEP_1",
    "TRANS32_DEP_2",
    "TRANS32_DEP_3",
    "FMA_ACCUM_CYCLE_1",
    "SALU_CYCLE_1",
    "SALU_CYCLE_2",
    "SALU_CYCLE_3",
];
const SKIPS: &[&str] = &["SAME", "NEXT", "SKIP_1", "SKIP_2", "SKIP_3", "SKIP_4"];

/// The fields of `s_delay_alu`, with their shifts, widths and values.
pub(super) const DELAY_FIELDS: [(&str, u32, u32, &[&str]); 3] =
    [("instid0", 0, 4, DELAYS), ("instskip", 4, 3, SKIPS), ("instid1", 7, 4, DELAYS)];

/// DPP controls that take no number, or a fixed one.
pub(super) const DPP_FIXED: [(&str, DppControl); 8] = [
    ("wave_shl:1", DppControl::WaveShl),
    ("wave_rol:1", DppControl::WaveRol),
    ("wave_shr:1", DppControl::WaveShr),
    ("wave_ror:1", DppControl::WaveRor),
    ("row_mirror", DppControl::RowMirror),
    ("row_half_mirror", DppControl::RowHalfMirror),
    ("row_bcast:15", DppControl::RowBcast15),
    ("row_bcast:31", DppControl::RowBcast31),
];

/// DPP controls that add a number to a base.
pub(super) fn dpp_numbered(target: &Target) -> [(&'static str, u32); 5] {
    let share = if target.has(Feature::DppRowShare) { "row_share" } else { "row_newbcast" };
    [("row_shl", 0x100), ("row_shr", 0x110), ("row_ror", 0x120), (share, 0x150), ("row_xmask", 0x160)]
}

/// The cache bits before gfx12.
pub(super) fn cache_bits(target: &Target, opcode: Opcode) -> &'static [(&'static str, Cache)] {
    if target.has(Feature::ScopeCacheBits) && opcode.unit() != crate::Unit::Smem {
        &[("sc0", Cache::SC0), ("nt", Cache::NT), ("sc1", Cache::SC1)]
    } else {
        &[("glc", Cache::GLC), ("slc", Cache::SLC), ("dlc", Cache::DLC), ("scc", Cache::SC1)]
    }
}

/// The prefix and the names of gfx12's temporal hints.
pub(super) fn temporal_hints(opcode: Opcode, system_scope: bool) -> (&'static str, [&'static str; 8]) {
    let third = |name| if system_scope { "BYPASS" } else { name };
    if opcode.is(Flags::ATOMIC) {
        ("TH_ATOMIC_", ["RT", "RETURN", "NT", "NT_RETURN", "CASCADE_RT", "", "CASCADE_NT", ""])
    } else if opcode.is(Flags::STORE) {
        ("TH_STORE_", ["RT", "NT", "HT", third("WB"), "NT_RT", "RT_NT", "NT_HT", "NT_WB"])
    } else {
        ("TH_LOAD_", ["RT", "NT", "HT", third("LU"), "NT_RT", "RT_NT", "NT_HT", ""])
    }
}
