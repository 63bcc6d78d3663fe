//! Holds every row of the opcode table against `llvm-mc`, in both directions.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, ensure};
use fastrand::Rng;
use swell_isa::{
    Cache, Dpp, DppControl, Feature, Flags, Format, ImageMode, Instruction, Kinds, Omod, Opcode, Operand,
    OperandInfo, OperandType, Packet, Reg, Sdwa, Target, Unit, decode, encode_packet, parse,
};

use crate::tools::{command, finish};

/// Random forms of each opcode. LLVM refuses many, as it knows which modifiers mean something.
const VARIANTS: usize = 12;
/// These get ten times as many, since few of their random forms are legal.
const SELDOM_LEGAL: [Opcode; 4] =
    [Opcode::V_WRITELANE_B32, Opcode::V_MOV_B16, Opcode::V_SWAP_B16, Opcode::S_GET_BARRIER_STATE];
/// Separates the samples, since a refused one gives no output.
const MARKER: &str = "s_nop 0x1234";
const MARKER_BYTES: &str = "[0x34 0x12 0x80 0xbf]";

/// One chip for each set of opcodes, in each wave size.
pub fn targets() -> Vec<Target> {
    let chips: BTreeMap<_, _> =
        Target::all().filter(|it| !it.is_generic()).map(|it| (it.isa(), it)).collect();
    let mut targets: Vec<Target> = chips.into_values().flat_map(|it| [it, it.with_wave_size(64)]).collect();
    targets.dedup();
    targets
}

pub fn check(target: &Target, directory: &Path) -> Result<()> {
    let mut rng = Rng::with_seed(0);
    let opcodes = || Opcode::all().iter().copied().filter(|&opcode| target.supports(opcode));
    let mut packets: Vec<Packet> = Vec::new();
    for opcode in opcodes() {
        let mut sampler = Sampler { target, rng: &mut rng, vary: false };
        packets.push(sampler.instruction(opcode).into());
        sampler.vary = true;
        packets.extend((0..VARIANTS).map(|_| sampler.instruction(opcode).into()));
    }
    for opcode in opcodes().filter(|opcode| SELDOM_LEGAL.contains(opcode)) {
        let mut sampler = Sampler { target, rng: &mut rng, vary: true };
        packets.extend((0..10 * VARIANTS).map(|_| sampler.instruction(opcode).into()));
    }
    let halves: Vec<_> =
        packets.iter().map(|it| it.first.clone()).filter(|it| swell_isa::fits_pair(target, it)).collect();
    for (x, y) in halves.iter().flat_map(|x| halves.iter().map(move |y| (x, y))) {
        packets.push(Packet { first: x.clone(), second: Some(Box::new(y.clone())) });
    }
    let encoded =
        |packet: Packet| Some((encode_packet(target, &packet).ok()?.bytes().collect::<Vec<u8>>(), packet));
    let samples: Vec<_> = packets.into_iter().filter_map(encoded).collect();

    let texts: Vec<String> = samples.iter().map(|(_, packet)| packet.display(target).to_string()).collect();
    let halves = if target.has(Feature::True16) { ",+real-true16" } else { "" };
    let assemble = |features| llvm_mc(target, features, directory, "-show-encoding", &texts, MARKER);
    let mut assembled = assemble("")?;
    if target.has(Feature::UnnamedHalves) {
        assembled =
            assembled.into_iter().zip(assemble(halves)?).map(|(plain, named)| plain.or(named)).collect();
    }
    let hex = |bytes: &[u8], separator| {
        format!("[{}]", bytes.iter().map(|byte| format!("{byte:#04x}")).collect::<Vec<_>>().join(separator))
    };
    let mut confirmed = Vec::new();
    let mut faults = Vec::new();
    for (((bytes, packet), text), theirs) in samples.iter().zip(&texts).zip(assembled) {
        let again = decode(target, bytes).ok().and_then(|(packet, _)| encoded(packet));
        match theirs {
            _ if again.is_none_or(|again| again.0 != *bytes) => {
                faults.push(format!("`{text}` does not decode to itself"))
            }
            Some(line) if line.ends_with(&hex(bytes, ",")) => confirmed.push((bytes, packet.first.opcode)),
            Some(line) => faults.push(format!("`{text}` is {}, but LLVM gives {line}", hex(bytes, ","))),
            None => {}
        }
    }
    let unconfirmed = opcodes().filter(|&opcode| !confirmed.iter().any(|it| it.1 == opcode));
    faults.extend(unconfirmed.map(|opcode| format!("LLVM confirms no form of `{opcode}`")));

    let inputs: Vec<String> = confirmed.iter().map(|(bytes, _)| hex(bytes, " ")).collect();
    for ((bytes, opcode), line) in
        confirmed.iter().zip(llvm_mc(target, halves, directory, "-disassemble", &inputs, MARKER_BYTES)?)
    {
        let line = line.unwrap_or_else(|| format!("nothing for {opcode}"));
        match parse(target, &line).map(|parsed| encoded(parsed.packet)) {
            Ok(Some(ours)) if ours.0 == **bytes => {}
            other => faults.push(format!(
                "LLVM reads {} as `{line}`, from which we get {:x?}",
                hex(bytes, ","),
                other.map(|it| it.map(|it| it.0))
            )),
        }
    }
    ensure!(faults.is_empty(), "{}", faults.join("\n"));
    Ok(())
}

/// What `llvm-mc` makes of each line.
fn llvm_mc(
    target: &Target,
    features: &str,
    directory: &Path,
    mode: &str,
    lines: &[String],
    marker: &str,
) -> Result<Vec<Option<String>>> {
    let path = directory.join("input.s");
    std::fs::write(&path, lines.iter().map(|line| format!("{line}\n{marker}\n")).collect::<String>())?;
    let flags = [
        format!("-mcpu={}", target.name()),
        format!("-mattr=+wavefrontsize{}{features}", target.wave_size()),
    ];
    let output = finish(command!("llvm-mc-22", "-triple=amdgcn-amd-amdhsa", mode, path).args(flags))?.stdout;
    let printed: Vec<&str> = output
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty() && !line.starts_with(['.', ';']))
        .collect();
    let results: Vec<_> = printed
        .split(|line| line.starts_with(MARKER))
        .map(|it| it.first().map(|line| line.to_string()))
        .collect();
    ensure!(results.len() == lines.len() + 1, "llvm-mc stopped at {:?}", lines.get(results.len() - 1));
    Ok(results)
}

struct Sampler<'a> {
    target: &'a Target,
    rng: &'a mut Rng,
    /// Without this, operands are registers and there are no modifiers.
    vary: bool,
}

impl Sampler<'_> {
    fn sometimes(&mut self) -> bool {
        self.vary && self.rng.u8(..4) == 0
    }

    fn mask(&mut self, bits: usize) -> u8 {
        if self.sometimes() { self.rng.u8(..1 << bits) } else { 0 }
    }

    fn instruction(&mut self, opcode: Opcode) -> Instruction {
        let (info, mut inst) = (opcode.info(), Instruction::new(opcode, &[], &[]));
        match opcode.unit() {
            Unit::Valu if !info.sources.is_empty() => self.vector_modifiers(&mut inst),
            Unit::Smem | Unit::Lds | Unit::Vmem if !opcode.is(Flags::EFFECT) => {
                self.memory_modifiers(&mut inst)
            }
            _ if opcode.is(Flags::IMM) => inst.modifiers.imm = 1,
            _ => {}
        }
        let has_base = self.sometimes();
        let mode = ImageMode::from_imm(inst.modifiers.imm);
        let address_dwords = match info.format {
            Format::Image => mode.address_dwords(opcode),
            Format::Mubuf => u8::from(inst.modifiers.offen) + u8::from(inst.modifiers.idxen),
            _ => 2 - u8::from(has_base),
        };
        // On CDNA 1 an MFMA's result is always in AGPRs.
        let agprs =
            self.sometimes() || opcode.is(Flags::MATRIX) && self.target.isa() == swell_isa::Isa::Gfx908;
        let imm = inst.modifiers.imm;
        let mut operand = |expected: &OperandInfo| match expected.ty {
            OperandType::Address if address_dwords == 0 => Operand::Off,
            OperandType::Address => Operand::vgpr(40, address_dwords),
            OperandType::Texel => Operand::vgpr(60, mode.data_dwords(opcode)),
            ty if let Some(dwords) = ty.factor_bits(imm) => {
                self.operand(&expected.with_dwords(dwords), agprs)
            }
            _ if expected.optional
                && expected.kinds == Kinds::SGPR
                && expected.ty != OperandType::Mask
                && !has_base =>
            {
                Operand::Off
            }
            _ => self.operand(expected, agprs),
        };
        inst.defs = info.defs.iter().map(&mut operand).collect();
        inst.sources = info.sources.iter().map(&mut operand).collect();
        if let (Some(tied), Some(&Operand::Reg(reg, dwords))) = (info.tied_source(), inst.defs.first()) {
            let is_texel = info.sources[tied].ty == OperandType::Texel;
            inst.sources[tied] =
                Operand::Reg(reg, if is_texel { dwords } else { info.sources[tied].dwords(self.target) });
        }
        if swell_isa::Waits::of(opcode, 0, self.target).is_some() {
            inst.sources.fill(Operand::Reg(Reg::NULL, 1));
        }
        if inst.modifiers.dpp.is_some() && inst.sources.get(1).is_some_and(|source| source.reg().is_none()) {
            // LLVM's disassembler misprints some of these.
            inst.modifiers.dpp = None;
        }
        let is_cmpx = opcode.unit() == Unit::Valu;
        if info.defs.first().is_some_and(|def| def.optional)
            && if is_cmpx {
                self.target.has(Feature::CmpxOnlyExec)
            } else {
                self.sometimes() || !self.target.can_return(opcode)
            }
        {
            inst.defs.clear();
        }
        inst
    }

    fn operand(&mut self, expected: &OperandInfo, agprs: bool) -> Operand {
        let (kinds, dwords) = (expected.kinds, expected.dwords(self.target));
        let vector = 32 * self.rng.u16(..if self.vary { 7 } else { 4 })
            + if dwords == 1 { self.rng.u16(..4) } else { 0 };
        match kinds {
            Kinds::LITERAL => Operand::Const(0x1234),
            _ if expected.ty == OperandType::Mask && self.rng.bool() => self.target.vcc(),
            _ if kinds.contains(Kinds::INLINE) && self.sometimes() => {
                let inline = self
                    .rng
                    .choice([129, 193, if expected.ty.is_float() { 248 } else { 192 }])
                    .and_then(|number| expected.ty.inline_value(number));
                Operand::Const(
                    inline.filter(|_| self.rng.bool()).unwrap_or(expected.ty.literal_value(0x9876_5432)),
                )
            }
            _ if kinds == Kinds::AGPR || kinds.contains(Kinds::AGPR) && agprs => {
                Operand::Reg(Reg::agpr(vector), dwords)
            }
            _ if kinds.contains(Kinds::VGPR) && !(kinds.contains(Kinds::SGPR) && self.sometimes()) => {
                Operand::vgpr(vector, dwords)
            }
            _ => Operand::sgpr(16 * self.rng.u16(..5), dwords),
        }
    }

    fn vector_modifiers(&mut self, inst: &mut Instruction) {
        let (info, modifiers) = (inst.opcode.info(), &mut inst.modifiers);
        let sources_where = |test: fn(OperandType) -> bool| {
            info.sources.iter().rev().fold(0, |mask, it| {
                mask << 1 | u8::from(test(it.ty) && !it.tied && it.kinds != Kinds::LITERAL)
            })
        };
        let floats = if inst.opcode.is(Flags::SHORT) { 0 } else { sources_where(OperandType::is_float) };
        (modifiers.neg, modifiers.clamp) = (self.mask(3) & floats, self.mask(1) != 0);
        if info.sources[0].ty == OperandType::LeftFactor {
            modifiers.imm = self.rng.u16(..5) | self.rng.u16(..5) << 7;
            [modifiers.op_sel, modifiers.op_sel_hi] =
                [(); 2].map(|()| self.mask(2) * u8::from(inst.opcode.is(Flags::SCALED)));
        } else if inst.opcode.is(Flags::PARTIAL) && info.format == Format::Valu {
            modifiers.op_sel = self.mask(2) << 2 & if inst.opcode.is(Flags::BYTE) { 12 } else { 8 };
        } else if inst.opcode.is(Flags::PERMUTE) && inst.opcode.is(Flags::EXCHANGE) {
            modifiers.op_sel = self.mask(2);
        } else if inst.opcode.is(Flags::MATRIX) {
            modifiers.imm = u16::from(self.mask(7)) * u16::from(self.target.has(Feature::Agprs));
        } else if info.format == Format::Vop3p && info.defs[0].ty != OperandType::B32 {
            modifiers.op_sel = self.mask(info.sources.len().min(3));
            modifiers.op_sel_hi ^= self.mask(info.sources.len().min(3));
        } else if info.format == Format::Valu {
            modifiers.abs = self.mask(3) & floats;
            modifiers.omod =
                if self.sometimes() && info.defs[0].ty.is_float() { Omod::Div2 } else { Omod::None };
            if self.target.has(Feature::True16) {
                modifiers.op_sel = self.mask(4)
                    & (sources_where(OperandType::is_16_bit) | u8::from(info.defs[0].ty.is_16_bit()) << 3);
            }
        }
        if self.sometimes() {
            let controls = [
                DppControl::QuadPerm(0x1b),
                DppControl::RowShr(3),
                DppControl::RowBcast15,
                DppControl::lanes8(0x123456),
            ];
            modifiers.dpp = self.rng.choice(controls).map(Dpp::new);
        } else if self.sometimes() {
            let is_whole = info.defs[0].ty == OperandType::Mask || inst.opcode.is(Flags::FP8);
            let dst_sel = if is_whole { Sdwa::DWORD } else { 5 };
            modifiers.sdwa = Some(Sdwa { dst_sel, dst_unused: 0, src_sel: [1, 4], sext: 0 });
        }
    }

    fn memory_modifiers(&mut self, inst: &mut Instruction) {
        let (opcode, modifiers) = (inst.opcode, &mut inst.modifiers);
        modifiers.offset = if self.vary { self.rng.i32(self.target.offset_range(opcode)) } else { 0 };
        modifiers.offset1 = self.mask(7) * u8::from(opcode.is(Flags::PAIR));
        modifiers.cache = Cache::from_bits_retain(self.mask(5));
        if opcode.is(Flags::ATOMIC) {
            // LLVM drops these bits from some atomics without a word.
            modifiers.cache.remove(Cache::DLC | Cache::SC1);
        }
        if opcode == Opcode::DS_SWIZZLE_B32 {
            // LLVM prints patterns with redundant bits as their plain equivalents.
            modifiers.offset =
                self.rng.choice([0x80e4, 0x41f, 0x1c1f, 0x1e0, 0x907, 0xe005, 0xc440]).unwrap_or_default();
        } else if opcode.format() == Format::Mubuf {
            (modifiers.offen, modifiers.idxen) = (self.rng.bool(), self.sometimes());
        } else if opcode.format() == Format::Image {
            let dmask = if opcode == Opcode::IMAGE_ATOMIC_CMPSWAP { 3 } else { 1 | self.mask(4) };
            let [unorm, d16, tfe, a16] = [(); 4].map(|()| self.sometimes());
            let dim = if opcode == Opcode::IMAGE_MSAA_LOAD { 6 } else { self.rng.u8(..6) };
            let mut mode = ImageMode { dmask, dim, unorm, d16, tfe, a16, ..ImageMode::default() };
            if opcode.is(Flags::RAY) {
                mode =
                    ImageMode { a16: a16 && !opcode.is(Flags::UPDATES), ..ImageMode::of_rays(self.target) };
                modifiers.cache = swell_isa::Cache::empty();
            }
            if self.target.generation() == swell_isa::Generation::Gfx9 {
                mode = mode.without_dimension();
            }
            modifiers.imm = mode.imm();
        }
    }
}
