//! Runs random programs of overlapping accesses on the interpreter, before and after each pass.

use std::fmt::Write;

use fastrand::Rng;
use swell_emu::{Arg, Array, Launch, Options, interpret};
use swell_isa::Target;

use crate::testing::optimize;

const PIPELINES: &[&str] = &[
    "sroa",
    "sroa,infer-address-spaces,amdgpu-promote-alloca",
    "mem2reg,memcpyopt,dse,mldst-motion,gvn,sink",
    "sroa,simplifycfg,loop(licm),loop-load-elim,loop-distribute,loop-vectorize,loop-unroll,sroa,gvn,dse",
    "sroa,infer-address-spaces,separate-const-offset-from-gep,infer-alignment,load-store-vectorizer",
];

/// Name and address space. `%near` points into `%p`.
const REGIONS: &[(&str, u32)] =
    &[("%p", 1), ("%near", 1), ("%own", 1), ("@lds", 3), ("%a", 5), ("%b", 5), ("%c", 5)];
const TYPES: &[(&str, u32)] = &[
    ("i8", 1),
    ("i16", 2),
    ("i32", 4),
    ("i32", 4),
    ("float", 4),
    ("<2 x i16>", 4),
    ("i64", 8),
    ("<4 x i32>", 16),
];
const HINTS: &[&str] = &["", "", ", !llvm.loop !0", ", !llvm.loop !2", ", !llvm.loop !4"];

#[test]
fn passes_keep_what_random_programs_compute() {
    let seeds = std::env::var("SWELL_SEEDS").map_or(40, |seeds| seeds.parse().unwrap());
    for seed in 0..seeds {
        let program = Writer::program(seed);
        let expected = run("", &program);
        for passes in PIPELINES {
            assert!(
                run(passes, &program) == expected,
                "`{passes}` changes the result of seed {seed}:\n{program}"
            );
        }
    }
}

fn run(passes: &str, program: &str) -> Vec<Option<Vec<u8>>> {
    let buffer = |start: u32| {
        let words: Vec<u32> = (0..80_u32).map(|index| (start + index).wrapping_mul(0x9e37_79b9)).collect();
        Arg::Buffer {
            contents: Array::of_bytes(words.iter().flat_map(|word| word.to_le_bytes()).collect()),
            expected: None,
        }
    };
    let args = vec![buffer(1), buffer(100), Arg::Value(5_u32.to_le_bytes().into())];
    let launch = Launch { kernel: "k".into(), grid: [1; 3], block: [1; 3], args, ..Launch::default() };
    let outcome = interpret(
        &optimize(passes, program),
        Target::from_name("gfx1100").unwrap(),
        &launch,
        &Options::default(),
    );
    outcome.unwrap_or_else(|error| panic!("after `{passes}`: {error}\n{program}")).buffers
}

struct Writer {
    random: Rng,
    text: String,
    names: u32,
    block: String,
    /// The counters of the loops around, each between 0 and 15.
    counters: Vec<String>,
    /// A program keeps to a few regions and types, so that its accesses meet.
    regions: Vec<(&'static str, u32)>,
    types: Vec<(&'static str, u32)>,
}

impl Writer {
    fn program(seed: u64) -> String {
        let mut random = Rng::with_seed(seed);
        let (region_count, type_count) = (random.usize(1..4), random.usize(1..4));
        let regions = random.choose_multiple(REGIONS.iter().copied(), region_count);
        let types = random.choose_multiple(TYPES.iter().copied(), type_count);
        let mut writer = Writer {
            random,
            text: String::new(),
            names: 0,
            block: "%entry".into(),
            counters: Vec::new(),
            regions,
            types,
        };
        writer.statements(14);
        format!(
            r#"@lds = internal addrspace(3) global [128 x i8] poison, align 16
            define amdgpu_kernel void @k(ptr addrspace(1) %p, ptr addrspace(1) noalias %own, i32 %n) {{
            entry:
              %sum = alloca i32, addrspace(5)
              %a = alloca [32 x i32], align 16, addrspace(5)
              %b = alloca {{ i8, [15 x i64] }}, align 16, addrspace(5)
              %c = alloca [64 x half], align 16, addrspace(5)
              %near = getelementptr i32, ptr addrspace(1) %p, i32 %n
              store i32 %n, ptr addrspace(5) %sum
              call void @llvm.memcpy.p3.p1.i32(ptr addrspace(3) @lds, ptr addrspace(1) %p, i32 128, i1 false)
              call void @llvm.memcpy.p5.p1.i32(ptr addrspace(5) %a, ptr addrspace(1) %own, i32 128, i1 false)
              call void @llvm.memcpy.p5.p5.i32(ptr addrspace(5) %b, ptr addrspace(5) %a, i32 128, i1 false)
              call void @llvm.memset.p5.i32(ptr addrspace(5) %c, i8 7, i32 128, i1 false)
              {}
              %result = getelementptr i8, ptr addrspace(1) %own, i32 128
              call void @llvm.memcpy.p1.p5.i32(ptr addrspace(1) %result, ptr addrspace(5) %sum, i32 4, i1 false)
              %shown = getelementptr i8, ptr addrspace(1) %own, i32 132
              call void @llvm.memcpy.p1.p3.i32(ptr addrspace(1) %shown, ptr addrspace(3) @lds, i32 128, i1 false)
              ret void
            }}
            !0 = distinct !{{!0, !1}}  !1 = !{{!"llvm.loop.unroll.count", i32 2}}
            !2 = distinct !{{!2, !3}}  !3 = !{{!"llvm.loop.vectorize.width", i32 2}}
            !4 = distinct !{{!4, !5}}  !5 = !{{!"llvm.loop.distribute.enable", i1 true}}"#,
            writer.text
        )
    }

    fn name(&mut self) -> String {
        self.names += 1;
        format!("%v{}", self.names)
    }

    fn line(&mut self, text: String) {
        writeln!(self.text, "{text}").unwrap();
    }

    fn value(&mut self, text: String) -> String {
        let name = self.name();
        self.line(format!("{name} = {text}"));
        name
    }

    fn start(&mut self, block: &str) {
        self.line(format!("{}:", &block[1..]));
        self.block = block.into();
    }

    fn sum(&mut self) -> String {
        self.value("load i32, ptr addrspace(5) %sum".into())
    }

    fn condition(&mut self) -> String {
        if let Some(counter) = self.counters.last().cloned().filter(|_| self.random.u8(..3) == 0) {
            return self.value(format!("icmp eq i32 {counter}, 0"));
        }
        let sum = self.sum();
        self.value(format!("icmp slt i32 {sum}, 0"))
    }

    /// A typed pointer with room for 32 bytes.
    fn address(&mut self, size: u32) -> String {
        let (region, space) = self.regions[self.random.usize(..self.regions.len())];
        let (ty, element, offset) = (format!("ptr addrspace({space})"), size.min(4), self.random.u32(..6));
        let index = match self.random.u8(..12) {
            0 => {
                let sum = self.sum();
                self.value(format!("and i32 {sum}, 7"))
            }
            1..8 if !self.counters.is_empty() => {
                self.counters[self.random.usize(..self.counters.len())].clone()
            }
            _ => "0".into(),
        };
        let index = if index == "0" {
            offset.to_string()
        } else {
            self.value(format!("add nsw i32 {index}, {offset}"))
        };
        let pointer =
            self.value(format!("getelementptr inbounds [{element} x i8], {ty} {region}, i32 {index}"));
        match self.random.u8(..12) {
            0 => format!("ptr {}", self.value(format!("addrspacecast {ty} {pointer} to ptr"))),
            1 => {
                let condition = self.condition();
                format!(
                    "{ty} {}",
                    self.value(format!("select i1 {condition}, {ty} {pointer}, {ty} {region}"))
                )
            }
            _ => format!("{ty} {pointer}"),
        }
    }

    fn statements(&mut self, most: u32) {
        for _ in 0..self.random.u32(1..=most) {
            let (ty, size) = self.types[self.random.usize(..self.types.len())];
            let (address, align, bits) = (self.address(size), size.min(4), 8 * size);
            match self.random.u8(..16) {
                0..5 => self.absorb(&format!("load {ty}, {address}, align {align}"), ty, bits),
                5..9 => {
                    let sum = self.sum();
                    let wide = self.value(format!("sext i32 {sum} to i128"));
                    let narrow = self.value(format!(
                        "{} i128 {wide} to i{bits}",
                        if bits == 128 { "bitcast" } else { "trunc" }
                    ));
                    let value = self.value(format!("bitcast i{bits} {narrow} to {ty}"));
                    self.line(format!("store {ty} {value}, {address}, align {align}"));
                }
                9..11 => {
                    let source = self.address(size);
                    let value = self.value(format!("load {ty}, {source}, align {align}"));
                    self.line(format!("store {ty} {value}, {address}, align {align}"));
                }
                11 => {
                    let (source, length) = (self.address(size), self.random.u32(..32));
                    let space = |pointer: &str| {
                        pointer.strip_prefix("ptr addrspace(").map_or('0', |rest| rest.as_bytes()[0].into())
                    };
                    let (to, from) = (space(&address), space(&source));
                    let call = match self.random.bool() {
                        true => format!("memmove.p{to}.p{from}.i32({address}, {source}"),
                        false => format!("memset.p{to}.i32({address}, i8 {length}"),
                    };
                    self.line(format!("call void @llvm.{call}, i32 {length}, i1 false)"));
                }
                12..14 if most > 2 => self.diamond(most / 2),
                14.. if most > 2 => self.counted_loop(most / 2),
                _ => {}
            }
        }
    }

    /// Mixes all bits of a value into the sum.
    fn absorb(&mut self, source: &str, ty: &str, bits: u32) {
        let value = self.value(source.into());
        let number = self.value(format!("bitcast {ty} {value} to i{bits}"));
        let wide =
            self.value(format!("{} i{bits} {number} to i128", if bits == 128 { "bitcast" } else { "zext" }));
        let words = self.value(format!("bitcast i128 {wide} to <4 x i32>"));
        let word = self.value(format!("call i32 @llvm.vector.reduce.add.v4i32(<4 x i32> {words})"));
        let sum = self.sum();
        let added = self.value(format!("add i32 {sum}, {word}"));
        let mixed = self.value(format!("mul i32 {added}, -1640531535"));
        self.line(format!("store i32 {mixed}, ptr addrspace(5) %sum"));
    }

    fn diamond(&mut self, most: u32) {
        let (condition, left, right, join) = (self.condition(), self.name(), self.name(), self.name());
        self.line(format!("br i1 {condition}, label {left}, label {right}"));
        for arm in [left, right] {
            self.start(&arm);
            self.statements(most);
            self.line(format!("br label {join}"));
        }
        self.start(&join);
    }

    fn counted_loop(&mut self, most: u32) {
        let [header, latch, exit, counter, next] = [(); 5].map(|()| self.name());
        let (start, step, test) = match self.random.u8(..6) {
            0 => ("0", 1, "ne i32 NEXT, %n"),
            1 => ("%n", -1, "sgt i32 NEXT, 0"),
            2 => ("0", 2, "sle i32 NEXT, %n"),
            3 => ("%n", 3, "ult i32 THIS, 11"),
            4 => ("0", 1, "slt i32 NEXT, 3"),
            _ => ("9", -2, "sge i32 NEXT, 2"),
        };
        let before = self.block.clone();
        self.line(format!("br label {header}"));
        self.start(&header);
        self.line(format!("{counter} = phi i32 [ {start}, {before} ], [ {next}, {latch} ]"));
        self.counters.push(counter.clone());
        self.statements(most);
        self.counters.pop();
        let leaves = if self.random.u8(..4) == 0 { self.condition() } else { String::new() };
        self.line(if leaves.is_empty() {
            format!("br label {latch}")
        } else {
            format!("br i1 {leaves}, label {exit}, label {latch}")
        });
        self.start(&latch);
        let flags = if step > 0 { "nuw nsw" } else { "nsw" };
        self.line(format!("{next} = add {flags} i32 {counter}, {step}"));
        let more = self.value(format!("icmp {}", test.replace("NEXT", &next).replace("THIS", &counter)));
        let hint = HINTS[self.random.usize(..HINTS.len())];
        self.line(format!("br i1 {more}, label {header}, label {exit}{hint}"));
        self.start(&exit);
    }
}
