//! The program's process, as the stand-in in `library/library.c` lets us reach it.

use std::io::{Read, Write};
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::net::UnixStream;

use crate::error::{Code, Result};
use crate::services::Output;

pub(crate) struct Client(pub UnixStream);

pub(crate) struct Request {
    /// Empty when a callback has returned.
    pub name: String,
    pub thread: u64,
    pub words: [u64; 16],
}

enum Command {
    Return,
    Read,
    Write,
    String,
    Call,
    Print,
    Allocate,
    Map,
    MapFile,
    Unmap,
    Exit,
}

/// The little-endian number at `offset`.
pub(crate) fn u64_at(bytes: &[u8], offset: usize) -> u64 {
    u64::from(u32_at(bytes, offset)) | u64::from(u32_at(bytes, offset + 4)) << 32
}

pub(crate) fn u32_at(bytes: &[u8], offset: usize) -> u32 {
    u32::from_le_bytes(std::array::from_fn(|index| bytes[offset + index]))
}

impl Client {
    pub fn next_request(&self) -> Result<Request> {
        const NAME_BYTES: usize = 128;
        let mut bytes = [0; NAME_BYTES + 17 * 8];
        (&self.0).read_exact(&mut bytes)?;
        let name = bytes[..NAME_BYTES].split(|&byte| byte == 0).next().unwrap_or_default();
        Ok(Request {
            name: String::from_utf8_lossy(name).into(),
            thread: u64_at(&bytes, NAME_BYTES),
            words: std::array::from_fn(|index| u64_at(&bytes, NAME_BYTES + 8 + 8 * index)),
        })
    }

    pub fn finish_call(&self, result: u64) -> Result {
        self.send(Command::Return, &[result])
    }

    pub fn read_into(&self, address: u64, bytes: &mut [u8]) -> Result {
        Code::InvalidValue.unless(address != 0 || bytes.is_empty())?;
        self.send(Command::Read, &[address, bytes.len() as u64])?;
        Ok((&self.0).read_exact(bytes)?)
    }

    /// The result grows as bytes arrive, so a wild size costs no memory.
    pub fn read(&self, address: u64, size: u64) -> Result<Vec<u8>> {
        Ok(self.read_each(&[(address, size)])?.remove(0))
    }

    /// Asks for many pieces before it waits for the first, though never more than the socket holds.
    pub fn read_each(&self, pieces: &[(u64, u64)]) -> Result<Vec<Vec<u8>>> {
        Code::InvalidValue.unless(pieces.iter().all(|&(address, size)| address != 0 || size == 0))?;
        let mut contents = Vec::new();
        for batch in pieces.chunks(64) {
            for &(address, size) in batch {
                self.send(Command::Read, &[address, size])?;
            }
            for &(_, size) in batch {
                let mut bytes = Vec::new();
                (&self.0).take(size).read_to_end(&mut bytes)?;
                Code::Unknown.unless(bytes.len() as u64 == size)?;
                contents.push(bytes);
            }
        }
        Ok(contents)
    }

    pub fn read_words(&self, address: u64, count: u64) -> Result<Vec<u64>> {
        Ok(self.read(address, count.saturating_mul(8))?.chunks_exact(8).map(|word| u64_at(word, 0)).collect())
    }

    pub fn read_word(&self, address: u64) -> Result<u64> {
        Ok(self.read_words(address, 1)?[0])
    }

    pub fn read_name(&self, address: u64) -> Result<String> {
        Code::InvalidValue.unless(address != 0)?;
        Ok(String::from_utf8_lossy(&self.read(address, self.ask(Command::String, &[address])?)?).into())
    }

    /// The program opens the file, since a relative path starts at its own folder.
    pub fn read_file(&self, path: u64) -> Result<Vec<u8>> {
        Code::InvalidValue.unless(path != 0)?;
        let (address, size) = (self.ask(Command::MapFile, &[path])?, self.answer()?);
        Code::FileNotFound.unless(address != 0)?;
        let bytes = self.read(address, size)?;
        self.unmap(address, size)?;
        Ok(bytes)
    }

    pub fn write(&self, address: u64, bytes: &[u8]) -> Result {
        Code::InvalidValue.unless(address != 0 || bytes.is_empty())?;
        self.send(Command::Write, &[address, bytes.len() as u64])?;
        Ok((&self.0).write_all(bytes)?)
    }

    pub fn write_word(&self, address: u64, value: u64) -> Result {
        self.write(address, &value.to_le_bytes())
    }

    pub fn write_int(&self, address: u64, value: u32) -> Result {
        self.write(address, &value.to_le_bytes())
    }

    /// For a result that the caller may decline with a null pointer.
    pub fn offer(&self, address: u64, bytes: &[u8]) -> Result {
        if address == 0 { Ok(()) } else { self.write(address, bytes) }
    }

    /// Starts a function of the program. Its own calls follow as requests.
    pub fn call(&self, function: u64, [first, second, third]: [u64; 3]) -> Result {
        self.send(Command::Call, &[function, first, second, third])
    }

    /// Through the program's own `stdio`, so that the text keeps its place among the host's.
    pub fn print(&self, output: Output, text: &[u8]) -> Result {
        self.send(Command::Print, &[(output == Output::Error).into(), text.len() as u64])?;
        Ok((&self.0).write_all(text)?)
    }

    /// Copies `text` to the program's heap, for good.
    pub fn add_string(&self, text: &str) -> Result<u64> {
        let address = self.ask(Command::Allocate, &[text.len() as u64 + 1])?;
        self.write(address, text.as_bytes())?;
        Ok(address)
    }

    pub fn map(&self, file: BorrowedFd, size: u64) -> Result<u64> {
        let address = self.ask(Command::Map, &[std::process::id().into(), file.as_raw_fd() as u64, size])?;
        Code::OutOfMemory.unless(address != 0)?;
        Ok(address)
    }

    pub fn unmap(&self, address: u64, size: u64) -> Result {
        self.send(Command::Unmap, &[address, size])
    }

    pub fn exit(&self, status: u8) -> Result {
        self.send(Command::Exit, &[status.into()])
    }

    fn send(&self, command: Command, operands: &[u64]) -> Result {
        let mut words = [command as u64, 0, 0, 0, 0];
        words[1..][..operands.len()].copy_from_slice(operands);
        Ok((&self.0).write_all(words.map(u64::to_le_bytes).as_flattened())?)
    }

    fn ask(&self, command: Command, operands: &[u64]) -> Result<u64> {
        self.send(command, operands)?;
        self.answer()
    }

    fn answer(&self) -> Result<u64> {
        let mut answer = [0; 8];
        (&self.0).read_exact(&mut answer)?;
        Ok(u64::from_le_bytes(answer))
    }
}
