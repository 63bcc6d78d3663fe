//! Turns the files of a command line into IR: runs clang's front end on source files, and adds libraries.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use swell_driver::tools::device_libraries;
use swell_driver::{Options, Source};
use swell_server::{InputFile, protect_input};

use crate::front_end::{self, flags};
use crate::toolchain::installed;
use crate::toolchain::step::{Listing, Step};
use crate::{Failure, cache, say};

#[derive(clap::Args)]
pub struct InputFlags {
    /// Link in what the inputs use of this library
    #[arg(long, value_name = "LIB")]
    link: Vec<PathBuf>,
    /// Link ROCm's device libraries from this folder [default for .cl, .hip and .cu: $ROCM_PATH/amdgcn/bitcode]
    #[arg(long, value_name = "DIR")]
    device_libs: Option<PathBuf>,
    /// The front end for .cl, .hip and .cu files [default: clang, or the newest clang-N]
    #[arg(long, value_name = "PROGRAM", help_heading = SOURCE_FILES)]
    clang: Option<PathBuf>,
    /// Look for headers here
    #[arg(short = 'I', value_name = "DIR", help_heading = SOURCE_FILES)]
    include: Vec<PathBuf>,
    /// Define a macro
    #[arg(short = 'D', value_name = "NAME[=VALUE]", help_heading = SOURCE_FILES)]
    define: Vec<OsString>,
    /// Pass any other flag to clang, such as -g or -cl-std=CL2.0
    #[arg(long, value_name = "FLAG", allow_hyphen_values = true, help_heading = SOURCE_FILES)]
    cflag: Vec<OsString>,
}

const SOURCE_FILES: &str = "For .cl, .hip and .cu files";

/// Files, and the bytes of each.
#[derive(Clone, Default)]
pub struct Inputs {
    pub files: Vec<InputFile>,
    pub contents: Vec<Vec<u8>>,
}

impl Inputs {
    pub fn read(paths: &[PathBuf]) -> Result<Inputs, Failure> {
        let mut inputs = Inputs::default();
        for path in paths {
            inputs.add(InputFile { path: path.clone(), is_library: false })?;
        }
        Ok(inputs)
    }

    fn add(&mut self, file: InputFile) -> Result<(), String> {
        file.read().map(|bytes| self.push(file, bytes))
    }

    pub fn push(&mut self, file: InputFile, bytes: Vec<u8>) {
        self.files.push(file);
        self.contents.push(bytes);
    }

    pub fn sources(self) -> Vec<Source> {
        self.files.iter().zip(self.contents).map(|(file, bytes)| file.source(bytes)).collect()
    }
}

pub fn is_source(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "cl" || extension == "hip" || extension == "cu")
}

impl InputFlags {
    /// Has the front end say which line each instruction comes from.
    pub fn ask_for_line_tables(&mut self) {
        self.cflag.insert(0, "-gline-tables-only".into());
    }

    /// Whether [`InputFlags::complete`] would leave these files as they are.
    pub fn adds_nothing_to(&self, paths: &[PathBuf]) -> bool {
        self.link.is_empty() && self.device_libs.is_none() && !paths.iter().any(|path| is_source(path))
    }

    /// A caller that will build again gives `watched`. Even on failure, it gains each path that could change the result.
    pub fn complete(
        &self,
        mut inputs: Inputs,
        options: &Options,
        mut watched: Option<&mut Vec<PathBuf>>,
    ) -> Result<Inputs, Failure> {
        let mut folder = self.device_libs.clone();
        for (file, bytes) in inputs.files.iter().zip(&mut inputs.contents).filter(|it| is_source(&it.0.path))
        {
            *bytes = self.front_end(&file.path, options, watched.as_deref_mut())?;
            let rocm = PathBuf::from(std::env::var_os("ROCM_PATH").unwrap_or("/opt/rocm".into()));
            folder = folder.or(Some(rocm.join("amdgcn/bitcode")).filter(|folder| folder.is_dir()));
        }
        let mut libraries = self.link.clone();
        let first = || inputs.files[0].source(inputs.contents[0].clone());
        let found = folder.as_ref().map(|folder| device_libraries(folder, &first(), options));
        if let Some(watched) = watched {
            watched.extend_from_slice(&libraries);
            let entries = folder.iter().flat_map(std::fs::read_dir).flatten().flatten();
            watched.extend(entries.map(|entry| entry.path()).chain(folder.clone()));
        }
        libraries.extend(found.transpose()?.unwrap_or_default());
        libraries.into_iter().try_for_each(|path| inputs.add(InputFile { path, is_library: true }))?;
        Ok(inputs)
    }

    /// The device side of a source file, as bitcode that no pass has touched.
    fn front_end(
        &self,
        path: &Path,
        options: &Options,
        watched: Option<&mut Vec<PathBuf>>,
    ) -> Result<Vec<u8>, Failure> {
        let name = path.display();
        let no_gpu =
            || Failure { status: 2, ..format!("{name} needs `--mcpu`, such as `--mcpu gfx1100`").into() };
        let gpu = options.gpu.as_ref().ok_or_else(no_gpu)?;
        let program = self.clang.clone().or_else(|| installed("clang").next());
        let program = program.ok_or_else(|| format!("{name} needs clang; name one with `--clang`"))?;
        let mut clang = Command::new(&program);
        if path.extension().is_some_and(|extension| extension != "cl") {
            // A `.cu` file would otherwise be CUDA.
            clang.args(["-x", "hip"]);
            // The unit's id would otherwise follow the command line, which names a temporary file.
            clang.args(["--cuda-device-only", "-fuse-cuid=none", &format!("--offload-arch={gpu}")]);
        } else {
            clang.args(["--target=amdgcn-amd-amdhsa", &format!("-mcpu={gpu}")]);
        }
        let modes = options.features.split(',').filter(|it| matches!(*it, "+wavefrontsize64" | "+cumode"));
        clang.args(modes.map(|mode| mode.replace('+', "-m"))).arg(format!("-{:?}", options.level));
        clang.args(["-nogpulib", "-c", "-emit-llvm", "-Xclang", "-disable-llvm-passes", "-o", "-"]);
        clang.args(self.include.iter().flat_map(|folder| ["-I".as_ref(), folder.as_os_str()]));
        clang.args(self.define.iter().flat_map(|definition| ["-D".as_ref(), definition.as_os_str()]));
        clang.args(&self.cflag).arg(path);
        let mut step =
            Step([clang.get_program()].into_iter().chain(clang.get_args()).map(OsString::from).collect());
        // Only the compiler's own step shows where headers are looked for. Asking for it takes another process.
        if watched.is_some()
            && let Some(Listing { mut steps, warnings, .. }) = Listing::of(&mut clang)
            && steps.len() == 1
        {
            warnings.iter().for_each(say);
            step = steps.remove(0);
        }
        let cache = watched.is_some().then(cache::by_default).flatten().filter(|_| flags::is_plain(&step));
        let parsed = if cache.is_some() {
            front_end::parse(&step, cache, None)?
        } else {
            front_end::run(&step, None)?
        };
        cache::flush();
        parsed.headers().for_each(|header| protect_input(header));
        if let Some(watched) = watched {
            watched.extend(parsed.influences(&step, cache));
        }
        let said = String::from_utf8_lossy(&parsed.said.text);
        if parsed.said.status != 0 {
            return Err(Failure::new(1, format!("{said}error: clang cannot compile {name}")));
        }
        said.lines().for_each(say);
        Ok(parsed.bitcode)
    }
}
