//! What the page shows of one function. Everything refers to the rows of its IR.

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;
use serde::Serialize;
use swell_analysis::Analyses;
use swell_ir::Origin;

use super::findings::{Details, Note, Notes};
use super::sources::{SiteId, Sources};
use crate::reasons::origin_of;
use crate::{Binary, Explained, Function};

pub type Row = usize;

#[derive(Default, Serialize)]
pub struct Views {
    /// The text, its site, and whether it differs by lane.
    ir: Vec<(String, Option<SiteId>, bool)>,
    blocks: Vec<Block>,
    asm: Vec<(String, Option<Row>)>,
    /// For each point: VGPRs and SGPRs.
    pressure: Vec<(u32, u32, Option<Row>)>,
    peak: usize,
    /// Whether it is scalar, its dwords, and the range of points at which they are live.
    lives: Vec<(Option<Row>, u8, u32, usize, usize)>,
    spills: Vec<Row>,
    findings: Vec<Note>,
}

#[derive(Serialize)]
struct Block {
    label: String,
    rows: (Row, Row),
    succs: Vec<usize>,
    order: Option<usize>,
    depth: u32,
    /// If it ends in one of the report's divergent branches.
    why: Option<Details>,
    /// Whether it ends in a branch that masks lanes, which the structurizer's own do too.
    steers: bool,
}

impl Views {
    pub fn of_code(binary: &Binary, symbol: &str, function: &Function) -> Views {
        let lines = binary.listing(symbol).map(|listing| listing.lines(&|_| None)).unwrap_or_default();
        let findings =
            function.matrix_loops.iter().map(|it| Note::default().of_matrix_loop(it, &lines)).collect();
        Views { asm: lines.into_iter().map(|(_, text)| (text, None)).collect(), findings, ..Views::default() }
    }

    pub fn of_build(explained: &Explained, function: &Function, sources: &mut Sources) -> Views {
        let (view, observed) = (&explained.view, &explained.observed);
        let body = view.body;
        let uniformity = Analyses::detached().uniformity(body, &view.function.header);
        let loops = uniformity.cycles();
        let (mut views, mut rows) = (Views::default(), vec![0; body.inst_limit()]);
        for block in body.blocks() {
            let (label, first) = (view.printer.block_label(block).to_string(), views.ir.len());
            views.ir.push((format!("{label}:"), None, false));
            for inst in body.insts(block) {
                rows[inst.index()] = views.ir.len();
                let site = view.inspection.site_of_value(view.function, origin_of(inst));
                let site = sources.intern(view.inspection, &site);
                views.ir.push((format!("  {}", view.text(inst)), site, uniformity.is_divergent(inst)));
            }
            views.blocks.push(Block {
                label,
                rows: (first, views.ir.len()),
                succs: body.succs(block).iter().map(|it| it.index()).collect(),
                order: loops.position(block),
                depth: loops.block_depth(block),
                why: None,
                steers: uniformity.has_divergent_branch(block),
            });
        }
        let row = |origin: Origin| origin.index().and_then(|index| rows.get(index).copied());
        let lines = explained.lines();
        views.pressure = observed.pressure.iter().map(|it| (it.vgprs, it.sgprs, row(it.origin))).collect();
        views.peak = observed.peak;
        for life in &observed.lives {
            let points = &life.points;
            views.lives.push((
                row(life.origin),
                life.is_scalar.into(),
                life.dwords,
                points.start,
                points.end,
            ));
        }
        views.spills =
            observed.spills.iter().filter(|it| it.dwords > 0).filter_map(|it| row(it.origin)).collect();
        let mut notes = Notes { inspection: view.inspection, sources, rows: &rows };
        for matrix_loop in &function.matrix_loops {
            views.findings.push(notes.at(&matrix_loop.place).of_matrix_loop(matrix_loop, &lines));
        }
        views.asm =
            lines.into_iter().map(|(offset, text)| (text, row(explained.origin_at(offset)))).collect();
        let Some(reasons) = &function.reasons else { return views };
        views.findings.extend(notes.findings(reasons, observed.peak));
        let mut branches = FxHashMap::default();
        for branch in &reasons.divergent_branches {
            branches.insert(notes.row(&branch.place), branch);
        }
        for block in &mut views.blocks {
            block.why = branches.get(&Some(block.rows.1 - 1)).map(|branch| notes.why_divergent(branch));
        }
        views
    }
}
