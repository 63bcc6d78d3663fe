//! A pipeline as it is nested and run.

use std::fmt::{self, Display, Write};

use swell_analysis::Analyses;
use swell_ir::Module;
use swell_isa::Target;

use crate::{Instruments, Label, Level, ModuleContext, ModulePass, Params, Pass, Run};

#[derive(Clone, Debug, Default)]
pub struct Pipeline {
    pub steps: Vec<Step>,
}

#[derive(Clone, Debug)]
pub enum Step {
    Module(Invocation),
    Stage(Stage),
    /// Stands before this many steps, which run only if the wrapper wants them to.
    Wrapper(&'static Wrapper, usize),
}

/// A stretch of passes that one function, or one component of the call graph, goes through at once.
#[derive(Clone, Debug)]
pub struct Stage {
    /// Whether it runs on components, callees first.
    pub bottom_up: bool,
    pub nodes: Vec<Node>,
}

#[derive(Clone, Debug)]
pub enum Node {
    Pass(Invocation),
    Functions(Vec<Node>),
    /// The passes that establish the canonical forms of loops, and those that need them.
    Loops(Vec<Invocation>, Vec<Node>),
    /// Passes that walk the single-entry regions of a function.
    Regions(Vec<Node>),
    /// Repeats, up to this many times, while indirect calls become direct.
    Devirt(u32, Vec<Node>),
}

#[derive(Clone, Debug)]
pub struct Invocation {
    pub pass: &'static Pass,
    pub params: Params,
    /// Equal for the invocations of one pass with the same parameters.
    pub slot: usize,
    /// Neither `optnone` nor bisecting skips it.
    pub required: bool,
}

/// A module pass that holds steps.
#[derive(Debug)]
pub struct Wrapper {
    pub name: &'static str,
    pub trace_name: &'static str,
    /// Prepares the module for the steps, and says whether they are to run.
    pub enter: fn(&mut Module, &ModuleContext) -> bool,
}

/// What stays the same throughout a run.
#[derive(Clone, Copy)]
pub struct Setup<'a> {
    pub target: Target,
    pub level: Level,
    pub wants_remarks: bool,
    pub instruments: Option<&'a Instruments>,
    pub host: &'a dyn Host,
}

/// What passes need of the engine that runs them.
pub trait Host {
    fn analyses(&self) -> Analyses<'_>;

    /// Whether results are kept for another build. If not, revisions need no hashes.
    fn remembers(&self) -> bool;

    /// Called between passes. It may unwind, to cancel the run.
    fn poll(&self);

    /// Calls `work` with each number below `count`, in any order and on any thread.
    fn for_each(&self, count: usize, work: &(dyn Fn(usize) + Sync));
}

impl Stage {
    /// What its passes on components leave to be done to the module, each pass's once.
    pub(crate) fn follow_ups(&self) -> Vec<(Label, ModulePass)> {
        let mut passes: Vec<&Invocation> = Vec::new();
        let mut nodes: Vec<&Node> = self.nodes.iter().rev().filter(|_| self.bottom_up).collect();
        while let Some(node) = nodes.pop() {
            match node {
                Node::Pass(new) if passes.iter().all(|known| known.pass.name != new.pass.name) => {
                    passes.push(new)
                }
                Node::Devirt(_, inner) => nodes.extend(inner.iter().rev()),
                _ => {}
            }
        }
        passes.into_iter().filter_map(|it| Some((it.label(), it.pass.then?))).collect()
    }

    /// Whether any pass can look at a callee's body.
    pub fn reads_callees(&self) -> bool {
        self.nodes.iter().any(|node| matches!(node, Node::Pass(_) | Node::Devirt(..))) && self.bottom_up
    }
}

impl Pipeline {
    /// The scopes and their passes, one a line, each scope's passes two spaces deeper.
    /// `last` are the passes that take over each function after the last stage.
    pub fn structure(&self, last: &[&str]) -> String {
        let mut text = String::new();
        line(&mut text, 1, "ModulePass Manager");
        for step in &self.steps {
            match step {
                Step::Module(invocation) => line(&mut text, 2, invocation.pass.title()),
                Step::Wrapper(wrapper, _) => line(&mut text, 2, wrapper.trace_name),
                Step::Stage(Stage { bottom_up, nodes }) => {
                    let title =
                        if *bottom_up { "Call Graph SCC Pass Manager" } else { "FunctionPass Manager" };
                    outline(&mut text, 2, title, nodes);
                }
            }
        }
        line(&mut text, 2, "MachineFunctionPass Manager");
        last.iter().for_each(|pass| line(&mut text, 3, pass));
        text
    }
}

fn line(text: &mut String, depth: usize, title: &str) {
    _ = writeln!(text, "{:1$}{title}", "", 2 * depth);
}

fn outline(text: &mut String, depth: usize, title: &str, nodes: &[Node]) {
    line(text, depth, title);
    for node in nodes {
        match node {
            Node::Pass(invocation) => line(text, depth + 1, invocation.pass.title()),
            Node::Functions(nodes) => outline(text, depth + 1, "FunctionPass Manager", nodes),
            Node::Regions(nodes) => outline(text, depth + 1, "Region Pass Manager", nodes),
            Node::Devirt(_, nodes) => outline(text, depth + 1, "Repeat While Devirtualizing", nodes),
            Node::Loops(forms, nodes) => {
                forms.iter().for_each(|form| line(text, depth + 1, form.pass.title()));
                outline(text, depth + 1, "Loop Pass Manager", nodes);
            }
        }
    }
}

/// A pipeline prints as a string that parses to the same pipeline.
impl Display for Pipeline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&steps_text(&self.steps))
    }
}

fn steps_text(mut steps: &[Step]) -> String {
    let mut parts = Vec::new();
    while let Some(step) = steps.split_off_first() {
        parts.push(match step {
            Step::Module(invocation) => invocation.to_string(),
            Step::Stage(stage) => nested(if stage.bottom_up { "cgscc" } else { "function" }, &stage.nodes),
            Step::Wrapper(wrapper, count) => {
                format!("{}({})", wrapper.name, steps_text(steps.split_off(..*count).unwrap_or_default()))
            }
        });
    }
    parts.join(",")
}

fn nested(scope: &str, nodes: &[Node]) -> String {
    let text = |node: &Node| match node {
        Node::Pass(invocation) => invocation.to_string(),
        Node::Functions(nodes) => nested("function", nodes),
        Node::Loops(_, nodes) => nested("loop", nodes),
        Node::Regions(nodes) => nested("region", nodes),
        Node::Devirt(limit, nodes) => nested(&format!("devirt<{limit}>"), nodes),
    };
    format!("{scope}({})", nodes.iter().map(text).collect::<Vec<_>>().join(","))
}

impl Display for Invocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.params.0.as_str() {
            "" => f.write_str(self.pass.name),
            params => write!(f, "{}<{params}>", self.pass.name),
        }
    }
}

impl Run {
    /// The name of the scope in pipeline strings.
    pub fn scope(self) -> &'static str {
        match self {
            Run::Function(_) => "function",
            Run::Loop(_) => "loop",
            Run::Scc(_) => "cgscc",
            Run::Module(_) => "module",
        }
    }
}
