//! The daemon's sessions: one for each set of inputs and options, within a budget of memory.

use std::cmp::Reverse;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use dashmap::DashMap;
use swell_driver::{Build, Error, Options, Session};

use crate::{Reply, SessionStatus};

/// Even a tiny session is not free.
const MAX_SESSIONS: usize = 64;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Key {
    pub inputs: Vec<PathBuf>,
    pub options: Options,
}

#[derive(Default)]
pub struct Sessions {
    entries: DashMap<Key, Arc<Entry>>,
    builds: AtomicU64,
}

#[derive(Default)]
struct Entry {
    /// Requests for one session take turns.
    session: Mutex<Option<Session>>,
    /// The number of the build that used it last.
    last_use: AtomicU64,
    memory_bytes: AtomicUsize,
    /// Measuring takes a while, so it is left until the client has its reply.
    is_measured: AtomicBool,
}

impl Entry {
    /// One that is building counts as it last was.
    fn memory_bytes(&self) -> usize {
        if let Ok(slot) = self.session.try_lock()
            && !self.is_measured.swap(true, Relaxed)
        {
            self.memory_bytes.store(slot.as_ref().map_or(0, Session::memory_bytes), Relaxed);
        }
        self.memory_bytes.load(Relaxed)
    }
}

impl Sessions {
    /// Lends a session to `compile`. If that panics, the session is forgotten.
    pub fn build(&self, key: Key, compile: impl FnOnce(&mut Session) -> Result<Build, Error>) -> Reply {
        let entry = self.entries.entry(key.clone()).or_default().clone();
        entry.last_use.store(self.builds.fetch_add(1, Relaxed), Relaxed);
        let mut slot = entry.session.lock().expect("panics are caught while the lock is held");
        let result = catch_unwind(AssertUnwindSafe(|| {
            let mut session = slot.take().map_or_else(|| Session::new(key.options.clone()), Ok)?;
            let result = compile(&mut session);
            entry.is_measured.store(false, Relaxed);
            *slot = Some(session);
            result
        }));
        if slot.is_none() {
            self.entries.remove(&key);
        }
        match result {
            Ok(Ok(build)) => Reply::Built { bytes: build.output.len() as u64, build },
            Ok(Err(error)) => Reply::Failed(error),
            Err(panic) => {
                let text = panic
                    .downcast_ref::<String>()
                    .map(String::as_str)
                    .or(panic.downcast_ref::<&str>().copied());
                Reply::Panicked(text.unwrap_or("see the daemon's standard error").into())
            }
        }
    }

    /// Keeps the most recently used sessions that fit, and always one.
    pub fn evict(&self, limit_bytes: usize) {
        if self.entries.len() <= 1 {
            return;
        }
        let mut total = 0;
        for (rank, (key, memory_bytes)) in self.by_recency().into_iter().enumerate() {
            total += memory_bytes;
            if rank > 0 && (total > limit_bytes || rank >= MAX_SESSIONS) {
                // Freeing a session takes a while, so it happens after the map is unlocked.
                drop(self.entries.remove(&key));
            }
        }
    }

    pub fn builds(&self) -> u64 {
        self.builds.load(Relaxed)
    }

    pub fn status(&self) -> Vec<SessionStatus> {
        let status =
            |(Key { inputs, options }, memory_bytes)| SessionStatus { inputs, options, memory_bytes };
        self.by_recency().into_iter().map(status).collect()
    }

    fn by_recency(&self) -> Vec<(Key, usize)> {
        let entries =
            self.entries.iter().map(|it| (it.last_use.load(Relaxed), it.key().clone(), it.value().clone()));
        let mut entries: Vec<_> = entries.collect();
        entries.sort_by_key(|entry| Reverse(entry.0));
        entries.into_iter().map(|(_, key, entry)| (key, entry.memory_bytes())).collect()
    }
}

#[cfg(test)]
mod tests {
    use swell_driver::{Emit, Source};

    use super::*;

    fn key(name: &str) -> Key {
        let mut options = Options::default();
        (options.gpu, options.emit, options.threads) = (Some("gfx1100".into()), Emit::Llvm, 1);
        Key { inputs: vec![name.into()], options }
    }

    fn compile(session: &mut Session) -> Result<Build, Error> {
        session.set_sources([Source::new("k.ll", "define amdgpu_kernel void @k() { ret void }")]);
        session.compile()
    }

    fn names(sessions: &Sessions) -> Vec<String> {
        sessions.status().iter().map(|session| session.inputs[0].display().to_string()).collect()
    }

    #[test]
    fn a_panic_costs_only_its_own_session() {
        let sessions = Sessions::default();
        sessions.build(key("a"), compile);
        sessions.build(key("b"), compile);
        assert!(
            matches!(sessions.build(key("a"), |_| panic!("a bug")), Reply::Panicked(text) if text == "a bug")
        );
        assert_eq!(names(&sessions), ["b"]);
        assert!(matches!(sessions.build(key("a"), compile), Reply::Built { .. }));
    }

    #[test]
    fn the_least_recently_used_sessions_are_evicted() {
        let sessions = Sessions::default();
        for name in ["a", "b", "c", "a"] {
            sessions.build(key(name), compile);
        }
        sessions.evict(2 * sessions.status()[0].memory_bytes);
        assert_eq!(names(&sessions), ["a", "c"]);
        sessions.evict(0);
        assert_eq!(names(&sessions), ["a"]);
    }
}
