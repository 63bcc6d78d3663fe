//! The reasons as the terminal and the page list them. Unrolling and vector operations make many entries of one
//! line, which are shown as one.

use std::cmp::Reverse;
use std::hash::Hash;

use indexmap::IndexMap;

use crate::text::place;
use crate::{Branch, Call, Live, Peak, Reasons, RolledLoop, Spill};

/// No group is empty.
pub type Groups<'a, T> = Vec<Vec<&'a T>>;

impl Peak {
    /// The lines that hold the most registers first.
    pub(crate) fn live_by_line(&self) -> Groups<'_, Live> {
        let mut lines = group(&self.live, |it| place(&it.value.place));
        lines.sort_by_cached_key(|values| Reverse(values.iter().map(|it| it.vgprs).sum::<u32>()));
        lines
    }
}

impl Reasons {
    pub(crate) fn spills_by_line(&self) -> Groups<'_, Spill> {
        group(&self.spills, |it| (it.scalar, place(&it.value.place), it.loop_depth, place(&it.loop_place)))
    }

    pub(crate) fn branches_by_line(&self) -> Groups<'_, Branch> {
        group(&self.divergent_branches, |it| place(&it.place))
    }

    pub(crate) fn rolled_loops_by_line(&self) -> Groups<'_, RolledLoop> {
        group(&self.rolled_loops, |it| (place(&it.place), &it.reason))
    }

    pub(crate) fn calls_by_line(&self) -> Groups<'_, Call> {
        group(&self.calls, |it| (place(&it.place), &it.callee))
    }
}

fn group<'a, T, K: Hash + Eq>(entries: &'a [T], key: impl Fn(&'a T) -> K) -> Groups<'a, T> {
    let mut groups: IndexMap<K, Vec<&T>> = IndexMap::new();
    for entry in entries {
        groups.entry(key(entry)).or_default().push(entry);
    }
    groups.into_values().collect()
}
