//! Builds one document again and again, on a thread of its own.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};

use gen_lsp_types::{Diagnostic, DiagnosticSeverity as Severity};
use swell_driver::inspect::{Inspection, Site};
use swell_driver::tools::Recipe;
use swell_driver::{Canceller, Error, Session};

use crate::document::{File, diagnostic};
use crate::server::Event;
use crate::text::Text;
use crate::{DEFAULT_GPU, STACK_BYTES, Setup};

pub struct Builder {
    jobs: Sender<(u64, Arc<Text>)>,
    turn: Arc<Mutex<Turn>>,
}

/// The only build that is still wanted, and how to stop the one that runs.
#[derive(Default)]
struct Turn {
    wanted: Option<u64>,
    canceller: Option<Canceller>,
}

pub struct Outcome {
    pub uri: String,
    pub number: u64,
    pub build: Option<Arc<Inspection>>,
    pub diagnostics: Vec<Diagnostic>,
}

struct Worker {
    file: File,
    setup: Arc<Setup>,
    turn: Arc<Mutex<Turn>>,
    session: Option<Session>,
}

impl Builder {
    pub fn start(file: File, setup: Arc<Setup>, events: Sender<Event>) -> std::io::Result<Builder> {
        let ((jobs, queue), turn) = (channel(), Arc::<Mutex<Turn>>::default());
        let worker = Worker { file, setup, turn: turn.clone(), session: None };
        std::thread::Builder::new().stack_size(STACK_BYTES).spawn(move || worker.run(&queue, &events))?;
        Ok(Builder { jobs, turn })
    }

    pub fn build(&self, number: u64, text: Arc<Text>) {
        self.want(Some(number));
        _ = self.jobs.send((number, text));
    }

    pub fn cancel(&self) {
        self.want(None);
    }

    fn want(&self, number: Option<u64>) {
        let mut turn = self.turn.lock().expect("no holder panics");
        turn.wanted = number;
        turn.canceller.iter().for_each(Canceller::cancel);
    }
}

impl Drop for Builder {
    fn drop(&mut self) {
        self.cancel();
    }
}

impl Worker {
    fn run(mut self, queue: &Receiver<(u64, Arc<Text>)>, events: &Sender<Event>) {
        while let Ok(first) = queue.recv() {
            let (number, text) = queue.try_iter().last().unwrap_or(first);
            let at_top = |message: &str| vec![diagnostic(Severity::Error, text.rest_of_line(1, 1), message)];
            let attempt = catch_unwind(AssertUnwindSafe(|| match self.build(number, &text) {
                Ok(Ok(build)) => {
                    let warnings = build.warnings.iter().map(|it| self.show(it, &text));
                    let diagnostics = warnings.chain(self.spills(&build, &text)).collect();
                    (Some(Arc::new(build)), diagnostics)
                }
                Ok(Err(Error::Input(errors))) => {
                    (None, errors.iter().map(|it| self.show(it, &text)).collect())
                }
                Ok(Err(error)) => (None, at_top(error.to_string().trim_start_matches("error: "))),
                Err(report) => {
                    (None, self.front_end_errors(&report, &text).unwrap_or_else(|| at_top(&report)))
                }
            }));
            let (build, diagnostics) = attempt.unwrap_or_else(|_| {
                self.session = None;
                (
                    None,
                    at_top("swell panicked on this file, which is a bug in swell; the server's log has more"),
                )
            });
            _ = events.send(Event::Built(Outcome { uri: self.file.uri.clone(), number, build, diagnostics }));
        }
    }

    /// The outer error is the front end's.
    fn build(&mut self, number: u64, text: &Text) -> Result<Result<Inspection, Error>, String> {
        let mut options = self.setup.options.clone();
        if !self.file.is_ir {
            options.gpu.get_or_insert(DEFAULT_GPU.into());
            options.internalize = true;
        }
        let sources = (self.setup.load)(&self.file.path, text.content.clone().into_bytes(), &options)?;
        let recipe = Recipe { fallback_gpu: Some(DEFAULT_GPU), ..Recipe::build(options) };
        let session = match self.session.take().map_or_else(|| Session::with_recipe(recipe), Ok) {
            Ok(session) => self.session.insert(session),
            Err(error) => return Ok(Err(error)),
        };
        {
            // New sources withdraw a cancellation, so none may come between the test and them.
            let mut turn = self.turn.lock().expect("no holder panics");
            if turn.wanted != Some(number) {
                return Ok(Err(Error::Cancelled));
            }
            session.set_sources(sources);
            turn.canceller = Some(session.canceller());
        }
        Ok(session.inspect())
    }

    fn show(&self, found: &swell_driver::Diagnostic, text: &Text) -> Diagnostic {
        let severity = match found.severity {
            swell_driver::Severity::Error => Severity::Error,
            swell_driver::Severity::Warning => Severity::Warning,
            _ => Severity::Information,
        };
        match found.position.filter(|_| self.file.is_ir && self.file.path.display().to_string() == found.file)
        {
            Some((line, column)) => diagnostic(severity, text.rest_of_line(line, column), &found.message),
            None => diagnostic(severity, text.rest_of_line(1, 1), &found.rendered),
        }
    }

    /// The lines of clang's report that say `FILE:LINE:COLUMN: error: ...` of this file.
    fn front_end_errors(&self, report: &str, text: &Text) -> Option<Vec<Diagnostic>> {
        let prefix = format!("{}:", self.file.path.display());
        let errors = report.lines().filter_map(|line| {
            let (line, rest) = line.strip_prefix(&prefix)?.split_once(':')?;
            let (column, rest) = rest.split_once(':')?;
            let range = text.rest_of_line(line.parse().ok()?, column.parse().ok()?);
            Some(diagnostic(Severity::Error, range, rest.split_once("error: ")?.1))
        });
        Some(errors.collect::<Vec<_>>()).filter(|errors| !errors.is_empty())
    }

    /// One warning for each line of this file, function and kind of register.
    fn spills(&self, build: &Inspection, text: &Text) -> Vec<Diagnostic> {
        let mut lines = BTreeMap::new();
        for (name, _) in
            build.code.iter().filter(|(_, it)| it.summary.vgpr_spills + it.summary.sgpr_spills > 0)
        {
            let line =
                |origin| self.file.line_of(&build.site_of_value(&build.module.functions[name], origin));
            for spill in build.observe(name).iter().flat_map(|it| &it.spills).filter(|it| it.dwords > 0) {
                let at = line(spill.origin).or(self.file.line_of(&build.site_of(name))).unwrap_or(1);
                let (count, deepest) = lines.entry((at, name, spill.is_scalar)).or_insert((0, (0, None)));
                *count += spill.dwords;
                *deepest = (spill.depth, line(spill.latch)).max(*deepest);
            }
        }
        let warning =
            |((line, name, is_scalar), (count, deepest)): ((u32, &swell_ir::Name, bool), (u32, _))| {
                let (kind, plural) =
                    (if is_scalar { "SGPR" } else { "VGPR" }, if count == 1 { "" } else { "s" });
                let place = match deepest {
                    (0, _) => String::new(),
                    (_, Some(line)) => format!(", in the loop at line {line}"),
                    (_, None) => ", in a loop".into(),
                };
                let message = format!(
                    "`{}` spills {count} {kind}{plural} from this line{place}",
                    swell_report::demangle(name)
                );
                diagnostic(Severity::Warning, text.rest_of_line(line as usize, 1), &message)
            };
        lines.into_iter().map(warning).collect()
    }
}

impl File {
    /// The innermost line of a site that is in this file, counted from 1.
    pub fn line_of(&self, site: &Site) -> Option<u32> {
        let lines = if self.is_ir { &site.ir } else { &site.source };
        lines.iter().find(|line| self.is_at(&line.path())).map(|it| it.line)
    }
}
