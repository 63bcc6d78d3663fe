//! Runs clang's front end: not at all if the cache has its result, and else on a server or with its headers precompiled.

mod declarations;
mod dependencies;
mod directives;
pub mod flags;
mod lookups;
mod preamble;
mod precompiled;
mod rule;
mod shipped;
mod tokens;

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::File;
use std::path::PathBuf;
use std::process::{Output, Stdio};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use swell_cache::{Cache, Key, Kind};

use self::dependencies::{Dependencies, Recorder, Text};
use self::lookups::Lookups;
use crate::remote::Client;
use crate::toolchain::step::Step;
use crate::toolchain::{Said, exit_status};

/// What a step gave.
#[derive(Default)]
pub struct Parsed {
    pub said: Said,
    /// No pass has touched it.
    pub bitcode: Vec<u8>,
    /// What a rule for `make` lists: the source, and then each header that was found. A failure may leave none.
    files: Vec<PathBuf>,
    /// The headers that were entered, even on failure. Only a run of clang itself gives them.
    entered: Vec<PathBuf>,
    /// The records of what it depends on, if they were kept.
    records: Vec<Key>,
    /// Those of `files` that the records do not cover, if they cover any.
    unrecorded: Option<Vec<PathBuf>>,
}

/// A [`Parsed`] in the cache.
#[derive(Serialize, Deserialize)]
struct Kept {
    said: Vec<u8>,
    bitcode: Key,
    files: Key,
}

/// Runs a step of the compiler as far as bitcode, and writes its rule for `make`, but not its output.
pub fn parse(step: &Step, cache: Option<&Cache>, client: Option<&Client>) -> Result<Parsed, String> {
    let step =
        &step.without(&[], &["-emit-", "-S"]).with(["-emit-llvm-bc", "-disable-llvm-passes", "-o", "-"]);
    if !flags::is_plain(step) {
        let output = step.command().stdin(Stdio::inherit()).output();
        return Ok(Parsed::from(output.map_err(|error| step.cannot_run(&error))?));
    }
    let bare = flags::without_rule(step);
    let parsed = match cache.and_then(|cache| Some((cache, flags::key(&bare)?))) {
        Some((cache, key)) => parse_with_cache(&bare, &key, cache, client)?,
        None => parse_anew(&bare, None, client)?,
    };
    if parsed.said.status == 0 {
        rule::write(step, &parsed.files)?;
    }
    Ok(parsed)
}

fn parse_anew(step: &Step, recorder: Option<&Recorder>, client: Option<&Client>) -> Result<Parsed, String> {
    let here = || recorder.and_then(|it| precompiled::parse(step, it)).map_or_else(|| run(step, None), Ok);
    match client {
        Some(client) => shipped::parse(step, client, here),
        None => here(),
    }
}

fn parse_with_cache(
    step: &Step,
    key: &Key,
    cache: &Cache,
    client: Option<&Client>,
) -> Result<Parsed, String> {
    let (recorder, start) = (Recorder::new(cache), SystemTime::now());
    if let Some((records, kept)) = recorder.recall::<Kept>(key)
        && let Some(bitcode) = cache.get(Kind::FrontEnd, &kept.bitcode)
        && let Some(files) = cache.get(Kind::Record, &kept.files)
    {
        let said = Said { status: 0, text: kept.said };
        return Ok(Parsed { said, bitcode, files: rule::read(&files), records, ..Parsed::default() });
    }
    let mut parsed = parse_anew(step, Some(&recorder), client)?;
    let unrecorded = parsed.unrecorded.as_ref().unwrap_or(&parsed.files);
    let texts =
        (parsed.said.status == 0 && !unrecorded.is_empty()).then(|| Text::read_all(unrecorded)).flatten();
    let Some(own) = texts.and_then(|texts| Dependencies::of(step, &texts, start)) else {
        parsed.records.clear();
        return Ok(parsed);
    };
    parsed.records.insert(0, recorder.keep(&own));
    let kept = Kept {
        said: parsed.said.text.clone(),
        bitcode: cache.put_content(Kind::FrontEnd, parsed.bitcode.clone()),
        files: cache.put_content(Kind::Record, rule::format(&["out".as_ref()], &parsed.files)),
    };
    recorder.remember(key, parsed.records.clone(), &kept);
    Ok(parsed)
}

/// Runs a step of the compiler, or a whole command of the driver, and asks what it reads.
pub fn run(step: &Step, stdin: Option<File>) -> Result<Parsed, String> {
    let folder = tempfile::tempdir().map_err(|error| format!("cannot make a temporary folder: {error}"))?;
    let [list, rule] = ["list", "rule"].map(|name| folder.path().join(name));
    let mut flags = vec![OsStr::new("-sys-header-deps"), "-header-include-file".as_ref(), list.as_ref()];
    if !step.has("-cc1") {
        flags = flags.into_iter().flat_map(|flag| ["-Xclang".as_ref(), flag]).collect();
    } else if !step.has("-dependency-file") {
        flags.extend(["-MT".as_ref(), "out".as_ref(), "-dependency-file".as_ref(), rule.as_os_str()]);
    }
    let output = step.with(flags).command().stdin(stdin.map_or_else(Stdio::null, Stdio::from)).output();
    Ok(Parsed {
        files: rule::read(&std::fs::read(rule).unwrap_or_default()),
        entered: rule::read_header_list(&std::fs::read(list).unwrap_or_default()),
        ..Parsed::from(output.map_err(|error| step.cannot_run(&error))?)
    })
}

impl From<Output> for Parsed {
    fn from(Output { status, stdout, stderr }: Output) -> Parsed {
        Parsed {
            said: Said { status: exit_status(status), text: stderr },
            bitcode: stdout,
            ..Parsed::default()
        }
    }
}

impl Parsed {
    /// A header may come twice.
    pub fn headers(&self) -> impl Iterator<Item = &PathBuf> {
        self.files.iter().chain(&self.entered)
    }

    /// The paths at which a change could change the result.
    pub fn influences(&self, step: &Step, cache: Option<&Cache>) -> Vec<PathBuf> {
        let record = |key| cache?.get_value::<Dependencies>(Kind::Record, key);
        let records: Option<Vec<_>> = self.records.iter().map(record).collect();
        let mut paths = vec![step.0[0].clone().into(), step.input().into()];
        if let Some(records) = records.filter(|records| !records.is_empty()) {
            paths.extend(records.iter().flat_map(Dependencies::paths));
            return paths;
        }
        let read: BTreeSet<_> = self.headers().chain(&paths[1..]).cloned().collect();
        let texts: Vec<Text> = read.iter().filter_map(|path| Text::read(path)).collect();
        paths.extend(Lookups::of(step, &texts, &[]).0.into_keys().map(PathBuf::from).chain(read));
        paths
    }
}
