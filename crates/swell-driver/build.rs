//! Names this build of the compiler by its sources, so that stored results of another are never used.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use xxhash_rust::xxh3::Xxh3;

/// The crates whose code decides what a unit of work gives, or how that is stored.
const CRATES: [&str; 9] = ["analysis", "codegen", "driver", "engine", "ir", "isa", "object", "opt", "pass"];

fn main() -> io::Result<()> {
    let mut hasher = Xxh3::new();
    let rustc = Command::new(env::var_os("RUSTC").unwrap_or("rustc".into())).arg("--version").output()?;
    hasher.update(&rustc.stdout);
    // Hashes of content depend on these.
    for fact in ["CARGO_CFG_TARGET_ENDIAN", "CARGO_CFG_TARGET_POINTER_WIDTH"] {
        hasher.update(env::var(fact).unwrap_or_default().as_bytes());
    }
    let mut roots = vec![PathBuf::from("../../Cargo.lock")];
    for name in CRATES {
        let entries = sorted_entries(Path::new(&format!("../swell-{name}")))?.into_iter();
        roots.extend(entries.filter(|path| !path.ends_with("tests") && !path.ends_with("examples")));
    }
    for root in roots.iter().filter(|root| root.exists()) {
        println!("cargo::rerun-if-changed={}", root.display());
        add(&mut hasher, root)?;
    }
    println!("cargo::rustc-env=SWELL_COMPILER={:032x}", hasher.digest128());
    Ok(())
}

fn add(hasher: &mut Xxh3, path: &Path) -> io::Result<()> {
    if path.is_dir() {
        return sorted_entries(path)?.iter().try_for_each(|entry| add(hasher, entry));
    }
    let bytes = fs::read(path)?;
    hasher.update(format!("{} {}\n", path.display(), bytes.len()).as_bytes());
    hasher.update(&bytes);
    Ok(())
}

fn sorted_entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}
