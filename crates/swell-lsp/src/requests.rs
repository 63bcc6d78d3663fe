//! What the server offers, and who answers each request.

use gen_lsp_types::{
    ExecuteCommandOptions, InitializeResult, RenameOptions, SaveOptions, ServerCapabilities, ServerInfo,
    ShowDocumentParams, TextDocumentSyncKind, TextDocumentSyncOptions,
};
use lsp_server::{ErrorCode, Request};
use serde_json::{Value, json};

use crate::document::file_uri;
use crate::lenses::{self, SHOW_ASSEMBLY};
use crate::names::Names;
use crate::server::{Server, field};

pub type Refusal = (ErrorCode, String);

pub fn introduction() -> InitializeResult {
    let sync = TextDocumentSyncOptions {
        open_close: Some(true),
        change: Some(TextDocumentSyncKind::Incremental),
        save: Some(SaveOptions::default().into()),
        ..Default::default()
    };
    let capabilities = ServerCapabilities {
        text_document_sync: Some(sync.into()),
        definition_provider: Some(true.into()),
        references_provider: Some(true.into()),
        document_symbol_provider: Some(true.into()),
        rename_provider: Some(RenameOptions { prepare_provider: Some(true), ..Default::default() }.into()),
        hover_provider: Some(true.into()),
        code_lens_provider: Some(Default::default()),
        code_action_provider: Some(true.into()),
        execute_command_provider: Some(ExecuteCommandOptions {
            commands: vec![SHOW_ASSEMBLY.into()],
            ..Default::default()
        }),
        ..Default::default()
    };
    let info = ServerInfo { name: "swell".into(), version: Some(env!("CARGO_PKG_VERSION").into()) };
    InitializeResult { capabilities, server_info: Some(info) }
}

/// The document whose build a request needs, if any.
pub fn awaited(request: &Request) -> Option<&str> {
    match request.method.as_str() {
        "textDocument/hover" | "textDocument/codeLens" | "textDocument/codeAction" => {
            request.params["textDocument"]["uri"].as_str()
        }
        "workspace/executeCommand" => request.params["arguments"][0].as_str(),
        _ => None,
    }
}

pub fn answer(server: &mut Server, Request { method, params, .. }: &Request) -> Result<Value, Refusal> {
    if method == "workspace/executeCommand" && params["command"] == SHOW_ASSEMBLY {
        return show_assembly(server, params);
    }
    let document = server.document(params).map(|it| &*it);
    let document = || document.clone();
    let names = || document().map(Names::of);
    let offset = || Ok::<_, Refusal>(document()?.text.offset(field(params, "/position")?));
    Ok(match method.as_str() {
        "textDocument/definition" => json!(names()?.definition(offset()?)),
        "textDocument/references" => {
            json!(names()?.references(offset()?, params["context"]["includeDeclaration"] == true))
        }
        "textDocument/documentSymbol" => json!(names()?.symbols()),
        "textDocument/prepareRename" => json!(names()?.prepare_rename(offset()?)),
        "textDocument/rename" => {
            json!(names()?.rename(offset()?, &field::<String>(params, "/newName")?).map_err(failed)?)
        }
        "textDocument/hover" => json!(crate::hover::hover(document()?, offset()?)),
        "textDocument/codeLens" => json!(lenses::lenses(document()?)),
        "textDocument/codeAction" => json!(lenses::actions(document()?, field(params, "/range/start")?)),
        _ => return Err((ErrorCode::MethodNotFound, format!("swell does not offer this `{method}`"))),
    })
}

fn failed(message: String) -> Refusal {
    (ErrorCode::RequestFailed, message)
}

/// Answers with the text, and has the editor open it as a file if it can.
fn show_assembly(server: &mut Server, params: &Value) -> Result<Value, Refusal> {
    let (uri, function): (String, String) = field(params, "/arguments")?;
    let text = lenses::assembly(server.document_at(&uri)?, &function).map_err(failed)?;
    if server.capabilities["window"]["showDocument"]["support"] == true {
        let unwritten = |error| failed(format!("cannot write the assembly: {error}"));
        let folder = server.folder.take().map_or_else(|| tempfile::TempDir::with_prefix("swell-"), Ok);
        let folder = server.folder.insert(folder.map_err(unwritten)?);
        let stem: String =
            function.chars().filter(|it| it.is_ascii_alphanumeric() || *it == '_').take(60).collect();
        let file = tempfile::Builder::new().prefix(&format!("{stem}-")).suffix(".s").tempfile_in(folder);
        let (_, path) = file.and_then(|file| Ok(file.keep()?)).map_err(unwritten)?;
        std::fs::write(&path, &text).map_err(unwritten)?;
        let uri = file_uri(&path).into();
        server.ask(
            "window/showDocument",
            ShowDocumentParams { uri, take_focus: Some(true), external: None, selection: None },
        );
    }
    Ok(text.into())
}
