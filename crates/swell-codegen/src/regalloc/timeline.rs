//! Which registers are taken when.

use std::ops::Range;

use crate::mir::{Index, RegSet};

/// Which registers are taken in each gap: a segment tree whose nodes have [`Timeline::FAN_OUT`] children.
pub(super) struct Timeline {
    leaves: Vec<RegSet>,
    levels: Vec<Vec<Node>>,
}

#[derive(Clone, Copy, Default)]
struct Node {
    /// Taken in every gap below this node, although the nodes there do not say so.
    throughout: RegSet,
    somewhere: RegSet,
}

impl Timeline {
    const FAN_OUT: usize = 8;

    pub fn new(gaps: usize) -> Timeline {
        let sizes = std::iter::successors(Some(gaps), |&size| {
            (size > 2 * Self::FAN_OUT).then(|| size.div_ceil(Self::FAN_OUT))
        });
        let levels = sizes.skip(1).map(|size| vec![Node::default(); size]).collect();
        Timeline { leaves: vec![RegSet::EMPTY; gaps], levels }
    }

    /// Splits a range of one level's nodes into two ends and the parents that cover the middle.
    fn split(range: Range<usize>, is_top: bool) -> ([Range<usize>; 2], Range<usize>) {
        let parents = range.start.div_ceil(Self::FAN_OUT)..range.end / Self::FAN_OUT;
        if is_top || parents.is_empty() {
            return ([range, 0..0], 0..0);
        }
        ([range.start..parents.start * Self::FAN_OUT, parents.end * Self::FAN_OUT..range.end], parents)
    }

    pub fn busy(&self, gaps: Range<usize>) -> RegSet {
        let (mut first, mut last) = (gaps.start, gaps.end - 1);
        let (ends, mut middle) = Self::split(gaps, self.levels.is_empty());
        let mut busy = RegSet::EMPTY;
        for end in ends {
            self.leaves[end].iter().for_each(|&leaf| busy |= leaf);
        }
        for (height, level) in self.levels.iter().enumerate() {
            (first, last) = (first / Self::FAN_OUT, last / Self::FAN_OUT);
            busy |= level[first].throughout | level[last].throughout;
            if !middle.is_empty() {
                let (ends, parents) = Self::split(middle, height + 1 == self.levels.len());
                for end in ends {
                    level[end].iter().for_each(|node| busy |= node.somewhere);
                }
                middle = parents;
            }
        }
        busy
    }

    pub fn occupy(&mut self, gaps: Range<usize>, reg: Index) {
        let (mut first, mut last, top) = (gaps.start, gaps.end - 1, self.levels.len());
        let (ends, mut middle) = Self::split(gaps, top == 0);
        for end in ends {
            self.leaves[end].iter_mut().for_each(|leaf| leaf.insert(reg));
        }
        for (height, level) in self.levels.iter_mut().enumerate() {
            (first, last) = (first / Self::FAN_OUT, last / Self::FAN_OUT);
            level[first].somewhere.insert(reg);
            level[last].somewhere.insert(reg);
            if !middle.is_empty() {
                let ([left, right], parents) = Self::split(middle, height + 1 == top);
                for node in left.chain(right) {
                    level[node].throughout.insert(reg);
                    level[node].somewhere.insert(reg);
                }
                middle = parents;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_timeline_agrees_with_a_plain_list_of_ranges() {
        let mut rng = fastrand::Rng::with_seed(1);
        for gaps in [1, 9, 17, 200, 3000] {
            let mut timeline = Timeline::new(gaps);
            let mut taken: Vec<(Range<usize>, Index)> = Vec::new();
            for reg in 0..256 {
                let start = rng.usize(..gaps);
                let longest = (gaps - start).min(1 << rng.u32(..12));
                let range = start..start + rng.usize(1..=longest);
                let overlapping =
                    taken.iter().filter(|(other, _)| other.start < range.end && range.start < other.end);
                assert_eq!(timeline.busy(range.clone()), overlapping.map(|&(_, reg)| reg).collect());
                timeline.occupy(range.clone(), reg);
                taken.push((range, reg));
            }
        }
    }
}
