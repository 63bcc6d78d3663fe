//! Random edits to a random program: each warm build, and each that draws on a store, must equal a clean one.

use std::fmt::Write;
use std::sync::Arc;

use fastrand::Rng;
use swell_driver::Level;

use super::store::compile_with;
use super::{compile, compile_clean, session};

const VARIABLES: usize = 3;
const ATTRIBUTES: [&str; 5] =
    ["", "", "noinline", "alwaysinline", "nounwind \"amdgpu-flat-work-group-size\"=\"1,64\""];

#[derive(Clone)]
struct Program {
    functions: Vec<Function>,
    constants: [u32; VARIABLES],
    lds_sizes: [u32; VARIABLES],
}

#[derive(Clone)]
struct Function {
    /// Calls go by this, so that they follow a renaming.
    id: usize,
    name: u32,
    is_kernel: bool,
    attributes: &'static str,
    statements: Vec<Statement>,
}

#[derive(Clone, Copy)]
enum Statement {
    /// So many additions, which can make a function too large to be simplified on its own.
    Arithmetic(u32, usize),
    Call(usize, Option<u32>),
    Constant(usize),
    Lds(usize),
    Loop(u32),
    WorkitemId(char),
}

fn statement(rng: &mut Rng) -> Statement {
    match rng.u32(..9) {
        0 => Statement::Arithmetic(rng.u32(..4), [1, 1, 1, 80][rng.usize(..4)]),
        1 => Statement::Constant(rng.usize(..VARIABLES)),
        2 | 3 => Statement::Lds(rng.usize(..VARIABLES)),
        4 => Statement::Loop(rng.u32(2..5)),
        5 => Statement::WorkitemId(rng.char('x'..='z')),
        _ => Statement::Call(rng.usize(..8), rng.bool().then(|| rng.u32(..2))),
    }
}

impl Program {
    fn add_function(&mut self, rng: &mut Rng) {
        let id = (0..).find(|&id| self.functions.iter().all(|function| function.id != id)).unwrap();
        let statements = (0..3).map(|_| statement(rng)).collect();
        self.functions.push(Function {
            id,
            name: rng.u32(..),
            is_kernel: id % 3 == 0,
            attributes: "",
            statements,
        });
    }

    fn edit(&mut self, rng: &mut Rng) {
        let (count, variable) = (self.functions.len(), rng.usize(..VARIABLES));
        let index = rng.usize(..count);
        match rng.u32(..14) {
            0 => self.add_function(rng),
            1 if count > 3 => _ = self.functions.remove(index),
            2 => self.functions[index].name = rng.u32(..),
            3 => self.functions[index].attributes = rng.choice(ATTRIBUTES).unwrap(),
            4 => self.constants[variable] = rng.u32(..3),
            5 => self.lds_sizes[variable] = rng.u32(..5),
            6 => rng.shuffle(&mut self.functions),
            // These leave what a function mentions as it was.
            7..11 => {
                for statement in &mut self.functions[index].statements {
                    match statement {
                        Statement::Arithmetic(value, _) | Statement::Loop(value) => *value = rng.u32(..9),
                        Statement::Call(_, argument) => *argument = rng.bool().then(|| rng.u32(..2)),
                        _ => {}
                    }
                }
            }
            _ => self.functions[index].statements[rng.usize(..3)] = statement(rng),
        }
    }

    fn text(&self) -> String {
        let mut text = String::new();
        for (index, (constant, size)) in self.constants.iter().zip(self.lds_sizes).enumerate() {
            _ = writeln!(text, "@c{index} = internal addrspace(4) constant i32 {constant}");
            let (linkage, value) = if size == 0 { ("external", "") } else { ("internal", "poison") };
            _ = writeln!(text, "@l{index} = {linkage} addrspace(3) global [{size} x i32] {value}");
        }
        for Function { name, is_kernel, attributes, statements, .. } in &self.functions {
            let (kind, result) =
                if *is_kernel { ("amdgpu_kernel void", "void") } else { ("internal i32", "i32 %v3") };
            _ = writeln!(
                text,
                "define {kind} @f{name}(ptr addrspace(1) %out, i32 %v0) {attributes} {{\n br label %b0"
            );
            for (at, &statement) in statements.iter().enumerate() {
                _ = writeln!(text, "b{at}:\n{}\n br label %b{}", self.statement_text(statement, at), at + 1);
            }
            _ = writeln!(text, "b3:\n store i32 %v3, ptr addrspace(1) %out\n ret {result}\n}}");
        }
        text
    }

    /// Computes `%v{at + 1}` from `%v{at}`.
    fn statement_text(&self, statement: Statement, at: usize) -> String {
        let (old, new) = (format!("%v{at}"), format!("%v{}", at + 1));
        let term = match statement {
            Statement::Arithmetic(value, count) => {
                let step = |step| format!("%m{at}_{step} = mul i32 %t{at}_{step}, {old}\n%t{at}_{} = xor i32 %m{at}_{step}, {value}\n", step + 1);
                format!("%t{at}_0 = add i32 {old}, 1\n{}%t{at} = add i32 %t{at}_{count}, 1", (0..count).map(step).collect::<String>())
            }
            Statement::Call(id, argument) => match self.functions.iter().find(|it| it.id == id && !it.is_kernel) {
                Some(Function { name, .. }) => {
                    let argument = argument.map_or(old.clone(), |constant| constant.to_string());
                    format!("%t{at} = call i32 @f{name}(ptr addrspace(1) %out, i32 {argument})")
                }
                None => format!("%t{at} = add i32 0, 0"),
            },
            Statement::Constant(index) => format!("%t{at} = load i32, ptr addrspace(4) @c{index}"),
            Statement::Lds(index) => format!("%t{at} = atomicrmw xchg ptr addrspace(3) @l{index}, i32 {old} monotonic"),
            Statement::WorkitemId(axis) => format!("%t{at} = call i32 @llvm.amdgcn.workitem.id.{axis}()"),
            Statement::Loop(step) => format!(
                "br label %loop{at}\nloop{at}:\n%i{at} = phi i32 [ 1, %b{at} ], [ %t{at}, %loop{at} ]\n%t{at} = mul i32 %i{at}, {step}
                 %more{at} = icmp ult i32 %t{at}, {old}\nbr i1 %more{at}, label %loop{at}, label %done{at}\ndone{at}:"
            ),
        };
        format!("{term}\n{new} = add i32 %t{at}, {old}")
    }
}

/// Gives each function and most instructions their place in `text`, numbering the nodes as a front end would.
fn with_locations(text: &str) -> String {
    let mut nodes = vec!["!DIFile(filename: \"k.c\", directory: \"/\")".to_string()];
    let (mut located, mut scope) = (String::new(), 0);
    for (line, content) in (1..).zip(text.lines()) {
        if let Some(header) = content.strip_suffix(" {") {
            scope = nodes.len();
            nodes.push(format!("distinct !DISubprogram(name: \"at{line}\", file: !0, line: {line})"));
            _ = writeln!(located, "{header} !dbg !{scope} {{");
        } else if ["call", "add", "store", "atomicrmw"].iter().any(|op| content.contains(&format!(" {op} ")))
        {
            _ = writeln!(located, "{content}, !dbg !{}", nodes.len());
            nodes.push(format!("!DILocation(line: {line}, column: {}, scope: !{scope})", content.len()));
        } else {
            _ = writeln!(located, "{content}");
        }
    }
    for (number, node) in nodes.iter().enumerate() {
        _ = writeln!(located, "!{number} = {node}");
    }
    located
}

#[test]
fn warm_builds_equal_clean_ones() {
    let seeds = std::env::var("SWELL_SEEDS").map_or(4, |seeds| seeds.parse().unwrap());
    for (seed, level) in (0..seeds).zip([Level::O3, Level::O0, Level::Os].into_iter().cycle()) {
        let rng = &mut Rng::with_seed(seed);
        let mut program =
            Program { functions: Vec::new(), constants: [1; VARIABLES], lds_sizes: [2; VARIABLES] };
        (0..7).for_each(|_| program.add_function(rng));
        let (mut warm, mut earlier) = (session(level, 2), Vec::new());
        let store = Arc::default();
        for step in 0..25 {
            let text = if seed % 2 == 1 { with_locations(&program.text()) } else { program.text() };
            let clean = compile_clean(level, &text).unwrap_or_else(|error| panic!("{error}\n{text}"));
            assert!(
                compile(&mut warm, &text).unwrap().output == clean.output,
                "seed {seed}, step {step}:\n{text}"
            );
            assert!(
                compile_with(&store, "gfx1100", level, &text).output == clean.output,
                "with a store, seed {seed}, step {step}:\n{text}"
            );
            match earlier.pop_if(|_| rng.u32(..5) == 0) {
                Some(undone) => program = undone,
                None => {
                    earlier.push(program.clone());
                    program.edit(rng);
                }
            }
        }
    }
}

/// Edits within bodies move all that follows them, and the places of errors must move too.
#[test]
fn texts_that_differ_only_in_bodies_give_what_clean_ones_do() {
    let edits = [
        ("%x, 11", "%x, 11111"),
        ("%x, 22", "%x, 23"),
        ("ret i32 99", "ret i32 %undefined"),
        ("%n, 33", "%n, 3 ; }\n"),
        ("{ %s = load", "{%s = load"),
        ("@tile  ret void }", "@tile  ret void\n\n}"),
        ("null  ret void }", "null  ret void }  define void @d() { ret void }"),
        ("i32 %s, ptr", "i32 %t, ptr"),
        ("call i32 @called(i32 %n)", "call i32 @dead(i32 %n)"),
    ];
    let (mut warm, mut rng) = (session(Level::O3, 1), Rng::with_seed(1));
    let mut applied = edits.map(|_| false);
    for _ in 0..40 {
        // The last three are soon undone, since they hide the others.
        applied[6..].fill(false);
        (0..rng.usize(1..4)).for_each(|_| applied[rng.usize(..edits.len())] ^= true);
        let chosen = edits.iter().zip(applied).filter(|(_, is_applied)| *is_applied);
        let text = chosen.fold(crate::PROGRAM.to_string(), |text, ((old, new), _)| text.replace(old, new));
        let [warm, clean] = [compile(&mut warm, &text), compile_clean(Level::O3, &text)];
        let seen = |build: swell_driver::Build| (build.output, build.kernels);
        assert!(warm.map(seen) == clean.map(seen), "{text}");
    }
}
