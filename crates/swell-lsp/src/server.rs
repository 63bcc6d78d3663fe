//! The loop that takes messages and finished builds in turn.

use std::io::{self, BufWriter};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};

use gen_lsp_types::{
    Diagnostic, LogMessageParams, MessageType, PublishDiagnosticsParams, TextDocumentContentChangeEvent,
};
use lsp_server::{ErrorCode, Message, Notification, Request, RequestId, Response};
use rustc_hash::FxHashMap;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::builder::{Builder, Outcome};
use crate::document::{Document, File, State};
use crate::requests::{self, Refusal};
use crate::text::Text;
use crate::{STACK_BYTES, Setup};

pub enum Event {
    Message(Message),
    Built(Outcome),
    /// The input has ended, or cannot be understood.
    Closed(io::Result<()>),
}

pub struct Server {
    setup: Arc<Setup>,
    events: Sender<Event>,
    phase: Phase,
    /// The client's.
    pub capabilities: Value,
    pub documents: FxHashMap<String, Document>,
    /// Numbers builds and our requests.
    counter: u64,
    /// Holds the listings that the editor was asked to show.
    pub folder: Option<tempfile::TempDir>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Starting,
    Running,
    ShutDown,
}

/// Speaks the protocol on standard input and output until the client leaves.
pub fn serve(setup: Setup) -> Result<(), String> {
    let (events, queue) = channel();
    let input = events.clone();
    let read = move || {
        let mut messages = std::iter::from_fn(|| Message::read(&mut io::stdin().lock()).transpose());
        let result = messages.try_for_each(|message| message.map(|it| _ = input.send(Event::Message(it))));
        _ = input.send(Event::Closed(result));
    };
    let (capabilities, documents) = Default::default();
    let setup = Arc::new(setup);
    let server =
        Server { setup, events, phase: Phase::Starting, capabilities, documents, counter: 0, folder: None };
    let failed = |error| format!("cannot start threads: {error}");
    std::thread::Builder::new().spawn(read).map_err(failed)?;
    let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(move || server.run(&queue));
    thread.map_err(failed)?.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// A client that has gone closes our input too, which ends the loop.
fn send(message: impl Into<Message>) {
    _ = message.into().write(&mut BufWriter::new(io::stdout().lock()));
}

fn refuse(id: RequestId, code: ErrorCode, message: impl Into<String>) {
    send(Response::new_err(id, code as i32, message.into()));
}

fn publish(uri: &str, version: Option<i32>, diagnostics: &[Diagnostic]) {
    let params = PublishDiagnosticsParams { uri: uri.into(), version, diagnostics: diagnostics.into() };
    send(Notification::new("textDocument/publishDiagnostics".into(), params));
}

/// Reads one part of a message, so that a client may leave out those that swell has no use for.
pub fn field<T: DeserializeOwned>(params: &Value, pointer: &str) -> Result<T, Refusal> {
    T::deserialize(params.pointer(pointer).unwrap_or(&Value::Null))
        .map_err(|error| (ErrorCode::InvalidParams, format!("`{pointer}`: {error}")))
}

impl Server {
    fn run(mut self, queue: &Receiver<Event>) -> Result<(), String> {
        loop {
            // Of a burst of edits only the last is checked.
            let event = queue.try_recv().or_else(|_| {
                self.check_documents();
                queue.recv()
            });
            match event.expect("the server holds a sender") {
                Event::Built(outcome) => self.finish(outcome),
                Event::Message(Message::Request(request)) => self.request(request),
                Event::Message(Message::Response(_)) => {}
                Event::Message(Message::Notification(it)) if it.method != "exit" => {
                    if let Err((_, reason)) = self.notification(&it.method, &it.params) {
                        let message = format!("`{}` is ignored: {reason}", it.method);
                        let params = LogMessageParams { kind: MessageType::Error, message };
                        send(Notification::new("window/logMessage".into(), params));
                    }
                }
                Event::Closed(Err(error)) => {
                    return Err(format!("cannot read the client's message: {error}"));
                }
                _ if self.phase == Phase::ShutDown => return Ok(()),
                _ => return Err("the client left without `shutdown`".into()),
            }
        }
    }

    fn request(&mut self, request: Request) {
        match (self.phase, request.method.as_str()) {
            (Phase::Starting, "initialize") => {
                (self.phase, self.capabilities) = (Phase::Running, request.params["capabilities"].clone());
                send(Response::new_ok(request.id, requests::introduction()));
            }
            (Phase::Starting, _) => {
                refuse(request.id, ErrorCode::ServerNotInitialized, "`initialize` comes first")
            }
            (Phase::ShutDown, _) | (_, "initialize") => {
                refuse(request.id, ErrorCode::InvalidRequest, "it comes too late")
            }
            (_, "shutdown") => {
                self.documents.drain().for_each(|(_, mut document)| document.abandon());
                self.phase = Phase::ShutDown;
                send(Response::new_ok(request.id, ()));
            }
            _ => match requests::awaited(&request).and_then(|uri| self.documents.get_mut(uri)) {
                Some(it) if matches!(it.state, State::Unchecked | State::Building(_)) => {
                    it.waiting.push(request)
                }
                _ => self.answer(request),
            },
        }
    }

    fn answer(&mut self, request: Request) {
        match catch_unwind(AssertUnwindSafe(|| requests::answer(self, &request))) {
            Ok(Ok(result)) => send(Response::new_ok(request.id, result)),
            Ok(Err((code, message))) => refuse(request.id, code, message),
            Err(_) => refuse(request.id, ErrorCode::InternalError, "swell panicked, which is a bug in swell"),
        }
    }

    fn notification(&mut self, method: &str, params: &Value) -> Result<(), Refusal> {
        let uri = || field::<String>(params, "/textDocument/uri");
        let version = field(params, "/textDocument/version").unwrap_or(0);
        match method {
            _ if self.phase != Phase::Running => {}
            "textDocument/didOpen" => {
                self.open(File::new(uri()?), version, field(params, "/textDocument/text")?)?
            }
            "textDocument/didChange" => {
                let changes: Vec<TextDocumentContentChangeEvent> = field(params, "/contentChanges")?;
                let document = self.document(params)?;
                changes
                    .into_iter()
                    .for_each(|change| document.text = Arc::new(document.text.changed(change)));
                document.version = version;
                if document.file.is_ir {
                    document.abandon();
                }
            }
            // Any file may be a header of any source. The cache spares the front end where it is not.
            "textDocument/didSave" | "workspace/didChangeWatchedFiles" => {
                self.documents.values_mut().filter(|it| !it.file.is_ir).for_each(Document::abandon);
            }
            "textDocument/didClose" => {
                self.documents.remove(&uri()?).iter_mut().for_each(Document::abandon);
                publish(&uri()?, None, &[]);
            }
            "$/cancelRequest" => {
                let id: RequestId = field(params, "/id")?;
                let requests =
                    self.documents.values_mut().flat_map(|it| it.waiting.extract_if(.., |it| it.id == id));
                requests
                    .for_each(|request| refuse(request.id, ErrorCode::RequestCanceled, "it was cancelled"));
            }
            _ => {}
        }
        Ok(())
    }

    fn open(&mut self, file: File, version: i32, content: String) -> Result<(), Refusal> {
        let builder = Builder::start(file.clone(), self.setup.clone(), self.events.clone())
            .map_err(|error| (ErrorCode::InternalError, format!("cannot start a thread: {error}")))?;
        let (text, state, (build, waiting, checker)) =
            (Arc::new(Text::new(content)), State::Unchecked, Default::default());
        let document = Document { file, text, version, state, build, waiting, checker, builder };
        self.documents.insert(document.file.uri.clone(), document).iter_mut().for_each(Document::abandon);
        Ok(())
    }

    pub fn document(&mut self, params: &Value) -> Result<&mut Document, Refusal> {
        self.document_at(&field::<String>(params, "/textDocument/uri")?)
    }

    pub fn document_at(&mut self, uri: &str) -> Result<&mut Document, Refusal> {
        self.documents.get_mut(uri).ok_or_else(|| (ErrorCode::InvalidParams, format!("{uri} is not open")))
    }

    /// Publishes the reader's errors, and starts a build where there are none.
    fn check_documents(&mut self) {
        let mut ready = Vec::new();
        for document in self.documents.values_mut().filter(|it| it.state == State::Unchecked) {
            // If the reader panics, the builder will too, and reports it.
            let errors = document
                .file
                .is_ir
                .then(|| catch_unwind(AssertUnwindSafe(|| document.check())).unwrap_or_default());
            errors.iter().for_each(|errors| publish(&document.file.uri, Some(document.version), errors));
            if errors.is_some_and(|errors| !errors.is_empty()) {
                document.state = State::Broken;
                ready.append(&mut document.waiting);
            } else {
                self.counter += 1;
                document.state = State::Building(self.counter);
                document.builder.build(self.counter, document.text.clone());
            }
        }
        ready.into_iter().for_each(|request| self.answer(request));
    }

    fn finish(&mut self, Outcome { uri, number, build, diagnostics }: Outcome) {
        let Some(document) = self.documents.get_mut(&uri).filter(|it| it.state == State::Building(number))
        else {
            return;
        };
        if !document.file.is_ir || !diagnostics.is_empty() {
            publish(&uri, Some(document.version), &diagnostics);
        }
        document.state = if build.is_some() { State::Built } else { State::Broken };
        // The old one is freed after the answers are out.
        let _old = build.and_then(|build| document.build.replace(build));
        let waiting = std::mem::take(&mut document.waiting);
        let is_asked = waiting.iter().any(|request| request.method == "textDocument/codeLens");
        waiting.into_iter().for_each(|request| self.answer(request));
        if !is_asked && self.capabilities["workspace"]["codeLens"]["refreshSupport"] == true {
            self.ask("workspace/codeLens/refresh", Value::Null);
        }
    }

    /// Sends a request whose answer does not matter.
    pub fn ask(&mut self, method: &str, params: impl serde::Serialize) {
        self.counter += 1;
        send(Request::new(self.counter.to_string().into(), method.into(), params));
    }
}

impl Document {
    /// Stops all work on a text that is no more.
    fn abandon(&mut self) {
        self.builder.cancel();
        self.state = State::Unchecked;
        for request in self.waiting.drain(..) {
            refuse(request.id, ErrorCode::ContentModified, "the document has changed");
        }
    }
}
