//! Random expressions. Poison is made only where a `select` then discards it.

use super::types::{I32, Type};
use super::{Feature, Generator, INPUT_BYTES};

pub const INT_PREDICATES: [&str; 10] = ["eq", "ne", "ugt", "uge", "ult", "ule", "sgt", "sge", "slt", "sle"];
const FLOAT_PREDICATES: [&str; 14] =
    ["oeq", "ogt", "oge", "olt", "ole", "one", "ord", "uno", "ueq", "ugt", "uge", "ult", "ule", "une"];

impl Generator<'_> {
    /// A value of type `ty`, from uniform variables alone if `uniform`.
    pub fn value(&mut self, ty: Type, uniform: bool, depth: u32) -> String {
        let seed = self.random.u64(..);
        let computed = if depth > 0 && !self.one_in(5) {
            self.site(|g| g.operation(ty, uniform, depth - 1))
        } else {
            None
        };
        computed.unwrap_or_else(|| self.seeded(seed, |g| g.leaf(ty, uniform)))
    }

    fn leaf(&mut self, ty: Type, uniform: bool) -> String {
        let constant = ty.constant(&mut self.random);
        let wants_same_type = !self.one_in(4);
        let mut choices: Vec<_> =
            self.variables.iter().copied().filter(|variable| variable.is_uniform || !uniform).collect();
        if wants_same_type && choices.iter().any(|variable| variable.ty == ty) {
            choices.retain(|variable| variable.ty == ty);
        }
        if choices.is_empty() || self.one_in(8) {
            return self
                .site(|g| g.convert(I32, if uniform { "%u" } else { "%t" }.into(), ty))
                .unwrap_or(constant);
        }
        let variable = self.pick(&choices);
        self.site(|g| g.convert(variable.ty, g.f.values[variable.index].clone(), ty)).unwrap_or(constant)
    }

    /// A second operand, which is often a constant.
    fn operand(&mut self, ty: Type, uniform: bool, depth: u32) -> String {
        let uniform = uniform || self.one_in(4);
        if self.one_in(3) { ty.constant(&mut self.random) } else { self.value(ty, uniform, depth) }
    }

    pub fn binary(&mut self, op: &str, ty: Type, a: &str, b: &str) -> String {
        self.f.pure(format!("{op} {ty} {a}, {b}"))
    }

    pub fn select(&mut self, condition_type: Type, condition: &str, ty: Type, a: &str, b: &str) -> String {
        self.f.pure(format!("select {} {condition}, {ty} {a}, {ty} {b}", condition_type.with_bits(1)))
    }

    fn intrinsic(&mut self, name: &str, ty: Type, args: &[&str]) -> String {
        let args: Vec<String> = args
            .iter()
            .map(|arg| if arg.starts_with("i1 ") { arg.to_string() } else { format!("{ty} {arg}") })
            .collect();
        self.f.pure(format!("call {ty} @llvm.{name}.{}({})", ty.suffix(), args.join(", ")))
    }

    /// An `i32` below `limit`.
    pub fn below(&mut self, limit: u32, uniform: bool) -> String {
        let value = self.value(I32, uniform, 1);
        if limit.is_power_of_two() {
            self.binary("and", I32, &value, &(limit - 1).to_string())
        } else {
            self.binary("urem", I32, &value, &limit.to_string())
        }
    }

    /// Loads from the input, at a place that depends on `index`.
    pub fn input(&mut self, ty: Type, index: &str) -> String {
        let loaded =
            if ty.fills_bytes() { ty } else { ty.with_bits(ty.element_bits().next_power_of_two().max(8)) };
        let align = self.pick(&[1, 2, 4, 4, 4, 8, 16, 16]);
        let (index, offset) =
            (self.binary("and", I32, index, "31"), self.random.u32(..INPUT_BYTES / 4 / align) * align);
        let address =
            self.f.pure(format!("getelementptr inbounds [{align} x i8], ptr addrspace(1) %in, i32 {index}"));
        let address =
            self.f.pure(format!("getelementptr inbounds i8, ptr addrspace(1) {address}, i32 {offset}"));
        let value = self.load(loaded, &format!("ptr addrspace(1) {address}, align {align}"));
        self.convert(loaded, value, ty)
    }

    pub fn load(&mut self, ty: Type, place: &str) -> String {
        let value = self.f.pure(format!("load {ty}, {place}"));
        self.without_nan(ty, value)
    }

    /// The sign and payload of a NaN are not defined, and a signalling one is treated specially.
    pub fn without_nan(&mut self, ty: Type, value: String) -> String {
        if !ty.is_float() {
            return value;
        }
        let is_nan = self.binary("fcmp uno", ty, &value, &value);
        self.select(ty, &is_nan, ty, &ty.splat(3), &value)
    }

    /// A value's bits as integers.
    pub fn bits_of(&mut self, ty: Type, value: String) -> String {
        let value = self.without_nan(ty, value);
        if ty.is_float() { self.f.pure(format!("bitcast {ty} {value} to {}", ty.as_int())) } else { value }
    }

    /// Between integers, or between floats of different widths.
    pub fn resize(&mut self, from: Type, value: String, to: Type) -> String {
        let extension = self.pick(&["zext", "sext"]);
        let ops = if from.is_float() { ["fptrunc", "fpext"] } else { ["trunc", extension] };
        if from == to {
            value
        } else {
            self.f.pure(format!("{} {from} {value} to {to}", ops[usize::from(to.bits() > from.bits())]))
        }
    }

    pub fn convert(&mut self, from: Type, value: String, to: Type) -> String {
        if from == to {
            return value;
        }
        if from.bits() == to.bits() && self.random.bool() {
            let value = self.without_nan(from, value);
            let value = self.f.pure(format!("bitcast {from} {value} to {to}"));
            return self.without_nan(to, value);
        }
        if from.lanes != to.lanes {
            let value = self.reshape(from, value, to.lanes);
            return self.convert(from.with_lanes(to.lanes), value, to);
        }
        let sign = self.pick(&["s", "u"]);
        match (from.is_float(), to.is_float()) {
            (false, true) => self.f.pure(format!("{sign}itofp {from} {value} to {to}")),
            (true, false) if to.element_bits() >= 8 && self.random.bool() => {
                let size = self.intrinsic("fabs", from, &[&value]);
                let fits = self.binary(
                    "fcmp olt",
                    from,
                    &size,
                    &from.splat(if to.element_bits() >= 24 { 32768 } else { 128 }),
                );
                let whole = self
                    .f
                    .pure(format!("fpto{sign}i {from} {} to {to}", if sign == "s" { &value } else { &size }));
                self.select(to, &fits, to, &whole, &to.splat(1))
            }
            (true, false) => self.f.pure(format!(
                "call {to} @llvm.fpto{sign}i.sat.{}.{}({from} {value})",
                to.suffix(),
                from.suffix()
            )),
            (true, true) if from.bits() == to.bits() => {
                let single = Type { scalar: super::types::FLOATS[0], ..from };
                let value = self.resize(from, value, single);
                self.resize(single, value, to)
            }
            _ => self.resize(from, value, to),
        }
    }

    fn reshape(&mut self, from: Type, value: String, lanes: u32) -> String {
        let to = from.with_lanes(lanes);
        if lanes == 1 {
            return self
                .f
                .pure(format!("extractelement {from} {value}, i32 {}", self.random.u32(..from.lanes)));
        }
        if from.lanes == 1 {
            return self.f.pure(format!(
                "insertelement {to} {}, {from} {value}, i32 {}",
                to.constant(&mut self.random),
                self.random.u32(..lanes)
            ));
        }
        let other = from.constant(&mut self.random);
        self.shuffle(from, &value, &other, lanes)
    }

    fn shuffle(&mut self, ty: Type, a: &str, b: &str, lanes: u32) -> String {
        let picks: Vec<String> =
            (0..lanes).map(|_| format!("i32 {}", self.random.u32(..2 * ty.lanes))).collect();
        self.f.pure(format!("shufflevector {ty} {a}, {ty} {b}, <{lanes} x i32> <{}>", picks.join(", ")))
    }

    fn operation(&mut self, ty: Type, uniform: bool, depth: u32) -> String {
        match self.random.u32(..20) {
            0 | 1 => {
                let condition_type = if self.random.bool() { ty } else { I32 };
                let condition = self.value(condition_type.with_bits(1), uniform, depth + 1);
                let (a, b) = (self.value(ty, uniform, depth), self.operand(ty, uniform, depth));
                self.select(condition_type, &condition, ty, &a, &b)
            }
            2 | 3 => {
                let from = self.any_type();
                let value = self.value(from, uniform, depth + 1);
                self.convert(from, value, ty)
            }
            4 => {
                let index = self.value(I32, uniform, depth);
                self.input(ty, &index)
            }
            5 | 6 if self.allows(Feature::Vectors) && ty.element_bits() <= 64 => {
                self.vector_operation(ty, uniform, depth)
            }
            7..17 if ty.element_bits() == 1 => {
                let compared = self.scalar().with_lanes(ty.lanes);
                let (a, b) = (self.value(compared, uniform, depth), self.operand(compared, uniform, depth));
                let op = if compared.is_float() {
                    format!("fcmp {}", self.pick(&FLOAT_PREDICATES))
                } else {
                    format!("icmp {}", self.pick(&INT_PREDICATES))
                };
                self.binary(&op, compared, &a, &b)
            }
            _ => {
                let (a, b) = (self.value(ty, uniform, depth), self.operand(ty, uniform, depth));
                let (a, b) = if self.one_in(6) { (b, a) } else { (a, b) };
                if ty.is_float() {
                    self.float_operation(ty, a, b, uniform)
                } else {
                    self.integer_operation(ty, &a, &b, uniform)
                }
            }
        }
    }

    fn vector_operation(&mut self, ty: Type, uniform: bool, depth: u32) -> String {
        let vector = if ty.lanes > 1 { ty } else { ty.with_lanes(self.pick(&[2, 3, 4, 8, 16])) };
        let (a, index_is_uniform) = (self.value(vector, uniform, depth + 1), uniform || self.random.bool());
        let index = if self.random.bool() {
            self.below(vector.lanes, index_is_uniform)
        } else {
            self.random.u32(..vector.lanes).to_string()
        };
        match (ty.lanes, self.random.bool()) {
            (1, true) if !ty.is_float() => {
                let name = self.pick(&["add", "mul", "and", "or", "xor", "smax", "umin"]);
                self.f.pure(format!("call {ty} @llvm.vector.reduce.{name}.{}({vector} {a})", vector.suffix()))
            }
            (1, _) => self.f.pure(format!("extractelement {vector} {a}, i32 {index}")),
            (_, true) => {
                let b = self.value(ty, uniform, depth);
                self.shuffle(ty, &a, &b, ty.lanes)
            }
            (_, false) => {
                let element = self.value(ty.element(), uniform, depth);
                self.f.pure(format!("insertelement {ty} {a}, {} {element}, i32 {index}", ty.element()))
            }
        }
    }

    fn float_operation(&mut self, ty: Type, a: String, b: String, uniform: bool) -> String {
        match self.random.u32(..12) {
            0 | 1 => {
                let c = self.operand(ty, uniform, 0);
                self.intrinsic("fma", ty, &[&a, &b, &c])
            }
            2 => self.f.pure(format!("fneg {ty} {a}")),
            3 | 4 => {
                let name = self.pick(&[
                    "fabs",
                    "fabs",
                    "sqrt",
                    "floor",
                    "ceil",
                    "trunc",
                    "rint",
                    "round",
                    "canonicalize",
                ]);
                self.intrinsic(name, ty, &[&a])
            }
            5 => {
                // Which zero is the lesser is left open, so the sum makes both +0.
                let name = self.pick(&["minnum", "maxnum", "minimum", "maximum"]);
                let value = self.intrinsic(name, ty, &[&a, &b]);
                self.binary("fadd", ty, &value, &ty.splat(0))
            }
            6 => {
                let b = self.without_nan(ty, b);
                self.intrinsic("copysign", ty, &[&a, &b])
            }
            _ => {
                let op = self.pick(&["fadd", "fadd", "fsub", "fmul", "fmul", "fdiv"]);
                self.binary(op, ty, &a, &b)
            }
        }
    }

    fn integer_operation(&mut self, ty: Type, a: &str, b: &str, uniform: bool) -> String {
        let bits = ty.element_bits();
        match self.random.u32(..if bits == 1 { 9 } else { 24 }) {
            0..9 => {
                let op = self.pick(&["add", "add", "sub", "mul", "and", "and", "or", "xor"]);
                self.binary(op, ty, a, b)
            }
            9..13 => {
                let op = self.pick(&["shl", "lshr", "ashr"]);
                let count = match self.random.bool() {
                    true => ty.splat(self.random.u32(..bits).into()),
                    false => self.binary("and", ty, b, &ty.splat((1 << bits.ilog2()) - 1)),
                };
                self.binary(op, ty, a, &count)
            }
            13 | 14 => self.division(ty, a, b),
            15..18 => {
                let name = self
                    .pick(&["smin", "smax", "umin", "umax", "uadd.sat", "usub.sat", "sadd.sat", "ssub.sat"]);
                self.intrinsic(name, ty, &[a, b])
            }
            18 | 19 => match self.pick(&["ctpop", "bitreverse", "bswap", "abs", "ctlz", "cttz"]) {
                "bswap" if !bits.is_multiple_of(16) => self.binary("xor", ty, a, &ty.splat(-1)),
                name @ ("abs" | "ctlz" | "cttz") => self.intrinsic(name, ty, &[a, "i1 false"]),
                name => self.intrinsic(name, ty, &[a]),
            },
            20 => {
                let (name, count, second) =
                    (self.pick(&["fshl", "fshr"]), self.operand(ty, uniform, 0), self.pick(&[a, b]));
                self.intrinsic(name, ty, &[a, second, &count])
            }
            _ => self.checked_operation(ty, a, b),
        }
    }

    fn division(&mut self, ty: Type, a: &str, b: &str) -> String {
        let op = self.pick(&["udiv", "urem", "sdiv", "srem"]);
        let divisor = if self.random.bool() {
            let (size, sign) =
                (self.random.i128(2..1 << (ty.element_bits() - 1).min(10)), self.pick(&[1, 1, -1]));
            ty.splat(size * sign)
        } else {
            // Neither 0 nor -1.
            let next = self.binary("add", ty, b, &ty.splat(1));
            let is_safe = self.binary("icmp ugt", ty, &next, &ty.splat(1));
            self.select(ty, &is_safe, ty, b, &ty.splat(3))
        };
        self.binary(op, ty, a, &divisor)
    }

    /// An operation with a flag, and something else where the flag's promise would be broken.
    fn checked_operation(&mut self, ty: Type, a: &str, b: &str) -> String {
        let (op, sign, pair) = (
            self.pick(&["add", "sub", "mul"]),
            self.pick(&["s", "u"]),
            format!("{{ {ty}, {} }}", ty.with_bits(1)),
        );
        let both = self
            .f
            .pure(format!("call {pair} @llvm.{sign}{op}.with.overflow.{}({ty} {a}, {ty} {b})", ty.suffix()));
        let overflows = self.f.pure(format!("extractvalue {pair} {both}, 1"));
        let value = if self.random.bool() {
            self.f.pure(format!("extractvalue {pair} {both}, 0"))
        } else {
            self.binary(&format!("{op} n{sign}w"), ty, a, b)
        };
        self.select(ty, &overflows, ty, a, &value)
    }
}
