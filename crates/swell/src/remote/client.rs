//! Hands jobs to the server, until it fails.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

use serde::Serialize;
use serde::de::DeserializeOwned;
use swell_cache::{Key, Kind};
use swell_driver::tools::COMPILER;
use swell_remote::{Error, Input, Outcome, Remote, Settings};

use super::job::Job;
use crate::toolchain::PROGRAM;
use crate::{cache, say};

/// For so long, the other commands of a build neither repeat a warning nor wait again for a slow server.
const REST: Duration = Duration::from_secs(60);
const SWELL: &str = "./swell";
const JOB: &str = "job";

pub struct Client {
    remote: Remote,
    server: Server,
    /// swell itself, for the workers. A script of the Python package would be of no use to them.
    program: Option<Input>,
    has_failed: AtomicBool,
}

/// Its host and port.
struct Server(String);

pub fn if_asked() -> Option<&'static Client> {
    static CLIENT: OnceLock<Option<Client>> = OnceLock::new();
    CLIENT.get_or_init(connect).as_ref().filter(|client| !client.has_failed.load(Ordering::Relaxed))
}

fn variable(name: &str) -> Option<String> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(|value| value.to_string_lossy().into())
}

fn settings(url: &str) -> Result<Settings, String> {
    type Setter = fn(&mut Settings, &str) -> Result<(), &'static str>;
    let setters: [(&str, Setter); 3] = [
        ("SWELL_REMOTE_HEADER", Settings::set_header),
        ("SWELL_REMOTE_PLATFORM", Settings::set_platform),
        ("SWELL_REMOTE_TIMEOUT", Settings::set_timeout),
    ];
    let mut settings = Settings::new(url).map_err(|error| format!("SWELL_REMOTE: {error}"))?;
    for (name, set) in setters {
        if let Some(value) = variable(name) {
            set(&mut settings, &value).map_err(|error| format!("{name}: {error}"))?;
        }
    }
    Ok(settings)
}

fn connect() -> Option<Client> {
    let settings = settings(&variable("SWELL_REMOTE")?);
    let settings =
        settings.inspect_err(|error| say(format_args!("warning: building locally: {error}"))).ok()?;
    let server = Server(settings.server().into());
    if is_recent(&server.slowness()) {
        return None;
    }
    let remote = Remote::connect(settings).inspect_err(|error| server.has_failed(error)).ok()?;
    let program = remote.has_workers().then(|| std::fs::read(PROGRAM.wait()).ok()).flatten();
    let program = program.filter(|bytes| bytes.starts_with(&object::elf::ELFMAG));
    let program = program.map(|bytes| Input::program("swell", bytes));
    Some(Client { remote, server, program, has_failed: AtomicBool::new(false) })
}

impl Client {
    /// Gives the job's result, from the server or else from `here`, which gives none if it must not be shared.
    pub fn run<T: Serialize + DeserializeOwned>(
        &self,
        job: &Job,
        files: Vec<Vec<u8>>,
        here: impl FnOnce() -> Option<T>,
    ) -> Option<T> {
        let files =
            files.into_iter().enumerate().map(|(index, bytes)| Input::file(&index.to_string(), bytes));
        let inputs = files
            .chain(self.program.clone())
            .chain([Input::file(JOB, swell_cache::encode(&(COMPILER, job)))]);
        let action = self.remote.action(&[SWELL, "work", JOB, swell_remote::OUTPUT], inputs.collect());
        let taken = |origin: &str, bytes: &[u8]| {
            swell_cache::decode(bytes).inspect(|_| tracing::debug!("{} came from {origin}", product(job)))
        };
        match self.remote.run(&action, self.program.is_some()) {
            Ok(Outcome::Cached(bytes)) => taken("the remote cache", &bytes).or_else(here),
            Ok(Outcome::Executed(bytes)) => taken("a worker", &bytes).or_else(here),
            // A mistake in the program fails here too, and is then reported as it would be without a server.
            Ok(Outcome::Failed(said)) => here().inspect(|_| {
                if !self.has_failed.swap(true, Ordering::Relaxed) {
                    let cause = said.lines().find(|line| line.contains("error")).or(said.lines().last());
                    self.server.warn(&format!("a worker failed: {}", cause.unwrap_or("it said nothing")));
                }
            }),
            Ok(Outcome::Missing) => here().inspect(|result| {
                _ = self
                    .remote
                    .keep(&action, swell_cache::encode(result))
                    .inspect_err(|error| self.give_up(error));
            }),
            Err(error) => {
                self.give_up(&error);
                here()
            }
        }
    }

    fn give_up(&self, error: &Error) {
        if !self.has_failed.swap(true, Ordering::Relaxed) {
            self.server.has_failed(error);
        }
    }
}

impl Server {
    fn slowness(&self) -> Key {
        swell_cache::key(&("slow server", &self.0))
    }

    fn has_failed(&self, error: &Error) {
        if error.is_slow {
            note_the_time(&self.slowness());
        }
        self.warn(&error.to_string());
    }

    fn warn(&self, cause: &str) {
        let text = format!("warning: building locally, not on {}: {cause}", self.0);
        let key = swell_cache::key(&text);
        let _turn = cache::if_asked().and_then(|cache| cache.take_turn(&key));
        if !is_recent(&key) {
            say(text);
        }
        note_the_time(&key);
    }
}

fn is_recent(event: &Key) -> bool {
    let time = cache::if_asked().and_then(|cache| cache.get_value::<SystemTime>(Kind::Record, event));
    time.and_then(|time| time.elapsed().ok()).is_some_and(|age| age < REST)
}

fn note_the_time(event: &Key) {
    if let Some(cache) = cache::if_asked() {
        cache.put(Kind::Record, event, swell_cache::encode(&SystemTime::now()));
        cache.flush();
    }
}

fn product(job: &Job) -> &'static str {
    match job {
        Job::Build { .. } => "device code",
        Job::Clang { view: Some(_), .. } => "a front end's result",
        Job::Clang { view: None, .. } => "a host's object",
    }
}
