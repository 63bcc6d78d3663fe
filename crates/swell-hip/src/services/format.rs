//! Formats what a kernel's `printf` sends. Each value takes eight bytes, and each string the multiple of eight
//! that holds it and its terminator.

use std::ffi::CString;

use swell_object::CodeObject;

use super::{Output, Print};
use crate::client::u32_at;

/// What the metadata's entries for HIP's constant formats start with. A hash, a comma and the format follow.
const FORMAT_PREFIX: &str = "0:0:";
/// A wider field is surely a mistake.
const MAX_FIELD_BYTES: i32 = 1 << 24;

/// `message` is the format and then the values.
pub(super) fn format_message(message: &[u8]) -> Vec<u8> {
    let mut values = Values(message);
    format(values.string().unwrap_or_default(), values)
}

/// Whether the code was built with `-mprintf-kind=buffered`.
pub(super) fn has_hip_formats(object: &CodeObject) -> bool {
    object.printf.iter().any(|entry| entry.starts_with(FORMAT_PREFIX))
}

/// The bytes used so far, the capacity, and the room for records.
pub(super) fn empty_buffer(capacity: u32) -> Vec<u8> {
    let mut bytes = vec![0; capacity as usize + 8];
    bytes[4..8].copy_from_slice(&capacity.to_le_bytes());
    bytes
}

/// A record starts with a dword: whether it goes to standard error, whether a hash stands for its format, and
/// its size.
pub(super) fn print_buffer(buffer: &[u8], object: &CodeObject, print: Print) {
    let mut records = &buffer[8..buffer.len().min(8 + u32_at(buffer, 0) as usize)];
    while let Some(control) = records.first_chunk().copied().map(u32::from_le_bytes) {
        let Some([_, _, _, _, record @ ..]) = records.split_off(..control as usize >> 2) else { return };
        let text = if control & 2 == 0 {
            format_message(record)
        } else {
            let mut values = Values(record);
            let prefix = format!("{FORMAT_PREFIX}{:x},", values.word().unwrap_or(0));
            let known = object.printf.iter().find_map(|entry| entry.strip_prefix(&prefix));
            format(known.unwrap_or_default().as_bytes(), values)
        };
        print(if control & 1 == 0 { Output::Standard } else { Output::Error }, &text);
    }
}

struct Values<'a>(&'a [u8]);

impl<'a> Values<'a> {
    fn word(&mut self) -> Option<u64> {
        Some(u64::from_le_bytes(*self.0.split_off(..8)?.first_chunk()?))
    }

    fn string(&mut self) -> Option<&'a [u8]> {
        let length = self.0.iter().position(|&byte| byte == 0)?;
        Some(&self.0.split_off(..(length + 1).next_multiple_of(8).min(self.0.len()))?[..length])
    }
}

/// The text ends at a conversion that lacks its value or makes no sense.
fn format(mut rest: &[u8], mut values: Values) -> Vec<u8> {
    let mut text = Vec::new();
    while let Some(&byte) = rest.split_off_first() {
        if byte != b'%' {
            text.push(byte);
        } else if let Some(converted) = convert(&mut rest, &mut values) {
            text.extend(converted);
        } else {
            break;
        }
    }
    text
}

/// Takes one conversion, after its `%`, off `rest`.
fn convert(rest: &mut &[u8], values: &mut Values) -> Option<Vec<u8>> {
    let mut specification = String::from("%");
    let mut length = String::new();
    let conversion = loop {
        match char::from(*rest.split_off_first()?) {
            '*' => match values.word()? as i32 {
                ..0 if specification.ends_with('.') => _ = specification.pop(),
                number => specification += &number.to_string(),
            },
            flag @ ('-' | '+' | ' ' | '#' | '.' | '0'..='9') => specification.push(flag),
            size @ ('h' | 'l' | 'j' | 'z' | 't' | 'L') => length.push(size),
            conversion => break conversion,
        }
    };
    let with = |length: &str| CString::new(format!("{specification}{length}{conversion}")).ok();
    match conversion {
        '%' => Some(vec![b'%']),
        'n' => values.word().map(|_| Vec::new()),
        'c' => c_format(&with("")?, Value::Int(values.word()? as i32)),
        'p' => c_format(&with("")?, Value::Long(values.word()?)),
        's' => c_format(&with("")?, Value::String(CString::new(values.string()?).ok()?)),
        'd' | 'i' | 'o' | 'u' | 'x' | 'X' => match &*length {
            "" | "h" | "hh" => c_format(&with(&length)?, Value::Int(values.word()? as i32)),
            _ => c_format(&with("ll")?, Value::Long(values.word()?)),
        },
        'a' | 'A' | 'e' | 'E' | 'f' | 'F' | 'g' | 'G' => {
            c_format(&with("")?, Value::Double(f64::from_bits(values.word()?)))
        }
        _ => None,
    }
}

enum Value {
    Int(i32),
    Long(u64),
    Double(f64),
    String(CString),
}

/// `specification` has one conversion, which takes `value`.
#[allow(unsafe_code, reason = "only the C library formats exactly as it does")]
fn c_format(specification: &CString, value: Value) -> Option<Vec<u8>> {
    let write = |text: &mut [u8]| {
        let (to, size, specification) = (text.as_mut_ptr().cast(), text.len(), specification.as_ptr());
        // SAFETY: `convert` builds the specification from checked characters, to fit the value.
        unsafe {
            match &value {
                Value::Int(value) => libc::snprintf(to, size, specification, *value),
                Value::Long(value) => libc::snprintf(to, size, specification, *value),
                Value::Double(value) => libc::snprintf(to, size, specification, *value),
                Value::String(value) => libc::snprintf(to, size, specification, value.as_ptr()),
            }
        }
    };
    let length = Some(write(&mut [])).filter(|length| (0..MAX_FIELD_BYTES).contains(length))?;
    let mut text = vec![0; length as usize + 1];
    write(&mut text);
    text.pop();
    Some(text)
}

#[test]
fn formats_as_the_c_library_does() {
    let words = [u64::from(u32::MAX), 1 << 40, -6i64 as u64, 2, 1.5f64.to_bits()].map(u64::to_le_bytes);
    let values = [words.as_flattened(), b"8 bytes.\0\0\0\0\0\0\0\0"].concat();
    let text = format(b"%d %#lx|%*.*f|%.7s 100%% %d and no more", Values(&values));
    assert_eq!(String::from_utf8(text).unwrap(), "-1 0x10000000000|1.50  |8 bytes 100% ");
}
