//! What a program loads as a module: a code object, or a bundle of them for several GPUs.

use std::sync::{LazyLock, Mutex, PoisonError};

use rustc_hash::FxHashMap;
use swell_isa::{Feature, Setting, Target};
use swell_object::{Bundle, BundleError, CodeObject};

use crate::client::{Client, u32_at, u64_at};
use crate::error::{Code, Result};

const ELF_HEADER_BYTES: usize = 64;
const ELF_FLAGS_OFFSET: usize = 48;
const SECTION_HEADER_BYTES: u64 = 64;
const SHT_NOBITS: u32 = 8;

/// The code objects, each with the GPU that it is for, if we know that one.
pub(crate) struct Image(Vec<(Option<Target>, Vec<u8>)>);

/// Reads the image at `address`. Only its contents tell its size.
pub(crate) fn read(client: &Client, address: u64) -> Result<Image> {
    let mut bytes = client.read(address, 4)?;
    if CodeObject::is_elf(&bytes) {
        return Image::new(client.read(address, elf_size(client, address)?)?);
    }
    loop {
        match Bundle::read(&bytes) {
            Err(BundleError::Truncated { needed_bytes }) => {
                let more = client.read(address + bytes.len() as u64, (needed_bytes - bytes.len()) as u64)?;
                bytes.extend(more);
            }
            bundle => return Image::of_bundle(bundle),
        }
    }
}

fn elf_size(client: &Client, address: u64) -> Result<u64> {
    let header = client.read(address, ELF_HEADER_BYTES as u64)?;
    let (start, size) = (u64_at(&header, 40), u64::from(u32_at(&header, 60) & 0xffff) * SECTION_HEADER_BYTES);
    let table = client.read(address.wrapping_add(start), size)?;
    let sections = table.chunks(SECTION_HEADER_BYTES as usize).filter(|it| u32_at(it, 4) != SHT_NOBITS);
    Ok(sections.map(|it| u64_at(it, 24).saturating_add(u64_at(it, 32))).fold(start + size, u64::max))
}

impl Image {
    pub fn new(bytes: Vec<u8>) -> Result<Image> {
        if CodeObject::is_elf(&bytes) {
            return Ok(Image(vec![(target_of(&bytes), bytes)]));
        }
        Image::of_bundle(Bundle::read(&bytes))
    }

    fn of_bundle(bundle: std::result::Result<Bundle, BundleError>) -> Result<Image> {
        let bundle = bundle.map_err(|error| Code::InvalidImage.because(error))?;
        Ok(Image(bundle.entries().map(|(_, code)| (target_of(code), code.to_vec())).collect()))
    }

    pub fn first_gpu(&self) -> Option<Target> {
        let code = self.0.iter().find_map(|(target, _)| *target)?;
        if code.is_generic() {
            Target::all().find(|gpu| !gpu.is_generic() && runs_on(&code, gpu))
        } else {
            Some(code)
        }
    }

    /// Code for the GPU itself goes before code for its family.
    pub fn code_for(&self, gpu: &Target) -> Result<&'static CodeObject<'static>> {
        let fitting = self.0.iter().filter(|(code, _)| code.is_some_and(|code| runs_on(&code, gpu)));
        let Some((_, bytes)) = fitting.min_by_key(|(code, _)| code.map(|code| code.is_generic())) else {
            let name =
                |(code, _): &(Option<Target>, _)| code.map_or("an unknown GPU".into(), |it| it.to_string());
            let names = Vec::from_iter(self.0.iter().map(name)).join(", ");
            let reason =
                format_args!("the code is for {names}, and the emulated GPU is {gpu}; --mcpu chooses it");
            return Err(Code::NoBinaryForGpu.because(reason));
        };
        intern(bytes).map_err(|reason| Code::InvalidImage.because(reason))
    }
}

fn target_of(code: &[u8]) -> Option<Target> {
    let is_whole = CodeObject::is_elf(code) && code.len() >= ELF_HEADER_BYTES;
    is_whole.then(|| Target::from_elf_flags(u32_at(code, ELF_FLAGS_OFFSET)))?
}

fn runs_on(code: &Target, gpu: &Target) -> bool {
    let is_same_chip = match code.name().strip_suffix("-generic") {
        None => code.name() == gpu.name(),
        Some("gfx9") => gpu.name().starts_with("gfx9") && !gpu.has(Feature::Agprs),
        Some("gfx9-4") => matches!(gpu.name(), "gfx942" | "gfx950"),
        Some(family) => gpu.name().starts_with(&family.replace('-', "")),
    };
    let clash = |modes| matches!(modes, (Setting::On, Setting::Off) | (Setting::Off, Setting::On));
    is_same_chip && !clash((code.xnack(), gpu.xnack())) && !clash((code.sramecc(), gpu.sramecc()))
}

/// Kernels borrow their code object, so each distinct one is kept for good, and shared between processes.
fn intern(bytes: &[u8]) -> std::result::Result<&'static CodeObject<'static>, String> {
    static OBJECTS: LazyLock<Mutex<FxHashMap<&[u8], &CodeObject>>> = LazyLock::new(Mutex::default);
    let mut objects = OBJECTS.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(object) = objects.get(bytes) {
        return Ok(object);
    }
    let bytes = &*bytes.to_vec().leak();
    let object = Box::leak(Box::new(CodeObject::read(bytes)?));
    objects.insert(bytes, object);
    Ok(object)
}

#[test]
fn generic_code_runs_on_its_family_alone() {
    let runs = |code, gpu| runs_on(&Target::from_name(code).unwrap(), &Target::from_name(gpu).unwrap());
    assert!(runs("gfx11-generic", "gfx1151") && runs("gfx9-4-generic", "gfx950"));
    assert!(!runs("gfx10-1-generic", "gfx1030") && !runs("gfx9-4-generic", "gfx90a"));
    assert!(runs("gfx942:xnack+", "gfx942") && !runs("gfx942:xnack+", "gfx942:xnack-"));
}
