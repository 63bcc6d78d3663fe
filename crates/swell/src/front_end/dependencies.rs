//! Records what a result depends on, and finds the cached result whose record still holds.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::OsString;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use swell_cache::{Cache, Key, Kind};
use swell_server::Stamp;

use super::lookups::{Found, Lookups};
use crate::toolchain::step::Step;

/// How many results one command keeps, as for the branches that one switches between.
const MAX_VARIANTS: usize = 8;
/// These make a result depend on the clock, or on files that clang does not list.
const VOLATILE: [&str; 6] =
    ["__DATE__", "__TIME__", "__TIMESTAMP__", "__has_embed", ".incbin", ".include \\\""];

pub struct Text {
    pub path: PathBuf,
    pub bytes: Vec<u8>,
    /// Taken after the bytes were read.
    stamp: Stamp,
}

#[derive(Serialize, Deserialize)]
pub struct Dependencies {
    /// The content decides. An equal stamp only spares reading it.
    files: Vec<(OsString, Stamp, Key)>,
    lookups: Vec<(OsString, Found)>,
}

impl Text {
    pub fn read(path: &Path) -> Option<Text> {
        let (mut file, mut bytes) = (path.is_file().then(|| std::fs::File::open(path))?.ok()?, Vec::new());
        file.read_to_end(&mut bytes).ok()?;
        Some(Text { path: path.into(), bytes, stamp: Stamp::from(&file.metadata().ok()?) })
    }

    pub fn read_all(paths: &[PathBuf]) -> Option<Vec<Text>> {
        paths.iter().map(|path| Text::read(path)).collect()
    }

    pub fn is_current(&self) -> bool {
        Stamp::of(&self.path) == Some(self.stamp)
    }

    pub fn mentions(&self, text: &str) -> bool {
        memchr::memmem::find(&self.bytes, text.as_bytes()).is_some()
    }
}

/// Whether a step that began after `start` read these texts, and would give the same for them again.
pub fn is_repeatable(step: &Step, texts: &[Text], start: SystemTime) -> bool {
    let is_volatile = |text: &Text| VOLATILE.iter().any(|word| text.mentions(word));
    let in_flags = |word: &&str| step.texts("-D").any(|definition| definition.contains(word));
    !texts.iter().any(|text| text.stamp.may_be_after(start) || is_volatile(text))
        && !VOLATILE.iter().any(in_flags)
}

impl Dependencies {
    /// Of a step that began after `start`. `None` if its result must not be kept, as when a file changed under it.
    pub fn of(step: &Step, texts: &[Text], start: SystemTime) -> Option<Dependencies> {
        Dependencies::with_source(step, texts, &[], start)
    }

    /// `generated` are files that exist only for clang, with their text.
    pub fn with_source(
        step: &Step,
        texts: &[Text],
        generated: &[(&Path, &[u8])],
        start: SystemTime,
    ) -> Option<Dependencies> {
        if !is_repeatable(step, texts, start) {
            return None;
        }
        let lookups = Vec::from_iter(Lookups::of(step, texts, generated).0);
        let mut found = lookups.iter().filter(|(_, found)| *found == Found::File);
        if found.any(|(path, _)| Stamp::of(path.as_ref()).is_none_or(|stamp| stamp.may_be_after(start))) {
            return None;
        }
        let file = |text: &Text| (text.path.clone().into(), text.stamp, swell_cache::digest(&text.bytes));
        Some(Dependencies { files: texts.iter().map(file).collect(), lookups })
    }

    pub fn paths(&self) -> impl Iterator<Item = PathBuf> {
        self.files.iter().map(|file| &file.0).chain(self.lookups.iter().map(|it| &it.0)).map(PathBuf::from)
    }

    fn hold(&self) -> bool {
        let is_same = |(path, stamp, digest): &(OsString, Stamp, Key)| {
            Stamp::of(path.as_ref()) == Some(*stamp)
                || Text::read(path.as_ref()).is_some_and(|text| swell_cache::digest(&text.bytes) == *digest)
        };
        self.files.iter().all(is_same)
            && self.lookups.iter().all(|(path, found)| Found::at(path.as_ref()) == *found)
    }
}

/// The keys of its records, and its value.
type Variant = (Vec<Key>, Vec<u8>);

/// The cache, for one run of one step.
pub struct Recorder<'a> {
    pub cache: &'a Cache,
    /// The record of a precompiled header is asked about for each result that was made with it.
    verdicts: RefCell<HashMap<Key, bool>>,
}

impl<'a> Recorder<'a> {
    pub fn new(cache: &'a Cache) -> Recorder<'a> {
        Recorder { cache, verdicts: RefCell::default() }
    }

    pub fn recall<T: DeserializeOwned>(&self, key: &Key) -> Option<(Vec<Key>, T)> {
        let holds = |record: &Key| {
            let check =
                || self.cache.get_value(Kind::Record, record).as_ref().is_some_and(Dependencies::hold);
            *self.verdicts.borrow_mut().entry(*record).or_insert_with(check)
        };
        let (records, value) =
            self.variants(key).into_iter().find(|(records, _)| records.iter().all(holds))?;
        Some((records, swell_cache::decode(&value)?))
    }

    pub fn keep(&self, dependencies: &Dependencies) -> Key {
        let key = self.cache.put_content(Kind::Record, swell_cache::encode(dependencies));
        self.verdicts.borrow_mut().insert(key, true);
        key
    }

    pub fn remember(&self, key: &Key, records: Vec<Key>, value: &impl Serialize) {
        let mut variants = self.variants(key);
        variants.insert(0, (records, swell_cache::encode(value)));
        variants.truncate(MAX_VARIANTS);
        self.cache.put(Kind::Record, key, swell_cache::encode(&variants));
        self.cache.flush();
    }

    fn variants(&self, key: &Key) -> Vec<Variant> {
        self.cache.get_value(Kind::Record, key).unwrap_or_default()
    }
}
