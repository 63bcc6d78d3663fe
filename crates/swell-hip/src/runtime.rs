//! The runtime of one process, and the loop that serves its calls.
//!
//! Work is done at once, in the order in which the program asks for it, which is one of the orders that
//! streams and events allow.

use std::os::unix::net::UnixStream;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rustc_hash::{FxHashMap, FxHashSet};
use swell_emu::Device;

use crate::Settings;
use crate::api::{self, Allocations, Configuration, DeviceState, Graphs, Modules, Registry, Streams};
use crate::calls::Calls;
use crate::client::{Client, Request};
use crate::error::{Code, Result};
use crate::services::Services;

/// Neither the program nor the device has memory here, so a handle equals no pointer.
const FIRST_HANDLE: u64 = 0x2700_0000_0000;

/// What all processes share.
pub(crate) struct Server {
    pub settings: Settings,
    calls: Calls,
    /// What each process that forked had registered.
    inheritances: Mutex<Vec<Arc<Registry>>>,
    pub has_ignored_fault: AtomicBool,
    pub has_panicked: AtomicBool,
}

pub(crate) struct Runtime<'a> {
    pub server: &'a Server,
    pub client: Client,
    /// Whether the program was linked against HIP 5, which numbers the types of memory differently.
    pub is_hip_5: bool,
    pub device: Device,
    pub services: Services,
    pub state: DeviceState,
    pub registry: Arc<Registry>,
    pub modules: Modules,
    pub allocations: Allocations,
    pub streams: Streams,
    pub graphs: Graphs,
    threads: FxHashMap<u64, Thread>,
    caller: u64,
    last_handle: u64,
    strings: FxHashMap<String, u64>,
    warnings: FxHashSet<String>,
}

#[derive(Default)]
pub(crate) struct Thread {
    pub last_error: u32,
    /// What `<<<...>>>` has pushed.
    pub configurations: Vec<Configuration>,
    pub capture_mode: u32,
}

impl Server {
    pub fn new(settings: Settings) -> Server {
        Server {
            settings,
            calls: api::calls(),
            inheritances: Mutex::new(vec![Arc::default()]),
            has_ignored_fault: false.into(),
            has_panicked: false.into(),
        }
    }

    /// Returns when the process has ended.
    pub fn serve(&self, socket: UnixStream) {
        let client = Client(socket);
        let Ok(Request { words: [inheritance, is_hip_5, ..], .. }) = client.next_request() else { return };
        let mut runtime = Runtime {
            server: self,
            client,
            is_hip_5: is_hip_5 != 0,
            device: Device::default(),
            services: Services::default(),
            state: DeviceState::default(),
            registry: self.inheritances().get(inheritance as usize).cloned().unwrap_or_default(),
            modules: Modules::default(),
            allocations: Allocations::default(),
            streams: Streams::default(),
            graphs: Graphs::default(),
            threads: FxHashMap::default(),
            caller: 0,
            last_handle: FIRST_HANDLE,
            strings: FxHashMap::default(),
            warnings: FxHashSet::default(),
        };
        runtime.share_managed_variables();
        if catch_unwind(AssertUnwindSafe(|| runtime.serve())).is_err() {
            self.has_panicked.store(true, Ordering::Relaxed);
        }
    }

    fn inheritances(&self) -> MutexGuard<'_, Vec<Arc<Registry>>> {
        self.inheritances.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Runtime<'_> {
    pub fn thread(&mut self) -> &mut Thread {
        self.threads.entry(self.caller).or_default()
    }

    pub fn new_handle(&mut self) -> u64 {
        self.last_handle += 16;
        self.last_handle
    }

    /// Makes a handle and stores it at `out`.
    pub fn give_handle(&mut self, out: u64) -> Result<u64> {
        let handle = self.new_handle();
        self.client.write_word(out, handle)?;
        Ok(handle)
    }

    /// The address of a copy of `text` in the program.
    pub fn string(&mut self, text: &str) -> Result<u64> {
        if !self.strings.contains_key(text) {
            self.strings.insert(text.into(), self.client.add_string(text)?);
        }
        Ok(self.strings[text])
    }

    /// Runs a function of the program to its end.
    pub fn call_back(&mut self, function: u64, arguments: [u64; 3]) -> Result {
        self.client.call(function, arguments)?;
        self.serve()
    }

    /// Answers calls until the callback that is running returns.
    fn serve(&mut self) -> Result {
        loop {
            let request = self.client.next_request()?;
            self.caller = request.thread;
            match &*request.name {
                "" => return Ok(()),
                "fork" => {
                    let mut inheritances = self.server.inheritances();
                    inheritances.push(self.registry.clone());
                    self.client.finish_call(inheritances.len() as u64 - 1)?;
                }
                "__hipRegisterFunction" => _ = self.dispatch(&request),
                _ => {
                    let result = self.dispatch(&request);
                    self.client.finish_call(result)?;
                }
            }
        }
    }

    fn dispatch(&mut self, Request { name, words, .. }: &Request) -> u64 {
        let result = match self.server.calls.get(name) {
            Some(call) => call(self, *words),
            None => Err(Code::NotSupported.because("swell does not have this call")),
        };
        result.unwrap_or_else(|error| {
            if let Some(reason) = error.reason {
                let name = (self.server.settings.demangle)(name);
                let warning = format!("warning: {name} returns hipError{:?}: {reason}", error.code);
                if self.warnings.insert(warning.clone()) {
                    eprintln!("{warning}");
                }
            }
            self.thread().last_error = error.code as u32;
            error.code as u64
        })
    }
}
