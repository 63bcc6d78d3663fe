//! LLVM's bitstream container: blocks, abbreviations and records.
//!
//! A block can be skipped and entered later from any thread, and no count in the input is trusted
//! further than the bits that are left.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::codes::{CHAR6, block};
use super::damaged;
use crate::Result;

#[derive(Clone, Copy)]
enum Encoding {
    Literal(u64),
    Fixed(u32),
    Vbr(u32),
    Array,
    Char6,
    Blob,
}

type Abbreviation = Arc<[Encoding]>;

/// The abbreviations that each kind of block starts with.
#[derive(Default)]
pub(super) struct BlockInfo(FxHashMap<u64, Vec<Abbreviation>>);

/// A block that has not been entered.
#[derive(Clone)]
pub(super) struct BlockSpan {
    pub(super) id: u64,
    width: u32,
    pub(super) bytes: Range<usize>,
}

pub(super) enum Entry {
    /// With its code. The operands are in [`Stream::operands`].
    Record(u64),
    Block(BlockSpan),
}

/// Reads the entries of one block.
pub(super) struct Stream<'a> {
    bytes: &'a [u8],
    /// In bits, as is `end`.
    position: usize,
    end: usize,
    width: u32,
    abbreviations: Vec<Abbreviation>,
    /// How many more operands there may be. Literals take no bits, so this bounds the work.
    budget: usize,
    pub(super) operands: Vec<u64>,
    pub(super) blob: Range<usize>,
    /// The bit at which the last entry started.
    pub(super) entry_start: usize,
}

/// What it takes to decode any record of a block that has been read to its end.
#[derive(Default)]
pub(super) struct Replay {
    width: u32,
    abbreviations: Vec<Abbreviation>,
}

impl Replay {
    /// The operands of the record that starts at this bit.
    pub(super) fn operands(&self, bytes: &[u8], position: usize) -> Vec<u64> {
        let mut stream = Stream { position, ..Stream::over(bytes, 0..bytes.len()) };
        let read = match (stream.fixed(self.width) as usize).checked_sub(4) {
            Some(id) => stream.abbreviated_record(&self.abbreviations[id]),
            None => stream.plain_record(),
        };
        read.expect("the record has been read before");
        stream.operands
    }
}

impl<'a> Stream<'a> {
    /// Over bytes that are outside any block.
    pub(super) fn over(bytes: &'a [u8], range: Range<usize>) -> Stream<'a> {
        let (position, end) = (range.start * 8, range.end * 8);
        let budget = end.saturating_sub(position) + 64;
        Stream {
            bytes,
            position,
            end,
            width: 2,
            abbreviations: Vec::new(),
            budget,
            operands: Vec::new(),
            blob: 0..0,
            entry_start: position,
        }
    }

    pub(super) fn enter(bytes: &'a [u8], span: &BlockSpan, info: &BlockInfo) -> Stream<'a> {
        let abbreviations = info.0.get(&span.id).cloned().unwrap_or_default();
        Stream { width: span.width, abbreviations, ..Stream::over(bytes, span.bytes.clone()) }
    }

    pub(super) fn into_replay(self) -> Replay {
        Replay { width: self.width, abbreviations: self.abbreviations }
    }

    pub(super) fn bits_left(&self) -> usize {
        self.end.saturating_sub(self.position)
    }

    /// Up to 32 bits. Past the end they are zeros, and [`Stream::check`] fails.
    #[inline]
    fn fixed(&mut self, width: u32) -> u64 {
        let rest = self.bytes.get(self.position / 8..).unwrap_or_default();
        let word = match rest.first_chunk() {
            Some(&word) => u64::from_le_bytes(word),
            None => rest.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)),
        };
        let value = word >> (self.position % 8) & ((1 << width) - 1);
        self.position += width as usize;
        value
    }

    #[inline]
    pub(super) fn vbr(&mut self, width: u32) -> u64 {
        let more = 1 << (width - 1);
        let (mut value, mut shift) = (0, 0);
        loop {
            let chunk = self.fixed(width);
            value |= (chunk & (more - 1)) << shift;
            shift += width - 1;
            if chunk & more == 0 || shift >= 64 {
                return value;
            }
        }
    }

    fn check(&self) -> Result<()> {
        if self.position > self.end { Err(damaged("it ends too early")) } else { Ok(()) }
    }

    /// A number of things that each take at least one bit.
    fn count(&mut self, width: u32) -> Result<usize> {
        let count = self.vbr(width);
        if count > self.bits_left() as u64 {
            Err(damaged("a count is larger than its block"))
        } else {
            Ok(count as usize)
        }
    }

    /// `length` bytes from the next word on.
    fn aligned_bytes(&mut self, length: usize) -> Result<Range<usize>> {
        let start = self.position.next_multiple_of(32) / 8;
        self.position = (start + length).next_multiple_of(4) * 8;
        self.check().map(|()| start..start + length)
    }

    /// `None` at the end of the block.
    pub(super) fn next(&mut self) -> Result<Option<Entry>> {
        loop {
            if let Some(entry) = self.next_or_abbreviation()? {
                return Ok(entry);
            }
        }
    }

    /// The next record's code, skipping blocks.
    pub(super) fn next_record(&mut self) -> Result<Option<u64>> {
        loop {
            match self.next()? {
                Some(Entry::Block(_)) => {}
                Some(Entry::Record(code)) => return Ok(Some(code)),
                None => return Ok(None),
            }
        }
    }

    /// `None` if it was the definition of an abbreviation.
    #[inline]
    fn next_or_abbreviation(&mut self) -> Result<Option<Option<Entry>>> {
        self.operands.clear();
        self.entry_start = self.position;
        let entry = match self.fixed(self.width) {
            0 => None,
            1 => {
                let (id, width) = (self.vbr(8), self.vbr(4));
                if !(2..=32).contains(&width) {
                    return Err(damaged("a block has an impossible width"));
                }
                self.aligned_bytes(0)?;
                let words = self.fixed(32) as usize;
                Some(Entry::Block(BlockSpan {
                    id,
                    width: width as u32,
                    bytes: self.aligned_bytes(words * 4)?,
                }))
            }
            2 => return self.define_abbreviation().map(|()| None),
            3 => Some(Entry::Record(self.plain_record()?)),
            id => {
                let abbreviations = std::mem::take(&mut self.abbreviations);
                let encodings = abbreviations
                    .get(id as usize - 4)
                    .filter(|encodings| !encodings.is_empty())
                    .ok_or_else(|| damaged("an abbreviation is not defined, or is invalid"))?;
                let code = self.abbreviated_record(encodings)?;
                self.abbreviations = abbreviations;
                Some(Entry::Record(code))
            }
        };
        self.check().map(|()| Some(entry))
    }

    fn define_abbreviation(&mut self) -> Result<()> {
        let invalid = || damaged("an abbreviation is invalid");
        let mut encodings = Vec::new();
        for _ in 0..self.count(5)? {
            let kind = if self.fixed(1) == 1 { 0 } else { self.fixed(3) + 1 };
            encodings.push(match (kind, if matches!(kind, 2 | 3) { self.vbr(5) } else { 0 }) {
                (0, _) => Encoding::Literal(self.vbr(8)),
                (2 | 3, 0) => Encoding::Literal(0),
                (2, width @ ..=32) => Encoding::Fixed(width as u32),
                (3, width @ 2..=32) => Encoding::Vbr(width as u32),
                (4, _) => Encoding::Array,
                (5, _) => Encoding::Char6,
                (6, _) => Encoding::Blob,
                _ => return Err(invalid()),
            });
        }
        let scalars = match &encodings[..] {
            [scalars @ .., Encoding::Array, Encoding::Array | Encoding::Blob] => &encodings[..=scalars.len()],
            [scalars @ .., Encoding::Array, _] | [scalars @ .., Encoding::Blob] | scalars => scalars,
        };
        // Zig defines abbreviations that no record could have. As in LLVM, only using one is an error.
        if scalars.is_empty()
            || scalars.iter().any(|encoding| matches!(encoding, Encoding::Array | Encoding::Blob))
        {
            encodings.clear();
        }
        self.abbreviations.push(encodings.into());
        self.check()
    }

    #[inline]
    fn scalar(&mut self, encoding: Encoding) -> u64 {
        match encoding {
            Encoding::Literal(value) => value,
            Encoding::Fixed(width) => self.fixed(width),
            Encoding::Vbr(width) => self.vbr(width),
            _ => CHAR6[self.fixed(6) as usize].into(),
        }
    }

    #[inline]
    fn plain_record(&mut self) -> Result<u64> {
        let code = self.vbr(6);
        for _ in 0..self.count(6)? {
            let operand = self.vbr(6);
            self.operands.push(operand);
        }
        Ok(code)
    }

    fn abbreviated_record(&mut self, encodings: &[Encoding]) -> Result<u64> {
        let code = self.scalar(encodings[0]);
        for (index, &encoding) in encodings.iter().enumerate().skip(1) {
            match encoding {
                Encoding::Array => {
                    for _ in 0..self.count(6)? {
                        let element = self.scalar(encodings[index + 1]);
                        self.operands.push(element);
                    }
                    break;
                }
                Encoding::Blob => self.blob = self.count(6).and_then(|length| self.aligned_bytes(length))?,
                _ => {
                    let operand = self.scalar(encoding);
                    self.operands.push(operand);
                }
            }
        }
        self.budget = self
            .budget
            .checked_sub(self.operands.len())
            .ok_or_else(|| damaged("a block has more operands than bits"))?;
        Ok(code)
    }
}

impl BlockInfo {
    pub(super) fn read(bytes: &[u8], span: &BlockSpan) -> Result<BlockInfo> {
        const MAX_ABBREVIATIONS: usize = 256;
        let mut info = BlockInfo::default();
        let mut stream = Stream::enter(bytes, span, &info);
        let mut subject = block::INFO;
        loop {
            match stream.next_or_abbreviation()? {
                None => {
                    let list = info.0.entry(subject).or_default();
                    list.append(&mut stream.abbreviations);
                    if list.len() > MAX_ABBREVIATIONS {
                        return Err(damaged("a block has too many abbreviations"));
                    }
                }
                Some(Some(Entry::Record(1))) => subject = stream.operands.first().copied().unwrap_or(subject),
                Some(Some(_)) => {}
                Some(None) => return Ok(info),
            }
        }
    }
}

/// Takes a record's operands from the front.
#[derive(Clone, Copy)]
pub(super) struct Fields<'a>(pub(super) &'a [u64]);

impl<'a> Fields<'a> {
    #[inline]
    pub(super) fn next(&mut self) -> Result<u64> {
        self.optional().ok_or_else(|| damaged("a record is too short"))
    }

    #[inline]
    pub(super) fn optional(&mut self) -> Option<u64> {
        self.0.split_off_first().copied()
    }

    pub(super) fn take(&mut self, count: u64) -> Result<&'a [u64]> {
        self.0.split_off(..count as usize).ok_or_else(|| damaged("a record is too short"))
    }

    /// Exactly `N` fields, of which the missing ones are 0.
    pub(super) fn padded<const N: usize>(self) -> [u64; N] {
        std::array::from_fn(|index| self.0.get(index).copied().unwrap_or(0))
    }
}

/// Operands that are each one byte of a string.
pub(super) fn text_of(operands: &[u64]) -> String {
    String::from_utf8_lossy(&operands.iter().map(|&byte| byte as u8).collect::<Vec<_>>()).into_owned()
}
