//! Each front end's whole compile with and without swell, and what starting and linking libraries cost.

use std::process::Command;

use anyhow::{Context, Result};

use super::{Bench, cell, measure, milliseconds};
use crate::material::{Module, is_selected};
use crate::tools::{command, first_missing, succeed, workspace};

/// The fastest of so many runs counts.
const RUNS: usize = 5;
const PYTHON_RUNS: usize = 2;

const SINE: &str = "declare float @_Z3sinf(float)
define amdgpu_kernel void @k(ptr addrspace(1) %data) {
  %at = call i32 @llvm.amdgcn.workitem.id.x()
  %p = getelementptr float, ptr addrspace(1) %data, i32 %at
  %x = load float, ptr addrspace(1) %p
  %y = call float @_Z3sinf(float %x)
  store float %y, ptr addrspace(1) %p
  ret void
}";

fn fastest(runs: usize, mut run: impl FnMut() -> Result<f64>) -> Result<f64> {
    (0..runs).try_fold(f64::INFINITY, |best, _| Ok(best.min(run()?)))
}

fn cpu_time(command: &mut Command) -> Result<f64> {
    fastest(RUNS, || Ok(milliseconds(measure(command)?.cpu)))
}

impl Bench {
    pub(super) fn routes(&self) -> Result<()> {
        println!("\n{:44}{:>22}", "routes: with swell/without", "CPU ms");
        self.clang_routes()?;
        self.python_routes()
    }

    fn clang_routes(&self) -> Result<()> {
        if first_missing(&["clang-22"]).is_some() || !std::path::Path::new("/usr/include/hip").exists() {
            println!("clang: skipped, since clang-22 or HIP's headers are missing");
            return Ok(());
        }
        let (gpu, shims) = (self.setup.target.name(), self.path("shims"));
        succeed(&mut command!(self.setup.swell, "shims", shims))?;
        let libraries =
            format!("--rocm-device-lib-path={}", self.setup.shared.join("corpus/devicelibs").display());
        let opencl = (
            format!("--target=amdgcn-amd-amdhsa -mcpu={gpu}"),
            ["-flto".into(), format!("--ld-path={}/ld.lld", shims.display())],
        );
        let hip = (
            format!("-c --offload-arch={gpu} -D__AMDGCN_WAVEFRONT_SIZE=32"),
            ["-foffload-lto".into(), format!("-B{}", shims.display())],
        );
        let sources = [
            ("python/tests/kernels/mixed.cl", &opencl),
            ("python/tests/kernels/library.cl", &opencl),
            ("examples/hip/saxpy.hip", &hip),
        ];
        for (source, (flags, as_linker)) in sources.into_iter().filter(|row| is_selected(row.0, &self.filter))
        {
            let clang = || {
                let mut clang =
                    command!("clang-22", "-O3", libraries, workspace().join(source), "-o", self.path("out"));
                clang.args(flags.split(' '));
                clang
            };
            let (name, without) = (source.rsplit('/').next().unwrap_or(source), cpu_time(&mut clang())?);
            let mut launcher = command!(self.setup.swell, "cc", "clang-22");
            launcher.args(clang().get_args()).env("SWELL_FALLBACK", "0").env("SWELL_CACHE", "off");
            let launcher = cpu_time(&mut launcher)?;
            for (route, time) in [("the linker", cpu_time(clang().args(as_linker))?), ("swell cc", launcher)]
            {
                println!("{:44}{}", format!("{name}, {route}"), cell([Some(time), Some(without)]));
            }
        }
        Ok(())
    }

    fn python_routes(&self) -> Result<()> {
        let python = workspace().join("target/routes/bin/python");
        if !python.exists() {
            println!("Triton and tinygrad: skipped, since .ci/routes has not made their environment");
            return Ok(());
        }
        let frameworks: [(&str, &[&str]); 2] =
            [("triton", &["library", "enable"]), ("tinygrad", &["enable"])];
        for (framework, routes) in frameworks.into_iter().filter(|row| is_selected(row.0, &self.filter)) {
            let time = |route: &str| {
                fastest(PYTHON_RUNS, || {
                    let (cache, script) =
                        (tempfile::tempdir()?, workspace().join("xtask/src/bench/routes.py"));
                    let mut run =
                        command!(python, script, framework, route, self.setup.target.name(), cache.path());
                    succeed(&mut run)?.stdout.trim().parse().context("the script printed no time")
                })
            };
            let without = time("llvm")?;
            for route in routes {
                println!(
                    "{:44}{}",
                    format!("{framework}, {route}"),
                    cell([Some(time(route)?), Some(without)])
                );
            }
        }
        Ok(())
    }

    /// A kernel that calls `sin` with ocml, ockl and opencl linked in, and with the GPU's instruction instead.
    pub(super) fn libraries(&self) -> Result<()> {
        let module = Module::at(self.path("sine.ll"));
        let build = || {
            let mut build = self.setup.swell("build", &module);
            build.args(["-j", "1", "-o"]).arg(self.path("out"));
            build
        };
        std::fs::write(&module.path, SINE)?;
        let with = cpu_time(build().arg("--device-libs").arg(self.setup.shared.join("corpus/devicelibs")))?;
        std::fs::write(&module.path, SINE.replace("_Z3sinf", "llvm.sin.f32"))?;
        let without = cpu_time(&mut build())?;
        println!("\n{:44}{:>22}", "device libraries: with/without", "CPU ms");
        println!("{:44}{}", "a kernel that calls sin", cell([Some(with), Some(without)]));
        println!("linking them and compiling their sin adds {:.1} ms", with - without);
        Ok(())
    }

    /// A whole process on the example kernel.
    pub(super) fn start_up(&self) -> Result<()> {
        let module = Module::at(workspace().join("examples/squares/squares.ll"));
        let ours = fastest(RUNS, || Ok(milliseconds(self.time_swell(&module)?.wall)))?;
        let theirs = fastest(RUNS, || Ok(milliseconds(self.time_llvm(&module)?.wall)))?;
        println!("\n{:44}{:>22}", "start-up: swell/LLVM", "clock ms");
        println!("{:44}{}", "examples/squares", cell([Some(ours), Some(theirs)]));
        Ok(())
    }
}
