//! Turns the peephole rules into flat tables, so that a process pays nothing to read them.

mod parse;

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use parse::{Node, Rule, Term};

const SOURCES: [&str; 7] = ["arithmetic", "bitwise", "shift", "cast", "compare", "select", "float"];

fn main() {
    let mut rules = Vec::new();
    for name in SOURCES {
        let path = format!("src/utils/rules/{name}.rules");
        println!("cargo::rerun-if-changed={path}");
        rules.extend(parse::rules(&std::fs::read_to_string(&path).expect(&path)));
    }
    rules.sort_by_key(|rule| !rule.simplifies());
    let mut tables = Tables::default();
    let mut roots = BTreeMap::<&str, Vec<usize>>::new();
    rules
        .iter()
        .enumerate()
        .for_each(|(number, rule)| roots.entry(&rule.pattern.kind).or_default().push(number));
    let roots: Vec<String> =
        roots.iter().map(|(kind, numbers)| format!("(Kind::{kind}, &{numbers:?})")).collect();
    let rules: Vec<String> = rules.iter().map(|rule| tables.rule(rule)).collect();
    let table = |name, ty, rows: &[String]| {
        format!("static {name}: [{ty}; {}] = [\n{}\n];\n", rows.len(), rows.join(",\n"))
    };
    let text = table("RULES", "Rule", &rules)
        + &table("ROOTS", "(Kind, &[u16])", &roots)
        + &table("NODES", "Node", &tables.nodes.rows)
        + &table("TERMS", "Term", &tables.terms.rows);
    let path = PathBuf::from(std::env::var_os("OUT_DIR").expect("cargo sets it")).join("rules.rs");
    std::fs::write(path, text).expect("the output folder is writable");
}

/// Rows of Rust source. They refer to each other by number, as pointers would need relocating.
#[derive(Default)]
struct Tables {
    nodes: Table,
    terms: Table,
}

#[derive(Default)]
struct Table {
    rows: Vec<String>,
    starts: HashMap<Vec<String>, usize>,
}

impl Table {
    /// Where these rows stand together.
    fn place(&mut self, rows: Vec<String>) -> usize {
        *self.starts.entry(rows).or_insert_with_key(|rows| {
            self.rows.extend_from_slice(rows);
            self.rows.len() - rows.len()
        })
    }
}

impl Tables {
    fn rule(&mut self, rule: &Rule) -> String {
        let Rule { pattern, result, conditions, swaps, text } = rule;
        format!(
            "Rule {{ pattern: {}, result: {}, conditions: {}, swaps: {swaps}, simplifies: {}, #[cfg(any(test, debug_assertions))] text: {text:?} }}",
            self.node(pattern),
            self.term(result),
            self.terms(conditions),
            rule.simplifies(),
        )
    }

    fn node(&mut self, node: &Node) -> String {
        let Node { kind, operands, flags, shares_flags, single_use, name, type_of, swap } = node;
        let flags: String = flags.iter().map(|flag| format!(".union(Flags::{flag})")).collect();
        let row = format!(
            "Node {{ kind: Kind::{kind}, operands: {}, flags: Flags::empty(){flags}, shares_flags: {shares_flags}, \
             single_use: {single_use}, name: {name:?}, type_of: {type_of:?}, swap: {swap} }}",
            self.terms(operands)
        );
        format!("NodeRef({})", self.nodes.place(vec![row]))
    }

    fn terms(&mut self, terms: &[Term]) -> String {
        let rows = terms.iter().map(|term| self.term(term)).collect();
        format!("Terms({}, {})", self.terms.place(rows), terms.len())
    }

    fn term(&mut self, term: &Term) -> String {
        match term {
            Term::Value(slot, width) => format!("Term::Value({slot}, {width:?})"),
            Term::Constant(slot) => format!("Term::Constant({slot})"),
            Term::Literal(literal) => format!("Term::Literal(Literal::{literal})"),
            Term::Node(node) => format!("Term::Node({})", self.node(node)),
        }
    }
}
