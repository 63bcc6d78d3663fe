//! Carries a stored value to the next iteration's load in a phi, as in `a[i + 1] = f(a[i])`.

use swell_analysis::{AliasAnalysis, Dependence, LoopAccess, loop_accesses};
use swell_ir::{Body, Family, Inst, Op};
use swell_pass::Context;

use crate::memory::accessed_type;
use crate::utils::translate::{is_translatable, translate};

/// Loops with more accesses are left, as every pair is compared.
pub(super) const MAX_ACCESSES: usize = 48;

pub fn run(body: &mut Body, cx: &Context) {
    if !body.has(Family::Phi) || !body.has(Family::Store) {
        return;
    }
    let loops = cx.analyses.loops(body);
    let mut aliases = AliasAnalysis::new(cx.header, cx.symbols);
    for id in loops.inner_first().filter(|&id| loops.children(id).is_empty()) {
        let (Some(preheader), Some(latch), header) =
            (loops.preheader(id, body), loops.latch(id, body), loops.header(id))
        else {
            continue;
        };
        if !body.insts(latch).any(|inst| matches!(body.op(inst), Op::Store(_))) {
            continue;
        }
        let accesses = loop_accesses(body, cx.symbols, &mut aliases, &loops, id)
            .filter(|all| all.len() <= MAX_ACCESSES)
            .unwrap_or_default();
        for load in accesses.iter().filter(|access| !access.writes) {
            let Some(store) = only_writer(body, &mut aliases, &accesses, load) else { continue };
            let address = body.operand(load.inst, 0);
            if body.block_of(load.inst) != header
                || body.block_of(store) != latch
                || accessed_type(body, store) != body.ty(load.inst)
                || !is_translatable(body, header, address)
            {
                continue;
            }
            let first = translate(body, preheader, header, load.inst.into());
            let phi = body.add_phi(
                header,
                body.ty(load.inst),
                &[(preheader, first), (latch, body.operand(store, 0))],
            );
            body.replace(load.inst, phi);
        }
    }
}

/// The store that writes what a load reads one iteration later, if no other may write there.
fn only_writer(
    body: &Body,
    aliases: &mut AliasAnalysis,
    accesses: &[LoopAccess],
    load: &LoopAccess,
) -> Option<Inst> {
    let dependences = accesses.iter().map(|access| (access.inst, access.dependence(body, aliases, load)));
    let mut writers = dependences.filter(|(_, dependence)| *dependence != Dependence::None);
    let (store, Dependence::Distance(1)) = writers.next()? else { return None };
    writers.next().is_none().then_some(store)
}
