//! The register pressure along an order, as nodes move ahead of their places in it.

use std::ops::Range;

/// A segment tree. Each node has the most of its range, which includes what was added to all of that range.
pub(super) struct Peaks {
    len: usize,
    most: Vec<i32>,
    added: Vec<i32>,
}

impl Peaks {
    pub fn new(values: impl ExactSizeIterator<Item = i32>) -> Peaks {
        let len = values.len().next_power_of_two();
        let mut most = vec![0; len];
        most.extend(values);
        most.resize(2 * len, 0);
        for node in (1..len).rev() {
            most[node] = most[2 * node].max(most[2 * node + 1]);
        }
        Peaks { len, most, added: vec![0; 2 * len] }
    }

    /// Adds to every value before `end`, which must be the index of one.
    pub fn add_before(&mut self, end: usize, change: i32) {
        let mut node = self.len + end;
        while node > 1 {
            if node % 2 == 1 {
                self.most[node - 1] += change;
                self.added[node - 1] += change;
            }
            node /= 2;
            self.most[node] = self.most[2 * node].max(self.most[2 * node + 1]) + self.added[node];
        }
    }

    pub fn most(&self, range: Range<usize>) -> i32 {
        self.most_below(1, 0..self.len, &range)
    }

    fn most_below(&self, node: usize, own: Range<usize>, wanted: &Range<usize>) -> i32 {
        if wanted.end <= own.start || own.end <= wanted.start || wanted.is_empty() {
            return i32::MIN / 2;
        }
        if wanted.start <= own.start && own.end <= wanted.end {
            return self.most[node];
        }
        let middle = own.start.midpoint(own.end);
        let left = self.most_below(2 * node, own.start..middle, wanted);
        left.max(self.most_below(2 * node + 1, middle..own.end, wanted)) + self.added[node]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn peaks_agree_with_a_plain_list() {
        let mut rng = fastrand::Rng::with_seed(1);
        for len in [1, 2, 7, 64, 100] {
            let mut plain: Vec<i32> = (0..len).map(|_| rng.i32(0..50)).collect();
            let mut peaks = Peaks::new(plain.iter().copied());
            for _ in 0..200 {
                let (end, change, start) = (rng.usize(..len), rng.i32(-4..=4), rng.usize(..len));
                plain[..end].iter_mut().for_each(|value| *value += change);
                peaks.add_before(end, change);
                let range = start..rng.usize(start + 1..=len);
                assert_eq!(Some(&peaks.most(range.clone())), plain[range].iter().max());
            }
        }
    }
}
