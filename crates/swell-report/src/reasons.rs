//! Why a function's code is as it is, from a traced build.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use cranelift_entity::EntityRef;
use rustc_hash::{FxHashMap, FxHashSet};
use swell_driver::inspect::{Inspection, Observed, Remark, Site};
use swell_driver::tools::Remark as RemarkKind;
use swell_ir::{Body, ConstKind, FunctionPrinter, Inst, Name, Op, Origin};

use crate::listing::Listing;
use crate::{Call, Live, Peak, Place, Reasons, RolledLoop, Spill, Value, divergence};

/// A function of a traced build, with what register allocation saw.
pub struct Explained<'a> {
    pub symbol: String,
    pub observed: Observed,
    /// As code was generated from it. Origins are the numbers of its instructions.
    pub view: View<'a>,
    remarks: Vec<&'a Remark>,
    inlining: Rc<Verdicts<'a>>,
}

/// One revision of a function, and how to show its values.
pub struct View<'a> {
    pub(crate) inspection: &'a Inspection,
    pub(crate) function: &'a swell_ir::Function,
    pub(crate) body: &'a Body,
    pub(crate) printer: FunctionPrinter<'a>,
}

/// By callee and caller, why the inliner last refused a call.
type Verdicts<'a> = FxHashMap<(Name, Name), &'a str>;

impl<'a> View<'a> {
    pub(crate) fn new(inspection: &'a Inspection, function: &'a swell_ir::Function) -> Option<View<'a>> {
        let body = function.body.as_ref()?;
        let printer = FunctionPrinter::new(&function.header, body, Some(&Inspection::names(function)));
        Some(View { inspection, function, body, printer })
    }

    pub fn site(&self, origin: Origin) -> Site {
        self.inspection.site(self.function, origin)
    }

    fn inst(&self, origin: Origin) -> Option<Inst> {
        origin.index().filter(|&index| index < self.body.inst_limit()).map(Inst::new)
    }

    pub(crate) fn place(&self, origin: Origin) -> Place {
        Place { site: self.site(origin), inst: self.inst(origin) }
    }

    pub(crate) fn value(&self, origin: Origin) -> Value {
        let (site, inst) = (self.inspection.site_of_value(self.function, origin), self.inst(origin));
        let ir = inst.map_or("the function's inputs".into(), |inst| self.text(inst));
        Value { ir, place: Place { site, inst } }
    }

    /// Without the attachments, whose numbers would refer to nothing.
    pub(crate) fn text(&self, inst: Inst) -> String {
        let text = self.printer.inst(inst).to_string();
        let count = self.body.attachments(inst).iter().count();
        let bare = text.rsplitn(count + 1, ", !").last().unwrap_or_default();
        bare.lines().map(str::trim).collect::<Vec<_>>().join(" ")
    }
}

pub(crate) fn origin_of(inst: Inst) -> Origin {
    Origin(inst.index() as u32)
}

impl<'a> Explained<'a> {
    /// Every function that has code.
    pub fn all(inspection: &'a Inspection) -> Vec<Explained<'a>> {
        let mut remarks: FxHashMap<&Name, Vec<&Remark>> = FxHashMap::default();
        for remark in &inspection.remarks {
            remarks.entry(remark.function.header.name()).or_default().push(remark);
        }
        let inlining = Rc::new(inlining_verdicts(inspection));
        let explain = |name| {
            let remarks = remarks.remove(name).unwrap_or_default();
            Some(Explained { remarks, inlining: inlining.clone(), ..Explained::new(inspection, name)? })
        };
        inspection.code.keys().filter_map(explain).collect()
    }

    /// One function, without what the optimizer said of it.
    pub fn new(inspection: &'a Inspection, name: &Name) -> Option<Explained<'a>> {
        let function = inspection.module.functions.get(name)?;
        Some(Explained {
            symbol: Inspection::symbol(&function.header),
            observed: inspection.observe(name)?,
            view: View::new(inspection, function)?,
            remarks: Vec::new(),
            inlining: Rc::default(),
        })
    }

    /// Each line of assembly, with the instruction of IR that it was made for.
    pub fn assembly(&self) -> Vec<(Origin, String)> {
        self.lines().into_iter().map(|(offset, text)| (self.origin_at(offset), text)).collect()
    }

    /// Each line of assembly, with its offset.
    pub(crate) fn lines(&self) -> Vec<(usize, String)> {
        let compiled = &self.view.inspection.code[self.view.function.header.name()];
        let symbols: BTreeMap<usize, _> =
            compiled.references.iter().map(|it| (it.offset as usize, it)).collect();
        let literal = |bytes| {
            let (_, it) = symbols.range(bytes).next()?;
            Some(format!("{}{}{:+}", swell_ir::Identifier(&it.symbol), it.kind.suffix(), it.addend))
        };
        Listing::decode(compiled.target, &compiled.code).lines(&literal)
    }

    pub(crate) fn origin_at(&self, offset: usize) -> Origin {
        let origins = &self.view.inspection.code[self.view.function.header.name()].origins;
        let before = origins.partition_point(|&(start, _)| start as usize <= offset);
        origins[..before].last().map_or(Origin::NONE, |&(_, origin)| Origin(origin))
    }

    /// That of the last instruction in some bytes of code that has a line.
    pub(crate) fn place_of_code(&self, bytes: Range<usize>) -> Place {
        let mut places = bytes.rev().step_by(4).map(|offset| self.view.place(self.origin_at(offset)));
        places.find(|place| place.lines().next().is_some()).unwrap_or_default()
    }

    pub(crate) fn reasons(&self) -> Reasons {
        let inspection = self.view.inspection;
        let optimized = inspection.optimized.get(self.view.function.header.name());
        let optimized = optimized.and_then(|function| View::new(inspection, function));
        Reasons {
            peak: self.peak(),
            spills: self.spills(),
            divergent_branches: divergence::branches(optimized.as_ref().unwrap_or(&self.view), &self.view),
            rolled_loops: self.rolled_loops(),
            calls: self.calls(),
        }
    }

    fn peak(&self) -> Option<Peak> {
        let peak = self.observed.pressure.get(self.observed.peak)?;
        let mut by_origin: BTreeMap<u32, u32> = BTreeMap::new();
        for life in &self.observed.lives {
            if !life.is_scalar && life.points.contains(&self.observed.peak) {
                *by_origin.entry(life.origin.0).or_default() += life.dwords;
            }
        }
        let live = |(origin, vgprs)| Live { value: self.view.value(Origin(origin)), vgprs };
        let mut live: Vec<Live> = by_origin.into_iter().map(live).collect();
        live.sort_by_key(|it| Reverse(it.vgprs));
        Some(Peak { vgprs: peak.vgprs, sgprs: peak.sgprs, place: self.view.place(peak.origin), live })
    }

    fn spills(&self) -> Vec<Spill> {
        let spills = self.observed.spills.iter().filter(|spill| spill.dwords > 0).map(|spill| Spill {
            value: self.view.value(spill.origin),
            scalar: spill.is_scalar,
            registers: spill.dwords,
            loop_depth: spill.depth,
            loop_place: self.view.place(spill.latch),
        });
        let mut spills: Vec<Spill> = spills.collect();
        spills.sort_by_key(|it| (Reverse(it.loop_depth), it.scalar));
        spills
    }

    fn rolled_loops(&self) -> Vec<RolledLoop> {
        let (mut rolled, mut seen) = (Vec::new(), FxHashSet::default());
        for Remark { pass, kind, function, origin, message } in &self.remarks {
            if *pass != "loop-unroll" || *kind == RemarkKind::Passed {
                continue;
            }
            let place = Place { site: self.view.inspection.site(function, *origin), inst: None };
            let reason = message.strip_prefix("loop ").unwrap_or(message);
            if seen.insert((place.lines().cloned().collect::<Vec<_>>(), reason)) {
                rolled.push(RolledLoop { place, reason: reason.into() });
            }
        }
        rolled
    }

    fn calls(&self) -> Vec<Call> {
        let View { inspection, function, body, .. } = self.view;
        let is_assembly =
            |callee| matches!(body.as_constant(callee).map(|it| &it.kind), Some(ConstKind::Asm(_)));
        let is_intrinsic = |call| body.direct_callee(call).is_some_and(|name| name.starts_with("llvm."));
        let calls = body.all_insts().filter(|&it| {
            body.op(it) == Op::Call && !body.callee(it).is_some_and(is_assembly) && !is_intrinsic(it)
        });
        let call = |inst| {
            let (callee, origin) = (body.direct_callee(inst), origin_of(inst));
            // The call was judged in each function that it passed through, and last in the outermost.
            let innermost = function.source.as_ref().and_then(|source| source.location(origin));
            let frames = std::iter::successors(innermost, |frame| frame.inlined_at.as_ref());
            let verdict = |callee: &Name| {
                frames
                    .filter_map(|at| self.inlining.get(&(callee.clone(), at.subprogram.name.clone())))
                    .last()
            };
            let reason = match callee {
                None => "it goes through a pointer",
                Some(callee) if !inspection.code.contains_key(callee) => "it has no body here",
                Some(callee) => verdict(callee).copied().unwrap_or("the inliner did not run on it"),
            };
            Call {
                place: self.view.place(origin),
                callee: callee.map(Name::to_string),
                reason: reason.into(),
            }
        };
        calls.map(call).collect()
    }
}

fn inlining_verdicts(inspection: &Inspection) -> Verdicts<'_> {
    let refusals =
        inspection.remarks.iter().filter(|it| it.pass == "inline" && it.kind == RemarkKind::Missed);
    let verdicts = refusals.filter_map(|remark| {
        let caller = remark.function.header.name();
        let (callee, reason) =
            remark.message.rsplit_once(&format!("' not inlined into '{caller}' because "))?;
        Some(((Name::new(callee.strip_prefix('\'')?), caller.clone()), reason))
    });
    verdicts.collect()
}
