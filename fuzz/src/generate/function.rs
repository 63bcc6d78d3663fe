//! Writes one function as SSA text, from assignments to variables.
//!
//! Every block starts with a phi for every variable. Those that merge nothing, and whatever is
//! unused, are dropped at the end.

use std::collections::{HashMap, HashSet};

/// A block's number.
pub type Label = usize;

struct Line {
    /// Without one, the line is kept for its effect.
    name: Option<String>,
    text: String,
    has_effect: bool,
}

#[derive(Default)]
struct Block {
    lines: Vec<Line>,
    /// Each edge into the block, with the variables' values along it.
    edges: Vec<(Label, Vec<String>)>,
}

pub struct Function {
    blocks: Vec<Block>,
    layout: Vec<Label>,
    types: Vec<String>,
    /// The value of each variable at this point.
    pub values: Vec<String>,
    names: usize,
}

/// The local names in a piece of text.
fn names(text: &str) -> impl Iterator<Item = &str> {
    let end = |start: usize| {
        text[start + 1..]
            .find(|letter: char| !letter.is_ascii_alphanumeric())
            .map_or(text.len(), |end| start + 1 + end)
    };
    text.match_indices('%').map(move |(start, _)| &text[start..end(start)])
}

impl Function {
    pub fn new() -> Function {
        Function {
            blocks: vec![Block::default()],
            layout: vec![0],
            types: Vec::new(),
            values: Vec::new(),
            names: 0,
        }
    }

    /// Adds a variable, which is zero wherever this point has not been passed.
    pub fn variable(&mut self, ty: impl ToString, value: String) -> usize {
        self.types.push(ty.to_string());
        self.values.resize(self.types.len() - 1, "zeroinitializer".into());
        self.values.push(value);
        self.values.len() - 1
    }

    fn push(&mut self, text: String, has_result: bool, has_effect: bool) -> String {
        self.names += 1;
        let name = format!("%v{}", self.names);
        let current = self.layout[self.layout.len() - 1];
        self.blocks[current].lines.push(Line { name: has_result.then(|| name.clone()), text, has_effect });
        name
    }

    pub fn pure(&mut self, text: String) -> String {
        self.push(text, true, false)
    }

    pub fn impure(&mut self, text: String) -> String {
        self.push(text, true, true)
    }

    pub fn effect(&mut self, text: String) {
        self.push(text, false, true);
    }

    /// Allocates a local in the entry block.
    pub fn local(&mut self, ty: &str) -> String {
        let name = self.pure(format!("alloca {ty}, align 4, addrspace(5)"));
        let current = self.layout[self.layout.len() - 1];
        let line = self.blocks[current].lines.pop().expect("it has just been added");
        self.blocks[0].lines.insert(0, line);
        name
    }

    pub fn label(&mut self) -> Label {
        self.blocks.push(Block::default());
        self.blocks.len() - 1
    }

    /// Ends the block. `text` names `targets` as `%bN`, each as often as it is listed.
    pub fn terminate(&mut self, text: String, targets: &[Label]) {
        self.effect(text);
        let from = self.layout[self.layout.len() - 1];
        targets.iter().for_each(|&target| self.blocks[target].edges.push((from, self.values.clone())));
    }

    pub fn jump(&mut self, to: Label) {
        self.terminate(format!("br label %b{to}"), &[to]);
    }

    pub fn branch(&mut self, condition: &str, then: Label, otherwise: Label) {
        self.terminate(format!("br i1 {condition}, label %b{then}, label %b{otherwise}"), &[then, otherwise]);
    }

    /// Starts a block, to which an earlier one must lead.
    pub fn enter(&mut self, label: Label) {
        self.layout.push(label);
        self.values = (0..self.types.len()).map(|variable| format!("%p{label}x{variable}")).collect();
    }

    fn incoming(&self, label: Label, variable: usize) -> impl Iterator<Item = (Label, &str)> {
        self.blocks[label].edges.iter().map(move |(from, values)| {
            (*from, values.get(variable).map_or("zeroinitializer", String::as_str))
        })
    }

    fn phis(&self) -> impl Iterator<Item = (Label, usize, String)> {
        let of_block = |&label: &Label| {
            (0..self.types.len()).map(move |variable| (label, variable, format!("%p{label}x{variable}")))
        };
        self.layout[1..].iter().flat_map(of_block)
    }

    /// The value of each phi that has only one besides itself.
    fn trivial_phis(&self) -> HashMap<String, String> {
        let mut same = HashMap::new();
        loop {
            let known = same.len();
            for (label, variable, name) in self.phis() {
                let mut values = self
                    .incoming(label, variable)
                    .map(|(_, value)| resolve(&same, value))
                    .filter(|&value| value != name);
                let only =
                    values.next().filter(|&first| values.all(|value| value == first)).map(String::from);
                if let Some(value) = only {
                    same.entry(name).or_insert(value);
                }
            }
            if same.len() == known {
                return same;
            }
        }
    }

    /// The text between the braces.
    pub fn finish(mut self) -> String {
        let same = self.trivial_phis();
        for (label, variable, name) in
            self.phis().filter(|phi| !same.contains_key(&phi.2)).collect::<Vec<_>>()
        {
            let entries: Vec<String> = self
                .incoming(label, variable)
                .map(|(from, value)| format!("[ {value}, %b{from} ]"))
                .collect();
            let text = format!("phi {} {}", self.types[variable], entries.join(", "));
            self.blocks[label].lines.insert(0, Line { name: Some(name), text, has_effect: false });
        }
        for line in self.blocks.iter_mut().flat_map(|block| &mut block.lines) {
            let parts = line
                .text
                .split('%')
                .skip(1)
                .zip(names(&line.text))
                .map(|(part, name)| [resolve(&same, name), &part[name.len() - 1..]].concat());
            line.text = line.text.split('%').take(1).map(String::from).chain(parts).collect();
        }
        let lines = || self.blocks.iter().flat_map(|block| &block.lines);
        let definitions: HashMap<&str, &Line> =
            lines().filter_map(|line| Some((line.name.as_deref()?, line))).collect();
        let (mut used, mut pending): (HashSet<&str>, Vec<&Line>) =
            (HashSet::new(), lines().filter(|line| line.has_effect).collect());
        while let Some(line) = pending.pop() {
            pending.extend(
                names(&line.text).filter(|name| used.insert(name)).filter_map(|name| definitions.get(name)),
            );
        }
        let mut text = String::new();
        for &label in &self.layout {
            text += &format!("b{label}:\n");
            for line in self.blocks[label].lines.iter().filter(|line| {
                line.has_effect || line.name.as_deref().is_some_and(|name| used.contains(name))
            }) {
                text += &line
                    .name
                    .as_ref()
                    .map_or(format!("  {}\n", line.text), |name| format!("  {name} = {}\n", line.text));
            }
        }
        text
    }
}

fn resolve<'a>(same: &'a HashMap<String, String>, mut value: &'a str) -> &'a str {
    while let Some(next) = same.get(value) {
        value = next;
    }
    value
}
