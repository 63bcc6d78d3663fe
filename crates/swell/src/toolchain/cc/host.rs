//! Compiles the host's code apart from the device code that it embeds.
//!
//! The host gets a placeholder for the device code, so it need not wait for the GPUs, and its object can be kept for
//! as long as its IR stays the same. The placeholder has a section to itself, whose content is replaced at the end.

use std::io::{Seek, Write};
use std::path::Path;

use object::LittleEndian;
use object::elf::{FileHeader64, SectionHeader64};
use object::read::elf::{FileHeader, SectionHeader};
use swell_cache::Kind;
use swell_server::{protect_input, write_output};

use super::Context;
use crate::Failure;
use crate::front_end::flags::EMBED;
use crate::front_end::{self, flags};
use crate::remote::{self, Job, Printed};
use crate::toolchain::step::Step;
use crate::toolchain::{Said, run_tool};

const PLACEHOLDER: &[u8] = b"swell puts the device code here.";

pub struct HostObject {
    said: Said,
    bytes: Vec<u8>,
}

impl HostObject {
    /// `None` if the step has to run as it is.
    pub fn compile(step: &Step, ctx: &Context) -> Option<HostObject> {
        let is_elf = step.texts("-triple").any(|triple| triple.contains("-linux"));
        if step.is_for_gpu() || !step.has("-emit-obj") || !is_elf || !flags::is_plain(step) {
            return None;
        }
        let mut placeholder = tempfile::NamedTempFile::new_in(ctx.folder).ok()?;
        placeholder.write_all(PLACEHOLDER).ok()?;
        let embed = step.has(EMBED).then(|| [Path::new(EMBED), placeholder.path()]);
        let bare = step.without(&[EMBED], &[]);
        let parsed =
            front_end::parse(&bare.with(embed.into_iter().flatten()), ctx.cache, remote::if_asked()).ok()?;
        parsed.headers().for_each(|header| protect_input(header));
        let bytes = if parsed.said.status == 0 { generate(&bare, &parsed.bitcode, ctx)? } else { Vec::new() };
        Some(HostObject { said: parsed.said, bytes })
    }

    /// The device code must be ready.
    pub fn finish(mut self, step: &Step) -> Result<(), Failure> {
        if let Some(path) = step.values(EMBED).last().filter(|_| self.said.status == 0) {
            let code =
                std::fs::read(path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
            if embed(&mut self.bytes, &code).is_none() {
                return run_tool(&mut step.command());
            }
        }
        self.said.deliver()?;
        Ok(write_output(step.output(), &self.bytes)?)
    }
}

/// `None` if LLVM has anything to say, because without the source it cannot say where.
fn generate(step: &Step, bitcode: &[u8], ctx: &Context) -> Option<Vec<u8>> {
    let mut step = flags::without_rule(step).without(&["-x", "-o"], &[]);
    step.0.pop();
    step.0.extend(["-o", "-", "-x", "ir", "-"].map(Into::into));
    let key = swell_cache::key(&(flags::key(&step)?, swell_cache::digest(bitcode)));
    if let Some(object) = ctx.cache.and_then(|cache| cache.get(Kind::HostCode, &key)) {
        return Some(object);
    }
    let here = || {
        let mut input = tempfile::tempfile().ok()?;
        input.write_all(bitcode).and_then(|()| input.rewind()).ok()?;
        let output = step.command().stdin(input).output().ok().filter(|it| it.status.success())?;
        Some(Printed { output: output.stdout, messages: output.stderr })
    };
    let printed = match remote::if_asked() {
        Some(client) => client.run(&Job::clang(&step, None)?, vec![bitcode.into()], here),
        None => here(),
    };
    let object = printed.filter(|it| it.messages.is_empty())?.output;
    ctx.cache.inspect(|cache| cache.put(Kind::HostCode, &key, object.clone()));
    Some(object)
}

/// Puts `code` at the end of the file, and makes it the placeholder's section.
fn embed(object: &mut Vec<u8>, code: &[u8]) -> Option<()> {
    let header = FileHeader64::<LittleEndian>::parse(&object[..]).ok()?;
    let endian = header.endian().ok()?;
    let sections = header.sections(endian, &object[..]).ok()?;
    let Some((index, section)) = sections.section_by_name(endian, b".hip_fatbin") else {
        // A file without kernels or device variables embeds nothing.
        return memchr::memmem::find(object, PLACEHOLDER).is_none().then_some(());
    };
    if section.data(endian, &object[..]).ok()? != PLACEHOLDER {
        return None;
    }
    let place = header.e_shoff(endian) as usize + index.0 * size_of::<SectionHeader64<LittleEndian>>();
    let start = object.len().next_multiple_of(section.sh_addralign(endian).max(1) as usize);
    let (section, _) =
        object::pod::from_bytes_mut::<SectionHeader64<LittleEndian>>(&mut object[place..]).ok()?;
    section.sh_offset.set(endian, start as u64);
    section.sh_size.set(endian, code.len() as u64);
    object.resize(start, 0);
    object.extend_from_slice(code);
    Some(())
}
