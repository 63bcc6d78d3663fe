//! The daemon's worker: it serves each connection on a thread of its own.

use std::io::{self, BufReader, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::{Duration, Instant};
use std::{fs, thread};

use rustix::process::{Signal, set_parent_process_death_signal};
use swell_driver::{Build, Error, Session, Source};

use crate::MAX_INPUT_BYTES;
use crate::protocol::{
    Greeting, MAX_REQUEST_LINE_BYTES, Reply, Request, SentFile, Status, receive, receive_bytes, send,
};
use crate::sessions::{Key, Sessions};

/// How long a client may keep the daemon waiting for its next bytes, or for room to write.
const PATIENCE: Duration = Duration::from_secs(10);
/// How often a build looks whether its client is still there.
const PULSE: Duration = Duration::from_millis(50);
/// Further clients are turned away, and build by themselves.
const MAX_CONNECTIONS: usize = 256;

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The daemon exits after this long without a client.
    pub idle: Option<Duration>,
    pub memory_bytes: usize,
}

struct Daemon {
    socket: PathBuf,
    /// Tells our socket from a later daemon's at the same path.
    inode: u64,
    limits: Limits,
    greeting: Greeting,
    started: Instant,
    sessions: Sessions,
    activity: Mutex<Activity>,
    changed: Condvar,
}

struct Activity {
    connections: usize,
    /// The connections whose whole request has arrived.
    requests: usize,
    last: Instant,
    stopping: bool,
}

/// The work of a process that [`supervise`](crate::supervise) has started, with the socket as its standard input.
/// Returns when a client asks the daemon to stop or it has been idle for too long. The process should end then.
pub fn serve(socket: &Path, limits: Limits) -> Result<(), String> {
    let failed = |error| format!("cannot listen on {}: {error}", socket.display());
    set_parent_process_death_signal(Some(Signal::KILL)).map_err(|error| failed(error.into()))?;
    let listener = UnixListener::from(io::stdin().as_fd().try_clone_to_owned().map_err(failed)?);
    let activity = Activity { connections: 0, requests: 0, last: Instant::now(), stopping: false };
    let daemon = Arc::new(Daemon {
        socket: socket.into(),
        inode: fs::metadata(socket).map_err(failed)?.ino(),
        limits,
        greeting: Greeting::ours(),
        started: Instant::now(),
        sessions: Sessions::default(),
        activity: Mutex::new(activity),
        changed: Condvar::new(),
    });
    let acceptor = daemon.clone();
    thread::Builder::new().spawn(move || acceptor.accept(&listener)).map_err(failed)?;
    // This says that it is ready, and fails if the supervisor has died before its death could be signalled.
    io::stdout().write_all(b"\n").map_err(failed)?;
    daemon.wait_for_the_end();
    Ok(())
}

impl Daemon {
    fn accept(self: Arc<Self>, listener: &UnixListener) {
        for stream in listener.incoming() {
            let Ok(stream) = stream else {
                // Out of descriptors, most likely, until a connection ends.
                thread::sleep(Duration::from_millis(50));
                continue;
            };
            if self.activity().connections < MAX_CONNECTIONS {
                self.update(|activity| activity.connections += 1);
                let daemon = self.clone();
                let serve = move || {
                    // A client that has gone cannot be told of it.
                    _ = daemon.converse(&stream);
                    drop(stream);
                    daemon.sessions.evict(daemon.limits.memory_bytes);
                    daemon.update(|activity| activity.connections -= 1);
                };
                if thread::Builder::new().spawn(serve).is_err() {
                    self.update(|activity| activity.connections -= 1);
                }
            }
        }
    }

    fn converse(&self, mut stream: &UnixStream) -> io::Result<()> {
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.set_write_timeout(Some(PATIENCE))?;
        send(stream, &self.greeting)?;
        let (request, sources) = match read_request(&mut BufReader::new(stream)) {
            Ok(request) => request,
            Err(error) => return send(stream, &Reply::Refused(format!("bad request: {error}"))),
        };
        self.update(|activity| activity.requests += 1);
        let reply = self.answer(request, sources, stream);
        let output = if let Reply::Built { build, .. } = &reply { &build.output[..] } else { &[] };
        let sent = send(stream, &reply).and_then(|()| stream.write_all(output));
        self.update(|activity| activity.requests -= 1);
        sent
    }

    fn answer(&self, request: Request, sources: Vec<Source>, client: &UnixStream) -> Reply {
        match request {
            Request::Build { files, options } => {
                let key = Key { inputs: files.into_iter().map(|file| file.path.into()).collect(), options };
                self.sessions.build(key, |session| {
                    session.set_sources(sources);
                    compile_while_wanted(session, client)
                })
            }
            Request::Status => Reply::Status(Status {
                compiler: self.greeting.compiler.clone(),
                pid: std::os::unix::process::parent_id(),
                worker_pid: std::process::id(),
                uptime_seconds: self.started.elapsed().as_secs(),
                builds: self.sessions.builds(),
                sessions: self.sessions.status(),
            }),
            Request::Stop => {
                self.remove_socket();
                self.update(|activity| activity.stopping = true);
                Reply::Stopped
            }
        }
    }

    /// The builds that are under way get their replies first.
    fn wait_for_the_end(&self) {
        let mut activity = self.activity();
        while !activity.stopping || activity.requests > 0 {
            let idle = self.limits.idle.filter(|_| activity.connections == 0);
            activity = match idle.map(|idle| idle.saturating_sub(activity.last.elapsed())) {
                Some(Duration::ZERO) => return self.remove_socket(),
                Some(left) => self.changed.wait_timeout(activity, left).expect("no holder panics").0,
                None => self.changed.wait(activity).expect("no holder panics"),
            };
        }
    }

    fn remove_socket(&self) {
        if fs::metadata(&self.socket).is_ok_and(|file| file.ino() == self.inode) {
            _ = fs::remove_file(&self.socket);
        }
    }

    fn update(&self, change: impl FnOnce(&mut Activity)) {
        let mut activity = self.activity();
        change(&mut activity);
        activity.last = Instant::now();
        self.changed.notify_one();
    }

    fn activity(&self) -> MutexGuard<'_, Activity> {
        self.activity.lock().expect("no holder panics")
    }
}

/// Cancels the build if the client goes. One that has only closed its own direction still wants the reply.
fn compile_while_wanted(session: &mut Session, mut client: &UnixStream) -> Result<Build, Error> {
    let canceller = session.canceller();
    thread::scope(|scope| {
        let (_building, finished) = channel::<()>();
        _ = thread::Builder::new().spawn_scoped(scope, move || {
            while client.write(&[]).is_ok() {
                if finished.recv_timeout(PULSE) != Err(RecvTimeoutError::Timeout) {
                    return;
                }
            }
            canceller.cancel();
        });
        session.compile()
    })
}

fn read_request(stream: &mut BufReader<&UnixStream>) -> io::Result<(Request, Vec<Source>)> {
    let request = receive(stream, MAX_REQUEST_LINE_BYTES)?;
    let Request::Build { files, .. } = &request else { return Ok((request, Vec::new())) };
    if files.iter().fold(0, |total, file| file.bytes.saturating_add(total)) >= MAX_INPUT_BYTES {
        return Err(io::Error::other("the inputs are larger than the limit of 2 GiB"));
    }
    let read = |SentFile { name, is_library, bytes, .. }: &SentFile| {
        let content = receive_bytes(stream, *bytes)?;
        Ok(if *is_library { Source::library(name, content) } else { Source::new(name, content) })
    };
    let sources = files.iter().map(read).collect::<io::Result<_>>()?;
    Ok((request, sources))
}
