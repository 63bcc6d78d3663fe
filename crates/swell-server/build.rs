//! Hashes the compiler's sources. Builds from source share a version number, and this tells them apart.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::{fs, io};

/// What decides the output of a build.
const CRATES: [&str; 9] = ["analysis", "codegen", "driver", "ir", "isa", "object", "opt", "pass", "reader"];

fn main() -> io::Result<()> {
    let mut hasher = DefaultHasher::new();
    for folder in
        CRATES.map(|name| format!("../swell-{name}/src")).into_iter().chain(["../swell-isa/opcodes".into()])
    {
        println!("cargo::rerun-if-changed={folder}");
        hash(Path::new(&folder), &mut hasher)?;
    }
    println!("cargo::rustc-env=SOURCE_HASH={:016x}", hasher.finish());
    Ok(())
}

fn hash(path: &Path, hasher: &mut DefaultHasher) -> io::Result<()> {
    if path.is_file() {
        return fs::read(path).map(|bytes| bytes.hash(hasher));
    }
    let mut children = fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    children.sort();
    children.iter().try_for_each(|child| hash(child, hasher))
}
