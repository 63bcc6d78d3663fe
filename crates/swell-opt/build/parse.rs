//! Reads the text of rules. A mistake in it panics here, or fails to compile.
//!
//! The types mirror those of `src/utils/rules`, with Rust source for what they name.

use std::iter::Peekable;

pub struct Rule {
    pub pattern: Node,
    pub result: Term,
    pub conditions: Vec<Term>,
    pub swaps: u32,
    pub text: String,
}

pub enum Term {
    Value(u8, Option<u32>),
    Constant(u8),
    Literal(String),
    Node(Node),
}

#[derive(Default)]
pub struct Node {
    pub kind: String,
    pub operands: Vec<Term>,
    pub flags: Vec<String>,
    pub shares_flags: bool,
    pub single_use: bool,
    pub name: Option<u8>,
    pub type_of: Option<u8>,
    pub swap: u32,
}

/// Their names in rules are these in lower case. Any name that is listed nowhere is an intrinsic's.
const OPS: &str = "Add Sub Mul UDiv SDiv URem SRem Shl LShr AShr And Or Xor FAdd FSub FMul FDiv FNeg Trunc ZExt \
    SExt FpTrunc FpExt FpToUi FpToSi UiToFp SiToFp BitCast Select";
const INT_PREDICATES: &str = "Eq Ne Ugt Uge Ult Ule Sgt Sge Slt Sle";
/// Their names start with `f`.
const FLOAT_PREDICATES: &str = "False Oeq Ogt Oge Olt Ole One Ord Uno Ueq Ugt Uge Ult Ule Une True";
const COMMUTATIVE: &str = "add mul and or xor fadd fmul fma fmuladd minnum maxnum minimum maximum smin smax umin umax uadd.sat sadd.sat";

const KINDS: &[(&str, &str)] = &[
    ("icmp", "IntCompare(0b11_1111_1111)"),
    ("icmpe", "IntCompare(0b00_0000_0011)"),
    ("icmpu", "IntCompare(0b00_0011_1111)"),
    ("icmps", "IntCompare(0b11_1100_0011)"),
    ("fcmp", "FloatCompare"),
    ("inverse", "Inverse"),
    ("unsigned", "Unsigned"),
    ("ftrunc", "Op(Op::Intrinsic(Intrinsic::Trunc))"),
    ("amdgcn.cos", "Op(Op::Intrinsic(Intrinsic::AmdCos))"),
    ("bits", "Query(Query::Bits)"),
    ("fits", "Query(Query::Fits)"),
    ("disjoint", "Query(Query::Disjoint)"),
    ("same-type", "Query(Query::SameType)"),
    ("gives", "Query(Query::Gives)"),
    ("one-bit", "Query(Query::OneBit)"),
    ("int", "Query(Query::IsInt)"),
    ("keeps-denormals", "Query(Query::KeepsDenormals)"),
    ("no-nan", "Query(Query::Never(classes::NAN))"),
    ("no-inf", "Query(Query::Never(classes::INFINITE))"),
    ("no-minus", "Query(Query::Never(classes::NEGATIVE))"),
    ("no-minus-zero", "Query(Query::Never(classes::MINUS_ZERO))"),
    ("no-zero", "Query(Query::Never(classes::ZERO | classes::DENORMAL))"),
    ("normal", "Query(Query::Never(classes::ALL & !classes::NORMAL))"),
    ("normal-inverse", "Query(Query::HasNormalInverse)"),
    ("normal-product", "Query(Query::HaveNormalProduct)"),
    ("exact-inverse", "Query(Query::HasExactInverse)"),
    ("exact-in", "Query(Query::ExactIn(false))"),
    ("signed-exact-in", "Query(Query::ExactIn(true))"),
];

/// The most operations of a pattern that are tried both ways round.
const MAX_SWAPS: u32 = 8;

pub fn rules(source: &str) -> Vec<Rule> {
    let lines = source.lines().filter(|line| line.starts_with('('));
    lines
        .flat_map(|line| expand(line, ['{', '}']))
        .flat_map(|line| expand(&line, ['[', ']']))
        .map(rule)
        .collect()
}

/// One line for each alternative. All groups in these brackets choose alike.
fn expand(line: &str, brackets: [char; 2]) -> Vec<String> {
    let choose = |choice| {
        let parts = line.split(brackets).enumerate();
        parts
            .map(|(index, part)| if index % 2 == 0 { part } else { part.split('|').nth(choice).expect(line) })
            .collect()
    };
    (0..line.split(brackets).nth(1).map_or(1, |first| first.split('|').count())).map(choose).collect()
}

fn rule(text: String) -> Rule {
    let spaced = text.replace('(', " ( ").replace(')', " ) ");
    let mut parser = Parser { tokens: spaced.split_whitespace().peekable(), line: &text, swaps: Some(0) };
    let Term::Node(pattern) = parser.term() else { panic!("{text}") };
    let swaps = parser.swaps.take().unwrap_or(0);
    assert_eq!(parser.tokens.next(), Some("=>"), "{text}");
    let result = parser.term();
    assert!(matches!(parser.tokens.next(), None | Some("if")), "{text}");
    let conditions = std::iter::from_fn(|| parser.tokens.peek().is_some().then(|| parser.term())).collect();
    Rule { pattern, result, conditions, swaps, text }
}

struct Parser<'a> {
    tokens: Peekable<std::str::SplitWhitespace<'a>>,
    line: &'a str,
    /// Within the pattern, how many of its operations may be swapped.
    swaps: Option<u32>,
}

impl Parser<'_> {
    fn term(&mut self) -> Term {
        let line = self.line;
        let token = self.tokens.next().expect(line);
        let literal = |text: &str| Term::Literal(text.into());
        match token.as_bytes() {
            b"(" => Term::Node(self.node()),
            [letter, b'@'] => {
                let Term::Node(node) = self.term() else { panic!("{line}") };
                Term::Node(Node { name: Some(slot(*letter)), ..node })
            }
            b"W" => literal("Width(0)"),
            b"W-1" => literal("Width(1)"),
            b"MIN" => literal("SignedMin"),
            b"MAX" => literal("SignedMax"),
            [letter @ b'C'..=b'H'] => Term::Constant(slot(*letter)),
            [letter @ b'a'..=b'z'] => Term::Value(slot(*letter), None),
            [letter @ b'a'..=b'z', b':', ..] => {
                Term::Value(slot(*letter), Some(token[2..].parse().expect(line)))
            }
            _ if let Ok(value) = token.parse() => int(value),
            _ => literal(&format!("Float(f64::from_bits({}))", token.parse::<f64>().expect(line).to_bits())),
        }
    }

    fn node(&mut self) -> Node {
        let head = self.tokens.next().expect(self.line);
        let mut parts = head.trim_end_matches(['!', '*']).split(':');
        let mut operands = Vec::new();
        while self.tokens.next_if_eq(&")").is_none() {
            operands.push(self.term());
        }
        let (name, operands) = spell_out(parts.next().expect(self.line), operands);
        let mut node = Node {
            kind: kind(name),
            operands,
            shares_flags: head.contains('*'),
            single_use: head.contains('!'),
            ..Node::default()
        };
        for part in parts {
            match part.as_bytes() {
                [letter] => node.type_of = Some(slot(*letter)),
                _ => node.flags.push(part.to_uppercase()),
            }
        }
        let is_comparison = node.kind.contains("Cmp(") || node.kind.contains("Compare");
        if let Some(swaps @ ..MAX_SWAPS) = &mut self.swaps
            && (is_comparison || COMMUTATIVE.split(' ').any(|other| other == name))
            && !node.operands[1].is_constant()
        {
            node.swap = 1 << *swaps;
            *swaps += 1;
        }
        node
    }
}

/// Replaces a short form.
fn spell_out(name: &str, operands: Vec<Term>) -> (&str, Vec<Term>) {
    let followed_by = |operands: Vec<Term>, value| operands.into_iter().chain([int(value)]).collect();
    match name {
        "not" => ("xor", followed_by(operands, -1)),
        "log2" => ("cttz", followed_by(operands, 0)),
        "neg" => ("sub", [int(0)].into_iter().chain(operands).collect()),
        "pow2" => ("eq", vec![Term::Node(Node { kind: kind("ctpop"), operands, ..Node::default() }), int(1)]),
        _ => (name, operands),
    }
}

fn int(value: i64) -> Term {
    Term::Literal(format!("Int({value})"))
}

fn slot(letter: u8) -> u8 {
    if letter.is_ascii_lowercase() { letter - b'a' } else { 26 + letter - b'C' }
}

fn kind(name: &str) -> String {
    let among = |names: &'static str, name: &str| names.split(' ').find(|it| it.eq_ignore_ascii_case(name));
    if let Some(op) = among(OPS, name) {
        format!("Op(Op::{op})")
    } else if let Some(pred) = among(INT_PREDICATES, name) {
        format!("Op(Op::ICmp(IntPred::{pred}))")
    } else if let Some(pred) = name.strip_prefix('f').and_then(|rest| among(FLOAT_PREDICATES, rest)) {
        format!("Op(Op::FCmp(FloatPred::{pred}))")
    } else if let Some(&(_, kind)) = KINDS.iter().find(|kind| kind.0 == name) {
        kind.into()
    } else {
        let variant: String = name.split('.').map(|word| word[..1].to_uppercase() + &word[1..]).collect();
        format!("Op(Op::Intrinsic(Intrinsic::{variant}))")
    }
}

impl Rule {
    /// Whether its result needs no new instruction.
    pub fn simplifies(&self) -> bool {
        matches!(self.result, Term::Value(..)) || self.result.is_constant()
    }
}

impl Term {
    fn is_constant(&self) -> bool {
        match self {
            Term::Value(..) => false,
            Term::Node(node) => node.kind == kind("bits") || node.operands.iter().all(Term::is_constant),
            _ => true,
        }
    }
}
