//! Launch files: which kernel to run, on what grid, with which arguments and expected results.

mod array;
mod save;

use std::path::{Path, PathBuf};

use serde::Deserialize;
use swell_object::ValueKind;

pub use self::array::Array;
use crate::memory::MAX_REGION_BYTES;

#[derive(Clone, Debug, Default)]
pub struct Launch {
    pub kernel: String,
    /// In workgroups.
    pub grid: [u32; 3],
    /// In work-items.
    pub block: [u32; 3],
    pub dynamic_lds_bytes: u32,
    /// The stack of each work-item that the runtime is asked for, in place of its default.
    pub stack_bytes: Option<u32>,
    /// What OpenCL adds to each global id.
    pub global_offset: [u64; 3],
    /// What OpenCL's `get_work_dim` gives. By default, as many as the launch uses.
    pub dimensions: Option<u16>,
    /// Whether the workgroups must all be resident, so that they can wait for each other.
    pub is_cooperative: bool,
    pub args: Vec<Arg>,
    /// Further buffers, for pointers within structs, each with its address.
    pub memory: Vec<(u64, Arg)>,
    /// The hidden arguments through which a runtime offers its services, such as the heap.
    pub services: Vec<(ValueKind, u64)>,
}

#[derive(Clone, Debug)]
pub enum Arg {
    /// A pointer to global memory that starts with these contents.
    Buffer {
        contents: Array,
        expected: Option<Expectation>,
    },
    Value(Vec<u8>),
    /// A pointer to this many bytes of LDS.
    Local(u32),
}

#[derive(Clone, Debug)]
pub struct Expectation {
    pub array: Array,
    pub rtol: f64,
    pub atol: f64,
    /// Has a byte for each of `array`'s, which is zero where anything will do.
    pub mask: Option<Box<Array>>,
}

/// What a launch left behind.
#[derive(Clone, Debug, Default)]
pub struct Outcome {
    /// The final contents of each argument that is a buffer, and then of the further buffers.
    pub buffers: Vec<Option<Vec<u8>>>,
    /// What all waves executed, apart from waits, delays, clauses and no-ops.
    pub wave_instructions: u64,
    /// The timing model's estimate, if it was asked for.
    pub cycles: Option<u64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct LaunchFile {
    kernel: String,
    grid: [u32; 3],
    block: [u32; 3],
    #[serde(default)]
    dynamic_lds: u32,
    #[serde(default)]
    global_offset: [u64; 3],
    dimensions: Option<u16>,
    stack: Option<u32>,
    args: Vec<ArgFile>,
    #[serde(default)]
    memory: Vec<ArgFile>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ArgFile {
    buffer: Option<PathBuf>,
    zeros: Option<u64>,
    expect: Option<PathBuf>,
    mask: Option<PathBuf>,
    address: Option<u64>,
    rtol: Option<f64>,
    atol: Option<f64>,
    i32: Option<i32>,
    u32: Option<u32>,
    i64: Option<i64>,
    u64: Option<u64>,
    f32: Option<f64>,
    f64: Option<f64>,
    bytes: Option<String>,
    local: Option<u32>,
}

impl Launch {
    /// Reads a launch file and the arrays that it names.
    pub fn read(path: &Path) -> Result<Launch, String> {
        let text = if path == Path::new("-") {
            std::io::read_to_string(std::io::stdin())
        } else {
            std::fs::read_to_string(path)
        };
        let text = text.map_err(|error| format!("cannot read {}: {error}", path.display()))?;
        Launch::parse(&text, path.parent().unwrap_or(path))
            .map_err(|error| format!("{}: {error}", path.display()))
    }

    /// Relative paths in `text` start at `directory`.
    pub fn parse(text: &str, directory: &Path) -> Result<Launch, String> {
        let file: LaunchFile =
            serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|error| error.to_string())?;
        if file.args.iter().any(|arg| arg.address.is_some()) {
            return Err("only a buffer in `memory` can have an `address`".into());
        }
        let args = file.args.into_iter().enumerate();
        let args = args
            .map(|(index, arg)| arg.resolve(directory).map_err(|error| format!("argument {index}: {error}")));
        let args = args.collect::<Result<_, _>>()?;
        Ok(Launch {
            kernel: file.kernel,
            grid: file.grid,
            block: file.block,
            dynamic_lds_bytes: file.dynamic_lds,
            global_offset: file.global_offset,
            dimensions: file.dimensions,
            stack_bytes: file.stack,
            args,
            memory: further_buffers(file.memory, directory)?,
            ..Launch::default()
        })
    }

    /// Compares each buffer with its expectation, if it has one. Gives their number.
    pub fn check(&self, outcome: &Outcome) -> Result<usize, String> {
        let (mut compared, mut failures) = (0, Vec::new());
        for (index, _, expected, bytes) in self.buffers(outcome) {
            let Some(Expectation { array, rtol, atol, mask }) = expected else { continue };
            compared += 1;
            let masked = mask.as_ref().map(|mask| {
                let triples = mask.bytes.iter().zip(bytes).zip(&array.bytes);
                Vec::from_iter(
                    triples.map(|((&counts, &got), &expected)| if counts == 0 { expected } else { got }),
                )
            });
            if let Err(error) = array.compare(masked.as_deref().unwrap_or(bytes), *rtol, *atol) {
                failures.push(format!(
                    "{} of `{}` is not as expected: {error}",
                    self.buffer_name(index),
                    self.kernel
                ));
            }
        }
        if failures.is_empty() { Ok(compared) } else { Err(failures.join("\n")) }
    }

    /// What messages call one of an outcome's buffers.
    pub fn buffer_name(&self, index: usize) -> String {
        match index.checked_sub(self.args.len()) {
            Some(further) => format!("the buffer at {:#x}", self.memory[further].0),
            None => format!("argument {index}"),
        }
    }

    fn all_args(&self) -> impl Iterator<Item = &Arg> {
        self.args.iter().chain(self.memory.iter().map(|(_, buffer)| buffer))
    }

    /// Those that its arrays were read from.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        let arrays = self.all_args().flat_map(|arg| match arg {
            Arg::Buffer { contents, expected: Some(it) } => {
                [Some(contents), Some(&it.array), it.mask.as_deref()]
            }
            Arg::Buffer { contents, expected: None } => [Some(contents), None, None],
            _ => [None; 3],
        });
        arrays.filter_map(|array| array?.file.as_deref())
    }

    /// Those that [`Launch::write_buffers`] writes.
    pub fn buffer_paths(&self, directory: &Path) -> impl Iterator<Item = PathBuf> {
        let buffers = self.all_args().enumerate().filter(|(_, arg)| matches!(arg, Arg::Buffer { .. }));
        buffers.map(|(index, _)| buffer_path(directory, index))
    }

    /// Writes each buffer as `argN.npy`, with the type and shape of its expectation or else its input.
    pub fn write_buffers(&self, outcome: &Outcome, directory: &Path) -> Result<(), String> {
        let failed = |path: &Path, error| format!("cannot write {}: {error}", path.display());
        std::fs::create_dir_all(directory).map_err(|error| failed(directory, error))?;
        for (index, contents, expected, bytes) in self.buffers(outcome) {
            let expected =
                expected.map(|expected| &expected.array).filter(|array| array.bytes.len() == bytes.len());
            let array = expected.unwrap_or(contents).with_bytes(bytes.to_vec());
            let path = buffer_path(directory, index);
            array
                .to_npy()
                .and_then(|npy| std::fs::write(&path, npy))
                .map_err(|error| failed(&path, error))?;
        }
        Ok(())
    }

    fn buffers<'a>(
        &'a self,
        outcome: &'a Outcome,
    ) -> impl Iterator<Item = (usize, &'a Array, Option<&'a Expectation>, &'a [u8])> {
        self.all_args().zip(&outcome.buffers).enumerate().filter_map(|(index, pair)| match pair {
            (Arg::Buffer { contents, expected }, Some(bytes)) => {
                Some((index, contents, expected.as_ref(), &bytes[..]))
            }
            _ => None,
        })
    }
}

impl ArgFile {
    fn resolve(self, directory: &Path) -> Result<Arg, String> {
        let buffer = |contents| Arg::Buffer { contents, expected: None };
        if self.zeros.is_some_and(|bytes| bytes > MAX_REGION_BYTES) {
            return Err(format!("a buffer holds at most {MAX_REGION_BYTES} bytes"));
        }
        let kinds = [
            self.buffer.as_ref().map(|path| Array::read(&directory.join(path))).transpose()?.map(buffer),
            self.zeros.map(|bytes| buffer(Array::of_bytes(vec![0; bytes as usize]))),
            self.i32.map(|value| Arg::Value(value.to_le_bytes().into())),
            self.u32.map(|value| Arg::Value(value.to_le_bytes().into())),
            self.i64.map(|value| Arg::Value(value.to_le_bytes().into())),
            self.u64.map(|value| Arg::Value(value.to_le_bytes().into())),
            self.f32.map(|value| Arg::Value((value as f32).to_le_bytes().into())),
            self.f64.map(|value| Arg::Value(value.to_le_bytes().into())),
            self.bytes.as_deref().map(parse_hex).transpose()?.map(Arg::Value),
            self.local.map(Arg::Local),
        ];
        let mut kinds = kinds.into_iter().flatten();
        let (Some(mut arg), None) = (kinds.next(), kinds.next()) else {
            return Err(
                "give exactly one of buffer, zeros, i32, u32, i64, u64, f32, f64, bytes and local".into()
            );
        };
        match (&mut arg, &self.expect) {
            (Arg::Buffer { contents, expected }, Some(path)) => {
                *expected = Some(self.expectation(directory, &directory.join(path), contents.bytes.len())?);
            }
            (_, Some(_)) => return Err("only `buffer` and `zeros` can have `expect`".into()),
            _ if self.rtol.or(self.atol).is_some() => return Err("`rtol` and `atol` need `expect`".into()),
            _ if self.mask.is_some() => return Err("`mask` needs `expect`".into()),
            _ => {}
        }
        Ok(arg)
    }

    fn expectation(&self, directory: &Path, path: &Path, buffer_bytes: usize) -> Result<Expectation, String> {
        let (array, rtol, atol) = (Array::read(path)?, self.rtol.unwrap_or(0.0), self.atol.unwrap_or(0.0));
        if array.bytes.len() > buffer_bytes {
            return Err(format!(
                "{} has {} bytes, but the buffer has {buffer_bytes}",
                path.display(),
                array.bytes.len()
            ));
        }
        if array.bytes.is_empty() && buffer_bytes > 0 {
            return Err(format!("{} is empty, so it would check nothing", path.display()));
        }
        if rtol < 0.0 || atol < 0.0 {
            return Err("`rtol` and `atol` cannot be negative".into());
        }
        let mask = self.mask.as_ref().map(|mask| Array::read(&directory.join(mask))).transpose()?;
        if mask.as_ref().is_some_and(|mask| mask.bytes.len() != array.bytes.len()) {
            return Err(format!("`mask` needs {} bytes, as {} has", array.bytes.len(), path.display()));
        }
        Ok(Expectation { array, rtol, atol, mask: mask.map(Box::new) })
    }
}

fn further_buffers(entries: Vec<ArgFile>, directory: &Path) -> Result<Vec<(u64, Arg)>, String> {
    /// Nothing else is placed here.
    const LIMIT: u64 = 1 << 40;
    let (mut buffers, mut end) = (Vec::new(), 1 << 32);
    for (index, entry) in entries.into_iter().enumerate() {
        let refuse = |error: String| format!("buffer {index} of `memory`: {error}");
        let address = entry.address.filter(|address| (end..LIMIT).contains(address));
        let address =
            address.ok_or_else(|| refuse(format!("it needs an `address` from {end} to {LIMIT}")))?;
        let buffer = entry.resolve(directory).map_err(refuse)?;
        let Arg::Buffer { contents, .. } = &buffer else {
            return Err(refuse("give `buffer` or `zeros`".into()));
        };
        end = address + contents.bytes.len().max(1) as u64;
        buffers.push((address, buffer));
    }
    Ok(buffers)
}

fn buffer_path(directory: &Path, index: usize) -> PathBuf {
    directory.join(format!("arg{index}.npy"))
}

fn parse_hex(text: &str) -> Result<Vec<u8>, String> {
    let digit = |digit: u8| char::from(digit).to_digit(16);
    let bytes =
        text.as_bytes().chunks(2).map(|pair| Some((digit(pair[0])? * 16 + digit(*pair.get(1)?)?) as u8));
    bytes.collect::<Option<_>>().ok_or_else(|| "`bytes` needs two hexadecimal digits for each byte".into())
}

#[cfg(test)]
mod tests {
    use expect_test::{Expect, expect};

    use super::*;

    fn check(arg: &str, expected: Expect) {
        let text = format!(
            "\u{feff}{{\"kernel\": \"k\", \"grid\": [1, 1, 1],\r\n\"block\": [1, 1, 1], \"args\": [{arg}]}}"
        );
        let launch = Launch::parse(&text, Path::new(""));
        expected.assert_eq(&launch.map_or_else(|error| error, |launch| format!("{:?}", launch.args)));
    }

    #[test]
    fn reads_values_as_little_endian_bytes() {
        check(
            r#"{"i32": -2}, {"bytes": "0aFF"}"#,
            expect!["[Value([254, 255, 255, 255]), Value([10, 255])]"],
        );
    }

    #[test]
    fn refuses_mistakes_by_name() {
        check(
            r#"{"zeros": 4, "expected": "e.npy"}"#,
            expect![
                "unknown field `expected`, expected one of `buffer`, `zeros`, `expect`, `mask`, `address`, `rtol`, `atol`, `i32`, `u32`, `i64`, `u64`, `f32`, `f64`, `bytes`, `local` at line 2 column 52"
            ],
        );
        check(
            r#"{"zeros": 4, "i32": 1}"#,
            expect![
                "argument 0: give exactly one of buffer, zeros, i32, u32, i64, u64, f32, f64, bytes and local"
            ],
        );
        check(r#"{"zeros": 4, "rtol": 1}"#, expect!["argument 0: `rtol` and `atol` need `expect`"]);
        check(
            r#"{"bytes": "abc"}"#,
            expect!["argument 0: `bytes` needs two hexadecimal digits for each byte"],
        );
        check(r#"{"u32": -1}"#, expect!["invalid value: integer `-1`, expected u32 at line 2 column 39"]);
    }
}
