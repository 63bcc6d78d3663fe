//! Traces each divergent branch back to where lanes first differ, by the shortest way.

use std::collections::VecDeque;
use std::iter::successors;

use rustc_hash::FxHashMap;
use swell_analysis::Analyses;
use swell_ir::{Body, Op, Value};

use crate::counterparts::counterparts;
use crate::reasons::{View, origin_of};
use crate::{Branch, Place};

/// A longer chain loses its middle.
const MAX_CHAIN: usize = 10;

/// How a value came to be divergent.
#[derive(Clone, Copy)]
struct Link {
    operand: Option<Value>,
    root: Value,
    distance: usize,
}

/// The branches are those of `view`, from before structurizing added its own. What `generated` still has is shown
/// as it is there.
pub fn branches(view: &View, generated: &View) -> Vec<Branch> {
    let body = view.body;
    let uniformity = Analyses::detached().uniformity(body, &view.function.header);
    let is_divergent = |value: Value| match value.as_inst().map(|inst| (inst, body.block_of(inst))) {
        Some((inst, block)) if body.terminator(block) == inst => uniformity.has_divergent_branch(block),
        _ => uniformity.is_divergent(value),
    };
    if !uniformity.has_divergent_branches() {
        return Vec::new();
    }
    let (links, later) = (trace(body, &is_divergent), counterparts(view, generated));
    let show = |value: Value| match value.as_inst() {
        Some(inst) => {
            let (earlier, inst) = (view.value(origin_of(inst)), later.get(&inst).copied());
            let ir = inst.map_or(earlier.ir, |inst| generated.text(inst));
            crate::Value { ir, place: Place { inst, ..earlier.place } }
        }
        None => crate::Value { ir: view.printer.typed_value(value).to_string(), place: Place::default() },
    };
    let branch = |block| {
        let terminator = body.terminator(block);
        let link = links.get(&terminator.into())?;
        let mut chain: Vec<Value> =
            successors(link.operand, |it| links[it].operand).take(MAX_CHAIN).collect();
        chain.pop();
        chain.push(link.root);
        Some(Branch {
            place: Place { site: view.site(origin_of(terminator)), inst: later.get(&terminator).copied() },
            omitted: link.distance.saturating_sub(MAX_CHAIN),
            chain: chain.into_iter().map(show).collect(),
            cause: cause(body, link.root),
        })
    };
    body.blocks().filter_map(branch).collect()
}

/// Spreads first from the values that differ of themselves. What that leaves out differs through control flow.
fn trace(body: &Body, is_divergent: &dyn Fn(Value) -> bool) -> FxHashMap<Value, Link> {
    let insts = body.reverse_postorder().into_iter().flat_map(|block| body.insts(block)).map(Value::from);
    let divergent: Vec<Value> = body.params().chain(insts).filter(|&value| is_divergent(value)).collect();
    let is_source = |&value: &Value| {
        body.def(value)
            .is_none_or(|(_, op, operands)| op != Op::Phi && !operands.iter().any(|&it| is_divergent(it)))
    };
    let mut links = FxHashMap::default();
    let mut spread = |roots: &[Value]| {
        let start = |&root: &Value| (root, Link { operand: None, root, distance: 0 });
        let mut queue: VecDeque<(Value, Link)> = roots.iter().map(start).collect();
        while let Some((value, link)) = queue.pop_front() {
            if is_divergent(value) && !links.contains_key(&value) {
                links.insert(value, link);
                let next = Link { operand: Some(value), distance: link.distance + 1, ..link };
                queue.extend(body.users(value).map(|user| (user.into(), next)));
            }
        }
    };
    spread(&divergent.iter().copied().filter(is_source).collect::<Vec<_>>());
    for &value in &divergent {
        spread(&[value]);
    }
    links
}

fn cause(body: &Body, root: Value) -> &'static str {
    let Some((inst, op, _)) = body.def(root) else { return "each lane passes its own argument" };
    let is_private =
        |pointer| matches!(body.ty(pointer).space(), Some(swell_ir::space::PRIVATE | swell_ir::space::FLAT));
    match op {
        Op::Intrinsic(it) if it.is(swell_ir::Traits::DIVERGENT) => {
            "each lane gets its own value from this intrinsic"
        }
        Op::Load(_) if body.pointer(inst).is_some_and(is_private) => {
            "this load may read a lane's private memory"
        }
        Op::AtomicRmw(..) | Op::CmpXchg { .. } => "each lane gets its own result from an atomic",
        Op::Call => "a call may return a different value to each lane",
        Op::Phi => "lanes come here by different paths, after an earlier divergent branch",
        _ => "it uses a value from a loop that lanes leave at different times",
    }
}
