//! NumPy arrays: reading and writing `.npy`, and comparing a buffer with one.

use std::io;
use std::path::{Path, PathBuf};

use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, WriterBuilder};

use crate::alu::Type;
use crate::float::{F16, F32, F64};
use crate::memory::{MAX_REGION_BYTES, from_le};

/// An array as a kernel sees it: little-endian and in row-major order.
#[derive(Clone, Debug, PartialEq)]
pub struct Array {
    /// NumPy's letter for the kind of element, and the element's size.
    kind: TypeChar,
    element_bytes: usize,
    shape: Vec<u64>,
    pub bytes: Vec<u8>,
    /// Where it was read from.
    pub(super) file: Option<PathBuf>,
}

impl Array {
    /// A vector of `uint8`.
    pub fn of_bytes(bytes: Vec<u8>) -> Array {
        Array { kind: TypeChar::Uint, element_bytes: 1, shape: vec![bytes.len() as u64], bytes, file: None }
    }

    pub(super) fn with_bytes(&self, bytes: Vec<u8>) -> Array {
        Array {
            kind: self.kind,
            element_bytes: self.element_bytes,
            shape: self.shape.clone(),
            bytes,
            file: None,
        }
    }

    pub fn read(path: &Path) -> Result<Array, String> {
        let file = std::fs::read(path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
        let array = Array::from_npy(file).map_err(|error| format!("{}: {error}", path.display()))?;
        Ok(Array { file: Some(path.into()), ..array })
    }

    pub fn from_npy(mut bytes: Vec<u8>) -> Result<Array, String> {
        let mut file = &bytes[..];
        let header =
            NpyHeader::from_reader(&mut file).map_err(|error| format!("not a valid .npy file: {error}"))?;
        let DType::Plain(ty) = header.dtype() else {
            return Err("arrays of records are not supported".into());
        };
        let (kind, element_bytes) = (ty.type_char(), ty.size_field() as usize);
        let array =
            Array { kind, element_bytes, shape: header.shape().into(), bytes: Vec::new(), file: None };
        let scalar = array.scalar().ok_or_else(|| format!("elements of type `{ty}` are not supported"))?;
        let size =
            array.shape.iter().try_fold(element_bytes as u64, |size, &length| size.checked_mul(length));
        if size != Some(file.len() as u64) || file.len() as u64 > MAX_REGION_BYTES {
            return Err(format!(
                "{} bytes of data do not fit the shape {:?} of `{ty}`",
                file.len(),
                array.shape
            ));
        }
        if header.order() == Order::Fortran {
            bytes = array.transposed(file);
        } else {
            bytes.drain(..bytes.len() - file.len());
        }
        if ty.endianness() == Endianness::Big {
            bytes.chunks_mut(scalar.bits() as usize / 8).for_each(<[u8]>::reverse);
        }
        Ok(Array { bytes, ..array })
    }

    pub fn to_npy(&self) -> io::Result<Vec<u8>> {
        let order = if self.element_bytes == 1 { '|' } else { '<' };
        let ty = format!("{order}{}{}", self.kind.to_str(), self.element_bytes)
            .parse()
            .map_err(io::Error::other)?;
        let mut file = Vec::new();
        npyz::WriteOptions::new_header_only()
            .dtype(DType::Plain(ty))
            .shape(&self.shape)
            .writer(&mut file)
            .write_header_only()?;
        file.extend(&self.bytes);
        Ok(file)
    }

    /// The type of an element, or of each part of a complex one.
    fn scalar(&self) -> Option<Type> {
        let bits = self.element_bytes.checked_mul(8)? as u32;
        match (self.kind, self.element_bytes) {
            (TypeChar::Uint | TypeChar::Bool, 1 | 2 | 4 | 8) => Some(Type::Unsigned(bits)),
            (TypeChar::Int, 1 | 2 | 4 | 8) => Some(Type::Signed(bits)),
            (TypeChar::Float, 2) => Some(Type::Float(F16)),
            (TypeChar::Float, 4) | (TypeChar::Complex, 8) => Some(Type::Float(F32)),
            (TypeChar::Float, 8) | (TypeChar::Complex, 16) => Some(Type::Float(F64)),
            _ => None,
        }
    }

    /// Column-major `data` in row-major order.
    fn transposed(&self, data: &[u8]) -> Vec<u8> {
        let elements = (0..data.len() / self.element_bytes).flat_map(|mut index| {
            let mut place = 0;
            for &length in self.shape.iter().rev() {
                place = place * length as usize + index % length as usize;
                index /= length as usize;
            }
            &data[place * self.element_bytes..][..self.element_bytes]
        });
        elements.copied().collect()
    }

    /// Compares the start of `buffer` with this array, and describes how they differ.
    pub(super) fn compare(&self, buffer: &[u8], rtol: f64, atol: f64) -> Result<(), String> {
        let ty = self.scalar().expect("checked when the array was read");
        let size = ty.bits() as usize / 8;
        let pairs = buffer.chunks(size).map(from_le).zip(self.bytes.chunks(size).map(from_le));
        let mut wrong =
            pairs.enumerate().filter(|&(_, (got, expected))| !is_close(ty, got, expected, rtol, atol));
        let describe = |(index, (got, expected))| {
            format!("\n  [{index}] is {}, expected {}", show(ty, got), show(ty, expected))
        };
        let first: Vec<String> = wrong.by_ref().take(5).map(describe).collect();
        match first.len() + wrong.count() {
            0 => Ok(()),
            count => Err(format!("{count} of {} elements differ{}", self.bytes.len() / size, first.concat())),
        }
    }
}

fn is_close(ty: Type, got: u64, expected: u64, rtol: f64, atol: f64) -> bool {
    if got == expected {
        return true;
    }
    let (distance, size) = match ty {
        Type::Float(format) => {
            let (got, expected) = (format.widen(got), format.widen(expected));
            if !expected.is_finite() {
                return got == expected || got.is_nan() && expected.is_nan();
            }
            ((got - expected).abs(), expected.abs())
        }
        Type::Signed(_) => {
            (ty.extend(got).abs_diff(ty.extend(expected)) as f64, ty.extend(expected).unsigned_abs() as f64)
        }
        Type::Unsigned(_) => (got.abs_diff(expected) as f64, expected as f64),
    };
    (rtol != 0.0 || atol != 0.0) && distance <= atol + rtol * size
}

fn show(ty: Type, bits: u64) -> String {
    match ty {
        Type::Float(F64) => format!("{:?} ({bits:#x})", F64.widen(bits)),
        Type::Float(format) => format!("{:?} ({bits:#x})", format.widen(bits) as f32),
        Type::Signed(_) => format!("{} ({bits:#x})", ty.extend(bits)),
        Type::Unsigned(_) => format!("{bits} ({bits:#x})"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn npy(header: &str, data: &[u8]) -> Result<Array, String> {
        Array::from_npy(
            [b"\x93NUMPY\x01\x00", &[header.len() as u8, 0][..], header.as_bytes(), data].concat(),
        )
    }

    #[test]
    fn big_endian_column_major_data_is_put_in_the_kernels_order() {
        let header = "{'descr': '>u2', 'fortran_order': True, 'shape': (2, 3), }\n";
        let array = npy(header, &[0, 1, 0, 4, 0, 2, 0, 5, 0, 3, 0, 6]).unwrap();
        assert_eq!(array.bytes, [1, 0, 2, 0, 3, 0, 4, 0, 5, 0, 6, 0]);
        assert_eq!(Array::from_npy(array.to_npy().unwrap()), Ok(array));
    }

    #[test]
    fn short_data_is_refused() {
        let error = npy("{'descr': '<f4', 'fortran_order': False, 'shape': (2,), }\n", &[0; 7]).unwrap_err();
        assert_eq!(error, "7 bytes of data do not fit the shape [2] of `<f4`");
    }

    #[test]
    fn without_a_tolerance_only_nans_may_differ() {
        let close = |got, expected, rtol| is_close(Type::Float(F16), got, expected, rtol, 0.0);
        assert!(close(0x7e01, 0xfe00, 0.0) && close(0x3c01, 0x3c00, 0.001));
        assert!(!close(0x8000, 0, 0.0) && !close(0x3c01, 0x3c00, 0.0) && !close(0x7e00, 0x3c00, 9.0));
        assert!(!close(0x7bff, 0x7c00, 0.1));
    }
}
