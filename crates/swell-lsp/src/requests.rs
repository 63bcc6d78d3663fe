//! What the server offers, and who answers each request.

use lsp_server::{ErrorCode, Request};
use serde_json::{Value, json};

use crate::document::{Document, file_uri};
use crate::lenses::{self, SHOW_ASSEMBLY};
use crate::names::Names;
use crate::server::{Server, field};

pub type Refusal = (ErrorCode, String);

pub fn introduction() -> Value {
    const INCREMENTAL: u8 = 2;
    json!({
        "serverInfo": { "name": "swell", "version": env!("CARGO_PKG_VERSION") },
        "capabilities": {
            "textDocumentSync": { "openClose": true, "change": INCREMENTAL, "save": {} },
            "definitionProvider": true,
            "referencesProvider": true,
            "documentSymbolProvider": true,
            "renameProvider": { "prepareProvider": true },
            "hoverProvider": true,
            "codeLensProvider": {},
            "codeActionProvider": true,
            "executeCommandProvider": { "commands": [SHOW_ASSEMBLY] },
        },
    })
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
    let offset = |document: &Document| Ok::<_, Refusal>(document.text.offset(field(params, "/position")?));
    let handler: &dyn Fn(&Document) -> Result<Value, Refusal> = match method.as_str() {
        "workspace/executeCommand" if params["command"] == SHOW_ASSEMBLY => {
            return show_assembly(server, params);
        }
        "textDocument/definition" => &|it| Ok(Names::of(it).definition(offset(it)?)),
        "textDocument/references" => {
            &|it| Ok(Names::of(it).references(offset(it)?, params["context"]["includeDeclaration"] == true))
        }
        "textDocument/documentSymbol" => &|it| Ok(Names::of(it).symbols()),
        "textDocument/prepareRename" => &|it| Ok(Names::of(it).prepare_rename(offset(it)?)),
        "textDocument/rename" => {
            &|it| Names::of(it).rename(offset(it)?, &field::<String>(params, "/newName")?).map_err(failed)
        }
        "textDocument/hover" => &|it| Ok(crate::hover::hover(it, offset(it)?).into()),
        "textDocument/codeLens" => &|it| Ok(lenses::lenses(it)),
        "textDocument/codeAction" => &|it| Ok(lenses::actions(it, field(params, "/range/start")?)),
        _ => return Err((ErrorCode::MethodNotFound, format!("swell does not offer this `{method}`"))),
    };
    handler(server.document(params)?)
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
        server.ask("window/showDocument", json!({ "uri": file_uri(&path), "takeFocus": true }));
    }
    Ok(text.into())
}
