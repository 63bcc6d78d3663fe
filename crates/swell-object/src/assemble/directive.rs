//! The directives for sections, symbols and data.

use swell_isa::{Target, split_name};

use super::symbols::FixupKind;
use super::{Assembler, yaml};
use crate::{Binding, SectionKind, SymbolKind, Visibility};

const MAX_SECTION_BYTES: u64 = 1 << 31;
const MAX_ALIGN_LOG2: i64 = 21;

/// Directives that affect only debug information or other linkers' optimizations.
const IGNORED: [&str; 5] = [".loc", ".ident", ".addrsig", ".addrsig_sym", ".end"];

impl<'a> Assembler<'a> {
    pub(super) fn directive(&mut self, name: &str, rest: &'a str) -> Result<(), String> {
        let arguments: Vec<&str> = split_arguments(rest);
        let first = arguments.first().copied().unwrap_or_default();
        let symbol_name =
            || split_name(first).map(|it| it.0).ok_or_else(|| format!("`{name}` needs a symbol"));
        match (name, &arguments[..]) {
            (".text" | ".data" | ".bss" | ".rodata", []) => self.switch_to(name, None),
            (".section", [section, more @ ..]) => {
                self.switch_to(section.trim_matches('"'), more.first().copied())
            }
            (".amdgcn_target", [id]) => self.check_target(id.trim_matches('"'))?,
            (".amdhsa_code_object_version", [version]) => match self.number(version)? {
                version @ (5 | 6) => self.object.version = version as u8,
                other => return Err(format!("code object version {other} is not supported; use 5 or 6")),
            },
            (".amdgpu_metadata", []) => self.metadata()?,
            (".amdhsa_kernel", [_]) => self.kernel(symbol_name()?)?,
            (".set" | ".equ", [_, value]) => self.set(symbol_name()?, value)?,
            (
                ".globl" | ".global" | ".weak" | ".local" | ".hidden" | ".protected" | ".type" | ".size",
                [_, more @ ..],
            ) => {
                let symbol = self.symbol(symbol_name()?)?;
                self.describe(symbol, name, more.first().copied().unwrap_or_default())?;
            }
            (".comm", [_, size, more @ ..]) => {
                let section = self.section.replace(self.object.section(".bss", SectionKind::Zeroed));
                self.align(more.first().map_or(Ok(1), |align| self.number(align))?, None)?;
                self.label(symbol_name()?)?;
                self.fill(self.number(size)?, 1, 0)?;
                self.section = section;
            }
            (".file", _) => self.keeps_debug_sections = false,
            _ if IGNORED.contains(&name) || name.starts_with(".cfi_") || self.section.is_none() => {}
            _ => self.data(name, &arguments)?,
        }
        Ok(())
    }

    fn switch_to(&mut self, name: &str, flags: Option<&str>) {
        let has =
            |flag: char, prefix: &str| flags.map_or(name.starts_with(prefix), |flags| flags.contains(flag));
        let kind = match name {
            crate::calls::SECTION => Some(SectionKind::Info),
            _ if name.starts_with(".debug_") && self.keeps_debug_sections => Some(SectionKind::Info),
            _ if name.starts_with(".bss") => Some(SectionKind::Zeroed),
            _ if has('x', ".text") => Some(SectionKind::Code),
            _ if has('w', ".data") => Some(SectionKind::Data),
            _ => has('a', ".rodata").then_some(SectionKind::ReadOnly),
        };
        self.section = kind.map(|kind| self.object.section(name, kind));
    }

    fn check_target(&mut self, triple_and_id: &str) -> Result<(), String> {
        let id = triple_and_id.splitn(5, '-').last().unwrap_or_default();
        let (named, target) = (Target::from_name(id).map_err(|error| error.0)?, self.object.target);
        if named.name() != target.name() {
            return Err(format!("this text is for {}, not {}", named.name(), target.name()));
        }
        let modes = id
            .split(':')
            .skip(1)
            .map(|mode| format!("{}{},", &mode[mode.len() - 1..], &mode[..mode.len() - 1]));
        self.object.target = target.with_features(&modes.collect::<String>()).map_err(|error| error.0)?;
        Ok(())
    }

    fn metadata(&mut self) -> Result<(), String> {
        let mut text = String::new();
        loop {
            match self.next_line().ok_or("`.amdgpu_metadata` has no end")? {
                line if line.trim_start().starts_with(".end_amdgpu_metadata") => break,
                line => text.extend([line, "\n"]),
            }
        }
        self.object.metadata = Some(yaml::parse(&text)?);
        Ok(())
    }

    fn describe(&mut self, index: usize, directive: &str, value: &'a str) -> Result<(), String> {
        let size = self.number(value);
        let symbol = &mut self.object.symbols[index];
        match (directive, size) {
            (".globl" | ".global", _) => symbol.binding = Binding::Global,
            (".weak", _) => symbol.binding = Binding::Weak,
            (".local", _) => symbol.binding = Binding::Local,
            (".hidden", _) => symbol.visibility = Visibility::Hidden,
            (".protected", _) => symbol.visibility = Visibility::Protected,
            (".type", _) => {
                symbol.kind =
                    if value.ends_with("function") { SymbolKind::Function } else { SymbolKind::Variable }
            }
            (_, Ok(size)) => symbol.size_bytes = size as u64,
            (_, Err(_)) => self.fix_later(FixupKind::Size(index), value)?,
        }
        Ok(())
    }

    fn data(&mut self, name: &str, arguments: &[&'a str]) -> Result<(), String> {
        let size = match name {
            ".byte" => 1,
            ".short" | ".2byte" => 2,
            ".long" | ".int" | ".4byte" => 4,
            ".quad" | ".8byte" => 8,
            _ => 0,
        };
        let number = |index: usize, default: i64| {
            arguments.get(index).filter(|it| !it.is_empty()).map_or(Ok(default), |it| self.number(it))
        };
        match name {
            _ if size != 0 => arguments.iter().try_for_each(|&expression| match self.number(expression) {
                Ok(value) => self.append(&value.to_le_bytes()[..size]),
                Err(_) => self
                    .append(&[0; 8][..size])
                    .and_then(|()| self.fix_later(FixupKind::Value(size), expression)),
            }),
            ".ascii" | ".asciz" | ".string" => arguments.iter().try_for_each(|text| {
                let bytes = unescape(text).ok_or("malformed string")?;
                self.append(&[&bytes[..], &[0][..usize::from(name != ".ascii")]].concat())
            }),
            ".zero" | ".space" | ".skip" => self.fill(number(0, 0)?, 1, number(1, 0)?),
            ".fill" => self.fill(number(0, 0)?, number(1, 1)?, number(2, 0)? & 0xffff_ffff),
            ".p2align" | ".p2alignl" | ".align" | ".balign" => {
                let (amount, filler) = (number(0, 0)?, number(1, 0)? as u32);
                let filler = if name == ".p2alignl" { filler } else { (filler & 255) * 0x0101_0101 };
                let bytes =
                    if name.starts_with(".p2") { 1 << amount.clamp(0, MAX_ALIGN_LOG2 + 1) } else { amount };
                self.align(bytes, Some(filler).filter(|&filler| filler != 0))
            }
            _ => Err(format!("the directive `{name:.40}` is not supported in this form")),
        }
    }

    fn align(&mut self, bytes: i64, filler: Option<u32>) -> Result<(), String> {
        if bytes.count_ones() != 1 || bytes.trailing_zeros() > MAX_ALIGN_LOG2 as u32 {
            return Err(format!("an alignment must be a power of two, up to 2^{MAX_ALIGN_LOG2}"));
        }
        let section = self.current()?;
        let size = if let Some(filler) = filler {
            section.align_with(bytes as u64, filler)
        } else {
            section.align(bytes as u64)
        };
        if size > MAX_SECTION_BYTES { Err(format!("`{}` is too large", section.name)) } else { Ok(()) }
    }

    fn fill(&mut self, count: i64, size: i64, value: i64) -> Result<(), String> {
        let section = self.current()?;
        let total = (count as u64).saturating_mul(size as u64);
        if !(0..=8).contains(&size) || total.saturating_add(section.size_bytes) > MAX_SECTION_BYTES {
            return Err(format!("cannot add {count} values of {size} bytes to `{}`", section.name));
        }
        if value == 0 {
            section.append_zeros(total);
            return Ok(());
        }
        self.append(&value.to_le_bytes()[..size as usize].repeat(count as usize))
    }
}

/// Splits at the commas outside strings and parentheses.
fn split_arguments(text: &str) -> Vec<&str> {
    let (mut depth, mut quoted, mut escaped) = (0_i32, false, false);
    let is_separator = |char| {
        quoted ^= char == '"' && !escaped;
        escaped = char == '\\' && !escaped;
        depth += if quoted { 0 } else { i32::from(char == '(') - i32::from(char == ')') };
        char == ',' && depth == 0 && !quoted
    };
    text.split(is_separator).map(str::trim).filter(|_| !text.is_empty()).collect()
}

fn unescape(text: &str) -> Option<Vec<u8>> {
    let mut rest = text.strip_prefix('"')?.strip_suffix('"')?;
    let mut bytes = Vec::new();
    while let Some((plain, escape)) = rest.split_once('\\') {
        bytes.extend(plain.bytes());
        let (digits, radix, most) = escape.strip_prefix('x').map_or((escape, 8, 3), |digits| (digits, 16, 2));
        let length = digits.chars().take(most).take_while(|char| char.is_digit(radix)).count();
        if length > 0 {
            bytes.push(u8::from_str_radix(&digits[..length], radix).ok()?);
            rest = &digits[length..];
        } else {
            bytes.push(b"\x08\x0c\n\r\t\"\\"["bfnrt\"\\".find(escape.chars().next()?)?]);
            rest = &escape[1..];
        }
    }
    bytes.extend(rest.bytes());
    Some(bytes)
}
