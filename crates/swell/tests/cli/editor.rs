//! The language server, over its protocol.

use std::io::BufReader;
use std::process::{Child, ChildStdout, Stdio};

use expect_test::expect;
use lsp_server::{Message, Notification, Request};
use serde_json::{Value, json};

use super::Folder;

const URI: &str = "untitled:Untitled-1";
/// It names no GPU. The letters of the first value take two, three and four bytes, and the last two UTF-16 units.
const TEXT: &str = r#"define internal i32 @twice(i32 %x) {
  %sum = mul i32 %x, %x
  ret i32 %sum
}
define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %n) {
entry:
  %"é€😀" = call i32 @llvm.amdgcn.workitem.id.x()  %v = call i32 @twice(i32 %"é€😀")
  %s = mul i32 %n, %n
  %w = xor i32 %v, %s
  br label %end
end:
  store i32 %w, ptr addrspace(1) %out
  ret void
}
"#;

struct Editor {
    server: Child,
    output: BufReader<ChildStdout>,
    count: i32,
    /// What the server sent of its own accord, and nobody has looked at.
    heard: Vec<Value>,
}

fn position(line: u32, character: u32) -> Value {
    json!({ "line": line, "character": character })
}

/// `line:start-end` for each entry.
fn ranges(entries: &Value) -> String {
    let show = |it: &Value| {
        let (start, end) = (&it["range"]["start"], &it["range"]["end"]);
        format!("{}:{}-{}", start["line"], start["character"], end["character"])
    };
    entries.as_array().unwrap().iter().map(show).collect::<Vec<_>>().join(" ")
}

impl Editor {
    fn open(flags: &str, text: &str) -> Editor {
        let mut command = Folder::new().command(&format!("lsp{flags}"));
        let mut server = command
            .current_dir("/")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let output = BufReader::new(server.stdout.take().unwrap());
        let mut editor = Editor { server, output, count: 0, heard: Vec::new() };
        let capabilities = json!({ "window": { "showDocument": { "support": true } } });
        assert_eq!(
            editor.ask("initialize", json!({ "capabilities": capabilities }))["result"]["serverInfo"]["name"],
            "swell"
        );
        editor.tell("initialized", json!({}));
        editor.tell(
            "textDocument/didOpen",
            json!({ "textDocument": { "uri": URI, "languageId": "llvm", "version": 0, "text": text } }),
        );
        editor
    }

    fn send(&mut self, message: impl Into<Message>) {
        message.into().write(self.server.stdin.as_mut().unwrap()).unwrap();
    }

    fn tell(&mut self, method: &str, params: Value) {
        self.send(Notification::new(method.into(), params));
    }

    fn wait(&mut self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        loop {
            if let Some(index) = self.heard.iter().position(&is_wanted) {
                return self.heard.remove(index);
            }
            self.heard.push(json!(Message::read(&mut self.output).unwrap().expect("the server goes on")));
        }
    }

    fn ask(&mut self, method: &str, params: Value) -> Value {
        self.count += 1;
        let id = self.count;
        self.send(Request::new(id.into(), method.into(), params));
        self.wait(|message| message["id"] == id)
    }

    fn at(&mut self, method: &str, line: u32, character: u32, mut params: Value) -> Value {
        (params["textDocument"], params["position"]) = (json!({ "uri": URI }), position(line, character));
        let mut response = self.ask(&format!("textDocument/{method}"), params);
        if response["error"].is_null() {
            response["result"].take()
        } else {
            response["error"]["message"].take()
        }
    }

    /// Gives the new version.
    fn edit(&mut self, line: u32, [start, end]: [u32; 2], text: &str) -> i32 {
        self.count += 1;
        let changes = json!([{ "range": { "start": position(line, start), "end": position(line, end) }, "text": text }]);
        self.tell(
            "textDocument/didChange",
            json!({ "textDocument": { "uri": URI, "version": self.count }, "contentChanges": changes }),
        );
        self.count
    }

    fn diagnostics(&mut self, version: i32) -> Value {
        self.wait(|message| message["params"]["version"] == version)["params"]["diagnostics"].take()
    }

    fn lens(&mut self) -> String {
        self.at("codeLens", 0, 0, json!({}))[0]["command"]["title"].as_str().unwrap().into()
    }
}

impl Drop for Editor {
    fn drop(&mut self) {
        drop(self.server.stdin.take());
        _ = self.server.wait();
    }
}

#[test]
fn diagnostics_follow_each_edit() {
    let mut editor = Editor::open("", TEXT);
    assert_eq!(editor.diagnostics(0), json!([]));
    let good = editor.lens();
    assert!(good.contains("VGPRs") && good.ends_with("occupancy 16/16 · gfx1100"), "{good}");
    editor.edit(6, [65, 71], "@thrice");
    let version = editor.edit(1, [9, 12], "mull");
    assert_eq!(ranges(&editor.diagnostics(version)), "1:9-13 6:65-72");
    assert_eq!(editor.lens(), good.clone() + " · last good build");
    editor.edit(6, [65, 72], "@twice");
    let version = editor.edit(1, [9, 13], "mul");
    assert_eq!((editor.diagnostics(version), editor.lens()), (json!([]), good.clone()));
    editor.edit(8, [7, 10], "udiv");
    assert_ne!(editor.lens(), good);
    editor.tell("textDocument/didClose", json!({ "textDocument": { "uri": URI } }));
    assert!(editor.at("hover", 0, 0, json!({})).as_str().unwrap().ends_with("is not open"));
    assert_eq!(editor.ask("no/such", Value::Null)["error"]["code"], -32601);
    editor.ask("shutdown", Value::Null);
    editor.tell("exit", Value::Null);
    assert!(editor.server.wait().unwrap().success());
}

#[test]
fn names_are_found_and_renamed() {
    let mut editor = Editor::open("", TEXT);
    assert_eq!(ranges(&json!([editor.at("definition", 6, 67, json!({}))])), "0:20-26");
    assert_eq!(
        ranges(&editor.at("references", 6, 78, json!({ "context": { "includeDeclaration": true } }))),
        "6:2-9 6:76-83"
    );
    let symbols = editor.at("documentSymbol", 0, 0, json!({}));
    assert_eq!(
        [&symbols[0]["name"], &symbols[1]["name"], &symbols[1]["children"][1]["name"]],
        ["@twice", "@k", "end"]
    );
    let edits = &editor.at("rename", 10, 1, json!({ "newName": "the end" }))["changes"][URI];
    assert_eq!((ranges(edits), &edits[0]["newText"]), ("9:12-15 10:0-3".into(), &json!("\"the end\"")));
    assert_eq!(editor.at("rename", 7, 3, json!({ "newName": "%w" })), "`w` is taken");
    let mut editor =
        Editor::open("", "define i32 @f(i32 %0) {\nbr label %2\n2:\n%3 = phi i32 [ %0, %1 ]\nret i32 %3\n}");
    assert!(
        editor
            .at("rename", 0, 19, json!({ "newName": "x" }))
            .as_str()
            .unwrap()
            .starts_with("the new name would break")
    );
}

#[test]
fn hovering_gives_type_uniformity_and_register() {
    let mut editor = Editor::open("", TEXT);
    let hovers = [(1, 3), (8, 20), (7, 16), (11, 13), (6, 67)].map(|(line, character)| {
        editor.at("hover", line, character, json!({}))["contents"]["value"].as_str().unwrap().to_string()
    });
    let numbers = regex_lite::Regex::new(r"\b([sv])\d+").unwrap();
    expect![[r#"
        %sum: i32
        divergent, in vN (inlined into @k)
        %s: i32
        uniform, in sN
        %n: i32
        uniform, loaded from the kernel's arguments
        %w: i32
        divergent, in vN
        define internal i32 @twice(i32 %x) {"#]]
    .assert_eq(&numbers.replace_all(&hovers.join("\n"), "${1}N"));
}

#[test]
fn the_command_shows_assembly() {
    let mut editor = Editor::open(" --mcpu gfx942", TEXT);
    let action =
        editor.at("codeAction", 0, 0, json!({ "range": { "start": position(8, 0), "end": position(8, 0) } }));
    let text =
        editor.ask("workspace/executeCommand", action[0].clone())["result"].as_str().unwrap().to_string();
    assert!(text.starts_with("; for gfx942\nk:\n") && text.contains("s_endpgm"), "{text}");
    assert!(text.lines().any(|line| line.contains("v_xor_b32") && line.ends_with("; line 9")), "{text}");
    let shown = editor.wait(|message| message["method"] == "window/showDocument");
    assert_eq!(
        std::fs::read_to_string(&shown["params"]["uri"].as_str().unwrap()["file://".len()..]).unwrap(),
        text
    );
}

#[test]
fn spills_are_warned_of_and_stale_requests_refused() {
    let text = super::report::hungry(40);
    let mut editor = Editor::open(" --max-vgprs 24", &text);
    assert_eq!(editor.diagnostics(0), json!([]));
    let warnings = editor.diagnostics(0);
    let line_of = |warning: &Value| {
        text.lines().nth(warning["range"]["start"]["line"].as_u64().unwrap() as usize).unwrap()
    };
    let closing = text.lines().position(|line| line.contains("br i1 %more")).unwrap() + 1;
    let is_in_loop =
        |it: &&Value| it["message"].as_str().unwrap().ends_with(&format!("in the loop at line {closing}"));
    assert!(
        warnings
            .as_array()
            .unwrap()
            .iter()
            .filter(is_in_loop)
            .map(line_of)
            .any(|line| line.contains(" = mul ")),
        "{warnings}"
    );
    // The request waits for a long build, which the edit cancels.
    editor.edit(
        0,
        [0, 0],
        &super::report::hungry(3000)
            .lines()
            .take_while(|it| *it != "}")
            .collect::<Vec<_>>()
            .join("\n")
            .replace("@hungry", "@huge")
            .replace(" !dbg !2 {", " {")
            .replace("ret void", "ret void }\n"),
    );
    editor.send(Request::new(
        (-1).into(),
        "textDocument/codeLens".into(),
        json!({ "textDocument": { "uri": URI } }),
    ));
    editor.edit(0, [0, 0], "nonsense ");
    assert_eq!(editor.wait(|message| message["id"] == -1)["error"]["code"], -32801);
}
