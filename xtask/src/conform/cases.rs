//! The checks on executable cases and on the corpus.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use object::{Object, ObjectSection};
use swell_object::{Argument, CodeObject, KernelMetadata};

use crate::material::{Entry, Module};
use crate::tools::{Setup, command, finish, limited, succeed};

/// The case whose barrier `llc` leaves without a wait, unless `opt` has run first.
const MISSING_WAIT: &str = "reported/waitcnt_back_edge";

/// A case where it does so even then, on RDNA: the fenced barrier at the top of the inner loop has
/// no wait for the LDS stores at the bottom. The outputs are right only if the stores win the race.
const RACES_IN_LLVM: &str = "real/silx_bitonic_sort";

pub fn run_with(setup: &Setup, case: &Entry, flag: &str) -> Result<()> {
    run(setup, case, &case.kernel(setup), flag)
}

fn run(setup: &Setup, case: &Entry, module: &Module, flag: &str) -> Result<()> {
    succeed(setup.swell("run", module).args([flag, "--verify", "--launch"]).arg(case.launch(setup))).map(drop)
}

fn emulation(setup: &Setup, case: &Entry, code_object: &Path) -> std::process::Command {
    command!(setup.swell, "run", code_object, "--launch", case.launch(setup))
}

fn build(setup: &Setup, module: &Module, flags: &[&str], output: PathBuf) -> Result<PathBuf> {
    succeed(setup.swell("build", module).args(flags).arg("-o").arg(&output))?;
    Ok(output)
}

fn llc(setup: &Setup, input: &Path, directory: &Path) -> Result<PathBuf> {
    let assembly = directory.join("llc.s");
    succeed(command!("llc-22", "-O3", input, "-o", assembly).args(setup.target_flags()))?;
    Ok(assembly)
}

pub fn optimized_ir(setup: &Setup, case: &Entry, directory: &Path) -> Result<()> {
    let optimized = build(setup, &case.kernel(setup), &["--emit", "llvm"], directory.join("optimized.ll"))?;
    succeed(&mut command!("opt-22", "-passes=verify", "-disable-output", optimized))?;
    run(setup, case, &Module::at(optimized), "--interpret")
}

pub fn through_llc(setup: &Setup, case: &Entry, directory: &Path) -> Result<()> {
    let optimized = build(setup, &case.kernel(setup), &["--emit", "llvm"], directory.join("optimized.ll"))?;
    run_llvms(setup, case, &setup.assemble(&llc(setup, &optimized, directory)?)?)
}

pub fn llvm_code(setup: &Setup, case: &Entry, _: &Path) -> Result<()> {
    let code_object = setup.llvm_build(&case.kernel(setup))?.join("llvm.hsaco");
    succeed(&mut command!(setup.swell, "check", code_object))?;
    run_llvms(setup, case, &code_object)
}

fn run_llvms(setup: &Setup, case: &Entry, code_object: &Path) -> Result<()> {
    let mut emulation = emulation(setup, case, code_object);
    match succeed(&mut emulation) {
        Err(error)
            if [RACES_IN_LLVM, MISSING_WAIT].contains(&&*case.path)
                && error.to_string().contains("before the barrier") =>
        {
            println!(
                "note: LLVM's code for {} lacks a wait at a barrier, so it runs with --no-strict",
                case.path
            );
            succeed(emulation.arg("--no-strict")).map(drop)
        }
        result => result.map(drop),
    }
}

pub fn needs_waits(case: &Entry) -> bool {
    case.path.starts_with("real/") || case.path == MISSING_WAIT
}

pub fn missing_waits(setup: &Setup, case: &Entry, directory: &Path) -> Result<()> {
    let kernel = case.kernel(setup);
    let assembly = if case.path == MISSING_WAIT {
        llc(setup, &kernel.path, directory)?
    } else {
        let assembly = llc(setup, &setup.llvm_build(&kernel)?.join("llvm.bc"), directory)?;
        let text = std::fs::read_to_string(&assembly)?;
        let waits_for_load =
            |line: &&str| line.contains("s_waitcnt vmcnt") || line.contains("s_wait_loadcnt");
        let (waits, rest): (Vec<&str>, Vec<&str>) = text.lines().partition(waits_for_load);
        if waits.is_empty() {
            return Ok(());
        }
        std::fs::write(&assembly, rest.join("\n") + "\n")?;
        assembly
    };
    let code_object = setup.assemble(&assembly)?;
    if case.path != MISSING_WAIT {
        ensure!(is_refused(setup, &code_object, "wait for")?, "the static check finds no missing wait");
    }
    let ran = finish(&mut limited(&emulation(setup, case, &code_object)))?;
    ensure!(
        ran.status == Some(1) && ran.stderr.contains("wait for"),
        "no missing wait was reported\n{}",
        ran.stderr
    );
    Ok(())
}

/// A lone `s_nop 0` proves nothing: LLVM also puts it where AMD's tables ask for no wait.
pub fn missing_delays(setup: &Setup, case: &Entry, directory: &Path) -> Result<()> {
    let assembly = llc(setup, &setup.llvm_build(&case.kernel(setup))?.join("llvm.bc"), directory)?;
    let text = std::fs::read_to_string(&assembly)?;
    let is_delay = |line: &&str| {
        ["s_nop", "v_nop", "s_waitcnt_depctr", "s_wait_alu"].iter().any(|it| line.trim().starts_with(it))
    };
    let (delays, rest): (Vec<&str>, Vec<&str>) = text.lines().partition(is_delay);
    if delays.iter().any(|line| line.trim() != "s_nop 0") {
        std::fs::write(&assembly, rest.join("\n") + "\n")?;
        ensure!(
            is_refused(setup, &setup.assemble(&assembly)?, "hazard")?,
            "the static check finds no hazard"
        );
    }
    Ok(())
}

fn is_refused(setup: &Setup, code_object: &Path, reason: &str) -> Result<bool> {
    let ran = finish(&mut limited(&command!(setup.swell, "check", code_object)))?;
    Ok(ran.status == Some(1) && ran.stderr.contains(reason))
}

pub fn encodings(setup: &Setup, module: &Module, directory: &Path) -> Result<()> {
    let ours = build(setup, module, &["--emit", "obj"], directory.join("ours.o"))?;
    let listing = disassemble(setup, &ours)?;
    let assembly = build(setup, module, &["--emit", "asm"], directory.join("text.s"))?;
    let theirs = setup.assemble(&assembly)?.with_extension("o");
    if text_section(&ours)? != text_section(&theirs)? {
        let other = disassemble(setup, &theirs)?;
        let mut pairs =
            listing.lines().zip(other.lines()).skip_while(|(line, _)| !line.contains("Disassembly"));
        let (ours, theirs) =
            pairs.find(|(ours, theirs)| ours != theirs).unwrap_or(("(its end)", "(its end)"));
        bail!("llvm-mc assembles other bytes\nours:   {}\ntheirs: {}", ours.trim(), theirs.trim());
    }
    Ok(())
}

/// Our assembler makes of LLVM's text the code, descriptors and metadata that LLVM's own does.
pub fn assembler(setup: &Setup, case: &Entry, directory: &Path) -> Result<()> {
    let assembly = llc(setup, &setup.llvm_build(&case.kernel(setup))?.join("llvm.bc"), directory)?;
    let target = if setup.wave64 { setup.target.with_wave_size(64) } else { setup.target };
    let ours = swell_object::assemble(&target, &std::fs::read_to_string(&assembly)?)?;
    let theirs = std::fs::read(setup.assemble(&assembly)?.with_extension("o"))?;
    let theirs = swell_object::Object::from_relocatable(&theirs).map_err(anyhow::Error::msg)?;
    ensure!(ours.metadata == theirs.metadata, "the metadata differs");
    for section in theirs.sections.iter().filter(|it| it.kind != swell_object::SectionKind::Info) {
        let same = ours.sections.iter().find(|it| it.name == section.name).context("a section is missing")?;
        // LLVM itself resolves the references that stay within a section.
        let mut bytes = section.bytes.clone();
        for relocation in &same.relocations {
            for byte in bytes.iter_mut().skip(relocation.offset as usize).take(relocation.kind.size_bytes()) {
                *byte = 0;
            }
        }
        let first = bytes.iter().zip(&same.bytes).position(|(theirs, ours)| theirs != ours);
        ensure!(bytes == same.bytes, "`{}` differs, at byte {first:?}", section.name);
    }
    Ok(())
}

fn disassemble(setup: &Setup, object: &Path) -> Result<String> {
    let mut command = command!("llvm-objdump-22", "--disassemble", object);
    let listing = succeed(command.args(setup.wave64.then_some("--mattr=+wavefrontsize64")))?.stdout;
    let is_undecoded = |line: &&str| {
        line.starts_with('\t')
            && ["<unknown>", ".long", "Invalid", "invalid "].iter().any(|word| line.contains(word))
    };
    if let Some(line) = listing.lines().find(is_undecoded) {
        bail!("llvm-objdump does not decode {}", line.trim());
    }
    Ok(listing)
}

fn text_section(path: &Path) -> Result<Vec<u8>> {
    let bytes = std::fs::read(path)?;
    Ok(object::File::parse(&*bytes)?.section_by_name(".text").context("there is no .text")?.data()?.into())
}

fn kernels(path: &Path) -> Result<Vec<KernelMetadata>> {
    let bytes = std::fs::read(path)?;
    Ok(CodeObject::read(&bytes)
        .map_err(anyhow::Error::msg)?
        .kernels
        .into_iter()
        .map(|kernel| kernel.metadata)
        .collect())
}

/// Which hidden arguments a kernel needs depends on the optimizer, so only their places must agree.
pub fn layouts(setup: &Setup, module: &Module, directory: &Path) -> Result<()> {
    let ours = kernels(&build(setup, module, &[], directory.join("ours.hsaco"))?)?;
    let layout =
        |arg: &Argument| (arg.value_kind, arg.offset, arg.size, arg.address_space.clone(), arg.pointee_align);
    let explicit = |kernel: &KernelMetadata| {
        kernel.args.iter().filter(|arg| !arg.value_kind.is_hidden()).map(layout).collect::<Vec<_>>()
    };
    let all_theirs = kernels(&setup.llvm_build(module)?.join("llvm.hsaco"))?;
    ensure!(ours.len() == all_theirs.len(), "we have {} kernels, and LLVM {}", ours.len(), all_theirs.len());
    for theirs in all_theirs {
        let name = &theirs.name;
        let ours = ours
            .iter()
            .find(|kernel| kernel.name == *name)
            .with_context(|| format!("`{name}` is missing"))?;
        ensure!(
            explicit(ours) == explicit(&theirs),
            "`{name}`\nours:   {:?}\ntheirs: {:?}",
            explicit(ours),
            explicit(&theirs)
        );
        for arg in ours.args.iter().filter(|arg| arg.value_kind.is_hidden()) {
            let other = theirs
                .args
                .iter()
                .find(|other| other.value_kind == arg.value_kind || other.offset == arg.offset);
            ensure!(
                other.is_none_or(|other| layout(other) == layout(arg)),
                "`{name}`\nours:   {arg:?}\ntheirs: {other:?}"
            );
        }
    }
    Ok(())
}

pub fn threads(setup: &Setup, module: &Module, directory: &Path) -> Result<()> {
    let bytes = |jobs: &str| -> Result<Vec<u8>> {
        Ok(std::fs::read(build(setup, module, &["-j", jobs], directory.join(jobs))?)?)
    };
    ensure!(bytes("1")? == bytes("2")?, "-j 1 and -j 2 give different bytes");
    Ok(())
}

pub fn corpus(setup: &Setup, entry: &Entry, directory: &Path) -> Result<()> {
    let module = entry.unpack(setup, directory)?;
    for level in ["-O0", "-O3"] {
        disassemble(setup, &build(setup, &module, &[level, "--verify", "-j", "1"], directory.join(level))?)?;
    }
    let expected = std::fs::read(directory.join("-O3"))?;
    let is_same = |module: &Module| -> Result<bool> {
        Ok(std::fs::read(build(setup, module, &["-j", "2"], directory.join("again"))?)? == expected)
    };
    ensure!(is_same(&module)?, "-j 1 and -j 2 give different bytes");
    let bitcode = Module { path: directory.join("module.bc"), ..module.clone() };
    succeed(&mut command!("llvm-as-22", module.path, "-o", bitcode.path))?;
    ensure!(is_same(&bitcode)?, "text and bitcode give different bytes");
    encodings(setup, &module, directory)
}

/// LLVM's code for a real program passes our static check, and has the kernels that ours has.
pub fn corpus_beside_llvm(setup: &Setup, entry: &Entry, directory: &Path) -> Result<()> {
    let module = entry.unpack(setup, directory)?;
    succeed(&mut command!(setup.swell, "check", setup.llvm_build(&module)?.join("llvm.hsaco")))?;
    layouts(setup, &module, directory)
}
