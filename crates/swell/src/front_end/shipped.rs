//! Packs a step of the front end with all that it reads, for another machine.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsStr;
use std::path::{Component, Path, PathBuf};
use std::time::SystemTime;

use super::dependencies::{Text, is_repeatable};
use super::preamble::identity;
use super::{Parsed, flags, rule, run};
use crate::remote::{Client, Job, Printed, View};
use crate::toolchain::Said;
use crate::toolchain::step::Step;

/// Where the other machine sees the device code, whose name here is that of a temporary file.
const EMBEDDED: &str = "/.swell-device-code";

struct Package {
    job: Job,
    /// The source and its headers.
    listed: Vec<PathBuf>,
    texts: Vec<Text>,
}

/// Gives the step's result from the server, or else from `here`.
pub fn parse(
    step: &Step,
    client: &Client,
    here: impl FnOnce() -> Result<Parsed, String>,
) -> Result<Parsed, String> {
    let Some(Package { job, listed, mut texts }) = pack(step) else { return here() };
    let files = texts.iter_mut().map(|text| std::mem::take(&mut text.bytes)).collect();
    let mut own = None;
    let printed = client.run(&job, files, || {
        let parsed = own.insert(here()).as_ref().ok()?;
        let is_of_the_job = parsed.files == listed && texts.iter().all(Text::is_current);
        (parsed.said.status == 0 && is_of_the_job)
            .then(|| Printed { output: parsed.bitcode.clone(), messages: parsed.said.text.clone() })
    });
    own.unwrap_or_else(|| {
        let Printed { output, messages } = printed.expect("it came from the server");
        Ok(Parsed {
            said: Said { status: 0, text: messages },
            bitcode: output,
            files: listed,
            ..Parsed::default()
        })
    })
}

/// `None` if the step could give something else there.
fn pack(step: &Step) -> Option<Package> {
    let start = SystemTime::now();
    let scan =
        run(&step.without(&[], &["-emit-"]).with(["-Eonly"]), None).ok().filter(|it| it.said.status == 0)?;
    let folder = std::env::current_dir().ok()?;
    let libraries = flags::LIBRARIES.iter().flat_map(|flag| step.values(flag)).map(Path::new);
    let named = scan.files.iter().map(PathBuf::as_path).chain(libraries).map(|path| (path, path));
    let embedded = step.values(flags::EMBED).last().map(|path| (Path::new(EMBEDDED), Path::new(path)));
    let (mut texts, mut numbers, mut paths) = (Vec::new(), HashMap::new(), BTreeMap::new());
    for (name, path) in named.chain(embedded) {
        let number = *numbers.entry(identity(path)?).or_insert(texts.len());
        if number == texts.len() {
            texts.push(Text::read(path)?);
        }
        // Through a link, `..` can lead elsewhere than it seems to.
        if paths.insert(without_dots(&folder.join(name))?, number).is_some_and(|other| other != number) {
            return None;
        }
    }
    let sources = &texts[..texts.len() - usize::from(embedded.is_some())];
    if !is_repeatable(step, sources, start) || has_twins(sources) {
        return None;
    }
    let step = step.without(&[flags::EMBED, "-o"], &[]).with(["-o", "-"]);
    let step = step.with(embedded.iter().flat_map(|_| [flags::EMBED, EMBEDDED].map(OsStr::new)));
    let rule = swell_cache::digest(&rule::format(&["out".as_ref()], &scan.files));
    let view = View { folder: folder.to_str()?.into(), paths: paths.into_iter().collect(), rule };
    Some(Package { job: Job::clang(&step, Some(view))?, listed: scan.files, texts })
}

/// A worker may make one file of two equal ones, and `#pragma once` would then leave the second out.
fn has_twins(texts: &[Text]) -> bool {
    let mut seen = std::collections::HashSet::new();
    texts.iter().any(|text| !seen.insert(&text.bytes) && text.mentions("once"))
}

fn without_dots(path: &Path) -> Option<String> {
    let mut plain = PathBuf::new();
    for part in path.components() {
        if part == Component::ParentDir { _ = plain.pop() } else { plain.push(part) }
    }
    plain.into_os_string().into_string().ok()
}
