//! Random kernels whose every output is defined: no undefined behaviour, races or NaN payloads.
//!
//! Each statement and expression has a seed of its own, and can be left out without changing any
//! other. Shrinking does just that. Each kernel uses a random subset of the features.

mod arrays;
mod function;
mod idioms;
mod locks;
mod loops;
mod machine;
mod objects;
mod rare;
mod sharing;
mod statements;
mod types;
mod values;

use std::collections::{BTreeSet, HashSet};

use fastrand::Rng;

use self::function::{Function, Label};
use self::types::{FLOATS, I1, I32, Scalar, Type};

pub const INPUT_BYTES: u32 = 1024;
/// The argument `%u` is below this.
pub const UNIFORM_LIMIT: u32 = 100;
/// Each work-item has this much of global memory, of LDS and of its stack to itself.
pub const SLAB_BYTES: u32 = 64;
/// The counters that all work-items update come first in the output.
pub const COUNTER_BYTES: u32 = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub enum Feature {
    Branches,
    Loops,
    Irreducible,
    BoolPhis,
    NarrowIntegers,
    WideIntegers,
    OddIntegers,
    Floats,
    Vectors,
    Memory,
    Atomics,
    CrossLane,
    Calls,
    Pressure,
    LoopShapes,
    Aggregates,
    AliasScopes,
    StrayPointers,
    DynamicStacks,
    Locks,
    Assembly,
    WholeWave,
    Buffers,
    Matrices,
    Arrays,
    Idioms,
    Rarities,
}

pub struct Kernel {
    pub text: String,
    /// The same, with plain IR for what the interpreter lacks.
    pub plain_text: String,
    pub grid: u32,
    pub block: u32,
    pub output_bytes: u32,
    /// The seeds of what could be left out.
    pub sites: Vec<u64>,
    /// The features that the text has.
    pub features: BTreeSet<Feature>,
}

#[derive(Clone, Copy)]
pub struct Variable {
    pub ty: Type,
    pub is_uniform: bool,
    pub index: usize,
}

#[derive(Clone)]
pub struct Callee {
    pub params: Vec<Type>,
    pub result: Type,
    /// Functions of this signature, which a call may choose between.
    pub names: [String; 2],
}

/// Which lanes are sure to be together at this point.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Company {
    Unknown,
    /// Those that have met the same conditions.
    Structured,
    Workgroup,
}

pub struct Generator<'a> {
    pub f: Function,
    pub random: Rng,
    omitted: &'a HashSet<u64>,
    sites: Vec<u64>,
    allowed: BTreeSet<Feature>,
    used: BTreeSet<Feature>,
    scalars: Vec<Scalar>,
    /// The GPU's name, and whether it is RDNA with waves of 64 lanes.
    pub gpu: (&'a str, bool),
    pub block: u32,
    pub variables: Vec<Variable>,
    /// The variable that points to some slab.
    pub pointer: usize,
    /// The slabs that the function can name, with their address spaces.
    pub slabs: Vec<(String, u32)>,
    pub callees: Vec<Callee>,
    pub company: Company,
    /// Where `break`, `continue` and `return` may go.
    pub exits: Vec<Label>,
}

impl Generator<'_> {
    /// Runs `make` with a seed of its own, unless it is to be left out.
    pub fn site<T>(&mut self, make: impl FnOnce(&mut Self) -> T) -> Option<T> {
        let seed = self.random.u64(..);
        if self.omitted.contains(&seed) {
            return None;
        }
        self.sites.push(seed);
        Some(self.seeded(seed, make))
    }

    pub fn seeded<T>(&mut self, seed: u64, make: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.random, Rng::with_seed(seed));
        let made = make(self);
        self.random = outer;
        made
    }

    pub fn allows(&self, feature: Feature) -> bool {
        self.allowed.contains(&feature)
    }

    pub fn uses(&mut self, feature: Feature) {
        self.used.insert(feature);
    }

    pub fn one_in(&mut self, count: u32) -> bool {
        self.random.u32(..count) == 0
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())].clone()
    }

    pub fn scalar(&mut self) -> Type {
        Type { scalar: self.scalars[self.random.usize(..self.scalars.len())], lanes: 1 }
    }

    pub fn any_type(&mut self) -> Type {
        let (scalar, lanes) = (self.scalar(), self.pick(&[2, 2, 3, 4, 4, 8]));
        if self.allows(Feature::Vectors) && self.one_in(3) && scalar.bits() <= 64 {
            scalar.with_lanes(lanes)
        } else {
            scalar
        }
    }

    /// Declares variables, each with a value from the input or a parameter.
    fn declare(&mut self, count: usize, params: &[Type]) {
        let types: Vec<Type> = [I32, I1].into_iter().chain((2..count).map(|_| self.any_type())).collect();
        self.variables.clear();
        let loaded = types.into_iter().map(|ty| {
            let is_uniform = self.one_in(3);
            (
                ty,
                is_uniform,
                self.site(|g| g.input(ty, if is_uniform { "%u" } else { "%t" })).unwrap_or(ty.splat(1)),
            )
        });
        let loaded: Vec<_> = loaded.collect();
        for (ty, is_uniform, value) in loaded
            .into_iter()
            .chain(params.iter().zip(0..).map(|(&ty, index)| (ty, false, format!("%a{index}"))))
        {
            let index = self.f.variable(ty, value);
            self.variables.push(Variable { ty, is_uniform, index });
        }
    }

    /// The statements of a function, from which a lane may return early.
    fn body(&mut self, statements: usize, depth: u32) {
        let end = self.f.label();
        self.exits = if self.one_in(4) { vec![end] } else { Vec::new() };
        if !self.exits.is_empty() {
            self.company = Company::Unknown;
        }
        (0..statements).for_each(|_| self.statement(depth));
        self.f.jump(end);
        self.f.enter(end);
    }

    fn take_function(&mut self) -> String {
        std::mem::replace(&mut self.f, Function::new()).finish()
    }

    /// A function may call earlier ones, and itself while `%depth` lasts.
    fn helper(&mut self, name: &str, callee: &Callee) -> String {
        let attribute = self.pick(&["", "noinline", "noinline"]);
        (self.company, self.slabs) = (Company::Unknown, Vec::new());
        self.pointer = self.f.variable("ptr", "%slab".into());
        self.declare(3, &callee.params);
        self.body(3, 1);
        if self.one_in(3) {
            self.site(|g| g.recurse(name, callee));
        }
        let result = self.value(callee.result, false, 2);
        self.f.effect(format!("ret {} {result}", callee.result));
        let params: String =
            callee.params.iter().zip(0..).map(|(ty, index)| format!(", {ty} %a{index}")).collect();
        let fixed = "ptr addrspace(1) %in, ptr %slab, i32 %t, i32 %u, i32 %depth";
        format!(
            "define internal {} {name}({fixed}{params}) {attribute} {{\n{}}}\n\n",
            callee.result,
            self.take_function()
        )
    }

    fn helpers(&mut self) -> Vec<(String, String)> {
        let mut texts = Vec::new();
        for index in 0..if self.allows(Feature::Calls) { self.random.usize(1..3) } else { 0 } {
            let count = if self.one_in(8) { 24 } else { self.random.usize(..4) };
            let params = (0..count).map(|_| self.any_type()).collect();
            let callee = Callee {
                params,
                result: self.any_type(),
                names: ["f", "g"].map(|letter| format!("@{letter}{index}")),
            };
            for name in &callee.names {
                let seed = self.random.u64(..);
                texts.push((name.clone(), self.seeded(seed, |g| g.helper(name, &callee))));
            }
            self.callees.push(callee);
        }
        texts
    }

    /// The kernel's text, and the bytes that each work-item writes.
    fn kernel(&mut self) -> (String, u32) {
        let (block, count) = (self.block, self.random.usize(4..11));
        self.company = Company::Workgroup;
        self.declare(count, &[]);
        let stored_bytes =
            |ty: Type| (ty.element_bits().next_power_of_two().max(8) / 8 * ty.lanes).next_multiple_of(16);
        let stride =
            3 * SLAB_BYTES + self.variables.iter().map(|variable| stored_bytes(variable.ty)).sum::<u32>();
        let id = self.f.pure(format!("mul nuw nsw i32 %group, {block}"));
        let id = self.f.pure(format!("add nuw nsw i32 {id}, %t"));
        let own =
            self.f.pure(format!("getelementptr inbounds [{stride} x i8], ptr addrspace(1) %out, i32 {id}"));
        let own =
            self.f.pure(format!("getelementptr inbounds i8, ptr addrspace(1) {own}, i32 {COUNTER_BYTES}"));
        self.make_slabs(&own);
        let statements = self.random.usize(4..12);
        self.body(statements, 3);
        self.save_slabs(&own);
        let mut offset = 3 * SLAB_BYTES;
        for Variable { ty, index, .. } in self.variables.clone() {
            self.site(|g| {
                let wide = ty.with_bits(ty.element_bits().next_power_of_two().max(8));
                let bits = g.bits_of(ty, g.f.values[index].clone());
                let value = g.resize(ty.as_int(), bits, wide);
                let address =
                    g.f.pure(format!("getelementptr inbounds i8, ptr addrspace(1) {own}, i32 {offset}"));
                g.f.effect(format!("store {wide} {value}, ptr addrspace(1) {address}, align 16"));
            });
            offset += stored_bytes(ty);
        }
        self.f.effect("ret void".into());
        let start = "b0:\n  %t = call i32 @llvm.amdgcn.workitem.id.x()\n  %group = call i32 @llvm.amdgcn.workgroup.id.x()\n";
        let (noalias, size) =
            (self.pick(&["", "noalias "]), if block == 1 { 1 } else { self.pick(&[block, 256, 1024]) });
        let params = format!("ptr addrspace(1) {noalias}%in, ptr addrspace(1) {noalias}%out, i32 %u");
        let body = self.take_function().replacen("b0:\n", start, 1);
        let profile = if body.contains("!prof") { " !prof !{!\"function_entry_count\", i64 9}" } else { "" };
        (
            format!(
                "define amdgpu_kernel void @k({params}) \"amdgpu-flat-work-group-size\"=\"1,{size}\"{profile} {{\n{body}}}\n"
            ),
            stride,
        )
    }
}

/// The kernel for `seed`, without the `omitted` sites and the `excluded` features.
pub fn generate(seed: u64, omitted: &HashSet<u64>, excluded: &[Feature], gpu: (&str, bool)) -> Kernel {
    use Feature::*;
    let mut random = Rng::with_seed(seed.wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let percents = [
        (Branches, 85),
        (Loops, 70),
        (Irreducible, 30),
        (NarrowIntegers, 50),
        (WideIntegers, 50),
        (OddIntegers, 15),
        (Floats, 45),
    ];
    let percents = percents.into_iter().chain([
        (Vectors, 40),
        (Memory, 55),
        (Atomics, 25),
        (CrossLane, 35),
        (Calls, 25),
        (Pressure, 15),
        (LoopShapes, 40),
        (Aggregates, 35),
        (AliasScopes, 35),
        (StrayPointers, 35),
        (DynamicStacks, 25),
        (Locks, 15),
        (Assembly, 35),
        (WholeWave, 35),
        (Buffers, 35),
        (Matrices, 40),
        (Arrays, 50),
        (Idioms, 50),
        (Rarities, 50),
    ]);
    let allowed =
        percents.filter(|(feature, percent)| random.u32(..100) < *percent && !excluded.contains(feature));
    let allowed: BTreeSet<Feature> = allowed.map(|(feature, _)| feature).collect();
    let widths: [(Feature, &[u32]); 3] =
        [(NarrowIntegers, &[8, 16]), (WideIntegers, &[64, 64]), (OddIntegers, &[3, 24, 33, 48, 128])];
    let widths =
        widths.into_iter().filter(|row| allowed.contains(&row.0)).flat_map(|row| row.1).chain(&[1, 32, 32]);
    let floats =
        FLOATS.into_iter().chain([FLOATS[0]]).filter(|_| allowed.contains(&Floats) && random.u32(..3) > 0);
    let scalars = widths.map(|&bits| Scalar::Int(bits)).chain(floats).collect();
    let (grid, block) = (random.u32(1..3), [64, 64, 128, 37, 32, 9][random.usize(..6)]);
    // Some passes act only where no branch can diverge.
    let block = if !allowed.contains(&CrossLane) && random.u32(..8) == 0 { 1 } else { block };
    let mut generator = Generator {
        f: Function::new(),
        random,
        omitted,
        sites: Vec::new(),
        allowed,
        used: BTreeSet::new(),
        scalars,
        gpu,
        block,
        variables: Vec::new(),
        pointer: 0,
        slabs: Vec::new(),
        callees: Vec::new(),
        company: Company::Workgroup,
        exits: Vec::new(),
    };
    let mut definitions = generator.helpers();
    let (mut text, stride) = generator.kernel();
    let table: Vec<String> =
        (0..SLAB_BYTES / 4).map(|_| format!("i32 {}", generator.random.i32(..))).collect();
    definitions.insert(
        0,
        (
            "@table".into(),
            format!(
                "@table = internal addrspace(4) constant [16 x i32] [{}], align 16\n\n",
                table.join(", ")
            ),
        ),
    );
    definitions.insert(
        0,
        (
            "@lds".into(),
            format!(
                "@lds = internal addrspace(3) global [{block} x [{SLAB_BYTES} x i8]] poison, align 16\n\n"
            ),
        ),
    );
    let [rows, words] = objects::RECORDS;
    let row = |_| {
        let values = Vec::from_iter((0..words).map(|_| format!("i32 {}", generator.random.i16(..))));
        format!("[{words} x i32] [{}]", values.join(", "))
    };
    let records = Vec::from_iter((0..rows).map(row)).join(", ");
    let records =
        format!("@records = internal addrspace(4) constant [{rows} x [{words} x i32]] [{records}]\n\n");
    definitions.insert(0, ("@records".into(), records));
    definitions.splice(..0, idioms::HELPERS.map(|(name, text)| (name.into(), text.into())));
    for (name, definition) in definitions.into_iter().rev() {
        if text.contains(&name) {
            text.insert_str(0, &definition);
        }
    }
    let Generator { sites, mut used, .. } = generator;
    let spellings: [(Feature, &[&str]); 7] = [
        (BoolPhis, &["phi i1 "]),
        (NarrowIntegers, &["add i8", "add i16", "xor i8", "xor i16", "phi i8", "phi i16", "load i16"]),
        (WideIntegers, &["to i64", "load i64"]),
        (OddIntegers, &["i3 ", "i24", "i33", "i48", "i128"]),
        (Floats, &["float", "half", "double"]),
        (Vectors, &[" <"]),
        (Calls, &["define internal"]),
    ];
    used.extend(
        spellings
            .into_iter()
            .filter(|(_, words)| words.iter().any(|word| text.contains(word)))
            .map(|row| row.0),
    );
    text.insert_str(0, "target triple = \"amdgcn-amd-amdhsa\"\n\n");
    let mut plain_text = text.clone();
    for twin in machine::ASSEMBLY.iter().chain([&machine::WHOLE_WAVE, &machine::IS_COMPILED]) {
        if text.contains(twin.name) {
            text += &twin.definition(twin.compiled);
            plain_text += &twin.definition(twin.interpreted);
        }
    }
    for (mention, nodes) in [("!llvm.loop", loops::HINT_NODES), ("!22", loops::SCOPE_NODES)] {
        if text.contains(mention) {
            text += nodes;
            plain_text += nodes;
        }
    }
    Kernel {
        text,
        plain_text,
        grid,
        block,
        output_bytes: COUNTER_BYTES + grid * block * stride,
        sites,
        features: used,
    }
}
