//! Sends each intrinsic to its family, and selects those that have none.

use smallvec::smallvec;
use swell_ir::Intrinsic::*;
use swell_ir::{Inst, IntPred, Intrinsic, Traits, Type, space};
use swell_isa::Opcode::*;
use swell_isa::{Feature, Flags, Modifiers, Opcode, Reg, Waits};

use super::Selector;
use super::emit::{Val, Words, word_count};
use super::inputs::input_of;
use super::vectors::reduction_step;
use crate::abi::Inputs;
use crate::mir;

/// Intrinsics that are an instruction with at most an immediate and one register.
const WITH_IMMEDIATE: &[(Intrinsic, Opcode)] = &[
    (SSleep, S_SLEEP),
    (SSetprio, S_SETPRIO),
    (SNop, S_NOP),
    (SSethalt, S_SETHALT),
    (SWaitcnt, S_WAITCNT),
    (SBarrierWait, S_BARRIER_WAIT),
    (SWaitLoadcnt, S_WAIT_LOADCNT),
    (SWaitStorecnt, S_WAIT_STORECNT),
    (SWaitDscnt, S_WAIT_DSCNT),
    (SWaitKmcnt, S_WAIT_KMCNT),
    (SWaitSamplecnt, S_WAIT_SAMPLECNT),
    (SWaitBvhcnt, S_WAIT_BVHCNT),
    (SWaitExpcnt, S_WAIT_EXPCNT),
    (SSleepVar, S_SLEEP_VAR),
    (SGetWaveid, S_GET_WAVEID_IN_WORKGROUP),
    (SGetreg, S_GETREG_B32),
    (SSetreg, S_SETREG_B32),
    (SGetpc, S_GETPC_B64),
    (SMemtime, S_MEMTIME),
    (SMemrealtime, S_MEMREALTIME),
    (SSendmsg, S_SENDMSG),
    (SSendmsghalt, S_SENDMSGHALT),
    (SIncperflevel, S_INCPERFLEVEL),
    (SDecperflevel, S_DECPERFLEVEL),
    (STtracedata, S_TTRACEDATA),
    (STtracedataImm, S_TTRACEDATA_IMM),
];

const GLOBAL_WAVE_SYNC: &[(Intrinsic, Opcode)] = &[
    (DsGwsInit, DS_GWS_INIT),
    (DsGwsBarrier, DS_GWS_BARRIER),
    (DsGwsSemaBr, DS_GWS_SEMA_BR),
    (DsGwsSemaP, DS_GWS_SEMA_P),
    (DsGwsSemaV, DS_GWS_SEMA_V),
    (DsGwsSemaReleaseAll, DS_GWS_SEMA_RELEASE_ALL),
];

/// The ids that the HSA trap handler knows.
const TRAP: u16 = 2;
const DEBUG_TRAP: u16 = 3;
const MESSAGE_GET_REALTIME: u16 = 0x83;
/// `s_getreg_b32` of the 20-bit cycle counter.
const SHADER_CYCLES: u16 = 29 | 19 << 11;
/// The same of each half of a counter of 64 bits.
const SHADER_CYCLES_LO: u16 = 29 | 31 << 11;
const SHADER_CYCLES_HI: u16 = 30 | 31 << 11;

impl Selector<'_> {
    pub(super) fn intrinsic(&mut self, inst: Inst, intrinsic: Intrinsic) -> Words {
        if let Some(input) = input_of(intrinsic) {
            return self.input(input);
        }
        if let Some(step) = reduction_step(intrinsic) {
            return self.reduce(step, &self.operation(inst));
        }
        if let Some(&(_, opcode)) = GLOBAL_WAVE_SYNC.iter().find(|row| row.0 == intrinsic) {
            return self.global_wave_sync(inst, opcode);
        }
        if let Some(words) = self.special_access(inst, intrinsic) {
            return words;
        }
        let family = self.matrix(inst, intrinsic.name().trim_start_matches("amdgcn."));
        let family = family.or_else(|| self.matrix_load(inst, intrinsic));
        let family = family.or_else(|| self.direct(inst, intrinsic)).or_else(|| self.buffer(inst, intrinsic));
        family
            .or_else(|| self.barrier_intrinsic(inst, intrinsic))
            .or_else(|| self.traversal_stack(inst, intrinsic))
            .or_else(|| self.across_lanes(inst, intrinsic))
            .unwrap_or_else(|| self.other_intrinsic(inst, intrinsic))
    }

    /// The large families are calls to declarations, which nothing has verified, and are known by name.
    pub(super) fn named_intrinsic(&mut self, inst: Inst, name: &str) -> Words {
        let short = name.trim_start_matches("llvm.amdgcn.");
        let words = match short.strip_prefix("image.") {
            Some(operation) if operation.starts_with("bvh") => self.intersect_ray(inst, operation),
            Some(operation) => self.image(inst, operation),
            None => self.matrix(inst, short).or_else(|| self.convert_narrow(inst, short)),
        };
        words.unwrap_or_else(|| self.refuse(format!("the intrinsic `{name}` is not supported")))
    }

    /// Synchronizes waves across the GPU. `m0` names the resource.
    fn global_wave_sync(&self, inst: Inst, opcode: Opcode) -> Words {
        let (e, last) = (self.e, self.body.operands(inst).len() - 1);
        let mut count: Words = (0..last).map(|index| e.in_vgpr(self.operand(inst, index))).collect();
        // CDNA takes the count from an even register.
        for count in &mut count {
            count.operand =
                count.operand.part().map_or(count.operand, |it| mir::Operand::Pinned(it, Reg::vgpr(0)));
        }
        self.set_m0(e.shl(e.scalar(self.operand(inst, last)), 16));
        e.emit_plain(opcode, &count);
        self.wait(Waits::ALL);
        Words::new()
    }

    pub(super) fn set_m0(&self, value: Val) {
        let (e, m0) = (self.e, Val::fixed(Reg::M0, 1).operand);
        // A sum is made again in place, which costs no more than the move.
        let (opcode, sources) = match e.inputs_of(value, S_ADD_I32) {
            Some([a, b, _]) if e.source(value).is_some_and(|sum| sum.nearby) => (S_ADD_I32, &[a, b][..]),
            _ => (S_MOV_B32, &[if value.imm().is_some() { value } else { e.in_sgpr(value) }][..]),
        };
        let (inst, _) = e.build(opcode, Default::default(), sources, false);
        e.push(mir::Inst::new(opcode, &[m0], inst.sources()));
    }

    /// Adds or subtracts the number of active lanes at an address in LDS.
    fn count_lanes(&self, inst: Inst, opcode: Opcode) -> Words {
        let e = self.e;
        self.set_m0(e.scalar(e.plain(self.operand(inst, 0))));
        let (count, results) = e.build(opcode, Modifiers::default(), &[], true);
        e.push(count.with_memory(mir::Memory::new(space::LDS as u8, mir::Access::Ordered)));
        results
    }

    fn other_intrinsic(&self, inst: Inst, intrinsic: Intrinsic) -> Words {
        let (e, body, ty) = (self.e, self.body, self.body.ty(inst));
        let first = || self.words(body.operand(inst, 0));
        let with_imm = |opcode, imm| {
            e.emit(opcode, Modifiers::imm(imm), &[]).iter().flat_map(|val| val.split()).collect::<Words>()
        };
        match intrinsic {
            _ if intrinsic.is(Traits::MARKER) => Words::new(),
            _ if intrinsic.is(Traits::CONSTRAINED) => self.constrained(inst),
            FptruncRound => self.truncate_with_rounding(inst),
            // As in LLVM, the frames of callers cannot be walked.
            Returnaddress => match self.arrived.return_address {
                Some(address) if self.immediate(inst, 0) == 0 => address.split(),
                _ => smallvec![Val::ZERO; 2],
            },
            AmdIf | AmdElse | IfBreak | AmdLoop | EndCf => self.control_mark(inst, intrinsic),
            // The scheduler interleaves as each strategy of `iglp.opt` asks, whether or not it is asked.
            AmdUnreachable | IglpOpt => Words::new(),
            SchedBarrier | SchedGroupBarrier => {
                let (op, count) = if intrinsic == SchedBarrier {
                    (mir::Op::ScheduleBarrier, 1)
                } else {
                    (mir::Op::ScheduleGroup, 2)
                };
                let numbers: Vec<_> =
                    (0..count).map(|index| mir::Operand::Imm(self.immediate(inst, index).into())).collect();
                e.push(mir::Inst::new(op, &[], &numbers));
                Words::new()
            }
            WaveBarrier => self.order_memory(),
            Endpgm => e.emit_plain(S_ENDPGM, &[]),
            Expect | ExpectWithProbability | LaunderInvariantGroup | StripInvariantGroup => first(),
            InvariantStart => smallvec![Val::UNDEF; 2],
            IsConstant => smallvec![e.mask(body.operand(inst, 0).is_constant())],
            Objectsize => {
                e.wide_constant(if self.operand(inst, 1).is(0) { -1 } else { 0 }, word_count(ty.bits()))
            }
            LdsKernelId => smallvec![self.arrived.lds_kernel_id.unwrap_or(Val::ZERO)],
            Wavefrontsize => smallvec![Val::int(e.target.wave_size())],
            Groupstaticsize if self.header.is_kernel() => smallvec![Val::int(self.static_lds_bytes())],
            KernargSegmentPtr if self.header.is_kernel() => {
                self.arrival(Inputs::KERNARG_PTR).expect("asked for").0.split()
            }
            WaveId if e.has(Feature::ArchitectedSgprs) => {
                smallvec![e.zext(e.lshr(e.op(S_MOV_B32, &[Val::fixed(Reg::ttmp(8), 1)]), 25), 5)]
            }
            IsShared | IsPrivate => {
                let aperture = self.aperture(if intrinsic == IsShared { space::LDS } else { space::PRIVATE });
                smallvec![e.compare(IntPred::Eq, first()[1], aperture)]
            }
            MulU24 | MulI24 => {
                let signed = intrinsic == MulI24;
                let [a, b] = [0, 1]
                    .map(|index| e.resize(&[self.operand(inst, index)], 24, signed, word_count(ty.bits())));
                e.wide_mul(&a, &b)
            }
            Permlane16Swap => self.swap_rows(inst, V_PERMLANE16_SWAP_B32),
            Permlane32Swap => self.swap_rows(inst, V_PERMLANE32_SWAP_B32),
            Bitop3 => self.truth_table(inst),
            DsAppend | DsConsume if body.ty(body.operand(inst, 0)).space() == Some(space::LDS) => {
                self.count_lanes(inst, if intrinsic == DsAppend { DS_APPEND } else { DS_CONSUME })
            }
            Trap | Ubsantrap => with_imm(S_TRAP, TRAP),
            Debugtrap => with_imm(S_TRAP, DEBUG_TRAP),
            Readcyclecounter if e.supports(S_MEMTIME) => with_imm(S_MEMTIME, 0),
            Readcyclecounter if e.has(Feature::WideCycleCounter) => self.wide_cycle_counter(),
            Readcyclecounter => smallvec![with_imm(S_GETREG_B32, SHADER_CYCLES)[0], Val::ZERO],
            Readsteadycounter if e.supports(S_MEMREALTIME) => with_imm(S_MEMREALTIME, 0),
            Readsteadycounter => with_imm(S_SENDMSG_RTN_B64, MESSAGE_GET_REALTIME),
            SSendmsgRtn if matches!(ty, Type::I32 | Type::I64) => with_imm(
                if ty == Type::I32 { S_SENDMSG_RTN_B32 } else { S_SENDMSG_RTN_B64 },
                self.immediate(inst, 0) as u16,
            ),
            Stacksave if ty.bits() == 32 => smallvec![self.save_stack()],
            Stackrestore => self.restore_stack(first()[0]),
            ReadRegister | ReadVolatileRegister => self.read_register(inst),
            WriteRegister => match (
                body.metadata_text(body.operand(inst, 0)).unwrap_or_default(),
                body.ty(body.operand(inst, 1)),
            ) {
                ("m0", Type::I32) => {
                    self.set_m0(e.scalar(e.plain(self.operand(inst, 1))));
                    Words::new()
                }
                (name, ty) => self.refuse(format!("the register `{name}` cannot be written as `{ty}`")),
            },
            _ => match WITH_IMMEDIATE.iter().find(|row| row.0 == intrinsic) {
                Some(&(_, opcode)) if self.require(inst, opcode) => self.with_immediate(inst, opcode),
                None if self.is_arithmetic(inst, intrinsic) => self.compute(&self.operation(inst)),
                _ => self.refuse(format!(
                    "`llvm.{}` is not supported here on {}",
                    intrinsic.name(),
                    e.target.name()
                )),
            },
        }
    }

    /// If the high half changes between its two readings, the low half was zero at some time in between.
    fn wide_cycle_counter(&self) -> Words {
        let e = self.e;
        let [earlier, low, high] = [SHADER_CYCLES_HI, SHADER_CYCLES_LO, SHADER_CYCLES_HI]
            .map(|register| e.emit(S_GETREG_B32, Modifiers::imm(register), &[])[0].uniform_if(true));
        smallvec![e.select(e.compare(IntPred::Eq, earlier, high), low, Val::ZERO), high]
    }

    fn is_arithmetic(&self, inst: Inst, intrinsic: Intrinsic) -> bool {
        intrinsic.is(Traits::SPECULATABLE) && !self.body.operands(inst).is_empty()
    }

    fn with_immediate(&self, inst: Inst, opcode: Opcode) -> Words {
        let (e, operands) = (self.e, self.body.operands(inst).len());
        let immediates = operands.min(opcode.is(Flags::IMM).into());
        let modifiers = Modifiers::imm(if immediates > 0 { self.immediate(inst, 0) as u16 } else { 0 });
        let mut sources: Words =
            (immediates..operands).map(|index| e.scalar(e.plain(self.operand(inst, index)))).collect();
        if opcode.info().reads.contains(swell_isa::Implicit::M0) {
            self.set_m0(sources.pop().expect("a message has a payload"));
        }
        e.emit(opcode, modifiers, &sources).iter().flat_map(|val| val.split()).collect()
    }

    /// Keeps the scheduler from moving memory accesses across this point.
    pub(super) fn order_memory(&self) -> Words {
        self.wait(Waits { export: 0, ..Waits::NONE });
        Words::new()
    }

    fn read_register(&self, inst: Inst) -> Words {
        let name = self.body.metadata_text(self.body.operand(inst, 0));
        let exec =
            || self.e.resize(&self.e.ballot(self.e.mask(true)).split(), self.e.target.wave_size(), false, 2);
        match (name.unwrap_or_default(), self.body.ty(inst)) {
            ("exec", Type::I64) => exec(),
            ("exec_lo", Type::I32) => smallvec![exec()[0]],
            ("exec_hi", Type::I32) => smallvec![exec()[1]],
            ("m0", Type::I32) => self.e.emit_plain(S_MOV_B32, &[Val::fixed(Reg::M0, 1)]),
            (name, ty) => self.refuse(format!("the register `{name}` cannot be read as `{ty}`")),
        }
    }
}
