//! A build that nobody will repeat.
//!
//! It takes the same units through the same stages as the queries do, and gives the same bytes. But it
//! keeps no database: a revision and its analyses are freed as soon as the next revision exists, which
//! halves the memory of a large build.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use rayon::prelude::*;
use swell_analysis::Analyses;
use swell_ir::{Hashed, Module, Name};
use swell_pass::{Answer, Host, Job, Message, Outcome, Piece, Stage, Unit, split};

use crate::queue::Queue;
use crate::stages::{Config, Run, instruction_count};

impl Host for Config {
    fn analyses(&self) -> Analyses<'_> {
        Analyses::detached()
    }

    fn remembers(&self) -> bool {
        false
    }

    fn poll(&self) {
        self.stop_if_cancelled();
    }

    fn run_jobs(&self, jobs: Vec<(Name, Hashed<Job>)>) -> Vec<Answer> {
        let (pass, _) = swell_pass::current_work();
        let run = |(function, job): (Name, Hashed<Job>)| swell_pass::working_on(&function, pass, &*job);
        jobs.into_par_iter().map(run).collect()
    }
}

/// `note` hears of each unit, and whether it is for code generation.
pub fn compile(config: &Config, module: Module, mut note: impl FnMut(&Unit, bool)) -> Run {
    let (mut run, mut first_step) = (Run { module, ..Run::default() }, 0);
    while let Some(step) = advance(config, first_step, &mut run) {
        let pieces = split(&run.module, config.pipeline.stage(step).bottom_up);
        pieces.iter().for_each(|piece| note(&piece.unit, false));
        run_stage(config, step, pieces, &mut run);
        if run.has_failed() {
            break;
        }
        first_step = step + 1;
    }
    if config.codegen.is_some() && !run.has_failed() {
        let pieces = split(&run.module, false);
        let code = vec![OnceLock::new(); pieces.len()];
        config.in_parallel(
            (config.pipeline.steps.len(), pieces.len()),
            || Queue::new(pieces.iter().map(|piece| (instruction_count(&piece.unit), std::iter::empty()))),
            &(),
            |(), place| {
                code[place].get_or_init(|| config.generate(&pieces[place].unit, config));
            },
        );
        for (piece, code) in pieces.iter().zip(code) {
            note(&piece.unit, true);
            run.add_code(&piece.unit, code.into_inner().expect("each unit has been generated"));
        }
    }
    run
}

fn advance(config: &Config, first_step: usize, run: &mut Run) -> Option<usize> {
    let _span = tracing::debug_span!("module passes", first_step).entered();
    config.pipeline.advance(first_step, &mut run.module, config.setup(config), &mut run.messages)
}

/// A unit, until its outcome takes its place.
struct Task {
    size: usize,
    unit: Mutex<Option<Arc<Unit>>>,
    callees: Vec<usize>,
    outcome: OnceLock<Outcome>,
}

fn run_stage(config: &Config, step: usize, pieces: Vec<Piece>, run: &mut Run) {
    // The units now hold the only references to the bodies, and their outcomes bring new ones.
    run.module.functions.values_mut().for_each(|function| (function.body, function.source) = (None, None));

    let task = |Piece { unit, callees }| Task {
        size: instruction_count(&unit),
        unit: Mutex::new(Some(unit)),
        callees,
        outcome: OnceLock::new(),
    };
    let tasks: Vec<Task> = pieces.into_iter().map(task).collect();
    let stage = config.pipeline.stage(step);
    config.in_parallel(
        (step, tasks.len()),
        || Queue::new(tasks.iter().map(|task| (task.size, task.callees.iter().copied()))),
        &(),
        |(), place| run_task(config, stage, &tasks, place),
    );
    for mut outcome in tasks.into_iter().filter_map(|task| task.outcome.into_inner()) {
        outcome.apply(&mut run.module);
        run.messages.append(&mut outcome.messages);
    }
}

fn run_task(config: &Config, stage: &Stage, tasks: &[Task], place: usize) {
    let task = &tasks[place];
    let unit = task.unit.lock().unwrap_or_else(PoisonError::into_inner).take().expect("a task runs once");
    let outcome_of = |&callee: &usize| tasks[callee].outcome.get().expect("callees come first");
    let callees = task.callees.iter().map(outcome_of).flat_map(|outcome| &outcome.exports);
    let mut outcome = stage.run(&unit, callees, config.setup(config));
    let locate = |message: Message| message.located(&unit.members);
    outcome.messages = outcome.messages.into_iter().map(locate).collect();
    _ = task.outcome.set(outcome);
}
