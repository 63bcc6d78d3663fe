//! Passes on global variables: `constmerge` and `rel-lookup-table-converter`.

use rustc_hash::FxHashMap;
use swell_ir::{
    Align, Body, Constant, Flags, Function, Hashed, Inst, Module, Name, NameMap, Op, Type, TypeKind,
    UnnamedAddr, Variable, space,
};
use swell_pass::{ModuleContext, for_each_reference_of};

use crate::utils::calls::{call, declare};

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
