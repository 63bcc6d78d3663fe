//! Puts variables and their initializers into sections.

use swell_analysis::constant_address;
use swell_ir::{Alias, ConstKind, Constant, Diagnostic, Linkage, Name, Op, Variable, space};
use swell_object::{Relocation, RelocationKind, SectionKind, SymbolKind};

use super::{Linker, error};

/// The most that the file holds in one section. Zeros take no room there.
const MAX_STORED_BYTES: u64 = 1 << 31;
const MAX_ZEROED_BYTES: u64 = 1 << 40;
const MAX_ALIGN_BYTES: u64 = 1 << 21;

impl Linker<'_> {
    pub(super) fn add_variable(&mut self, variable: &Variable) -> Result<(), Diagnostic> {
        let (symbol, name) = (&variable.symbol, &variable.symbol.name);
        let Some(initializer) = &variable.initializer else { return Ok(()) };
        if matches!(name.as_str(), "llvm.global_ctors" | "llvm.global_dtors") && variable.ty.size() > 0 {
            return Err(error(
                name,
                "constructors and destructors of device variables are not supported".into(),
            ));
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
        self.write(index, start, initializer).ok_or_else(|| {
            error(
                name,
                format!("the initializer of `@{name}` cannot be computed when the code object is loaded"),
            )
        })
    }

    /// Must follow the functions and variables.
    pub(super) fn add_alias(&mut self, alias: &Alias) -> Result<(), Diagnostic> {
        let name = &alias.symbol.name;
        let (mut value, mut offset) = (&alias.target, 0);
        for _ in 0..=self.module.aliases.len().min(100) {
            let Some((Some(base), more)) = evaluate(value) else { break };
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
    fn write(&mut self, section: usize, offset: u64, constant: &Constant) -> Option<()> {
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
                    self.write(section, offset + within, member)?;
                }
            }
            _ => match evaluate(constant)? {
                (None, value) => store(&value.to_le_bytes()),
                (Some(name), addend) if size == 8 => {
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

/// A constant as a global's address, if it involves one, plus a number.
fn evaluate(constant: &Constant) -> Option<(Option<&Name>, i64)> {
    let is_segment = |constant: &Constant| {
        matches!(constant.ty.space(), Some(space::LDS | space::PRIVATE | space::REGION))
    };
    let expr = match &constant.kind {
        ConstKind::Global(name) => return (!is_segment(constant)).then_some((Some(name), 0)),
        ConstKind::Int(value) => return Some((None, *value as i64)),
        ConstKind::Zero | ConstKind::Undef | ConstKind::Poison => return Some((None, 0)),
        ConstKind::Expr(expr) if constant.ty.is_scalar() => expr,
        _ => return None,
    };
    let operand = &expr.operands[0];
    let (base, value) = if matches!(expr.op, Op::Gep(_)) { (None, 0) } else { evaluate(operand)? };
    let (base, value) = match expr.op {
        // The null pointer of LDS and of private memory is -1.
        Op::AddrSpaceCast if is_segment(constant) != is_segment(operand) => {
            let null = |constant| if is_segment(constant) { u32::MAX.into() } else { 0 };
            return (base.is_none() && value == null(operand)).then_some((None, null(constant)));
        }
        Op::AddrSpaceCast | Op::BitCast | Op::PtrToInt | Op::IntToPtr | Op::Trunc => (base, value),
        Op::Gep(_) => match constant_address(constant) {
            (pointer, _) if std::ptr::eq(pointer, constant) => return None,
            (pointer, offset) => evaluate(pointer).map(|(base, value)| (base, value.wrapping_add(offset)))?,
        },
        Op::Add | Op::Sub => match (expr.op, base, evaluate(&expr.operands[1])?) {
            (Op::Add, None, (base, other)) | (Op::Add, base, (None, other)) => {
                (base, value.wrapping_add(other))
            }
            (Op::Sub, _, (None, other)) => (base, value.wrapping_sub(other)),
            (Op::Sub, _, (other_base, other)) if base == other_base => (None, value.wrapping_sub(other)),
            _ => return None,
        },
        _ => return None,
    };
    match constant.ty.bits() {
        64 => Some((base, value)),
        bits @ ..64 if base.is_none() => Some((None, value & swell_ir::low_mask(bits) as i64)),
        _ => None,
    }
}
