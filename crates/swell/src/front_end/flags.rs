//! What the flags of a compiler's step mean for the cache.

use std::ffi::{OsStr, OsString};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use swell_cache::Key;

use super::lookups::{SEARCH_FLAGS, search_folders};
use crate::toolchain::step::Step;

/// Raised when what is cached changes its form or its meaning.
const FORMAT: u32 = 1;

/// The starts of flags with which a step reads or writes files that nothing here follows, or reports on its own run.
#[rustfmt::skip]
const UNFOLLOWED: &[&str] = &[
    "-H", "-MG", "-MV", "-F", "-iframework", "-iwith", "-iprefix", "-ivfsoverlay", "-include-pch", "-chain-include", "-remap-file",
    "--embed-dir", "-header-include", "--show-includes", "-fdepfile-entry", "-dependency-dot", "-module-", "-fmodule",
    "-fimplicit-module", "-fprebuilt", "-load", "-plugin", "-add-plugin", "-fpass-plugin", "-fprofile", "-coverage-",
    "-fcoverage-mapping", "-fmemory-profile", "-fsanitize", "-fxray", "-ftime-", "-opt-record", "-serialize-diag",
    "-diagnostic-log", "-stack-usage", "-stats-file", "-print-stats", "-split-dwarf", "-save-temps", "-fembed", "-fopenmp",
    "-flto", "-ffat-lto", "-fthin", "-foverride", "-frandomize", "-fbasic-block", "--warning-suppression", "-verify",
];

/// The flags that name a file to be read whole.
pub const LIBRARIES: [&str; 2] = ["-mlink-builtin-bitcode", "-mlink-bitcode-file"];
pub const EMBED: &str = "-fcuda-include-gpubinary";

/// Whether the step compiles a source file, and its result follows from its flags and the headers that it finds.
pub fn is_plain(step: &Step) -> bool {
    let is_source = step.texts("-x").last().is_some_and(|it| matches!(it, "hip" | "cl" | "clcpp"));
    // A file in the place of a folder is a header map, and `=` stands for the system's root.
    let mut folders = SEARCH_FLAGS.iter().flat_map(|flag| search_folders(step, flag));
    is_source
        && step.has("-cc1")
        && step.input() != Path::new("-")
        && step.input().is_file()
        && !step.has("-v")
        && UNFOLLOWED.iter().all(|flag| step.suffixes(flag).next().is_none())
        && !folders
            .any(|folder| folder.is_file() || matches!(folder.as_os_str().as_bytes(), [b'=' | b'$', ..]))
}

pub fn without_rule(step: &Step) -> Step {
    step.without(&["-dependency-file", "-MT"], &["-MP", "-sys-header-deps"])
}

/// Without what differs between the files of one project, and cannot matter before code is generated.
pub fn shared(step: &Step) -> Step {
    let with_value = ["-main-file-name", "-o", "-dumpdir", "-dwarf-debug-flags", EMBED];
    let mut shared = step.without(&with_value, &["-cuid=", "-object-file-name="]);
    shared.0.pop();
    shared
}

/// Covers the compiler, the working folder, and the arguments but for the names of temporary files.
pub fn key(step: &Step) -> Option<Key> {
    let arguments: Vec<OsString> = step.without(&["-o", EMBED], &[]).0;
    let digest = |path: &OsStr| Some(swell_cache::digest(&std::fs::read(path).ok()?));
    let files = LIBRARIES.iter().chain(&[EMBED]).flat_map(|flag| step.values(flag));
    let files: Vec<Key> = files.map(digest).collect::<Option<_>>()?;
    let folder = std::env::current_dir().ok()?.into_os_string();
    Some(swell_cache::key(&(FORMAT, compiler(Path::new(&step.0[0]))?, folder, arguments, files)))
}

/// Its time stands for the libraries that were installed with it.
fn compiler(program: &Path) -> Option<(i64, Key)> {
    Some((program.metadata().ok()?.mtime(), compiler_content(program)?))
}

/// Its size and its start, which holds its build id.
pub fn compiler_content(program: &Path) -> Option<Key> {
    let (file, mut start) = (std::fs::File::open(program).ok()?, Vec::new());
    let size = file.metadata().ok()?.len();
    file.take(1 << 18).read_to_end(&mut start).ok()?;
    Some(swell_cache::key(&(size, swell_cache::digest(&start))))
}
