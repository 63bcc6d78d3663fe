//! Infers a function's attributes from its body: what memory it touches, how it uses its pointers,
//! and whether it returns, recurses, synchronizes or is convergent.

use rustc_hash::FxHashSet;
use swell_ir::{
    Attr, Body, Header, Inst, Intrinsic, Linkage, MemoryEffects, Module, Op, Ordering, PointeeKind, Symbols,
    Traits, Use, Value,
};
use swell_pass::{Member, ModuleContext, Scc, SccContext};

use super::call_graph::CallGraph;

/// The flags that hold for a component if they hold for each instruction in it.
const INHERITED: Attr = Attr::NO_UNWIND
    .union(Attr::NO_FREE)
    .union(Attr::NO_SYNC)
    .union(Attr::NO_RECURSE)
    .union(Attr::WILL_RETURN);
const ACCESS: Attr = Attr::READ_NONE.union(Attr::READ_ONLY).union(Attr::WRITE_ONLY);

struct Facts {
    memory: MemoryEffects,
    flags: Attr,
    convergent: bool,
}

pub fn run(scc: &mut Scc, cx: &SccContext) {
    let recursive = scc.members.iter().any(|member| scc.env.0.contains_key(member.header.name()));
    // Another definition with the same meaning might be compiled to do more than this one does.
    let is_exact =
        |header: &Header| header.symbol.linkage.is_local() || header.symbol.linkage == Linkage::External;
    let may_infer = |member: &Member| is_exact(&member.header) && !member.header.has(Attr::OPT_NONE);
    if !scc.members.iter().all(may_infer) || !recursive && cx.params.has("skip-non-recursive-function-attrs")
    {
        return;
    }
    let mut facts = Facts { memory: MemoryEffects::empty(), flags: INHERITED, convergent: false };
    for member in &scc.members {
        member.body.all_insts().for_each(|inst| facts.add(scc, &member.body, inst));
        if member.body.block_count() > 1 && !cx.setup.host.analyses().cycles(&member.body).is_empty() {
            facts.flags -= Attr::WILL_RETURN;
        }
    }
    for member in &mut scc.members {
        member.header = member.header.edited(|header| {
            let attrs = &mut header.attrs.function;
            attrs.memory &= facts.memory;
            attrs.flags |= facts.flags;
            if attrs.has(Attr::MUST_PROGRESS) && !attrs.memory.writes() && facts.flags.contains(Attr::NO_SYNC)
            {
                attrs.flags |= Attr::WILL_RETURN;
            }
            if !facts.convergent {
                attrs.flags -= Attr::CONVERGENT;
            }
            for index in
                (0..member.body.params().len()).filter(|&index| member.body.ty(Value::param(index)).is_ptr())
            {
                infer_param(header, index, &member.body, &scc.env);
            }
        });
    }
}

impl Facts {
    fn add(&mut self, scc: &Scc, body: &Body, inst: Inst) {
        let op = body.op(inst);
        if body.direct_callee(inst).is_some_and(|callee| scc.position(callee).is_some()) {
            // The callee's accesses through its arguments are counted with its own instructions.
            self.flags -= Attr::NO_RECURSE | Attr::WILL_RETURN;
            return self.add_accesses(body, inst, MemoryEffects::ARGS);
        }
        let effects = body.memory_effects(inst, &scc.env);
        self.memory |= effects - MemoryEffects::ARGS;
        if effects.intersects(MemoryEffects::ARGS) {
            self.add_accesses(body, inst, effects & MemoryEffects::ARGS);
        }
        let convergent = body.is_convergent(inst, &scc.env);
        self.convergent |= convergent;
        match op {
            Op::Call => {
                self.flags = self.flags.iter().filter(|&flag| body.call_has(inst, flag, &scc.env)).collect()
            }
            Op::Intrinsic(intrinsic) if intrinsic.is(Traits::MAY_NOT_RETURN) => {
                self.flags -= Attr::WILL_RETURN
            }
            _ => {}
        }
        let ordered = op.access().is_some_and(|it| {
            it.volatile || !matches!(it.ordering, Ordering::NotAtomic | Ordering::Unordered)
        });
        if ordered || convergent || matches!(op, Op::Fence(..)) || body.is_volatile_intrinsic(inst) {
            self.flags -= Attr::NO_SYNC;
        }
    }

    /// Files the accesses through an instruction's pointers under what those are based on.
    fn add_accesses(&mut self, body: &Body, inst: Inst, access: MemoryEffects) {
        let elsewhere = MemoryEffects::from_bits_truncate(access.bits() << 4);
        let only = body.pointer(inst);
        let pointers = if only.is_some() { only.as_slice() } else { body.args(inst) };
        for &pointer in pointers.iter().filter(|&&pointer| body.ty(pointer).space().is_some()) {
            let base = |&value: &Value| {
                body.def(value)
                    .filter(|def| matches!(def.1, Op::Gep(_) | Op::AddrSpaceCast))
                    .map(|def| def.2[0])
            };
            let object = std::iter::successors(Some(pointer), base).take(12).last().unwrap_or(pointer);
            self.memory |= match body.def(object) {
                Some((_, Op::Alloca(..), _)) => MemoryEffects::empty(),
                Some(_) => access | elsewhere,
                None if object.is_constant() => elsewhere,
                None => access,
            };
        }
    }
}

fn infer_param(header: &mut Header, index: usize, body: &Body, symbols: &dyn Symbols) {
    let Some(effects) = pointer_effects(body, Value::param(index), symbols) else { return };
    let attrs = header.attrs.param_mut(index);
    let reads = effects.reads() && !attrs.flags.intersects(Attr::READ_NONE | Attr::WRITE_ONLY);
    let writes = effects.writes() && !attrs.flags.intersects(Attr::READ_NONE | Attr::READ_ONLY);
    let access = match (reads, writes) {
        _ if matches!(attrs.pointee, Some((PointeeKind::ByVal, _))) && writes => attrs.flags & ACCESS,
        (false, false) => Attr::READ_NONE,
        (true, false) => Attr::READ_ONLY,
        (false, true) => Attr::WRITE_ONLY,
        (true, true) => Attr::empty(),
    };
    attrs.flags = (attrs.flags - ACCESS) | access | Attr::NO_CAPTURE;
}

/// What is done through a pointer and those derived from it; `None` if one of them may escape.
pub(super) fn pointer_effects(body: &Body, pointer: Value, symbols: &dyn Symbols) -> Option<MemoryEffects> {
    let mut effects = MemoryEffects::empty();
    let (mut work, mut merges) = (vec![pointer], FxHashSet::default());
    while let Some(value) = work.pop() {
        for at in body.uses(value) {
            match body.op(at.inst) {
                Op::Gep(_) | Op::AddrSpaceCast => work.push(at.inst.into()),
                Op::Phi | Op::Select => work.extend(merges.insert(at.inst).then_some(Value::from(at.inst))),
                _ => effects |= use_effects(body, at, symbols)?,
            }
        }
    }
    Some(effects)
}

fn use_effects(body: &Body, Use { inst, index }: Use, symbols: &dyn Symbols) -> Option<MemoryEffects> {
    use Intrinsic::{LifetimeEnd, LifetimeStart, Memcpy, Memmove, Memset};
    let op = body.op(inst);
    match op {
        _ if op.access().is_some_and(|access| access.volatile) || body.is_volatile_intrinsic(inst) => None,
        Op::Load(_) => Some(MemoryEffects::READ_ARGS),
        Op::Store(_) if index == 1 => Some(MemoryEffects::WRITE_ARGS),
        Op::AtomicRmw(..) | Op::CmpXchg { .. } if index == 0 => Some(MemoryEffects::ARGS),
        Op::Intrinsic(Memcpy | Memmove) if index == 1 => Some(MemoryEffects::READ_ARGS),
        Op::Intrinsic(Memcpy | Memmove | Memset | LifetimeStart | LifetimeEnd) => {
            Some(MemoryEffects::WRITE_ARGS)
        }
        Op::Call if index < body.args(inst).len() => {
            let declared = body.callee_header(inst, symbols).map(|callee| callee.attrs.param(index).flags);
            let flags = body.call_site(inst).attrs.param(index).flags | declared.unwrap_or_default();
            let mut effects = body.memory_effects(inst, symbols) & MemoryEffects::ARGS;
            if flags.intersects(Attr::READ_NONE | Attr::READ_ONLY) {
                effects -= MemoryEffects::WRITE;
            }
            if flags.intersects(Attr::READ_NONE | Attr::WRITE_ONLY) {
                effects -= MemoryEffects::READ;
            }
            flags.contains(Attr::NO_CAPTURE).then_some(effects)
        }
        _ => None,
    }
}

/// `rpo-function-attrs`: a function that only non-recursive functions call does not recurse either.
pub fn run_top_down(module: &mut Module, cx: &ModuleContext) {
    if !module.functions.values().any(|function| function.body.as_ref().is_some_and(|body| body.has_calls()))
    {
        return;
    }
    let graph = CallGraph::new(module, cx);
    let mut callers_may_recurse = vec![false; module.functions.len()];
    for component in graph.components().iter().rev() {
        for &index in component {
            let known = graph.knows_callers(module, index) && !graph.is_recursive(component);
            let header = &mut module.functions[index].header;
            if known && !callers_may_recurse[index] {
                *header = header.edited(|header| header.attrs.function.flags |= Attr::NO_RECURSE);
            }
            graph.callees[index]
                .iter()
                .for_each(|&callee| callers_may_recurse[callee] |= !header.has(Attr::NO_RECURSE));
        }
    }
}
