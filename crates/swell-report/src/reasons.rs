//! Why a function's code is as it is, from a traced build.

use std::cmp::Reverse;
use std::rc::Rc;

use cranelift_entity::EntityRef;
use rustc_hash::{FxHashMap, FxHashSet};
use swell_driver::inspect::{Inspection, Line, Observed, Remark, Site};
use swell_driver::tools::Remark as RemarkKind;
use swell_ir::{Body, ConstKind, FunctionPrinter, Inst, Name, Op, Origin};

use crate::listing::Listing;
use crate::{Call, Live, Peak, Place, Position, Reasons, RolledLoop, Spill, Value, divergence};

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

    pub(crate) fn place(&self, origin: Origin) -> Place {
        place(&self.site(origin))
    }

    pub(crate) fn value(&self, origin: Origin) -> Value {
        let inst = origin.index().filter(|&index| index < self.body.inst_limit()).map(Inst::new);
        let ir = inst.map_or("the function's inputs".into(), |inst| self.text(inst));
        Value { ir, place: place(&self.inspection.site_of_value(self.function, origin)) }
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
        let compiled = &self.view.inspection.code[self.view.function.header.name()];
        let symbols: std::collections::BTreeMap<usize, _> =
            compiled.references.iter().map(|it| (it.offset as usize, it)).collect();
        let literal = |bytes| {
            let (_, it) = symbols.range(bytes).next()?;
            Some(format!("{}{}{:+}", swell_ir::Identifier(&it.symbol), it.kind.suffix(), it.addend))
        };
        let origin_at = |offset: usize| {
            let before = compiled.origins.partition_point(|&(start, _)| start as usize <= offset);
            compiled.origins[..before].last().map_or(Origin::NONE, |&(_, origin)| Origin(origin))
        };
        let lines = Listing::decode(compiled.target, &compiled.code).lines(&literal);
        lines.into_iter().map(|(offset, text)| (origin_at(offset), text)).collect()
    }

    pub(crate) fn reasons(&self) -> Reasons {
        let inspection = self.view.inspection;
        let optimized = inspection.optimized.get(self.view.function.header.name());
        let optimized = optimized.and_then(|function| View::new(inspection, function));
        Reasons {
            peak: self.peak(),
            spills: self.spills(),
            divergent_branches: divergence::branches(optimized.as_ref().unwrap_or(&self.view)),
            rolled_loops: self.rolled_loops().into_iter().map(|it| it.1).collect(),
            calls: self.calls().into_iter().map(|it| it.1).collect(),
        }
    }

    fn peak(&self) -> Option<Peak> {
        let peak = self.observed.pressure.get(self.observed.peak)?;
        let live =
            self.observed.live.iter().map(|&(origin, vgprs)| Live { value: self.view.value(origin), vgprs });
        let mut live: Vec<Live> = live.collect();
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

    pub(crate) fn rolled_loops(&self) -> Vec<(Site, RolledLoop)> {
        let remarks =
            self.remarks.iter().filter(|it| it.pass == "loop-unroll" && it.kind != RemarkKind::Passed);
        let mut seen = FxHashSet::default();
        let rolled = remarks.filter_map(|Remark { function, origin, message, .. }| {
            let site = self.view.inspection.site(function, *origin);
            let (place, reason) = (place(&site), message.strip_prefix("loop ").unwrap_or(message));
            seen.insert((place.clone(), reason)).then(|| (site, RolledLoop { place, reason: reason.into() }))
        });
        rolled.collect()
    }

    pub(crate) fn calls(&self) -> Vec<(Site, Call)> {
        let View { inspection, function, body, .. } = self.view;
        let is_assembly =
            |callee| matches!(body.as_constant(callee).map(|it| &it.kind), Some(ConstKind::Asm(_)));
        let calls = body
            .all_insts()
            .filter(|&it| body.op(it) == Op::Call && !body.callee(it).is_some_and(is_assembly));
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
            let site = self.view.site(origin);
            let call =
                Call { place: place(&site), callee: callee.map(Name::to_string), reason: reason.into() };
            (site, call)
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

/// In the front end's language if there are line tables, and otherwise in the IR's text.
fn place(site: &Site) -> Place {
    let lines = if site.source.is_empty() { &site.ir } else { &site.source };
    let position = |it: &Line| Position { file: it.file.to_string(), line: it.line, column: it.column };
    let mut place: Place = lines.iter().map(position).collect();
    place.dedup();
    place
}
