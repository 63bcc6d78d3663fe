//! Watches passes run, on IR and on machine IR alike: traces, dumps, changes, times and bisecting.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{Display, Write as _};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use swell_ir::Module;

use crate::subject::ModuleSubject;

/// What to watch for. The fields are named after LLVM's flags.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Watch {
    pub debug_pass_manager: bool,
    /// Names of passes; `all` stands for every one.
    pub print_before: Vec<String>,
    pub print_after: Vec<String>,
    pub print_changed: Option<ChangeStyle>,
    pub exec_on_ir_change: Option<PathBuf>,
    pub filter_passes: Vec<String>,
    pub filter_print_funcs: Vec<String>,
    pub print_module_scope: bool,
    pub verify_each: bool,
    pub time_passes: bool,
    pub opt_bisect_limit: Option<u64>,
    /// Keep the IR as it is at the first run of a pass, for [`Instruments::stopped`].
    pub stop_before: Vec<String>,
    pub stop_after: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ChangeStyle {
    pub diff: bool,
    /// Leaves out the initial IR and the passes that changed nothing.
    pub quiet: bool,
}

/// What a pass runs on.
pub trait Subject {
    /// As in `Running pass: X on NAME`.
    fn name(&self) -> String;

    /// What follows the name in a trace, such as ` (3 instructions)`.
    fn size(&self) -> String {
        String::new()
    }

    /// The text of the functions that are wanted. `None` wants all, and a module's other parts too.
    fn print(&self, wanted: Option<&[String]>) -> String;

    fn verify(&self) -> Result<(), String>;

    /// Writes the present state into the module. False if it has no place there.
    fn store(&self, _module: &mut Module) -> bool {
        false
    }
}

#[derive(Clone, Copy)]
pub struct Label {
    pub name: &'static str,
    pub trace_name: &'static str,
    /// Bisecting never skips it.
    pub required: bool,
}

/// Runs a pass under the instruments, if there are any. False if they had it skipped.
#[inline]
pub fn watch<S: Subject>(
    instruments: Option<&Instruments>,
    label: Label,
    subject: &mut S,
    run: impl FnOnce(&mut S),
) -> bool {
    let Some(instruments) = instruments else {
        run(subject);
        return true;
    };
    let Some(text) = instruments.before(label, subject) else { return false };
    let start = Instant::now();
    run(subject);
    instruments.after(label, subject, &text, start.elapsed());
    true
}

pub struct Instruments {
    pub watch: Watch,
    state: Mutex<State>,
}

struct State {
    out: Box<dyn Write + Send>,
    /// The whole module as it stands, for `print_module_scope`.
    module: Module,
    started: bool,
    stop: Stop,
    optional_passes: u64,
    times: BTreeMap<&'static str, (Duration, u64)>,
}

/// The IR at the point where a run was asked to stop.
#[derive(Default)]
struct Stop {
    subjects: BTreeSet<String>,
    module: Option<Module>,
    /// Of the subjects that have no place in a module.
    text: String,
}

impl Instruments {
    pub fn new(watch: Watch, out: Box<dyn Write + Send>) -> Instruments {
        let state = State {
            out,
            module: Module::default(),
            started: false,
            stop: Stop::default(),
            optional_passes: 0,
            times: BTreeMap::new(),
        };
        Instruments { watch, state: Mutex::new(state) }
    }

    /// Traces a pass, or something that holds passes, without watching it.
    pub fn announce(&self, trace_name: &str, subject: &dyn Subject, note: &str) {
        if self.watch.debug_pass_manager {
            self.say(format_args!(
                "Running pass: {trace_name} on {}{}{note}\n",
                subject.name(),
                subject.size()
            ));
        }
    }

    /// Notes a pass that was skipped because it has nothing to do.
    pub(crate) fn settled(&self, label: Label, subject: &dyn Subject) {
        self.announce(label.trace_name, subject, ": settled");
        self.keep(&self.watch.stop_before, label, subject);
        self.keep(&self.watch.stop_after, label, subject);
    }

    /// The IR at `stop_before` or `stop_after`, if that pass ran.
    pub fn stopped(&self) -> Option<String> {
        let Stop { subjects, module, text } = std::mem::take(&mut self.state().stop);
        (!subjects.is_empty())
            .then(|| module.filter(|_| text.is_empty()).map_or(text, |module| module.to_string()))
    }

    fn keep(&self, passes: &[String], label: Label, subject: &dyn Subject) {
        let State { stop, module, .. } = &mut *self.state();
        if names(passes, label)
            && stop.subjects.insert(subject.name())
            && !subject.store(stop.module.get_or_insert_with(|| module.clone()))
        {
            stop.text += &subject.print(None);
        }
    }

    pub fn analysis(&self, name: &str, function: &str) {
        if self.watch.debug_pass_manager {
            self.say(format_args!("Running analysis: {name} on {function}\n"));
        }
    }

    /// Reports the times, if they are wanted.
    pub fn finish(&self) {
        let mut times = Vec::from_iter(std::mem::take(&mut self.state().times));
        times.sort_by_key(|&(_, (time, _))| std::cmp::Reverse(time));
        let total: Duration = times.iter().map(|(_, (time, _))| *time).sum();
        let runs = times.iter().map(|(_, (_, runs))| runs).sum();
        if self.watch.time_passes {
            self.say("=== Pass execution timing report ===\n        ms   share      runs  pass\n");
            for (name, (time, runs)) in times.into_iter().chain([("Total", (total, runs))]) {
                let share = 100.0 * time.div_duration_f64(total.max(Duration::from_nanos(1)));
                self.say(format_args!("{:10.3} {share:6.1}% {runs:9}  {name}\n", time.as_secs_f64() * 1e3));
            }
        }
    }

    /// Notes the module between two steps. The first one is the initial IR.
    pub(crate) fn set_module(&self, module: &mut Module) {
        if self.watch.print_module_scope
            || !self.watch.stop_before.is_empty()
            || !self.watch.stop_after.is_empty()
        {
            self.state().module = module.clone();
        }
        if !std::mem::replace(&mut self.state().started, true) && self.follows_changes() {
            let text = self.text(&ModuleSubject(module));
            if self.watch.print_changed.is_some_and(|style| !style.quiet) {
                self.say(format_args!("*** IR Dump At Start ***\n{text}"));
            }
            self.watch
                .exec_on_ir_change
                .iter()
                .for_each(|program| self.execute(program, &text, "Initial IR"));
        }
    }

    /// The text to compare with afterwards, or `None` to skip the pass.
    fn before(&self, label: Label, subject: &dyn Subject) -> Option<String> {
        if let Some(limit) = self.watch.opt_bisect_limit.filter(|_| !label.required) {
            self.state().optional_passes += 1;
            let number = self.state().optional_passes;
            let not = if number > limit { "NOT " } else { "" };
            self.say(format_args!(
                "BISECT: {not}running pass ({number}) {} on {}\n",
                label.trace_name,
                subject.name()
            ));
            if number > limit {
                return None;
            }
        }
        self.announce(label.trace_name, subject, "");
        self.keep(&self.watch.stop_before, label, subject);
        self.dump("Before", &self.watch.print_before, label, subject);
        Some(if self.follows_changes() { self.text(subject) } else { String::new() })
    }

    fn after(&self, label: Label, subject: &dyn Subject, before: &str, time: Duration) {
        let mut state = self.state();
        let entry = state.times.entry(label.name).or_default();
        *entry = (entry.0 + time, entry.1 + 1);
        if self.watch.print_module_scope {
            subject.store(&mut state.module);
        }
        drop(state);
        self.keep(&self.watch.stop_after, label, subject);
        self.dump("After", &self.watch.print_after, label, subject);
        self.examine(label, subject, before);
    }

    /// Runs what a pass has left for the end of its stage. That is not a pass of its own, so only a change shows.
    pub(crate) fn watch_rest<S: Subject>(&self, label: Label, subject: &mut S, run: impl FnOnce(&mut S)) {
        let before = self.follows_changes().then(|| self.text(subject));
        run(subject);
        if before.as_ref().is_none_or(|before| *before != self.text(subject)) {
            self.examine(label, subject, &before.unwrap_or_default());
        }
    }

    fn examine(&self, label: Label, subject: &dyn Subject, before: &str) {
        let filter = &self.watch.filter_passes;
        if self.follows_changes() && (filter.is_empty() || names(filter, label)) {
            self.report_change(label, subject, before);
        }
        if self.watch.verify_each
            && let Err(fault) = subject.verify()
        {
            panic!("`{}` broke {}: {fault}\n{}", label.name, subject.name(), subject.print(None));
        }
    }

    fn report_change(&self, label: Label, subject: &dyn Subject, before: &str) {
        let after = self.text(subject);
        let title = format!("*** IR Dump After {} on {}", label.trace_name, subject.name());
        match self.watch.print_changed {
            Some(ChangeStyle { quiet: false, .. }) if after == before && !after.is_empty() => {
                self.say(format_args!("{title} omitted because no change ***\n"));
            }
            _ if after == before => {}
            Some(ChangeStyle { diff: true, .. }) => {
                self.say(format_args!("{title} ***\n{}", diff(before, &after)))
            }
            Some(_) => self.say(format_args!("{title} ***\n{after}")),
            None => {}
        }
        if let Some(program) = self.watch.exec_on_ir_change.as_ref().filter(|_| after != before) {
            self.execute(program, &after, label.trace_name);
        }
    }

    fn dump(&self, when: &str, passes: &[String], label: Label, subject: &dyn Subject) {
        if names(passes, label)
            && let text = self.text(subject)
            && !text.is_empty()
        {
            self.say(format_args!(
                "; *** IR Dump {when} {} on {} ***\n{text}",
                label.trace_name,
                subject.name()
            ));
        }
    }

    /// Empty if the filter wants none of the subject's functions.
    fn text(&self, subject: &dyn Subject) -> String {
        let wanted = &self.watch.filter_print_funcs;
        let text = subject.print((!wanted.is_empty()).then_some(wanted));
        let module = &mut self.state().module;
        if self.watch.print_module_scope && !text.is_empty() && subject.store(module) {
            return ModuleSubject(module).print(None);
        }
        text
    }

    fn execute(&self, program: &Path, text: &str, pass: &str) {
        let run = || {
            let mut file = tempfile::Builder::new().prefix("swell-").suffix(".ll").tempfile()?;
            file.write_all(text.as_bytes())?;
            Command::new(program).arg(file.path()).arg(pass).stdin(Stdio::null()).status()
        };
        if let Err(error) = run() {
            self.say(format_args!("warning: cannot run `{}`: {error}\n", program.display()));
        }
    }

    fn follows_changes(&self) -> bool {
        self.watch.print_changed.is_some() || self.watch.exec_on_ir_change.is_some()
    }

    /// A trace that cannot be written is no reason to fail the compilation.
    fn say(&self, text: impl Display) {
        _ = self.state().out.write_all(text.to_string().as_bytes());
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn names(passes: &[String], label: Label) -> bool {
    passes.iter().any(|name| ["all", label.name, label.trace_name].contains(&name.as_str()))
}

fn diff(before: &str, after: &str) -> String {
    let mut text = String::new();
    for change in similar::TextDiff::from_lines(before, after).iter_all_changes() {
        _ = write!(text, "{}{change}", change.tag());
    }
    text
}
