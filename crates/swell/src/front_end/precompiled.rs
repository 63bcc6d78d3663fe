//! Makes and uses precompiled headers. Where one could change what a step gives or says, the step runs without.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use swell_cache::{Key, Kind};

use super::declarations::may_redeclare;
use super::dependencies::{Dependencies, Recorder, Text};
use super::directives::directives;
use super::preamble::{Preamble, Search, identity};
use super::tokens::words;
use super::{Parsed, flags, rule, run};
use crate::toolchain::step::Step;

/// These depend on which file is the main one, or set state that a precompiled header does not carry.
const UNFIT_WORDS: [&str; 3] = ["__BASE_FILE__", "__INCLUDE_LEVEL__", "redefine_extname"];
/// These give a header's path, which is absolute once it is precompiled.
const PATH_WORDS: [&str; 3] = ["__builtin_FILE", "__builtin_source_location", "source_location"];

/// What is known of a precompiled header.
#[derive(Serialize, Deserialize)]
struct Headers {
    content: Key,
    /// As a rule for `make`.
    files: Vec<u8>,
    /// The hash of each word in the files, in order.
    words: Vec<u32>,
}

/// With its record, in the cache.
struct Recalled {
    records: Vec<Key>,
    headers: Headers,
    files: Vec<PathBuf>,
}

struct Maker<'a> {
    step: &'a Step,
    recorder: &'a Recorder<'a>,
    search: Search<'a>,
    /// Of the flags that files have in common.
    key: Key,
}

/// `None` if the step must run plainly.
pub fn parse(step: &Step, recorder: &Recorder) -> Option<Parsed> {
    // Full debug information lists declarations that only a plain parse passes on. swell reads only lines.
    let has_full_debug_info = step.suffixes("-debug-info-kind=").any(|kind| kind != "line-tables-only");
    if has_full_debug_info && !step.is_for_gpu() || step.texts("-x").last() != Some("hip") {
        return None;
    }
    let maker = Maker { step, recorder, search: Search::new(step), key: flags::key(&flags::shared(step))? };
    let preamble = maker.preamble()?;
    // What went wrong for a file is not tried again while it starts in the same way.
    let verdict = swell_cache::key(&("unfit", maker.key, &preamble.source, step.input().as_os_str()));
    if recorder.cache.get(Kind::Record, &verdict).is_some() {
        return None;
    }
    let (recalled, rest) = maker.headers(&preamble)?;
    let mut parsed = maker.run_with(&recalled.headers)?;
    let ours: HashSet<_> = preamble.headers.iter().map(|path| identity(path)).collect();
    let is_foreseen = |path: &PathBuf| {
        rest.as_ref().is_none_or(|rest| maker.search.is_standard(path) || rest.contains(&identity(path)))
    };
    let has_failed = parsed.said.status != 0;
    if !has_failed
        && (!parsed.entered.starts_with(&preamble.parents)
            || parsed.entered.iter().any(|it| ours.contains(&identity(it))))
    {
        recorder.cache.put(Kind::Record, &verdict, Vec::new());
        return None;
    }
    if has_failed
        || !parsed.entered.iter().all(is_foreseen)
        || !is_about_only(step.input(), &parsed.said.text)
    {
        return None;
    }
    // clang lists what the precompiled header was made from, by other names, and then the source.
    let source = parsed.files.iter().position(|file| identity(file) == identity(step.input()))?;
    let own = parsed.files.split_off(source);
    parsed.files = in_plain_order(&own, &recalled.files, &preamble);
    parsed.records = recalled.records;
    let known: HashSet<_> = recalled.files.iter().map(|path| path.as_os_str()).collect();
    parsed.unrecorded = Some(own.into_iter().filter(|file| !known.contains(file.as_os_str())).collect());
    Some(parsed)
}

/// The source, the forced includes, the parents, the run, and the rest.
fn in_plain_order(own: &[PathBuf], precompiled: &[PathBuf], preamble: &Preamble) -> Vec<PathBuf> {
    let bare = |path: &Path| PathBuf::from(path.strip_prefix(".").unwrap_or(path));
    let first = preamble.first.as_deref().map(bare);
    let run = precompiled.iter().position(|file| Some(file) == first.as_ref()).unwrap_or(precompiled.len());
    let parents: Vec<PathBuf> = preamble.parents.iter().map(|path| bare(path)).collect();
    let mut seen = HashSet::new();
    let all = [&own[..1], &precompiled[..run], &parents, &precompiled[run..], &own[1..]].concat();
    all.into_iter().filter(|file| seen.insert(file.clone().into_os_string())).collect()
}

/// Places in headers come with other paths and other chains of includes than a plain run gives them.
fn is_about_only(source: &Path, said: &[u8]) -> bool {
    let place = regex_lite::Regex::new(r":\d+(:\d+)?[:,)]|\(\d+,\d+\)").expect("the pattern is valid");
    let (said, source) = (String::from_utf8_lossy(said), source.to_string_lossy());
    // A `pop` of diagnostics does not find the `push` of a precompiled header.
    !said.contains("included from")
        && !said.contains("could not pop")
        && place.find_iter(&said).all(|it| said[..it.start()].ends_with(&*source))
}

fn hash(word: &[u8]) -> u32 {
    std::hash::BuildHasher::hash_one(&rustc_hash::FxBuildHasher, word) as u32
}

impl Headers {
    fn mentions(&self, word: &[u8]) -> bool {
        self.words.binary_search(&hash(word)).is_ok()
    }
}

type Identities = HashSet<Option<(u64, u64)>>;

impl Maker<'_> {
    /// Choosing reads every header, so the choice is kept. An outdated one costs only time.
    fn preamble(&self) -> Option<Preamble> {
        let (mut candidates, cache) = (self.search.candidates(), self.recorder.cache);
        let sources = Vec::from_iter(candidates.iter().map(|it| &it.source));
        let key = swell_cache::key(&("choice", self.key, sources));
        let index = cache.get_value(Kind::Record, &key).unwrap_or_else(|| {
            let index = self.search.choose(&candidates);
            cache.put(Kind::Record, &key, swell_cache::encode(&index));
            index
        });
        let preamble = candidates.swap_remove(index);
        (!preamble.source.text.is_empty() || self.step.has("-include")).then_some(preamble)
    }

    /// If their templates are instantiated, also gives the other files, which have been found not to mind.
    fn headers(&self, preamble: &Preamble) -> Option<(Recalled, Option<Identities>)> {
        let eager = self.recall_or_make(preamble, true)?;
        let mut seen: Identities = eager.files.iter().map(|path| identity(path)).collect();
        let is_new = &mut |path: &Path| !self.search.is_standard(path) && seen.insert(identity(path));
        let rest = self.search.read_closure(self.step.input().into(), is_new);
        let texts = Vec::from_iter(rest.iter().map(|text| &text.bytes[..]));
        if may_redeclare(&texts, &|name| eager.headers.mentions(name)) {
            return self.recall_or_make(preamble, false).map(|lazy| (lazy, None));
        }
        Some((eager, Some(rest.iter().map(|text| identity(&text.path)).collect())))
    }

    /// `None` if they cannot be precompiled, or do not suit this file.
    fn recall_or_make(&self, preamble: &Preamble, instantiates: bool) -> Option<Recalled> {
        let key = swell_cache::key(&("headers", self.key, &preamble.source, instantiates, hash(b"swell")));
        let recall = || {
            let (records, headers) = self.recorder.recall::<Option<Headers>>(&key)?;
            headers
                .as_ref()
                .is_none_or(|it| self.recorder.cache.has(&it.content))
                .then_some((records, headers))
        };
        let (records, headers) = recall().or_else(|| {
            let _turn = self.recorder.cache.take_turn(&key);
            recall().or_else(|| self.make(&key, preamble, instantiates))
        })?;
        let headers = headers?;
        let files = rule::read(&headers.files);
        let outer: Identities =
            preamble.parents.iter().map(|it| identity(it)).chain([identity(self.step.input())]).collect();
        // A header that includes one of its parents would find it unguarded here.
        let suits = !preamble.guards.iter().any(|guard| headers.mentions(guard))
            && !files.iter().any(|file| outer.contains(&identity(file)));
        suits.then_some(Recalled { records, headers, files })
    }

    /// That they are unfit is kept too, until one of them changes.
    fn make(
        &self,
        key: &Key,
        preamble: &Preamble,
        instantiates: bool,
    ) -> Option<(Vec<Key>, Option<Headers>)> {
        let (start, name) = (SystemTime::now(), preamble.source.path());
        let mut file = tempfile::NamedTempFile::new().ok()?;
        file.write_all(&preamble.source.text).ok()?;
        if name.as_os_str().as_bytes().contains(&b';') {
            return None;
        }
        let mut step = flags::shared(self.step).without(&[], &["-emit-"]);
        step.0.push(name.clone().into());
        let remap = OsString::from_iter([name.as_os_str(), ";".as_ref(), file.path().as_os_str()]);
        let step =
            step.with(["-emit-pch".as_ref(), "-fno-pch-timestamp".as_ref(), "-remap-file".as_ref(), &*remap]);
        let step = step.with(["-o", "-"]).with(instantiates.then_some("-fpch-instantiate-templates"));
        let Parsed { said, bitcode: content, mut files, .. } = run(&step, None).ok()?;
        // It was killed, or a header is missing, so that nothing says when to try again.
        if said.status > 1 || files.is_empty() {
            return None;
        }
        files.remove(0);
        let texts = Text::read_all(&files)?;
        let mut all: HashSet<u32> = texts.iter().flat_map(|text| words(&text.bytes)).map(hash).collect();
        all.extend(self.step.values("-D").flat_map(|definition| words(definition.as_bytes())).map(hash));
        let is_fit = said.status == 0
            && said.text.is_empty()
            && self.is_fit(&texts, &|word| all.contains(&hash(word.as_bytes())));
        let mut words = Vec::from_iter(all);
        words.sort_unstable();
        let record = self.recorder.keep(&Dependencies::with_source(
            self.step,
            &texts,
            &[(&name, &preamble.source.text)],
            start,
        )?);
        let headers = is_fit.then(|| Headers {
            content: self.recorder.cache.put_content(Kind::Headers, content),
            files: rule::format(&["out".as_ref()], &files),
            words,
        });
        self.recorder.remember(key, vec![record], &headers);
        Some((vec![record], headers))
    }

    fn is_fit(&self, texts: &[Text], has_word: &dyn Fn(&str) -> bool) -> bool {
        let is_respelt = |text: &Text| {
            text.path.is_relative() || text.path.as_os_str().as_bytes().windows(3).any(|it| it == b"/./")
        };
        let shows_paths =
            self.step.suffixes("-debug-info-kind=").next().is_some() || PATH_WORDS.into_iter().any(has_word);
        // The stacks of `push_macro`, `visibility push` and the like must be empty at the end.
        let mut open = 0;
        for text in texts.iter().filter(|text| !self.search.is_standard(&text.path)) {
            for pragma in directives(&text.bytes).filter(|it| it.name == b"pragma") {
                for word in words(pragma.rest) {
                    match word {
                        b"diagnostic" | b"warning" => break,
                        b"push" | b"push_macro" => open += 1,
                        b"pop" | b"pop_macro" => open -= 1,
                        b"section" => return false,
                        _ => {}
                    }
                }
            }
        }
        open <= 0 && !UNFIT_WORDS.into_iter().any(has_word) && !(shows_paths && texts.iter().any(is_respelt))
    }

    fn run_with(&self, headers: &Headers) -> Option<Parsed> {
        // A file without a name is gone even if the build is killed.
        let mut file = tempfile::tempfile().ok()?;
        self.recorder.cache.copy(Kind::Headers, &headers.content, &mut file)?;
        // The header has had these, and may have undone them. Its record has been checked, by content.
        let step = self.step.without(&["-D", "-U", "-include", "-imacros"], &["-D", "-U"]);
        run(&step.with(["-include-pch", "/dev/stdin", "-fno-validate-pch"].map(OsStr::new)), Some(file)).ok()
    }
}
