//! Each operation's code gives on the emulator what the IR gives on the interpreter.
//!
//! The optimizer is off. Operands are edge and random values, in VGPRs, in SGPRs and as constants.

use std::fmt::Write;

use swell_driver::{Level, Options, Session, Source};
use swell_emu::{Arg, Array, Launch};
use swell_isa::Target;

/// Each operand and result has this many bytes to itself.
const SLOT: usize = 32;
const ROWS: usize = 64;

/// Steps are separated by `;`, and the last one gives the result. `T` is the type, `B` an `i1` of its shape.
/// `%a`, `%b` and `%c` are anything, `%s` is a valid shift amount, and `%d` a valid divisor.
#[rustfmt::skip]
const INTEGER: &[&str] = &[
    "add T %a, %b", "sub T %a, %b", "mul T %a, %b", "and T %a, %b", "or T %a, %b", "xor T %a, %b",
    "shl T %a, %s", "lshr T %a, %s", "ashr T %a, %s",
    "udiv T %a, %d", "urem T %a, %d", "sdiv T %a, %d", "srem T %a, %d",
    "%x = icmp ult T %a, %b; select B %x, T %b, T %c", "%x = icmp sge T %a, %b; sext B %x to T",
    "%x = icmp eq T %a, %b; zext B %x to T", "%x = mul T %a, %b; add T %x, %c",
    "%x = xor T %a, %b; %y = and T %x, %c; xor T %y, %b", "%x = shl T %a, %s; ashr T %x, %s",
    "call T @llvm.smin(T %a, T %b)", "call T @llvm.umax(T %a, T %b)", "call T @llvm.abs(T %a, i1 false)",
    "call T @llvm.ctpop(T %a)", "call T @llvm.ctlz(T %a, i1 false)", "call T @llvm.cttz(T %a, i1 false)",
    "call T @llvm.bitreverse(T %a)", "call T @llvm.fshl(T %a, T %b, T %c)", "call T @llvm.fshr(T %a, T %b, T %c)",
    "call T @llvm.fshl(T %a, T %a, T %s)", "call T @llvm.uadd.sat(T %a, T %b)", "call T @llvm.usub.sat(T %a, T %b)",
    "call T @llvm.sadd.sat(T %a, T %b)", "call T @llvm.ssub.sat(T %a, T %b)",
    "%x = call {T, B} @llvm.smul.with.overflow(T %a, T %b); %y = extractvalue {T, B} %x, 1; zext B %y to T",
    "%x = call {T, B} @llvm.umul.with.overflow(T %a, T %b); %y = extractvalue {T, B} %x, 1; zext B %y to T",
];

#[rustfmt::skip]
const FLOAT: &[&str] = &[
    "fadd T %a, %b", "fsub T %a, %b", "fmul T %a, %b", "fdiv T %a, %b", "frem T %a, %b",
    "%x = fneg T %a; %y = call T @llvm.fabs(T %b); fsub T %x, %y",
    "%x = fcmp ole T %a, %b; %y = fneg T %c; select B %x, T %y, T %a",
    "%x = fcmp ueq T %a, %b; uitofp B %x to T", "call T @llvm.sqrt(T %a)", "call T @llvm.floor(T %a)",
    "call T @llvm.round(T %a)", "call T @llvm.rint(T %a)", "call T @llvm.copysign(T %a, T %b)",
    "call T @llvm.minimum(T %a, T %b)", "call T @llvm.maximum(T %a, T %b)",
];

#[derive(Clone, Copy, Debug)]
enum Operands {
    Divergent,
    Uniform,
}

struct Kernel<'a> {
    /// The type of the operands, and of the result.
    ty: &'a str,
    result: &'a str,
    /// Defines more operands.
    prelude: String,
    operations: Vec<String>,
    attributes: &'a str,
}

fn split_vector(ty: &str) -> (Option<&str>, &str) {
    ty.trim_matches(['<', '>']).split_once(" x ").map_or((None, ty), |(lanes, scalar)| (Some(lanes), scalar))
}

fn bits(ty: &str) -> u32 {
    match split_vector(ty).1 {
        "half" | "bfloat" => 16,
        "float" => 32,
        "double" => 64,
        int => int[1..].parse().unwrap(),
    }
}

fn constant(ty: &str, value: impl std::fmt::Display) -> String {
    split_vector(ty).0.map_or(value.to_string(), |_| format!("splat ({} {value})", split_vector(ty).1))
}

impl Kernel<'_> {
    fn text(&self, operands: Operands) -> String {
        let id = if let Operands::Uniform = operands { "workgroup" } else { "workitem" };
        let mut text = format!(
            "define amdgpu_kernel void @k(ptr addrspace(4) %in, ptr addrspace(1) %out) {} {{\n%id = call i32 @llvm.amdgcn.{id}.id.x()\n",
            self.attributes
        );
        for (index, name) in ["a", "b", "c"].iter().enumerate() {
            _ = writeln!(
                text,
                "%p{name} = getelementptr [3 x [{SLOT} x i8]], ptr addrspace(4) %in, i32 %id, i32 {index}"
            );
            _ = writeln!(text, "%{name} = load T, ptr addrspace(4) %p{name}, align 16");
        }
        text += &self.prelude;
        let (count, result) = (self.operations.len(), self.result);
        for (n, operation) in self.operations.iter().enumerate() {
            let operation = operation.replace("%x", &format!("%x{n}")).replace("%y", &format!("%y{n}"));
            let (steps, last) = operation.rsplit_once(';').unwrap_or(("", &operation));
            _ = writeln!(text, "{}\n%r{n} = {last}", steps.replace(';', "\n"));
            // Which NaN an operation gives is unspecified.
            _ = match split_vector(result).1.starts_with('i') {
                true => writeln!(text, "%v{n} = freeze {result} %r{n}"),
                false => writeln!(
                    text,
                    "%n{n} = fcmp uno {result} %r{n}, %r{n}\n%v{n} = select B %n{n}, {result} {}, {result} %r{n}",
                    constant(result, "7.0")
                ),
            };
            _ = writeln!(
                text,
                "%o{n} = getelementptr [{count} x [{SLOT} x i8]], ptr addrspace(1) %out, i32 %id, i32 {n}"
            );
            _ = writeln!(text, "store {result} %v{n}, ptr addrspace(1) %o{n}, align 16");
        }
        let mask = split_vector(self.ty).0.map_or("i1".into(), |lanes| format!("<{lanes} x i1>"));
        text.replace('T', self.ty).replace('B', &mask) + "ret void\n}\n"
    }

    /// Random bits, of which runs at either end are often all set or all clear.
    fn inputs(&self) -> Vec<u8> {
        let (mut rng, bytes) =
            (fastrand::Rng::with_seed(bits(self.ty).into()), bits(self.ty).div_ceil(8).next_power_of_two());
        let element = |_| {
            let (width, run) = (bits(self.ty).min(128), rng.u32(0..bits(self.ty).min(128)));
            let noise = rng.u128(..) >> (128 - width);
            let infinity =
                !(!0 >> 1 >> (128 - width)) ^ !0 << (width - [5, 8, 11][rng.usize(0..3)].min(width - 1) - 1);
            let choices = [
                noise,
                noise >> run,
                noise << run,
                !(noise >> run),
                1 << run,
                (1 << run) - 1,
                1 << (width - 1),
                infinity,
                0,
                !0,
            ];
            let value = choices[rng.usize(0..choices.len())] & !0 >> (128 - width);
            value.to_le_bytes().into_iter().cycle().take(bytes as usize)
        };
        (0..ROWS * 3 * SLOT / bytes as usize).flat_map(element).collect()
    }

    fn check(&self, gpu: &str) {
        let (inputs, row) = (self.inputs(), SLOT * self.operations.len());
        let buffer = |bytes| Arg::Buffer { contents: Array::of_bytes(bytes), expected: None };
        for (operands, groups) in [(Operands::Divergent, 1), (Operands::Uniform, ROWS as u32)] {
            let (text, args) =
                (self.text(operands), vec![buffer(inputs.clone()), buffer(vec![0; ROWS * row])]);
            let launch = Launch {
                kernel: "k".into(),
                grid: [groups, 1, 1],
                block: [ROWS as u32 / groups, 1, 1],
                args,
                ..Launch::default()
            };
            let mut options = Options::default();
            (options.gpu, options.level, options.threads) = (Some(gpu.into()), Level::O0, 1);
            options.verify = true;
            let mut session = Session::new(options).unwrap();
            session.set_sources([Source::new("k.ll", text.clone())]);
            let code = session.compile().unwrap_or_else(|error| panic!("{error}")).output;
            let (module, running) = (swell_reader::parse(&text).unwrap(), swell_emu::Options::default());
            let [expected, actual] = [
                swell_emu::interpret(&module, Target::from_name(gpu).unwrap(), &launch, &running),
                swell_emu::emulate(&code, &launch, &running),
            ]
            .map(|outcome| {
                outcome.unwrap_or_else(|fault| panic!("{}: {fault}", self.ty)).buffers.remove(1).unwrap()
            });
            for (index, (expected, actual)) in expected.chunks(SLOT).zip(actual.chunks(SLOT)).enumerate() {
                let (operation, given) = (
                    &self.operations[index % self.operations.len()],
                    &inputs[index * SLOT / row * 3 * SLOT..][..3 * SLOT],
                );
                let given: Vec<&[u8]> = given.chunks(SLOT).map(|slot| &slot[..16]).collect();
                assert!(
                    expected == actual,
                    "{gpu}, {operands:?} {}: {operation}\nof {given:02x?}\nis {expected:02x?}\nnot {actual:02x?}",
                    self.ty
                );
            }
        }
    }
}

fn kernel<'a>(
    ty: &'a str,
    result: &'a str,
    operations: impl IntoIterator<Item = impl ToString>,
) -> Kernel<'a> {
    Kernel {
        ty,
        result,
        prelude: String::new(),
        operations: operations.into_iter().map(|it| it.to_string()).collect(),
        attributes: "",
    }
}

fn check_integers(gpu: &str, ty: &str) {
    let k = |value: i64| constant(ty, value);
    let prelude = format!(
        "%s = urem T %c, {}\n%b1 = add T %b, {}\n%bad = icmp ule T %b1, {}\n%d = select B %bad, T {}, T %b\n",
        k(bits(ty).into()),
        k(1),
        k(1),
        k(3)
    );
    Kernel { prelude, ..kernel(ty, ty, INTEGER) }.check(gpu);
}

#[test]
fn integers_of_every_width() {
    for ty in [
        "i7",
        "i8",
        "i16",
        "i24",
        "i32",
        "i33",
        "i64",
        "i128",
        "<2 x i16>",
        "<3 x i16>",
        "<4 x i8>",
        "<2 x i64>",
    ] {
        check_integers("gfx1100", ty);
    }
}

#[test]
fn integers_with_constant_operands() {
    for ty in ["i16", "i32", "i64"] {
        let divisors = [3, 7, 8, 10, 14, 641, -1 << (bits(ty) - 1), -5, i64::MAX >> (64 - bits(ty))];
        let divisions = ["udiv", "urem", "sdiv", "srem", "mul"]
            .iter()
            .flat_map(|op| divisors.map(|divisor| format!("{op} T %a, {divisor}")));
        let amounts = [1, 8, bits(ty) / 2, bits(ty) - 3];
        let shifts = ["shl T %a,", "lshr T %a,", "ashr T %a,"]
            .iter()
            .flat_map(|op| amounts.map(|amount| format!("{op} {amount}")));
        let funnels = amounts.map(|amount| format!("call T @llvm.fshl(T %a, T %b, T {amount})"));
        let rotations = amounts.map(|amount| {
            format!("%x = shl T %a, {amount}; %y = lshr T %b, {}; or T %x, %y", bits(ty) - amount)
        });
        let small = ["udiv", "urem"].map(|op| {
            format!(
                "%x = lshr T %a, {0}; %y = lshr T %b, {0}; %y.odd = or T %y, 1; {op} T %x, %y.odd",
                bits(ty).saturating_sub(22)
            )
        });
        kernel(ty, ty, divisions.chain(shifts).chain(funnels).chain(rotations).chain(small)).check("gfx1100");
    }
}

/// Random operands nearly always differ in their highest word.
#[test]
fn comparisons_that_a_lower_word_decides() {
    for ty in ["i64", "i96", "i128"] {
        let comparisons = (32..bits(ty)).step_by(32).flat_map(|equal| {
            ["eq", "ult", "uge", "slt", "sle", "sgt"].map(|pred| {
                // A constant amount would tell the compiler that the high words are equal.
                let differences = format!("%x.by = or T %noise, {equal}; %x = lshr T %b, %x.by");
                format!(
                    "{differences}; %y = xor T %a, %x; %y.holds = icmp {pred} T %a, %y; zext B %y.holds to T"
                )
            })
        });
        let prelude = "%noise = urem T %c, 3\n".into();
        Kernel { prelude, ..kernel(ty, ty, comparisons) }.check("gfx1100");
    }
}

#[test]
fn floats_of_every_width() {
    for ty in ["half", "bfloat", "float", "double", "<2 x half>", "<3 x half>"] {
        kernel(ty, ty, FLOAT).check("gfx1100");
    }
}

/// Operands between 2^-60 and 2^60 give no denormal, so the interpreter's mode does not matter.
#[test]
fn division_and_roots_when_denormals_are_flushed() {
    let normal = |name| {
        format!(
            "%{name}0 = bitcast T %{name} to i32\n%{name}1 = and i32 %{name}0, u0x1fffffff\n%{name}2 = add i32 %{name}1, u0x30000000\n%{name}3 = bitcast i32 %{name}2 to T\n"
        )
    };
    let operations = ["fdiv T %a3, %b3", "call T @llvm.sqrt(T %a3)"];
    let attributes = r#""denormal-fp-math-f32"="preserve-sign""#;
    Kernel { prelude: normal("a") + &normal("b"), attributes, ..kernel("float", "float", operations) }
        .check("gfx1100");
}

#[test]
fn conversions_round_once() {
    let floats = ["half", "bfloat", "float", "double"];
    for float in floats {
        for int in ["i8", "i16", "i32", "i64", "i128"] {
            kernel(int, float, ["uitofp", "sitofp"].map(|op| format!("{op} T %a to {float}")))
                .check("gfx1100");
            kernel(float, int, ["fptoui", "fptosi"].map(|op| format!("call {int} @llvm.{op}.sat(T %a)")))
                .check("gfx1100");
        }
        for narrow in floats.into_iter().filter(|narrow| bits(narrow) < bits(float)) {
            kernel(float, narrow, [format!("fptrunc T %a to {narrow}")]).check("gfx1100");
        }
    }
}

#[test]
fn other_generations() {
    for gpu in ["gfx90a", "gfx942", "gfx1030", "gfx1201"] {
        ["i16", "i64"].iter().for_each(|ty| check_integers(gpu, ty));
        ["half", "float"].iter().for_each(|ty| kernel(ty, ty, FLOAT).check(gpu));
    }
}

/// Each product lies halfway between two bfloats, so the smallest addend decides the rounding.
#[test]
fn a_fused_sum_of_bfloats_rounds_once() {
    let factors = ["1.5, T 1.0078125", "1.5, T 1.0234375", "-1.5, T 0x4330600000000000"];
    let halfway = factors.map(|factors| format!("call T @llvm.fma(T {factors}, T %a)"));
    let operations = halfway.into_iter().chain(["call T @llvm.fma(T %a, T %b, T %c)".into()]);
    kernel("bfloat", "bfloat", operations).check("gfx1100");
}

/// The quotient is as near to a tie as it can be.
#[test]
fn a_divisor_of_all_ones_rounds_up() {
    let divisor = "%x = call T @llvm.copysign(T 0x3FFFFFFFFFFFFFFF, T %a)";
    let operations = ["1.0", "-4.0", "%b"].map(|top| format!("{divisor}; fdiv T {top}, %x"));
    kernel("double", "double", operations).check("gfx1100");
}
