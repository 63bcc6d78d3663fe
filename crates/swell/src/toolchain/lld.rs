//! `swell ld.lld`: links for the GPU, compiling any IR among the inputs, and hands other links on.

use std::ffi::OsString;
use std::process::Command;

use object::read::archive::ArchiveFile;
use swell_driver::Emit;
use swell_object::{CodeObject, Object};
use swell_server::{InputFile, write_output};

use super::link_line::{LinkInput, LinkLine};
use super::{daemon, run_tool};
use crate::build::compile_files;
use crate::{Failure, say};

#[derive(clap::Args)]
pub struct Lld {
    /// The linker's arguments, as clang passes them
    #[arg(trailing_var_arg = true, allow_hyphen_values = true, required = true, value_name = "ARGUMENT")]
    pub arguments: Vec<String>,
}

/// What the inputs hold.
#[derive(Default)]
struct Contents {
    ir: Vec<InputFile>,
    ir_bytes: Vec<Vec<u8>>,
    objects: Vec<Object>,
    /// Members of archives, which are linked only if they define something that is missing.
    optional: Vec<Object>,
}

impl Lld {
    pub fn run(self) -> Result<(), Failure> {
        let line = LinkLine::parse(&self.arguments)?;
        if is_for_gpu(&line) { link(line) } else { self.hand_on() }
    }

    /// Runs `SWELL_HOST_LINKER`, or the first `ld.lld` on the path that is not swell.
    fn hand_on(&self) -> Result<(), Failure> {
        let myself = std::env::current_exe().and_then(|path| path.canonicalize()).ok();
        let folders: Vec<_> = std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect();
        let names =
            ["ld.lld".into()].into_iter().chain((15..=30).rev().map(|version| format!("ld.lld-{version}")));
        let mut found = names.flat_map(|name| folders.iter().map(move |folder| folder.join(&name)));
        let real = || {
            found.find(|path| path.canonicalize().is_ok_and(|real| Some(real) != myself)).map(OsString::from)
        };
        let missing = || {
            "this link is not for the GPU, and no other ld.lld is on the path; set SWELL_HOST_LINKER"
                .to_string()
        };
        let linker = std::env::var_os("SWELL_HOST_LINKER").or_else(real).ok_or_else(missing)?;
        let arguments = if self.arguments[0] == "-flavor" {
            self.arguments.get(2..).unwrap_or_default()
        } else {
            &self.arguments
        };
        run_tool(Command::new(linker).args(arguments))
    }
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

pub(super) fn link(mut line: LinkLine) -> Result<(), Failure> {
    if let Some(problem) = line.problem {
        return Err(Failure { status: 2, text: format!("error: {problem}") });
    }
    let mut contents = Contents::default();
    line.inputs.iter().try_for_each(|input| contents.add(input))?;
    if !contents.ir.is_empty() {
        let alone = contents.objects.is_empty() && contents.optional.is_empty() && !line.relocatable;
        line.options.emit = if alone { Emit::Hsaco } else { Emit::Object };
        let build = compile_files(
            &contents.ir,
            std::mem::take(&mut contents.ir_bytes),
            line.options,
            daemon().as_deref(),
        )?;
        build.diagnostics.iter().for_each(say);
        if alone {
            return Ok(write_output(&line.output, &build.output)?);
        }
        contents.objects.push(Object::from_relocatable(&build.output)?);
    }
    let object = contents.merge()?;
    Ok(write_output(
        &line.output,
        &if line.relocatable { object.to_relocatable() } else { object.to_shared()? },
    )?)
}

impl Contents {
    fn add(&mut self, input: &LinkInput) -> Result<(), String> {
        let mut file = InputFile { path: input.path.clone(), is_library: false };
        let bytes = file.read()?;
        let read = |bytes: &[u8]| {
            Object::from_relocatable(bytes).map_err(|error| format!("{}: {error}", input.path.display()))
        };
        if CodeObject::is_elf(&bytes) {
            self.objects.push(read(&bytes)?);
            return Ok(());
        }
        if let Ok(archive) = ArchiveFile::parse(&*bytes) {
            let members: Result<Vec<&[u8]>, _> =
                archive.members().map(|member| member?.data(&*bytes)).collect();
            let members = members.map_err(|error| format!("{}: {error}", file.name()))?;
            if members.iter().any(|member| CodeObject::is_elf(member)) {
                let objects = members.into_iter().map(read).collect::<Result<Vec<_>, _>>()?;
                if input.whole { &mut self.objects } else { &mut self.optional }.extend(objects);
                return Ok(());
            }
            file.is_library = !input.whole;
        }
        self.ir.push(file);
        self.ir_bytes.push(bytes);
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
