//! The code generator that Triton loads from `TRITON_AMD_CODEGEN_PATH`.

mod stock;

use std::cell::Cell;
use std::ffi::{CString, c_char, c_int, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::LazyLock;

use swell_driver::{Emit, Level};

use self::stock::Stock;
use crate::{BUG, State, SwellStatus, c_string, slice, text};

const ABI_VERSION: u32 = 1;

thread_local! {
    /// The assembly that Triton's own generator last gave, which its own assembler is to take next.
    static HANDED_BACK: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

/// The start of Triton's options. The flags after these do not change what swell does.
#[repr(C)]
pub struct TritonOptions {
    abi_version: u32,
    triple: *const c_char,
    processor: *const c_char,
    features: *const c_char,
    abi: *const c_char,
    flags: *const c_char,
    disabled_passes: *const c_char,
    enable_fp_fusion: u8,
    disable_optimization: u8,
}

// Triton frees a result by its address alone, as C does.
unsafe extern "C" {
    safe fn calloc(count: usize, size: usize) -> *mut c_char;
    fn free(pointer: *mut c_void);
}

/// Hands over the result of `work`, or its error, with a zero byte after it.
fn answer(
    work: impl FnOnce() -> Result<Vec<u8>, String>,
    output: &mut *mut c_char,
    size: &mut usize,
    error: &mut *mut c_char,
) -> c_int {
    let outcome = catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(BUG.into()));
    (*output, *size, *error) = (std::ptr::null_mut(), 0, std::ptr::null_mut());
    let (bytes, place, status) = match outcome {
        Ok(bytes) => (bytes, output, 0),
        Err(message) => (message.into_bytes(), error, 1),
    };
    *place = calloc(bytes.len() + 1, 1);
    if place.is_null() {
        return 1;
    }
    unsafe { place.copy_from_nonoverlapping(bytes.as_ptr().cast(), bytes.len()) };
    *size = if status == 0 { bytes.len() } else { 0 };
    status
}

#[unsafe(no_mangle)]
unsafe extern "C" fn triton_amdgpu_compile(
    ir: *const u8,
    ir_size: usize,
    all_options: *const TritonOptions,
    assembly: &mut *mut c_char,
    size: &mut usize,
    error: &mut *mut c_char,
) -> c_int {
    let (ir, options) = unsafe { (slice(ir, ir_size), &*all_options) };
    let work = || {
        if options.abi_version != ABI_VERSION {
            return Err(format!(
                "swell has version {ABI_VERSION} of Triton's interface, not {}",
                options.abi_version
            ));
        }
        let mut state = State::default();
        state.add("<triton>", ir, false);
        (state.options.gpu, state.options.features) =
            unsafe { (Some(text(options.processor)), text(options.features)) };
        state.options.level = if options.disable_optimization == 0 { Level::O3 } else { Level::O0 };
        state.options.emit = Emit::Assembly;
        let result = state.compile(&Default::default());
        if result.status == SwellStatus::Ok {
            return Ok(result.output);
        }
        let refusal = Vec::from_iter(result.diagnostics.iter().map(|it| it.0.to_string_lossy())).join("\n");
        let Some(stock) = Stock::get() else { return Err(refusal) };
        let assembly = unsafe { stock.compile(ir, all_options) }?;
        let cause = refusal.lines().next().unwrap_or_default();
        eprintln!("warning: swell left a kernel to Triton's own compiler: {cause}");
        HANDED_BACK.set(assembly.clone());
        Ok(assembly)
    };
    answer(work, assembly, size, error)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn triton_amdgpu_assemble(
    assembly: *const u8,
    assembly_size: usize,
    triple: *const c_char,
    processor: *const c_char,
    features: *const c_char,
    object: &mut *mut c_char,
    size: &mut usize,
    error: &mut *mut c_char,
) -> c_int {
    let work = || {
        let assembly = unsafe { slice(assembly, assembly_size) };
        if let Some(stock) = (HANDED_BACK.take() == assembly).then(Stock::get).flatten() {
            return unsafe { stock.assemble(assembly, [triple, processor, features]) };
        }
        let (processor, features) = unsafe { (text(processor), text(features)) };
        let assembly = str::from_utf8(assembly).map_err(|error| error.to_string())?;
        Ok(crate::assemble(&processor, &features, assembly)?.to_relocatable())
    };
    answer(work, object, size, error)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn triton_amdgpu_free(pointer: *mut c_void) {
    unsafe { free(pointer) }
}

/// Triton puts this in its cache keys. A run that forbids falling back must not find a kernel that did.
#[unsafe(no_mangle)]
extern "C" fn triton_amdgpu_revision() -> *const c_char {
    static TEXT: LazyLock<CString> =
        LazyLock::new(|| c_string(format_args!("swell-{}-{}", swell_server::VERSION, stock::is_allowed())));
    TEXT.as_ptr()
}
