//! Running a kernel on the emulator.

use std::ffi::c_char;
use std::panic::{AssertUnwindSafe, catch_unwind};

use swell_emu::{Arg, Array, Launch, Options};

use crate::{BUG, SwellResult, SwellStatus, slice, text};

#[repr(C)]
#[derive(Clone, Copy)]
#[allow(dead_code, reason = "the caller makes these")]
pub enum SwellArgumentKind {
    /// A pointer to global memory. The kernel gets a copy, and the bytes that it changes are written back.
    Buffer = 0,
    /// A scalar or a struct.
    Value = 1,
    /// An OpenCL `__local` pointer to `size` bytes. `data` is not read.
    Local = 2,
}

#[repr(C)]
pub struct SwellArgument {
    kind: SwellArgumentKind,
    data: *mut u8,
    size: usize,
}

#[repr(C)]
pub struct SwellLaunch {
    kernel: *const c_char,
    /// In workgroups.
    grid: [u32; 3],
    /// In work-items.
    block: [u32; 3],
    dynamic_lds_bytes: u32,
    /// The explicit arguments, in order.
    arguments: *const SwellArgument,
    argument_count: usize,
    /// Stops a kernel that has not ended by then. 0 stands for the default of `swell run`.
    max_instructions: u64,
}

/// Runs a kernel of a code object on the emulator. The result has no output; a fault is its diagnostic.
///
/// # Safety
/// `code` has `size` bytes. The launch's pointers are valid, and its buffers writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn swell_run(code: *const u8, size: usize, launch: &SwellLaunch) -> Box<SwellResult> {
    Box::new(match catch_unwind(AssertUnwindSafe(|| unsafe { run(slice(code, size), launch) })) {
        Ok(Ok(())) => SwellResult { status: SwellStatus::Ok, output: Vec::new(), diagnostics: Vec::new() },
        Ok(Err(fault)) => SwellResult::failure(SwellStatus::BadInput, format!("error: {fault}")),
        Err(_) => SwellResult::failure(SwellStatus::Internal, BUG),
    })
}

unsafe fn run(code: &[u8], given: &SwellLaunch) -> Result<(), String> {
    let arguments = unsafe { slice(given.arguments, given.argument_count) };
    let copy = |argument: &SwellArgument| unsafe { slice(argument.data, argument.size) }.to_vec();
    let args = arguments.iter().map(|argument| match argument.kind {
        SwellArgumentKind::Buffer => {
            Arg::Buffer { contents: Array::of_bytes(copy(argument)), expected: None }
        }
        SwellArgumentKind::Value => Arg::Value(copy(argument)),
        SwellArgumentKind::Local => Arg::Local(argument.size.try_into().unwrap_or(u32::MAX)),
    });
    let SwellLaunch { grid, block, dynamic_lds_bytes, .. } = *given;
    let launch = Launch {
        kernel: unsafe { text(given.kernel) },
        grid,
        block,
        dynamic_lds_bytes,
        args: args.collect(),
        ..Launch::default()
    };
    let mut options = Options::default();
    if given.max_instructions > 0 {
        options.max_instructions = given.max_instructions;
    }
    let outcome = swell_emu::emulate(code, &launch, &options)?;
    for ((argument, before), after) in arguments.iter().zip(&launch.args).zip(&outcome.buffers) {
        let (Arg::Buffer { contents, .. }, Some(after)) = (before, after) else { continue };
        // Two arguments may share memory, and the one that was only read must not undo the other.
        for (at, (_, &new)) in
            contents.bytes.iter().zip(after).enumerate().filter(|(_, (old, new))| old != new)
        {
            unsafe { argument.data.add(at).write(new) };
        }
    }
    Ok(())
}
