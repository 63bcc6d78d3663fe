//! Calls of OpenCL's maths functions, known by their mangled names: `amdgpu-simplifylib` and
//! `amdgpu-usenative`.

use swell_ir::{
    Attr, AttrList, Body, Constant, Family, Flags, Head, Header, Inst, Intrinsic, MemoryEffects, Name, Op,
    Symbol, Type, Value,
};
use swell_pass::Context;

use crate::utils::fold::Format;

/// The functions that are an intrinsic, with their number of arguments.
const INTRINSICS: [(&str, Intrinsic, usize); 17] = [
    ("fabs", Intrinsic::Fabs, 1),
    ("floor", Intrinsic::Floor, 1),
    ("ceil", Intrinsic::Ceil, 1),
    ("trunc", Intrinsic::Trunc, 1),
    ("rint", Intrinsic::Rint, 1),
    ("round", Intrinsic::Round, 1),
    ("copysign", Intrinsic::Copysign, 2),
    ("fmin", Intrinsic::Minnum, 2),
    ("fmax", Intrinsic::Maxnum, 2),
    ("fma", Intrinsic::Fma, 3),
    ("mad", Intrinsic::Fmuladd, 3),
    ("sqrt", Intrinsic::Sqrt, 1),
    ("exp", Intrinsic::Exp, 1),
    ("exp2", Intrinsic::Exp2, 1),
    ("log", Intrinsic::Log, 1),
    ("log2", Intrinsic::Log2, 1),
    ("log10", Intrinsic::Log10, 1),
];

const NATIVE: [&str; 12] =
    ["cos", "exp", "exp10", "exp2", "log", "log10", "log2", "powr", "rsqrt", "sin", "sqrt", "tan"];

/// Each call of a function with a mangled name that gives floats: the call, the plain name and the
/// mangled parameters.
fn calls(body: &Body, cx: &Context) -> Vec<(Inst, String, String)> {
    if !body.has(Family::Call) || cx.header.has(Attr::STRICT_FP) {
        return Vec::new();
    }
    let parts = |call: Inst| {
        let mangled =
            body.direct_callee(call).filter(|_| body.ty(call).scalar().is_float())?.strip_prefix("_Z")?;
        let (length, rest) = mangled.split_at(mangled.find(|c: char| !c.is_ascii_digit())?);
        let (name, params) = rest.split_at_checked(length.parse().ok()?)?;
        let is_builtin = !body.call_has(call, Attr::NO_BUILTIN, cx.symbols);
        is_builtin.then(|| (call, name.to_owned(), params.to_owned()))
    };
    body.all_insts().filter_map(parts).collect()
}

pub fn simplify(body: &mut Body, cx: &Context) {
    for (call, name, _) in calls(body, cx) {
        let (ty, flags, args) = (body.ty(call), body.flags(call), body.args(call).to_vec());
        if body.call_has(call, Attr::NO_INLINE, cx.symbols) || args.first().is_none_or(|&x| body.ty(x) != ty)
        {
            continue;
        }
        let exact = INTRINSICS.iter().find(|row| (row.0, row.2) == (&name, args.len()));
        // The hardware approximates these, and not for doubles.
        let is_transcendental = name.starts_with("exp") || name.starts_with("log");
        let exact =
            exact.filter(|_| !is_transcendental || flags.contains(Flags::AFN) && ty.scalar() != Type::F64);
        let result = match (exact, name.as_str(), &args[..]) {
            (Some(row), ..) if args.iter().all(|&arg| body.ty(arg) == ty) => {
                let new =
                    body.before(call).inst(Head::new(Op::Intrinsic(row.1), ty).with_flags(flags), &args);
                body.set_attachments(new, body.attachments(call).filtered(|kind, _| kind == "fpmath"));
                Some(new.into())
            }
            (_, "pow" | "pown", &[x, y]) => power(body, call, x, y),
            _ => None,
        };
        if let Some(result) = result {
            body.replace(call, result);
        }
    }
}

/// `x` to a small whole power. Beyond the square, the products round more often than `pow` may.
fn power(body: &mut Body, call: Inst, x: Value, y: Value) -> Option<Value> {
    let (ty, flags, bits) = (body.ty(call), body.flags(call), body.splat_bits(y)?);
    let exponent = match body.ty(y).scalar() {
        Type::I32 => f64::from(bits as i32),
        float => Format::of(Some(float).filter(|float| float.is_float())?).decode(bits),
    };
    let limit = if flags.contains(Flags::AFN) { -12.0..=12.0 } else { -1.0..=2.0 };
    if exponent.fract() != 0.0 || !limit.contains(&exponent) {
        return None;
    }
    let one = body.constant(Constant::from_bits(ty, Format::of(ty).encode(1.0)));
    let mut build = body.before(call);
    let count = exponent.abs() as u32;
    let mut result = if count == 0 { one } else { x };
    for bit in (0..count.max(1).ilog2()).rev() {
        result = build.flagged(Op::FMul, flags, ty, &[result, result]);
        if count >> bit & 1 != 0 {
            result = build.flagged(Op::FMul, flags, ty, &[result, x]);
        }
    }
    Some(if exponent < 0.0 { build.flagged(Op::FDiv, flags, ty, &[one, result]) } else { result })
}

/// The parameters name the functions to replace, or are `all`. With `prelink`, a native function that
/// the module lacks is declared.
pub fn use_native(body: &mut Body, cx: &Context) {
    if cx.params.iter().next().is_none() {
        return;
    }
    for (call, name, params) in calls(body, cx) {
        let is_chosen = cx.params.iter().any(|param| param == "all" || param == name);
        if !is_chosen || !NATIVE.contains(&name.as_str()) || body.ty(call).scalar() != Type::F32 {
            continue;
        }
        let native = Name::new(&format!("_Z{}native_{name}{params}", "native_".len() + name.len()));
        if cx.symbols.function(&native).is_none() {
            let Some(original) = body.callee_header(call, cx.symbols).filter(|_| cx.params.has("prelink"))
            else {
                continue;
            };
            let mut attrs = AttrList::default();
            (attrs.function.flags, attrs.function.memory) =
                (Attr::NO_UNWIND | Attr::WILL_RETURN, MemoryEffects::empty());
            cx.declare(Header {
                symbol: Symbol { name: native.clone(), ..Symbol::default() },
                attrs,
                ..original.clone()
            });
        }
        let callee = body.constant(Constant::global(native, 0));
        body.set_operand(call, body.args(call).len(), callee);
    }
}
