//! Turns the tables of `opcodes/` into the `Opcode` enum and its `OpcodeInfo` rows.
//!
//! A row is `name | results | sources | flags | numbers`, under a `[format]` heading.
//!
//! - An operand is `class.type`. The classes are `v` (VGPR), `s` (SGPR), `x` (SGPR or constant), `a`
//!   (any of those), `k` (literal), `g` (AGPR), `d` (VGPR or AGPR) and `c` (`d` or an inline constant).
//!   `wN` is a tuple of N dwords in wave32 and half that in wave64. `?` marks an operand that may be
//!   absent, and `^` a source that shares the first result's register.
//! - A flag names a constant of `Flags`, an implicit read (`r:scc`) or write (`w:exec`), or what
//!   exchanging the first two sources gives (`commutes`, `swap:NAME`). `passes:A/B/C` is the length of an
//!   MFMA before CDNA 3, on it and after it; the last number given holds for the rest.
//! - There is a column of numbers per generation. A cell is `-`, or `HEX[@LETTERS][=SPELLING]` entries
//!   joined by commas. The letters limit an entry to some of the generation's instruction sets, in
//!   the order of `Isa`. A `[valu]` number is the VOP3 one, from which the short encodings follow.
//! - Adding 100 to a number stands for the `lds` bit of a load, or for the prefix of a scaled MFMA.
//! - gfx9's generic sets have no letters. Each gets what its members have in common.

use std::fmt::Write;
use std::{env, fs, path::Path};

const TABLES: [&str; 8] = ["scalar", "vector", "compare", "matrix", "lds", "flat", "buffer", "image"];
/// How many instruction sets each generation's column covers.
const COLUMNS: [usize; 4] = [6, 3, 2, 1];
/// Two members of each generic set, which follow the others in `Isa`.
const GENERIC_MEMBERS: [[usize; 2]; 2] = [[3, 4], [1, 2]];

fn main() {
    println!("cargo::rerun-if-changed=opcodes");
    let (mut variants, mut all, mut infos) = (String::new(), String::new(), String::new());
    let mut signatures = Vec::new();
    let mut count = 0;
    for table in TABLES {
        let text = fs::read_to_string(format!("opcodes/{table}.txt")).unwrap();
        let mut format = "";
        for line in text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
            if let Some(heading) = line.strip_prefix('[') {
                format = heading.trim_end_matches(']');
                continue;
            }
            let fields: Vec<&str> = line.split('|').map(str::trim).collect();
            let variant = fields[0].to_uppercase();
            write!(variants, "{variant},").unwrap();
            write!(all, "Opcode::{variant},").unwrap();
            writeln!(infos, "{},", info(format, &fields, &mut signatures)).unwrap();
            count += 1;
        }
    }
    let mut out = format!(
        "/// An operation of any generation, spelled as its gfx11 mnemonic where it has one.
        #[expect(non_camel_case_types)]
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[repr(u16)]
        pub enum Opcode {{ {variants} }}
        static ALL: [Opcode; {count}] = [{all}];
        static INFO: [OpcodeInfo; {count}] = [{infos}];\n"
    );
    for (index, signature) in signatures.iter().enumerate() {
        let operands: Vec<String> = signature.split_whitespace().map(operand).collect();
        writeln!(out, "const S{index}: &[OperandInfo] = &[{}];", operands.join(",")).unwrap();
    }
    fs::write(Path::new(&env::var("OUT_DIR").unwrap()).join("opcodes.rs"), out).unwrap();
}

fn info(format: &str, fields: &[&str], signatures: &mut Vec<String>) -> String {
    let &[name, defs, sources, flags, numbers] = fields else { panic!("malformed row {fields:?}") };
    let [defs, sources] = [defs, sources].map(|signature| {
        signatures.iter().position(|known| known == signature).unwrap_or_else(|| {
            signatures.push(signature.to_owned());
            signatures.len() - 1
        })
    });
    let (mut bits, mut reads, mut writes) = ("0".to_owned(), "0".to_owned(), "0".to_owned());
    let (mut commuted, mut passes) = ("None".to_owned(), [0_u8; 3]);
    if !name.starts_with("s_") && !flags.contains("noexec") {
        reads += "|Implicit::EXEC.bits()";
    }
    for flag in flags.to_uppercase().split_whitespace() {
        match flag.split_once(':') {
            Some(("R", register)) => write!(reads, "|Implicit::{register}.bits()").unwrap(),
            Some(("W", register)) => write!(writes, "|Implicit::{register}.bits()").unwrap(),
            Some(("PASSES", counts)) => {
                for (index, count) in counts.split('/').enumerate() {
                    passes[index..].fill(count.parse().unwrap());
                }
            }
            Some((_, other)) => commuted = format!("Some(Opcode::{other})"),
            None if flag == "COMMUTES" => commuted = format!("Some(Opcode::{})", name.to_uppercase()),
            None if flag == "NOEXEC" => {}
            None => write!(bits, "|Flags::{flag}.bits()").unwrap(),
        }
    }
    let [bits, reads, writes] = [&bits, &reads, &writes].map(|set| set.trim_start_matches("0|"));
    let (mut numbers, mut spellings) = columns(numbers);
    // The members do not agree on what an 8-bit float is.
    let is_portable = !flags.contains("fp8");
    for [first, second] in GENERIC_MEMBERS {
        for (mask, _) in &mut spellings {
            *mask |= (*mask >> first & 1) << numbers.len();
        }
        numbers.push(if is_portable && numbers[first] == numbers[second] {
            numbers[first]
        } else {
            u16::MAX
        });
    }
    format!(
        "OpcodeInfo {{ name: {name:?}, format: Format::{}, defs: S{defs}, sources: S{sources}, \
         flags: Flags::from_bits_retain({bits}), reads: Implicit::from_bits_retain({reads}), \
         writes: Implicit::from_bits_retain({writes}), commuted: {commuted}, numbers: {numbers:?}, \
         spellings: &{spellings:?}, passes: {passes:?} }}",
        capitalized(format)
    )
}

/// The number in each instruction set, and the other spellings with a mask of the sets that use them.
fn columns(text: &str) -> (Vec<u16>, Vec<(u16, &str)>) {
    let (mut numbers, mut spellings) = (Vec::new(), Vec::new());
    for (cell, width) in text.split_whitespace().zip(COLUMNS) {
        let first = numbers.len();
        numbers.resize(first + width, u16::MAX);
        for entry in cell.split(',').filter(|&entry| entry != "-") {
            let (entry, spelling) = entry.split_once('=').unwrap_or((entry, ""));
            let (number, letters) = entry.split_once('@').unwrap_or((entry, &"abcdef"[..width]));
            let mut mask = 0;
            for isa in letters.bytes().map(|letter| first + usize::from(letter - b'a')) {
                numbers[isa] = u16::from_str_radix(number, 16).unwrap();
                mask |= 1 << isa;
            }
            if !spelling.is_empty() {
                spellings.push((mask, spelling));
            }
        }
    }
    (numbers, spellings)
}

fn operand(text: &str) -> String {
    let (class, ty) = text.trim_end_matches(['?', '^']).split_once('.').unwrap();
    let kinds = match class {
        "v" => "VGPR",
        "s" => "SGPR",
        "x" => "SCALAR",
        "a" => "ANY",
        "k" => "LITERAL",
        "g" => "AGPR",
        "d" => "DATA",
        "c" => "ACCUMULATOR",
        _ => panic!("unknown operand class in {text}"),
    };
    let size = ty[1..].parse::<u32>().unwrap_or(0);
    let (ty, dwords) = match ty {
        "mask" => ("Mask".to_owned(), [1, 2]),
        "addr" => ("Address".to_owned(), [2, 2]),
        "b64" | "i64" | "f64" | "v2f32" => (ty.to_uppercase(), [2, 2]),
        "texel" => ("Texel".to_owned(), [1, 1]),
        "left" => ("LeftFactor".to_owned(), [8, 8]),
        "right" => ("RightFactor".to_owned(), [8, 8]),
        "mix" => ("Mix".to_owned(), [1, 1]),
        _ if ty.starts_with('w') => ("Tuple".to_owned(), [size, size / 2]),
        _ if size > 64 => ("Tuple".to_owned(), [size / 32; 2]),
        _ => (ty.to_uppercase(), [1, 1]),
    };
    let (optional, tied) = (text.contains('?'), text.contains('^'));
    format!(
        "OperandInfo {{ kinds: Kinds::{kinds}, ty: OperandType::{ty}, widths: {dwords:?}, \
         optional: {optional}, tied: {tied} }}"
    )
}

fn capitalized(word: &str) -> String {
    word[..1].to_uppercase() + &word[1..]
}
