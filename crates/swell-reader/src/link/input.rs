//! The inputs of a link, and errors that know which of them they are about.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use object::read::archive::ArchiveFile;
use swell_ir::{Denormal, Diagnostic, Module, Place};

use crate::{Options, Unit};

/// How much of an input goes into the program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    Whole,
    /// All of it, if it defines something that is missing. An archive's members do this.
    IfNeeded,
    /// Just the symbols that are reached, which become internal.
    Library,
}

/// One module of a link. Clones share the unit, and what has been read of a library.
#[derive(Clone)]
pub struct Input {
    pub path: Arc<str>,
    pub unit: Arc<Unit>,
    pub role: Role,
}

/// A diagnostic in the form in which it is shown.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Error {
    pub path: Arc<str>,
    pub diagnostic: Box<Diagnostic>,
    /// The line and the column.
    pub position: Option<(usize, usize)>,
    rendered: String,
}

impl Input {
    /// The module in a file, or each one in an archive. The members of an archive that is to be
    /// linked [`Role::Whole`] are linked if they are needed.
    pub fn open(path: &str, bytes: Arc<Vec<u8>>, role: Role, options: Options) -> Result<Vec<Input>, Error> {
        Input::open_after(None, path, bytes, role, options)
    }

    /// `earlier` is another version of the file: see [`Unit::open_after`].
    pub fn open_after(
        earlier: Option<&Unit>,
        path: &str,
        bytes: Arc<Vec<u8>>,
        role: Role,
        options: Options,
    ) -> Result<Vec<Input>, Error> {
        if !bytes.starts_with(b"!<arch>\n") && !bytes.starts_with(b"!<thin>\n") {
            return Ok(vec![Input::open_module(earlier, path, bytes, role, options)?]);
        }
        let fault = |message: String| Error::new(path.into(), &[], Diagnostic::new(Place::Nowhere, message));
        let damaged = |error: object::Error| fault(format!("the archive is damaged: {error}"));
        let archive = ArchiveFile::parse(&bytes[..]).map_err(damaged)?;
        if archive.is_thin() {
            return Err(fault("thin archives are not supported".into()));
        }
        let role = if role == Role::Whole { Role::IfNeeded } else { role };
        let members = archive.members().map(|member| {
            let member = member.map_err(damaged)?;
            let path = format!("{path}({})", String::from_utf8_lossy(member.name()));
            Input::open_module(
                None,
                &path,
                member.data(&bytes[..]).map_err(damaged)?.to_vec().into(),
                role,
                options,
            )
        });
        members.collect()
    }

    fn open_module(
        earlier: Option<&Unit>,
        path: &str,
        bytes: Arc<Vec<u8>>,
        role: Role,
        options: Options,
    ) -> Result<Input, Error> {
        let open = if role == Role::Library { Unit::open_library } else { Unit::open_after };
        match open(earlier, bytes.clone(), options) {
            Ok(unit) => Ok(Input { path: path.into(), unit: Arc::new(unit), role }),
            Err(diagnostic) => Err(Error::new(path.into(), &bytes, diagnostic)),
        }
    }

    /// Symbols go by their names in this input.
    pub fn error(&self, diagnostic: Diagnostic) -> Error {
        Error::new(self.path.clone(), self.unit.bytes(), self.unit.locate(diagnostic))
    }
}

impl Error {
    pub fn new(path: Arc<str>, text: &[u8], diagnostic: Diagnostic) -> Error {
        let position = match &diagnostic.place {
            Place::Text(span) => Some(swell_ir::line_and_column(text, span.start)),
            _ => None,
        };
        Error { position, rendered: diagnostic.render(&path, text), path, diagnostic: Box::new(diagnostic) }
    }

    pub(super) fn with_note(mut self, note: Error) -> Error {
        self.rendered = format!("{}\nnote{}", self.rendered, note.rendered.trim_start_matches("error"));
        self
    }
}

/// `error: FILE:LINE:COLUMN: ...` and the line, without a line end after it.
impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.rendered)
    }
}

impl std::error::Error for Error {}

/// The files of ROCm's device libraries that `module` needs on `cpu`, in link order. The settings
/// are the precise ones, except that denormals are flushed if every kernel flushes them.
pub fn device_libraries(
    folder: &Path,
    module: &Module,
    cpu: &str,
    wave64: bool,
) -> Result<Vec<PathBuf>, String> {
    let flags = module.named_metadata.get(&swell_ir::Name::new("llvm.module.flags")).into_iter().flatten();
    let version = flags.map(|flag| flag.operands()).find_map(|flag| match flag {
        [_, key, value] if key.as_str() == Some("amdhsa_code_object_version") => value.as_int(),
        _ => None,
    });
    let mut kernels = module
        .functions
        .values()
        .map(|function| &function.header)
        .filter(|header| header.is_kernel())
        .peekable();
    let flushes = kernels.peek().is_some()
        && kernels.all(|kernel| kernel.settings().denormals_f32.results == Denormal::PreserveSign);
    let switch = |name: &str, on: bool| format!("oclc_{name}_{}", if on { "on" } else { "off" });
    // Releases differ in which settings they have, so only some files must be there.
    let files = [
        ("opencl".into(), false),
        ("ocml".into(), true),
        ("ockl".into(), false),
        (format!("oclc_abi_version_{}", version.unwrap_or(600)), false),
        (switch("correctly_rounded_sqrt", true), false),
        (switch("daz_opt", flushes), false),
        (switch("finite_only", false), false),
        (switch("unsafe_math", false), false),
        (switch("wavefrontsize64", wave64), false),
        (format!("oclc_isa_version_{}", cpu.trim_start_matches("gfx")), true),
    ];
    let paths = files.into_iter().filter_map(|(name, required)| match folder.join(format!("{name}.bc")) {
        path if path.is_file() => Some(Ok(path)),
        path => required.then(|| Err(format!("the device library `{}` is missing", path.display()))),
    });
    paths.collect()
}
