//! A client of Bazel's remote execution API, version 2: its action cache, its store of blobs and its workers.
//!
//! Internal to swell: this API may change in any release.

mod action;
mod blobs;
mod connection;
mod execution;
mod settings;
#[cfg(test)]
mod tests;

use std::fmt;

use bazel_remote_apis::build::bazel::remote::execution::v2 as api;
use tokio::runtime::Runtime;
use tonic::{Code, Status};

use self::action::Blob;
pub use self::action::{Action, Input, OUTPUT};
use self::connection::Connection;
pub use self::settings::Settings;

pub struct Remote {
    runtime: Runtime,
    connection: Connection,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Outcome {
    /// The content of [`OUTPUT`], from an earlier run.
    Cached(Vec<u8>),
    Executed(Vec<u8>),
    /// The cache lacks it, and no worker was asked.
    Missing,
    /// The command failed on a worker, and said this.
    Failed(String),
}

/// It holds no credentials.
#[derive(Debug)]
pub struct Error {
    /// Whether it came only after a wait.
    pub is_slow: bool,
    message: String,
}

impl Remote {
    pub fn connect(settings: Settings) -> Result<Remote, Error> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|error| Error::new(&settings, &error.into()))?;
        let connection = runtime.block_on(Connection::open(settings.clone()));
        Ok(Remote { connection: connection.map_err(|status| Error::new(&settings, &status))?, runtime })
    }

    pub fn has_workers(&self) -> bool {
        self.connection.executes
    }

    /// The command runs in a folder that holds only the inputs, and writes [`OUTPUT`] there.
    pub fn action(&self, arguments: &[&str], inputs: Vec<Input>) -> Action {
        Action::new(arguments, inputs, &self.connection.settings)
    }

    /// Looks in the cache, and then asks a worker if it may and the server has any.
    pub fn run(&self, action: &Action, may_execute: bool) -> Result<Outcome, Error> {
        let connection = &self.connection;
        self.block_on(async {
            let cached = connection.cached_result(action).await?;
            if let Some(result) = cached.as_ref().filter(|result| result.exit_code == 0) {
                match connection.output(result).await {
                    // The store may have dropped the blob before the cache dropped the result.
                    Err(status) if status.code() == Code::NotFound => {}
                    output => return output.map(Outcome::Cached),
                }
            }
            if !(may_execute && connection.executes) {
                return Ok(Outcome::Missing);
            }
            let result = connection.execute(action, cached.is_some()).await?;
            if result.exit_code == 0 {
                return connection.output(&result).await.map(Outcome::Executed);
            }
            let said = match &result.stderr_digest {
                Some(digest) if result.stderr_raw.is_empty() => connection.download(digest).await?,
                _ => result.stderr_raw,
            };
            Ok(Outcome::Failed(connection.settings.redact(&String::from_utf8_lossy(&said))))
        })
    }

    /// Shares the output of an action that was done here, if the server takes results from its clients.
    pub fn keep(&self, action: &Action, output: Vec<u8>) -> Result<(), Error> {
        if !self.connection.takes_results {
            return Ok(());
        }
        self.block_on(self.connection.store_result(action, Blob::new(output)))
    }

    fn block_on<T>(&self, work: impl Future<Output = Result<T, Status>>) -> Result<T, Error> {
        self.runtime.block_on(work).map_err(|status| Error::new(&self.connection.settings, &status))
    }
}

impl Error {
    fn new(settings: &Settings, status: &Status) -> Error {
        let causes = std::iter::successors(std::error::Error::source(status), |cause| cause.source());
        let message = match causes.last() {
            Some(cause) => cause.to_string(),
            None if status.message().is_empty() => status.code().description().to_lowercase(),
            None => status.message().into(),
        };
        Error { is_slow: status.code() == Code::DeadlineExceeded, message: settings.redact(&message) }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)
    }
}

/// SHA-256, which all servers take.
fn digest(bytes: &[u8]) -> api::Digest {
    let hash = ring::digest::digest(&ring::digest::SHA256, bytes);
    let hash = hash.as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
    api::Digest { hash, size_bytes: bytes.len() as i64 }
}
