//! clang's offload bundle, from which the HIP runtime picks the code object for its GPU.

use swell_isa::Target;

const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
/// The runtime loads code objects in place, so each starts a page.
const ALIGN_BYTES: usize = 4096;
/// The format requires an entry for the host, which is empty.
const HOST: &str = "host-x86_64-unknown-linux-gnu-";

pub fn offload_bundle(code_objects: &[(Target, Vec<u8>)]) -> Vec<u8> {
    let devices =
        code_objects.iter().map(|(target, bytes)| (format!("hipv4-amdgcn-amd-amdhsa--{target}"), &bytes[..]));
    let entries: Vec<(String, &[u8])> = [(HOST.into(), &[][..])].into_iter().chain(devices).collect();
    let mut header = [MAGIC, &(entries.len() as u64).to_le_bytes()].concat();
    let mut out = vec![0; header.len() + entries.iter().map(|(id, _)| 24 + id.len()).sum::<usize>()];
    for (id, bytes) in entries {
        out.resize(out.len().next_multiple_of(ALIGN_BYTES), 0);
        header.extend(
            [out.len(), bytes.len(), id.len()].into_iter().flat_map(|field| (field as u64).to_le_bytes()),
        );
        header.extend(id.bytes());
        out.extend_from_slice(bytes);
    }
    out[..header.len()].copy_from_slice(&header);
    out
}

/// An id and a content.
type Entry<'a> = (&'a str, &'a [u8]);

/// The entries that are not empty. `None` if this is no bundle.
pub fn read_offload_bundle(bytes: &[u8]) -> Option<Result<Vec<Entry<'_>>, String>> {
    fn number(rest: &mut &[u8]) -> Option<usize> {
        usize::try_from(u64::from_le_bytes(*rest.split_off(..8)?.first_chunk()?)).ok()
    }
    let mut rest = bytes.strip_prefix(MAGIC)?;
    let entries = number(&mut rest).and_then(|count| {
        let entry = |_| {
            let (offset, size, id_size) = (number(&mut rest)?, number(&mut rest)?, number(&mut rest)?);
            Some((str::from_utf8(rest.split_off(..id_size)?).ok()?, bytes.get(offset..)?.get(..size)?))
        };
        (0..count).map(entry).filter(|entry| entry.is_none_or(|(_, content)| !content.is_empty())).collect()
    });
    Some(entries.ok_or_else(|| "the offload bundle is damaged".into()))
}
