//! Passes on global variables: `globalopt`, `constmerge` and `rel-lookup-table-converter`.

use rustc_hash::FxHashMap;
use swell_ir::{
    Align, Body, Constant, Flags, Function, Hashed, Header, Inst, Module, Name, NameMap, Op, Type, TypeKind,
    UnnamedAddr, Value, Variable, space,
};
use swell_pass::{ModuleContext, for_each_reference_of};

use super::linkage::remove_dead_globals;
use crate::utils::calls::{call, declare};
use crate::utils::dead::remove_if_dead;
use crate::utils::fold::fold_load;

#[derive(Clone, Copy, Default, Hash)]
struct Usage {
    read: bool,
    written: bool,
}

const ESCAPES: Usage = Usage { read: true, written: true };

/// `globalopt`.
pub fn optimize(module: &mut Module, cx: &ModuleContext) {
    remove_dead_globals(module, cx);
    let is_candidate = |it: &Variable| {
        it.symbol.linkage.is_local()
            && !it.constant
            && !it.externally_initialized
            && it.symbol.space != space::LDS
    };
    let candidates = module.variables.iter().filter(|(_, variable)| is_candidate(variable));
    let mut usages: NameMap<Usage> = candidates.map(|(name, _)| (name.clone(), Usage::default())).collect();
    if usages.is_empty() {
        return;
    }
    let mut note =
        |name: &Name, usage: Usage| usages.get_mut(name).into_iter().for_each(|known| known.add(usage));
    for name in module.variables.keys().chain(module.aliases.keys()) {
        for_each_reference_of(module, name, &mut |name| note(name, ESCAPES));
    }
    let summaries = cx.summarize_all(module, usages_in);
    summaries
        .iter()
        .flatten()
        .flat_map(|summary| summary.iter())
        .for_each(|(name, usage)| note(name, *usage));
    usages.retain(|_, usage| !usage.read || !usage.written);
    for (name, _) in usages.iter().filter(|(_, usage)| !usage.written) {
        module.variables[name] = module.variables[name].edited(|variable| variable.constant = true);
    }
    for (index, summary) in summaries.iter().enumerate() {
        let used = summary
            .iter()
            .flat_map(|summary| summary.iter().map(|it| &it.0))
            .filter(|name| usages.contains_key(*name));
        let used: Vec<Hashed<Variable>> = used.map(|name| module.variables[name].clone()).collect();
        if !used.is_empty() {
            let name = module.functions[index].header.name().clone();
            cx.rewrite(module, &name, used, |body, used| simplify_accesses(body, used));
        }
    }
    remove_dead_globals(module, cx);
}

impl Usage {
    fn add(&mut self, other: Usage) {
        (self.read, self.written) = (self.read | other.read, self.written | other.written);
    }
}

/// The global that an address is computed from by offsets and casts alone.
fn based_on(body: &Body, pointer: Value) -> Option<&Name> {
    let step = |&value: &Value| body.def(value).filter(|def| is_offset(def.1)).map(|def| def.2[0]);
    let mut constant = body.as_constant(std::iter::successors(Some(pointer), step).take(8).last()?)?;
    while let swell_ir::ConstKind::Expr(expr) = &constant.kind {
        constant = expr.operands.first().filter(|_| is_offset(expr.op))?;
    }
    constant.as_global()
}

fn is_offset(op: Op) -> bool {
    matches!(op, Op::Gep(_) | Op::AddrSpaceCast)
}

fn usages_in(_: &Header, body: &Body) -> Vec<(Name, Usage)> {
    let mut usages: NameMap<Usage> = NameMap::default();
    for (inst, op) in body.all_insts().map(|inst| (inst, body.op(inst))) {
        for (index, &operand) in body.operands(inst).iter().enumerate() {
            let mut note = |name: &Name, usage| usages.entry(name.clone()).or_default().add(usage);
            match (based_on(body, operand), op) {
                (Some(name), Op::Load(access)) if access.is_plain() => {
                    note(name, Usage { read: true, written: false })
                }
                (Some(name), Op::Store(access)) if access.is_plain() && index == 1 => {
                    note(name, Usage { read: false, written: true })
                }
                (Some(_), _) if is_offset(op) && index == 0 && based_on(body, inst.into()).is_some() => {}
                (Some(name), _) => note(name, ESCAPES),
                (None, _) => body
                    .as_constant(operand)
                    .into_iter()
                    .for_each(|it| it.for_each_global(&mut |name| note(name, ESCAPES))),
            }
        }
    }
    usages.into_iter().collect()
}

/// Each variable is either constant or never read.
fn simplify_accesses(body: &mut Body, variables: &[Hashed<Variable>]) {
    let variables =
        variables.iter().map(|variable| (variable.symbol.name.clone(), variable.clone())).collect();
    let symbols = Module { variables, ..Module::default() };
    let is_known = |&inst: &Inst| {
        body.pointer(inst)
            .and_then(|it| based_on(body, it))
            .is_some_and(|it| symbols.variables.contains_key(it))
    };
    let mut addresses = Vec::new();
    for inst in body.all_insts().filter(is_known).collect::<Vec<_>>() {
        if let Op::Store(_) = body.op(inst) {
            addresses.push(body.operand(inst, 1));
            body.remove(inst);
        } else if let Some(value) =
            body.as_constant(body.operand(inst, 0)).and_then(|it| fold_load(it, body.ty(inst), &symbols))
        {
            let value = body.constant(value);
            body.replace(inst, value);
        }
    }
    addresses.into_iter().for_each(|address| remove_if_dead(body, &symbols, address));
}

/// `constmerge`. Of equal constants, the one with the first name stays.
pub fn merge_constants(module: &mut Module, cx: &ModuleContext) {
    let is_anonymous = |it: &&Hashed<Variable>| {
        it.symbol.linkage.is_local()
            && it.symbol.unnamed_addr == UnnamedAddr::Global
            && it.symbol.section.is_none()
    };
    let mut constants: Vec<&Hashed<Variable>> = module.variables.values().filter(is_anonymous).collect();
    constants.sort_by_key(|variable| &variable.symbol.name);
    let (mut first, mut replacements) = (FxHashMap::default(), NameMap::default());
    for variable in constants {
        let (Some(value), symbol) = (variable.fixed_value(), &variable.symbol) else { continue };
        let kept = *first.entry((value, symbol.space, variable.align())).or_insert(&symbol.name);
        if *kept != symbol.name {
            replacements.insert(symbol.name.clone(), Constant::global(kept.clone(), symbol.space));
        }
    }
    cx.replace_globals(module, &replacements);
    module.variables.retain(|name, _| !replacements.contains_key(name));
}

/// `rel-lookup-table-converter`.
pub fn make_tables_relative(module: &mut Module, cx: &ModuleContext) {
    let tables = module.variables.values().filter(|table| is_table_of_constants(module, table));
    let tables: Vec<Hashed<Variable>> = tables.filter(|_| !cx.params.has("keep-pointers")).cloned().collect();
    let mut users: NameMap<Vec<Name>> =
        tables.iter().map(|table| (table.symbol.name.clone(), Vec::new())).collect();
    for user in module
        .functions
        .keys()
        .chain(module.variables.keys())
        .chain(module.aliases.keys())
        .filter(|_| !tables.is_empty())
    {
        for_each_reference_of(module, user, &mut |name| {
            users.get_mut(name).into_iter().for_each(|all| all.push(user.clone()))
        });
    }
    for (table, (name, users)) in tables.iter().zip(&users) {
        let [user] = &users[..] else { continue };
        let Some(Function { body: Some(body), .. }) = module.functions.get(user) else { continue };
        if only_lookup(body, table).is_none() {
            continue;
        }
        let load_relative = declare(module, "llvm.load.relative.i32", POINTER, &[POINTER, Type::I32]);
        cx.rewrite(module, user, (table.clone(), load_relative), look_up_relative);
        let address = |pointer: &Constant| {
            Constant::expr(Op::PtrToInt, Flags::empty(), Type::I64, vec![pointer.clone()])
        };
        let offset = |target: &Constant| {
            let ends = vec![address(target), address(&Constant::global(name.clone(), space::FLAT))];
            Constant::expr(
                Op::Trunc,
                Flags::empty(),
                Type::I32,
                vec![Constant::expr(Op::Sub, Flags::empty(), Type::I64, ends)],
            )
        };
        module.variables[name] = table.edited(|table| {
            (table.ty, table.symbol.align) =
                (Type::array(Type::I32, table.ty.member_count()), Some(Align::DWORD));
            table.initializer = table
                .initializer
                .take()
                .map(|old| Constant::aggregate(table.ty, old.children().iter().map(offset).collect()));
        });
    }
}

const POINTER: Type = Type::ptr(space::FLAT);

fn is_table_of_constants(module: &Module, table: &Variable) -> bool {
    let is_near = |variable: &Variable| {
        variable.symbol.linkage.is_local() && variable.constant && variable.symbol.space == space::FLAT
    };
    let points_near = |member: &Constant| {
        member.as_global().and_then(|name| module.variables.get(name)).is_some_and(|it| is_near(it))
    };
    let members = table.fixed_value().map_or(&[][..], Constant::children);
    is_near(table)
        && matches!(table.ty.kind(), TypeKind::Array(POINTER, _))
        && !members.is_empty()
        && members.iter().all(points_near)
}

/// The address computation and the load that are all the use a body makes of a table.
fn only_lookup(body: &Body, table: &Variable) -> Option<(Inst, Inst)> {
    let base = body.constants().find(|(_, constant)| constant.as_global() == Some(&table.symbol.name))?.0;
    let users: Vec<Inst> = body.all_insts().filter(|&inst| body.operands(inst).contains(&base)).collect();
    let &[gep] = &users[..] else { return None };
    let indexes = matches!(body.operands(gep), &[_, zero, _] if body.as_int(zero) == Some(0))
        && body.op(gep) == Op::Gep(table.ty);
    let load = body.users(gep).next().filter(|_| indexes && body.has_one_use(gep))?;
    (matches!(body.op(load), Op::Load(access) if access.is_plain()) && body.ty(load) == POINTER)
        .then_some((gep, load))
}

fn look_up_relative(body: &mut Body, (table, load_relative): &(Hashed<Variable>, Name)) {
    let (gep, load) = only_lookup(body, table).expect("it was found before");
    let (base, index) = (body.operand(gep, 0), body.operand(gep, 2));
    let index = body.before(load).resize(index, Type::I32, true);
    let offset = body.before(load).binary_int(Op::Shl, index, 2);
    let pointer = call(body, load, load_relative, POINTER, &[base, offset]);
    body.replace(load, pointer);
    body.remove(gep);
}
