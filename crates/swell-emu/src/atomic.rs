//! The read-modify-write operations, by the names of both the machine and the IR.

use crate::alu::{Type, low_bits};
use crate::float::{self, Rounding};
use crate::memory::{Memory, Place, from_le};

/// Gives the new value from the old one, the data and the second datum.
type Function = fn(Type, u64, u64, u64) -> u64;

#[rustfmt::skip]
const ROWS: &[(&str, Function)] = &[
    ("swap storexchg xchg", |_, _, data, _| data),
    ("cmpswap cmpstore", |ty, old, data, expected| if equal(ty, old, expected) { data } else { old }),
    ("add fadd", |ty, old, data, _| arithmetic(ty, old, data, i128::wrapping_add, |a, b| a + b)),
    ("sub fsub", |ty, old, data, _| arithmetic(ty, old, data, i128::wrapping_sub, |a, b| a - b)),
    ("min umin fmin", |ty, old, data, _| arithmetic(ty, old, data, i128::min, float::minimum_number)),
    ("max umax fmax", |ty, old, data, _| arithmetic(ty, old, data, i128::max, float::maximum_number)),
    ("fminimum", |ty, old, data, _| arithmetic(ty, old, data, i128::min, float::minimum)),
    ("fmaximum", |ty, old, data, _| arithmetic(ty, old, data, i128::max, float::maximum)),
    ("rsub", |_, old, data, _| data.wrapping_sub(old)),
    ("and", |_, old, data, _| old & data),
    ("nand", |_, old, data, _| !(old & data)),
    ("or", |_, old, data, _| old | data),
    ("xor", |_, old, data, _| old ^ data),
    ("mskor", |_, old, mask, data| old & !mask | data),
    ("inc uinc_wrap", |_, old, limit, _| if old >= limit { 0 } else { old + 1 }),
    ("dec udec_wrap", |_, old, limit, _| if old == 0 || old > limit { limit } else { old - 1 }),
    ("csub sub_clamp usub_sat", |_, old, data, _| old.saturating_sub(data)),
    ("cond_sub usub_cond", |_, old, data, _| old.checked_sub(data).unwrap_or(old)),
    ("wrap", |_, old, data, step| old.checked_sub(data).unwrap_or(old + step)),
];

#[derive(Clone, Copy)]
pub(crate) struct Atomic {
    function: Function,
    element: Type,
    pub bytes: usize,
}

impl Atomic {
    /// The operation on each of `count` elements that are updated together.
    pub fn named(name: &str, element: Type, count: u32) -> Option<Atomic> {
        let &(_, function) = ROWS.iter().find(|row| row.0.split(' ').any(|word| word == name))?;
        let bytes = (element.bits() * count / 8) as usize;
        (1..=8).contains(&bytes).then_some(Atomic { function, element, bytes })
    }

    /// Updates memory and gives the old value.
    pub fn apply(&self, memory: &mut Memory, place: Place, data: u64, second: u64) -> Result<u64, String> {
        if !place.address.is_multiple_of(self.bytes as u64) {
            return Err(format!("the atomic access of {} bytes at {place} is not aligned", self.bytes));
        }
        let error = match memory.bytes(place, self.bytes, true) {
            Ok(bytes) => {
                let old = from_le(bytes);
                bytes.copy_from_slice(&self.updated(old, data, second).to_le_bytes()[..self.bytes]);
                return Ok(old);
            }
            Err(error) => error,
        };
        match memory.part_of_dword(place, true).filter(|_| self.bytes == 4) {
            Some(part) => self.apply_to_part(memory, place, part, data, second)?.ok_or(error),
            None => Err(error),
        }
    }

    /// The hardware has no atomic of less than a dword, so a compiler updates the dword around it. That
    /// may reach beyond an object, provided that only the `part` within it changes.
    pub fn apply_to_part(
        &self,
        memory: &mut Memory,
        place: Place,
        part: [bool; 4],
        data: u64,
        second: u64,
    ) -> Result<Option<u64>, String> {
        let old = memory.load_part(place, part)?;
        let new = self.updated(from_le(&old), data, second).to_le_bytes();
        if (0..4).any(|byte| !part[byte] && new[byte] != old[byte]) {
            return Ok(None);
        }
        for byte in (0..4).filter(|&byte| part[byte]) {
            memory.bytes(place.offset(byte), 1, true)?[0] = new[byte];
        }
        Ok(Some(from_le(&old)))
    }

    fn updated(&self, old: u64, data: u64, second: u64) -> u64 {
        let mask = low_bits(self.element.bits());
        (0..self.bytes * 8).step_by(self.element.bits() as usize).fold(0, |new, shift| {
            let [old, data, second] = [old, data, second].map(|value| value >> shift & mask);
            new | ((self.function)(self.element, old, data, second) & mask) << shift
        })
    }
}

fn equal(ty: Type, a: u64, b: u64) -> bool {
    if let Type::Float(format) = ty { format.widen(a) == format.widen(b) } else { a == b }
}

fn arithmetic(ty: Type, a: u64, b: u64, integer: fn(i128, i128) -> i128, float: fn(f64, f64) -> f64) -> u64 {
    match ty {
        Type::Float(format) => format.narrow(float(format.widen(a), format.widen(b)), Rounding::NearestEven),
        Type::Signed(_) => integer(ty.extend(a).into(), ty.extend(b).into()) as u64,
        Type::Unsigned(_) => integer(a.into(), b.into()) as u64,
    }
}
