//! Observed runs, which tell what of a kernel's output the IR determines.
//!
//! Whatever is unspecified is poison here: `undef`, frozen poison, clocks, lanes that are off, and the
//! bytes that `ledger` does not know. What may merely differ a little, or lie elsewhere, differs between
//! variants: the roundings of `freedom`, and the address of everything.

use swell_ir::{Inst, Intrinsic, Module, Op, Type, TypeKind, low_mask};
use swell_isa::Target;

use super::arithmetic::Context;
use super::cell::{Arg, Cell, format_of};
use super::freedom::Freedom;
use super::image::Code;
use super::ledger::Ledger;
use crate::alu::lanes_of;
use crate::float::{self, BF16, F16, F32, F64};
use crate::memory::from_le;
use crate::{Launch, Options};

/// What a byte is a part of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    Unknown,
    /// An integer of this many bytes.
    Bits(u8),
    Pointer,
    F16,
    Bf16,
    F32,
    F64,
}

pub struct Observation {
    /// As in an `Outcome`.
    pub buffers: Vec<Option<Vec<u8>>>,
    /// For each of them, the offsets of the bytes that were written, in order.
    pub written: Vec<Vec<(usize, Element)>>,
    /// Whether some operation may be rounded otherwise.
    pub is_inexact: bool,
}

#[derive(Default)]
pub(super) struct Observer {
    pub ledger: Ledger,
    pub variant: u32,
    pub is_inexact: bool,
    pub executed: u64,
    /// The address of each buffer.
    pub addresses: Vec<Option<u64>>,
}

/// Interprets a variant of `launch`. Also gives the instructions that this took. An error is what it is for
/// [`interpret`](crate::interpret), or a run whose course depends on something unspecified.
pub fn observe(
    module: &Module,
    target: Target,
    launch: &Launch,
    options: &Options,
    variant: u32,
) -> (Result<Observation, String>, u64) {
    let (mut races, mut executed) = (Default::default(), 0);
    loop {
        let mut observer = Observer { variant, ..Observer::default() };
        observer.ledger.races = races;
        let outcome = super::run(module, target, launch, options, Some(&mut observer));
        executed += observer.executed;
        match outcome {
            Ok(_) if observer.ledger.has_new_races => races = observer.ledger.races,
            _ => return (outcome.map(|outcome| observer.finish(outcome.buffers)), executed),
        }
    }
}

impl Element {
    /// For a float, or a vector of them.
    pub fn of_float(ty: Type) -> Option<Element> {
        match ty.scalar().kind() {
            TypeKind::Half => Some(Element::F16),
            TypeKind::BFloat => Some(Element::Bf16),
            TypeKind::Float => Some(Element::F32),
            TypeKind::Double => Some(Element::F64),
            _ => None,
        }
    }

    pub fn bytes(self) -> usize {
        match self {
            Element::Unknown | Element::Pointer => 1,
            Element::Bits(bytes) => bytes.into(),
            Element::F16 | Element::Bf16 => 2,
            Element::F32 => 4,
            Element::F64 => 8,
        }
    }

    /// The value of a float.
    pub fn number(self, bytes: &[u8]) -> Option<f64> {
        Some(self.format()?.widen(from_le(bytes)))
    }

    /// The bits of the nearest float.
    pub fn encode(self, value: f64) -> Option<u64> {
        Some(self.format()?.narrow(value, Default::default()))
    }

    fn format(self) -> Option<crate::float::Format> {
        let formats = [(Element::F16, F16), (Element::Bf16, BF16), (Element::F32, F32), (Element::F64, F64)];
        formats.into_iter().find(|row| row.0 == self).map(|row| row.1)
    }
}

impl Observer {
    fn finish(self, buffers: Vec<Option<Vec<u8>>>) -> Observation {
        let all = self.ledger.written();
        let of_buffer = |(address, bytes): (&Option<u64>, &Option<Vec<u8>>)| {
            let (Some(start), Some(bytes)) = (*address, bytes) else { return Vec::new() };
            let [first, end] =
                [start, start + bytes.len() as u64].map(|edge| all.partition_point(|it| it.0 < edge));
            all[first..end].iter().map(|&(address, element)| ((address - start) as usize, element)).collect()
        };
        let written = self.addresses.iter().zip(&buffers).map(of_buffer).collect();
        Observation { buffers, written, is_inexact: self.is_inexact }
    }

    /// Notes what orders accesses. Old code counts on volatile ones to keep a wave's lanes in step.
    pub fn synchronize(&mut self, op: Op, active: u64) -> Result<(), String> {
        match op {
            Op::Intrinsic(Intrinsic::SBarrier | Intrinsic::SClusterBarrier | Intrinsic::SBarrierWait) => {
                return self.ledger.barrier(lanes_of(active));
            }
            Op::Intrinsic(Intrinsic::WaveBarrier) | Op::Fence(..) => self.ledger.fence(),
            Op::Load(access) | Op::Store(access) if access.volatile => self.ledger.fence(),
            _ => {}
        }
        Ok(())
    }

    /// Changes what an instruction has given one lane into what this run takes it to be.
    pub fn review(&mut self, review: &Review, cx: Context, args: &[Arg], results: &mut [Cell]) {
        match *review {
            Review::Freeze => results.copy_from_slice(args[0].cells),
            Review::Unspecified => results.fill(None),
            Review::Range(ref ranges) => keep_within(ranges, cx.ty, results),
            Review::Rounded => {
                let limit = float::power_of_two(cx.ty.scalar_bits() as i32 - 1) - 1.0;
                for (index, cell) in results.iter_mut().enumerate() {
                    let fits = |bits| format_of(args[0].ty).widen(bits as u64).abs() < limit;
                    *cell = cell.filter(|_| args[0].at(index).is_some_and(fits));
                }
            }
            Review::Float(freedom) => self.is_inexact |= freedom.vary(self.variant, cx, args, results),
        }
    }
}

/// Turns the values into poison that lie in none of the half-open, wrapping ranges.
pub(super) fn keep_within(ranges: &[[u128; 2]], ty: Type, cells: &mut [Cell]) {
    let mask = low_mask(ty.scalar_bits());
    let holds =
        |value: u128, [low, end]: [u128; 2]| value.wrapping_sub(low) & mask < end.wrapping_sub(low) & mask;
    for cell in cells {
        *cell = cell.filter(|&value| ranges.iter().any(|&range| holds(value, range)));
    }
}

/// How an observed run treats an instruction's results differently.
pub(super) enum Review {
    /// Poison stays poison, since it could become anything.
    Freeze,
    Unspecified,
    Range(Vec<[u128; 2]>),
    /// A float that is rounded to an integer, which is unspecified if it does not fit.
    Rounded,
    Float(Freedom),
}

impl Review {
    pub fn of(code: &Code, inst: Inst) -> Option<Review> {
        use Intrinsic::*;
        match code.body.op(inst) {
            Op::Freeze => Some(Review::Freeze),
            Op::Intrinsic(
                Readcyclecounter | Readsteadycounter | SMemtime | SMemrealtime | SSendmsgRtn | SGetreg
                | SGetpc | Groupstaticsize,
            ) => Some(Review::Unspecified),
            Op::Intrinsic(Lround | Llround | Lrint | Llrint) => Some(Review::Rounded),
            Op::Load(_) | Op::Intrinsic(_) if let Some(ranges) = code.body.attachments(inst).get("range") => {
                let bounds = Vec::from_iter(ranges.operands().iter().filter_map(|bound| bound.as_int()));
                Some(Review::Range(bounds.as_chunks().0.to_vec()))
            }
            _ => Freedom::of(code, inst).map(Review::Float),
        }
    }
}
