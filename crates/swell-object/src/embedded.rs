//! Finds device code wherever clang and the linker put it: in bundles, in the sections of a host's object,
//! executable or shared library, and in the members of an archive.

use object::read::archive::ArchiveFile;
use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection, archive, elf};

use crate::bundle::{self, Fields};
use crate::{Bundle, BundleError, CodeObject};

/// Starts an image of clang's new offload driver (`llvm/Object/OffloadBinary.h`).
const IMAGE_MAGIC: &[u8] = b"\x10\xff\x10\xad";
/// Sections that hold bundles or images one after the other, with zeros between them.
const SECTIONS: [&[u8]; 2] = [b".hip_fatbin", b".llvm.offloading"];

/// A code object, a relocatable object for a GPU, or what is yet to be compiled for one, such as bitcode.
#[derive(Clone, Copy, Debug)]
pub struct DeviceCode<'a> {
    /// The member of an archive that holds it.
    pub member: Option<&'a str>,
    pub bytes: &'a [u8],
}

impl DeviceCode<'_> {
    /// `e_flags`, which name the GPU. `None` unless this is an ELF file for an AMD GPU.
    pub fn elf_flags(&self) -> Option<u32> {
        let (header, _) = object::pod::from_bytes::<elf::FileHeader64<LittleEndian>>(self.bytes).ok()?;
        let is_ours = CodeObject::is_elf(self.bytes) && header.e_machine.get(LittleEndian) == elf::EM_AMDGPU;
        is_ours.then(|| header.e_flags.get(LittleEndian).0)
    }

    /// What made it, as the `.comment` section says. The linker counts only if nothing else left its name.
    pub fn compiler(&self) -> Option<String> {
        let file = ElfFile64::<LittleEndian>::parse(self.bytes).ok()?;
        let comment = String::from_utf8_lossy(file.section_by_name(".comment")?.data().ok()?);
        let mut names: Vec<&str> = comment.split('\0').filter(|name| !name.is_empty()).collect();
        if names.iter().any(|name| !name.starts_with("Linker: ")) {
            names.retain(|name| !name.starts_with("Linker: "));
        }
        (!names.is_empty()).then(|| names.join("; "))
    }
}

type Visit<'a> = dyn FnMut(DeviceCode) -> Result<(), String> + 'a;

/// Whether these bytes are of a kind that [`find_device_code`] looks into. An archive of IR is not.
pub fn may_hold_device_code(bytes: &[u8]) -> bool {
    let Ok(archive) = ArchiveFile::parse(bytes) else { return is_binary(bytes) };
    archive.members().flatten().any(|member| member.data(bytes).is_ok_and(is_binary))
}

/// Visits all device code in a file, in order. A large library unpacks to gigabytes, so each bundle is freed
/// before the next is read.
pub fn find_device_code(bytes: &[u8], visit: &mut Visit) -> Result<(), String> {
    if !bytes.starts_with(&archive::MAGIC) {
        return search_file(DeviceCode { member: None, bytes }, visit);
    }
    let damaged = |error| format!("the archive is damaged: {error}");
    for member in ArchiveFile::parse(bytes).map_err(damaged)?.members() {
        let member = member.map_err(damaged)?;
        let name = String::from_utf8_lossy(member.name());
        let file = DeviceCode { member: Some(&name), bytes: member.data(bytes).map_err(damaged)? };
        search_file(file, visit).map_err(|message| format!("{name}: {message}"))?;
    }
    Ok(())
}

fn is_binary(bytes: &[u8]) -> bool {
    CodeObject::is_elf(bytes) || Bundle::is_at_start_of(bytes) || bytes.starts_with(IMAGE_MAGIC)
}

fn search_file(file: DeviceCode, visit: &mut Visit) -> Result<(), String> {
    if file.elf_flags().is_some() {
        return visit(file);
    }
    if !CodeObject::is_elf(file.bytes) {
        return if is_binary(file.bytes) { search_sequence(file, visit) } else { Ok(()) };
    }
    let damaged = |error| format!("malformed ELF file: {error}");
    for section in ElfFile64::<LittleEndian>::parse(file.bytes).map_err(damaged)?.sections() {
        let name = section.name_bytes().map_err(damaged)?;
        if SECTIONS.contains(&name) {
            search_sequence(DeviceCode { bytes: section.data().map_err(damaged)?, ..file }, visit)?;
        } else if name.strip_prefix(bundle::MAGIC).is_some_and(|id| !id.starts_with(b"host")) {
            // `-fgpu-rdc` gives each entry of an object's bundle a section of its own.
            visit(DeviceCode { bytes: section.data().map_err(damaged)?, ..file })?;
        }
    }
    Ok(())
}

fn search_sequence(sequence: DeviceCode, visit: &mut Visit) -> Result<(), String> {
    let mut rest = sequence.bytes;
    while let Some(start) = rest.iter().position(|&byte| byte != 0) {
        rest = &rest[start..];
        let size_bytes = if rest.starts_with(IMAGE_MAGIC) {
            let (bytes, size_bytes) = read_image(rest).map_err(|_| "the offload image is damaged")?;
            visit(DeviceCode { bytes, ..sequence })?;
            size_bytes
        } else {
            let bundle = Bundle::read(rest).map_err(|error| error.to_string())?;
            for (_, bytes) in bundle.entries().filter(|(id, _)| !id.starts_with("host")) {
                visit(DeviceCode { bytes, ..sequence })?;
            }
            bundle.size_bytes
        };
        rest = &rest[size_bytes..];
    }
    Ok(())
}

/// The content of the image at the start of `bytes`, and where the image ends.
fn read_image(bytes: &[u8]) -> Result<(&[u8], usize), BundleError> {
    let mut header = Fields { bytes, offset: IMAGE_MAGIC.len() };
    let (version, size_bytes, entry) = (header.number(4)?, header.number(8)?, header.number(8)?);
    if version != 1 || size_bytes < header.offset {
        return Err(BundleError::Damaged);
    }
    let bytes = Fields { bytes, offset: 0 }.take(size_bytes)?;
    let mut entry = Fields { bytes, offset: entry };
    let _kinds_flags_and_strings = entry.take(24)?;
    let (offset, size) = (entry.number(8)?, entry.number(8)?);
    Ok((Fields { bytes, offset }.take(size)?, size_bytes))
}
