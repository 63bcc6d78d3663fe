//! Accesses through buffer resources. `amdgpu-expand` has made each resource uniform.

use swell_ir::Intrinsic::{self, *};
use swell_ir::{Align, Inst, space};
use swell_isa::{Cache, Generation, Modifiers, Opcode};

use super::Address;
use super::access::{Path, Transfer};
use crate::mir::{self, Bank, Memory};
use crate::select::Selector;
use crate::select::emit::{Val, Words};

#[derive(Clone, Copy)]
pub struct Buffer {
    resource: Val,
    /// The record, in a structured buffer.
    index: Option<Val>,
    scalar_offset: Val,
    /// What a typed access has in `Modifiers::imm`.
    format: u16,
}

/// How the intrinsics' names and the opcodes' spell each atomic operation, with its type's letter.
const ATOMICS: &[(&str, &str)] = &[
    ("swap", "swap_b"),
    ("cmpswap", "cmpswap_b"),
    ("add", "add_u"),
    ("sub", "sub_u"),
    ("sub.clamp.u32", "csub_u"),
    ("cond.sub.u32", "cond_sub_u"),
    ("smin", "min_i"),
    ("umin", "min_u"),
    ("smax", "max_i"),
    ("umax", "max_u"),
    ("and", "and_b"),
    ("or", "or_b"),
    ("xor", "xor_b"),
    ("inc", "inc_u"),
    ("dec", "dec_u"),
    ("fadd", "add_f"),
    ("fmin", "min_f"),
    ("fmax", "max_f"),
];

impl Selector<'_> {
    pub(in crate::select) fn buffer(&self, inst: Inst, intrinsic: Intrinsic) -> Option<Words> {
        let (e, body, ty) = (self.e, self.body, self.body.ty(inst));
        if intrinsic == MakeBufferRsrc {
            let &[low, high] = &self.words(body.operand(inst, 0))[..] else { return None };
            let with_stride = e.or(e.shl(self.operand(inst, 1), 16), e.zext(high, 16));
            let resource = [low, with_stride, self.operand(inst, 2), self.operand(inst, 3)];
            return (ty.is_ptr() && ty.bits() >= 128).then(|| Self::buffer_pointer(&resource, ty));
        }
        if intrinsic == SBufferLoad {
            return self.scalar_buffer_load(inst);
        }
        let (operands, resource) =
            (body.operands(inst), intrinsic.buffer_resource(body.operands(inst).len())?);
        let at = intrinsic.buffer_scalar_offset(operands.len());
        let (offset, scalar_offset) = (operands[at - 1], operands[at]);
        let format = (at + 3 == operands.len()).then(|| self.immediate(inst, at + 1));
        if format.is_some_and(|format| format > 127) {
            return Some(self.refuse("the format of a typed buffer access has seven bits"));
        }
        let index = (at - resource == 3).then(|| self.operand(inst, resource + 1));
        let buffer = Buffer {
            format: format.map_or(0, |format| format as u16 ^ Modifiers::DEFAULT_FORMAT),
            ..self.buffer_of(operands[resource], index, scalar_offset)
        };
        let mut cache = self.stated_policy(self.immediate(inst, operands.len() - 1) as u8);
        let updates = intrinsic.name().contains("buffer.atomic.");
        let volatile = body.is_volatile_intrinsic(inst);
        if volatile && !updates {
            cache |= self.volatile_policy(resource == 1);
        }
        let access = if volatile || intrinsic.name().contains("atomic") {
            mir::Access::Ordered
        } else {
            mir::Access::Plain
        };
        let memory = Memory::new(space::GLOBAL as u8, access);
        let address = self.buffer_offset(offset);
        let transfer =
            Transfer { path: Path::Buffer, address, align: Align::ONE, cache, memory, buffer: Some(buffer) };
        let data_type = if resource == 0 { ty } else { body.ty(operands[0]) };
        Some(match resource {
            _ if data_type.bits() == 0 => {
                self.refuse(format!("a buffer access of `{data_type}` is not supported"))
            }
            _ if updates => self.buffer_atomic(inst, intrinsic, transfer, resource),
            _ if format.is_some() => self.buffer_format(inst, "tbuffer", transfer, data_type)?,
            _ if intrinsic.name().ends_with(".format") => {
                self.buffer_format(inst, "buffer", transfer, data_type)?
            }
            0 => e.unpack(ty, &self.load_bytes(transfer, ty.store_size(), false)),
            _ => {
                self.store_value(transfer, data_type, &self.words(operands[0]));
                Words::new()
            }
        })
    }

    pub(super) fn buffer_of(
        &self,
        resource: swell_ir::Value,
        index: Option<Val>,
        scalar_offset: swell_ir::Value,
    ) -> Buffer {
        let e = self.e;
        let resource = e.in_sgpr(e.tuple(&self.dwords(resource)));
        Buffer { resource, index, format: 0, scalar_offset: e.scalar(e.plain(self.words(scalar_offset)[0])) }
    }

    fn scalar_buffer_load(&self, inst: Inst) -> Option<Words> {
        let (e, ty) = (self.e, self.body.ty(inst));
        let bits = Some(ty.bits()).filter(|&bits| bits >= 8)?.next_power_of_two();
        let opcode =
            Opcode::from_name(&format!("s_buffer_load_{}{bits}", if bits < 32 { 'u' } else { 'b' }))?;
        let sources = [
            e.in_sgpr(e.tuple(&self.dwords(self.body.operand(inst, 0)))),
            e.in_sgpr(e.plain(self.operand(inst, 1))),
        ];
        // Before gfx12, a scalar load has no bit for streaming.
        let lacking =
            if e.target.generation() < Generation::Gfx12 { Cache::SLC | Cache::SC1 } else { Cache::empty() };
        let cache = self.stated_policy(self.immediate(inst, 2) as u8) - lacking;
        let (load, results) = e.build(opcode, Modifiers { cache, ..Modifiers::default() }, &sources, true);
        e.push(load.with_memory(Memory::new(space::CONSTANT as u8, mir::Access::Invariant)));
        Some(e.unpack(ty, &results[0].split()[..Self::dword_count(ty)]))
    }

    /// A load or a store of up to four channels, which the hardware converts as the resource or the
    /// instruction says.
    fn buffer_format(
        &self,
        inst: Inst,
        family: &str,
        transfer: Transfer,
        ty: swell_ir::Type,
    ) -> Option<Words> {
        let (e, loads) = (self.e, self.body.ty(inst) == ty);
        let width = match ty.scalar_bits() {
            16 => "d16_",
            32 => "",
            _ => return None,
        };
        let (verb, channels) = (if loads { "load" } else { "store" }, "xyzw".get(..ty.lanes() as usize)?);
        let opcode = Opcode::from_name(&format!("{family}_{verb}_{width}format_{channels}"))?;
        if !loads {
            let data = e.tuple_in(Bank::Vgpr, &self.dwords(self.body.operand(inst, 0)));
            return Some(self.access(transfer, opcode, &[data], false));
        }
        // A single half keeps the rest of its register.
        let kept = [Val::UNDEF];
        let kept = &kept[..usize::from(ty.bits() == 16)];
        Some(self.value_of_dwords(ty, &self.access(transfer, opcode, kept, true)[0].split()))
    }

    /// The bounds check sees the parts' sum without wrapping, so a constant is split off only if it cannot wrap.
    fn buffer_offset(&self, offset: swell_ir::Value) -> Address {
        let body = self.body;
        if let Some((sum, swell_ir::Op::Add, &[rest, constant])) = body.def(offset)
            && body.flags(sum).contains(swell_ir::Flags::NUW)
            && let Some(bytes) = body.as_int(constant)
        {
            return Address::new(&self.words(rest)).plus(bytes as i64);
        }
        let offset = self.words(offset)[0];
        match (offset.constant(), self.e.inputs_of(offset, Opcode::V_ADD_NC_U32)) {
            (Some(bytes), _) => Address::new(&[Val::ZERO]).plus(bytes.into()),
            (_, Some([constant, rest, _]))
                if constant.imm().is_some() && constant.is_non_negative() && rest.is_non_negative() =>
            {
                Address::new(&[rest]).plus(constant.max.into())
            }
            _ => Address::new(&[offset]),
        }
    }

    fn buffer_atomic(&self, inst: Inst, intrinsic: Intrinsic, transfer: Transfer, values: usize) -> Words {
        let (e, body, ty) = (self.e, self.body, self.body.ty(inst));
        let spelling = ATOMICS
            .iter()
            .find(|row| intrinsic.name().rsplit("atomic.").next() == Some(row.0))
            .map(|row| row.1);
        let name = match (spelling.unwrap_or_default(), ty.scalar()) {
            ("add_f", swell_ir::Type::F16) if ty.lanes() == 2 => "pk_add_f16".into(),
            ("add_f", swell_ir::Type::BF16) if ty.lanes() == 2 => "pk_add_bf16".into(),
            (spelling, _) => format!("{spelling}{}", if ty.is_vector() { 0 } else { ty.bits() }),
        };
        let Some(opcode) =
            Opcode::from_name(&format!("buffer_atomic_{name}")).filter(|&opcode| self.require(inst, opcode))
        else {
            return self.refuse(format!("`llvm.{}` is not supported for `{ty}`", intrinsic.name()));
        };
        let data: Words =
            body.operands(inst)[..values].iter().flat_map(|&value| self.dwords(value)).collect();
        let transfer = Transfer { cache: transfer.cache - Cache::GLC, ..transfer };
        let results = self.access(transfer, opcode, &[e.tuple_in(Bank::Vgpr, &data)], !body.is_unused(inst));
        e.unpack(ty, &results.first().copied().unwrap_or(Val::undef(2)).split()[..Self::dword_count(ty)])
    }

    /// A buffer instruction's sources after its data.
    pub(super) fn buffer_operands(
        &self,
        buffer: Buffer,
        address: Address,
        opcode: Opcode,
        modifiers: &mut Modifiers,
    ) -> [Val; 3] {
        let e = self.e;
        modifiers.imm = buffer.format;
        modifiers.offset = address.offset as i32 & *e.target.offset_range(opcode).end();
        let offset = Some(self.materialize(address.plus((-modifiers.offset).into()))[0])
            .filter(|offset| !offset.is(0));
        (modifiers.idxen, modifiers.offen) = (buffer.index.is_some(), offset.is_some());
        let parts: Words = buffer.index.into_iter().chain(offset).collect();
        let vector = if parts.is_empty() { Val::OFF } else { e.tuple_in(Bank::Vgpr, &parts) };
        // gfx12 takes no constant here.
        let scalar_offset = match buffer.scalar_offset {
            offset if !e.has(swell_isa::Feature::TemporalHints) => offset,
            offset if offset.is(0) => Val::fixed(swell_isa::Reg::NULL, 1),
            offset => e.in_sgpr(offset),
        };
        [vector, buffer.resource, scalar_offset]
    }
}
