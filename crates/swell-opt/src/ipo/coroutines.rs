//! Coroutines of the kind that C++ has, which are resumed through a switch on a number in their frame.
//!
//! A frame holds the addresses of the resume and destroy functions, the number of the last suspension,
//! and the values that are used after one. GPUs cannot point into a frame as they point into a stack,
//! so a coroutine whose `alloca`s outlive a suspension is refused.

use std::sync::Arc;

use fixedbitset::FixedBitSet;
use swell_ir::{
    Align, Block, Body, CallConv, Constant, Diagnostic, Family, Flags, Function, Hashed, Header, Inst,
    IntPred, Linkage, Module, Name, Op, Place, Position, Switch, Symbol, Type, Use, Value, Variable, space,
};
use swell_pass::{Context, Message, ModuleContext, Scc, SccContext};

use crate::utils::branches::{cut_block_at, remove_unreachable_blocks};
use crate::utils::calls::{call, calls_to, declare, header, users_of};

const PREFIX: &str = "llvm.coro.";
const SUBFN: &str = "llvm.coro.subfn.addr";
const POINTER: Type = Type::ptr(space::FLAT);
const WORD: Align = Align::of(8);
const INDEX_OFFSET: i64 = 16;
/// In the order of their slots in the frame.
const PARTS: [&str; 2] = ["resume", "destroy"];

/// The calls of `llvm.coro.NAME` whose arguments and result have the types that the passes rely on.
fn calls(body: &Body, name: &str, args: &[Type], result: Option<Type>) -> Vec<Inst> {
    let mut calls = calls_to(body, &format!("{PREFIX}{name}"), args.len()..);
    calls.retain(|&it| {
        args.iter().zip(body.args(it)).all(|(&ty, &arg)| body.ty(arg) == ty)
            && result.is_none_or(|ty| body.ty(it) == ty)
    });
    calls
}

fn ids(body: &Body) -> Vec<Inst> {
    calls(body, "id", &[Type::I32, POINTER, POINTER, POINTER], Some(Type::TOKEN))
}

fn frame_calls(body: &Body, name: &str) -> Vec<Inst> {
    calls(body, name, &[Type::TOKEN, POINTER], Some(POINTER))
}

fn part_lookups(body: &Body) -> Vec<(Inst, Value, i64)> {
    let lookups = calls(body, "subfn.addr", &[POINTER, Type::I8], Some(POINTER)).into_iter();
    lookups
        .filter_map(|it| Some((it, body.operand(it, 0), body.as_int(body.operand(it, 1))? as i64)))
        .collect()
}

fn replace_all(body: &mut Body, insts: Vec<Inst>, value: impl Fn(&mut Body, Inst) -> Value) {
    for inst in insts {
        if !body.is_unused(inst) {
            let value = value(body, inst);
            body.replace_uses(inst, value);
        }
        body.remove(inst);
    }
}

fn load_at(body: &mut Body, before: Inst, frame: Value, offset: i64, ty: Type) -> Value {
    let address = body.before(before).ptr_add_int(frame, offset, Flags::empty());
    body.before(before).load(ty, address, WORD.at_offset(offset as u64))
}

fn store_at(body: &mut Body, at: Position, frame: Value, offset: i64, value: Value) {
    let mut builder = body.at(at);
    let address = builder.ptr_add_int(frame, offset, Flags::empty());
    builder.store(value, address, WORD.at_offset(offset as u64));
}

/// `coro-early`.
pub fn lower_handles(module: &mut Module, cx: &ModuleContext) {
    for user in users_of(module, PREFIX) {
        let subfn = declare(module, SUBFN, POINTER, &[POINTER, Type::I8]);
        cx.rewrite(module, &user, subfn, |body, subfn| {
            for (slot, part) in PARTS.into_iter().enumerate() {
                for inst in calls(body, part, &[POINTER], Some(Type::VOID)) {
                    let (handle, slot) = (body.operand(inst, 0), body.int(Type::I8, slot as i128));
                    let callee = call(body, inst, subfn, POINTER, &[handle, slot]);
                    body.set_operands(inst, &[handle, callee]);
                    body.set_call_site(inst, body.call_site(inst).edited(|site| site.conv = CallConv::FAST));
                }
            }
            replace_all(body, calls(body, "done", &[POINTER], Some(Type::I1)), |body, inst| {
                let (resume, null) = (
                    load_at(body, inst, body.operand(inst, 0), 0, POINTER),
                    body.constant(Constant::zero(POINTER)),
                );
                body.before(inst).icmp(IntPred::Eq, resume, null)
            });
        });
    }
}

/// `coro-elide`.
pub fn call_parts_directly(body: &mut Body, cx: &Context) {
    if !body.has(Family::Call) {
        return;
    }
    for (lookup, handle, slot) in part_lookups(body) {
        let is_call_of = |inst: &Inst, name: &str| {
            body.direct_callee(*inst).is_some_and(|it| it.strip_prefix(PREFIX) == Some(name))
        };
        let part = || {
            let begin = handle.as_inst().filter(|it| is_call_of(it, "begin"))?;
            let id = body.operand(begin, 0).as_inst().filter(|it| is_call_of(it, "id"))?;
            let table = cx.symbols.variable(body.as_constant(*body.args(id).get(3)?)?.as_global()?)?;
            table.fixed_value()?.member(slot as u64).filter(|part| part.ty == POINTER)
        };
        if let Some(part) = part() {
            let part = body.constant(part);
            body.replace(lookup, part);
        }
    }
}

/// `coro-cleanup`.
pub fn clean_up(module: &mut Module, cx: &ModuleContext) {
    for user in users_of(module, PREFIX) {
        if !module.functions[&user].header.settings().has(Switch::PRESPLIT) {
            cx.rewrite(module, &user, (), |body, ()| {
                for (lookup, handle, slot) in part_lookups(body) {
                    let part = load_at(body, lookup, handle, 8 * slot, POINTER);
                    body.replace(lookup, part);
                }
                replace_all(
                    body,
                    [frame_calls(body, "begin"), frame_calls(body, "free")].concat(),
                    |body, it| body.operand(it, 1),
                );
                replace_all(body, calls(body, "alloc", &[], Some(Type::I1)), |body, _| body.bool(true));
                replace_all(body, ids(body), |body, _| body.constant(Constant::zero(Type::TOKEN)));
            });
        }
    }
}

/// `coro-split` checks each coroutine in its turn. Its parts join the module once the stage is over.
pub fn check_splittable(scc: &mut Scc, cx: &SccContext) {
    for member in scc.members.iter().filter(|member| member.header.settings().has(Switch::PRESPLIT)) {
        if let Err(reason) = Coroutine::new(member.body.clone()) {
            let message = format!("cannot split this coroutine: {reason}");
            cx.output
                .push(Message::Error(Diagnostic::new(Place::Symbol(member.header.name().clone()), message)));
        }
    }
}

pub fn split_all(module: &mut Module, cx: &ModuleContext) {
    for name in users_of(module, PREFIX) {
        let function = module.functions[&name].clone();
        let Some(body) = function.body.as_ref().filter(|_| function.header.settings().has(Switch::PRESPLIT))
        else {
            continue;
        };
        let names = [PARTS[0], PARTS[1], "resumers"].map(|part| Name::new(&format!("{name}.{part}")));
        match Coroutine::new(Body::clone(body)) {
            Ok(_) if names.iter().any(|name| module.symbol(name).is_some()) => {
                cx.refuse(&name, "the names of this coroutine's parts are taken")
            }
            Ok(coroutine) => coroutine.split(module, &function, names),
            Err(reason) => cx.refuse(&name, format!("cannot split this coroutine: {reason}")),
        }
    }
}

/// A body in which nothing but the frame lives across a suspension.
struct Coroutine {
    body: Body,
    begin: Inst,
    /// For each suspension, the phi that says how control came to what follows it.
    landings: Vec<Inst>,
}

impl Coroutine {
    fn new(mut body: Body) -> Result<Coroutine, &'static str> {
        let (&[id], &[begin]) = (&ids(&body)[..], &frame_calls(&body, "begin")[..]) else {
            return Err("it needs one `llvm.coro.id` and one `llvm.coro.begin`");
        };
        if !body.as_constant(body.operand(id, 1)).is_some_and(Constant::is_zero) {
            return Err("promises are not supported");
        }
        let this = &mut body;
        replace_all(this, frame_calls(this, "free"), |_, _| begin.into());
        replace_all(this, calls(this, "save", &[], Some(Type::TOKEN)), |body, _| {
            body.constant(Constant::zero(Type::TOKEN))
        });
        let suspends =
            calls(this, "suspend", &[Type::TOKEN, Type::I1], Some(Type::I8)).into_iter().enumerate();
        let landings =
            suspends.map(|(number, suspend)| make_landing(this, begin.into(), number, suspend)).collect();
        let mut coroutine = Coroutine { body, begin, landings };
        let size = coroutine.spill()?;
        for (name, ty) in [("size.i32", Type::I32), ("size.i64", Type::I64)] {
            let sizes = calls(&coroutine.body, name, &[], Some(ty));
            replace_all(&mut coroutine.body, sizes, |body, _| body.int(ty, size.into()));
        }
        Ok(coroutine)
    }

    /// Returns the size of the frame.
    fn spill(&mut self) -> Result<i64, &'static str> {
        let (body, frame) = (&mut self.body, Value::from(self.begin));
        let mut resumed = FixedBitSet::with_capacity(body.block_limit());
        let mut work: Vec<Block> = self.landings.iter().map(|&landing| body.block_of(landing)).collect();
        while let Some(block) = work.pop() {
            work.extend_from_slice(if resumed.put(block.as_u32() as usize) {
                &[]
            } else {
                body.succs(block)
            });
        }
        let dominators = swell_analysis::Analyses::detached().dominators(body);
        let start = body.block_of(self.begin);
        if self.landings.iter().any(|&landing| !dominators.dominates(start, body.block_of(landing)))
            || resumed[start.as_u32() as usize]
        {
            return Err("`llvm.coro.begin` must run once, before any suspension");
        }
        let before_begin: Vec<Inst> = body.insts(start).take_while(|&inst| inst != self.begin).collect();
        let mut size = INDEX_OFFSET + 8;
        for value in body
            .params()
            .chain(body.all_insts().map(Value::from))
            .filter(|&value| value != frame)
            .collect::<Vec<_>>()
        {
            let home = value.as_inst().map(|inst| body.block_of(inst));
            let crosses = |at: &Use| {
                resumed[body.use_block(*at).as_u32() as usize] && Some(body.use_block(*at)) != home
            };
            let (uses, ty) = (body.uses(value).filter(crosses).collect::<Vec<_>>(), body.ty(value));
            if uses.is_empty() {
                continue;
            }
            if !ty.is_sized()
                || body.has(Family::Alloca) && ty.space().is_some() && reaches_stack(body, value)
            {
                return Err("an `alloca` or a token lives across a suspension");
            }
            let at = match (value.as_inst(), home) {
                (Some(inst), Some(home))
                    if dominators.dominates(start, home) && !before_begin.contains(&inst) =>
                {
                    if body.op(inst) == Op::Phi {
                        Position::Before(body.first_non_phi(home))
                    } else {
                        Position::After(inst)
                    }
                }
                _ => Position::After(self.begin),
            };
            for Use { inst, index } in uses {
                let is_phi = body.op(inst) == Op::Phi;
                let before = if is_phi { body.terminator(body.use_block(Use { inst, index })) } else { inst };
                let reloaded = load_at(body, before, frame, size, ty);
                body.set_operand(inst, index, reloaded);
            }
            store_at(body, at, frame, size, value);
            size += WORD.round_up(ty.size()) as i64;
        }
        Ok(size)
    }

    fn split(self, module: &mut Module, function: &Function, [resume, destroy, table]: [Name; 3]) {
        let mut attrs = function.header.attrs.function.clone();
        attrs.set_switch(Switch::PRESPLIT, false);
        for (slot, name) in [&resume, &destroy].into_iter().enumerate() {
            let mut header = Header { conv: CallConv::FAST, ..header(name, Type::VOID, &[POINTER]) };
            header.symbol.linkage = Linkage::Internal;
            header.attrs.function.set_texts(attrs.texts().to_vec());
            let body = Some(self.part(slot).seal().0);
            module
                .functions
                .insert(name.clone(), Function { header: Hashed::new(header), body, source: None });
        }
        let parts = [resume, destroy].map(|name| Constant::global(name, space::FLAT));
        let Coroutine { mut body, begin, .. } = self;
        for (offset, part) in [0, 8].into_iter().zip(&parts) {
            let part = body.constant(part.clone());
            store_at(&mut body, Position::After(begin), begin.into(), offset, part);
        }
        let address = body.constant(Constant::global(table.clone(), space::FLAT));
        body.set_operand(ids(&body)[0], 3, address);
        let ends = calls(&body, "end", &[], None);
        replace_all(&mut body, ends, |body, end| body.constant(Constant::zero(body.ty(end))));
        let (body, origins) = body.seal();
        let source = function.source.as_ref().map(|source| Arc::new(source.after(&origins, &|_| None)));
        let header = function.header.edited(|header| header.attrs.function = attrs);
        module.functions.insert(header.name().clone(), Function { header, body: Some(body), source });
        let (symbol, ty) = (
            Symbol { name: table.clone(), linkage: Linkage::Private, ..Symbol::default() },
            Type::array(POINTER, 2),
        );
        let initializer = Some(Constant::aggregate(ty, parts.into()));
        let variable = Variable {
            symbol,
            ty,
            initializer,
            constant: true,
            externally_initialized: false,
            attrs: Default::default(),
        };
        module.variables.insert(table, Hashed::new(variable));
    }

    /// A copy that starts after the last suspension, which gives it `slot` for an answer.
    fn part(&self, slot: usize) -> Body {
        let mut body = self.body.clone();
        let frame = body.add_param(POINTER);
        body.replace_uses(self.begin, frame);
        let (entry, never) = (body.add_block_before(body.entry()), body.add_block());
        body.set_terminator(never, Op::Unreachable, &[], &[]);
        let placeholder = body.set_terminator(entry, Op::Unreachable, &[], &[]);
        let (mut cases, mut targets) =
            (vec![load_at(&mut body, placeholder, frame, INDEX_OFFSET, Type::I64)], vec![never]);
        let answer = body.int(Type::I8, slot as i128);
        for (number, &landing) in self.landings.iter().enumerate() {
            cases.push(body.int(Type::I64, number as i128));
            targets.push(body.block_of(landing));
            body.add_incoming(landing, entry, answer);
        }
        body.set_terminator(entry, Op::Switch, &cases, &targets);
        let returns = body.all_insts().filter(|&inst| body.op(inst) == Op::Ret);
        for exit in calls(&body, "end", &[], None).into_iter().chain(returns).collect::<Vec<_>>() {
            if !body.is_removed(exit) {
                let block = body.block_of(exit);
                cut_block_at(&mut body, exit);
                body.set_terminator(block, Op::Ret, &[], &[]);
            }
        }
        remove_unreachable_blocks(&mut body);
        body.reorder_params(&[body.params().len() - 1]);
        body
    }
}

/// Replaces a suspension by a note in the frame, and by a phi that says that it has just suspended.
fn make_landing(body: &mut Body, frame: Value, number: usize, suspend: Inst) -> Inst {
    let (number, suspended) = (body.int(Type::I64, number as i128), body.int(Type::I8, -1));
    store_at(body, Position::Before(suspend), frame, INDEX_OFFSET, number);
    if body.as_int(body.operand(suspend, 1)) == Some(1) {
        let null = body.constant(Constant::zero(POINTER));
        store_at(body, Position::Before(suspend), frame, 0, null);
    }
    let block = body.block_of(suspend);
    let after = body.split_block(suspend);
    let landing = body.add_phi(after, Type::I8, &[(block, suspended)]);
    body.replace(suspend, landing);
    landing
}

/// Anything but a pointer that is plainly from elsewhere counts.
fn reaches_stack(body: &Body, pointer: Value) -> bool {
    let step = |&value: &Value| {
        body.def(value).filter(|def| matches!(def.1, Op::Gep(_) | Op::AddrSpaceCast)).map(|def| def.2[0])
    };
    let base = std::iter::successors(Some(pointer), step).take(16).last().unwrap_or(pointer);
    body.def(base).is_some()
}
