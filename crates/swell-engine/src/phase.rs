//! Times a stretch of parallel work, for the log.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

/// Logs, when it is dropped, the time of all its tasks and that of the longest chain of them, which bounds
/// what more threads can gain.
pub struct Phase {
    /// By task, the longest chain that ends with it. Empty if nobody listens.
    chains_ns: Vec<AtomicU64>,
    work_ns: AtomicU64,
}

impl Phase {
    pub fn new(tasks: usize) -> Phase {
        let timed = if tracing::enabled!(target: "swell::phase", tracing::Level::DEBUG) { tasks } else { 0 };
        Phase { chains_ns: (0..timed).map(|_| AtomicU64::new(0)).collect(), work_ns: AtomicU64::new(0) }
    }

    /// Does a task, which had to wait for those `after`.
    pub fn time<T>(&self, task: usize, after: impl Iterator<Item = usize>, work: impl FnOnce() -> T) -> T {
        let Some(chain_ns) = self.chains_ns.get(task) else { return work() };
        let start = Instant::now();
        let result = work();
        let own_ns = start.elapsed().as_nanos() as u64;
        self.work_ns.fetch_add(own_ns, Relaxed);
        let earlier_ns = after.map(|earlier| self.chains_ns[earlier].load(Relaxed)).max();
        chain_ns.store(own_ns + earlier_ns.unwrap_or(0), Relaxed);
        result
    }
}

impl Drop for Phase {
    fn drop(&mut self) {
        if let Some(chain_ns) = self.chains_ns.iter().map(|chain| chain.load(Relaxed)).max() {
            let (work_us, chain_us) = (self.work_ns.load(Relaxed) / 1000, chain_ns / 1000);
            tracing::debug!(target: "swell::phase", tasks = self.chains_ns.len(), work_us, chain_us);
        }
    }
}
