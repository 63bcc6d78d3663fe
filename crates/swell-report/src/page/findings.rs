//! The report's reasons as the page lists them, each with its details and the code that it is about.

use cranelift_entity::EntityRef;
use serde::Serialize;
use swell_driver::inspect::Inspection;

use super::sources::{SiteId, Sources};
use super::views::Row;
use crate::text::{count, matrix_verdict, percent};
use crate::{Branch, MatrixLoop, Place, Reasons, Spill, Value, demangle};

/// A line of a list.
#[derive(Default, Serialize)]
pub struct Note {
    /// The class of its colour.
    #[serde(skip_serializing_if = "str::is_empty")]
    kind: &'static str,
    #[serde(skip_serializing_if = "String::is_empty")]
    text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    code: Option<String>,
    site: Option<SiteId>,
    /// The place, if its file cannot be shown.
    #[serde(skip_serializing_if = "Option::is_none")]
    at: Option<String>,
    rows: Vec<Row>,
    /// A range of lines of assembly.
    #[serde(skip_serializing_if = "Option::is_none")]
    asm: Option<(usize, usize)>,
    /// How many entries of the report it stands for.
    #[serde(skip_serializing_if = "Option::is_none")]
    count: Option<usize>,
    /// The point of the plot whose live values are its details.
    #[serde(skip_serializing_if = "Option::is_none")]
    point: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    details: Option<Details>,
}

#[derive(Serialize)]
pub struct Details {
    title: &'static str,
    text: String,
    notes: Vec<Note>,
}

impl Note {
    /// `lines` are the function's assembly, with their offsets.
    pub fn of_matrix_loop(self, of: &MatrixLoop, lines: &[(usize, String)]) -> Note {
        let line = |offset| lines.partition_point(|line| line.0 < offset);
        let [busy, waits] = matrix_verdict(of);
        let matrix = count(of.matrix_instructions as u64, "matrix instruction");
        let turn = format!("A turn has {matrix} among {}", of.instructions);
        let text = format!("{turn}. The unit is {busy}. It {waits}.");
        Note {
            kind: "matrix",
            text: format!("Matrix unit busy in {} of a loop's cycles", percent(of.busy)),
            asm: Some((line(of.start), line(of.end))),
            details: Some(Details { title: "What the matrix unit waits for", text, notes: Vec::new() }),
            ..self
        }
    }
}

pub struct Notes<'a> {
    pub inspection: &'a Inspection,
    pub sources: &'a mut Sources,
    /// By instruction.
    pub rows: &'a [Row],
}

impl Notes<'_> {
    pub fn findings(&mut self, reasons: &Reasons, peak_point: usize) -> Vec<Note> {
        let mut findings = Vec::new();
        if let Some(peak) = &reasons.peak {
            let text = format!("Pressure peaks with {}", count(peak.vgprs, "VGPR"));
            findings.push(Note { kind: "vgpr", text, point: Some(peak_point), ..self.at(&peak.place) });
        }
        for spills in reasons.spills_by_line() {
            findings.push(self.spilled(&spills));
        }
        for branches in reasons.branches_by_line() {
            findings.push(Note {
                kind: "divergent",
                text: "Divergent branch".into(),
                rows: branches.iter().filter_map(|it| self.row(&it.place)).collect(),
                count: Some(branches.len()),
                details: Some(self.why_divergent(branches[0])),
                ..self.at(&branches[0].place)
            });
        }
        for loops in reasons.rolled_loops_by_line() {
            let text = format!("Loop {}", loops[0].reason);
            let details =
                Details { title: "Why this loop stays", text: format!("{text}."), notes: Vec::new() };
            findings.push(Note { kind: "loop", text, details: Some(details), ..self.at(&loops[0].place) });
        }
        for calls in reasons.calls_by_line() {
            let callee = calls[0].callee.as_deref().map_or("A call".into(), demangle);
            let text = format!("{callee} is not inlined: {}", calls[0].reason);
            findings.push(Note {
                kind: "call",
                rows: calls.iter().filter_map(|it| self.row(&it.place)).collect(),
                count: Some(calls.len()),
                details: Some(Details {
                    title: "Why this call stays",
                    text: format!("{text}."),
                    notes: Vec::new(),
                }),
                text,
                ..self.at(&calls[0].place)
            });
        }
        findings
    }

    pub fn why_divergent(&mut self, branch: &Branch) -> Details {
        let mut notes: Vec<Note> = branch.chain.iter().rev().map(|value| self.value(value)).collect();
        if branch.omitted > 0 {
            notes.insert(1, Note { text: format!("({} more)", branch.omitted), ..Note::default() });
        }
        let text = format!("It starts at the first of these values: {}.", branch.cause);
        Details { title: "Why this branch diverges", text, notes }
    }

    pub fn row(&self, place: &Place) -> Option<Row> {
        place.inst.map(|inst| self.rows[inst.index()])
    }

    fn spilled(&mut self, spills: &[&Spill]) -> Note {
        let Spill { value, scalar, loop_depth, loop_place, .. } = spills[0];
        let noun = if *scalar { "SGPR" } else { "VGPR" };
        let registers = count(spills.iter().map(|it| it.registers).sum::<u32>(), noun);
        let (brief, text) = match loop_depth {
            0 => ("", "They are stored and reloaded outside loops.".into()),
            _ => {
                let at = short(loop_place).unwrap_or("no line".into());
                (
                    " in a loop",
                    format!("They are stored or reloaded in the loop at {at} (depth {loop_depth})."),
                )
            }
        };
        let notes = spills.iter().map(|it| Note { text: count(it.registers, noun), ..self.value(&it.value) });
        let details = Details { title: "Spilled values", text, notes: notes.collect() };
        Note {
            kind: "spilled",
            text: format!("Spilled {registers}{brief}"),
            rows: spills.iter().filter_map(|it| self.row(&it.value.place)).collect(),
            details: Some(details),
            ..self.at(&value.place)
        }
    }

    fn value(&mut self, value: &Value) -> Note {
        Note { code: Some(value.ir.clone()), ..self.at(&value.place) }
    }

    pub fn at(&mut self, place: &Place) -> Note {
        let site = self.sources.intern(self.inspection, &place.site);
        let at = if site.is_none() { short(place) } else { None };
        Note { site, at, rows: self.row(place).into_iter().collect(), ..Note::default() }
    }
}

fn short(place: &Place) -> Option<String> {
    let innermost = place.lines().next()?;
    Some(format!("{}:{}", innermost.file.rsplit('/').next()?, innermost.line))
}
