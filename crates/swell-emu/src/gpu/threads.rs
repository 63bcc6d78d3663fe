//! Runs a launch's workgroups on several threads, with the results of running them in order.
//!
//! In a round, the threads run batches of workgroups as drafts, which leave memory alone. The drafts are
//! then committed in order, up to the first that read what an earlier one wrote, or that did not end: it
//! faulted, ran far longer than expected, or did something that depends on time or on the host. From there
//! workgroups run directly on one thread, for longer each time that this happens in a row. So faults,
//! counts and memory are always those of one thread.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use super::machine::{Backing, Job, Machine, Tally};
use crate::dispatch::cells;
use crate::draft::Draft;
use crate::memory::GlobalMemory;
use crate::{Device, HostCall, Options};

/// Instructions for a batch: enough to pay for starting a thread.
const BATCH_INSTRUCTIONS: u64 = if cfg!(test) { 100 } else { 200_000 };
/// More batches than threads even out their lengths.
const BATCHES_PER_THREAD: u64 = 4;

pub(super) fn run_workgroups<'p>(
    main: &mut Machine<'p>,
    job: &'p Job<'p>,
    device: &mut Device,
    mut host: Option<HostCall>,
) -> Result<(), String> {
    let (total, options) = (cells(job.launch.grid), job.options);
    if job.launch.is_cooperative {
        return main.run_together(total, &mut Backing::Device(device, &mut host));
    }
    let (mut done, mut direct, mut patience, mut helpers) = (0, 1, 1, Vec::new());
    while done < total {
        (options.progress)(done, total);
        if direct > 0 {
            main.run_workgroup(done, &mut Backing::Device(device, &mut host))?;
            (done, direct) = (done + 1, direct - 1);
            continue;
        }
        let each = main.tally.executed.div_ceil(done).max(1);
        let batch = BATCH_INSTRUCTIONS.div_ceil(each);
        if total - done < 2 * batch || threads(options) == 1 {
            direct = total;
            continue;
        }
        helpers.resize_with(threads(options), || Machine::new(job, None));
        let end = total.min(done + batch * BATCHES_PER_THREAD * helpers.len() as u64);
        let budget = (8 * batch * each).min(options.max_instructions);
        let mut committed: Vec<Draft> = Vec::new();
        for (draft, tally) in run_round(&mut helpers, &device.memory, done..end, batch, budget) {
            let executed = main.tally.executed.saturating_add(tally.executed);
            if executed > options.max_instructions
                || committed.iter().any(|earlier| draft.depends_on(earlier))
            {
                break;
            }
            draft.commit(&mut device.memory);
            main.tally = Tally { executed, counted: main.tally.counted + tally.counted };
            committed.push(draft);
            done = end.min(done + batch);
        }
        if done < end {
            direct = patience * batch;
            patience = (patience * 4).min(total);
        } else {
            patience = 1;
        }
    }
    Ok(())
}

/// A trace and the timing model need every instruction in order.
fn threads(options: &Options) -> usize {
    static CORES: std::sync::LazyLock<usize> =
        std::sync::LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
    match options.threads {
        _ if options.trace || options.timing => 1,
        0 => *CORES,
        threads => threads.min(256),
    }
}

/// The drafts of `workgroups` in order, up to the first batch that did not end within `budget`.
fn run_round(
    machines: &mut [Machine],
    global: &GlobalMemory,
    workgroups: Range<u64>,
    batch: u64,
    budget: u64,
) -> Vec<(Draft, Tally)> {
    let next = AtomicU64::new(workgroups.start);
    let work = |machine: &mut Machine| {
        let mut drafts = Vec::new();
        loop {
            let first = next.fetch_add(batch, Ordering::Relaxed);
            if first >= workgroups.end {
                return drafts;
            }
            let mut draft = Draft::default();
            (machine.tally, machine.options.max_instructions) = (Tally::default(), budget);
            let mut backing = Backing::Draft(global, &mut draft);
            let mut indices = first..workgroups.end.min(first + batch);
            if indices.any(|index| machine.run_workgroup(index, &mut backing).is_err()) {
                // No later batch could be committed.
                next.store(workgroups.end, Ordering::Relaxed);
                return drafts;
            }
            draft.finish();
            drafts.push((first, draft, machine.tally));
        }
    };
    let (own, others) = machines.split_first_mut().expect("there are several threads");
    let mut drafts = std::thread::scope(|scope| {
        // If the system refuses a thread, the others do its share.
        let start = |machine| std::thread::Builder::new().spawn_scoped(scope, || work(machine)).ok();
        let threads: Vec<_> = others.iter_mut().filter_map(start).collect();
        let mut drafts = work(own);
        for thread in threads {
            drafts.extend(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        drafts
    });
    drafts.sort_unstable_by_key(|&(first, ..)| first);
    let in_order = drafts.into_iter().zip(workgroups.step_by(batch as usize));
    in_order
        .map_while(|((first, draft, tally), expected)| (first == expected).then_some((draft, tally)))
        .collect()
}
