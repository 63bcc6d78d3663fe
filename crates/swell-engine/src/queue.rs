//! Hands units of work to threads, each when its callees are done.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::{Mutex, PoisonError};

use rayon::Scope;

/// The unit that heads the longest chain of work comes first, so that all threads finish together.
pub struct Queue {
    units: Vec<Entry>,
    /// By urgency and place.
    ready: BinaryHeap<(usize, Reverse<usize>)>,
    idle_threads: usize,
}

struct Entry {
    urgency: usize,
    unfinished_callees: usize,
    callers: Vec<usize>,
}

impl Queue {
    /// Takes the size of each unit and the places of its callees, which are earlier.
    pub fn new(sizes: impl Iterator<Item = (usize, impl Iterator<Item = usize>)>) -> Queue {
        let mut units: Vec<Entry> = Vec::new();
        for (place, (size, callees)) in sizes.enumerate() {
            let mut entry = Entry { urgency: size, unfinished_callees: 0, callers: Vec::new() };
            for callee in callees {
                // A callee is usually inlined, and then it is the caller's work too.
                entry.urgency = entry.urgency.saturating_add(units[callee].urgency);
                entry.unfinished_callees += 1;
                units[callee].callers.push(place);
            }
            units.push(entry);
        }
        let mut ready = BinaryHeap::new();
        for place in (0..units.len()).rev() {
            let later = units[place].callers.iter().map(|&caller| units[caller].urgency).max();
            let unit = &mut units[place];
            unit.urgency = unit.urgency.saturating_add(later.unwrap_or(0));
            ready.extend((unit.unfinished_callees == 0).then_some((unit.urgency, Reverse(place))));
        }
        Queue { units, ready, idle_threads: 0 }
    }

    /// Calls `work` with each place, on this thread and the others of the current pool. Each has its own
    /// copy of `worker`. If `work` panics, the callers of that unit are left out.
    pub fn run<W: Clone + Send>(self, worker: &W, work: &(impl Fn(&W, usize) + Sync)) {
        let queue = Mutex::new(Queue { idle_threads: rayon::current_num_threads() - 1, ..self });
        rayon::in_place_scope(|scope| drain(&queue, scope, worker.clone(), work));
    }

    /// A thread's next unit, and how many idle threads there is now work for.
    fn next(&mut self, finished: Option<usize>) -> Option<(usize, usize)> {
        for caller in finished.map_or(Vec::new(), |place| std::mem::take(&mut self.units[place].callers)) {
            let unit = &mut self.units[caller];
            unit.unfinished_callees -= 1;
            self.ready.extend((unit.unfinished_callees == 0).then_some((unit.urgency, Reverse(caller))));
        }
        let Some((_, Reverse(place))) = self.ready.pop() else {
            self.idle_threads += 1;
            return None;
        };
        let woken = self.idle_threads.min(self.ready.len());
        self.idle_threads -= woken;
        Some((place, woken))
    }
}

fn drain<'a, W: Clone + Send + 'a>(
    queue: &'a Mutex<Queue>,
    scope: &Scope<'a>,
    worker: W,
    work: &'a (impl Fn(&W, usize) + Sync),
) {
    let next = |finished| queue.lock().unwrap_or_else(PoisonError::into_inner).next(finished);
    let mut finished = None;
    while let Some((place, woken)) = next(finished) {
        for helper in (0..woken).map(|_| worker.clone()) {
            scope.spawn(move |scope| drain(queue, scope, helper, work));
        }
        work(&worker, place);
        finished = Some(place);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn order(threads: usize, units: &[(usize, Vec<usize>)]) -> Vec<usize> {
        let queue = Queue::new(units.iter().map(|(size, callees)| (*size, callees.iter().copied())));
        let (pool, order) =
            (rayon::ThreadPoolBuilder::new().num_threads(threads).build(), Mutex::new(vec![]));
        pool.unwrap().install(|| queue.run(&(), &|(), place| order.lock().unwrap().push(place)));
        order.into_inner().unwrap()
    }

    #[test]
    fn a_small_callee_of_a_large_caller_comes_first() {
        assert_eq!(order(1, &[(50, vec![]), (1, vec![]), (99, vec![1]), (2, vec![])]), [1, 2, 0, 3]);
    }

    #[test]
    fn each_unit_runs_once_and_after_its_callees() {
        let callees =
            |place: usize| vec![place / 2, place / 2, place / 7].split_off(if place < 9 { 3 } else { 0 });
        let units = Vec::from_iter((0..500).map(|place| (place * 37 % 11, callees(place))));
        let order = order(4, &units);
        let turn = |place| order.iter().position(|&other| other == place).unwrap();
        assert_eq!(order.len(), units.len());
        for (place, (_, callees)) in units.iter().enumerate() {
            let own = turn(place);
            assert!(callees.iter().all(|&callee| turn(callee) < own));
        }
    }
}
