//! Makes a corpus from Debian's packages, so that a clone alone can repeat the figures.
//!
//! The packages are unpacked, not installed. Their code keeps its own licence, so it stays under `target`.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};

use crate::material::files;
use crate::tools::{Setup, command, finish, first_missing, succeed, workspace};

const PACKAGES: [&str; 3] = ["darktable", "librocprim-dev", "rocm-device-libs"];
const ALGORITHMS: [&str; 2] = ["reduce", "inclusive_scan"];

/// The modules on which edits are timed.
pub const OPENCL_MODULE: &str = "corpus/opencl/darktable_basic.ll.zst";
pub const HIP_MODULE: &str = "corpus/hip/rocprim_reduce.ll.zst";

/// Old releases of the libraries know no newer ISA, and choose the same code for all of RDNA.
const LIBRARIES: [&str; 10] = [
    "hip",
    "opencl",
    "ocml",
    "ockl",
    "oclc_abi_version_500",
    "oclc_correctly_rounded_sqrt_on",
    "oclc_daz_opt_off",
    "oclc_finite_only_off",
    "oclc_unsafe_math_off",
    "oclc_wavefrontsize64_off",
];

/// A folder with a `corpus` for the target, which is made once.
pub fn material(setup: &Setup) -> Result<PathBuf> {
    let folder = workspace().join("target/public-corpus").join(setup.target.name());
    let index = folder.join("corpus/index.json");
    if index.exists() {
        return Ok(folder);
    }
    if let Some(tool) = first_missing(&["apt-get", "dpkg-deb", "clang-22"]) {
        bail!("making a corpus needs {tool}");
    }
    println!("making a corpus of {} in {}", PACKAGES.join(", "), folder.display());
    let unpacked = tempfile::tempdir()?;
    let root = unpacked.path();
    let mut download = command!("apt-get", "download");
    finish(download.args(PACKAGES).current_dir(root))?.require_success(&download)?;
    for package in files(root, &["deb"])? {
        succeed(&mut command!("dpkg-deb", "--extract", package, root))?;
    }
    let maker = Maker { setup, root, corpus: folder.join("corpus"), libraries: libraries(setup, root)? };
    let gpu = setup.target.name();
    let mut entries = Vec::new();
    for source in files(&root.join("usr/share/darktable/kernels"), &["cl"])? {
        let name = source.file_stem().context("a file has a name")?.to_string_lossy();
        let mut clang = command!("clang-22", "-cl-std=CL1.2", "--target=amdgcn-amd-amdhsa", source);
        entries.extend(maker.add(&format!("opencl/darktable_{name}"), clang.arg(format!("-mcpu={gpu}")))?);
    }
    for algorithm in ALGORITHMS {
        let mut clang =
            command!("clang-22", workspace().join("xtask/src/bench/rocprim.hip"), "--cuda-device-only");
        clang.arg(format!("--offload-arch={gpu}")).arg(format!("-DALGORITHM={algorithm}"));
        clang.arg(format!("-D__AMDGCN_WAVEFRONT_SIZE={}", setup.target.wave_size()));
        entries.extend(
            maker.add(&format!("hip/rocprim_{algorithm}"), clang.arg("-I").arg(root.join("usr/include")))?,
        );
    }
    std::fs::write(index, serde_json::to_vec_pretty(&entries)?)?;
    Ok(folder)
}

fn libraries(setup: &Setup, root: &Path) -> Result<Vec<PathBuf>> {
    let found = succeed(&mut command!("find", root, "-name", "ocml.bc"))?.stdout;
    let folder =
        found.lines().next().and_then(|path| Path::new(path).parent()).context("no device libraries")?;
    let file = |name: &str| folder.join(format!("{name}.bc"));
    let own = file(&format!("oclc_isa_version_{}", setup.target.name().trim_start_matches("gfx")));
    let isa = if own.exists() { own } else { file("oclc_isa_version_1030") };
    let wave = |name: &str| match setup.target.is_wave64() {
        true => file(&name.replace("wavefrontsize64_off", "wavefrontsize64_on")),
        false => file(name),
    };
    Ok(LIBRARIES.into_iter().map(wave).chain([isa]).filter(|path| path.exists()).collect())
}

struct Maker<'a> {
    setup: &'a Setup,
    root: &'a Path,
    corpus: PathBuf,
    libraries: Vec<PathBuf>,
}

impl Maker<'_> {
    /// Has `clang` write a module as its front end leaves it. Gives its row of the index, unless it fails.
    fn add(&self, name: &str, clang: &mut Command) -> Result<Option<Value>> {
        let (module, path) = (self.root.join("module.ll"), format!("{name}.ll.zst"));
        clang.args(["-O3", "-Xclang", "-disable-llvm-passes", "-S", "-emit-llvm", "-w"]);
        clang.args(["-nogpulib", "-mcode-object-version=5", "-o"]).arg(&module);
        for library in &self.libraries {
            clang.args(["-Xclang", "-mlink-builtin-bitcode", "-Xclang"]).arg(library);
        }
        if let Err(error) = succeed(clang) {
            super::print_failure(name, &error.context("clang cannot compile it, so it is left out"));
            return Ok(None);
        }
        let text = std::fs::read_to_string(&module)?;
        let is_kernel = |line: &&str| line.starts_with("define") && line.contains(" amdgpu_kernel ");
        let packed = self.corpus.join(&path);
        std::fs::create_dir_all(packed.parent().context("a module is in a folder")?)?;
        succeed(&mut command!("zstd", "--force", "--quiet", module, "-o", packed))?;
        let kernels = text.lines().filter(is_kernel).count();
        Ok(Some(json!({ "path": path, "targets": [self.setup.target.name()], "kernels": kernels })))
    }
}
