//! The process that owns the daemon's socket.
//!
//! Builds run in a worker process. Running out of memory ends a process, whether an allocation fails or the kernel
//! kills it, so the worker is started again when it dies. Clients that connect meanwhile wait in the socket's queue.

use std::io::{self, ErrorKind, Read};
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileTypeExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{fs, thread};

use rustix::fs::Mode;

const PAUSE: Duration = Duration::from_millis(100);

/// `worker` must call [`serve`](crate::serve). This returns when it has done so successfully.
pub fn supervise(socket: &Path, worker: &mut Command, say: &dyn Fn(&str)) -> Result<(), String> {
    let listener = bind(socket).map_err(|error| format!("cannot listen on {}: {error}", socket.display()))?;
    worker.stdin(OwnedFd::from(listener)).stdout(Stdio::piped());
    let mut is_first = true;
    loop {
        let mut child =
            worker.spawn().map_err(|error| format!("cannot start the daemon's worker: {error}"))?;
        let is_ready = child.stdout.take().is_some_and(|mut pipe| pipe.read_exact(&mut [0]).is_ok());
        if is_ready && std::mem::take(&mut is_first) {
            say(&format!("listening on {}", socket.display()));
        }
        let status = child.wait().map_err(|error| format!("cannot wait for the daemon's worker: {error}"))?;
        if status.success() {
            return Ok(());
        }
        if !is_ready {
            return Err(format!("the daemon's worker did not start ({status})"));
        }
        say(&format!(
            "warning: the worker has died ({status}); its sessions are lost, and another takes over"
        ));
        thread::sleep(PAUSE);
    }
}

/// The socket is never open to other users, not even for a moment.
fn bind(socket: &Path) -> io::Result<UnixListener> {
    match fs::symlink_metadata(socket) {
        Ok(file) if !file.file_type().is_socket() => {
            return Err(io::Error::other("it exists and is no socket"));
        }
        Ok(_) if is_alive(socket)? => return Err(io::Error::other("a daemon is running there already")),
        Ok(_) => fs::remove_file(socket)?,
        Err(_) => {}
    }
    let mask = rustix::process::umask(Mode::from_raw_mode(0o177));
    let listener = UnixListener::bind(socket);
    rustix::process::umask(mask);
    listener
}

/// The worker of a daemon that has just been killed holds the socket for a moment more, and then resets it.
fn is_alive(socket: &Path) -> io::Result<bool> {
    let greeting = UnixStream::connect(socket).and_then(|mut stream| {
        stream.set_read_timeout(Some(Duration::from_secs(1)))?;
        stream.read(&mut [0])
    });
    match greeting.as_ref().map_err(io::Error::kind) {
        Err(ErrorKind::ConnectionRefused | ErrorKind::ConnectionReset) => Ok(false),
        Err(ErrorKind::WouldBlock) => Ok(true),
        _ => greeting.map(|_| true),
    }
}
