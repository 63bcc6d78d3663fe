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

/// Arguments at which a function's value is exact, with that value. Each zero gives a zero of its own sign
/// in the first row.
const EXACT_VALUES: [(&[&str], f64, f64); 5] = [
    (
        &[
            "asin", "asinh", "asinpi", "atan", "atanh", "atanpi", "cbrt", "erf", "expm1", "log1p", "sin",
            "sinh", "sinpi", "tan", "tanh", "tanpi",
        ],
        0.0,
        0.0,
    ),
    (&["cos", "cosh", "cospi", "erfc", "exp", "exp10", "exp2"], 0.0, 1.0),
    (&["acos", "acosh", "acospi", "log", "log10", "log2"], 1.0, 0.0),
    (&["cbrt", "rsqrt", "tgamma"], 1.0, 1.0),
    (&["log2", "tgamma"], 2.0, 1.0),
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
            (_, "pow" | "pown", &[x, y]) => {
                whole_power(body, call, x, y).or_else(|| other_power(body, call, x, y, false))
            }
            // It gives NaN for a negative base, and for some zeros and infinities.
            (_, "powr", &[x, y]) if flags.contains(Flags::NNAN | Flags::NSZ) => {
                whole_power(body, call, x, y).or_else(|| other_power(body, call, x, y, true))
            }
            (_, "rootn", &[x, n]) => root(body, call, x, n),
            (_, "ldexp", &[x, n]) if body.ty(n) == ty.with_scalar(Type::I32) => {
                Some(body.before(call).flagged(Op::Intrinsic(Intrinsic::Ldexp), flags, ty, &[x, n]))
            }
            (_, name, &[x]) => exact_value(body, name, x),
            _ => None,
        };
        if let Some(result) = result {
            body.replace(call, result);
        }
    }
}

fn number(body: &mut Body, ty: Type, value: f64) -> Value {
    body.constant(Constant::from_bits(ty, Format::of(ty).encode(value)))
}

fn exact_value(body: &mut Body, name: &str, x: Value) -> Option<Value> {
    let argument = Format::of(body.ty(x)).decode(body.splat_bits(x)?);
    let &(_, _, value) = EXACT_VALUES.iter().find(|row| row.1 == argument && row.0.contains(&name))?;
    Some(if value == argument { x } else { number(body, body.ty(x), value) })
}

fn root(body: &mut Body, call: Inst, x: Value, n: Value) -> Option<Value> {
    let (ty, flags, n) = (body.ty(call), body.flags(call), body.splat_bits(n)? as i32);
    let (zero, one) = (number(body, ty, 0.0), number(body, ty, 1.0));
    let mut build = body.before(call);
    let root = match n.unsigned_abs() {
        1 => x,
        // The root of -0 is +0.
        2 => {
            let root = build.flagged(Op::Intrinsic(Intrinsic::Sqrt), flags, ty, &[x]);
            build.flagged(Op::FAdd, flags, ty, &[root, zero])
        }
        _ => return None,
    };
    Some(if n < 0 { build.flagged(Op::FDiv, flags, ty, &[one, root]) } else { root })
}

/// A square root, or where approximations are allowed `exp2(y * log2(x))`.
fn other_power(body: &mut Body, call: Inst, x: Value, y: Value, is_positive: bool) -> Option<Value> {
    let (ty, flags) = (body.ty(call), body.flags(call));
    let value = |body: &Body, operand| Some(Format::of(ty).decode(body.splat_bits(operand)?));
    if body.ty(y) != ty || !flags.contains(Flags::NINF) {
        return None;
    }
    if let Some(half) = value(body, y).filter(|exponent| exponent.abs() == 0.5) {
        let degree = body.int(Type::I32, if half > 0.0 { 2 } else { -2 });
        return root(body, call, x, degree);
    }
    // `pow(0, 0)` is 1 and a negative base may have a whole exponent, but the formula gives NaN for both.
    let is_positive = is_positive || value(body, x).is_some_and(|base| base > 0.0);
    if !is_positive || !flags.contains(Flags::AFN | Flags::NNAN) || ty.scalar() != Type::F32 {
        return None;
    }
    // The logarithm of zero is infinite.
    let (flags, mut build) = (flags - Flags::NINF, body.before(call));
    let logarithm = build.flagged(Op::Intrinsic(Intrinsic::Log2), flags, ty, &[x]);
    let exponent = build.flagged(Op::FMul, flags, ty, &[y, logarithm]);
    Some(build.flagged(Op::Intrinsic(Intrinsic::Exp2), flags, ty, &[exponent]))
}
/// `x` to a small whole power. Beyond the square, the products round more often than `pow` may.
fn whole_power(body: &mut Body, call: Inst, x: Value, y: Value) -> Option<Value> {
    let (ty, flags, bits) = (body.ty(call), body.flags(call), body.splat_bits(y)?);
    let exponent = match body.ty(y).scalar() {
        Type::I32 => f64::from(bits as i32),
        float => Format::of(Some(float).filter(|float| float.is_float())?).decode(bits),
    };
    let limit = if flags.contains(Flags::AFN) { -12.0..=12.0 } else { -1.0..=2.0 };
    if exponent.fract() != 0.0 || !limit.contains(&exponent) {
        return None;
    }
    let one = number(body, ty, 1.0);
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
