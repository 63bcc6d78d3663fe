//! Which lane each lane reads from, in DPP, `permlane` and the LDS permutes.

use swell_isa::{Dpp, DppControl};

use crate::alu::{MAX_LANES, lanes_of};

/// A value for each lane.
pub(crate) type PerLane = [u64; MAX_LANES];

/// The values that the `exec` lanes fetch by DPP, and the lanes that go on to write a result.
pub(crate) fn dpp(dpp: Dpp, values: &PerLane, exec: u64, lanes: usize) -> (PerLane, u64) {
    let (mut fetched, mut enabled) = ([0; MAX_LANES], 0);
    let is_dpp8 = matches!(dpp.control, DppControl::Lanes8(_));
    for lane in lanes_of(exec) {
        let source = dpp_source(dpp.control, lane, lanes)
            .filter(|source| dpp.fetch_inactive || exec >> source & 1 != 0);
        let unmasked = dpp.row_mask >> (lane / 16) & dpp.bank_mask >> (lane / 4 % 4) & 1 != 0;
        fetched[lane] = source.map_or(0, |source| values[source]);
        enabled |= u64::from(is_dpp8 || unmasked && (source.is_some() || dpp.bound_ctrl)) << lane;
    }
    (fetched, enabled)
}

fn dpp_source(control: DppControl, lane: usize, lanes: usize) -> Option<usize> {
    let (row, column) = (lane & !15, lane & 15);
    let in_row = |column: usize| (column < 16).then(|| row + column);
    match control {
        DppControl::QuadPerm(picks) => Some(lane & !3 | usize::from(picks) >> (lane % 4 * 2) & 3),
        DppControl::RowShl(count) => in_row(column + usize::from(count)),
        DppControl::RowShr(count) => in_row(column.wrapping_sub(count.into())),
        DppControl::RowRor(count) => in_row(column.wrapping_sub(count.into()) & 15),
        DppControl::WaveShl => Some(lane + 1).filter(|&source| source < lanes),
        DppControl::WaveRol => Some((lane + 1) % lanes),
        DppControl::WaveShr => lane.checked_sub(1),
        DppControl::WaveRor => Some((lane + lanes - 1) % lanes),
        DppControl::RowMirror => Some(lane ^ 15),
        DppControl::RowHalfMirror => Some(lane ^ 7),
        DppControl::RowBcast15 => row.checked_sub(1),
        DppControl::RowBcast31 => (lane >= 32).then_some(31),
        DppControl::RowShare(source) => in_row(source.into()),
        DppControl::RowXmask(mask) => in_row(column ^ usize::from(mask)),
        DppControl::Lanes8(_) => Some(lane & !7 | control.bits() as usize >> (lane % 8 * 3) & 7),
    }
}

/// `permlane16`, or with `across` `permlanex16`: the values, and the lanes that write them.
/// `options` has `fi` in bit 0 and `bound_ctrl` in bit 1.
pub(crate) fn permlane16(
    values: &PerLane,
    column: impl Fn(usize) -> u64,
    across: bool,
    options: u8,
    exec: u64,
) -> (PerLane, u64) {
    let (mut fetched, mut enabled) = ([0; MAX_LANES], 0);
    for lane in lanes_of(exec) {
        let source = (lane & !15 ^ usize::from(across) << 4) | column(lane) as usize & 15;
        let valid = options & 1 != 0 || exec >> source & 1 != 0;
        fetched[lane] = if valid { values[source] } else { 0 };
        enabled |= u64::from(valid || options & 2 != 0) << lane;
    }
    (fetched, enabled)
}

/// Each lane reads the lane that `source` gives, or zero if that one is not in `readable`.
pub(crate) fn pull(values: &PerLane, readable: u64, source: impl Fn(usize) -> usize) -> PerLane {
    std::array::from_fn(|lane| if readable >> source(lane) & 1 != 0 { values[source(lane)] } else { 0 })
}

/// Each active lane sends its value to a lane. The highest sender wins, and the rest get zero.
pub(crate) fn push(values: &PerLane, exec: u64, destination: impl Fn(usize) -> usize) -> PerLane {
    let mut received = [0; MAX_LANES];
    lanes_of(exec).for_each(|lane| received[destination(lane)] = values[lane]);
    received
}

/// The lane that a permute's byte address names, among the `reach` lanes around `lane`.
pub(crate) fn permute_lane(lane: usize, address: u64, reach: usize) -> usize {
    lane & !(reach - 1) | (address as usize / 4) & (reach - 1)
}

pub(crate) fn swizzle_source(pattern: u16, lane: usize) -> usize {
    let (pattern, column) = (usize::from(pattern), lane & 31);
    let mask = pattern & 31;
    let source = match pattern >> 13 {
        7 => ((column as u8).reverse_bits() as usize >> 3 >> mask.count_ones()) | column & mask,
        6 => {
            let count = pattern >> 5 & 31;
            let rotated = if pattern & 0x400 == 0 { column + count } else { column + 32 - count };
            column & mask | rotated & !mask
        }
        4 | 5 => column & !3 | pattern >> (column % 4 * 2) & 3,
        _ => (column & mask | pattern >> 5) ^ pattern >> 10,
    };
    lane & 32 | source & 31
}
