//! The command's allocator. When memory runs out it gives an error and exit status 1, where Rust would abort.

#![allow(unsafe_code, reason = "an allocator cannot be written without it")]

use std::alloc::{GlobalAlloc, Layout};
use std::io::Write;

use mimalloc::MiMalloc;

pub struct Allocator;

// SAFETY: every call goes to `MiMalloc` as it is, and nothing unwinds.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        checked(unsafe { MiMalloc.alloc(layout) }, layout.size())
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        checked(unsafe { MiMalloc.alloc_zeroed(layout) }, layout.size())
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        checked(unsafe { MiMalloc.realloc(block, layout, new_size) }, new_size)
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        unsafe { MiMalloc.dealloc(block, layout) }
    }
}

#[inline]
fn checked(block: *mut u8, size_bytes: usize) -> *mut u8 {
    if block.is_null() { give_up(size_bytes) } else { block }
}

/// Allocates nothing.
#[cold]
fn give_up(size_bytes: usize) -> ! {
    let message = format_args!("out of memory: cannot allocate {size_bytes} bytes");
    let mut stderr = std::io::stderr().lock();
    _ = if crate::console::is_json() {
        let place = r#""file":null,"line":null,"column":null"#;
        writeln!(
            stderr,
            r#"{{"severity":"error","message":"{message}",{place},"rendered":"error: {message}"}}"#
        )
    } else {
        writeln!(stderr, "error: {message}")
    };
    std::process::exit(1)
}
