//! The host's end of the device libraries' calls (`__ockl_hostcall_internal`).
//!
//! A wave takes a packet from a stack of free ones, fills in a slot for each active lane, pushes it on a stack of
//! ready ones, and sleeps until the host clears the packet's flag. An entry of a stack is a packet's index with
//! a tag above it.

use rustc_hash::FxHashMap;
use swell_emu::{Device, Storage};

use super::{Output, Print, format};
use crate::client::u64_at;

/// A wave does not check that one is free, so there is one for each wave that can be resident.
const PACKETS: u64 = 1 << 12;
/// The next packet, the active lanes, then the service and the flag as halves of a word.
const HEADER_BYTES: u64 = 24;
const SLOT_BYTES: u64 = 64;
const PAYLOAD_BYTES: u64 = 64 * SLOT_BYTES;

// Offsets in the buffer.
const READY_STACK: u64 = 32;
const DOORBELL: u64 = 64;
const HEADERS: u64 = 128;
const PAYLOADS: u64 = HEADERS + PACKETS * HEADER_BYTES;

const SERVICE_PRINTF: u32 = 2;
const SERVICE_MEMORY: u32 = 3;
/// The heap finds a block's slab by rounding its address down to this.
const SLAB_BYTES: u64 = 2 << 20;
const MAX_REQUEST_BYTES: u64 = 4 << 30;

// A message takes several packets. The first word of each has these flags, the number of words that follow in
// bits 5 to 7, and from bit 8 on the id that the host gave the message.
const BEGINS: u64 = 1;
const ENDS: u64 = 2;

pub(super) struct Hostcalls {
    pub address: u64,
    /// Those that have begun and not ended, by id.
    messages: FxHashMap<u64, Vec<u8>>,
    last_id: u64,
}

impl Hostcalls {
    pub fn new(device: &mut Device) -> Hostcalls {
        let size = (PAYLOADS + PACKETS * PAYLOAD_BYTES) as usize;
        let address = device.add("the buffer for calls to the host".into(), Storage::Owned(vec![0; size]));
        // An entry of 0 ends a stack, so the first packet starts with a tag.
        let fields = [address + HEADERS, address + PAYLOADS, address + DOORBELL, PACKETS, 0, PACKETS - 1];
        let mut start = fields.map(u64::to_le_bytes).concat();
        start.resize(HEADERS as usize, 0);
        start.extend((1..PACKETS).flat_map(|next| [next, 0, 0]).flat_map(u64::to_le_bytes));
        device.bytes(address, start.len()).expect("the new region").copy_from_slice(&start);
        Hostcalls { address, messages: FxHashMap::default(), last_id: 0 }
    }

    pub fn serve(
        &mut self,
        device: &mut Device,
        slabs: &mut FxHashMap<u64, u64>,
        print: Print,
    ) -> Result<(), String> {
        let mut entry = u64_at(device.bytes(self.address + READY_STACK, 8)?, 0);
        store(device, self.address + READY_STACK, 0)?;
        while entry != 0 {
            let index = entry % PACKETS;
            let place = self.address + HEADERS + index * HEADER_BYTES;
            let header = device.bytes(place, HEADER_BYTES as usize)?;
            let [next, lanes, service_and_flag] = [0, 8, 16].map(|offset| u64_at(header, offset));
            if service_and_flag >> 32 & 1 == 0 {
                return Err("a call to the host is damaged".into());
            }
            let service = service_and_flag as u32;
            for lane in (0..64).filter(|lane| lanes >> lane & 1 == 1) {
                let place = self.address + PAYLOADS + index * PAYLOAD_BYTES + lane * SLOT_BYTES;
                let slot = device.bytes(place, SLOT_BYTES as usize)?;
                let result = match service {
                    SERVICE_PRINTF => self.continue_message(slot, print)?,
                    SERVICE_MEMORY => {
                        let (address, size) = (u64_at(slot, 0), u64_at(slot, 8));
                        serve_memory(device, slabs, address, size)
                    }
                    _ => {
                        return Err(format!(
                            "it calls the host for service {service}, which swell does not have"
                        ));
                    }
                };
                store(device, place, result)?;
            }
            store(device, place + 16, service.into())?;
            entry = next;
        }
        Ok(())
    }

    /// Gives the first word for the next packet, or after the last one what `printf` returns.
    fn continue_message(&mut self, slot: &[u8], print: Print) -> Result<u64, String> {
        let descriptor = u64_at(slot, 0);
        let mut id = descriptor >> 8;
        if descriptor & BEGINS != 0 {
            self.last_id += 1;
            id = self.last_id;
            self.messages.insert(id, Vec::new());
        }
        let message = self.messages.get_mut(&id).ok_or("it continues a `printf` that it has not begun")?;
        message.extend(&slot[8..][..8 * (descriptor >> 5 & 7) as usize]);
        if descriptor & ENDS == 0 {
            return Ok(id << 8);
        }
        let message = self.messages.remove(&id).unwrap_or_default();
        let Some((control, rest)) = message.split_at_checked(8) else { return Ok(u64::MAX) };
        let text = format::format_message(rest);
        print(if control[0] & 1 == 0 { Output::Standard } else { Output::Error }, &text);
        Ok(text.len() as u64)
    }
}

fn store(device: &mut Device, address: u64, word: u64) -> Result<(), String> {
    device.bytes(address, 8)?.copy_from_slice(&word.to_le_bytes());
    Ok(())
}

/// Frees `address`, or without one allocates `size` bytes. Gives 0 if it cannot.
fn serve_memory(device: &mut Device, slabs: &mut FxHashMap<u64, u64>, address: u64, size: u64) -> u64 {
    if address != 0 || size > MAX_REQUEST_BYTES {
        slabs.remove(&address).map(|region| device.remove(region));
        return 0;
    }
    let region = device.add("the heap".into(), Storage::Owned(vec![0; (size + SLAB_BYTES) as usize]));
    slabs.insert(region.next_multiple_of(SLAB_BYTES), region);
    region.next_multiple_of(SLAB_BYTES)
}
