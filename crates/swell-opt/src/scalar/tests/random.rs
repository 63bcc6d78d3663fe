//! Random integer expressions, evaluated before and after the passes.

use std::fmt::Write;

use fastrand::Rng;
use swell_ir::{Constant, Flags, Module, Type};

use crate::testing::optimize;
use crate::utils::evaluate::{evaluate, inputs, random_bits, refines};

const BINARY: [&str; 26] = [
    "add",
    "add",
    "add nsw",
    "add nuw",
    "sub",
    "sub nsw",
    "mul",
    "mul nsw",
    "and",
    "and",
    "or",
    "or",
    "or disjoint",
    "xor",
    "xor",
    "shl",
    "shl nsw",
    "shl nuw",
    "lshr",
    "lshr exact",
    "ashr",
    "udiv",
    "sdiv",
    "urem",
    "srem",
    "and",
];
const PREDICATES: [&str; 10] = ["eq", "ne", "ugt", "uge", "ult", "ule", "sgt", "sge", "slt", "sle"];

struct Generator<'a> {
    rng: &'a mut Rng,
    text: String,
    /// The type of each value so far, the parameters first.
    types: Vec<Type>,
    widths: [u32; 3],
}

impl Generator<'_> {
    fn scalar(&mut self) -> Type {
        Type::int(self.rng.choice(self.widths).unwrap())
    }

    fn constant(&mut self, ty: Type) -> String {
        let lanes = (0..ty.lanes())
            .map(|_| Constant::from_bits(ty.scalar(), random_bits(self.rng, ty)))
            .collect::<Vec<_>>();
        (if ty.is_vector() { Constant::aggregate(ty, lanes) } else { lanes[0].clone() }).to_string()
    }

    fn value(&mut self, ty: Type, depth: u32) -> String {
        let known: Vec<usize> = (0..self.types.len()).filter(|&index| self.types[index] == ty).collect();
        if depth == 0 || self.rng.u8(..6) == 0 {
            return self.rng.choice(known).map_or_else(|| self.constant(ty), |index| format!("%v{index}"));
        }
        let operation = self.operation(ty, depth - 1);
        self.types.push(ty);
        let name = format!("%v{}", self.types.len() - 1);
        writeln!(self.text, "  {name} = {operation}").unwrap();
        name
    }

    fn operand(&mut self, ty: Type, depth: u32) -> String {
        if self.rng.bool() { self.constant(ty) } else { self.value(ty, depth) }
    }

    fn operation(&mut self, ty: Type, depth: u32) -> String {
        let (other, bools) = (ty.with_scalar(self.scalar()), ty.with_scalar(Type::I1));
        let (lane, pair) = (self.rng.u8(..2), Type::vector(ty.scalar(), 2));
        match self.rng.u8(..12) {
            0..6 if ty == bools => {
                let pred = self.rng.choice(PREDICATES).unwrap();
                format!("icmp {pred} {other} {}, {}", self.value(other, depth), self.operand(other, depth))
            }
            0..3 if other.bits() > ty.bits() => format!("trunc {other} {} to {ty}", self.value(other, depth)),
            0..3 if other.bits() < ty.bits() => {
                format!(
                    "{} {other} {} to {ty}",
                    ["zext", "sext"][usize::from(lane)],
                    self.value(other, depth)
                )
            }
            6 | 7 => {
                let condition = self.value(bools, depth);
                format!(
                    "select {bools} {condition}, {ty} {}, {ty} {}",
                    self.operand(ty, depth),
                    self.operand(ty, depth)
                )
            }
            3 if ty.is_vector() => {
                let (a, b, second) = (self.value(ty, depth), self.operand(ty, depth), self.rng.u8(..4));
                format!("shufflevector {ty} {a}, {ty} {b}, <2 x i32> <i32 {lane}, i32 {second}>")
            }
            4 | 5 if ty.is_vector() => {
                let element = ty.scalar();
                format!(
                    "insertelement {ty} {}, {element} {}, i32 {lane}",
                    self.operand(ty, depth),
                    self.value(element, depth)
                )
            }
            3 if self.rng.u8(..3) == 0 => {
                format!("extractelement {pair} {}, i32 {lane}", self.value(pair, depth))
            }
            _ => {
                let op = self.rng.choice(BINARY).unwrap();
                let is_shift = op.contains("sh") && ty.is_int() && self.rng.u8(..4) != 0;
                let first = self.value(ty, depth);
                let second =
                    if is_shift { self.rng.u32(..ty.bits()).to_string() } else { self.operand(ty, depth) };
                format!("{op} {ty} {first}, {second}")
            }
        }
    }
}

fn function(rng: &mut Rng) -> (String, Vec<Type>) {
    let widths = rng.choice([[1, 3, 3], [1, 2, 4], [1, 32, 64], [8, 32, 64], [32, 32, 32]]).unwrap();
    let params = [widths[0], widths[1], widths[2]].map(Type::int).to_vec();
    let mut generator = Generator { rng, text: String::new(), types: params.clone(), widths };
    let (ty, depth) = (generator.scalar(), generator.rng.u32(2..6));
    let result = generator.value(ty, depth);
    let [a, b, c] = [params[0], params[1], params[2]];
    (
        format!("define {ty} @f({a} %v0, {b} %v1, {c} %v2) {{\n{}  ret {ty} {result}\n}}", generator.text),
        params,
    )
}

/// `SWELL_RULE_ROUNDS` makes the search longer.
#[test]
fn passes_keep_the_value_of_an_expression() {
    let rounds: u64 = std::env::var("SWELL_RULE_ROUNDS").map_or(12, |rounds| rounds.parse().unwrap());
    for seed in 0..100 * rounds {
        let rng = &mut Rng::with_seed(seed);
        let (text, params) = function(rng);
        let others =
            ["early-cse", "reassociate", "bdce", "aggressive-instcombine", "div-rem-pairs", "instsimplify"];
        let passes = format!("{0},instcombine,{0}", rng.choice(others).unwrap());
        let (before, after) = (optimize("", &text), optimize(&passes, &text));
        let result = |module: &Module, args: &[Constant]| {
            let function = &module.functions[0];
            let body = function.body.as_ref().unwrap();
            evaluate(body, &function.header, body.operand(body.terminator(body.entry()), 0), args)
        };
        for args in inputs(rng, &params, 24) {
            let (old, new) = (result(&before, &args), result(&after, &args));
            assert!(
                refines(&old, &new, Flags::empty()),
                "{passes}\n{before}{after}{args:?}\n{old:?} became {new:?}"
            );
        }
    }
}
