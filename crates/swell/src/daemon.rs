//! `swell daemon`.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use swell_server::{Client, Limits, Reply, Status, serve, supervise, write_output};

use crate::toolchain::PROGRAM;
use crate::{Failure, say};

#[derive(clap::Args)]
pub struct Daemon {
    /// The Unix socket to listen on
    #[arg(long, value_name = "PATH")]
    socket: PathBuf,
    /// Describe the daemon that is running there
    #[arg(long, conflicts_with = "stop")]
    status: bool,
    /// Stop the daemon that is running there
    #[arg(long)]
    stop: bool,
    /// Exit after this long without a client; 0 means never
    #[arg(long, value_name = "SECONDS", default_value_t = 3600)]
    idle_timeout: u32,
    /// Forget the least recently used sessions when they take more than this
    #[arg(long, value_name = "MIB", default_value_t = 2048)]
    memory_limit: u32,
    /// Serve the socket that is standard input
    #[arg(long, hide = true)]
    worker: bool,
}

impl Daemon {
    pub fn run(self) -> Result<(), Failure> {
        let socket = self.socket.display();
        if self.worker {
            let idle = (self.idle_timeout > 0).then(|| Duration::from_secs(self.idle_timeout.into()));
            let limits = Limits { idle, memory_bytes: (self.memory_limit as usize) << 20 };
            return Ok(serve(&self.socket, limits)?);
        }
        if !self.status && !self.stop {
            let mut worker = Command::new(PROGRAM.wait());
            worker.args(["daemon", "--worker", "--socket"]).arg(Path::new(".").join(&self.socket));
            worker.arg(format!("--idle-timeout={}", self.idle_timeout));
            worker.arg(format!("--memory-limit={}", self.memory_limit));
            return Ok(supervise(&self.socket, &mut worker, &|text| say(text))?);
        }
        let reply =
            Client::connect(&self.socket).and_then(if self.stop { Client::stop } else { Client::status });
        if let Reply::Status(status) = reply.map_err(|error| format!("no daemon at {socket}: {error}"))? {
            write_output(Path::new("-"), describe(&status).as_bytes())?;
        }
        Ok(())
    }
}

fn describe(Status { compiler, pid, worker_pid, uptime_seconds, builds, sessions }: &Status) -> String {
    let mut text = format!(
        "{compiler}, process {pid}, up {uptime_seconds} s\nworker: {worker_pid}\nbuilds: {builds}\nsessions: {}\n",
        sessions.len()
    );
    for session in sessions {
        let inputs: Vec<_> = session.inputs.iter().map(|path| path.display().to_string()).collect();
        let (mebibytes, options) = (session.memory_bytes.div_ceil(1 << 20), &session.options);
        let gpu = options.gpu.as_ref().map(|gpu| format!(" --mcpu {gpu}")).unwrap_or_default();
        _ = writeln!(text, "  about {mebibytes} MiB: {} -{:?}{gpu}", inputs.join(" "), options.level);
    }
    text
}
