//! Running a kernel on the emulator.

use std::ffi::c_char;
use std::io::{Write, stderr, stdout};
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};

use swell_emu::{Arg, Array, Device, Launch, Options, Storage};
use swell_hip::{Module, Output, Services};
use swell_object::CodeObject;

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
    /// No argument, but writable memory that the kernel may reach in place, at the caller's own address.
    Mapped = 3,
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

/// What few runs need. Zeros are the defaults.
#[repr(C)]
#[derive(Default)]
pub struct SwellRunOptions {
    /// What OpenCL adds to each global id.
    global_offset: [u64; 3],
    /// What OpenCL's `get_work_dim` gives. 0 stands for as many as the launch uses.
    dimensions: u16,
    /// Makes all workgroups resident at once, so that they can wait for each other.
    is_cooperative: bool,
    /// For `swell_run_stop` to set.
    is_stopped: bool,
}

/// Runs a kernel of a code object on the emulator. The result has no output; a fault is its diagnostic.
/// What the kernel prints goes to standard output and standard error.
///
/// # Safety
/// `code` has `size` bytes. The launch's pointers are valid, and its buffers writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn swell_run(code: *const u8, size: usize, launch: &SwellLaunch) -> Box<SwellResult> {
    unsafe { swell_run_with(code, size, launch, &mut SwellRunOptions::default()) }
}

/// As `swell_run`, with options.
///
/// # Safety
/// As for `swell_run`. `options` is valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn swell_run_with(
    code: *const u8,
    size: usize,
    launch: &SwellLaunch,
    options: *mut SwellRunOptions,
) -> Box<SwellResult> {
    Box::new(match catch_unwind(AssertUnwindSafe(|| unsafe { run(slice(code, size), launch, options) })) {
        Ok(Ok(())) => SwellResult::success(Vec::new()),
        Ok(Err(fault)) if unsafe { stop_flag(options) }.load(Ordering::Relaxed) => {
            SwellResult::failure(SwellStatus::Cancelled, format!("error: {fault}"))
        }
        Ok(Err(fault)) => SwellResult::failure(SwellStatus::BadInput, format!("error: {fault}")),
        Err(_) => SwellResult::failure(SwellStatus::Internal, BUG),
    })
}

/// Asks the run that another thread makes with `options` to end soon.
///
/// # Safety
/// `options` is valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn swell_run_stop(options: *mut SwellRunOptions) {
    unsafe { stop_flag(options) }.store(true, Ordering::Relaxed);
}

/// The result must not outlive the call that was given `options`.
unsafe fn stop_flag(options: *mut SwellRunOptions) -> &'static AtomicBool {
    unsafe { AtomicBool::from_ptr(&raw mut (*options).is_stopped) }
}

unsafe fn run(code: &[u8], given: &SwellLaunch, more: *mut SwellRunOptions) -> Result<(), String> {
    let (mapped, arguments): (Vec<_>, Vec<_>) = unsafe { slice(given.arguments, given.argument_count) }
        .iter()
        .partition(|argument| matches!(argument.kind, SwellArgumentKind::Mapped));
    let copy = |argument: &SwellArgument| unsafe { slice(argument.data, argument.size) }.to_vec();
    let args = arguments.iter().map(|argument| match argument.kind {
        SwellArgumentKind::Buffer => {
            Arg::Buffer { contents: Array::of_bytes(copy(argument)), expected: None }
        }
        SwellArgumentKind::Local => Arg::Local(argument.size.try_into().unwrap_or(u32::MAX)),
        _ => Arg::Value(copy(argument)),
    });
    let SwellLaunch { grid, block, dynamic_lds_bytes, .. } = *given;
    // Another thread may be writing the last field.
    let (global_offset, dimensions, is_cooperative) =
        unsafe { ((*more).global_offset, (*more).dimensions, (*more).is_cooperative) };
    let mut launch = Launch {
        kernel: unsafe { text(given.kernel) },
        grid,
        block,
        dynamic_lds_bytes,
        global_offset,
        dimensions: Some(dimensions).filter(|&it| it > 0),
        is_cooperative,
        args: args.collect(),
        ..Launch::default()
    };
    let mut options = Options { stop: Some(unsafe { stop_flag(more) }), ..Options::default() };
    if given.max_instructions > 0 {
        options.max_instructions = given.max_instructions;
    }

    let (object, mut device) = (CodeObject::read(code)?, Device::default());
    for range in merged(&mapped) {
        let bytes = unsafe { std::slice::from_raw_parts_mut(range.start as *mut u8, range.len()) };
        device.add("an array".into(), Storage::Mapped(bytes));
    }
    let module = Module::load(&object, &mut device)?;
    let kernel = module.kernel(&launch.kernel)?;
    let outcome =
        Services::default().launch(&mut device, &module, &kernel, &mut launch, &options, &mut print)?;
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

/// The addresses of mapped memory, with those that overlap joined.
fn merged(mapped: &[&SwellArgument]) -> Vec<Range<usize>> {
    let mut ranges = Vec::from_iter(mapped.iter().map(|it| it.data as usize..it.data as usize + it.size));
    ranges.retain(|range| !range.is_empty());
    ranges.sort_by_key(|range| range.start);
    ranges.dedup_by(|later, earlier| {
        let overlaps = later.start < earlier.end;
        if overlaps {
            earlier.end = earlier.end.max(later.end);
        }
        overlaps
    });
    ranges
}

/// A reader that has seen enough may close the pipe.
fn print(output: Output, text: &[u8]) {
    _ = match output {
        Output::Standard => stdout().write_all(text).and_then(|()| stdout().flush()),
        Output::Error => stderr().write_all(text),
    };
}
