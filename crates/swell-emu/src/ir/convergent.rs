//! The intrinsics whose result depends on the other lanes that execute them.

use swell_ir::{IntPred, Intrinsic, Type, Value, low_mask};
use swell_isa::{Dpp, DppControl, Generation, Isa, Target};

use super::arithmetic::{compare_floats, compare_integers};
use super::cell::{Arg, Cell, arbitrary, format_of, from_bytes, to_bytes};
use super::control::Frame;
use crate::alu::{MAX_LANES, lanes_of};
use crate::crosslane::{self, PerLane, permute_lane};
use crate::matrix::{Layout, Matrix, MatrixOptions};

struct Call<'a, 'm> {
    frame: &'a Frame<'m>,
    operands: &'a [Value],
    ty: Type,
    lanes: usize,
}

pub(super) fn execute(intrinsic: Intrinsic, frame: &mut Frame, target: &Target) -> Result<(), String> {
    use Intrinsic::*;
    let body = frame.code.body;
    let call = Call {
        frame,
        operands: body.operands(frame.inst),
        ty: body.ty(frame.inst),
        lanes: target.wave_size() as usize,
    };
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
        InverseBallot => active()
            .map(|lane| Ok(call.arg(0, lane)?.at(0).map(|mask| mask >> lane & 1)))
            .collect::<Result<_, String>>()?,
        _ if intrinsic.name().contains("wmma") || intrinsic.name().contains("mfma") => {
            call.multiply(intrinsic, target)?
        }
        _ => call.shuffle(intrinsic, target)?,
    };
    frame.set_results(&results);
    Ok(())
}

impl Call<'_, '_> {
    fn arg(&self, place: usize, lane: usize) -> Result<Arg<'_>, String> {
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
    fn uniform(&self, place: usize) -> Result<u64, String> {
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
            DsBpermute | DsPermute => {
                let addresses = self.numbers(0)?;
                let other = |lane: usize| permute_lane(lane, addresses[lane], reach);
                (
                    1,
                    None,
                    (
                        if intrinsic == DsPermute {
                            crosslane::push(&tags, exec, other)
                        } else {
                            crosslane::pull(&tags, exec, other)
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
        let unspecified = Some(arbitrary(3) & low_mask(self.ty.scalar_bits()));
        let mut results = Vec::new();
        for lane in lanes_of(exec) {
            let count = self.arg(moved, lane)?.cells.len();
            match (enabled >> lane & 1, kept, tags[lane]) {
                (0, Some(kept), _) => {
                    results.extend(self.arg(kept, lane)?.cells.iter().map(|cell| cell.or(unspecified)))
                }
                (0, None, _) => results.extend(vec![unspecified; count]),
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

    /// An operand as the registers that would hold it.
    fn fragment(&self, place: usize) -> Result<Vec<[u32; MAX_LANES]>, String> {
        let size = self.arg(place, 0)?.ty.store_size() as usize;
        let (mut dwords, mut bytes) = (vec![[0; MAX_LANES]; size.div_ceil(4)], vec![0; size]);
        for lane in 0..self.lanes {
            to_bytes(self.arg(place, lane)?, &mut bytes);
            dwords
                .iter_mut()
                .zip(bytes.chunks(4))
                .for_each(|(dword, bytes)| dword[lane] = crate::memory::from_le(bytes) as u32);
        }
        Ok(dwords)
    }

    fn multiply(&self, intrinsic: Intrinsic, target: &Target) -> Result<Vec<Cell>, String> {
        let name = intrinsic.name().splitn(3, '.').last().unwrap_or("").replace('.', "_");
        let matrix = Matrix::named(&name, Layout::of(target), self.lanes, target.isa() == Isa::Gfx942);
        let matrix = matrix
            .filter(|_| !intrinsic.name().contains("swmmac") && !intrinsic.name().contains("smfmac"))
            .ok_or_else(|| super::unsupported(intrinsic))?;
        let mut options = MatrixOptions::default();
        let places = if name.contains("iu") { [1, 3, 4] } else { [0, 1, 2] };
        match self.operands.len() {
            _ if name.contains("iu") => {
                (options.neg, options.clamp) =
                    ((self.uniform(0)? + 2 * self.uniform(2)?) as u8, self.uniform(5)? != 0)
            }
            4 => options.high = self.uniform(3)? != 0,
            6 => {
                options.broadcast = (self.uniform(3)? | self.uniform(4)? << 3 | self.uniform(5)? << 7) as u16
            }
            _ => {}
        }
        let mut accumulator = self.fragment(places[2])?;
        matrix.multiply(&self.fragment(places[0])?, &self.fragment(places[1])?, &mut accumulator, options);
        let mut results = Vec::new();
        for lane in lanes_of(self.frame.active) {
            from_bytes(
                self.ty,
                &accumulator.iter().flat_map(|dword| dword[lane].to_le_bytes()).collect::<Vec<_>>(),
                &mut results,
            );
        }
        Ok(results)
    }
}
