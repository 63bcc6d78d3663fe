//! The choices that make up a launch: the first guesses, and small changes to those that got somewhere.

use fastrand::Rng;
use swell_emu::{Arg, Array, Element, Launch};
use swell_ir::{Type, low_mask};

use crate::data::Fill;
use crate::signature::{Param, Pointer, Signature, inner_address};

const FIRST_BUFFER_BYTES: usize = 16 << 10;
const MAX_BUFFER_BYTES: usize = 32 << 20;
/// A dynamic stack that outgrows the default is no fault of the code.
const STACK_BYTES: u32 = 128 << 10;

#[rustfmt::skip]
const BLOCKS: [[u32; 3]; 18] = [
    [64, 1, 1], [32, 1, 1], [128, 1, 1], [256, 1, 1], [32, 2, 1], [32, 4, 1], [32, 8, 1], [64, 4, 1],
    [8, 8, 1], [16, 16, 1], [4, 4, 4], [1, 64, 1], [37, 1, 1], [8, 1, 1], [2, 1, 1], [1, 1, 1],
    [512, 1, 1], [1024, 1, 1],
];
const GRIDS: [[u32; 3]; 8] =
    [[1, 1, 1], [1, 1, 1], [2, 1, 1], [2, 1, 1], [3, 1, 1], [1, 2, 1], [1, 1, 2], [2, 2, 2]];

#[derive(Clone)]
pub(crate) struct Candidate {
    block: [u32; 3],
    grid: [u32; 3],
    /// The bits of each of the signature's fields.
    fields: Vec<u64>,
    buffers: Vec<Contents>,
    seed: u64,
}

#[derive(Clone, Copy)]
struct Contents {
    fill: Fill,
    bytes: usize,
    is_null: bool,
}

impl Candidate {
    /// The `turn`th guess. Sizes and strides tend to fit each other when all integers are the same.
    pub fn guess(signature: &Signature, turn: usize, random: &mut Rng) -> Candidate {
        let same = [64, 256, 16, 1, 4, 0, 1024, 32, 2, 128, 8, 61].get(turn).copied();
        let usual = same.unwrap_or_else(|| 1 << random.u8(..11));
        let field = |ty: Type, random: &mut Rng| match Element::of_float(ty) {
            Some(element) => element.encode(Fill::Positive(element).number(random)).unwrap_or(0),
            None if ty.bits() <= 8 => random.u64(..2),
            None if same.is_some() || random.bool() => usual,
            None => [0, 1, 1, 2, 4, 16, 64, 256][random.usize(..8)],
        };
        let contents = |buffer: &crate::signature::Buffer| Contents {
            fill: match buffer.fill {
                Fill::Bits if turn % 3 == 2 => Fill::Below(4, [2, 16, 64][turn / 3 % 3]),
                fill => fill,
            },
            bytes: FIRST_BUFFER_BYTES.max(buffer.min_bytes),
            is_null: false,
        };
        let most = *signature.work_items.end();
        let mut candidate = Candidate {
            block: signature.required_block.unwrap_or([if most < 1024 { most } else { 64 }, 1, 1]),
            grid: [1; 3],
            fields: signature.fields.iter().map(|it| field(it.ty, random)).collect(),
            buffers: signature.buffers.iter().map(contents).collect(),
            seed: random.u64(..),
        };
        if turn % 2 == 1 {
            candidate.reshape(signature, random);
        }
        candidate
    }

    /// The same launch with other data.
    pub fn refilled(&self, random: &mut Rng) -> Candidate {
        let mut candidate = Candidate { seed: random.u64(..), ..self.clone() };
        for contents in &mut candidate.buffers {
            if random.u8(..3) == 0 {
                contents.fill = contents.fill.varied(random);
            }
        }
        candidate
    }

    /// The `turn`th way to give an integer a value that something is compared with, if there are so many.
    pub fn at_constant(&self, signature: &Signature, turn: usize) -> Option<Candidate> {
        let integers =
            Vec::from_iter((0..self.fields.len()).filter(|&index| signature.fields[index].ty.is_int()));
        let constant = *signature.constants.get(turn.checked_div(integers.len())?)?;
        let mut candidate = self.clone();
        candidate.fields[integers[turn % integers.len()]] = constant as u64;
        Some(candidate)
    }

    /// The same launch with no integer too large to shift by.
    pub fn with_small_integers(&self, signature: &Signature, random: &mut Rng) -> Candidate {
        let (mut candidate, small) = (self.clone(), [1, 2, 4, 8, 16][random.usize(..5)]);
        for (bits, field) in candidate.fields.iter_mut().zip(&signature.fields) {
            if field.ty.is_int() && *bits >= 32 {
                *bits = small;
            }
        }
        candidate
    }

    pub fn work_items(&self) -> u32 {
        self.block.iter().product()
    }

    pub fn changed(&self, signature: &Signature, random: &mut Rng) -> Candidate {
        let mut candidate = Candidate { seed: random.u64(..), ..self.clone() };
        for _ in 0..1 << random.u8(..3) {
            match random.u8(..12) {
                0..7 if !self.fields.is_empty() => candidate.change_fields(signature, random),
                0..9 if !self.buffers.is_empty() => {
                    let index = random.usize(..self.buffers.len());
                    let (contents, buffer) = (&mut candidate.buffers[index], &signature.buffers[index]);
                    contents.is_null = buffer.may_be_null && random.u8(..6) == 0;
                    contents.fill = buffer.fill.varied(random);
                }
                0..10 => candidate.reshape(signature, random),
                _ => {
                    let grid = GRIDS[random.usize(..GRIDS.len())];
                    candidate.grid = [0, 1, 2].map(|axis| grid[axis].min(signature.max_grid[axis].max(1)));
                }
            }
        }
        candidate
    }

    fn reshape(&mut self, signature: &Signature, random: &mut Rng) {
        let (most, lanes) = (*signature.work_items.end(), [32, 32, 64, 16][random.usize(..4)]);
        let block = match random.u8(..6) {
            0 | 1 if most < 1024 => [lanes, most / lanes, 1],
            2 => [32 * random.u32(1..=8), 1, 1],
            _ => BLOCKS[random.usize(..BLOCKS.len())],
        };
        if signature.required_block.is_none() && signature.work_items.contains(&block.iter().product()) {
            self.block = block;
        }
    }

    /// Sets one field, and at times some others of its type too.
    fn change_fields(&mut self, signature: &Signature, random: &mut Rng) {
        let index = random.usize(..self.fields.len());
        let (ty, old) = (signature.fields[index].ty, self.fields[index]);
        let value = match (Element::of_float(ty), random.u8(..16)) {
            (Some(element), 0..5) => element.encode(f64::from(random.i8(-1..3))).unwrap_or(0),
            (Some(element), _) => {
                element.encode(Fill::Floats(element).varied(random).number(random)).unwrap_or(0)
            }
            (None, 0..4) if !signature.constants.is_empty() => {
                let constant = signature.constants[random.usize(..signature.constants.len())];
                constant.wrapping_add(random.i64(-1..2)) as u64
            }
            (None, 0..6) => random.u64(..3),
            (None, 6..10) => 1 << random.u8(..13),
            (None, 10) => old.wrapping_add_signed(random.i64(-3..4)),
            (None, 11) => old.wrapping_mul(random.u64(2..5)),
            (None, 12 | 13) => random.u64(..100),
            (None, 14) => random.i64(-4..0) as u64,
            (None, _) => random.u64(..),
        };
        let spreads = random.u8(..5) == 0;
        for (other, field) in signature.fields.iter().enumerate() {
            if other == index || spreads && field.ty == ty && random.bool() {
                self.fields[other] = value;
            }
        }
    }

    /// Makes a buffer of the launch large enough for `needed` bytes and some more, if that is not too large.
    pub fn grow(&mut self, signature: &Signature, place: usize, needed: u64) -> bool {
        let mut inner =
            signature.buffers.iter().enumerate().filter(|it| it.1.pointer != Pointer::Param).map(|it| it.0);
        let index = match place.checked_sub(signature.params.len()) {
            Some(place) => inner.nth(place),
            None => signature.buffers.iter().position(|buffer| buffer.param == place),
        };
        let Some(contents) = index.map(|index| &mut self.buffers[index]) else { return false };
        let fits = needed <= MAX_BUFFER_BYTES as u64 && contents.bytes < MAX_BUFFER_BYTES;
        if fits {
            contents.bytes = ((needed as usize).next_power_of_two() * 4).min(MAX_BUFFER_BYTES);
        }
        fits
    }

    pub fn bytes(&self) -> usize {
        self.buffers.iter().map(|contents| contents.bytes).sum()
    }

    pub fn launch(&self, signature: &Signature) -> Launch {
        let blank = |param: &Param| match *param {
            Param::Buffer => Arg::Value(vec![0; 8]),
            Param::Local(bytes) => Arg::Local(bytes),
            Param::Descriptor(ref bytes) => {
                Arg::Buffer { contents: Array::of_bytes(bytes.clone()), expected: None }
            }
            Param::Value(bytes) => Arg::Value(vec![0; bytes]),
        };
        let mut launch = Launch {
            kernel: signature.kernel.clone(),
            grid: self.grid,
            block: self.block,
            dynamic_lds_bytes: signature.dynamic_lds_bytes,
            stack_bytes: Some(STACK_BYTES),
            args: signature.params.iter().map(blank).collect(),
            ..Launch::default()
        };
        for (field, &bits) in signature.fields.iter().zip(&self.fields) {
            let bits = if field.is_count { bits % 32 } else { bits };
            let bits = u128::from(bits) & low_mask(field.ty.bits().min(64));
            put(
                &mut launch.args[field.param],
                field.offset,
                &bits.to_le_bytes()[..field.ty.bits().div_ceil(8).min(8) as usize],
            );
        }
        for ((buffer, contents), seed) in signature.buffers.iter().zip(&self.buffers).zip(0..) {
            let bytes = contents.fill.make(contents.bytes, self.seed ^ seed);
            let arg = Arg::Buffer { contents: Array::of_bytes(bytes), expected: None };
            let address = inner_address(launch.memory.len());
            match buffer.pointer {
                Pointer::Param if contents.is_null => {}
                Pointer::Param => launch.args[buffer.param] = arg,
                Pointer::Descriptor => launch.memory.push((address, arg)),
                Pointer::Member(offset) => {
                    launch.memory.push((address, arg));
                    put(
                        &mut launch.args[buffer.param],
                        offset,
                        &if contents.is_null { 0 } else { address }.to_le_bytes(),
                    );
                }
            }
        }
        launch
    }
}

fn put(arg: &mut Arg, offset: usize, bytes: &[u8]) {
    if let Arg::Value(value) = arg {
        value[offset..offset + bytes.len()].copy_from_slice(bytes);
    }
}
