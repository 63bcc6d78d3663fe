//! Operations between the lanes of a wave. They depend on `exec`, so none leaves its block.

use smallvec::smallvec;
use swell_ir::Intrinsic::*;
use swell_ir::{FloatPred, Inst, IntPred, Intrinsic, Op, Type};
use swell_isa::Opcode::*;
use swell_isa::{Dpp, DppControl, Feature, Modifiers};

use super::Selector;
use super::emit::{Val, Words, word_count};

impl Selector<'_> {
    pub(super) fn across_lanes(&self, inst: Inst, intrinsic: Intrinsic) -> Option<Words> {
        let (e, body) = (self.e, self.body);
        let operand = |index| self.operand(inst, index);
        let flag = |index| self.immediate(inst, index) != 0;
        let one = |opcode, modifiers, sources: &[Val]| e.emit(opcode, modifiers, sources)[0];
        let plain = Modifiers::default();
        // Applies `each` to every dword of the operand `value`, with the same dword of the operand `old`.
        let by_dwords = |value: usize, old: usize, each: &dyn Fn(Val, Val) -> Val| {
            let [values, olds] = [value, old].map(|index| self.dwords(body.operand(inst, index)));
            let dwords: Words = values.iter().zip(olds).map(|(&value, old)| each(value, old)).collect();
            self.value_of_dwords(body.ty(inst), &dwords)
        };
        Some(match intrinsic {
            Ballot => self.ballot(inst, operand(0)),
            AmdIcmp | AmdFcmp => self.compare_lanes(inst, intrinsic),
            InverseBallot => {
                let lanes = e.resize(
                    &self.words(body.operand(inst, 0)),
                    body.ty(body.operand(inst, 0)).bits(),
                    false,
                    e.target.mask_dwords().into(),
                );
                smallvec![Val { uniform: false, ..e.in_sgpr(e.tuple(&lanes)).bare() }]
            }
            SBitreplicate | SQuadmask | SWqm => {
                let opcode = match (intrinsic, body.ty(inst)) {
                    (SBitreplicate, _) => S_BITREPLICATE_B64_B32,
                    (SQuadmask, Type::I32) => S_QUADMASK_B32,
                    (SQuadmask, Type::I64) => S_QUADMASK_B64,
                    (_, Type::I32) => S_WQM_B32,
                    (_, Type::I64) => S_WQM_B64,
                    _ => return None,
                };
                let mask: Words = self
                    .dwords(body.operand(inst, 0))
                    .iter()
                    .map(|&dword| e.read_lane(dword, None))
                    .collect();
                one(opcode, plain, &[e.in_sgpr(e.tuple(&mask))]).uniform_if(true).split()
            }
            Readfirstlane => by_dwords(0, 0, &|value, _| e.read_lane(value, None)),
            Readlane => by_dwords(0, 0, &|value, _| e.read_lane(value, Some(operand(1)))),
            Writelane => by_dwords(0, 2, &|value, old| self.write_lane(value, operand(1), old)),
            SetInactive => by_dwords(0, 1, &|active, inactive| {
                self.pseudo(crate::mir::Op::SetInactive, &[active, inactive])
            }),
            StrictWwm => by_dwords(0, 0, &|value, _| self.pseudo(crate::mir::Op::WholeWave, &[value])),
            DsBpermute => smallvec![one(DS_BPERMUTE_B32, plain, &[operand(0), operand(1)])],
            DsBpermuteFi => smallvec![one(DS_BPERMUTE_FI_B32, plain, &[operand(0), operand(1)])],
            Permlane16Var | Permlanex16Var => {
                let opcode =
                    if intrinsic == Permlane16Var { V_PERMLANE16_VAR_B32 } else { V_PERMLANEX16_VAR_B32 };
                let modifiers = Modifiers { op_sel: u8::from(flag(3)) | u8::from(flag(4)) << 1, ..plain };
                smallvec![one(opcode, modifiers, &[operand(1), operand(2), operand(0)])]
            }
            DsPermute => smallvec![one(DS_PERMUTE_B32, plain, &[operand(0), operand(1)])],
            DsSwizzle => smallvec![one(
                DS_SWIZZLE_B32,
                Modifiers::offset(self.immediate(inst, 1) as u16 as i32),
                &[operand(0)]
            )],
            Permlane16 | Permlanex16 => {
                let opcode = if intrinsic == Permlane16 { V_PERMLANE16_B32 } else { V_PERMLANEX16_B32 };
                let modifiers = Modifiers { op_sel: u8::from(flag(4)) | u8::from(flag(5)) << 1, ..plain };
                by_dwords(1, 0, &|value, old| one(opcode, modifiers, &[value, operand(2), operand(3), old]))
            }
            Permlane64 if !e.target.is_wave64() => self.words(body.operand(inst, 0)),
            Permlane64 => by_dwords(0, 0, &|value, _| one(V_PERMLANE64_B32, plain, &[value])),
            UpdateDpp | MovDpp | MovDpp8 => {
                let value = usize::from(intrinsic == UpdateDpp);
                let Some(dpp) = self.dpp(inst, intrinsic, value + 1) else {
                    return Some(self.refuse(format!("{} does not have this DPP control", e.target.name())));
                };
                by_dwords(value, 0, &|value, old| e.move_with_dpp(dpp, value, old))
            }
            _ => return None,
        })
    }

    /// A pseudo-instruction whose result is one VGPR.
    fn pseudo(&self, op: crate::mir::Op, sources: &[Val]) -> Val {
        let sources: Vec<_> = sources.iter().map(|&source| self.e.plain(source).operand).collect();
        let result = self.e.fresh(crate::mir::Bank::Vgpr, 1);
        self.e.push(crate::mir::Inst::new(op, &[result.operand], &sources));
        result
    }

    fn ballot(&self, inst: Inst, mask: Val) -> Words {
        let lanes = self.e.ballot(mask).split();
        self.e.resize(&lanes, self.e.target.wave_size(), false, word_count(self.body.ty(inst).bits()))
    }

    fn compare_lanes(&self, inst: Inst, intrinsic: Intrinsic) -> Words {
        let code = self.immediate(inst, 2) as usize;
        let op = match intrinsic {
            AmdIcmp => IntPred::ALL.get(code.wrapping_sub(32)).copied().map(Op::ICmp),
            _ => FloatPred::ALL.get(code).copied().map(Op::FCmp),
        };
        let mut operation = self.operation(inst);
        let Some(op) = op.filter(|_| !operation.args[0].ty.is_vector()) else {
            return self.refuse(format!("`llvm.{}` needs scalars and a valid predicate", intrinsic.name()));
        };
        operation.args.truncate(2);
        (operation.op, operation.ty) = (op, Type::I1);
        self.ballot(inst, self.compute(&operation)[0])
    }

    /// With one slot on the constant bus, the lane's number must come through `m0`.
    fn write_lane(&self, value: Val, lane: Val, old: Val) -> Val {
        let (e, mut lane) = (self.e, self.e.scalar(self.e.plain(lane)));
        let (value, old) = (e.scalar(e.plain(value)), e.in_vgpr(old));
        if !e.accepts(V_WRITELANE_B32, &[value, lane, old]) {
            let (value, m0) = (e.in_sgpr(value), Val::fixed(swell_isa::Reg::M0, 1));
            e.push(crate::mir::Inst::new(S_MOV_B32, &[m0.operand], &[e.in_sgpr(lane).operand]));
            lane = m0;
            return e.emit_plain(V_WRITELANE_B32, &[value, lane, old])[0];
        }
        e.emit_plain(V_WRITELANE_B32, &[value, lane, old])[0]
    }

    fn dpp(&self, inst: Inst, intrinsic: Intrinsic, first: usize) -> Option<Dpp> {
        let field = |index| self.immediate(inst, first + index);
        if intrinsic == MovDpp8 {
            return self.e.has(Feature::Dpp8).then(|| Dpp::new(DppControl::lanes8(field(0))));
        }
        let control = DppControl::from_bits(u16::try_from(field(0)).ok()?)?;
        let exists = match control {
            DppControl::RowXmask(_) => self.e.has(Feature::DppRowShare),
            DppControl::WaveShl | DppControl::WaveRol | DppControl::WaveShr | DppControl::WaveRor => {
                !self.e.has(Feature::DppRowShare)
            }
            DppControl::RowBcast15 | DppControl::RowBcast31 => !self.e.has(Feature::DppRowShare),
            _ => true,
        };
        exists.then(|| Dpp {
            row_mask: field(1) as u8 & 15,
            bank_mask: field(2) as u8 & 15,
            bound_ctrl: field(3) != 0,
            ..Dpp::new(control)
        })
    }
}
