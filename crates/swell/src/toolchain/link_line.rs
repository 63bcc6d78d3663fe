//! A linker's command line. Order matters in it, and most of its flags mean nothing for a code object.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use swell_driver::{Level, Options};
use swell_server::InputFile;

use super::llvm_options;
use crate::Failure;

/// Flags that change nothing in a code object, or only how LLVM would tune it. One that ends in `=` or `O`
/// is a prefix.
#[rustfmt::skip]
const HARMLESS: &[&str] = &[
    "shared", "no-undefined", "gc-sections", "no-gc-sections", "start-group", "end-group", "as-needed", "no-as-needed",
    "Bstatic", "Bdynamic", "Bsymbolic", "eh-frame-hdr", "strip-debug", "strip-all", "S", "s", "build-id", "build-id=",
    "hash-style=", "no-rosegment", "fatal-warnings", "color-diagnostics", "no-color-diagnostics", "lto-partitions=",
    "lto-CGO", "save-temps", "thinlto-jobs=", "thinlto-cache-dir=", "compress-debug-sections=", "O",
];

const WITH_VALUE: &[&str] = &["o", "m", "flavor", "L", "l", "z", "mllvm", "plugin", "plugin-opt", "soname"];

pub const MAX_RESPONSE_DEPTH: u32 = 16;

pub struct LinkInput {
    pub path: PathBuf,
    /// All of an archive is linked, not only what is needed.
    pub whole: bool,
}

#[derive(Default)]
pub struct LinkLine {
    pub output: PathBuf,
    pub inputs: Vec<LinkInput>,
    pub options: Options,
    pub relocatable: bool,
    /// `-m`
    pub emulation: Option<String>,
    /// What is wrong with the line, which matters only if it is for the GPU.
    pub problem: Option<String>,
}

/// Replaces each `@FILE` by the arguments in it.
pub fn expand(arguments: &[OsString], depth: u32) -> Result<Vec<OsString>, String> {
    let mut expanded = Vec::new();
    for argument in arguments {
        let Some(path) = argument.as_bytes().strip_prefix(b"@") else {
            expanded.push(argument.clone());
            continue;
        };
        let file = InputFile { path: Path::new(OsStr::from_bytes(path)).into(), is_library: false };
        let (mut text, path) = (file.read()?, file.name());
        text.retain(|&byte| byte != b'\r');
        let words = shlex::bytes::split(text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text));
        let words = words.ok_or_else(|| format!("{path} has a quote that is not closed"))?;
        let depth =
            depth.checked_sub(1).ok_or_else(|| format!("{path} includes response files too deeply"))?;
        expanded.extend(expand(&Vec::from_iter(words.into_iter().map(OsString::from_vec)), depth)?);
    }
    Ok(expanded)
}

impl LinkLine {
    pub fn parse(arguments: &[OsString]) -> Result<LinkLine, Failure> {
        let mut line = LinkLine { output: "a.out".into(), ..LinkLine::default() };
        let (mut whole, mut folders, mut libraries) = (false, Vec::new(), Vec::new());
        let mut arguments = expand(arguments, MAX_RESPONSE_DEPTH)?.into_iter();
        while let Some(exact) = arguments.next() {
            let argument = exact.to_string_lossy();
            let Some(flag) = argument.strip_prefix("--").or_else(|| argument.strip_prefix('-')) else {
                line.inputs.push(LinkInput { path: exact.into(), whole });
                continue;
            };
            let harmless =
                |known: &&str| flag == *known || known.ends_with(['=', 'O']) && flag.starts_with(known);
            // The value may be a path that is not UTF-8, but the name before it is.
            let after = |bytes: usize| {
                OsStr::from_bytes(
                    exact.as_bytes().get(argument.len() - flag.len() + bytes..).unwrap_or_default(),
                )
                .into()
            };
            let (name, path): (&str, OsString) = match flag.split_once('=') {
                _ if HARMLESS.iter().any(harmless) => continue,
                _ if WITH_VALUE.contains(&flag) => {
                    (flag, arguments.next().ok_or_else(|| format!("`{argument}` needs a value"))?)
                }
                _ if flag.starts_with("lto-O") => ("plugin-opt", after("lto-".len())),
                _ if argument.starts_with("-L") => ("L", after(1)),
                Some((name, _)) => (name, after(name.len() + 1)),
                None if argument.starts_with("-l") => ("l", after(1)),
                None => (flag, OsString::new()),
            };
            let value = path.to_string_lossy().into_owned();
            match name {
                "o" | "output" => line.output = path.into(),
                "m" => line.emulation = Some(value),
                "r" | "relocatable" => line.relocatable = true,
                "whole-archive" | "no-whole-archive" => whole = name == "whole-archive",
                "L" => folders.push(PathBuf::from(path)),
                "l" => libraries.push((OsString::from_iter(["lib".as_ref(), &*path, ".a".as_ref()]), whole)),
                "threads" => line.options.threads = value.parse().unwrap_or(0),
                "plugin-opt" | "mllvm" => line.llvm_option(&value),
                "flavor" | "z" | "plugin" | "soname" => {}
                _ => line.refuse(&argument),
            }
        }
        for (name, whole) in libraries {
            match folders.iter().map(|folder| folder.join(&name)).find(|path| path.exists()) {
                Some(path) => line.inputs.push(LinkInput { path, whole }),
                None => _ = line.problem.get_or_insert(format!("cannot find {}", name.display())),
            }
        }
        Ok(line)
    }

    fn llvm_option(&mut self, option: &str) {
        let bare = option.trim_start_matches('-');
        match bare.split_once('=').unwrap_or((bare, "")) {
            ("mcpu", gpu) => self.options.gpu = Some(gpu.into()),
            ("mattr", features) => self.options.features += &format!(",{features}"),
            _ if llvm_options::changes_meaning(bare) => self.refuse(option),
            (name, _) => self.options.level = level(name).unwrap_or(self.options.level),
        }
    }

    fn refuse(&mut self, flag: &str) {
        self.problem.get_or_insert(format!("`{flag}` is not supported in a link for the GPU"));
    }
}

/// Reads `O2` and the like.
pub fn level(flag: &str) -> Option<Level> {
    let levels = [
        ("O0", Level::O0),
        ("O1", Level::O1),
        ("O2", Level::O2),
        ("O3", Level::O3),
        ("Os", Level::Os),
        ("Oz", Level::Oz),
        ("Og", Level::O1),
        ("Ofast", Level::O3),
    ];
    levels.iter().find(|row| row.0 == flag).map(|row| row.1)
}
