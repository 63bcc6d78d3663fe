//! Blocks and records as a bitstream. Only blobs get an abbreviation, as they need one.

/// The width of the code before each entry.
const WIDTH: u32 = 3;

pub(super) struct Block {
    id: u64,
    entries: Vec<Entry>,
}

enum Entry {
    Record(u64, Vec<u64>),
    Blob(u64, Vec<u64>, Vec<u8>),
    Block(Block),
}

impl Block {
    pub(super) fn new(id: u64) -> Block {
        Block { id, entries: Vec::new() }
    }

    pub(super) fn record(&mut self, code: u64, operands: impl IntoIterator<Item = u64>) {
        self.entries.push(Entry::Record(code, operands.into_iter().collect()));
    }

    /// A block can have only one.
    pub(super) fn blob(&mut self, code: u64, operands: &[u64], bytes: Vec<u8>) {
        self.entries.push(Entry::Blob(code, operands.to_vec(), bytes));
    }

    /// An empty one is left out.
    pub(super) fn block(&mut self, block: Block) {
        if !block.entries.is_empty() {
            self.entries.push(Entry::Block(block));
        }
    }

    pub(super) fn append(&mut self, other: Block) {
        self.entries.extend(other.entries);
    }
}

#[derive(Default)]
pub(super) struct Bits {
    pub(super) bytes: Vec<u8>,
    /// How many bits of the last byte are free.
    free: u32,
}

impl Bits {
    fn fixed(&mut self, mut value: u64, mut width: u32) {
        while width != 0 {
            if self.free == 0 {
                self.bytes.push(0);
                self.free = 8;
            }
            let taken = width.min(self.free);
            *self.bytes.last_mut().expect("a byte was added") |=
                ((value & ((1 << taken) - 1)) << (8 - self.free)) as u8;
            (value, width, self.free) = (value >> taken, width - taken, self.free - taken);
        }
    }

    pub(super) fn vbr(&mut self, mut value: u64, width: u32) {
        let more = 1 << (width - 1);
        while value >= more {
            self.fixed((value % more) | more, width);
            value /= more;
        }
        self.fixed(value, width);
    }

    pub(super) fn align(&mut self) {
        self.bytes.resize(self.bytes.len().next_multiple_of(4), 0);
        self.free = 0;
    }

    /// `outer_width` is that of the codes around the block.
    pub(super) fn block(&mut self, block: &Block, outer_width: u32) {
        self.fixed(1, outer_width);
        self.vbr(block.id, 8);
        self.vbr(WIDTH.into(), 4);
        self.align();
        self.fixed(0, 32);
        let start = self.bytes.len();
        for entry in &block.entries {
            match entry {
                Entry::Block(inner) => self.block(inner, WIDTH),
                Entry::Blob(code, operands, bytes) => self.blob(*code, operands, bytes),
                Entry::Record(code, operands) => {
                    self.fixed(3, WIDTH);
                    for &value in [*code, operands.len() as u64].iter().chain(operands) {
                        self.vbr(value, 6);
                    }
                }
            }
        }
        self.fixed(0, WIDTH);
        self.align();
        let words = ((self.bytes.len() - start) / 4) as u32;
        self.bytes[start - 4..start].copy_from_slice(&words.to_le_bytes());
    }

    /// Defines an abbreviation of literals and a blob, and uses it.
    fn blob(&mut self, code: u64, operands: &[u64], bytes: &[u8]) {
        const BLOB_OPERAND: u64 = 5 << 1;
        self.fixed(2, WIDTH);
        self.vbr(operands.len() as u64 + 2, 5);
        for &literal in [code].iter().chain(operands) {
            self.fixed(1, 1);
            self.vbr(literal, 8);
        }
        self.fixed(BLOB_OPERAND, 4);
        self.fixed(4, WIDTH);
        self.vbr(bytes.len() as u64, 6);
        self.align();
        self.bytes.extend_from_slice(bytes);
        self.align();
    }
}

/// A string as operands.
pub(super) fn characters(text: &str) -> impl Iterator<Item = u64> {
    text.bytes().map(u64::from)
}

/// With the sign in the lowest bit.
pub(super) fn signed(value: i64) -> u64 {
    value.unsigned_abs() << 1 | u64::from(value < 0)
}
