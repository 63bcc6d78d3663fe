//! Reads the text of rules. That text is part of the program, so a mistake in it panics.

use std::iter::Peekable;

use swell_ir::{Flags, FloatPred, IntPred, Intrinsic, Op};

use super::index::PLAIN_OPS;
use super::{Kind, Literal, Node, Query, Rule, Slot, Term, is_swappable};
use crate::utils::classes;

const INT_PREDICATES: [&str; 10] = ["eq", "ne", "ugt", "uge", "ult", "ule", "sgt", "sge", "slt", "sle"];
const FLOAT_PREDICATES: [&str; 16] = [
    "ffalse", "foeq", "fogt", "foge", "folt", "fole", "fone", "ford", "funo", "fueq", "fugt", "fuge", "fult",
    "fule", "fune", "ftrue",
];

const KINDS: [(&str, Kind); 26] = [
    ("icmp", Kind::IntCompare(0b11_1111_1111)),
    ("icmpe", Kind::IntCompare(0b00_0000_0011)),
    ("icmpu", Kind::IntCompare(0b00_0011_1111)),
    ("icmps", Kind::IntCompare(0b11_1100_0011)),
    ("fcmp", Kind::FloatCompare),
    ("inverse", Kind::Inverse),
    ("unsigned", Kind::Unsigned),
    ("ftrunc", Kind::Op(Op::Intrinsic(Intrinsic::Trunc))),
    ("bits", Kind::Query(Query::Bits)),
    ("fits", Kind::Query(Query::Fits)),
    ("same-type", Kind::Query(Query::SameType)),
    ("gives", Kind::Query(Query::Gives)),
    ("one-bit", Kind::Query(Query::OneBit)),
    ("int", Kind::Query(Query::IsInt)),
    ("scalar", Kind::Query(Query::IsScalar)),
    ("no-poison", Kind::Query(Query::NeverPoison)),
    ("keeps-denormals", Kind::Query(Query::KeepsDenormals)),
    ("no-nan", Kind::Query(Query::Never(classes::NAN))),
    ("no-inf", Kind::Query(Query::Never(classes::INFINITE))),
    ("no-minus", Kind::Query(Query::Never(classes::NEGATIVE))),
    ("no-minus-zero", Kind::Query(Query::Never(classes::MINUS_ZERO))),
    ("no-zero", Kind::Query(Query::Never(classes::ZERO | classes::DENORMAL))),
    ("normal", Kind::Query(Query::Never(classes::ALL & !classes::NORMAL))),
    ("exact-inverse", Kind::Query(Query::HasExactInverse)),
    ("exact-in", Kind::Query(Query::ExactIn(false))),
    ("signed-exact-in", Kind::Query(Query::ExactIn(true))),
];

pub(super) fn lines(source: &str) -> impl Iterator<Item = &str> {
    source.lines().filter(|line| line.starts_with('('))
}

/// Calls `visit` on the operations that a line's patterns begin with.
pub(super) fn root_ops(line: &str, visit: &mut dyn FnMut(Op)) {
    let head = line[1..].split(' ').next().expect(line);
    alternatives(head, &mut |head| {
        let kind = match head.split([':', '*']).next().expect(line) {
            "not" => Kind::Op(Op::Xor),
            "neg" => Kind::Op(Op::Sub),
            name => kind(name).expect(line),
        };
        kind.ops().for_each(&mut *visit);
    });
}

/// Adds those of a line's rules that begin with a wanted operation.
pub(super) fn rules(line: &str, is_wanted: &dyn Fn(Op) -> bool, rules: &mut Vec<Rule>) {
    alternatives(line, &mut |line| {
        let mut wanted = false;
        root_ops(line, &mut |op| wanted |= is_wanted(op));
        rules.extend(wanted.then(|| rule(line)));
    });
}

fn alternatives(text: &str, each: &mut dyn FnMut(&str)) {
    expand(text, ['{', '}'], &mut |text| expand(text, ['[', ']'], each));
}

/// Gives one line for each alternative. All groups in these brackets choose alike.
fn expand(line: &str, brackets: [char; 2], each: &mut dyn FnMut(&str)) {
    let Some(first) = line.split(brackets).nth(1) else { return each(line) };
    let mut text = String::with_capacity(line.len());
    for choice in 0..first.split('|').count() {
        text.clear();
        for (index, part) in line.split(brackets).enumerate() {
            text += if index % 2 == 0 { part } else { part.split('|').nth(choice).expect(line) };
        }
        each(&text);
    }
}

fn rule(line: &str) -> Rule {
    let tokens = line.split_inclusive(['(', ')', ' ']).flat_map(|piece| {
        let (word, bracket) = piece.split_at(piece.len() - usize::from(piece.ends_with(['(', ')', ' '])));
        [word, bracket]
    });
    let mut parser =
        Parser { tokens: tokens.filter(|token| !matches!(*token, "" | " ")).peekable(), line, swaps: 0 };
    let pattern = parser.term();
    let swaps = parser.swaps;
    assert_eq!(parser.tokens.next(), Some("=>"), "{line}");
    let result = parser.term();
    assert!(matches!(parser.tokens.next(), None | Some("if")), "{line}");
    let conditions = std::iter::from_fn(|| parser.tokens.peek().is_some().then(|| parser.term())).collect();
    Rule {
        simplifies: matches!(result, Term::Value(..)) || result.is_constant(),
        pattern,
        result,
        conditions,
        swaps,
        #[cfg(test)]
        text: line.to_owned(),
    }
}

struct Parser<'a, I: Iterator> {
    tokens: Peekable<I>,
    line: &'a str,
    swaps: u32,
}

impl<'a, I: Iterator<Item = &'a str>> Parser<'a, I> {
    fn term(&mut self) -> Term {
        let line = self.line;
        let token = self.tokens.next().expect(line);
        match token.as_bytes() {
            b"(" => self.node(),
            [letter, b'@'] => {
                let Term::Node(mut node) = self.term() else { panic!("{line}") };
                node.name = Some(slot(*letter));
                Term::Node(node)
            }
            b"W" => Term::Literal(Literal::Width(0)),
            b"W-1" => Term::Literal(Literal::Width(1)),
            b"MIN" => Term::Literal(Literal::SignedMin),
            b"MAX" => Term::Literal(Literal::SignedMax),
            [letter @ b'C'..=b'H'] => Term::Constant(slot(*letter)),
            [letter @ b'a'..=b'z'] => Term::Value(slot(*letter), None),
            [letter @ b'a'..=b'z', b':', ..] => {
                Term::Value(slot(*letter), Some(token[2..].parse().expect(line)))
            }
            _ => Term::Literal(
                token.parse().map_or_else(|_| Literal::Float(token.parse().expect(line)), Literal::Int),
            ),
        }
    }

    fn node(&mut self) -> Term {
        let line = self.line;
        let head = self.tokens.next().expect(line);
        let mut parts = head.trim_end_matches(['!', '*']).split(':');
        let name = parts.next().expect(line);
        let mut operands = Vec::with_capacity(2);
        while self.tokens.next_if_eq(&")").is_none() {
            operands.push(self.term());
        }
        let int = |value| Term::Literal(Literal::Int(value));
        let kind = match name {
            "not" | "log2" => {
                operands.push(int(if name == "not" { -1 } else { 0 }));
                Kind::Op(if name == "not" { Op::Xor } else { Op::Intrinsic(Intrinsic::Cttz) })
            }
            "neg" => {
                operands.insert(0, int(0));
                Kind::Op(Op::Sub)
            }
            "pow2" => {
                operands =
                    vec![Node::new(Kind::Op(Op::Intrinsic(Intrinsic::Ctpop)), operands).into(), int(1)];
                Kind::Op(Op::ICmp(IntPred::Eq))
            }
            _ => kind(name).unwrap_or_else(|| panic!("unknown operation in {line}")),
        };
        let mut node = Node {
            shares_flags: head.contains('*'),
            single_use: head.contains('!'),
            ..Node::new(kind, operands)
        };
        for part in parts {
            match part.as_bytes() {
                [letter] => node.type_of = Some(slot(*letter)),
                _ => {
                    node.flags |= Flags::iter_names(&Flags::all())
                        .find(|flag| flag.0.eq_ignore_ascii_case(part))
                        .expect(line)
                        .1
                }
            }
        }
        let swappable =
            if let Kind::Op(op) = kind { is_swappable(op) } else { !matches!(kind, Kind::Query(_)) };
        if swappable && !node.operands[1].is_constant() && self.swaps < 8 {
            node.swap = 1 << self.swaps;
            self.swaps += 1;
        }
        node.into()
    }
}

fn slot(letter: u8) -> Slot {
    usize::from(if letter.is_ascii_lowercase() { letter - b'a' } else { 26 + letter - b'C' })
}

fn kind(name: &str) -> Option<Kind> {
    let position = |names: &[&str]| names.iter().position(|&other| other == name);
    let plain = PLAIN_OPS.iter().find(|op| op.1 == name).map(|op| op.0);
    let op = plain.or_else(|| position(&INT_PREDICATES).map(|index| Op::ICmp(IntPred::ALL[index])));
    op.map(Kind::Op)
        .or_else(|| KINDS.iter().find(|kind| kind.0 == name).map(|kind| kind.1))
        .or_else(|| position(&FLOAT_PREDICATES).map(|index| Kind::Op(Op::FCmp(FloatPred::ALL[index]))))
        .or_else(|| {
            Intrinsic::all().find(|intrinsic| intrinsic.name() == name).map(Op::Intrinsic).map(Kind::Op)
        })
}

impl Node {
    fn new(kind: Kind, operands: Vec<Term>) -> Node {
        let flags = Flags::empty();
        Node {
            kind,
            operands,
            flags,
            shares_flags: false,
            single_use: false,
            name: None,
            type_of: None,
            swap: 0,
        }
    }
}

impl From<Node> for Term {
    fn from(node: Node) -> Term {
        Term::Node(Box::new(node))
    }
}

impl Term {
    fn is_constant(&self) -> bool {
        match self {
            Term::Value(..) => false,
            Term::Node(node) => {
                node.kind == Kind::Query(Query::Bits) || node.operands.iter().all(Term::is_constant)
            }
            _ => true,
        }
    }
}
