//! Runs work side by side, within the job slots of `make` or `ninja` where they offer any.

use std::num::NonZero;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, mpsc};
use std::thread;

use jobserver::{Client, FromEnvErrorKind};

pub enum Jobs {
    /// One for each core.
    Free,
    Shared(Client),
    /// There is a jobserver, but `make` has kept it from this command.
    One,
}

impl Jobs {
    /// Must be called before any file is opened.
    #[allow(unsafe_code, reason = "the environment names descriptors by number")]
    pub fn inherited() -> Jobs {
        // SAFETY: this process has opened none yet, so any that exist are inherited and have no other owner.
        match unsafe { Client::from_env_ext(true) }.client {
            Ok(client) => Jobs::Shared(client),
            Err(error)
                if matches!(error.kind(), FromEnvErrorKind::NoEnvVar | FromEnvErrorKind::NoJobserver) =>
            {
                Jobs::Free
            }
            Err(_) => Jobs::One,
        }
    }

    /// How many threads one piece of work may take. Zero stands for all cores.
    pub fn threads(&self) -> usize {
        usize::from(!matches!(self, Jobs::Free))
    }

    /// The results are in the order of the items. This thread works in the slot that the command itself holds.
    pub fn side_by_side<T: Sync, R: Send>(&self, items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
        let (next, results) = (AtomicUsize::new(0), Mutex::new(Vec::new()));
        let drain = || {
            while let index = next.fetch_add(1, Ordering::Relaxed)
                && index < items.len()
            {
                let result = work(&items[index]);
                results.lock().expect("no holder panics").push((index, result));
            }
        };
        let (grant, slots) = mpsc::channel();
        let slots = Mutex::new(slots);
        let most = match self {
            Jobs::Free => thread::available_parallelism().map_or(1, NonZero::get),
            Jobs::Shared(_) => usize::MAX,
            Jobs::One => 1,
        };
        thread::scope(|scope| {
            let broker = match self {
                Jobs::Shared(client) => {
                    client.clone().into_helper_thread(move |slot| _ = grant.send(slot)).ok()
                }
                _ => None,
            };
            let helpers = if broker.is_none() && matches!(self, Jobs::Shared(_)) { 1 } else { most };
            for _ in 1..helpers.min(items.len()) {
                broker.iter().for_each(|broker| broker.request_token());
                _ = thread::Builder::new().spawn_scoped(scope, || {
                    if matches!(self, Jobs::Free) {
                        return drain();
                    }
                    // The wait ends without a slot when the broker is dropped.
                    let slot = slots.lock().expect("no holder panics").recv();
                    if let Ok(Ok(_slot)) = slot {
                        drain();
                    }
                });
            }
            drain();
        });
        let mut results = results.into_inner().expect("no holder panics");
        results.sort_by_key(|result| result.0);
        results.into_iter().map(|result| result.1).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_takes_the_free_slots_and_no_more_and_gives_them_back() {
        let (client, running, most) = (Client::new(2).unwrap(), AtomicUsize::new(0), AtomicUsize::new(0));
        let results = Jobs::Shared(client.clone()).side_by_side(&[1, 2, 3, 4, 5, 6], |item| {
            most.fetch_max(running.fetch_add(1, Ordering::SeqCst) + 1, Ordering::SeqCst);
            while most.load(Ordering::SeqCst) < 3 {
                thread::yield_now();
            }
            thread::sleep(std::time::Duration::from_millis(10));
            running.fetch_sub(1, Ordering::SeqCst);
            item * 2
        });
        assert_eq!(
            (results, most.into_inner(), client.available().unwrap()),
            (vec![2, 4, 6, 8, 10, 12], 3, 2)
        );
    }
}
