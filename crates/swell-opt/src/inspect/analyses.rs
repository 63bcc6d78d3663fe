//! Printers of the analyses of control flow, in the forms that LLVM uses.

use std::fmt::Write;

use swell_analysis::{CountedExit, DomTree, Factor, Loop, Loops, Polynomial, Recurrence, Widening};
use swell_ir::{Block, Body, FunctionPrinter, IntPred};
use swell_pass::Context;

/// Lines about one function.
struct Report<'a> {
    names: FunctionPrinter<'a>,
    text: String,
}

macro_rules! say {
    ($report:expr, $($arguments:tt)*) => {{
        let line = format!($($arguments)*);
        writeln!($report.text, "{line}").expect("a string takes any text")
    }};
}

fn report(body: &Body, cx: &Context, write: impl FnOnce(&mut Report, &str)) {
    let mut report = Report { names: FunctionPrinter::new(cx.header, body, cx.source), text: String::new() };
    write(&mut report, cx.header.name());
    cx.print(report.text);
}

pub fn dominators(body: &mut Body, cx: &Context) {
    report(body, cx, |report, name| {
        say!(report, "DominatorTree for function: {name}");
        report.tree(&cx.analyses.dominators(body), None);
    });
}

pub fn post_dominators(body: &mut Body, cx: &Context) {
    report(body, cx, |report, name| {
        say!(report, "PostDominatorTree for function: {name}");
        let tree = cx.analyses.post_dominators(body);
        report.tree(tree.tree(), Some(tree.tree().root()));
    });
}

pub fn loops(body: &mut Body, cx: &Context) {
    report(body, cx, |report, name| {
        say!(report, "Loop info for function '{name}':");
        let loops = cx.analyses.loops(body);
        for id in outer_first(&loops) {
            let describe = |&block: &Block| {
                let succs = body.succs(block);
                let roles = [
                    (block == loops.header(id), "<header>"),
                    (succs.contains(&loops.header(id)), "<latch>"),
                    (succs.iter().any(|&succ| !loops.contains(id, succ)), "<exiting>"),
                ];
                let roles: String = roles.iter().filter(|role| role.0).map(|role| role.1).collect();
                format!("{}{roles}", report.names.block(block))
            };
            let (blocks, depth) =
                (loops.blocks(id).iter().map(describe).collect::<Vec<_>>(), loops.depth(id));
            say!(
                report,
                "{}Loop at depth {depth} containing: {}",
                "    ".repeat(depth as usize - 1),
                blocks.join(",")
            );
        }
    });
}

pub fn cycles(body: &mut Body, cx: &Context) {
    report(body, cx, |report, name| {
        say!(report, "CycleInfo for function: {name}");
        let cycles = cx.analyses.cycles(body);
        for id in outer_first(&cycles) {
            say!(report, "{}{}", "    ".repeat(cycles.depth(id) as usize), report.cycle(&cycles, id));
        }
    });
}

pub fn uniformity(body: &mut Body, cx: &Context) {
    report(body, cx, |report, name| {
        say!(report, "UniformityInfo for function '{name}':");
        let uniformity = cx.analyses.uniformity(body, cx.header);
        let (cycles, mut arguments) =
            (uniformity.cycles(), body.params().filter(|&param| uniformity.is_divergent(param)).peekable());
        if arguments.peek().is_some() {
            say!(report, "DIVERGENT ARGUMENTS:");
            arguments.for_each(|param| say!(report, "  DIVERGENT: {}", report.names.typed_value(param)));
        } else if body.all_insts().all(|inst| uniformity.is_uniform(inst)) {
            return say!(report, "ALL VALUES UNIFORM");
        }
        for id in outer_first(cycles).filter(|&id| uniformity.has_divergent_exit(id)) {
            say!(report, "CYCLE WITH DIVERGENT EXIT: {}", report.cycle(cycles, id));
        }
        for block in body.blocks() {
            say!(report, "\nBLOCK {}\nDEFINITIONS", report.label(block));
            for inst in body.insts(block) {
                if body.op(inst).is_terminator() {
                    say!(report, "TERMINATORS");
                }
                let verdict = if uniformity.is_divergent(inst) { "DIVERGENT:" } else { "" };
                say!(report, "  {verdict:10}   {}", report.names.inst(inst).to_string().trim());
            }
            say!(report, "END BLOCK");
        }
    });
}

pub fn scalar_evolution(body: &mut Body, cx: &Context) {
    report(body, cx, |report, name| {
        let (loops, evolution) = (cx.analyses.loops(body), cx.analyses.scalar_evolution(body));
        say!(report, "Classifying expressions for: @{name}");
        for inst in body.all_insts() {
            let Some(id) = loops.loop_of(body.block_of(inst)) else { continue };
            if let Some(Recurrence { start, step }) =
                Recurrence::of(body, &loops, id, inst.into(), Widening::None)
            {
                say!(report, "  {}", report.names.inst(inst).to_string().trim());
                say!(
                    report,
                    "  -->  {{{},+,{}}}<{}>",
                    report.sum(&start),
                    report.sum(&step),
                    report.names.block(loops.header(id))
                );
            }
        }
        say!(report, "Determining loop execution counts for: @{name}");
        for id in loops.inner_first() {
            let header = report.names.block(loops.header(id)).to_string();
            match evolution.only_exit(id) {
                Some(exit) => say!(report, "Loop {header}: backedge-taken count is {}", report.count(exit)),
                None => say!(report, "Loop {header}: Unpredictable backedge-taken count."),
            }
            if let Some(most) = evolution.most_back_edges(id) {
                say!(report, "Loop {header}: constant max backedge-taken count is {most}");
            }
        }
    });
}

fn outer_first(loops: &Loops) -> impl Iterator<Item = Loop> {
    loops.order().iter().filter_map(|&block| loops.headed_by(block))
}

impl Report<'_> {
    fn label(&self, block: Block) -> String {
        self.names.block(block).to_string().trim_start_matches('%').into()
    }

    fn tree(&mut self, tree: &DomTree, virtual_exit: Option<Block>) {
        for &block in tree.preorder() {
            let name = if Some(block) == virtual_exit {
                "<<exit node>>".into()
            } else {
                self.names.block(block).to_string()
            };
            let depth = tree.depth(block) as usize + 1;
            say!(self, "{}[{depth}] {name}", "  ".repeat(depth));
        }
    }

    fn cycle(&self, cycles: &Loops, id: Loop) -> String {
        let entries: Vec<String> = cycles.entries(id).iter().map(|&block| self.label(block)).collect();
        let others = cycles.blocks(id).iter().filter(|block| !cycles.entries(id).contains(block));
        let others: String = others.map(|&block| format!(" {}", self.label(block))).collect();
        format!("depth={}: entries({}){others}", cycles.depth(id), entries.join(" "))
    }

    fn sum(&self, polynomial: &Polynomial) -> String {
        let factor = |factor: &Factor| match *factor {
            Factor::Value(value, Widening::None) => self.names.value(value).to_string(),
            Factor::Value(value, widening) => {
                let cast = if widening == Widening::Signed { "sext" } else { "zext" };
                format!("({cast} {} to i{})", self.names.typed_value(value), polynomial.bits)
            }
            Factor::Iteration | Factor::Phi => unreachable!("the parts of a recurrence are invariant"),
        };
        let terms = polynomial.terms.iter().map(|(factors, scale)| {
            let scale = (*scale != 1 || factors.is_empty()).then(|| scale.to_string());
            bracket(scale.into_iter().chain(factors.iter().map(factor)).collect(), " * ")
        });
        bracket(terms.collect(), " + ")
    }

    fn count(&self, exit: &CountedExit) -> String {
        if let Some(count) = exit.constant_count() {
            return format!("i{} {count}", exit.start.bits);
        }
        let step = exit.step.unsigned_abs();
        let (distance, rounding) = if exit.pred == IntPred::Ne {
            (self.sum(&exit.distance()), "/u")
        } else {
            let end = exit.bound.plus_constant(exit.step.signum() * i64::from(exit.includes_bound()));
            let (low, high) = if exit.step > 0 { (&exit.start, &end) } else { (&end, &exit.start) };
            let (low, sign) = (self.sum(low), if exit.pred.is_signed() { 's' } else { 'u' });
            (format!("(({low} {sign}max {}) - {low})", self.sum(high)), "/ceil")
        };
        if step == 1 { distance } else { format!("({distance} {rounding} {step})") }
    }
}

fn bracket(mut parts: Vec<String>, operator: &str) -> String {
    match parts.len() {
        0 => "0".into(),
        1 => parts.remove(0),
        _ => format!("({})", parts.join(operator)),
    }
}
