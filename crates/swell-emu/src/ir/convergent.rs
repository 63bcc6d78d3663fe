//! The intrinsics whose result depends on the other lanes that execute them.

use swell_ir::{IntPred, Intrinsic, Type, Value, low_mask};
use swell_isa::{Dpp, DppControl, Generation, Target};

use super::arithmetic::{compare_floats, compare_integers};
use super::cell::{Arg, Cell, arbitrary, format_of};
use super::control::Frame;
use crate::alu::{MAX_LANES, lanes_of};
use crate::crosslane::{self, PerLane, permute_lane};

pub(super) struct Call<'a, 'm> {
    pub frame: &'a Frame<'m>,
    pub operands: &'a [Value],
    pub ty: Type,
    pub lanes: usize,
}

pub(super) fn execute(intrinsic: Intrinsic, frame: &mut Frame, target: &Target) -> Result<(), String> {
    use Intrinsic::*;
    let call = Call::new(frame, target);
    let active = || lanes_of(frame.active);
    let results = match intrinsic {
        Ballot | AmdIcmp | AmdFcmp => {
            let votes = active()
                .map(|lane| Ok(call.vote(intrinsic, lane)?.map(|vote| vote << lane)))
                .collect::<Result<Vec<_>, String>>()?;
            vec![
                votes.into_iter().sum::<Cell>().map(|mask| mask & low_mask(call.ty.bits()));
                active().count()
            ]
        }
        Wqm | Softwqm | StrictWqm => {
            active().map(|lane| Ok(call.arg(0, lane)?.cells)).collect::<Result<Vec<_>, String>>()?.concat()
        }
        WqmVote => {
            let votes = call.numbers(0)?;
            active().map(|lane| Some(votes[lane & !3..][..4].contains(&1).into())).collect()
        }
        InverseBallot => active()
            .map(|lane| Ok(call.arg(0, lane)?.at(0).map(|mask| mask >> lane & 1)))
            .collect::<Result<_, String>>()?,
        _ if intrinsic.name().contains("wmma") || intrinsic.name().contains("mfma") => call
            .multiply(&intrinsic.name()["amdgcn.".len()..], target)?
            .map(|results| call.spoiled(results, crate::alu::low_bits(call.lanes as u32)))
            .ok_or_else(|| super::unsupported(intrinsic))?,
        Permlane16Swap => call.swap_rows(16)?,
        Permlane32Swap => call.swap_rows(32)?,
        _ => call.shuffle(intrinsic, target)?,
    };
    frame.set_results(&results);
    Ok(())
}

impl<'a, 'm> Call<'a, 'm> {
    /// The instruction that `frame` is at.
    pub fn new(frame: &'a Frame<'m>, target: &Target) -> Call<'a, 'm> {
        let (body, inst) = (frame.code.body, frame.inst);
        Call { frame, operands: body.args(inst), ty: body.ty(inst), lanes: target.wave_size() as usize }
    }

    pub fn arg(&self, place: usize, lane: usize) -> Result<Arg<'_>, String> {
        self.frame.get(self.operands[place], lane)
    }

    /// A scalar operand in each lane, with zero for poison.
    fn numbers(&self, place: usize) -> Result<PerLane, String> {
        let mut numbers = [0; MAX_LANES];
        for lane in lanes_of(self.frame.active) {
            numbers[lane] = self.arg(place, lane)?.at(0).unwrap_or(0) as u64;
        }
        Ok(numbers)
    }

    /// An operand that must be the same in all lanes.
    pub fn uniform(&self, place: usize) -> Result<u64, String> {
        Ok(self.arg(place, self.frame.active.trailing_zeros() as usize)?.at(0).unwrap_or(0) as u64)
    }

    fn vote(&self, intrinsic: Intrinsic, lane: usize) -> Result<Cell, String> {
        let first = self.arg(0, lane)?;
        if intrinsic == Intrinsic::Ballot {
            return Ok(first.at(0));
        }
        let (predicate, format) = (self.uniform(2)?, format_of(first.ty));
        Ok(first.at(0).zip(self.arg(1, lane)?.at(0)).and_then(|(a, b)| {
            Some(u128::from(match intrinsic {
                Intrinsic::AmdIcmp => compare_integers(
                    *IntPred::ALL.get(predicate.checked_sub(32)? as usize)?,
                    first.ty.bits(),
                    a,
                    b,
                ),
                _ => compare_floats(predicate as u32, format.widen(a as u64), format.widen(b as u64)),
            }))
        }))
    }

    /// Moves tags in the place of values, so that any type goes the way that a dword would. A tag
    /// is one more than the lane that the value comes from, or 0 for zero.
    fn shuffle(&self, intrinsic: Intrinsic, target: &Target) -> Result<Vec<Cell>, String> {
        use Intrinsic::*;
        let (exec, tags): (u64, PerLane) = (self.frame.active, std::array::from_fn(|lane| lane as u64 + 1));
        let reach = if matches!(target.generation(), Generation::Gfx10 | Generation::Gfx11) {
            32
        } else {
            self.lanes
        };
        let all_from = |lane: u64| ([lane % self.lanes as u64 + 1; MAX_LANES], exec);
        // The operand that moves, the one that skipped lanes keep, and the tags with their lanes.
        let (moved, kept, (tags, enabled)) = match intrinsic {
            Readfirstlane => (0, None, all_from(exec.trailing_zeros().into())),
            Readlane => (0, None, all_from(self.uniform(1)?)),
            Writelane => (0, Some(2), (tags, 1 << (self.uniform(1)? % self.lanes as u64))),
            Permlane64 => {
                (0, None, (crosslane::pull(&tags, u64::MAX, |lane| (lane ^ 32) % self.lanes), exec))
            }
            DsSwizzle => {
                let pattern = self.uniform(1)? as u16;
                (
                    0,
                    None,
                    (crosslane::pull(&tags, exec, |lane| crosslane::swizzle_source(pattern, lane)), exec),
                )
            }
            Permlane16Var | Permlanex16Var => {
                let (selectors, options) = (self.numbers(2)?, self.uniform(3)? + 2 * self.uniform(4)?);
                (
                    1,
                    Some(0),
                    crosslane::permlane16(
                        &tags,
                        |lane| selectors[lane],
                        intrinsic == Permlanex16Var,
                        options as u8,
                        exec,
                    ),
                )
            }
            WaveShuffle => {
                let sources = self.numbers(1)?;
                (0, None, (crosslane::pull(&tags, exec, |lane| sources[lane] as usize % self.lanes), exec))
            }
            DsBpermute | DsBpermuteFi | DsPermute => {
                let addresses = self.numbers(0)?;
                let other = |lane: usize| permute_lane(lane, addresses[lane], reach);
                (
                    1,
                    None,
                    (
                        if intrinsic == DsPermute {
                            crosslane::push(&tags, exec, other)
                        } else {
                            crosslane::pull(
                                &tags,
                                if intrinsic == DsBpermuteFi { u64::MAX } else { exec },
                                other,
                            )
                        },
                        exec,
                    ),
                )
            }
            Permlane16 | Permlanex16 => {
                let (table, options) =
                    (self.uniform(2)? | self.uniform(3)? << 32, self.uniform(4)? + 2 * self.uniform(5)?);
                (
                    1,
                    Some(0),
                    crosslane::permlane16(
                        &tags,
                        |lane| table >> (lane % 16 * 4),
                        intrinsic == Permlanex16,
                        options as u8,
                        exec,
                    ),
                )
            }
            UpdateDpp => (1, Some(0), crosslane::dpp(self.dpp(2)?, &tags, exec, self.lanes)),
            MovDpp => (0, None, crosslane::dpp(self.dpp(1)?, &tags, exec, self.lanes)),
            MovDpp8 => (
                0,
                None,
                crosslane::dpp(
                    Dpp::new(DppControl::lanes8(self.uniform(1)? as u32)),
                    &tags,
                    exec,
                    self.lanes,
                ),
            ),
            _ => return Err(super::unsupported(intrinsic)),
        };
        // Clang passes poison as the kept value of a plain DPP move, and calls the result `noundef`.
        // So it is some value, and another in each variant.
        let (variant, is_observed) =
            (self.frame.code.variant.unwrap_or(0), self.frame.code.variant.is_some());
        let unspecified = Some(arbitrary(3 + u64::from(variant)) & low_mask(self.ty.scalar_bits()));
        let is_dpp = matches!(intrinsic, UpdateDpp | MovDpp | MovDpp8);
        let mut results = Vec::new();
        for lane in lanes_of(exec) {
            let count = self.arg(moved, lane)?.cells.len();
            let mut steering =
                (0..self.operands.len()).filter(|&place| place != moved && Some(place) != kept);
            let is_astray = is_observed
                && steering.any(|place| self.arg(place, lane).is_ok_and(|it| it.cells.contains(&None)));
            match (enabled >> lane & 1, kept, tags[lane]) {
                _ if is_astray => results.extend(vec![None; count]),
                (1, _, 0) if is_observed && !is_dpp => results.extend(vec![None; count]),
                (1, _, tag @ 1..) if is_observed && exec >> (tag - 1) & 1 == 0 => {
                    results.extend(vec![None; count])
                }
                (0, Some(kept), _) => {
                    let is_literal = self.operands[kept].is_constant();
                    let stand_in = unspecified.filter(|_| !is_observed || is_literal && is_dpp);
                    results.extend(self.arg(kept, lane)?.cells.iter().map(|cell| cell.or(stand_in)))
                }
                (0, None, _) => results.extend(vec![unspecified.filter(|_| !is_observed || is_dpp); count]),
                (_, _, 0) => results.extend(vec![Some(0); count]),
                (_, _, tag) => results.extend(self.arg(moved, tag as usize - 1)?.cells),
            }
        }
        Ok(results)
    }

    fn dpp(&self, first: usize) -> Result<Dpp, String> {
        let control =
            DppControl::from_bits(self.uniform(first)? as u16).ok_or("the DPP control is not valid")?;
        let (row_mask, bank_mask, bound_ctrl) =
            (self.uniform(first + 1)? as u8, self.uniform(first + 2)? as u8, self.uniform(first + 3)? != 0);
        Ok(Dpp { control, row_mask, bank_mask, bound_ctrl, fetch_inactive: false })
    }

    /// The first result has the second operand's even rows in place of its odd rows, and the reverse.
    fn swap_rows(&self, row: usize) -> Result<Vec<Cell>, String> {
        let mut results = Vec::new();
        for lane in lanes_of(self.frame.active) {
            let places =
                if lane & row == 0 { [(0, lane), (0, lane ^ row)] } else { [(1, lane ^ row), (1, lane)] };
            for (place, lane) in places {
                results.push(self.arg(place, lane)?.at(0));
            }
        }
        Ok(results)
    }
}
