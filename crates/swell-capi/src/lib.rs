//! The swell compiler as a C library. `include/swell.h` is generated from this file.

#![allow(unsafe_code, reason = "this is the C boundary")]

/// cbindgen:ignore
mod triton;

use std::ffi::{CStr, CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, MutexGuard, PoisonError};

use swell_driver::{Canceller, Emit, Error, Level, Options, Session, Source};

/// Remembers its last build, and compiles again only what an edit has touched.
///
/// Any thread may use it. Its builds take turns; separate sessions run in parallel.
pub struct SwellSession {
    state: Mutex<State>,
    /// Apart from the state, which a running build holds.
    canceller: Mutex<Option<Canceller>>,
}

#[derive(Default)]
struct State {
    options: Options,
    sources: Vec<Source>,
    session: Option<Session>,
}

/// The outcome of one build. It does not depend on its session.
pub struct SwellResult {
    status: SwellStatus,
    output: Vec<u8>,
    diagnostics: Vec<(CString, (usize, usize))>,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SwellStatus {
    Ok = 0,
    /// The IR is wrong, or cannot be compiled.
    BadInput = 1,
    /// The options make no sense.
    BadUsage = 2,
    Cancelled = 3,
    /// A bug in swell. The session stays usable.
    Internal = 101,
}

const VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), "\0");

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn c_string(text: impl ToString) -> CString {
    CString::new(text.to_string().replace('\0', "\\0")).unwrap_or_default()
}

/// A null pointer stands for the empty string.
unsafe fn text(pointer: *const c_char) -> String {
    if pointer.is_null() {
        String::new()
    } else {
        unsafe { CStr::from_ptr(pointer) }.to_string_lossy().into()
    }
}

unsafe fn bytes<'a>(data: *const u8, size: usize) -> &'a [u8] {
    if size == 0 { &[] } else { unsafe { std::slice::from_raw_parts(data, size) } }
}

fn set_option(options: &mut Options, name: &str, value: &str) -> Option<()> {
    let choice = |names: &[&str]| names.iter().position(|&name| name == value);
    match name {
        "mcpu" => options.gpu = Some(value.to_string()).filter(|gpu| !gpu.is_empty()),
        "mattr" => options.features = value.into(),
        "O" => {
            options.level = [Level::O0, Level::O1, Level::O2, Level::O3, Level::Os, Level::Oz]
                [choice(&["0", "1", "2", "3", "s", "z"])?]
        }
        "emit" => {
            options.emit = [Emit::Hsaco, Emit::Object, Emit::Assembly, Emit::Llvm]
                [choice(&["hsaco", "obj", "asm", "llvm"])?]
        }
        "j" => options.threads = value.parse::<u16>().ok()?.into(),
        _ => return None,
    }
    Some(())
}

impl SwellSession {
    fn new(state: State) -> SwellSession {
        SwellSession { state: Mutex::new(state), canceller: Mutex::default() }
    }

    fn compile(&self) -> SwellResult {
        let state = &mut *lock(&self.state);
        // A session that panics is not put back.
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            let mut session = state.session.take().map_or_else(|| Session::new(state.options.clone()), Ok)?;
            *lock(&self.canceller) = Some(session.canceller());
            session.set_sources(state.sources.clone());
            let build = session.compile();
            state.session = Some(session);
            build
        }));
        lock(&self.canceller).take();
        let listed = |diagnostics: Vec<swell_driver::Diagnostic>| {
            diagnostics.iter().map(|it| (c_string(it), it.position.unwrap_or_default())).collect()
        };
        let single = |message: String| vec![(c_string(message), (0, 0))];
        let (status, output, diagnostics) = match outcome {
            Ok(Ok(build)) => (SwellStatus::Ok, build.output, listed(build.diagnostics)),
            Ok(Err(Error::Input(diagnostics))) => (SwellStatus::BadInput, Vec::new(), listed(diagnostics)),
            Ok(Err(error @ Error::Cancelled)) => {
                (SwellStatus::Cancelled, Vec::new(), single(error.to_string()))
            }
            Ok(Err(error)) => (SwellStatus::BadUsage, Vec::new(), single(error.to_string())),
            Err(_) => (
                SwellStatus::Internal,
                Vec::new(),
                single("error: a bug in swell; see standard error".into()),
            ),
        };
        SwellResult { status, output, diagnostics }
    }
}

/// The library's version, such as "0.1.0".
#[unsafe(no_mangle)]
pub extern "C" fn swell_version() -> *const c_char {
    VERSION.as_ptr().cast()
}

/// Compiles one module of text or bitcode to a code object, with the default options.
///
/// # Safety
/// `mcpu` is a string, or null if the IR names the GPU. `data` has `size` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn swell_compile(
    mcpu: *const c_char,
    data: *const u8,
    size: usize,
) -> Box<SwellResult> {
    let mut state =
        State { sources: vec![Source::new("<memory>", unsafe { bytes(data, size) })], ..State::default() };
    set_option(&mut state.options, "mcpu", &unsafe { text(mcpu) });
    Box::new(SwellSession::new(state).compile())
}

#[unsafe(no_mangle)]
pub extern "C" fn swell_session_new() -> Box<SwellSession> {
    Box::new(SwellSession::new(State::default()))
}

/// Accepts null. No other call on the session may be running.
#[unsafe(no_mangle)]
pub extern "C" fn swell_session_free(session: Option<Box<SwellSession>>) {
    drop(session);
}

/// Sets "mcpu", "mattr", "O", "emit" or "j" to a value that the flag of `swell build` takes. Returns false,
/// changing nothing, for any other name or value. A changed option makes the next build a clean one.
///
/// # Safety
/// `name` and `value` are strings.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn swell_session_set_option(
    session: &SwellSession,
    name: *const c_char,
    value: *const c_char,
) -> bool {
    let state = &mut *lock(&session.state);
    let before = state.options.clone();
    let known = set_option(&mut state.options, &unsafe { text(name) }, &unsafe { text(value) }).is_some();
    state.session.take_if(|_| state.options != before);
    known
}

/// Copies in a module of text or bitcode. Of a library, only what the other sources use is linked.
///
/// # Safety
/// `name`, which diagnostics use, is a string. `data` has `size` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn swell_session_add_source(
    session: &SwellSession,
    name: *const c_char,
    data: *const u8,
    size: usize,
    is_library: bool,
) {
    let (name, data) = unsafe { (text(name), bytes(data, size)) };
    lock(&session.state).sources.push(if is_library {
        Source::library(name, data)
    } else {
        Source::new(name, data)
    });
}

/// Drops the sources, so that edited ones can be added. What was compiled is remembered.
#[unsafe(no_mangle)]
pub extern "C" fn swell_session_clear_sources(session: &SwellSession) {
    lock(&session.state).sources.clear();
}

#[unsafe(no_mangle)]
pub extern "C" fn swell_session_compile(session: &SwellSession) -> Box<SwellResult> {
    Box::new(session.compile())
}

/// Asks the build that another thread is running, if any, to end soon.
#[unsafe(no_mangle)]
pub extern "C" fn swell_session_cancel(session: &SwellSession) {
    lock(&session.canceller).iter().for_each(Canceller::cancel);
}

/// Accepts null.
#[unsafe(no_mangle)]
pub extern "C" fn swell_result_free(result: Option<Box<SwellResult>>) {
    drop(result);
}

#[unsafe(no_mangle)]
pub extern "C" fn swell_result_status(result: &SwellResult) -> SwellStatus {
    result.status
}

/// The output, which lives as long as the result. It is empty unless the build succeeded.
#[unsafe(no_mangle)]
pub extern "C" fn swell_result_output(result: &SwellResult, size: &mut usize) -> *const u8 {
    *size = result.output.len();
    result.output.as_ptr()
}

/// A diagnostic as a terminal shows it, or null past the last one. It lives as long as the result.
/// `line` and `column` may be null; they count from 1, and are 0 where there is no place.
#[unsafe(no_mangle)]
pub extern "C" fn swell_result_diagnostic(
    result: &SwellResult,
    index: usize,
    line: Option<&mut usize>,
    column: Option<&mut usize>,
) -> *const c_char {
    let Some((message, place)) = result.diagnostics.get(index) else { return std::ptr::null() };
    for (wanted, value) in [(line, place.0), (column, place.1)] {
        wanted.into_iter().for_each(|wanted| *wanted = value);
    }
    message.as_ptr()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn compile(session: &SwellSession, value: &str) -> Box<SwellResult> {
        let ir =
            format!("define amdgpu_kernel void @k(ptr %p) {{\n  store i32 {value}, ptr %p\n  ret void\n}}");
        swell_session_clear_sources(session);
        unsafe { swell_session_add_source(session, c"k.ll".as_ptr(), ir.as_ptr(), ir.len(), false) };
        swell_session_compile(session)
    }

    #[test]
    fn a_session_survives_bad_options_and_bad_input() {
        let session = swell_session_new();
        let set = |name: &CStr, value: &CStr| unsafe {
            swell_session_set_option(&session, name.as_ptr(), value.as_ptr())
        };
        assert!(!set(c"O", c"9") && !set(c"colour", c"red") && set(c"mcpu", c"gfx9999"));
        assert_eq!(compile(&session, "1").status, SwellStatus::BadUsage);
        assert!(set(c"mcpu", c"gfx1100"));
        let (bad, mut line) = (compile(&session, "%missing"), 0);
        assert!(!swell_result_diagnostic(&bad, 0, Some(&mut line), None).is_null());
        assert_eq!((bad.status, line), (SwellStatus::BadInput, 2));
        assert!(compile(&session, "1").output.starts_with(b"\x7fELF"));
    }
}
