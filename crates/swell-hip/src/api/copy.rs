//! Copying and filling, in up to three dimensions. An address tells which side its memory is on.

use swell_emu::Device;

use super::NULL_STREAM;
use super::stream::Work;
use crate::calls::{Arguments, Calls, Parameter};
use crate::client::{u32_at, u64_at};
use crate::error::{Code, Result};
use crate::runtime::Runtime;

/// A row moves in pieces of this size. Every fill pattern divides it.
const PIECE_BYTES: u64 = 1 << 20;

/// Where a box of bytes lies.
#[derive(Clone, Copy)]
pub(super) struct Place {
    address: u64,
    row_pitch: u64,
    slice_pitch: u64,
}

#[derive(Clone)]
pub(super) enum Source {
    Memory(Place),
    /// The low bytes of a value, so many of them, again and again.
    Pattern(u64, usize),
}

#[derive(Clone)]
pub(super) struct Transfer {
    to: Place,
    pub from: Source,
    /// Bytes, rows and slices.
    extent: [u64; 3],
}

impl Place {
    fn rows(address: u64, row_pitch: u64) -> Place {
        Place { address, row_pitch, slice_pitch: 0 }
    }

    /// From a `hipPitchedPtr` and a `hipPos`.
    fn within([address, row_pitch, _, height]: [u64; 4], [x, y, z]: [u64; 3]) -> Place {
        let whole = Place { address, row_pitch, slice_pitch: row_pitch.wrapping_mul(height) };
        Place { address: if address == 0 { 0 } else { whole.at([x, y, z]) }, ..whole }
    }

    fn at(self, [x, y, z]: [u64; 3]) -> u64 {
        let offsets = [x, y.saturating_mul(self.row_pitch), z.saturating_mul(self.slice_pitch)];
        offsets.into_iter().fold(self.address, u64::saturating_add)
    }
}

impl Transfer {
    pub fn copy(to: u64, from: u64, size: u64, kind: u32) -> Result<Transfer> {
        Transfer::copy_box(Place::rows(to, size), Place::rows(from, size), [size, 1, 1], kind)
    }

    /// From a `hipMemcpy3DParms`.
    pub fn read_copy(rt: &Runtime, parameters: u64) -> Result<Transfer> {
        let words = rt.client.read_words(parameters, 20)?;
        if words[0] != 0 || words[8] != 0 {
            return Err(Code::NotSupported.because("swell has no arrays"));
        }
        let three = |start: usize| std::array::from_fn(|index| words[start + index]);
        let place =
            |start: usize| Place::within(std::array::from_fn(|it| words[start + 4 + it]), three(start + 1));
        Transfer::copy_box(place(8), place(0), three(16), words[19] as u32)
    }

    /// From a `hipMemsetParams`.
    pub fn read_fill(rt: &Runtime, parameters: u64) -> Result<Transfer> {
        let bytes = rt.client.read(parameters, 48)?;
        let (element_bytes, value) = (u32_at(&bytes, 8), u32_at(&bytes, 32));
        Code::InvalidValue.unless(matches!(element_bytes, 1 | 2 | 4))?;
        let (to, size) =
            (Place::rows(u64_at(&bytes, 0), u64_at(&bytes, 24)), [40, 16].map(|it| u64_at(&bytes, it)));
        Ok(Transfer::fill(to, value.into(), element_bytes as usize, [size[0], size[1], 1]))
    }

    fn copy_box(to: Place, from: Place, extent: [u64; 3], kind: u32) -> Result<Transfer> {
        Code::InvalidMemcpyDirection.unless(matches!(kind, 0..=4 | 1024))?;
        Code::InvalidPitchValue.unless(to.row_pitch >= extent[0] && from.row_pitch >= extent[0])?;
        Ok(Transfer { to, from: Source::Memory(from), extent })
    }

    /// The width counts elements.
    fn fill(to: Place, value: u64, element_bytes: usize, [width, height, depth]: [u64; 3]) -> Transfer {
        let extent = [width.saturating_mul(element_bytes as u64), height, depth];
        Transfer { to, from: Source::Pattern(value, element_bytes), extent }
    }

    pub fn perform(&self, rt: &mut Runtime) -> Result {
        let [width, height, depth] = self.extent;
        if self.extent.contains(&0) {
            return Ok(());
        }
        Code::InvalidValue.unless(height == 1 || self.to.row_pitch >= width)?;
        self.check(rt, self.to)?;
        let mut buffer = vec![0; width.min(PIECE_BYTES) as usize];
        match self.from {
            Source::Memory(from) => self.check(rt, from)?,
            Source::Pattern(value, size) => {
                Code::InvalidValue.unless(rt.device.bytes(self.to.address, 1).is_ok())?;
                buffer = value.to_le_bytes()[..size].repeat(buffer.len() / size);
            }
        }
        for (z, y) in (0..depth).flat_map(|z| (0..height).map(move |y| (z, y))) {
            for x in (0..width).step_by(PIECE_BYTES as usize) {
                let piece = &mut buffer[..(width - x).min(PIECE_BYTES) as usize];
                if let Source::Memory(from) = self.from {
                    rt.load(from.at([x, y, z]), piece)?;
                }
                rt.store(self.to.at([x, y, z]), piece)?;
            }
        }
        Ok(())
    }

    /// A box that starts in memory that the device knows must end there too.
    fn check(&self, rt: &mut Runtime, place: Place) -> Result {
        Code::InvalidValue.unless(place.address != 0)?;
        if Device::owns(place.address) || rt.device.bytes(place.address, 1).is_ok() {
            let [width, height, depth] = self.extent;
            rt.on_device(place.address, (place.at([width, height - 1, depth - 1]) - place.address) as usize)?;
        }
        Ok(())
    }
}

impl Runtime<'_> {
    fn on_device(&mut self, address: u64, size: usize) -> Result<&mut [u8]> {
        let refuse =
            |reason| Code::InvalidValue.because(format_args!("the range of {size} bytes at {reason}"));
        self.device.bytes(address, size).map_err(refuse)
    }

    pub(super) fn load(&mut self, address: u64, bytes: &mut [u8]) -> Result {
        if !Device::owns(address) {
            return self.client.read_into(address, bytes);
        }
        bytes.copy_from_slice(self.on_device(address, bytes.len())?);
        Ok(())
    }

    pub(super) fn store(&mut self, address: u64, bytes: &[u8]) -> Result {
        if !Device::owns(address) {
            return self.client.write(address, bytes);
        }
        self.on_device(address, bytes.len())?.copy_from_slice(bytes);
        Ok(())
    }
}

/// `hipMemcpyDefault`.
const ANY_DIRECTION: u32 = 4;

pub(super) fn add_calls(calls: &mut Calls) {
    calls.add("hipMemcpy", |rt: &mut Runtime, to: u64, from: u64, size: u64, kind: u32| {
        copy(rt, to, from, size, kind, NULL_STREAM)
    });
    calls.add("hipMemcpyAsync hipMemcpyWithStream", copy);
    calls.add(
        "hipMemcpyHtoD hipMemcpyDtoH hipMemcpyDtoD",
        |rt: &mut Runtime, to: u64, from: u64, size: u64| {
            copy(rt, to, from, size, ANY_DIRECTION, NULL_STREAM)
        },
    );
    calls.add(
        "hipMemcpyHtoDAsync hipMemcpyDtoHAsync hipMemcpyDtoDAsync",
        |rt: &mut Runtime, to: u64, from: u64, size: u64, stream: u64| {
            copy(rt, to, from, size, ANY_DIRECTION, stream)
        },
    );
    calls.add(
        "hipMemcpyPeer",
        |rt: &mut Runtime, to: u64, to_device: u32, from: u64, from_device: u32, size: u64| {
            copy_peer(rt, to, to_device, from, from_device, size, NULL_STREAM)
        },
    );
    calls.add("hipMemcpyPeerAsync", copy_peer);
    calls.add(
        "hipMemcpyToSymbol",
        |rt: &mut Runtime, symbol: u64, from: u64, size: u64, offset: u64, kind: u32| {
            copy_to_symbol(rt, symbol, from, size, offset, kind, NULL_STREAM)
        },
    );
    calls.add("hipMemcpyToSymbolAsync", copy_to_symbol);
    calls.add(
        "hipMemcpyFromSymbol",
        |rt: &mut Runtime, to: u64, symbol: u64, size: u64, offset: u64, kind: u32| {
            copy_from_symbol(rt, to, symbol, size, offset, kind, NULL_STREAM)
        },
    );
    calls.add("hipMemcpyFromSymbolAsync", copy_from_symbol);
    calls.add(
        "hipMemcpy2D",
        |rt: &mut Runtime, to: Place, from: Place, width: u64, height: u64, kind: u32| {
            copy_2d(rt, to, from, width, height, kind, NULL_STREAM)
        },
    );
    calls.add("hipMemcpy2DAsync", copy_2d);
    calls.add("hipMemcpy3D", |rt: &mut Runtime, parameters: u64| copy_3d(rt, parameters, NULL_STREAM));
    calls.add("hipMemcpy3DAsync", copy_3d);

    add_fills(calls, 1, ["hipMemset hipMemsetD8", "hipMemsetAsync hipMemsetD8Async"]);
    add_fills(calls, 2, ["hipMemsetD16", "hipMemsetD16Async"]);
    add_fills(calls, 4, ["hipMemsetD32", "hipMemsetD32Async"]);
    calls.add(
        "hipMemset2D hipMemsetD2D8",
        |rt: &mut Runtime, to: Place, value: u64, width: u64, height: u64| {
            fill_2d(rt, to, value, width, height, NULL_STREAM)
        },
    );
    calls.add("hipMemset2DAsync hipMemsetD2D8Async", fill_2d);
    calls.add("hipMemset3D", |rt: &mut Runtime, to: [u64; 4], value: u64, extent: [u64; 3]| {
        fill_3d(rt, to, value, extent, NULL_STREAM)
    });
    calls.add("hipMemset3DAsync", fill_3d);
    for (name, size) in [("hipStreamWriteValue32", 4), ("hipStreamWriteValue64", 8)] {
        calls.add(name, move |rt: &mut Runtime, stream: u64, to: u64, value: u64| {
            submit(rt, stream, Transfer::fill(Place::rows(to, 0), value, size, [1; 3]))
        });
    }
}

/// A pointer and a pitch.
impl Parameter for Place {
    fn take(arguments: &mut Arguments) -> Place {
        Place::rows(u64::take(arguments), u64::take(arguments))
    }
}

fn add_fills(calls: &mut Calls, size: usize, [plain, with_stream]: [&'static str; 2]) {
    let fill = move |rt: &mut Runtime, to: u64, value: u64, count: u64, stream: u64| {
        submit(rt, stream, Transfer::fill(Place::rows(to, 0), value, size, [count, 1, 1]))
    };
    calls.add(plain, move |rt: &mut Runtime, to: u64, value: u64, count: u64| {
        fill(rt, to, value, count, NULL_STREAM)
    });
    calls.add(with_stream, fill);
}

fn fill_2d(rt: &mut Runtime, to: Place, value: u64, width: u64, height: u64, stream: u64) -> Result {
    submit(rt, stream, Transfer::fill(to, value, 1, [width, height, 1]))
}

fn submit(rt: &mut Runtime, stream: u64, transfer: Transfer) -> Result {
    rt.submit(stream, Work::Transfer(transfer))
}

fn copy(rt: &mut Runtime, to: u64, from: u64, size: u64, kind: u32, stream: u64) -> Result {
    submit(rt, stream, Transfer::copy(to, from, size, kind)?)
}

fn copy_peer(
    rt: &mut Runtime,
    to: u64,
    to_device: u32,
    from: u64,
    from_device: u32,
    size: u64,
    stream: u64,
) -> Result {
    super::device::check_device(to_device | from_device)?;
    copy(rt, to, from, size, ANY_DIRECTION, stream)
}

fn copy_to_symbol(
    rt: &mut Runtime,
    symbol: u64,
    from: u64,
    size: u64,
    offset: u64,
    kind: u32,
    stream: u64,
) -> Result {
    let to = rt.part_of_variable(symbol, offset, size)?;
    copy(rt, to, from, size, kind, stream)
}

fn copy_from_symbol(
    rt: &mut Runtime,
    to: u64,
    symbol: u64,
    size: u64,
    offset: u64,
    kind: u32,
    stream: u64,
) -> Result {
    let from = rt.part_of_variable(symbol, offset, size)?;
    copy(rt, to, from, size, kind, stream)
}

fn copy_2d(
    rt: &mut Runtime,
    to: Place,
    from: Place,
    width: u64,
    height: u64,
    kind: u32,
    stream: u64,
) -> Result {
    submit(rt, stream, Transfer::copy_box(to, from, [width, height, 1], kind)?)
}

fn copy_3d(rt: &mut Runtime, parameters: u64, stream: u64) -> Result {
    Transfer::read_copy(rt, parameters).and_then(|transfer| submit(rt, stream, transfer))
}

fn fill_3d(rt: &mut Runtime, to: [u64; 4], value: u64, extent: [u64; 3], stream: u64) -> Result {
    submit(rt, stream, Transfer::fill(Place::within(to, [0; 3]), value, 1, extent))
}
