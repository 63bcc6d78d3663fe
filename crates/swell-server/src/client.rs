//! One request to a daemon.

use std::fs::File;
use std::io::{self, BufReader, Write};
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

/// What a client sends for a file.
pub enum Content<'a> {
    Bytes(&'a [u8]),
    /// With its size. The kernel passes it on, which saves a tenth of a short rebuild.
    File(File, u64),
}

impl Content<'_> {
    /// `None` for anything but a regular file within the limit. Pipes can be read only once.
    pub fn open(path: &Path) -> Option<Self> {
        if !path.is_file() || path == Path::new("-") {
            return None;
        }
        crate::protect_input(path);
        // The size is that of the open file, since a save may put another at the path at any time.
        let file = File::open(path).ok()?;
        let size = file.metadata().ok()?.len();
        (1..crate::MAX_INPUT_BYTES).contains(&size).then_some(Content::File(file, size))
    }

    fn size(&self) -> u64 {
        match *self {
            Content::Bytes(bytes) => bytes.len() as u64,
            Content::File(_, size) => size,
        }
    }

    fn send(&self, mut stream: &UnixStream) -> io::Result<()> {
        let (file, size) = match self {
            Content::Bytes(bytes) => return stream.write_all(bytes),
            Content::File(file, size) => (file, *size),
        };
        let mut offset = 0;
        while let left @ 1.. = size - offset {
            if rustix::fs::sendfile(stream, file, Some(&mut offset), left as usize)? == 0 {
                return Err(io::Error::other("a file shrank while it was sent"));
            }
        }
        Ok(())
    }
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

    /// `contents` has one for each file.
    pub fn build(self, files: &[InputFile], contents: &[Content], options: &Options) -> io::Result<Reply> {
        let ours = Greeting::ours();
        if self.greeting != ours {
            return Err(io::Error::other(format!(
                "it is {}, and this is {}",
                self.greeting.compiler, ours.compiler
            )));
        }
        let describe = |(file, content): (&InputFile, &Content)| {
            let path = std::path::absolute(&file.path)?;
            let path = path.to_str().map_or_else(|| format!("{path:?}"), String::from);
            Ok(SentFile { path, name: file.name(), is_library: file.is_library, bytes: content.size() })
        };
        let files = files.iter().zip(contents).map(describe).collect::<io::Result<_>>()?;
        self.ask(&Request::Build { files, options: options.clone() }, contents)
    }

    pub fn status(self) -> io::Result<Reply> {
        self.ask(&Request::Status, &[])
    }

    /// When this returns, the socket is gone.
    pub fn stop(self) -> io::Result<Reply> {
        self.ask(&Request::Stop, &[])
    }

    fn ask(mut self, request: &Request, contents: &[Content]) -> io::Result<Reply> {
        send(self.stream.get_ref(), request)?;
        contents.iter().try_for_each(|content| content.send(self.stream.get_ref()))?;
        let mut reply = receive(&mut self.stream, crate::MAX_INPUT_BYTES)?;
        match &mut reply {
            Reply::Built { build, bytes } => build.output = receive_bytes(&mut self.stream, *bytes)?,
            Reply::Refused(reason) => return Err(io::Error::other(reason.clone())),
            _ => {}
        }
        Ok(reply)
    }
}
