//! clang's offload bundle, from which the HIP runtime picks the code object for its GPU.
//!
//! A plain bundle is a table of ids, offsets and sizes, followed by the contents. A compressed one is a header
//! (`llvm/Object/OffloadBundle.h`) followed by a plain one as a zlib stream or a zstd frame.

use std::borrow::Cow;
use std::fmt;
use std::io::Read;
use std::ops::Range;

use miniz_oxide::inflate::stream::{InflateState, inflate};
use miniz_oxide::{DataFormat, MZFlush, MZStatus};
use ruzstd::decoding::StreamingDecoder;
use swell_isa::Target;

pub(crate) const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const COMPRESSED_MAGIC: &[u8] = b"CCOB";
const MAX_UNPACKED_BYTES: usize = 2 << 30;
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

/// A bundle, unpacked.
#[derive(Debug)]
pub struct Bundle<'a> {
    plain: Cow<'a, [u8]>,
    entries: Vec<(String, Range<usize>)>,
    /// How far into the bytes that were given it reaches.
    pub size_bytes: usize,
}

#[derive(Debug, PartialEq, Eq)]
pub enum BundleError {
    /// The bundle has at least this size. Who has only its address can ask again with that many bytes.
    Truncated {
        needed_bytes: usize,
    },
    Damaged,
    Version(usize),
    Method(usize),
    TooLarge {
        unpacked_bytes: usize,
    },
}

impl fmt::Display for BundleError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Truncated { .. } => write!(f, "the offload bundle is damaged: it ends too soon"),
            Self::Damaged => write!(f, "the offload bundle is damaged"),
            Self::Version(it) => write!(f, "the compressed bundle has version {it}, and swell reads 1 to 3"),
            Self::Method(it) => {
                write!(f, "the bundle is compressed by method {it}, and swell reads zlib and zstd")
            }
            Self::TooLarge { unpacked_bytes } => {
                write!(f, "the bundle unpacks to {unpacked_bytes} bytes, and the limit is 2 GiB")
            }
        }
    }
}

impl<'a> Bundle<'a> {
    pub fn is_at_start_of(bytes: &[u8]) -> bool {
        bytes.starts_with(MAGIC) || bytes.starts_with(COMPRESSED_MAGIC)
    }

    /// Reads the bundle at the start of `bytes`, plain or compressed. Anything may follow it.
    pub fn read(bytes: &'a [u8]) -> Result<Bundle<'a>, BundleError> {
        if !bytes.starts_with(COMPRESSED_MAGIC) {
            let (entries, size_bytes) = read_table(bytes)?;
            return Ok(Bundle { plain: bytes.into(), entries, size_bytes });
        }
        let (plain, size_bytes) = unpack(bytes)?;
        let (entries, _) = read_table(&plain).map_err(|_| BundleError::Damaged)?;
        Ok(Bundle { plain: plain.into(), entries, size_bytes })
    }

    /// The id, such as `hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-`, and the content of each entry that is not empty.
    pub fn entries(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.entries.iter().map(|(id, range)| (id.as_str(), &self.plain[range.clone()]))
    }
}

/// Reads little-endian fields in turn.
pub(crate) struct Fields<'a> {
    pub bytes: &'a [u8],
    pub offset: usize,
}

impl<'a> Fields<'a> {
    pub fn take(&mut self, count: usize) -> Result<&'a [u8], BundleError> {
        let end = self.offset.checked_add(count).ok_or(BundleError::Damaged)?;
        let field = self.bytes.get(self.offset..end).ok_or(BundleError::Truncated { needed_bytes: end })?;
        self.offset = end;
        Ok(field)
    }

    pub fn number(&mut self, size_bytes: usize) -> Result<usize, BundleError> {
        let mut wide = [0; 8];
        wide[..size_bytes].copy_from_slice(self.take(size_bytes)?);
        usize::try_from(u64::from_le_bytes(wide)).map_err(|_| BundleError::Damaged)
    }
}

type Table = Vec<(String, Range<usize>)>;

/// The entries of a plain bundle, and where it ends.
fn read_table(bytes: &[u8]) -> Result<(Table, usize), BundleError> {
    let mut fields = Fields { bytes, offset: 0 };
    if fields.take(MAGIC.len())? != MAGIC {
        return Err(BundleError::Damaged);
    }
    let (mut entries, mut end) = (Vec::new(), 0);
    for _ in 0..fields.number(8)? {
        let (offset, size, id_size) = (fields.number(8)?, fields.number(8)?, fields.number(8)?);
        let id = str::from_utf8(fields.take(id_size)?).map_err(|_| BundleError::Damaged)?;
        if size > 0 {
            let range = offset..offset.checked_add(size).ok_or(BundleError::Damaged)?;
            end = end.max(range.end);
            entries.push((id.into(), range));
        }
    }
    if end > bytes.len() {
        return Err(BundleError::Truncated { needed_bytes: end });
    }
    Ok((entries, end.max(fields.offset)))
}

/// The plain bundle in a compressed one, and where the compressed one ends.
fn unpack(bytes: &[u8]) -> Result<(Vec<u8>, usize), BundleError> {
    let mut fields = Fields { bytes, offset: COMPRESSED_MAGIC.len() };
    let (version, method) = (fields.number(2)?, fields.number(2)?);
    let (stated_bytes, unpacked_bytes) = match version {
        1 => (None, fields.number(4)?),
        2 => (Some(fields.number(4)?), fields.number(4)?),
        3 => (Some(fields.number(8)?), fields.number(8)?),
        _ => return Err(BundleError::Version(version)),
    };
    let _hash = fields.take(8)?;
    if unpacked_bytes > MAX_UNPACKED_BYTES {
        return Err(BundleError::TooLarge { unpacked_bytes });
    }
    let start = fields.offset;
    let packed = match stated_bytes {
        Some(size) => fields.take(size.checked_sub(start).ok_or(BundleError::Damaged)?)?,
        None => &bytes[start..],
    };
    let mut plain = vec![0; unpacked_bytes];
    let used_bytes = match method {
        0 => unpack_zlib(packed, &mut plain),
        1 => unpack_zstd(packed, &mut plain),
        _ => return Err(BundleError::Method(method)),
    };
    let used_bytes = used_bytes.ok_or(BundleError::Damaged)?;
    Ok((plain, stated_bytes.unwrap_or(start + used_bytes)))
}

/// Fills `plain` exactly, and says how much of `packed` that took.
fn unpack_zlib(packed: &[u8], plain: &mut [u8]) -> Option<usize> {
    let result = inflate(&mut InflateState::new_boxed(DataFormat::Zlib), packed, plain, MZFlush::Finish);
    let is_whole = result.status == Ok(MZStatus::StreamEnd) && result.bytes_written == plain.len();
    is_whole.then_some(result.bytes_consumed)
}

/// Fills `plain` exactly, and says how much of `packed` that took.
fn unpack_zstd(packed: &[u8], plain: &mut [u8]) -> Option<usize> {
    let mut decoder = StreamingDecoder::new_with_max_window_size(packed, MAX_UNPACKED_BYTES as u64).ok()?;
    decoder.read_exact(plain).ok()?;
    let is_whole = decoder.read(&mut [0]).ok()? == 0;
    is_whole.then(|| packed.len() - decoder.get_ref().len())
}
