//! Standard error: messages for people or as JSON, and the progress bar.

use std::fmt::Display;
use std::io::Write;
use std::sync::{LazyLock, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use anstyle::AnsiColor;
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::json;
use swell_driver::{Diagnostic, Severity};

use crate::Failure;

/// Work that is over sooner shows no bar.
const BAR_DELAY: Duration = Duration::from_millis(500);
const BAR_STEPS: u64 = 1000;
const LABELS: [(&str, AnsiColor); 3] =
    [("error", AnsiColor::Red), ("warning", AnsiColor::Yellow), ("note", AnsiColor::Cyan)];

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Human,
    /// One object a line
    Json,
}

pub static FORMAT: OnceLock<Format> = OnceLock::new();
static BAR: Mutex<Option<ProgressBar>> = Mutex::new(None);

pub fn is_json() -> bool {
    FORMAT.get() == Some(&Format::Json)
}

/// Writes a message, whose first word may give its severity.
pub fn say(text: impl Display) {
    let text = text.to_string();
    let labelled =
        |line| LABELS.iter().find_map(|it| Some((it.0, str::strip_prefix(line, it.0)?.strip_prefix(": ")?)));
    let (severity, message) = text.lines().find_map(labelled).unwrap_or(("note", &text));
    write(severity, message, None, &text);
}

pub fn show(diagnostic: &Diagnostic) {
    let severity = match diagnostic.severity {
        Severity::Error => "error",
        Severity::Warning => "warning",
        _ => "note",
    };
    write(severity, &diagnostic.message, Some(diagnostic), &diagnostic.rendered);
}

impl Failure {
    pub fn show(&self) {
        self.diagnostics.iter().for_each(show);
        // Without a text, another tool has said what went wrong.
        if self.diagnostics.is_empty() && !self.text.is_empty() {
            say(&self.text);
        }
    }
}

/// If standard error is closed, the exit status has to do.
fn write(severity: &str, message: &str, place: Option<&Diagnostic>, rendered: &str) {
    clear_progress();
    if is_json() {
        let (file, (line, column)) = (place.map(|it| &it.file), place.and_then(|it| it.position).unzip());
        let object = json!({ "severity": severity, "message": message, "file": file, "line": line, "column": column, "rendered": rendered });
        _ = std::io::stderr().write_all(format!("{object}\n").as_bytes());
        return;
    }
    let paint = |line: &str| match LABELS
        .iter()
        .find(|it| line.split_once(':').is_some_and(|(word, _)| word == it.0))
    {
        Some((label, colour)) => {
            let style = colour.on_default().bold();
            format!("{style}{label}{style:#}{}\n", &line[label.len()..])
        }
        None => format!("{line}\n"),
    };
    _ = anstream::stderr().write_all(rendered.split('\n').map(paint).collect::<String>().as_bytes());
}

/// `text` may have colours, which only a terminal that wants them gets.
pub fn print(text: &str) -> Result<(), String> {
    clear_progress();
    let mut stdout = anstream::stdout();
    stdout
        .write_all(text.as_bytes())
        .and_then(|()| stdout.flush())
        .map_err(|error| format!("cannot write -: {error}"))
}

pub fn compiling(done: u64, total: u64) {
    progress("compiling", done, total);
}

pub fn running(done: u64, total: u64) {
    progress("running", done, total);
}

fn progress(what: &'static str, done: u64, total: u64) {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    if is_json() || START.elapsed() < BAR_DELAY {
        return;
    }
    let mut bar = bar();
    let bar = bar.get_or_insert_with(|| {
        let style =
            ProgressStyle::with_template("{msg} [{bar:30}] {percent}%").expect("the template is valid");
        ProgressBar::new(BAR_STEPS).with_style(style.progress_chars("=> ")).with_message(what)
    });
    // A build learns its total as it goes.
    bar.set_position(((done as f64 / total as f64 * BAR_STEPS as f64) as u64).max(bar.position()));
}

pub fn clear_progress() {
    bar().take().inspect(|bar| bar.finish_and_clear());
}

fn bar() -> MutexGuard<'static, Option<ProgressBar>> {
    BAR.lock().unwrap_or_else(PoisonError::into_inner)
}
