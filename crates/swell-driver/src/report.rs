//! What a compilation gives back.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Build {
    /// In the form that [`Options::emit`](crate::Options::emit) asks for.
    #[serde(skip)]
    pub output: Vec<u8>,
    /// None of them is an error.
    pub diagnostics: Vec<Diagnostic>,
    pub stats: Stats,
    /// Each function that was optimized or generated, in order of name.
    pub redone: Vec<Redone>,
    /// Empty if no code was generated.
    pub kernels: Vec<Kernel>,
}

/// Counts of functions. All but the first count only the work of one compilation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Stats {
    /// Those that the inputs define, and those that were linked in from libraries.
    pub functions: usize,
    pub parsed: usize,
    /// Those that went through any stage of IR passes.
    pub optimized: usize,
    pub generated: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Redone {
    pub function: String,
    /// The change that first made the function's remembered work useless.
    pub cause: String,
    /// False if the change vanished before code generation, or the function was inlined.
    pub generated: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Kernel {
    pub name: String,
    pub vgprs: u32,
    pub sgprs: u32,
    pub code_bytes: u64,
    pub lds_bytes: u64,
    /// For each lane.
    pub scratch_bytes: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Diagnostic {
    pub severity: Severity,
    pub message: String,
    /// The name of the source that it is about.
    pub file: String,
    /// The line and the column, both counted from 1.
    pub position: Option<(usize, usize)>,
    /// For a terminal: the place, the message and the line of source. This is what `Display` shows.
    pub rendered: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Severity {
    Error,
    Warning,
    /// A remark, or what a pass printed.
    Note,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Error {
    /// The IR is wrong or cannot be compiled. At least one of the diagnostics is an error.
    Input(Vec<Diagnostic>),
    /// The options make no sense.
    Usage(String),
    Cancelled,
}

impl Redone {
    pub(crate) fn new(swell_engine::Redone { function, cause, generated }: &swell_engine::Redone) -> Redone {
        Redone { function: function.to_string(), cause: cause.to_string(), generated: *generated }
    }
}

impl Diagnostic {
    pub(crate) fn from_reader(error: &swell_reader::Error) -> Diagnostic {
        let (message, file) = (error.diagnostic.message.clone(), error.path.to_string());
        Diagnostic {
            severity: Severity::Error,
            message,
            file,
            position: error.position,
            rendered: error.to_string(),
        }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.rendered)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Error::Input(diagnostics) => {
                f.write_str(&diagnostics.iter().map(|it| it.rendered.as_str()).collect::<Vec<_>>().join("\n"))
            }
            Error::Usage(message) => write!(f, "error: {message}"),
            Error::Cancelled => f.write_str("error: the build was cancelled"),
        }
    }
}

impl std::error::Error for Error {}
