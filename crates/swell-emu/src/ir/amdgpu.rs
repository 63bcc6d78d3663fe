//! The AMD intrinsics that each lane computes alone. Most are one machine instruction, so the
//! emulator's table gives their meaning.

use swell_ir::{Intrinsic, Type};

use super::Machine;
use super::arithmetic::Context;
use super::cell::{Arg, Cell, unpack};
use crate::alu::{Operation, Output};
use crate::dispatch::coordinates;
use crate::memory::Space;

/// An intrinsic's name and its instruction, where `*` is the type of its first operand.
#[rustfmt::skip]
const INSTRUCTIONS: &[(&str, &str)] = &[
    ("rcp", "rcp_*"), ("rsq", "rsq_*"), ("sqrt", "sqrt_*"), ("exp2", "exp_*"), ("log", "log_*"),
    ("sin", "sin_*"), ("cos", "cos_*"), ("fract", "fract_*"), ("frexp.mant", "frexp_mant_*"),
    ("frexp.exp", "frexp_exp_i32_*"), ("class", "cmp_class_*"), ("fmed3", "med3_*"),
    ("trig.preop", "trig_preop_*"), ("div.scale", "div_scale_*"), ("div.fmas", "div_fmas_*"),
    ("div.fixup", "div_fixup_*"), ("fmul.legacy", "mul_dx9_zero_*"), ("fma.legacy", "fma_dx9_zero_*"),
    ("cubeid", "cubeid_*"), ("cubema", "cubema_*"), ("cubesc", "cubesc_*"), ("cubetc", "cubetc_*"),
    ("perm", "perm_b32"), ("alignbyte", "alignbyte_b32"), ("lerp", "lerp_u8"), ("sad.u8", "sad_u8"),
    ("sad.hi.u8", "sad_hi_u8"), ("sad.u16", "sad_u16"), ("msad.u8", "msad_u8"), ("ubfe", "bfe_u*"),
    ("sbfe", "bfe_i*"), ("sffbh", "cls_i32"), ("mul.u24", "mul_u64_u24"), ("mul.i24", "mul_i64_i24"),
    ("mulhi.u24", "mul_hi_u32_u24"), ("mulhi.i24", "mul_hi_i32_i24"), ("cvt.pkrtz", "cvt_pk_rtz_f16_f32"),
    ("cvt.pknorm.i16", "cvt_pk_norm_i16_f32"), ("cvt.pknorm.u16", "cvt_pk_norm_u16_f32"),
    ("prng.b32", "prng_b32"), ("ashr.pk.i8.i32", "ashr_pk_i8_i32"), ("ashr.pk.u8.i32", "ashr_pk_u8_i32"),
    ("cvt.pk.i16", "cvt_pk_i16_i32"), ("cvt.pk.u16", "cvt_pk_u16_u32"), ("cvt.pk.u8.f32", "cvt_pk_u8_f32"),
    ("fdot2", "dot2_f32_f16"), ("fdot2.f16.f16", "dot2_f16_f16"), ("fdot2.bf16.bf16", "dot2_bf16_bf16"),
    ("fdot2.f32.bf16", "dot2_f32_bf16"), ("sdot2", "dot2_i32_i16"), ("udot2", "dot2_u32_u16"),
    ("sdot4", "dot4_i32_i8"), ("udot4", "dot4_u32_u8"), ("sdot8", "dot8_i32_i4"), ("udot8", "dot8_u32_u4"),
    ("mbcnt.lo", "mbcnt_lo_u32"), ("mbcnt.hi", "mbcnt_hi_u32"), ("cvt.off.f32.i4", "cvt_off_f32_i4"),
    ("fmad.ftz", "mad_*"), ("dot4.f32.fp8.fp8", "dot4_f32_fp8_fp8"), ("dot4.f32.fp8.bf8", "dot4_f32_fp8_bf8"),
    ("dot4.f32.bf8.fp8", "dot4_f32_bf8_fp8"), ("dot4.f32.bf8.bf8", "dot4_f32_bf8_bf8"),
    ("qsad.pk.u16.u8", "qsad_pk_u16_u8"), ("mqsad.pk.u16.u8", "mqsad_pk_u16_u8"),
];

/// The instruction that an intrinsic with these operands stands for. `constant` gives an operand
/// that is one.
pub(super) fn instruction(
    intrinsic: Intrinsic,
    first: Type,
    constant: impl Fn(usize) -> Option<u128>,
) -> Option<Operation> {
    let name = intrinsic.name().strip_prefix("amdgcn.")?;
    if let Some(count) = name.strip_prefix("sudot") {
        let signs = ["uu", "iu", "ui", "ii"][(constant(0)? + 2 * constant(2)?) as usize];
        return Operation::named(&format!("dot{count}_{signs}_i32"));
    }
    if intrinsic == Intrinsic::Bitop3 {
        let mut operation = Operation::named("bitop3_b32")?;
        operation.immediate = constant(3)? as u8;
        return Some(operation);
    }
    let prefix = if first == Type::BF16 {
        "bf"
    } else if first.is_float() {
        "f"
    } else {
        ""
    };
    let &(_, mnemonic) = INSTRUCTIONS.iter().find(|row| row.0 == name)?;
    Operation::named(&mnemonic.replace('*', &format!("{prefix}{}", first.bits())))
}

impl Machine<'_> {
    pub(super) fn run_instruction(
        &mut self,
        intrinsic: Intrinsic,
        operation: &Operation,
        cx: Context,
        args: &[Arg],
        lane: usize,
        out: &mut Vec<Cell>,
    ) {
        let places = match intrinsic {
            Intrinsic::DivScale => [usize::from(args[2].at(0) == Some(0)), 1, 0, 2],
            Intrinsic::Sudot4 | Intrinsic::Sudot8 => [1, 3, 4, 5],
            _ => [0, 1, 2, 3],
        };
        let values = places.map(|place| args.get(place).map_or(Some(0), Arg::packed));
        // The fourth operand is `div.fmas`'s condition, or else a dot product's clamp.
        let fourth = values[3] == Some(1);
        self.lanes
            .sources
            .iter_mut()
            .zip(values)
            .for_each(|(lanes, value)| lanes[lane] = value.unwrap_or(0) as u64);
        self.lanes.flags = u64::from(fourth) << lane;
        operation.run(
            &mut self.lanes,
            1 << lane,
            cx.mode,
            Output { clamp: fourth && intrinsic.name().contains("dot"), scale: 0 },
        );
        let defined = |bits: u64| values.iter().all(Option::is_some).then_some(u128::from(bits));
        let (value, flag) = (defined(self.lanes.results[lane]), defined(self.lanes.flags >> lane & 1));
        match intrinsic {
            Intrinsic::DivScale => out.extend([value, flag]),
            Intrinsic::Class => out.push(flag),
            _ => unpack(cx.ty, value, out),
        }
    }

    /// The result of an intrinsic that tells about the launch or a pointer, if it is one.
    pub(super) fn query(
        &self,
        intrinsic: Intrinsic,
        cx: Context,
        args: &[Arg],
        work_item: usize,
    ) -> Option<Cell> {
        use Intrinsic::*;
        let (dispatch, id) = (self.dispatch, || coordinates(work_item as u64, self.launch.block));
        let is_in = |space| Some((Space::of_flat(args[0].at(0)? as u64).0 == space).into());
        let value: u64 = match intrinsic {
            IsShared => return Some(is_in(Space::Lds)),
            IsPrivate => return Some(is_in(Space::Scratch)),
            MakeBufferRsrc if cx.ty == super::cell::BUFFER_POINTER => {
                return Some(resource(args).and_then(super::cell::buffer_pointer));
            }
            MakeBufferRsrc => return Some(resource(args)),
            FdivFast => {
                return Some(
                    cx.float(&args[0], 0).zip(cx.float(&args[1], 0)).and_then(|(a, b)| cx.rounded(a / b)),
                );
            }
            WorkitemIdX => id()[0].into(),
            WorkitemIdY => id()[1].into(),
            WorkitemIdZ => id()[2].into(),
            WorkgroupIdX => self.workgroup[0].into(),
            WorkgroupIdY => self.workgroup[1].into(),
            WorkgroupIdZ => self.workgroup[2].into(),
            WaveId => work_item as u64 / u64::from(self.target.wave_size()),
            Wavefrontsize => self.target.wave_size().into(),
            Groupstaticsize => self.image.lds_bytes.into(),
            DispatchPtr => dispatch.packet_address,
            QueuePtr => dispatch.queue_address,
            KernargSegmentPtr => dispatch.kernarg_address,
            ImplicitargPtr => self.hidden_address,
            DispatchId | SGetpc => 0,
            Readcyclecounter | Readsteadycounter | SMemtime | SMemrealtime | SSendmsgRtn => {
                self.executed & 0xffff_ffff
            }
            _ => return None,
        };
        Some(Some(value.into()))
    }
}

fn resource(args: &[Arg]) -> Cell {
    let field =
        |place: usize, bits: u32, shift: u32| Some((args[place].at(0)? & swell_ir::low_mask(bits)) << shift);
    Some(field(0, 48, 0)? | field(1, 16, 48)? | field(2, 32, 64)? | field(3, 32, 96)?)
}
