//! How soon the language server answers a keystroke.

use std::io::BufReader;
use std::process::{ChildStdin, ChildStdout, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use lsp_server::{Message, Notification, Request};
use serde_json::{Value, json};

use super::edits::constants;
use super::{Bench, median, milliseconds};
use crate::tools::command;

const KEYSTROKES: usize = 41;
const URI: &str = "untitled:edited.ll";

struct Client {
    input: ChildStdin,
    output: BufReader<ChildStdout>,
    version: i32,
}

impl Bench {
    /// Types a digit after constants all over the module, and a wrong letter that is then deleted.
    pub(super) fn editor(&self) -> Result<()> {
        let text = self.module_to_edit()?;
        let mut server =
            command!(self.setup.swell, "lsp").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let (input, output) = server.stdin.take().zip(server.stdout.take()).context("no pipes")?;
        let mut client = Client { input, output: BufReader::new(output), version: 0 };
        client.ask("initialize", json!({ "capabilities": {} }))?;
        client.tell(
            "textDocument/didOpen",
            json!({ "textDocument": { "uri": URI, "version": 0, "text": text } }),
        )?;
        client.lenses()?;
        let places: Vec<_> = constants(&text).collect();
        let mut times: [Vec<f64>; 3] = Default::default();
        for place in (0..KEYSTROKES).map(|index| &places[index * places.len() / KEYSTROKES]) {
            let (line, before) = text[..place.end].split('\n').enumerate().last().context("no line")?;
            let at = |more: usize| json!({ "line": line, "character": before.len() + more });
            let start = Instant::now();
            ensure!(client.edit(at(0), at(0), "x")? > 0, "a wrong letter gives no error");
            times[0].push(milliseconds(start.elapsed()));
            let start = Instant::now();
            ensure!(client.edit(at(0), at(1), "1")? == 0, "a digit gives an error");
            times[1].push(milliseconds(start.elapsed()));
            client.lenses()?;
            times[2].push(milliseconds(start.elapsed()));
        }
        println!("\n{:44}{:>22}", "the editor, after a keystroke", "median clock ms");
        for (title, times) in
            ["diagnostics, with an error", "diagnostics, without", "lenses"].into_iter().zip(times)
        {
            println!("{title:44}{:22.1}", median(times));
        }
        client.ask("shutdown", Value::Null)?;
        client.tell("exit", Value::Null)?;
        ensure!(server.wait()?.success(), "the server failed");
        Ok(())
    }
}

impl Client {
    fn tell(&mut self, method: &str, params: Value) -> Result<()> {
        Ok(Message::from(Notification::new(method.into(), params)).write(&mut self.input)?)
    }

    fn wait(&mut self, is_wanted: impl Fn(&Value) -> bool) -> Result<Value> {
        loop {
            let message = json!(Message::read(&mut self.output)?.context("the server has gone")?);
            if is_wanted(&message) {
                return Ok(message);
            }
        }
    }

    fn ask(&mut self, method: &str, params: Value) -> Result<Value> {
        Message::from(Request::new(0.into(), method.into(), params)).write(&mut self.input)?;
        self.wait(|message| message["id"] == 0)
    }

    /// Waits for the diagnostics, and counts them.
    fn edit(&mut self, start: Value, end: Value, text: &str) -> Result<usize> {
        self.version += 1;
        let (version, changes) =
            (self.version, json!([{ "range": { "start": start, "end": end }, "text": text }]));
        self.tell(
            "textDocument/didChange",
            json!({ "textDocument": { "uri": URI, "version": version }, "contentChanges": changes }),
        )?;
        let published = self.wait(|message| message["params"]["version"] == version)?;
        Ok(published["params"]["diagnostics"].as_array().context("no diagnostics")?.len())
    }

    fn lenses(&mut self) -> Result<()> {
        let response = self.ask("textDocument/codeLens", json!({ "textDocument": { "uri": URI } }))?;
        let title = response["result"][0]["command"]["title"].as_str().context("there is no lens")?;
        ensure!(!title.contains("last good"), "the lens is stale");
        Ok(())
    }
}
