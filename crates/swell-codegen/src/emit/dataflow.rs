//! Runs a pass along every path of the code, until what it knows on entry to each block is stable.

use swell_isa::Flags;

use super::item::{Item, Link};

/// A forward pass that may annotate the items it steps over. Each item is last stepped over with a
/// state that covers every path to it.
pub(super) trait Forward {
    /// What is known at a block's start.
    type State;

    fn restore(&mut self, state: &Self::State);
    fn step(&mut self, item: &mut Item);
    fn save(&self) -> Self::State;
    /// Makes `state` cover `other` too, and says whether that changed it.
    fn join(state: &mut Self::State, other: Self::State) -> bool;
}

pub(super) fn run<F: Forward>(pass: &mut F, blocks: &mut [Vec<Item>], entry: F::State) {
    let mut states: Vec<Option<F::State>> = blocks.iter().map(|_| None).collect();
    states[0] = Some(entry);
    // Taking the earliest block first settles each loop before the code after it is visited.
    let mut stale = std::collections::BTreeSet::from([0]);
    while let Some(block) = stale.pop_first() {
        pass.restore(states[block].as_ref().expect("a stale block has been reached"));
        let mut reach = |pass: &F, successor: usize| {
            let changed = match states.get_mut(successor) {
                Some(Some(state)) => F::join(state, pass.save()),
                Some(unreached) => unreached.replace(pass.save()).is_none(),
                None => false,
            };
            stale.extend(changed.then_some(successor));
        };
        for item in &mut blocks[block] {
            pass.step(item);
            if let Link::Block(successor) = item.link {
                reach(pass, successor as usize);
            }
        }
        if !blocks[block].last().is_some_and(|item| item.is(Flags::JUMP)) {
            reach(pass, block + 1);
        }
    }
}

/// Joins two sorted lists that give each key an age, keeping the lower. Says whether `list` changed.
pub(super) fn join_sorted<K: Ord + Copy>(list: &mut Vec<(K, u8)>, mut other: Vec<(K, u8)>) -> bool {
    if other.is_empty() {
        return false;
    }
    other.extend_from_slice(list);
    other.sort();
    other.dedup_by_key(|entry| entry.0);
    std::mem::replace(list, other) != *list
}
