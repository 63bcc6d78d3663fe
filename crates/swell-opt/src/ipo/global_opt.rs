//! `globalopt`: finds the bytes of internal variables that never change, and those that nothing reads.
//!
//! A load of the first kind is its initial value, and a store to either kind does nothing. A variable
//! keeps its content from launch to launch, so a store counts whenever it may run.

use std::ops::Range;

use swell_analysis::{Transfer, constant_address, gep_step};
use swell_ir::{
    Body, ConstKind, Constant, Hashed, Header, Inst, Module, Name, NameMap, Op, Value, Variable, space,
};
use swell_pass::{ModuleContext, for_each_reference_of};

use super::linkage::remove_dead_globals;
use crate::utils::dead::remove_if_dead;
use crate::utils::fold::read_constant;

type Bytes = Range<u64>;

const ALL: Bytes = 0..u64::MAX;
/// How many offsets and casts are followed back from an address.
const MAX_STEPS: usize = 8;

#[derive(Clone, PartialEq, Eq, Hash)]
enum Touch {
    Read(Bytes),
    /// With the value, if that is a constant.
    Write(Bytes, Option<Constant>),
    /// Anything may happen through the address.
    Escape,
}

/// Sorted ranges that do not touch.
#[derive(Clone, Default, Hash)]
struct ByteSet(Vec<Bytes>);

impl ByteSet {
    fn new(mut ranges: Vec<Bytes>) -> ByteSet {
        ranges.sort_by_key(|range| range.start);
        ranges.dedup_by(|next, kept| {
            let joins = next.start <= kept.end;
            kept.end = if joins { kept.end.max(next.end) } else { kept.end };
            joins
        });
        ByteSet(ranges)
    }

    fn meets(&self, bytes: &Bytes) -> bool {
        self.0
            .get(self.0.partition_point(|range| range.end <= bytes.start))
            .is_some_and(|range| range.start < bytes.end)
    }
}

#[derive(Clone, Hash)]
struct Facts {
    variable: Hashed<Variable>,
    read: ByteSet,
    /// What may come to differ from the initial value.
    changed: ByteSet,
}

impl Facts {
    fn of(mut variable: Hashed<Variable>, touches: &[&Touch]) -> Facts {
        let writes = touches.iter().filter_map(|touch| {
            if let Touch::Write(bytes, value) = touch { Some((bytes, value)) } else { None }
        });
        // An undefined variable may as well start with the only value that it ever gets.
        if variable.initializer.as_ref().is_some_and(Constant::is_undef_or_poison)
            && let Some(first @ (bytes, Some(value))) = writes.clone().next()
            && (bytes.start, value.ty) == (0, variable.ty)
            && !matches!(value.kind, ConstKind::Global(_) | ConstKind::Expr(_) | ConstKind::Aggregate(_))
            && writes.clone().all(|write| write == first)
        {
            variable = variable.edited(|variable| variable.initializer = Some(value.clone()));
        }
        let changes = |(bytes, value): &(&Bytes, &Option<Constant>)| {
            value
                .as_ref()
                .is_none_or(|value| initial_value(&variable, bytes, value.ty).as_ref() != Some(value))
        };
        let changed = ByteSet::new(writes.filter(changes).map(|write| write.0.clone()).collect());
        let read = touches
            .iter()
            .filter_map(|touch| if let Touch::Read(bytes) = touch { Some(bytes.clone()) } else { None });
        if changed.0.is_empty() {
            variable = variable.edited(|variable| variable.constant = true);
        }
        Facts { variable, read: ByteSet::new(read.collect()), changed }
    }

    fn is_needless(&self, touch: &Touch) -> bool {
        match touch {
            Touch::Read(bytes) => *bytes != ALL && !self.changed.meets(bytes),
            Touch::Write(bytes, _) => !self.changed.meets(bytes) || !self.read.meets(bytes),
            Touch::Escape => false,
        }
    }
}

fn initial_value(variable: &Variable, bytes: &Bytes, ty: swell_ir::Type) -> Option<Constant> {
    read_constant(variable.initializer.as_ref().filter(|_| *bytes != ALL)?, bytes.start, ty)
}

pub fn run(module: &mut Module, cx: &ModuleContext) {
    remove_dead_globals(module, cx);
    let is_candidate = |it: &Variable| {
        it.symbol.linkage.is_local()
            && !it.constant
            && !it.externally_initialized
            && it.symbol.space != space::LDS
    };
    let candidates = module.variables.iter().filter(|(_, variable)| is_candidate(variable));
    let mut touches: NameMap<Vec<&Touch>> = candidates.map(|(name, _)| (name.clone(), Vec::new())).collect();
    if touches.is_empty() {
        return;
    }
    let summaries = cx.summarize_all(module, touches_in);
    for name in module.variables.keys().chain(module.aliases.keys()) {
        for_each_reference_of(module, name, &mut |name| {
            touches.get_mut(name).into_iter().for_each(|all| all.push(&Touch::Escape))
        });
    }
    for (name, touch) in summaries.iter().flatten().flat_map(|summary| summary.iter()) {
        touches.get_mut(name).into_iter().for_each(|all| all.push(touch));
    }
    let mut facts = NameMap::<Hashed<Facts>>::default();
    for (name, touches) in touches.iter().filter(|(_, touches)| !touches.contains(&&Touch::Escape)) {
        let own = Facts::of(module.variables[name].clone(), touches);
        module.variables[name] = own.variable.clone();
        facts.insert(name.clone(), Hashed::new(own));
    }
    for (index, summary) in summaries.iter().enumerate() {
        let mut used = NameMap::default();
        for (name, touch) in summary.iter().flat_map(|summary| summary.iter()) {
            used.extend(
                facts.get(name).filter(|own| own.is_needless(touch)).map(|own| (name.clone(), own.clone())),
            );
        }
        if !used.is_empty() {
            let name = module.functions[index].header.name().clone();
            cx.rewrite(module, &name, used.into_values().collect::<Vec<_>>(), |body, used| {
                simplify_accesses(body, used)
            });
        }
    }
    remove_dead_globals(module, cx);
}

/// The global that an address is computed from by offsets and casts alone, and the offset if that is constant.
fn based_on(body: &Body, mut pointer: Value) -> Option<(&Name, Option<i64>)> {
    let mut offset = Some(0_i64);
    for _ in 0..MAX_STEPS {
        let Some((inst, op @ (Op::Gep(_) | Op::AddrSpaceCast), operands)) = body.def(pointer) else { break };
        if op != Op::AddrSpaceCast {
            let step = gep_step(body, inst).filter(|step| step.terms.is_empty());
            offset = offset.zip(step).and_then(|(offset, step)| offset.checked_add(step.offset));
        }
        pointer = operands[0];
    }
    let mut constant = body.as_constant(pointer)?;
    loop {
        let (base, step) = constant_address(constant);
        offset = offset.and_then(|offset| offset.checked_add(step));
        match &base.kind {
            ConstKind::Expr(expr) if expr.op == Op::AddrSpaceCast => constant = &expr.operands[0],
            _ => return Some((base.as_global()?, offset)),
        }
    }
}

/// What an instruction does to the global that one of its operands points into.
fn touch(body: &Body, inst: Inst, index: usize) -> Option<(&Name, Touch)> {
    let (name, offset) = based_on(body, body.operand(inst, index))?;
    let bytes = |size: Option<u64>| {
        let start = offset.and_then(|offset| u32::try_from(offset).ok()).map(u64::from);
        start.zip(size).map_or(ALL, |(start, size)| start..start + size)
    };
    let touch = match (body.op(inst), index) {
        (Op::Load(access), _) if access.is_plain() => Touch::Read(bytes(Some(body.ty(inst).store_size()))),
        (Op::Store(access), 1) if access.is_plain() => {
            let value = body.operand(inst, 0);
            Touch::Write(bytes(Some(body.ty(value).store_size())), body.as_constant(value).cloned())
        }
        _ => match Transfer::of(body, inst).filter(|_| !body.is_volatile_intrinsic(inst)) {
            Some(transfer) if index == 0 => Touch::Write(bytes(transfer.size), None),
            Some(transfer) => Touch::Read(bytes(transfer.size)),
            None => Touch::Escape,
        },
    };
    Some((name, touch))
}

fn touches_in(_: &Header, body: &Body) -> Vec<(Name, Touch)> {
    let mut touches = Vec::new();
    for inst in body.all_insts() {
        for (index, &operand) in body.operands(inst).iter().enumerate() {
            match touch(body, inst, index) {
                Some(_) if index == 0 && based_on(body, inst.into()).is_some() => {}
                Some((name, touch)) => touches.push((name.clone(), touch)),
                None => {
                    let mut escape = |name: &Name| touches.push((name.clone(), Touch::Escape));
                    body.as_constant(operand).inspect(|constant| constant.for_each_global(&mut escape));
                }
            }
        }
    }
    touches
}

fn simplify_accesses(body: &mut Body, facts: &[Hashed<Facts>]) {
    let facts: NameMap<&Facts> = facts.iter().map(|own| (own.variable.symbol.name.clone(), &**own)).collect();
    let needless = |inst: Inst| {
        let index = body.op(inst).pointer_index().or(Transfer::of(body, inst).map(|_| 0))?;
        let (name, touch) = touch(body, inst, index)?;
        let own = facts.get(name).filter(|own| own.is_needless(&touch))?;
        match touch {
            Touch::Read(bytes) => Some((inst, Some(initial_value(&own.variable, &bytes, body.ty(inst))?))),
            _ => Some((inst, None)),
        }
    };
    let mut addresses = Vec::new();
    for (inst, value) in body.all_insts().filter_map(needless).collect::<Vec<_>>() {
        addresses.extend(body.operands(inst).iter().filter(|&&operand| body.ty(operand).is_ptr()));
        if let Some(value) = value {
            let value = body.constant(value);
            body.replace_uses(inst, value);
        }
        body.remove(inst);
    }
    let symbols = Module::default();
    addresses.into_iter().for_each(|address: Value| remove_if_dead(body, &symbols, address));
}
