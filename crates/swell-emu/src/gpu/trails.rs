//! Checks each path for hazards once, however many waves take it.
//!
//! Whether an instruction breaks a hazard rule depends only on those that the wave executed before it. The
//! paths that have been checked form a tree, and a wave that stays within it needs no check. Waves that
//! take one path share the state at its end. One that leaves the tree elsewhere first catches up on its path
//! so far, and then extends the tree.

use super::program::{Cursor, Program, Step};
use super::strict::Hazards;

/// When the tree has this many stretches, it stops growing.
const MAX_STRETCHES: usize = 1 << 20;

pub(super) struct Trails<'p> {
    program: &'p Program<'p>,
    /// The first starts at the kernel's entry.
    stretches: Vec<Stretch>,
    /// The end of the first path, as a stretch and a number of its instructions, and the state there.
    front: ((u32, u32), Hazards<'p>),
}

/// Instructions that follow each other, after one particular series of jumps.
#[derive(Clone, Copy, Default)]
struct Stretch {
    start: u64,
    /// How many of them are known to be free of hazards.
    checked: u32,
    /// The stretch that jumped here, and after how many of its instructions.
    parent: u32,
    left_after: u32,
    /// Zero if there is none.
    first_child: u32,
    sibling: u32,
}

/// Where a wave is.
#[derive(Default)]
pub(super) struct Trail<'p> {
    stretch: u32,
    steps: u32,
    /// Whether it has gone on beyond a tree that is full.
    is_outside: bool,
    /// Present once it has had to check anything itself.
    hazards: Option<Box<Hazards<'p>>>,
}

impl<'p> Trails<'p> {
    pub fn new(program: &'p Program<'p>, entry: u64) -> Trails<'p> {
        let stretches = vec![Stretch { start: entry, ..Stretch::default() }];
        Trails { program, stretches, front: ((0, 0), Hazards::new(&program.target)) }
    }

    /// Checks the next instruction of a wave.
    #[inline]
    pub fn advance(&mut self, trail: &mut Trail<'p>, step: &'p Step) -> Result<(), String> {
        if trail.hazards.is_some() || trail.steps >= self.stretches[trail.stretch as usize].checked {
            return self.check(trail, step);
        }
        trail.steps += 1;
        Ok(())
    }

    fn check(&mut self, trail: &mut Trail<'p>, step: &'p Step) -> Result<(), String> {
        if self.is_at_front(trail) {
            // After a hazard, the state is of no use to another wave.
            self.front.0 = (u32::MAX, 0);
            self.front.1.advance(step)?;
            self.front.0 = (trail.stretch, trail.steps + 1);
        } else {
            self.hazards(trail)?.advance(step)?;
        }
        if !trail.is_outside {
            trail.steps += 1;
            let checked = &mut self.stretches[trail.stretch as usize].checked;
            *checked = trail.steps.max(*checked);
        }
        Ok(())
    }

    fn is_at_front(&self, trail: &Trail) -> bool {
        trail.hazards.is_none() && self.front.0 == (trail.stretch, trail.steps)
    }

    /// Notes that the wave goes on at `pc`, and not with the next instruction.
    #[inline]
    pub fn jump(&mut self, trail: &mut Trail<'p>, pc: u64) -> Result<(), String> {
        if trail.is_outside {
            return Ok(());
        }
        let sibling = self.stretches[trail.stretch as usize].first_child;
        let mut child = sibling;
        while child != 0 {
            let known = &self.stretches[child as usize];
            if (known.start, known.left_after) == (pc, trail.steps) {
                (trail.stretch, trail.steps) = (child, 0);
                return Ok(());
            }
            child = known.sibling;
        }
        if self.stretches.len() == MAX_STRETCHES {
            self.hazards(trail)?;
            trail.is_outside = true;
            return Ok(());
        }
        let (parent, left_after, child) = (trail.stretch, trail.steps, self.stretches.len() as u32);
        self.stretches.push(Stretch { start: pc, checked: 0, parent, left_after, first_child: 0, sibling });
        self.stretches[parent as usize].first_child = child;
        if self.is_at_front(trail) {
            self.front.0 = (child, 0);
        }
        (trail.stretch, trail.steps) = (child, 0);
        Ok(())
    }

    #[inline]
    fn hazards<'t>(&self, trail: &'t mut Trail<'p>) -> Result<&'t mut Hazards<'p>, String> {
        match &mut trail.hazards {
            Some(hazards) => Ok(hazards),
            none => Ok(none.insert(self.replay(trail.stretch, trail.steps)?)),
        }
    }

    /// The state after the path that ends with `steps` instructions of a stretch.
    fn replay(&self, stretch: u32, steps: u32) -> Result<Box<Hazards<'p>>, String> {
        let path = std::iter::successors(Some((stretch, steps)), |&(index, _)| {
            let Stretch { parent, left_after, .. } = self.stretches[index as usize];
            (index != 0).then_some((parent, left_after))
        });
        let mut hazards = Box::new(Hazards::new(&self.program.target));
        for (index, steps) in Vec::from_iter(path).into_iter().rev() {
            let (mut cursor, mut pc) = (Cursor::default(), self.stretches[index as usize].start);
            for _ in 0..steps {
                let step = cursor.next(self.program, pc)?;
                hazards.advance(step)?;
                pc += step.size;
            }
        }
        Ok(hazards)
    }
}
