//! Puts variables and their initializers into sections.

use rustc_hash::FxHashSet;
use swell_analysis::constant_address;
use swell_ir::{Alias, ConstKind, Constant, Diagnostic, Linkage, Name, Op, Variable, space};
use swell_object::{Relocation, RelocationKind, SectionKind, SymbolKind};

use super::{Linker, error};

/// The most that the file holds in one section. Zeros take no room there.
const MAX_STORED_BYTES: u64 = 1 << 31;
const MAX_ZEROED_BYTES: u64 = 1 << 40;
const MAX_ALIGN_BYTES: u64 = 1 << 21;

/// A constant as the linker computes it.
#[derive(Clone, Copy, Default)]
struct Sum<'a> {
    plus: Option<&'a Name>,
    minus: Option<&'a Name>,
    addend: i64,
}

/// A distance between two symbols, which is filled in when both have their places.
struct Distance<'a> {
    holder: &'a Name,
    section: usize,
    offset: u64,
    size_bytes: usize,
    sum: Sum<'a>,
}

impl<'a> Linker<'a> {
    /// Must follow the functions.
    pub(super) fn add_data(&mut self) -> Result<(), Diagnostic> {
        let module = self.module;
        let mut subtracted = FxHashSet::default();
        for initializer in module.variables.values().filter_map(|variable| variable.initializer.as_ref()) {
            let mut has_addresses = false;
            initializer.for_each_global(&mut |_| has_addresses = true);
            if has_addresses {
                find_subtracted(initializer, &mut subtracted);
            }
        }
        let mut distances = Vec::new();
        for (name, variable) in &module.variables {
            self.add_variable(variable, subtracted.contains(name), &mut distances)?;
        }
        module.aliases.values().try_for_each(|alias| self.add_alias(alias))?;
        for distance in &distances {
            self.write_distance(distance).ok_or_else(|| cannot_compute(distance.holder))?;
        }
        if !distances.is_empty() {
            self.object
                .sections
                .iter_mut()
                .for_each(|section| section.relocations.sort_by_key(|it| it.offset));
        }
        Ok(())
    }

    /// A variable that `is_subtracted` goes beside the distances from it, so that relocations can give those.
    fn add_variable(
        &mut self,
        variable: &'a Variable,
        is_subtracted: bool,
        distances: &mut Vec<Distance<'a>>,
    ) -> Result<(), Diagnostic> {
        let (symbol, name) = (&variable.symbol, &variable.symbol.name);
        let Some(initializer) = &variable.initializer else { return Ok(()) };
        if matches!(name.as_str(), "llvm.global_ctors" | "llvm.global_dtors") && variable.ty.size() > 0 {
            return Err(error(name, format!("`@{name}` needs the pass `amdgpu-lower-ctor-dtor`")));
        }
        let for_compiler =
            symbol.linkage == Linkage::Appending || symbol.section.as_deref() == Some("llvm.metadata");
        if for_compiler
            || symbol.linkage == Linkage::AvailableExternally
            || matches!(symbol.space, space::LDS | space::REGION)
        {
            return Ok(());
        }
        let (size, align) = (variable.ty.size(), variable.align().bytes());
        let mut has_addresses = false;
        initializer.for_each_global(&mut |_| has_addresses = true);
        let blank = initializer.is_zero() || initializer.is_undef_or_poison();
        let (default_name, kind) = match variable.constant && !variable.externally_initialized {
            _ if is_subtracted => (".data", SectionKind::Data),
            constant if blank && symbol.section.is_none() && (!constant || size > 4096) => {
                (".bss", SectionKind::Zeroed)
            }
            true if !has_addresses => (".rodata", SectionKind::ReadOnly),
            _ => (".data", SectionKind::Data),
        };
        let mut index = self.object.section(symbol.section.as_deref().unwrap_or(default_name), kind);
        if self.object.sections[index].kind != kind {
            index = self.object.section(default_name, kind);
        }
        let section = &mut self.object.sections[index];
        let limit = if kind == SectionKind::Zeroed { MAX_ZEROED_BYTES } else { MAX_STORED_BYTES };
        if section.size_bytes.saturating_add(size) > limit || align > MAX_ALIGN_BYTES {
            return Err(error(
                name,
                format!("`@{name}` is too large for a code object: {size} bytes, aligned to {align}"),
            ));
        }
        let start = section.align(align);
        section.append_zeros(size.max(1));
        self.define(name, SymbolKind::Variable, (index, start), size);
        self.write((index, start), initializer, name, distances).ok_or_else(|| cannot_compute(name))
    }

    fn write_distance(
        &mut self,
        &Distance { section, offset, size_bytes, sum, .. }: &Distance,
    ) -> Option<()> {
        let (to, from) = (self.symbol(sum.plus?), self.symbol(sum.minus?));
        let (from_section, from_offset) = self.object.symbols[from].place?;
        let addend = sum.addend.wrapping_sub(from_offset as i64);
        match self.object.symbols[to].place {
            Some((to_section, to_offset)) if to_section == from_section => {
                let bytes = addend.wrapping_add(to_offset as i64).to_le_bytes();
                self.object.sections[section].bytes[offset as usize..][..size_bytes]
                    .copy_from_slice(&bytes[..size_bytes]);
            }
            _ => {
                let kinds = [RelocationKind::Rel32, RelocationKind::Rel64];
                let kind = kinds
                    .into_iter()
                    .find(|kind| kind.size_bytes() == size_bytes && from_section == section)?;
                self.protect(to);
                let relocation =
                    Relocation { offset, kind, symbol: to, addend: addend.wrapping_add(offset as i64) };
                self.object.sections[section].relocations.push(relocation);
            }
        }
        Some(())
    }

    fn add_alias(&mut self, alias: &Alias) -> Result<(), Diagnostic> {
        let name = &alias.symbol.name;
        let (mut value, mut offset) = (&alias.target, 0);
        for _ in 0..=self.module.aliases.len().min(100) {
            let Some(Sum { plus: Some(base), minus: None, addend: more }) = evaluate(value) else { break };
            offset = more.wrapping_add(offset);
            if let Some(next) = self.module.aliases.get(base) {
                value = &next.target;
                continue;
            }
            let target = self.symbol(base);
            let swell_object::Symbol { kind, place: Some((section, start)), size_bytes, .. } =
                self.object.symbols[target]
            else {
                break;
            };
            let Some(size_bytes) = size_bytes.checked_sub(offset as u64) else { break };
            self.define(name, kind, (section, start + offset as u64), size_bytes);
            return Ok(());
        }
        Err(error(name, format!("the alias `@{name}` does not point into something that is defined here")))
    }

    /// Writes a constant over zeros.
    fn write(
        &mut self,
        (section, offset): (usize, u64),
        constant: &'a Constant,
        holder: &'a Name,
        distances: &mut Vec<Distance<'a>>,
    ) -> Option<()> {
        let size = constant.ty.store_size() as usize;
        let mut store = |bytes: &[u8]| {
            let size = size.min(bytes.len());
            self.object.sections[section].bytes[offset as usize..][..size].copy_from_slice(&bytes[..size]);
        };
        match &constant.kind {
            _ if constant.is_zero() || constant.is_undef_or_poison() => {}
            ConstKind::Int(value) => store(&value.to_le_bytes()),
            ConstKind::Float(bits) => store(&bits.to_le_bytes()),
            ConstKind::WideInt(words) => {
                store(&words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>())
            }
            ConstKind::Bytes(bytes) => store(bytes),
            ConstKind::Aggregate(lanes)
                if constant.ty.is_vector() && !constant.ty.scalar_bits().is_multiple_of(8) =>
            {
                store(&pack_bits(lanes, size)?);
            }
            ConstKind::Aggregate(members) => {
                let lane_bytes = constant.ty.is_vector().then(|| u64::from(constant.ty.scalar_bits() / 8));
                for (member, index) in members.iter().zip(0..) {
                    let within =
                        lane_bytes.map_or_else(|| constant.ty.member_offset(index), |bytes| bytes * index);
                    self.write((section, offset + within), member, holder, distances)?;
                }
            }
            _ => match evaluate(constant)? {
                Sum { plus: None, minus: None, addend } => store(&addend.to_le_bytes()),
                sum @ Sum { minus: Some(_), .. } => {
                    distances.push(Distance { holder, section, offset, size_bytes: size, sum })
                }
                Sum { plus: Some(name), addend, .. } if size == 8 => {
                    let relocation =
                        Relocation { offset, kind: RelocationKind::Abs64, symbol: self.symbol(name), addend };
                    self.object.sections[section].relocations.push(relocation);
                }
                _ => return None,
            },
        }
        Some(())
    }
}

/// The bytes of a vector whose lanes are not whole bytes.
fn pack_bits(lanes: &[Constant], size: usize) -> Option<Vec<u8>> {
    let mut bytes = vec![0; size];
    for (index, lane) in lanes.iter().enumerate().filter(|(_, lane)| !lane.is_undef_or_poison()) {
        let (value, width) = (lane.as_int()?, lane.ty.bits() as usize);
        for (bit, at) in (0..width).zip(index * width..) {
            bytes[at / 8] |= (value >> bit & 1) as u8 * (1 << (at % 8));
        }
    }
    Some(bytes)
}

fn cannot_compute(name: &Name) -> Diagnostic {
    error(name, format!("the initializer of `@{name}` cannot be computed when the code object is loaded"))
}

fn find_subtracted<'a>(constant: &'a Constant, found: &mut FxHashSet<&'a Name>) {
    match &constant.kind {
        ConstKind::Aggregate(members) => members.iter().for_each(|member| find_subtracted(member, found)),
        _ => found.extend(evaluate(constant).and_then(|sum| sum.minus)),
    }
}

impl<'a> Sum<'a> {
    fn number(addend: i64) -> Self {
        Sum { addend, ..Sum::default() }
    }

    fn negated(self) -> Self {
        Sum { plus: self.minus, minus: self.plus, addend: self.addend.wrapping_neg() }
    }

    fn is_number(self) -> bool {
        self.plus.is_none() && self.minus.is_none()
    }

    /// `None` if two symbols have the same sign.
    fn add(self, other: Self) -> Option<Self> {
        let only = |a: Option<&'a Name>, b: Option<&'a Name>| (a.is_none() || b.is_none()).then(|| a.or(b));
        let (plus, minus) = (only(self.plus, other.plus)?, only(self.minus, other.minus)?);
        let addend = self.addend.wrapping_add(other.addend);
        Some(if plus == minus { Sum::number(addend) } else { Sum { plus, minus, addend } })
    }
}

fn evaluate(constant: &Constant) -> Option<Sum<'_>> {
    let is_segment = |constant: &Constant| {
        matches!(constant.ty.space(), Some(space::LDS | space::PRIVATE | space::REGION))
    };
    let expr = match &constant.kind {
        ConstKind::Global(name) => {
            return (!is_segment(constant)).then_some(Sum { plus: Some(name), ..Sum::default() });
        }
        ConstKind::Int(value) => return Some(Sum::number(*value as i64)),
        ConstKind::Zero | ConstKind::Undef | ConstKind::Poison => return Some(Sum::default()),
        ConstKind::Expr(expr) if constant.ty.is_scalar() && constant.ty.bits() <= 64 => expr,
        _ => return None,
    };
    let operand = &expr.operands[0];
    let sum = match expr.op {
        // The null pointer of LDS and of private memory is -1.
        Op::AddrSpaceCast if is_segment(constant) != is_segment(operand) => {
            let null = |constant| if is_segment(constant) { u32::MAX.into() } else { 0 };
            let is_null = evaluate(operand).is_some_and(|sum| sum.is_number() && sum.addend == null(operand));
            return is_null.then(|| Sum::number(null(constant)));
        }
        // A symbol's high bits are lost in a narrow value, so that cannot be widened again.
        Op::AddrSpaceCast | Op::BitCast | Op::PtrToInt | Op::IntToPtr | Op::Trunc => {
            evaluate(operand).filter(|sum| sum.is_number() || constant.ty.bits() <= operand.ty.bits())?
        }
        Op::Gep(_) => match constant_address(constant) {
            (pointer, _) if std::ptr::eq(pointer, constant) => return None,
            (pointer, offset) => evaluate(pointer)?.add(Sum::number(offset))?,
        },
        Op::Add => evaluate(operand)?.add(evaluate(&expr.operands[1])?)?,
        Op::Sub => evaluate(operand)?.add(evaluate(&expr.operands[1])?.negated())?,
        _ => return None,
    };
    let mask = swell_ir::low_mask(constant.ty.bits()) as i64;
    Some(if sum.is_number() { Sum::number(sum.addend & mask) } else { sum })
}
