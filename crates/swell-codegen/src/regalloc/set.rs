//! Sets of the registers of one file.

use std::ops::{BitAnd, BitAndAssign, BitOr, BitOrAssign, Not};

/// A register's index in its file.
pub(crate) type Index = u16;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct RegSet([u64; 4]);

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
