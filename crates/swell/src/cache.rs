//! `swell cache`, and the cache that the other commands use.

use std::fmt::Write;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use swell_cache::{Cache, Key, Kind};
use swell_driver::tools::{COMPILER, Store};
use swell_driver::{Build, Options};

use crate::inputs::Inputs;
use crate::{Failure, console, say};

const DEFAULT_LIMIT_BYTES: u64 = 5 << 30;

static CACHE: OnceLock<Option<Cache>> = OnceLock::new();

#[derive(clap::Args)]
#[group(required = true, multiple = true)]
pub struct CacheCommand {
    /// Show what it holds, and how often that was used
    #[arg(long)]
    stats: bool,
    /// Remove all that it holds
    #[arg(long)]
    clear: bool,
}

/// For a command that has it unless `SWELL_CACHE` is `off`.
pub fn by_default() -> Option<&'static Cache> {
    let open = || {
        let limit_bytes = limit_bytes().inspect_err(|error| say(format_args!("warning: {error}")));
        Cache::open(&folder()?, limit_bytes.unwrap_or(DEFAULT_LIMIT_BYTES)).ok()
    };
    CACHE.get_or_init(open).as_ref()
}

/// For a command that has it only if `SWELL_CACHE` names a folder.
pub fn if_asked() -> Option<&'static Cache> {
    if CACHE.get().is_some() || variable("SWELL_CACHE").is_some() { by_default() } else { None }
}

/// Writes what is pending, if the cache has been used.
pub fn flush() {
    CACHE.get().into_iter().flatten().for_each(Cache::flush);
}

fn variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn folder() -> Option<PathBuf> {
    if let Some(folder) = variable("SWELL_CACHE") {
        return Some(folder).filter(|folder| folder.as_os_str() != "off");
    }
    let caches = variable("XDG_CACHE_HOME").filter(|folder| folder.is_absolute());
    Some(caches.or_else(|| Some(variable("HOME")?.join(".cache")))?.join("swell"))
}

fn limit_bytes() -> Result<u64, String> {
    let Some(size) = variable("SWELL_CACHE_SIZE") else { return Ok(DEFAULT_LIMIT_BYTES) };
    let size = size.to_string_lossy();
    let in_unit =
        |(unit, shift): (char, u32)| size.strip_suffix(unit)?.parse::<u64>().ok()?.checked_mul(1 << shift);
    let bytes = [('M', 20), ('G', 30)].into_iter().find_map(in_unit);
    bytes.ok_or_else(|| format!("SWELL_CACHE_SIZE is `{size}`, which is not a size such as 500M or 20G"))
}

impl CacheCommand {
    pub fn run(self) -> Result<(), Failure> {
        let Some(folder) = folder() else { return Ok(console::print("the cache is off\n")?) };
        let failed = |error| format!("cannot use the cache in {}: {error}", folder.display());
        let limit_bytes = limit_bytes()?;
        let cache = Cache::open(&folder, limit_bytes).map_err(failed)?;
        if self.clear {
            cache.clear().map_err(failed)?;
        }
        if !self.stats {
            return Ok(());
        }
        let mebibytes = |bytes: u64| bytes as f64 / f64::from(1 << 20);
        let mut text = format!("folder: {}\nlimit: {} MiB\n", folder.display(), mebibytes(limit_bytes));
        _ = writeln!(text, "{:20}{:>10}{:>10}{:>10}{:>10}", "", "entries", "MiB", "stored", "hits");
        for (kind, name) in Kind::ALL {
            let usage = cache.usage(kind).unwrap_or_default();
            let (entries, size) = (usage.entries, mebibytes(usage.bytes));
            _ = writeln!(text, "{name:20}{entries:10}{size:10.1}{:10}{:10}", usage.stores, usage.hits);
        }
        Ok(console::print(&text)?)
    }
}

/// The place of a whole build in the cache.
pub struct CachedBuild(&'static Cache, Key);

impl CachedBuild {
    pub fn new(cache: &'static Cache, inputs: &Inputs, options: &Options) -> CachedBuild {
        let mut options = options.clone();
        options.threads = 0;
        // Messages name the files.
        let files = inputs.files.iter().zip(&inputs.contents);
        let files = Vec::from_iter(
            files.map(|(file, bytes)| (file.name(), file.is_library, swell_cache::digest(bytes))),
        );
        CachedBuild(cache, swell_cache::key(&(COMPILER, options, files)))
    }

    pub fn recall(&self) -> Option<Build> {
        let (build, output): (Build, Key) = self.0.get_value(Kind::Record, &self.1)?;
        Some(made_elsewhere(build, self.0.get(Kind::DeviceCode, &output)?))
    }

    pub fn keep(&self, build: &Build) {
        let output = self.0.put_content(Kind::DeviceCode, build.output.clone());
        self.0.put(Kind::Record, &self.1, swell_cache::encode(&(build, output)));
        self.0.flush();
    }
}

/// Its figures count only the work of this process.
pub fn made_elsewhere(mut build: Build, output: Vec<u8>) -> Build {
    (build.stats.parsed, build.stats.optimized, build.stats.generated) = (0, 0, 0);
    build.redone.clear();
    build.output = output;
    build
}

/// The cache as the compiler uses it, for the work on each function.
pub fn functions() -> Option<Arc<dyn Store>> {
    Some(Arc::new(Functions(if_asked()?)))
}

struct Functions(&'static Cache);

impl Store for Functions {
    fn get(&self, key: &Key) -> Option<Vec<u8>> {
        self.0.get(Kind::Function, key)
    }

    fn put(&self, key: &Key, bytes: Vec<u8>) {
        self.0.put(Kind::Function, key, bytes);
    }
}
