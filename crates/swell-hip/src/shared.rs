//! Memory that the program and the emulator both have mapped.
#![allow(unsafe_code, reason = "mapping memory")]

use std::os::fd::{AsFd, AsRawFd, OwnedFd};

use swell_emu::Storage;

use crate::client::Client;
use crate::error::{Code, Result};

pub(crate) struct SharedMemory {
    /// Where the program has it.
    pub address: u64,
    /// Where we have it.
    start: usize,
    pub size: u64,
}

impl SharedMemory {
    pub fn new(client: &Client, size: u64) -> Result<SharedMemory> {
        let file = anonymous_file().map_err(|error| Code::OutOfMemory.because(error))?;
        rustix::fs::ftruncate(&file, size).map_err(|_| Code::OutOfMemory)?;
        let address = client.map(file.as_fd(), size)?;
        let (anywhere, access) = (std::ptr::null_mut(), libc::PROT_READ | libc::PROT_WRITE);
        // SAFETY: a new mapping at an address of the kernel's choice disturbs nothing.
        let start =
            unsafe { libc::mmap(anywhere, size as usize, access, libc::MAP_SHARED, file.as_raw_fd(), 0) };
        Code::OutOfMemory.unless(start != libc::MAP_FAILED)?;
        Ok(SharedMemory { address, start: start as usize, size })
    }

    /// # Safety
    /// The result must not outlive `self`.
    pub unsafe fn storage(&self) -> Storage {
        Storage::Mapped(unsafe { std::slice::from_raw_parts_mut(self.start as *mut u8, self.size as usize) })
    }
}

impl Drop for SharedMemory {
    fn drop(&mut self) {
        // SAFETY: `new` mapped this range, and no storage refers to it any more.
        unsafe { libc::munmap(self.start as *mut _, self.size as usize) };
    }
}

#[cfg(target_os = "linux")]
fn anonymous_file() -> std::io::Result<OwnedFd> {
    Ok(rustix::fs::memfd_create("swell-hip", rustix::fs::MemfdFlags::CLOEXEC)?)
}

#[cfg(not(target_os = "linux"))]
fn anonymous_file() -> std::io::Result<OwnedFd> {
    Ok(tempfile::tempfile()?.into())
}
