//! The threads that compile.
//!
//! Their stacks are large, so an idle session owns none: it borrows a pool for each build. A pool serves one
//! build at a time, because a thread that is inside one database's query cannot enter another's.

use std::num::NonZero;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use rayon::{ThreadPool, ThreadPoolBuilder};
use rustix::process::{Resource, getrlimit};

use crate::Error;

/// Types and constants may nest a thousand deep. Untouched stack costs no memory, only address space.
const STACK_BYTES: u64 = 256 << 20;
const MIN_STACK_BYTES: u64 = 32 << 20;
/// What the C library's allocator reserves for each thread.
const ARENA_BYTES: u64 = 64 << 20;
const MAX_THREADS: usize = 256;
const MAX_IDLE_POOLS: usize = 2;

/// The pools of a process. Their threads end with its last session.
#[derive(Default)]
pub struct Pools(Mutex<Stock>);

#[derive(Default)]
struct Stock {
    idle: Vec<Pool>,
    /// The address space of the pools that are lent.
    lent_bytes: u64,
}

struct Pool {
    threads: ThreadPool,
    /// The count of threads that was asked for. It may have fewer.
    wanted: usize,
    bytes: u64,
    /// A forked child has none of its parent's threads.
    process: u32,
}

/// Gives its pool back when it is dropped, even by a panic.
struct Loan<'a>(&'a Pools, Option<Pool>);

impl Pools {
    pub fn shared() -> Arc<Pools> {
        static SHARED: Mutex<Weak<Pools>> = Mutex::new(Weak::new());
        let mut shared = SHARED.lock().unwrap_or_else(PoisonError::into_inner);
        let pools = shared.upgrade().unwrap_or_default();
        *shared = Arc::downgrade(&pools);
        pools
    }

    /// Runs `work` in a pool of at most so many threads. Zero stands for all cores.
    pub fn install<T: Send>(&self, threads: usize, work: impl FnOnce() -> T + Send) -> Result<T, Error> {
        let loan = Loan(self, Some(self.borrow(threads)?));
        Ok(loan.1.as_ref().expect("it has just been lent").threads.install(work))
    }

    fn borrow(&self, wanted: usize) -> Result<Pool, Error> {
        let mut stock = self.stock();
        stock.idle.extract_if(.., |pool| pool.process != std::process::id()).for_each(std::mem::forget);
        let pool = match stock.idle.iter().position(|pool| pool.wanted == wanted) {
            Some(index) => stock.idle.remove(index),
            None => Pool::start(wanted, allowance_bytes().saturating_sub(stock.lent_bytes))?,
        };
        stock.lent_bytes += pool.bytes;
        Ok(pool)
    }

    fn stock(&self) -> MutexGuard<'_, Stock> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        let (mut stock, pool) = (self.0.stock(), self.1.take().expect("it is dropped once"));
        stock.lent_bytes -= pool.bytes;
        stock.idle.insert(0, pool);
        stock.idle.truncate(MAX_IDLE_POOLS);
    }
}

impl Pool {
    /// Takes smaller stacks and then fewer threads, as the process's limits demand.
    fn start(wanted: usize, allowance_bytes: u64) -> Result<Pool, Error> {
        let cores = || std::thread::available_parallelism().map_or(1, NonZero::get);
        let mut count = if wanted == 0 { cores() } else { wanted }.min(MAX_THREADS) as u64;
        let stack_bytes =
            (allowance_bytes / count).saturating_sub(ARENA_BYTES).clamp(MIN_STACK_BYTES, STACK_BYTES);
        count = count.min(allowance_bytes / (stack_bytes + ARENA_BYTES)).max(1);
        loop {
            match ThreadPoolBuilder::new()
                .num_threads(count as usize)
                .stack_size(stack_bytes as usize)
                .build()
            {
                Ok(threads) => {
                    let bytes = count * (stack_bytes + ARENA_BYTES);
                    return Ok(Pool { threads, wanted, bytes, process: std::process::id() });
                }
                Err(_) if count > 1 => count /= 2,
                Err(error) => return Err(Error::Usage(format!("cannot start a thread: {error}"))),
            }
        }
    }
}

/// Clusters limit a job's address space. Threads may take a quarter of it.
fn allowance_bytes() -> u64 {
    let limit = |resource| getrlimit(resource).current.unwrap_or(u64::MAX);
    limit(Resource::As).min(limit(Resource::Data)) / 4
}
