//! The report as data. `docs/reports.md` describes its JSON, to which fields may only be added.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use swell_object::{NextStep, Resource};

use crate::Place;

pub const SCHEMA: u32 = 1;

#[derive(Debug, Serialize, Deserialize)]
pub struct Report {
    pub schema: u32,
    pub gpu: String,
    /// By symbol.
    pub kernels: BTreeMap<String, Kernel>,
    /// Those that are not kernels, by symbol.
    pub functions: BTreeMap<String, Function>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Kernel {
    /// With the AGPRs, where the two share a file.
    pub vgprs: u32,
    pub sgprs: u32,
    pub agprs: u32,
    pub lds_bytes: u32,
    pub scratch_bytes: u32,
    pub dynamic_stack: bool,
    pub vgpr_spills: u32,
    pub sgpr_spills: u32,
    pub wave_size: u32,
    pub workgroup_size: u32,
    pub occupancy: u32,
    pub max_occupancy: u32,
    pub limited_by: Vec<Resource>,
    pub next_step: Option<NextStep>,
    /// As the `.comment` section of its code object names it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub compiler: Option<String>,
    #[serde(flatten)]
    pub code: Function,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Function {
    pub code_bytes: u64,
    pub instructions: u64,
    pub mix: Mix,
    #[serde(skip_deserializing, skip_serializing_if = "Vec::is_empty")]
    pub matrix_loops: Vec<MatrixLoop>,
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    pub reasons: Option<Reasons>,
}

/// What the timing model makes of a loop with matrix instructions. Shares are of its cycles.
#[derive(Debug, Serialize)]
pub struct MatrixLoop {
    /// Offsets in the function's code.
    pub start: usize,
    pub end: usize,
    /// The offset of the instruction that closes it.
    #[serde(skip)]
    pub(crate) branch: usize,
    pub place: Place,
    /// In one turn.
    pub instructions: usize,
    pub matrix_instructions: usize,
    /// How many share the SIMDs, for `busy` and `waits`.
    pub workgroups: usize,
    pub busy: f64,
    /// With one workgroup.
    pub busy_alone: f64,
    /// The largest first.
    pub waits: Vec<Wait>,
}

#[derive(Debug, Serialize)]
pub struct Wait {
    pub cause: &'static str,
    pub share: f64,
}

/// Counts of instructions by kind.
pub type Mix = BTreeMap<Kind, u64>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Valu,
    Matrix,
    Salu,
    Vmem,
    Smem,
    Lds,
    Branch,
    Wait,
    Other,
}

impl Kind {
    pub const ALL: [(Kind, &str); 9] = [
        (Kind::Valu, "VALU"),
        (Kind::Matrix, "matrix"),
        (Kind::Salu, "SALU"),
        (Kind::Vmem, "VMEM"),
        (Kind::Smem, "SMEM"),
        (Kind::Lds, "LDS"),
        (Kind::Branch, "branch"),
        (Kind::Wait, "wait"),
        (Kind::Other, "other"),
    ];
}

#[derive(Debug, Serialize)]
pub struct Reasons {
    pub peak: Option<Peak>,
    /// Those in the deepest loops first.
    pub spills: Vec<Spill>,
    pub divergent_branches: Vec<Branch>,
    pub rolled_loops: Vec<RolledLoop>,
    pub calls: Vec<Call>,
}

#[derive(Debug, Serialize)]
pub struct Value {
    /// The instruction in the optimized IR.
    pub ir: String,
    pub place: Place,
}

#[derive(Debug, Serialize)]
pub struct Peak {
    pub vgprs: u32,
    pub sgprs: u32,
    pub place: Place,
    /// The largest first.
    pub live: Vec<Live>,
}

#[derive(Debug, Serialize)]
pub struct Live {
    #[serde(flatten)]
    pub value: Value,
    pub vgprs: u32,
}

#[derive(Debug, Serialize)]
pub struct Spill {
    #[serde(flatten)]
    pub value: Value,
    pub scalar: bool,
    pub registers: u32,
    pub loop_depth: u32,
    /// Of the innermost loop that stores or reloads it.
    pub loop_place: Place,
}

#[derive(Debug, Serialize)]
pub struct Branch {
    pub place: Place,
    /// From the condition back to where lanes first differ.
    pub chain: Vec<Value>,
    /// How many values are left out before the last of the chain.
    pub omitted: usize,
    pub cause: &'static str,
}

#[derive(Debug, Serialize)]
pub struct RolledLoop {
    pub place: Place,
    pub reason: String,
}

#[derive(Debug, Serialize)]
pub struct Call {
    pub place: Place,
    pub callee: Option<String>,
    pub reason: String,
}

/// A number that tables and differences show for each kernel.
pub(crate) struct Figure {
    pub key: &'static str,
    pub title: &'static str,
    pub of: fn(&Kernel) -> u64,
}

#[rustfmt::skip]
pub(crate) const FIGURES: [Figure; 10] = [
    Figure { key: "vgprs", title: "VGPRs", of: |it| it.vgprs.into() },
    Figure { key: "sgprs", title: "SGPRs", of: |it| it.sgprs.into() },
    Figure { key: "agprs", title: "AGPRs", of: |it| it.agprs.into() },
    Figure { key: "lds_bytes", title: "LDS", of: |it| it.lds_bytes.into() },
    Figure { key: "scratch_bytes", title: "scratch", of: |it| it.scratch_bytes.into() },
    Figure { key: "vgpr_spills", title: "V spills", of: |it| it.vgpr_spills.into() },
    Figure { key: "sgpr_spills", title: "S spills", of: |it| it.sgpr_spills.into() },
    Figure { key: "code_bytes", title: "code", of: |it| it.code.code_bytes },
    Figure { key: "instructions", title: "insts", of: |it| it.code.instructions },
    Figure { key: "occupancy", title: "waves", of: |it| it.occupancy.into() },
];

impl Report {
    /// Reads the figures that `--json` wrote, without the reasons.
    pub fn from_json(bytes: &[u8]) -> Result<Report, String> {
        let report: Report = serde_json::from_slice(bytes)
            .map_err(|error| format!("this is no report of swell's: {error}"))?;
        match report.schema {
            SCHEMA => Ok(report),
            other => Err(format!("the report has schema {other}, and this swell reads {SCHEMA}")),
        }
    }
}
