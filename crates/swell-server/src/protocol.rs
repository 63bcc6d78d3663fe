//! What client and daemon say to each other. `docs/daemon.md` describes it.
//!
//! A message is a line of JSON, followed by the raw bytes whose sizes it gives. The daemon greets, the
//! client makes one request, the daemon replies and closes the connection.

use std::io::{self, BufRead, Read, Write};
use std::path::PathBuf;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use swell_driver::{Build, Error, Options};

pub const PROTOCOL: u32 = 1;
pub const MAX_REQUEST_LINE_BYTES: u64 = 1 << 20;

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Greeting {
    pub protocol: u32,
    /// A daemon builds only for a client that would give the same output itself.
    pub compiler: String,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    Build { files: Vec<SentFile>, options: Options },
    Status,
    Stop,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct SentFile {
    /// Absolute. With the options, it says which session to use; the daemon never opens it.
    pub path: String,
    /// For diagnostics.
    pub name: String,
    pub is_library: bool,
    pub bytes: u64,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reply {
    Built {
        build: Build,
        bytes: u64,
    },
    Failed(Error),
    /// The compiler's own fault.
    Panicked(String),
    Status(Status),
    Stopped,
    /// The request was malformed.
    Refused(String),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Status {
    pub compiler: String,
    pub pid: u32,
    /// The process that builds.
    #[serde(default)]
    pub worker_pid: u32,
    pub uptime_seconds: u64,
    pub builds: u64,
    /// Most recently used first.
    pub sessions: Vec<SessionStatus>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct SessionStatus {
    pub inputs: Vec<PathBuf>,
    pub options: Options,
    pub memory_bytes: usize,
}

impl Greeting {
    pub fn ours() -> Greeting {
        Greeting { protocol: PROTOCOL, compiler: format!("swell {}", crate::VERSION) }
    }
}

pub fn send(mut stream: impl Write, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    stream.write_all(&line)
}

pub fn receive<T: DeserializeOwned>(stream: &mut impl BufRead, max_bytes: u64) -> io::Result<T> {
    let mut line = Vec::new();
    match stream.take(max_bytes).read_until(b'\n', &mut line)? as u64 {
        _ if line.ends_with(b"\n") => Ok(serde_json::from_slice(&line)?),
        bytes if bytes == max_bytes => {
            Err(io::Error::other(format!("the message is longer than {max_bytes} bytes")))
        }
        _ => Err(closed()),
    }
}

/// Takes memory as the bytes arrive, not as the peer promises.
pub fn receive_bytes(stream: &mut impl Read, count: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(count.min(1 << 24) as usize);
    if stream.take(count).read_to_end(&mut bytes)? as u64 == count { Ok(bytes) } else { Err(closed()) }
}

fn closed() -> io::Error {
    io::Error::new(io::ErrorKind::UnexpectedEof, "the connection was closed")
}
