//! The test material in ../shared: executable cases and the corpus.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Deserialize;
use swell_isa::{Feature, Target};

use crate::tools::{Setup, command, succeed};

/// An input of the compiler.
#[derive(Clone)]
pub struct Module {
    pub path: PathBuf,
    pub libraries: Vec<PathBuf>,
}

impl Module {
    pub fn at(path: PathBuf) -> Module {
        Module { path, libraries: Vec::new() }
    }
}

/// A row of an `index.json`.
#[derive(Clone, Deserialize)]
pub struct Entry {
    pub path: String,
    targets: Vec<String>,
    /// Whether LLVM's gfx1100 build is known to give the expected outputs.
    #[serde(default)]
    pub confirmed: bool,
    #[serde(default)]
    pub kernels: usize,
    #[serde(default)]
    link: Vec<String>,
    /// For the corpus, what LLVM made of it.
    #[serde(default)]
    pub llvm: serde_json::Value,
}

/// An entry that lists this many targets holds for every GPU and wave size.
const ALL_TARGETS: usize = 6;

/// The entries of `cases` or `corpus` that list the target, or else its nearest relative.
pub fn entries(setup: &Setup, folder: &str) -> Result<Vec<Entry>> {
    let path = setup.shared.join(folder).join("index.json");
    let mut entries: Vec<Entry> =
        serde_json::from_slice(&std::fs::read(&path).with_context(|| path.display().to_string())?)?;
    let listed =
        entries.iter().flat_map(|entry| &entry.targets).filter_map(|name| Target::from_name(name).ok());
    let distance = |other: &Target| {
        (
            other.generation() != setup.target.generation(),
            (other.isa() as i32 - setup.target.isa() as i32).abs(),
        )
    };
    let nearest = listed.min_by_key(distance).context("the index lists no target")?;
    // The cases that only some GPUs of GCN's generation have use their matrix unit.
    let is_alike = !setup.wave64 && nearest.has(Feature::Agprs) == setup.target.has(Feature::Agprs);
    entries.retain(|entry| {
        entry.targets.len() == ALL_TARGETS
            || is_alike && entry.targets.iter().any(|name| name == nearest.name())
    });
    Ok(entries)
}

impl Entry {
    pub fn name(&self) -> &str {
        self.path.trim_end_matches(".ll.zst")
    }

    /// A case's kernel.
    pub fn kernel(&self, setup: &Setup) -> Module {
        Module::at(setup.shared.join("cases").join(&self.path).join("kernel.ll"))
    }

    pub fn launch(&self, setup: &Setup) -> PathBuf {
        setup.shared.join("cases").join(&self.path).join("launch.json")
    }

    /// A module of the corpus, unpacked into `directory`.
    pub fn unpack(&self, setup: &Setup, directory: &Path) -> Result<Module> {
        let corpus = setup.shared.join("corpus");
        let path = directory.join("module.ll");
        decompress(&corpus.join(&self.path), &path)?;
        let library = |name: &String| corpus.join("devicelibs").join(name.trim_start_matches("devicelibs/"));
        Ok(Module { path, libraries: self.link.iter().map(library).collect() })
    }
}

pub fn decompress(from: &Path, to: &Path) -> Result<()> {
    succeed(&mut command!("zstd", "--decompress", "--force", "--quiet", from, "-o", to)).map(drop)
}

/// The files of a folder that have one of `extensions`, in order.
pub fn files(folder: &Path, extensions: &[&str]) -> Result<Vec<PathBuf>> {
    let mut paths = std::fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.retain(|path| {
        path.extension().is_some_and(|extension| extensions.iter().any(|wanted| extension == *wanted))
    });
    paths.sort();
    Ok(paths)
}

/// Whether `name` contains one of `filters`, or there are none.
pub fn is_selected(name: &str, filters: &[String]) -> bool {
    filters.is_empty() || filters.iter().any(|filter| name.contains(filter))
}
