//! The loops of a function's machine code that have matrix instructions, and how well they feed the matrix unit.

use cranelift_entity::EntityRef;
use swell_analysis::{Loop, Loops};
use swell_emu::{Delay, MatrixUse};
use swell_ir::{Block, Cfg};
use swell_isa::{Flags, Packet, Target};
use swell_object::KernelMetadata;

use crate::listing::Listing;
use crate::{MatrixLoop, Place, Wait};

/// A function that is no kernel is modelled with one wave on each SIMD.
const LONE_WAVES: usize = 4;

/// Each instruction is a block.
struct Flow<'a> {
    listing: &'a Listing,
    cfg: Cfg,
    loops: Loops,
}

pub(crate) fn loops(listing: &Listing, target: Target, kernel: Option<&KernelMetadata>) -> Vec<MatrixLoop> {
    if !(0..listing.len()).any(|index| is_matrix(listing, index)) {
        return Vec::new();
    }
    let cfg = Cfg::new(Block::new(0), listing.len(), |at| listing.successors(at.index()).map(Block::new));
    let flow = Flow { listing, loops: Loops::cycles(&cfg), cfg };
    let mut found = Vec::new();
    for cycle in flow.loops.inner_first() {
        let is_own = |at: &Block| is_matrix(listing, at.index()) && flow.loops.loop_of(*at) == Some(cycle);
        if flow.loops.blocks(cycle).iter().any(is_own) {
            found.extend(describe(listing, &flow.turn(cycle), target, kernel));
        }
    }
    found.sort_by_key(|it| it.start);
    found
}

fn is_matrix(listing: &Listing, index: usize) -> bool {
    listing.packet(index).is_some_and(|packet| packet.first.opcode.is(Flags::MATRIX))
}

impl Flow<'_> {
    /// The way round a loop with the most matrix instructions, and among those the longest. It goes through inner
    /// loops once.
    fn turn(&self, cycle: Loop) -> Vec<usize> {
        let blocks = self.loops.blocks(cycle);
        let place = |block| self.loops.position(block)?.checked_sub(self.loops.range(cycle).start);
        // For each instruction: the counts of the best way from the header to it, and the place that it comes from.
        let mut best: Vec<Option<((usize, usize), usize)>> = vec![None; blocks.len()];
        best[0] = Some(((0, 0), 0));
        let mut closing = None;
        for (from, &block) in blocks.iter().enumerate() {
            let Some(((matrix, all), _)) = best[from] else { continue };
            let way = Some(((matrix + usize::from(is_matrix(self.listing, block.index())), all + 1), from));
            for to in self.cfg.succs(block).iter().filter_map(|&next| place(next)) {
                if to == 0 {
                    closing = closing.max(way);
                } else if to > from && to < blocks.len() {
                    best[to] = best[to].max(way);
                }
            }
        }
        let earlier = |&at: &usize| best[at].filter(|_| at > 0).map(|it| it.1);
        let backwards = std::iter::successors(closing.map(|it| it.1), earlier);
        let mut turn: Vec<usize> = backwards.map(|at| blocks[at].index()).collect();
        turn.reverse();
        turn
    }
}

fn describe(
    listing: &Listing,
    turn: &[usize],
    target: Target,
    kernel: Option<&KernelMetadata>,
) -> Option<MatrixLoop> {
    let matrix_instructions = turn.iter().filter(|&&index| is_matrix(listing, index)).count();
    if matrix_instructions == 0 {
        return None;
    }
    let step = |(&index, &next): (&usize, &usize)| Some((listing.packet(index)?.clone(), next != index + 1));
    let steps: Vec<(Packet, bool)> =
        turn.iter().zip(turn.iter().cycle().skip(1)).map(step).collect::<Option<_>>()?;
    let waves = |kernel: &KernelMetadata| {
        kernel.workgroup_size().clamp(1, 1024).div_ceil(target.wave_size()) as usize
    };
    let modelled = swell_emu::MatrixLoop {
        target,
        turn: &steps,
        vgprs: kernel.map_or(1, |kernel| kernel.vgpr_count),
        lds_bytes: kernel.map_or(0, |kernel| kernel.group_segment_fixed_size),
        waves_per_group: kernel.map_or(LONE_WAVES, waves),
    };
    let full = modelled.model(if kernel.is_some() { usize::MAX } else { 1 });
    let alone = (full.workgroups > 1).then(|| modelled.model(1));
    let alone = alone.as_ref().unwrap_or(&full);
    let mut waits: Vec<Wait> = Vec::new();
    for delay in Delay::ALL {
        let share = share(full.idle[delay as usize], &full);
        if share > 0.0 {
            waits.push(Wait { cause: name(delay), share });
        }
    }
    waits.sort_by(|a, b| b.share.total_cmp(&a.share));
    Some(MatrixLoop {
        start: listing.bytes(*turn.iter().min()?).start,
        end: listing.bytes(*turn.iter().max()?).end,
        branch: listing.bytes(*turn.last()?).start,
        place: Place::default(),
        instructions: turn.len(),
        matrix_instructions,
        workgroups: full.workgroups,
        busy: share(full.busy, &full),
        busy_alone: share(alone.busy, alone),
        waits,
    })
}

/// To a thousandth.
fn share(cycles: u64, of: &MatrixUse) -> f64 {
    (1000.0 * cycles as f64 / (of.busy + of.idle.iter().sum::<u64>()).max(1) as f64).round() / 1000.0
}

fn name(delay: Delay) -> &'static str {
    match delay {
        Delay::Memory => "memory",
        Delay::Lds => "LDS",
        Delay::ScalarMemory => "scalar loads",
        Delay::Barrier => "barriers",
        Delay::MatrixResult => "matrix results",
        Delay::Valu => "VALU",
        Delay::Salu => "SALU and branches",
        Delay::Nop => "s_nop",
    }
}
