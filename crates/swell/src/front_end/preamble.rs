//! Chooses which of a file's first includes to precompile.
//!
//! The files of a project often start with headers of their own, which all start with a common one. So the choice
//! goes down through first includes, and takes the shortest run of them that has most of the text. A short run is
//! shared by more files, and an edit is less likely to be in it.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use serde::Serialize;
use swell_server::folder_of;

use super::dependencies::Text;
use super::directives::{HeaderName, directives};
use super::lookups::{OWN_SEARCH_FLAGS, SEARCH_FLAGS, search_folders};
use super::tokens::{Token, tokens, words};
use crate::toolchain::step::Step;

const MAX_DEPTH: usize = 8;
/// The share of the longest run's text that is enough.
const ENOUGH_PERCENT: usize = 85;

/// A run of includes with which the file starts, in effect. The step's forced includes come before it.
#[derive(Clone, Default)]
pub struct Preamble {
    /// The headers that lead to it, each the first include of the one before.
    pub parents: Vec<PathBuf>,
    /// The parents' include guards. The run must not look at them, since they are defined only after it.
    pub guards: Vec<Vec<u8>>,
    /// The headers of the run that the file must not enter a second time.
    pub headers: Vec<PathBuf>,
    pub first: Option<PathBuf>,
    pub source: Source,
}

/// The file that is precompiled. It exists only for clang.
#[derive(Clone, Default, Serialize)]
pub struct Source {
    /// Names in quotes are looked for here first.
    pub folder: std::ffi::OsString,
    pub text: Vec<u8>,
}

/// Finds headers as clang does.
pub struct Search<'a> {
    step: &'a Step,
    /// Each folder, and the flag that gave it.
    folders: Vec<(&'a Path, &'static str)>,
}

impl<'a> Search<'a> {
    pub fn new(step: &'a Step) -> Search<'a> {
        let folders =
            SEARCH_FLAGS.iter().flat_map(|&flag| search_folders(step, flag).map(move |it| (it, flag)));
        Search { step, folders: folders.collect() }
    }

    /// Also says whether it is the project's own, as far as the place tells.
    fn find(&self, header: HeaderName, includer: &Path) -> Option<(PathBuf, bool)> {
        let beside = header.is_quoted.then(|| (folder_of(includer), "-iquote"));
        let folders = self.folders.iter().copied().filter(|&(_, flag)| header.is_quoted || flag != "-iquote");
        let paths = beside
            .into_iter()
            .chain(folders)
            .map(|(folder, flag)| (folder.join(OsStr::from_bytes(header.name)), flag));
        paths.map(|(path, flag)| (path, OWN_SEARCH_FLAGS.contains(&flag))).find(|(path, _)| path.is_file())
    }

    /// Whether it came with the compiler or the C library. Those work in any order.
    pub fn is_standard(&self, file: &Path) -> bool {
        let is_below = |(folder, flag): &(&Path, &str)| match *flag {
            "-internal-isystem" => !folder.ends_with("local/include") && file.starts_with(folder),
            // Other libraries are installed beside the C library.
            "-internal-externc-isystem" => file.strip_prefix(folder).is_ok_and(|name| {
                name.components().count() == 1
                    || ["bits", "sys", "gnu", "asm", "linux"].iter().any(|it| name.starts_with(it))
            }),
            _ => false,
        };
        self.folders.iter().any(is_below)
    }

    /// Reads a file and all that it could include, whatever the conditions, but for those that `is_new` turns down.
    pub fn read_closure(&self, file: PathBuf, is_new: &mut dyn FnMut(&Path) -> bool) -> Vec<Text> {
        let (mut texts, mut pending, mut searched) = (Vec::new(), vec![file], HashSet::new());
        while let Some(file) = pending.pop() {
            let Some(text) = is_new(&file).then(|| Text::read(&file)).flatten() else { continue };
            for header in directives(&text.bytes).filter_map(|directive| directive.included()) {
                if header.is_quoted || searched.insert(header.name.to_vec()) {
                    pending.extend(self.find(header, &file).map(|found| found.0));
                }
            }
            texts.push(text);
        }
        texts
    }

    /// Each has all that the one before it has.
    pub fn candidates(&self) -> Vec<Preamble> {
        let (mut levels, mut base) = (Vec::new(), Preamble::default());
        let mut file = self.step.input().to_path_buf();
        while let Some(text) = Text::read(&file).filter(|_| levels.len() < MAX_DEPTH) {
            let start = Start::of(&text.bytes);
            base.guards.extend(start.guard.map(Vec::from));
            levels.push(self.runs(&base, &file, &start.includes));
            let first = start.includes.first().filter(|header| header.is_quoted);
            let Some((header, true)) = first.and_then(|&header| self.find(header, &file)) else { break };
            base.parents.push(header.clone());
            file = header;
        }
        [Preamble::default()].into_iter().chain(levels.into_iter().rev().flatten()).collect()
    }

    /// The runs at the start of one file. The file still includes each header, which must then add nothing.
    fn runs(&self, base: &Preamble, file: &Path, includes: &[HeaderName]) -> Vec<Preamble> {
        let (mut runs, mut run) = (Vec::new(), base.clone());
        for &header in includes {
            let Some((path, _)) = self.find(header, file) else { break };
            run.first.get_or_insert_with(|| path.clone());
            // The standard lets its headers be included again, with no effect but for `assert`.
            let is_repeatable = self.is_standard(&path) && !header.name.windows(6).any(|it| it == b"assert");
            if !is_repeatable {
                if !Text::read(&path).is_some_and(|text| Start::of(&text.bytes).is_guarded) {
                    break;
                }
                run.headers.push(path);
            }
            if header.is_quoted {
                run.source.folder = folder_of(file).into();
            }
            let (open, close) = if header.is_quoted { (b"\"", b"\"") } else { (b"<", b">") };
            run.source.text.extend([&b"#include "[..], open, header.name, close, b"\n"].concat());
            runs.push(run.clone());
        }
        runs
    }

    /// The place of the best among [`Search::candidates`].
    pub fn choose(&self, candidates: &[Preamble]) -> usize {
        let (mut seen, mut total, mut sizes) = (HashSet::new(), 0, Vec::new());
        let mut add = |header: HeaderName, includer: &Path| {
            let Some((file, _)) = self.find(header, includer) else { return 0 };
            let texts = self.read_closure(file, &mut |path| identity(path).is_some_and(|it| seen.insert(it)));
            texts.iter().map(|text| text.bytes.len()).sum()
        };
        for name in self.step.values("-include") {
            total += add(HeaderName { name: name.as_bytes(), is_quoted: true }, Path::new(""));
        }
        for Preamble { source, .. } in candidates {
            let last = directives(&source.text).filter_map(|directive| directive.included()).last();
            total += last.map_or(0, |header| add(header, &source.path()));
            sizes.push(total);
        }
        sizes.iter().position(|size| size * 100 >= total * ENOUGH_PERCENT).unwrap_or(0)
    }
}

impl Source {
    pub fn path(&self) -> PathBuf {
        Path::new(if self.folder.is_empty() { "/".as_ref() } else { &*self.folder }).join(".swell-headers.h")
    }
}

/// Equal for all names of a file.
pub fn identity(path: &Path) -> Option<(u64, u64)> {
    use std::os::unix::fs::MetadataExt;
    path.metadata().ok().map(|file| (file.dev(), file.ino()))
}

/// What a file has before anything else.
#[derive(Default)]
struct Start<'a> {
    is_guarded: bool,
    guard: Option<&'a [u8]>,
    includes: Vec<HeaderName<'a>>,
}

impl<'a> Start<'a> {
    fn of(text: &'a [u8]) -> Start<'a> {
        let (mut start, mut tokens) = (Start::default(), tokens(text));
        while let Some(Token::Directive(directive)) = tokens.next() {
            // What follows could be inside a comment.
            if directive.rest.windows(2).any(|it| it == b"/*") && !directive.rest.ends_with(b"*/") {
                break;
            }
            match (directive.name, directive.included()) {
                (b"include", Some(header)) => start.includes.push(header),
                (b"pragma", _) if words(directive.rest).eq([b"once"]) => start.is_guarded = true,
                (b"ifndef", _) if start.guard.is_none() && start.includes.is_empty() => {
                    let name = words(directive.rest).next();
                    let defines = |it| matches!(it, Token::Directive(it) if it.name == b"define" && words(it.rest).next() == name);
                    if !tokens.next().is_some_and(defines) {
                        break;
                    }
                    (start.is_guarded, start.guard) = (true, name);
                }
                _ => break,
            }
        }
        start
    }
}
