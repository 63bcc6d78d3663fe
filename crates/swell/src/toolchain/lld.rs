//! `swell ld.lld`: links for the GPU, compiling any IR among the inputs, and hands other links on.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use object::read::archive::ArchiveFile;
use swell_driver::Emit;
use swell_object::{CodeObject, Object};
use swell_server::{InputFile, write_output};

use super::link_line::{LinkInput, LinkLine};
use super::policy::{self, Policy};
use super::step::Step;
use super::{PROGRAM, Said, compile, installed, resources, run_tool};
use crate::Failure;
use crate::inputs::Inputs;

#[derive(clap::Args)]
pub struct Lld {
    /// The linker's arguments, as clang passes them
    #[arg(trailing_var_arg = true, allow_hyphen_values = true, required = true, value_name = "ARGUMENT")]
    pub arguments: Vec<OsString>,
}

/// What the inputs hold.
#[derive(Default)]
struct Contents {
    ir: Inputs,
    objects: Vec<Object>,
    /// Members of archives, which are linked only if they define something that is missing.
    optional: Vec<Object>,
}

impl Lld {
    pub fn run(self) -> Result<(), Failure> {
        let line = LinkLine::parse(&self.arguments)?;
        if !is_for_gpu(&line) {
            let linker = std::env::var_os("SWELL_HOST_LINKER").or_else(other_linker).ok_or_else(|| {
                "this link is not for the GPU, and no other ld.lld is on the path; set SWELL_HOST_LINKER"
                    .to_string()
            })?;
            return run_tool(&mut self.handed_to(linker).command());
        }
        let policy = Policy::inherited();
        if std::env::var_os(policy::VARIABLE).is_some() {
            crate::cache::by_default();
        }
        let gpu = line.options.gpu.clone().unwrap_or("the GPU".into());
        let ours = |said: &mut Said| link(line, &policy).map(|text| said.text = text.into_bytes());
        let theirs =
            || Said::by(&self.handed_to(policy.linker.clone().or_else(other_linker).unwrap_or("lld".into())));
        policy.attempt(&gpu, ours, theirs).deliver()
    }

    fn handed_to(&self, linker: OsString) -> Step {
        let arguments = self.arguments.iter().skip(if self.arguments[0] == "-flavor" { 2 } else { 0 });
        Step([linker].into_iter().chain(arguments.cloned()).collect())
    }
}

/// The first `ld.lld` on the path that is not swell.
fn other_linker() -> Option<OsString> {
    let myself = PROGRAM.wait().canonicalize().ok();
    installed("ld.lld").find(|path| path.canonicalize().ok() != myself).map(OsString::from)
}

/// The flags say so, or else the first input does.
pub(super) fn is_for_gpu(line: &LinkLine) -> bool {
    if let Some(emulation) = &line.emulation {
        return emulation == "elf64_amdgpu";
    }
    if let Some(gpu) = &line.options.gpu {
        return gpu.starts_with("gfx");
    }
    let first = line.inputs.first().and_then(|input| std::fs::read(&input.path).ok());
    first.is_some_and(|bytes| {
        !CodeObject::is_elf(&bytes) || bytes.get(18..20) == Some(&object::elf::EM_AMDGPU.0.to_le_bytes())
    })
}

/// Gives its warnings and remarks.
pub(super) fn link(mut line: LinkLine, policy: &Policy) -> Result<String, Failure> {
    if let Some(problem) = line.problem {
        return Err(Failure::new(2, format!("error: {problem}")));
    }
    let mut contents = Contents::default();
    line.inputs.iter().try_for_each(|input| contents.add(input))?;
    let (ir, mut said) = (std::mem::take(&mut contents.ir), String::new());
    let modules = policy.shows_resources.then(|| ir.contents.clone());
    let alone = contents.objects.is_empty() && contents.optional.is_empty() && !line.relocatable;
    let mut output = Vec::new();
    if !ir.files.is_empty() {
        line.options.emit = if alone { Emit::Hsaco } else { Emit::Object };
        line.options.internalize = alone;
        (output, said) = compile(ir, line.options, policy)?;
    }
    if !alone || output.is_empty() {
        contents.objects.extend((!output.is_empty()).then(|| Object::from_relocatable(&output)).transpose()?);
        let object = contents.merge()?;
        output = if line.relocatable { object.to_relocatable() } else { object.to_shared()? };
    }
    write_output(&line.output, &output)?;
    Ok(said + &modules.map(|modules| resources::remarks(&output, "", &modules)).unwrap_or_default())
}

impl Contents {
    fn add(&mut self, input: &LinkInput) -> Result<(), String> {
        let bytes = InputFile { path: input.path.clone(), is_library: false }.read()?;
        let name = input.path.display().to_string();
        let Ok(archive) = ArchiveFile::parse(&*bytes) else {
            let name = source_of(&input.path, &bytes).map_or(name, |source| source.display().to_string());
            return self.add_module(name, bytes, true);
        };
        let members =
            archive.members().map(|member| member.and_then(|it| Ok((it.name(), it.data(&*bytes)?))));
        let members: Vec<_> =
            members.collect::<Result<_, _>>().map_err(|error| format!("{name}: {error}"))?;
        // The compiler picks from an archive of IR for itself.
        if !input.whole && !members.iter().any(|member| CodeObject::is_elf(member.1)) {
            return self.add_module(name, bytes.clone(), true);
        }
        members.into_iter().try_for_each(|(member, bytes)| {
            self.add_module(format!("{name}({})", String::from_utf8_lossy(member)), bytes.into(), input.whole)
        })
    }

    fn add_module(&mut self, name: String, bytes: Vec<u8>, required: bool) -> Result<(), String> {
        if CodeObject::is_elf(&bytes) {
            let object = Object::from_relocatable(&bytes).map_err(|error| format!("{name}: {error}"))?;
            if required { &mut self.objects } else { &mut self.optional }.push(object);
        } else {
            self.ir.push(InputFile { path: name.into(), is_library: !required }, bytes);
        }
        Ok(())
    }

    fn merge(mut self) -> Result<Object, String> {
        if self.objects.is_empty() {
            return Err("there is nothing to link".into());
        }
        loop {
            let merged = Object::merge(self.objects)?;
            let missing = merged.symbols.iter().filter(|symbol| symbol.place.is_none());
            let missing: std::collections::HashSet<&str> = missing.map(|symbol| &*symbol.name).collect();
            let supplies = |member: &Object| {
                member.symbols.iter().any(|symbol| symbol.place.is_some() && missing.contains(&*symbol.name))
            };
            let Some(member) = self.optional.iter().position(supplies) else { return Ok(merged) };
            self.objects = vec![merged, self.optional.remove(member)];
        }
    }
}

/// clang's temporary files are called `k-1a2b3c.o`. The source that one was made from names it better: the
/// daemon knows it again, and can tell `a/k.hip` from `b/k.hip`.
fn source_of(path: &Path, bytes: &[u8]) -> Option<PathBuf> {
    let random = regex_lite::Regex::new(r"-[0-9a-f]{6}\b").expect("the pattern is valid");
    if !path.starts_with(std::env::temp_dir()) || !random.is_match(&path.file_name()?.to_string_lossy()) {
        return None;
    }
    let unit = swell_reader::Unit::open(bytes.to_vec(), Default::default()).ok()?;
    unit.symbols().source_filename.as_deref().map(PathBuf::from)
}
