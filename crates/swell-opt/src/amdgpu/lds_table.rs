//! Lets functions find the LDS variables whose addresses differ between kernels.
//!
//! A constant table has a row for each such kernel and a column for each such variable. Variables that no kernel has
//! together share a column. As in LLVM, a kernel's metadata gives its row, which calls pass on as
//! `llvm.amdgcn.lds.kernel.id`.

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;
use swell_ir::{
    Align, Body, Builder, ConstKind, Constant, Flags, Hashed, Inst, Intrinsic, Linkage, Metadata, Module,
    Name, NameMap, Op, Position, Symbol, Type, Value, Variable, space,
};
use swell_pass::ModuleContext;

const TABLE: &str = "llvm.amdgcn.lds.offset.table";
const KERNEL_ID: &str = "llvm.amdgcn.lds.kernel.id";

pub struct Row {
    /// The kernel's place in the module.
    pub kernel: usize,
    pub addresses: NameMap<u64>,
}

/// The kernels' own bodies must have their addresses already.
pub fn add(module: &mut Module, cx: &ModuleContext, mut rows: Vec<Row>) {
    rows.retain(|row| !row.addresses.is_empty());
    if rows.is_empty() {
        return;
    }
    rows.sort_by_key(|row| module.functions[row.kernel].header.name().clone());
    let columns = choose_columns(&rows);
    let width = columns.values().max().map_or(0, |last| last + 1);
    let row_type = Type::array(Type::I32, width as u64);
    let mut contents = Vec::new();
    for (row, id) in rows.iter().zip(0..) {
        let mut entries = vec![Constant::int(Type::I32, 0); width];
        for (name, &address) in &row.addresses {
            entries[columns[name]] = Constant::int(Type::I32, address.into());
        }
        contents.push(Constant::aggregate(row_type, entries));
        let id = Metadata::node(None, vec![Metadata::constant(Constant::int(Type::I32, id))]);
        let header = &mut module.functions[row.kernel].header;
        *header = header.edited(|header| header.symbol.metadata = header.symbol.metadata.with(KERNEL_ID, id));
    }
    let ty = Type::array(row_type, rows.len() as u64);
    let table = Variable {
        symbol: Symbol {
            name: TABLE.into(),
            linkage: Linkage::Internal,
            space: space::CONSTANT,
            ..Symbol::default()
        },
        ty,
        initializer: Some(Constant::aggregate(ty, contents)),
        constant: true,
        externally_initialized: false,
        attrs: Default::default(),
    };
    module.variables.insert(TABLE.into(), Hashed::new(table));
    let mut users = Vec::new();
    for (name, function) in &module.functions {
        let mut used = Vec::new();
        if let Some(body) = &function.body {
            body.for_each_global(&mut |name| {
                used.extend(columns.get(name).map(|&column| (name.clone(), column)))
            });
        }
        if !used.is_empty() {
            users.push((name.clone(), used));
        }
    }
    for (name, used) in users {
        cx.rewrite(module, &name, (row_type, used), |body, (row_type, used)| look_up(body, *row_type, used));
    }
}

/// In order of name, each variable takes the first column that is free in all its rows.
fn choose_columns(rows: &[Row]) -> NameMap<usize> {
    let mut rows_of: NameMap<Vec<usize>> = NameMap::default();
    for (index, row) in rows.iter().enumerate() {
        row.addresses.keys().for_each(|name| rows_of.entry(name.clone()).or_default().push(index));
    }
    rows_of.sort_keys();
    let (mut taken, mut columns) = (vec![FixedBitSet::new(); rows.len()], NameMap::default());
    for (name, own) in rows_of {
        let mut all = FixedBitSet::new();
        own.iter().for_each(|&row| all.union_with(&taken[row]));
        let column = all.zeroes().next().unwrap_or(all.len());
        own.iter().for_each(|&row| taken[row].grow_and_insert(column));
        columns.insert(name, column);
    }
    columns
}

fn look_up(body: &mut Body, row_type: Type, columns: &[(Name, usize)]) {
    let insts: Vec<Inst> = body.all_insts().collect();
    let b = &mut body.at(Position::Before(insts[0]));
    let (id, table) = (
        b.intrinsic(Intrinsic::LdsKernelId, Type::I32, &[]),
        b.body.constant(Constant::global(TABLE.into(), space::CONSTANT)),
    );
    let mut addresses = NameMap::default();
    for (name, column) in columns {
        addresses.entry(name.clone()).or_insert_with(|| {
            let column = b.int(Type::I32, *column as i128);
            let flags = Flags::INBOUNDS | Flags::NSW | Flags::NUW;
            let entry = b.flagged(Op::Gep(row_type), flags, Type::ptr(space::CONSTANT), &[table, id, column]);
            let address = b.load(Type::I32, entry, Align::DWORD);
            b.cast(Op::IntToPtr, address, Type::ptr(space::LDS))
        });
    }
    let mut built: FxHashMap<Value, Value> = FxHashMap::default();
    for inst in insts {
        for (index, operand) in b.body.copied_operands(inst).into_iter().enumerate() {
            let Some(constant) = b.body.as_constant(operand).cloned() else { continue };
            let new = *built.entry(operand).or_insert_with(|| build(b, &constant, &addresses));
            if new != operand {
                b.body.set_operand(inst, index, new);
            }
        }
    }
}

/// Computes a constant with instructions, as far as it mentions any of `addresses`.
fn build(b: &mut Builder, constant: &Constant, addresses: &NameMap<Value>) -> Value {
    let mut varies = false;
    constant.for_each_global(&mut |name| varies |= addresses.contains_key(name));
    if !varies {
        return b.body.constant(constant.clone());
    }
    let children: Vec<Value> = constant.children().iter().map(|child| build(b, child, addresses)).collect();
    match &constant.kind {
        ConstKind::Global(name) => addresses[name],
        ConstKind::Expr(expr) => b.flagged(expr.op, expr.flags, constant.ty, &children),
        _ => {
            let insert =
                if constant.ty.is_vector() { Builder::insert_element } else { Builder::insert_value };
            children
                .into_iter()
                .zip(0..)
                .fold(b.body.poison(constant.ty), |whole, (member, index)| insert(b, whole, member, index))
        }
    }
}
