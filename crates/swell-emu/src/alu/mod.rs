//! What the arithmetic instructions compute, apart from where their operands live.
//!
//! A mnemonic is an operation and its types: `v_mad_i32_i24` is `mad`, giving `i32` from `i24`.
//! Integer operations see their sources extended to `i64`, and float operations see `f64`, so one
//! row serves every width, the packed forms, the scalar unit and the IR's intrinsics.

mod floats;
mod integers;
pub(crate) mod whole;

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use crate::float::{self, Format, Rounding};

pub(crate) const MAX_LANES: usize = 64;

/// The indices of the set bits, from the lowest.
#[inline]
pub(crate) fn lanes_of(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize % MAX_LANES);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

/// A mask of the low `bits` bits, for up to 64.
#[inline]
pub(crate) fn low_bits(bits: u32) -> u64 {
    u64::MAX.checked_shr(64 - bits).unwrap_or(0)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Type {
    Unsigned(u32),
    Signed(u32),
    Float(Format),
}

impl Type {
    pub fn parse(token: &str) -> Option<Type> {
        let width = |digits: &str| digits.parse().ok();
        match (token, token.split_at_checked(1)?) {
            ("f16", _) => Some(Type::Float(float::F16)),
            ("bf16", _) => Some(Type::Float(float::BF16)),
            ("f32", _) => Some(Type::Float(float::F32)),
            ("f64", _) => Some(Type::Float(float::F64)),
            (_, ("b" | "u", digits)) => width(digits).map(Type::Unsigned),
            (_, ("i", digits)) => width(digits).map(Type::Signed),
            _ => None,
        }
    }

    #[inline]
    pub fn bits(self) -> u32 {
        match self {
            Type::Unsigned(bits) | Type::Signed(bits) => bits,
            Type::Float(format) => 1 + format.exponent_bits + format.fraction_bits,
        }
    }

    #[inline]
    pub fn extend(self, bits: u64) -> i64 {
        let shift = 64 - self.bits();
        match self {
            Type::Signed(_) => (bits << shift) as i64 >> shift,
            _ => (bits << shift >> shift) as i64,
        }
    }

    /// The least and greatest integers; every `i64` for 64 bits.
    fn range(self) -> (i64, i64) {
        match self {
            _ if self.bits() == 64 => (i64::MIN, i64::MAX),
            Type::Signed(bits) => (-1 << (bits - 1), (1 << (bits - 1)) - 1),
            _ => (0, (1 << self.bits()) - 1),
        }
    }

    fn format(self) -> Format {
        if let Type::Float(format) = self { format } else { float::F64 }
    }
}

/// The mode register.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Mode(pub u32);

impl Mode {
    const ROUNDING: u32 = 0xf;
    const F32_DENORMALS: u32 = 0x30;
    const OTHER_DENORMALS: u32 = 0xc0;
    pub const DX10_CLAMP: u32 = 1 << 8;
    pub const IEEE: u32 = 1 << 9;
    pub const FP16_OVERFLOW: u32 = 1 << 23;
    /// Not a bit of the register: eight-bit floats are of CDNA 3's kind.
    pub const FNUZ: u32 = 1 << 31;
    /// Rounds to nearest and keeps denormals.
    pub const STANDARD: Mode = Mode(0xf0 | Mode::DX10_CLAMP | Mode::IEEE);

    fn for_format(self, format: Format) -> u32 {
        if format.exponent_bits == 8 { self.0 } else { self.0 >> 2 }
    }

    pub fn keeps_input_denormals(self, format: Format) -> bool {
        self.for_format(format) & 0x10 != 0
    }

    pub fn keeps_output_denormals(self, format: Format) -> bool {
        self.for_format(format) & 0x20 != 0
    }
}

/// What an operation knows besides its sources.
pub(crate) struct Env {
    source: Type,
    result: Type,
    mode: Mode,
    rounding: Rounding,
    immediate: u8,
    lane: usize,
    /// The lane's carry, condition or SCC: in and out.
    flag: bool,
}

#[derive(Clone, Copy)]
enum Function {
    Integer(fn(&mut Env, i64, i64, i64) -> i64),
    Float(fn(&mut Env, f64, f64, f64) -> f64),
}

/// Operation names, a signature and the function.
///
/// A signature is the result, a colon and the sources, a letter each: `d` is the mnemonic's first
/// type and `s` its last; `w` is `u32`, `q` is `u64`, `h` is `f16` and `e` is an exponent. The result
/// `-` is the flag alone; `p` packs a `d` from each of two sources, and `P` an `s`. After a space come options:
/// `flush` (`f32` denormals are never kept), `keep` (input denormals always are) and `zero`
/// (rounds towards zero).
type Row<T> = (&'static str, &'static str, fn(&mut Env, T, T, T) -> T);

#[derive(Clone, Copy)]
pub(crate) struct Operation {
    function: Function,
    pub sources: [Type; 3],
    pub arity: usize,
    pub result: Type,
    /// Whether the result is a pair of `result`s.
    pub packs: bool,
    /// Whether there is a result besides the flag.
    pub has_result: bool,
    /// For comparisons: the outcomes that count as true, of less, equal, greater and unordered.
    pub predicate: Option<u8>,
    pub routine: Option<whole::Routine>,
    /// The truth table of `bitop3`.
    pub immediate: u8,
    flushes: bool,
    keeps: bool,
    truncates: bool,
}

/// The operands of an operation, for each lane.
pub(crate) struct Lanes {
    pub sources: [[u64; MAX_LANES]; 3],
    pub results: [u64; MAX_LANES],
    pub flags: u64,
}

impl Default for Lanes {
    fn default() -> Lanes {
        Lanes { sources: [[0; MAX_LANES]; 3], results: [0; MAX_LANES], flags: 0 }
    }
}

/// The output modifiers of an instruction.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Output {
    pub clamp: bool,
    /// Multiplies by two to this power.
    pub scale: i32,
}

const PREDICATES: [&str; 16] =
    ["f", "lt", "eq", "le", "gt", "lg", "ge", "o", "u", "nge", "nlg", "ngt", "nle", "neq", "nlt", "t"];

/// Splits a mnemonic into its other words, joined again, and its types.
pub(crate) fn split_types(name: &str) -> (String, Vec<Type>) {
    let words: Vec<&str> = name.split('_').filter(|word| Type::parse(word).is_none()).collect();
    (words.join("_"), name.split('_').filter_map(Type::parse).collect())
}

impl Operation {
    /// Looks up a mnemonic without its `v_`, `s_`, `pk_` or `dual_`.
    pub fn named(name: &str) -> Option<Operation> {
        thread_local! {
            static KNOWN: RefCell<FxHashMap<String, Option<Operation>>> = RefCell::default();
        }
        KNOWN.with_borrow_mut(|known| match known.get(name) {
            Some(&operation) => operation,
            None => *known.entry(name.into()).or_insert(Operation::look_up(name)),
        })
    }

    fn look_up(name: &str) -> Option<Operation> {
        let (base, types) = split_types(name);
        let (result, source) = (*types.first()?, *types.last()?);
        let predicate =
            base.split_once('_').filter(|(head, _)| head.starts_with("cmp")).map(|(_, tail)| tail);
        let key = match predicate {
            Some("class") => "class",
            Some(_) => "cmp",
            None => &base,
        };
        let prefers_float = types.iter().any(|ty| matches!(ty, Type::Float(_)));
        let find = |key: &str| {
            let has = |names: &str| names.split(' ').any(|name| name == key);
            let float = floats::ROWS.iter().find(|row| prefers_float && has(row.0));
            let integer = || integers::ROWS.iter().find(|row| has(row.0));
            let float = float.map(|row| (row.1, Function::Float(row.2)));
            float
                .or_else(|| integer().filter(|_| !prefers_float).map(|row| (row.1, Function::Integer(row.2))))
        };
        let (signature, function) = find(name).or_else(|| find(key))?;
        let mut operation = Operation::with_signature(signature, function, result, source);
        if let ("cmp", Some(predicate)) = (key, predicate) {
            let predicate = [("ne", "lg"), ("tru", "t")]
                .iter()
                .find(|row| row.0 == predicate)
                .map_or(predicate, |row| row.1);
            operation.predicate = Some(PREDICATES.iter().position(|&name| name == predicate)? as u8);
        }
        let key = if key == "cmp" { &format!("cmp_{}", name.rsplit('_').next()?) } else { name };
        let routine = whole::ROUTINES.iter().find(|row| row.0.split(' ').any(|name| name == key));
        operation.routine = routine.map(|row| row.1);
        Some(operation)
    }

    fn with_signature(signature: &str, function: Function, result: Type, source: Type) -> Operation {
        let (letters, options) = signature.split_once(' ').unwrap_or((signature, ""));
        let letters = letters.as_bytes();
        let ty = |letter: u8| match letter {
            b's' => source,
            b'w' => Type::Unsigned(32),
            b'q' => Type::Unsigned(64),
            b'h' => Type::Float(float::F16),
            b'e' => Type::Signed(source.bits().min(32)),
            _ => result,
        };
        Operation {
            function,
            sources: [2, 3, 4].map(|place| ty(*letters.get(place).unwrap_or(&b's'))),
            arity: letters.len() - 2,
            result: if letters[0] == b'P' { source } else { ty(letters[0]) },
            packs: letters[0].eq_ignore_ascii_case(&b'p'),
            has_result: letters[0] != b'-',
            predicate: None,
            routine: None,
            immediate: 0,
            flushes: options == "flush",
            keeps: options == "keep",
            truncates: options == "zero",
        }
    }

    /// Computes the `active` lanes' results and flags from the bits of their sources, which it
    /// overwrites. The flags of other lanes become zero.
    pub fn run(&self, lanes: &mut Lanes, active: u64, mode: Mode, output: Output) {
        let count = (64 - active.leading_zeros()) as usize;
        for (values, &ty) in lanes.sources.iter_mut().zip(&self.sources).take(self.arity) {
            self.decode(&mut values[..count], ty, mode);
        }
        let mut env = self.env(mode);
        self.compute(&mut env, lanes, active);
        self.encode(&mut lanes.results[..count], &env, mode, output);
        if self.packs {
            let low = lanes.results;
            lanes.sources[0] = lanes.sources[1];
            self.compute(&mut env, lanes, active);
            self.encode(&mut lanes.results[..count], &env, mode, output);
            lanes
                .results
                .iter_mut()
                .zip(low)
                .for_each(|(high, low)| *high = *high << self.result.bits() | low);
        }
    }

    #[inline]
    fn env(&self, mode: Mode) -> Env {
        let rounding = Rounding::from_bits(mode.for_format(self.result.format()));
        Env {
            source: self.sources[0],
            result: self.result,
            mode,
            rounding: if self.truncates { Rounding::Zero } else { rounding },
            immediate: self.immediate,
            lane: 0,
            flag: false,
        }
    }

    /// Whether `f32` sources and results are flushed, if `mode` is otherwise what the routines take for granted.
    #[inline]
    pub fn flushing(&self, mode: Mode) -> Option<[bool; 2]> {
        let Function::Float(_) = self.function else { return Some([false; 2]) };
        let flushes = |keeps: bool| !keeps || self.flushes;
        (mode.0 & (Mode::ROUNDING | Mode::OTHER_DENORMALS | Mode::FP16_OVERFLOW) == Mode::OTHER_DENORMALS)
            .then(|| {
                [
                    flushes(mode.keeps_input_denormals(float::F32)) && !self.keeps,
                    flushes(mode.keeps_output_denormals(float::F32))
                        && self.has_result
                        && self.result == Type::Float(float::F32),
                ]
            })
    }

    /// The modes in which its routine is right and nothing is flushed, as a mask and a value.
    pub fn mode_without_flushing(&self) -> Option<[u32; 2]> {
        let Function::Float(_) = self.function else { return Some([0; 2]) };
        let denormals = Mode::F32_DENORMALS | Mode::OTHER_DENORMALS;
        (!self.flushes).then_some([Mode::ROUNDING | denormals | Mode::FP16_OVERFLOW, denormals])
    }

    /// Runs the operation for one lane.
    #[inline]
    pub fn run_once(&self, lanes: &mut Lanes, sources: [u64; 3], flag: bool, mode: Mode) -> (u64, bool) {
        if let (Function::Integer(function), false) = (self.function, self.packs) {
            let (mut env, [a, b, c]) = (Env { flag, ..self.env(mode) }, self.sources);
            let value =
                function(&mut env, a.extend(sources[0]), b.extend(sources[1]), c.extend(sources[2])) as u64;
            let flag = self.predicate.map_or(env.flag, |outcomes| u64::from(outcomes) & value != 0);
            return (value & low_bits(self.result.bits()), flag);
        }
        lanes.sources.iter_mut().zip(sources).for_each(|(values, source)| values[0] = source);
        lanes.flags = flag.into();
        self.run(lanes, 1, mode, Output::default());
        (lanes.results[0], lanes.flags != 0)
    }

    fn decode(&self, values: &mut [u64], ty: Type, mode: Mode) {
        match (self.function, ty) {
            (Function::Float(_), Type::Float(format)) => {
                let kept = mode.keeps_input_denormals(format) && !(self.flushes && format == float::F32);
                if !kept && !self.keeps {
                    values.iter_mut().for_each(|value| *value = format.flush(*value));
                }
                values.iter_mut().for_each(|value| *value = format.widen(*value).to_bits());
            }
            (Function::Float(_), _) => {
                values.iter_mut().for_each(|value| *value = (ty.extend(*value) as f64).to_bits())
            }
            (Function::Integer(_), _) => {
                values.iter_mut().for_each(|value| *value = ty.extend(*value) as u64)
            }
        }
    }

    fn compute(&self, env: &mut Env, lanes: &mut Lanes, active: u64) {
        let [a, b, c] = &lanes.sources;
        let mut flags = 0;
        for lane in lanes_of(active) {
            env.lane = lane;
            env.flag = lanes.flags >> lane & 1 != 0;
            lanes.results[lane] = match self.function {
                Function::Integer(function) => {
                    function(env, a[lane] as i64, b[lane] as i64, c[lane] as i64) as u64
                }
                Function::Float(function) => {
                    function(env, f64::from_bits(a[lane]), f64::from_bits(b[lane]), f64::from_bits(c[lane]))
                        .to_bits()
                }
            };
            let flag =
                self.predicate.map_or(env.flag, |outcomes| u64::from(outcomes) & lanes.results[lane] != 0);
            flags |= u64::from(flag) << lane;
        }
        lanes.flags = flags;
    }

    fn encode(&self, values: &mut [u64], env: &Env, mode: Mode, output: Output) {
        let ((min, max), mask) = (self.result.range(), low_bits(self.result.bits()));
        match (self.function, self.result) {
            _ if !self.has_result => {}
            (Function::Float(_), Type::Float(format)) => {
                let kept = mode.keeps_output_denormals(format) && !(self.flushes && format == float::F32);
                if output.clamp || output.scale != 0 || mode.0 & Mode::FP16_OVERFLOW != 0 {
                    let modify = |value: u64| modify_output(f64::from_bits(value), format, mode, output);
                    values.iter_mut().for_each(|value| *value = modify(*value).to_bits());
                }
                values
                    .iter_mut()
                    .for_each(|value| *value = format.narrow(f64::from_bits(*value), env.rounding));
                if !kept {
                    values.iter_mut().for_each(|value| *value = format.flush(*value));
                }
            }
            (Function::Float(_), _) => {
                values
                    .iter_mut()
                    .for_each(|value| *value = (f64::from_bits(*value) as i64).clamp(min, max) as u64 & mask);
            }
            _ if output.clamp || self.packs => {
                values.iter_mut().for_each(|value| *value = (*value as i64).clamp(min, max) as u64 & mask);
            }
            _ => values.iter_mut().for_each(|value| *value &= mask),
        }
    }
}

fn modify_output(mut value: f64, format: Format, mode: Mode, output: Output) -> f64 {
    // The hardware ignores the multiplier when it keeps denormals or follows IEEE, and loses -0.
    if output.scale != 0 && !mode.keeps_output_denormals(format) && mode.0 & Mode::IEEE == 0 {
        value = value * float::power_of_two(output.scale) + 0.0;
    }
    if format == float::F16 && mode.0 & Mode::FP16_OVERFLOW != 0 && value.is_finite() {
        value = value.clamp(-format.max_finite(), format.max_finite());
    }
    if output.clamp && (!value.is_nan() || mode.0 & Mode::DX10_CLAMP != 0) {
        value = if value > 0.0 { value.min(1.0) } else { 0.0 };
    }
    value
}

/// The bit of a comparison's outcome in a predicate.
fn outcome(order: Option<std::cmp::Ordering>) -> u64 {
    order.map_or(8, |order| 1 << (order as i32 + 1))
}

#[cfg(test)]
mod tests;
