//! An open file, and what is known of it.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use gen_lsp_types::{Diagnostic, DiagnosticSeverity as Severity, Range};
use lsp_server::Request;
use swell_driver::inspect::Inspection;
use swell_ir::Place;
use swell_reader::Checker;

use crate::builder::Builder;
use crate::text::Text;

pub struct Document {
    pub file: File,
    pub text: Arc<Text>,
    /// The client's count of edits.
    pub version: i32,
    pub state: State,
    /// The last good build.
    pub build: Option<Arc<Inspection>>,
    /// The requests that need the build under way.
    pub waiting: Vec<Request>,
    pub checker: Checker,
    pub builder: Builder,
}

#[derive(Clone)]
pub struct File {
    pub uri: String,
    pub path: PathBuf,
    /// Otherwise it is for a front end, which reads what was saved.
    pub is_ir: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum State {
    Unchecked,
    /// With a number that no other build has.
    Building(u64),
    Built,
    Broken,
}

pub fn diagnostic(severity: Severity, range: Range, message: &str) -> Diagnostic {
    let (severity, source) = (Some(severity), Some("swell".into()));
    Diagnostic { range, severity, source, message: message.into(), ..Diagnostic::default() }
}

impl File {
    pub fn new(uri: String) -> File {
        let path = uri.strip_prefix("file://").and_then(|rest| rest.get(rest.find('/')?..));
        let bytes: Vec<u8> = percent_encoding::percent_decode_str(path.unwrap_or(&uri)).collect();
        let path = PathBuf::from(OsStr::from_bytes(&bytes));
        let is_ir =
            path.extension().is_none_or(|extension| !matches!(extension.to_str(), Some("cl" | "hip" | "cu")));
        File { uri, path, is_ir }
    }

    /// Whether a path in a line table is this file's.
    pub fn is_at(&self, path: &Path) -> bool {
        path == self.path
            || path.file_name() == self.path.file_name()
                && path.canonicalize().ok() == self.path.canonicalize().ok()
    }
}

pub fn file_uri(path: &Path) -> String {
    const RESERVED: &percent_encoding::AsciiSet =
        &percent_encoding::NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');
    format!("file://{}", percent_encoding::percent_encode(path.as_os_str().as_bytes(), RESERVED))
}

impl Document {
    /// The reader's errors, which take no build.
    pub fn check(&mut self) -> Vec<Diagnostic> {
        let errors = self.checker.check(Arc::new(self.text.content.clone().into_bytes()));
        let show = |error: &swell_ir::Diagnostic| {
            let range = match &error.place {
                Place::Text(bytes) => self.text.span(bytes.clone()),
                _ => self.text.rest_of_line(1, 1),
            };
            diagnostic(Severity::Error, range, &error.message)
        };
        errors.iter().map(show).collect()
    }

    /// The build of the text as it is now.
    pub fn current_build(&self) -> Option<&Inspection> {
        self.build.as_deref().filter(|_| self.state == State::Built)
    }
}
