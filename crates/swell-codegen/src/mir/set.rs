//! Sets of the registers of one file.

use std::ops::{BitAnd, BitAndAssign, BitOr, BitOrAssign, Not};

use swell_isa::Reg;

use super::Bank;

/// A register's index in its file.
pub type Index = u16;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RegSet([u64; 4]);

impl RegSet {
    pub const EMPTY: RegSet = RegSet([0; 4]);

    /// The `count` registers from `first`.
    pub fn range(first: Index, count: Index) -> RegSet {
        let below = |end: Index, word: usize| match usize::from(end).saturating_sub(64 * word) {
            64.. => u64::MAX,
            bits => (1 << bits) - 1,
        };
        RegSet(std::array::from_fn(|word| below(first + count, word) & !below(first, word)))
    }

    /// The registers whose index is a multiple of `alignment`, which is 1, 2 or 4.
    pub fn aligned(alignment: u8) -> RegSet {
        RegSet([[u64::MAX, u64::MAX / 3, u64::MAX / 15][usize::from(alignment / 2)]; 4])
    }

    pub fn contains(&self, index: Index) -> bool {
        self.0[usize::from(index >> 6)] >> (index & 63) & 1 != 0
    }

    pub fn insert(&mut self, index: Index) {
        self.0[usize::from(index >> 6)] |= 1 << (index & 63);
    }

    pub fn remove(&mut self, index: Index) {
        self.0[usize::from(index >> 6)] &= !(1 << (index & 63));
    }

    pub fn len(self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    pub fn is_empty(self) -> bool {
        self == RegSet::EMPTY
    }

    pub fn intersects(self, other: RegSet) -> bool {
        !(self & other).is_empty()
    }

    /// The first register and the length of each run of consecutive ones, cut at `most`.
    pub fn runs(self, most: u8) -> Vec<(Index, u8)> {
        let mut runs: Vec<(Index, u8)> = Vec::new();
        for index in self.iter() {
            match runs.last_mut() {
                Some((first, length)) if *first + Index::from(*length) == index && *length < most => {
                    *length += 1
                }
                _ => runs.push((index, 1)),
            }
        }
        runs
    }

    /// The size of the smallest file that has `count` registers outside this set, in runs that hold a tuple of
    /// `widest`. Above 256 if there is none.
    pub fn size_with_room_for(self, mut count: u32, widest: u8) -> u32 {
        for (first, length) in (!self).runs(u8::MAX) {
            let usable = u32::from(length).saturating_sub(u32::from(widest) - 1);
            if usable >= count {
                return u32::from(first) + count + u32::from(widest) - 1;
            }
            count -= usable;
        }
        257
    }

    pub fn first(self) -> Option<Index> {
        let word = self.0.iter().position(|&word| word != 0)?;
        Some((64 * word as u32 + self.0[word].trailing_zeros()) as Index)
    }

    pub fn last(self) -> Option<Index> {
        let word = self.0.iter().rposition(|&word| word != 0)?;
        Some((64 * word as u32 + self.0[word].ilog2()) as Index)
    }

    /// One more than the highest index.
    pub fn end(self) -> Index {
        self.last().map_or(0, |last| last + 1)
    }

    pub fn iter(mut self) -> impl Iterator<Item = Index> {
        std::iter::from_fn(move || self.first().inspect(|&index| self.remove(index)))
    }

    /// The registers that lie `distance` (under 64) below one of this set.
    pub fn shifted_down(self, distance: u8) -> RegSet {
        let pair =
            |word: usize| u128::from(self.0[word]) | u128::from(*self.0.get(word + 1).unwrap_or(&0)) << 64;
        RegSet(std::array::from_fn(|word| (pair(word) >> distance) as u64))
    }

    /// The aligned registers at which `dwords` consecutive ones of this set start.
    pub fn windows(self, dwords: u8, alignment: u8) -> RegSet {
        (1..dwords)
            .fold(self & RegSet::aligned(alignment), |starts, offset| starts & self.shifted_down(offset))
    }
}

/// A set for each register file. Of the special registers it has only `vcc`, among the SGPRs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RegSets([RegSet; 3]);

impl RegSets {
    pub fn insert(&mut self, first: Reg, dwords: u8) {
        if !first.is_scalar() || first <= Reg::VCC_HI {
            self[Bank::of(first)] |= RegSet::range(first.index(), dwords.into());
        }
    }

    /// Combines the sets of each file.
    pub fn zip(self, other: RegSets, combine: impl Fn(RegSet, RegSet) -> RegSet) -> RegSets {
        RegSets(std::array::from_fn(|bank| combine(self.0[bank], other.0[bank])))
    }

    pub fn with(self, other: RegSets) -> RegSets {
        self.zip(other, RegSet::bitor)
    }

    pub fn without(self, other: RegSets) -> RegSets {
        self.zip(other, |own, other| own & !other)
    }
}

impl std::ops::Index<Bank> for RegSets {
    type Output = RegSet;
    fn index(&self, bank: Bank) -> &RegSet {
        &self.0[bank as usize]
    }
}

impl std::ops::IndexMut<Bank> for RegSets {
    fn index_mut(&mut self, bank: Bank) -> &mut RegSet {
        &mut self.0[bank as usize]
    }
}

impl FromIterator<Index> for RegSet {
    fn from_iter<I: IntoIterator<Item = Index>>(indices: I) -> RegSet {
        let mut set = RegSet::EMPTY;
        indices.into_iter().for_each(|index| set.insert(index));
        set
    }
}

impl BitOr for RegSet {
    type Output = RegSet;
    fn bitor(self, other: RegSet) -> RegSet {
        RegSet(std::array::from_fn(|word| self.0[word] | other.0[word]))
    }
}

impl BitAnd for RegSet {
    type Output = RegSet;
    fn bitand(self, other: RegSet) -> RegSet {
        RegSet(std::array::from_fn(|word| self.0[word] & other.0[word]))
    }
}

impl Not for RegSet {
    type Output = RegSet;
    fn not(self) -> RegSet {
        RegSet(self.0.map(|word| !word))
    }
}

impl BitOrAssign for RegSet {
    fn bitor_assign(&mut self, other: RegSet) {
        *self = *self | other;
    }
}

impl BitAndAssign for RegSet {
    fn bitand_assign(&mut self, other: RegSet) {
        *self = *self & other;
    }
}
