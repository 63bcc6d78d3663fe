//! Image intrinsics, whose names spell out an opcode and a dimension.

use swell_ir::{Inst, Type, space};
use swell_isa::{Cache, Feature, Flags, Generation, ImageMode, Modifiers, Opcode, parse_image_intrinsic};

use super::Selector;
use super::emit::{Val, Words};
use crate::mir::{self, Bank, Memory};

impl Selector<'_> {
    /// `None` if the name or the arguments have no form that is supported.
    ///
    /// The arguments are: data, the channel mask, addresses, the resource, the sampler and whether its
    /// coordinates are unnormalized, status flags, cache bits. An atomic has no channel mask.
    pub(super) fn image(&self, inst: Inst, name: &str) -> Option<Words> {
        let (e, body, ty, (opcode, dim)) =
            (self.e, self.body, self.body.ty(inst), parse_image_intrinsic(name)?);
        let (atomic, samples) =
            (opcode.is(Flags::ATOMIC), opcode.is(Flags::SAMPLE) && opcode != Opcode::IMAGE_MSAA_LOAD);
        let data_count = usize::from(opcode.is(Flags::STORE | Flags::ATOMIC))
            + usize::from(opcode == Opcode::IMAGE_ATOMIC_CMPSWAP);
        let mut args = body.args(inst);
        let data_args = args.split_off(..data_count)?;
        let mut data: Words = data_args.iter().flat_map(|&arg| self.dwords(arg)).collect();
        let dmask = if atomic {
            1_u128.checked_shl(data.len() as u32)? - 1
        } else {
            body.as_int(*args.split_off_first()?)?
        };
        let (cache, status) = (body.as_int(*args.split_off_last()?)?, body.as_int(*args.split_off_last()?)?);
        // gfx12 has no such bit for an access without a sampler, which is never normalized.
        let unorm = match samples {
            true => body.as_int(*args.split_off_last()?)? != 0,
            false => e.target.generation() < Generation::Gfx12 || opcode.is(Flags::SAMPLE),
        };
        let (addresses, descriptors) =
            args.split_at_checked(args.len().checked_sub(1 + usize::from(samples))?)?;
        let texel = data_args.first().map_or(ty, |&arg| body.ty(arg));
        let mut mode = ImageMode {
            dmask: dmask as u8 & 15,
            dim,
            unorm,
            d16: texel.scalar_bits() == 16,
            ..ImageMode::default()
        };
        let well_formed = (1..16).contains(&dmask)
            && (status == 0 && texel.scalar_bits() >= 16 && (ty == texel || ty == Type::VOID))
            // GCN counts the registers of such a result as if it were not packed.
            && !(mode.d16 && opcode.name().contains("gather4") && e.target.generation() == Generation::Gfx9)
            && addresses.len() == usize::from(mode.address_dwords(opcode))
            && addresses.iter().all(|&address| matches!(body.ty(address).bits(), 16 | 32))
            && descriptors
                .iter()
                .zip([256, 128])
                .all(|(&descriptor, bits)| body.ty(descriptor).bits() == bits);
        if !well_formed {
            return None;
        }
        let width = mode.data_dwords(opcode);
        let mut sources = Words::new();
        if data_count > 0 {
            data.resize(width.into(), Val::UNDEF);
            sources.push(e.tuple_in(Bank::Vgpr, &data));
        }
        sources.push(self.image_address(opcode, &mut mode, addresses)?);
        sources.extend(descriptors.iter().map(|&descriptor| e.tuple(&self.dwords(descriptor))));
        let cache = self.stated_policy(cache as u8) - if atomic { Cache::GLC } else { Cache::empty() };
        let (legal, _) = e.build(opcode, Modifiers { cache, ..Modifiers::imm(mode.imm()) }, &sources, false);
        let result = (!opcode.is(Flags::STORE)).then(|| e.fresh(Bank::Vgpr, width));
        let memory =
            Memory::new(space::GLOBAL as u8, if atomic { mir::Access::Ordered } else { mir::Access::Plain });
        let defs = result.map(|result| result.operand);
        e.push(
            mir::Inst::new(opcode, defs.as_slice(), legal.sources())
                .with_modifiers(legal.modifiers)
                .with_memory(memory),
        );
        let mut dwords = result.map_or_else(Words::new, Val::split);
        dwords.resize(Self::dword_count(ty), Val::UNDEF);
        Some(self.value_of_dwords(ty, &dwords))
    }

    /// Packs coordinates of 16 bits, and completes the mode as the target encodes it.
    fn image_address(
        &self,
        opcode: Opcode,
        mode: &mut ImageMode,
        addresses: &[swell_ir::Value],
    ) -> Option<Val> {
        let (e, body) = (self.e, self.body);
        let is_short = |address: &swell_ir::Value| body.ty(*address).bits() == 16;
        let (others, coordinates) =
            addresses.split_at(addresses.len() - usize::from(mode.coordinates(opcode)));
        mode.a16 = is_short(&coordinates[0]);
        let is_gfx9 = e.target.generation() == Generation::Gfx9;
        // A bias has the size of the coordinates. So have gradients on gfx9; later ones need other opcodes for that.
        let has = |suffix| opcode.name().split('_').any(|word| word == suffix);
        let fits = others.iter().filter(|it| is_short(it)).count() == usize::from(mode.a16 && has("b"))
            && coordinates.iter().all(|it| is_short(it) == mode.a16)
            && !(mode.a16 && is_gfx9 && has("d"));
        fits.then_some(())?;
        let mut dwords: Words = others.iter().flat_map(|&address| self.dwords(address)).collect();
        let coordinates: Words = coordinates.iter().flat_map(|&address| self.dwords(address)).collect();
        let element = if mode.a16 { Type::I16 } else { Type::I32 };
        dwords.extend(e.pack(Type::vector(element, coordinates.len() as u32), &coordinates));
        if is_gfx9 {
            *mode = mode.without_dimension();
        }
        // Even a lone address must be in an even register there, as a pair is.
        if e.has(Feature::AlignedVgprTuples) && dwords.len() == 1 {
            dwords.push(Val::ZERO);
        }
        Some(e.tuple_in(Bank::Vgpr, &dwords))
    }
}
