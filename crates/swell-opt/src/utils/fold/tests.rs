//! Holds the constant folder against the interpreter, with which it shares no code.

use std::fmt::Write;

use fastrand::Rng;
use swell_emu::{Arg, Array, Launch, Options, interpret};
use swell_ir::{Constant, Flags, Intrinsic, Module, Op, Traits, Type, low_mask};
use swell_isa::Target;

use super::{Format, fold_int_binary};
use crate::testing::optimize;
use crate::utils::evaluate::{random_bits, random_constant};

const INTS: [u32; 8] = [1, 3, 8, 16, 32, 47, 64, 128];
const FLOATS: [Type; 4] = [Type::F16, Type::BF16, Type::F32, Type::F64];

/// Groups of operations, with the kind of their operands and of their result, and the flags they may have.
/// `<` and `>` give a narrower and a wider type of the same kind.
#[rustfmt::skip]
const OPERATIONS: &[(&str, &str, &str)] = &[
    ("add,sub,mul,shl", "II=", "nuw,nsw"),
    ("lshr,ashr,udiv,sdiv", "II=", "exact"),
    ("urem,srem,and,xor", "II=", ""),
    ("or", "II=", "disjoint"),
    ("icmp", "IIb", "samesign"),
    ("fadd,fsub,fmul,fdiv,frem", "FF=", "nnan,ninf"),
    ("fneg", "F=", "nnan,ninf"),
    ("fcmp", "FFb", "nnan,ninf"),
    ("trunc", "I<", "nuw,nsw"),
    ("zext", "I>", "nneg"),
    ("sext", "I>", ""),
    ("fptrunc", "F<", ""),
    ("fpext", "F>", ""),
    ("fptoui,fptosi", "FI", ""),
    ("uitofp", "IF", "nneg"),
    ("sitofp", "IF", ""),
];
const INT_PREDICATES: &str = "eq ne ugt uge ult ule sgt sge slt sle";
const FLOAT_PREDICATES: &str = "false oeq ogt oge olt ole one ord uno ueq ugt uge ult ule une true";

/// The bytes for each result: its bits, and a word that is 1 unless it is poison.
const SLOT: usize = 32;

/// Instructions on constants, the last of which gives `%r`, of this type.
type Case = (Type, String);

fn random_type(rng: &mut Rng, kind: char) -> Type {
    if kind == 'F' { rng.choice(FLOATS).unwrap() } else { Type::int(rng.choice(INTS).unwrap()) }
}

fn operation(rng: &mut Rng, name: &str, kinds: &str, flags: &str) -> Option<Case> {
    let (kind, result) = (kinds.chars().next()?, kinds.chars().last()?);
    let ty = random_type(rng, kind);
    let [a, b] = [(); 2].map(|()| random_constant(rng, ty));
    let flags = flags.split(',').filter(|_| rng.u8(..3) == 0).collect::<Vec<_>>().join(" ");
    let divides = |op| {
        a.as_int().zip(b.as_int()).and_then(|(a, b)| fold_int_binary(op, Flags::empty(), ty.bits(), a, b))
    };
    Some(match (result, kinds.len()) {
        _ if kind == 'I'
            && (name.ends_with("div") || name.ends_with("rem"))
            && divides(Op::SRem).is_none() =>
        {
            return None;
        }
        ('=', 2) => (ty, format!("%r = {name} {flags} {ty} {a}")),
        ('=', _) => (ty, format!("%r = {name} {flags} {ty} {a}, {b}")),
        ('b', _) => {
            let predicates = if kind == 'F' { FLOAT_PREDICATES } else { INT_PREDICATES };
            let predicate = rng.choice(predicates.split(' ').collect::<Vec<_>>())?;
            (Type::I1, format!("%r = {name} {flags} {predicate} {ty} {a}, {b}"))
        }
        _ => {
            let to = random_type(rng, if result.is_alphabetic() { result } else { kind });
            let is_valid = result.is_alphabetic()
                || to.bits() != ty.bits() && (to.bits() < ty.bits()) == (result == '<');
            is_valid.then(|| (to, format!("%r = {name} {flags} {ty} {a} to {to}")))?
        }
    })
}

fn call(rng: &mut Rng, intrinsic: Intrinsic) -> Option<Case> {
    let (result, params) = intrinsic.signature().split_once(' ')?;
    let is_pair = result.starts_with('{');
    let letters = intrinsic.signature().chars().filter(|letter| matches!(letter, 'I' | 'F'));
    let mut overloads: Vec<Type> = letters.map(|letter| random_type(rng, letter)).collect();
    match intrinsic {
        Intrinsic::Bswap if !overloads[0].bits().is_multiple_of(16) => return None,
        Intrinsic::Ucmp | Intrinsic::Scmp if overloads[0] == Type::I1 => return None,
        Intrinsic::Ldexp => overloads[1] = Type::I32,
        _ if intrinsic.name().starts_with("amdgcn.") => {
            overloads.iter_mut().for_each(|ty| *ty = if ty.is_float() { Type::F32 } else { Type::I32 });
        }
        _ if result == "e0" => overloads[0] = Type::vector(overloads[0], 3),
        _ => {}
    }
    let mut next = overloads.iter().copied();
    let mut type_of = |word: &str| match word.trim_start_matches('#') {
        "I" | "F" | "{I,b0}" => next.next(),
        "b0" => Some(Type::I1),
        "e0" => Some(overloads[0].scalar()),
        "f32" => Some(Type::F32),
        word => match word.split_at(1) {
            ("=", index) => overloads.get(index.parse::<usize>().ok()?).copied(),
            ("i", bits) => bits.parse().ok().map(Type::int),
            _ => None,
        },
    };
    let ty = type_of(result)?;
    let argument = |word: &str| {
        let ty = type_of(word)?;
        let immediate = Constant::from_bits(ty, random_bits(rng, ty.scalar()) & 0x3ff);
        Some(format!("{ty} {}", if word.starts_with('#') { immediate } else { random_constant(rng, ty) }))
    };
    let call = format!(
        "@llvm.{}({})",
        intrinsic.name(),
        params.split(' ').map(argument).collect::<Option<Vec<_>>>()?.join(", ")
    );
    if !is_pair {
        return Some((ty, format!("%r = call {ty} {call}")));
    }
    let (pair, index) = (format!("{{ {ty}, i1 }}"), rng.usize(..2));
    Some((
        [ty, Type::I1][index],
        format!("%r.pair = call {pair} {call}\n%r = extractvalue {pair} %r.pair, {index}"),
    ))
}

/// A kernel that stores the result of each case.
fn kernel(cases: &[Case]) -> String {
    let mut text = String::from("define amdgpu_kernel void @k(ptr addrspace(1) %out) {\n");
    for (index, (ty, case)) in cases.iter().enumerate() {
        let (bits, offset) = (Type::int(ty.bits()), index * SLOT);
        let lines = format!(
            "{case}
            %r.bits = bitcast {ty} %r to {bits}
            %r.same = icmp eq {bits} %r.bits, %r.bits
            %r.defined = zext i1 %r.same to i32
            %r.first = getelementptr i8, ptr addrspace(1) %out, i32 {offset}
            %r.second = getelementptr i8, ptr addrspace(1) %r.first, i32 16
            store {ty} %r, ptr addrspace(1) %r.first
            store i32 %r.defined, ptr addrspace(1) %r.second"
        );
        writeln!(text, "{}", lines.replace("%r", &format!("%r{index}"))).unwrap();
    }
    text + "ret void }"
}

/// By case, the bits of its result, or `None` for poison. All NaNs are alike.
fn interpreted(module: &Module, cases: &[Case]) -> Vec<Option<u128>> {
    let out = Arg::Buffer { contents: Array::of_bytes(vec![0; SLOT * cases.len()]), expected: None };
    let launch =
        Launch { kernel: "k".into(), grid: [1; 3], block: [1; 3], args: vec![out], ..Launch::default() };
    let outcome = interpret(module, Target::from_name("gfx1100").unwrap(), &launch, &Options::default());
    let bytes = outcome.unwrap_or_else(|error| panic!("{error}")).buffers.remove(0).unwrap();
    let result = |(slot, (ty, _)): (&[u8], &Case)| {
        let [bits, defined] =
            [0, 16].map(|start| u128::from_le_bytes(slot[start..][..16].try_into().unwrap()));
        (defined == 1).then(|| canonical(*ty, bits))
    };
    bytes.chunks(SLOT).zip(cases).map(result).collect()
}

fn canonical(ty: Type, bits: u128) -> u128 {
    let bits = bits & low_mask(ty.bits());
    if ty.is_float() && Format::of(ty).decode(bits).is_nan() { u128::MAX } else { bits }
}

/// The cases that fold, each with its result.
fn folded(cases: Vec<Case>) -> (Vec<Case>, Vec<Option<u128>>) {
    let module = optimize("instsimplify", &kernel(&cases));
    let body = module.functions[0].body.as_ref().unwrap();
    let stores = body.all_insts().filter(|&inst| matches!(body.op(inst), Op::Store(_))).step_by(2);
    let result = |(case, store): (Case, _)| {
        let constant = body.as_constant(body.operand(store, 0))?;
        Some((case, constant.splat_bits().map(|bits| canonical(constant.ty, bits))))
    };
    cases.into_iter().zip(stores).filter_map(result).unzip()
}

/// `SWELL_RULE_ROUNDS` makes the search longer.
#[test]
fn every_fold_agrees_with_the_interpreter() {
    let rounds = 5 * std::env::var("SWELL_RULE_ROUNDS").map_or(12, |rounds| rounds.parse().unwrap());
    let rng = &mut Rng::with_seed(1);
    let mut groups: Vec<Vec<Case>> = Vec::new();
    for &(names, kinds, flags) in OPERATIONS {
        for name in names.split(',') {
            groups.push((0..3 * rounds).filter_map(|_| operation(rng, name, kinds, flags)).collect());
        }
    }
    let operations = groups.len();
    for intrinsic in Intrinsic::all().filter(|it| it.is(Traits::SPECULATABLE) && !it.is(Traits::DIVERGENT)) {
        groups.push((0..rounds).filter_map(|_| call(rng, intrinsic)).collect());
    }
    let mut faults = Vec::new();
    for (index, cases) in groups.into_iter().enumerate() {
        let count = cases.len();
        let (cases, ours) = folded(cases);
        assert!(index >= operations || cases.len() == count && count != 0, "operation {index} does not fold");
        // An intrinsic that only passes poison on may be unknown to the interpreter.
        if ours.iter().any(Option::is_some) {
            let theirs = interpreted(&optimize("", &kernel(&cases)), &cases);
            let rows =
                cases.iter().zip(ours.iter().zip(theirs)).filter(|(_, (ours, theirs))| *ours != theirs);
            faults.extend(rows.take(3).map(|(case, results)| format!("{}: {results:x?}", case.1)));
        }
    }
    assert!(faults.is_empty(), "folded and interpreted:\n{}", faults.join("\n"));
}
