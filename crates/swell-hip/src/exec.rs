//! Starts a program with the stand-in, and serves it and its descendants until it ends.

use std::ffi::OsString;
use std::os::unix::net::UnixListener;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicI32, Ordering};
use std::{env, fs, io, thread};

use crate::runtime::Server;
use crate::{LIBRARY, Settings};

const PRELOADED: &str = "libswell_hip.so";
/// The status of a bug in swell.
const INTERNAL: i32 = 101;

static CHILD: AtomicI32 = AtomicI32::new(0);

/// Gives the program's exit status, which for a signal is 128 more than its number, as in a shell.
pub fn exec(mut command: Command, settings: Settings) -> Result<u8, String> {
    if LIBRARY.is_empty() {
        return Err("HIP programs run only on Linux for x86-64".into());
    }
    let failed = |error| format!("cannot prepare a folder in {}: {error}", env::temp_dir().display());
    let folder = tempfile::Builder::new().prefix("swell-exec-").tempdir().map_err(failed)?;
    let listener = install(folder.path(), &mut command).map_err(failed)?;
    let server = Arc::new(Server::new(settings));
    thread::spawn({
        let server = server.clone();
        move || accept(&listener, &server)
    });

    let name = command.get_program().to_owned();
    let failed = |error| format!("cannot run `{}`: {error}", name.display());
    let mut child = command.spawn().map_err(failed)?;
    CHILD.store(child.id() as i32, Ordering::Relaxed);
    forward_signals();
    let status = child.wait().map_err(failed)?;
    CHILD.store(0, Ordering::Relaxed);
    let status = match (status.code(), status.signal()) {
        _ if server.has_panicked.load(Ordering::Relaxed) => INTERNAL,
        (Some(0), _) => server.has_ignored_fault.load(Ordering::Relaxed).into(),
        (Some(code), _) => code,
        (None, signal) => {
            eprintln!("error: `{}` ended with {status}", name.display());
            128 + signal.unwrap_or(0)
        }
    };
    Ok(status as u8)
}

/// The search path satisfies a program that needs the library. Preloading also wins over a real one that the
/// program finds through its own path.
fn install(folder: &Path, command: &mut Command) -> io::Result<UnixListener> {
    fs::write(folder.join(PRELOADED), LIBRARY)?;
    for version in ["", ".6", ".7"] {
        std::os::unix::fs::symlink(PRELOADED, folder.join(format!("libamdhip64.so{version}")))?;
    }
    // A file of its own, so that the stand-in can tell that the program asked for it.
    fs::write(folder.join("libamdhip64.so.5"), LIBRARY)?;
    // A space would split the list.
    let has_space = folder.as_os_str().as_encoded_bytes().contains(&b' ');
    let preloaded = if has_space { PRELOADED.into() } else { folder.join(PRELOADED).into() };
    let join = |parts: [Option<OsString>; 2]| {
        Vec::from_iter(parts.into_iter().flatten().filter(|part| !part.is_empty())).join(":".as_ref())
    };
    command.env("LD_LIBRARY_PATH", join([Some(folder.into()), env::var_os("LD_LIBRARY_PATH")]));
    command.env("LD_PRELOAD", join([env::var_os("LD_PRELOAD"), Some(preloaded)]));
    command.env("SWELL_EXEC_SOCKET", folder.join("socket"));
    UnixListener::bind(folder.join("socket"))
}

fn accept(listener: &UnixListener, server: &Arc<Server>) {
    for socket in listener.incoming().flatten() {
        let server = server.clone();
        thread::spawn(move || server.serve(socket));
    }
}

/// Passes on the signals that another process sends. Those from the terminal reach the program by themselves.
#[allow(unsafe_code, reason = "the standard library has no signal handlers")]
fn forward_signals() {
    extern "C" fn forward(signal: i32, info: &libc::siginfo_t, _: *mut libc::c_void) {
        let child = CHILD.load(Ordering::Relaxed);
        if info.si_code <= 0 && child > 0 {
            // SAFETY: `kill` may be called in a handler.
            unsafe { libc::kill(child, signal) };
        }
    }
    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGQUIT] {
        // SAFETY: zeros are an empty action, and `forward` has the signature that SA_SIGINFO asks for.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            action.sa_sigaction = forward as *const () as usize;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
            libc::sigaction(signal, &action, std::ptr::null_mut());
        }
    }
}
