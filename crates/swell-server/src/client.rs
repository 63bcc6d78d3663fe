//! One request to a daemon.

use std::io::{self, BufReader};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::Duration;

use swell_driver::Options;

use crate::InputFile;
use crate::protocol::{Greeting, PROTOCOL, Reply, Request, SentFile, receive, receive_bytes, send};

/// A daemon greets at once, however busy it is. One that does not is taken for dead.
const PATIENCE: Duration = Duration::from_secs(3);
const MAX_GREETING_BYTES: u64 = 4096;

/// The socket that `SWELL_DAEMON` names.
pub fn default_daemon() -> Option<PathBuf> {
    std::env::var_os("SWELL_DAEMON").filter(|socket| !socket.is_empty()).map(PathBuf::from)
}

pub struct Client {
    stream: BufReader<UnixStream>,
    greeting: Greeting,
}

impl Client {
    pub fn connect(socket: &Path) -> io::Result<Client> {
        let mut stream = BufReader::new(UnixStream::connect(socket)?);
        stream.get_ref().set_read_timeout(Some(PATIENCE))?;
        let greeting: Greeting =
            receive(&mut stream, MAX_GREETING_BYTES).map_err(|error| match error.kind() {
                io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut => io::Error::other("it does not answer"),
                _ => error,
            })?;
        if greeting.protocol != PROTOCOL {
            return Err(io::Error::other(format!(
                "it speaks protocol {}, not {PROTOCOL}",
                greeting.protocol
            )));
        }
        stream.get_ref().set_read_timeout(None)?;
        Ok(Client { stream, greeting })
    }

    /// `contents` are the bytes of each file.
    pub fn build(self, files: &[InputFile], contents: &[Vec<u8>], options: &Options) -> io::Result<Reply> {
        let ours = Greeting::ours();
        if self.greeting != ours {
            return Err(io::Error::other(format!(
                "it is {}, and this is {}",
                self.greeting.compiler, ours.compiler
            )));
        }
        let describe = |(file, content): (&InputFile, &Vec<u8>)| {
            let path = std::path::absolute(&file.path)?.display().to_string();
            Ok(SentFile { path, name: file.name(), is_library: file.is_library, bytes: content.len() as u64 })
        };
        let files = files.iter().zip(contents).map(describe).collect::<io::Result<_>>()?;
        let blobs: Vec<&[u8]> = contents.iter().map(Vec::as_slice).collect();
        self.ask(&Request::Build { files, options: options.clone() }, &blobs)
    }

    pub fn status(self) -> io::Result<Reply> {
        self.ask(&Request::Status, &[])
    }

    /// When this returns, the socket is gone.
    pub fn stop(self) -> io::Result<Reply> {
        self.ask(&Request::Stop, &[])
    }

    fn ask(mut self, request: &Request, blobs: &[&[u8]]) -> io::Result<Reply> {
        send(self.stream.get_ref(), request, blobs)?;
        let mut reply = receive(&mut self.stream, crate::MAX_INPUT_BYTES)?;
        match &mut reply {
            Reply::Built { build, bytes } => build.output = receive_bytes(&mut self.stream, *bytes)?,
            Reply::Refused(reason) => return Err(io::Error::other(reason.clone())),
            _ => {}
        }
        Ok(reply)
    }
}
