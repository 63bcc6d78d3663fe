//! The swell compiler as a C library. `include/swell.h` is generated from this file.

#![allow(unsafe_code, reason = "this is the C boundary")]

mod run;
/// cbindgen:ignore
mod triton;

use std::ffi::{CStr, CString, OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use swell_driver::{Build, Canceller, Emit, Error, Level, Options, Session};
use swell_isa::Target;
use swell_server::{Client, InputFile, Reply, VERSION, default_daemon};

/// Remembers its last build, and compiles again only what an edit has touched.
///
/// Any thread may use it. Its builds take turns; separate sessions run in parallel.
#[derive(Default)]
pub struct SwellSession {
    state: Mutex<State>,
    /// Apart from the state, which a running build holds.
    canceller: Mutex<Option<Canceller>>,
}

#[derive(Default)]
struct State {
    options: Options,
    files: Vec<InputFile>,
    contents: Vec<Vec<u8>>,
    session: Option<Session>,
}

/// The outcome of one build or run. It does not depend on its session.
pub struct SwellResult {
    status: SwellStatus,
    output: Vec<u8>,
    diagnostics: Vec<(CString, (usize, usize))>,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SwellStatus {
    Ok = 0,
    /// The IR is wrong or cannot be compiled, or a kernel faults.
    BadInput = 1,
    /// The options make no sense.
    BadUsage = 2,
    Cancelled = 3,
    /// A bug in swell. The session stays usable.
    Internal = 101,
}

const BUG: &str = "error: a bug in swell; see standard error";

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

unsafe fn slice<'a, T>(data: *const T, size: usize) -> &'a [T] {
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

impl State {
    fn add(&mut self, name: &str, bytes: &[u8], is_library: bool) {
        self.files.push(InputFile { path: name.into(), is_library });
        self.contents.push(bytes.into());
    }

    /// Nothing if there is no daemon, or it gives no answer.
    fn ask_daemon(&self) -> Option<Result<Build, Error>> {
        let client = Client::connect(&default_daemon()?).ok()?;
        let contents = Vec::from_iter(self.contents.iter().map(|bytes| swell_server::Content::Bytes(bytes)));
        match client.build(&self.files, &contents, &self.options).ok()? {
            Reply::Built { build, .. } => Some(Ok(build)),
            Reply::Failed(error) => Some(Err(error)),
            _ => None,
        }
    }

    /// A session that panics is not put back.
    fn build(&mut self, canceller: &Mutex<Option<Canceller>>) -> Result<Build, Error> {
        let mut session = self.session.take().map_or_else(|| Session::new(self.options.clone()), Ok)?;
        session.set_sources(
            self.files.iter().zip(&self.contents).map(|(file, bytes)| file.source(bytes.clone())),
        );
        *lock(canceller) = Some(session.canceller());
        let build = session.compile();
        self.session = Some(session);
        build
    }

    fn compile(&mut self, canceller: &Mutex<Option<Canceller>>) -> SwellResult {
        let outcome =
            catch_unwind(AssertUnwindSafe(|| self.ask_daemon().unwrap_or_else(|| self.build(canceller))));
        lock(canceller).take();
        let (status, output, diagnostics) = match outcome {
            Ok(Ok(build)) => (SwellStatus::Ok, build.output, build.diagnostics),
            Ok(Err(Error::Input(diagnostics))) => (SwellStatus::BadInput, Vec::new(), diagnostics),
            Ok(Err(error @ Error::Cancelled)) => return SwellResult::failure(SwellStatus::Cancelled, error),
            Ok(Err(error)) => return SwellResult::failure(SwellStatus::BadUsage, error),
            Err(_) => return SwellResult::failure(SwellStatus::Internal, BUG),
        };
        let diagnostics =
            diagnostics.iter().map(|it| (c_string(it), it.position.unwrap_or_default())).collect();
        SwellResult { status, output, diagnostics }
    }
}

impl SwellResult {
    fn success(output: Vec<u8>) -> SwellResult {
        SwellResult { status: SwellStatus::Ok, output, diagnostics: Vec::new() }
    }

    fn failure(status: SwellStatus, message: impl ToString) -> SwellResult {
        SwellResult { status, output: Vec::new(), diagnostics: vec![(c_string(message), (0, 0))] }
    }
}

/// The library's version and a hash of its sources, such as "0.1.0+5f2c9d01a7e3b864". It suits cache keys.
#[unsafe(no_mangle)]
pub extern "C" fn swell_version() -> *const c_char {
    static TEXT: LazyLock<CString> = LazyLock::new(|| c_string(VERSION));
    TEXT.as_ptr()
}

/// Runs the `swell` command and gives its exit status. It may end the process, and is called at most once.
///
/// # Safety
/// `program`, the file that starts the command again, is a string. `argv` has `argc` strings.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn swell_main(program: *const c_char, argc: usize, argv: *const *const c_char) -> u8 {
    let word = |pointer| OsStr::from_bytes(unsafe { CStr::from_ptr(pointer) }.to_bytes()).to_owned();
    let arguments = unsafe { slice(argv, argc) }.iter().copied().map(word).collect();
    catch_unwind(|| swell::main(word(program).into(), arguments)).unwrap_or(SwellStatus::Internal as u8)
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
    let mut state = State::default();
    state.add("<memory>", unsafe { slice(data, size) }, false);
    set_option(&mut state.options, "mcpu", &unsafe { text(mcpu) });
    Box::new(state.compile(&Mutex::default()))
}

/// Assembles text, such as `emit` = "asm" gives, and links it into a code object.
///
/// # Safety
/// `mcpu` and `assembly` are strings.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn swell_assemble(mcpu: *const c_char, assembly: *const c_char) -> Box<SwellResult> {
    let (mcpu, assembly) = unsafe { (text(mcpu), text(assembly)) };
    Box::new(match catch_unwind(|| assemble(&mcpu, "", &assembly)?.to_shared()) {
        Ok(Ok(code)) => SwellResult::success(code),
        Ok(Err(message)) => SwellResult::failure(SwellStatus::BadInput, format!("error: {message}")),
        Err(_) => SwellResult::failure(SwellStatus::Internal, BUG),
    })
}

fn assemble(gpu: &str, features: &str, assembly: &str) -> Result<swell_object::Object, String> {
    let target = Target::from_name(gpu).and_then(|it| it.with_features(features)).map_err(|error| error.0)?;
    swell_object::assemble(&target, assembly)
        .map_err(|error| format!("line {}: {}", error.line, error.message))
}

#[unsafe(no_mangle)]
pub extern "C" fn swell_session_new() -> Box<SwellSession> {
    Box::default()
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
    let (name, data) = unsafe { (text(name), slice(data, size)) };
    lock(&session.state).add(&name, data, is_library);
}

/// Drops the sources, so that edited ones can be added. What was compiled is remembered.
#[unsafe(no_mangle)]
pub extern "C" fn swell_session_clear_sources(session: &SwellSession) {
    let state = &mut *lock(&session.state);
    state.files.clear();
    state.contents.clear();
}

/// Links and compiles the sources, in the daemon if `SWELL_DAEMON` names one that answers.
#[unsafe(no_mangle)]
pub extern "C" fn swell_session_compile(session: &SwellSession) -> Box<SwellResult> {
    Box::new(lock(&session.state).compile(&session.canceller))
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
