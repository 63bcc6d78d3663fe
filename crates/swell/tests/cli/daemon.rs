//! The daemon, with good clients and bad ones.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};

use expect_test::expect;

use super::{BUILD, Folder, Running, kernel};

const REMOTE: &str = "build k.ll -o remote.hsaco --mcpu gfx1100 --daemon socket --stats -";

fn start(folder: &Folder, flags: &str) -> Running {
    let mut daemon = folder.start(&format!("daemon --socket socket{flags}"));
    daemon.wait_for("listening");
    daemon
}

fn assert_is_served(folder: &Folder) {
    let said = folder.run(REMOTE);
    assert!(said.starts_with('{') && said.ends_with("exit 0\n"), "{said}");
    folder.run(BUILD);
    assert!(folder.read("remote.hsaco") == folder.read("k.hsaco"));
}

#[test]
fn it_builds_as_a_local_build_does_and_remembers() {
    let folder = Folder::new();
    let mut daemon = start(&folder, "");
    assert_eq!(std::fs::metadata(folder.path("socket")).unwrap().permissions().mode() & 0o777, 0o600);
    assert_is_served(&folder);
    assert!(folder.run(REMOTE).contains(r#""parsed":0,"optimized":0,"generated":0"#));
    folder.write("k.ll", "define");
    assert_eq!(folder.run(REMOTE), folder.run(BUILD));
    assert!(folder.run("daemon --socket socket --status").contains("builds: 3\nsessions: 1\n"));
    assert_eq!(folder.run("daemon --socket socket --stop"), "exit 0\n");
    assert!(daemon.0.wait().unwrap().success() && !folder.path("socket").exists());
}

#[test]
fn it_serves_sixteen_clients_at_once() {
    let folder = Folder::new();
    let _daemon = start(&folder, "");
    let build = |input: u32, output: String| format!("build {input}.ll -o {output} --mcpu gfx1100");
    (0..4).for_each(|input| folder.write(&format!("{input}.ll"), &kernel(input)));
    std::thread::scope(|scope| {
        for client in 0..16 {
            let (folder, command) = (&folder, build(client % 4, format!("{client}.hsaco --daemon socket")));
            scope.spawn(move || assert_eq!(folder.run(&command), "exit 0\n"));
        }
    });
    for input in 0..4 {
        folder.run(&build(input, "local.hsaco".into()));
        assert!(
            (input..16)
                .step_by(4)
                .all(|client| folder.read(&format!("{client}.hsaco")) == folder.read("local.hsaco"))
        );
    }
}

#[test]
fn it_outlives_bad_clients() {
    let folder = Folder::new();
    let _daemon = start(&folder, "");
    let connect = || UnixStream::connect(folder.path("socket")).unwrap();
    let request = |bytes: u64| {
        let options = r#"{"gpu":null,"features":"","level":"O3","emit":"Hsaco","threads":0}"#;
        format!(
            r#"{{"build":{{"files":[{{"path":"/k","name":"k","is_library":false,"bytes":{bytes}}}],"options":{options}}}}}"#
        ) + "\n"
    };
    let mut replies = String::new();
    for message in ["\u{1}garbage\n".into(), "x".repeat(1 << 20), request(u64::MAX)] {
        let (mut stream, mut text) = (connect(), String::new());
        stream.write_all(message.as_bytes()).unwrap();
        stream.read_to_string(&mut text).unwrap();
        replies += text.split_once('\n').unwrap().1;
    }
    expect![[r#"
        {"refused":"bad request: expected value at line 1 column 1"}
        {"refused":"bad request: the message is longer than 1048576 bytes"}
        {"refused":"bad request: the inputs are larger than the limit of 2 GiB"}
    "#]]
    .assert_eq(&replies);
    connect().write_all(request(0).as_bytes()).unwrap();
    let mut stalled = connect();
    stalled.write_all(request(100).as_bytes()).unwrap();
    assert_is_served(&folder);
}

#[test]
fn a_live_socket_is_respected_and_a_stale_one_replaced() {
    let folder = Folder::new();
    let daemon = start(&folder, "");
    let mut said = folder.run("daemon --socket socket") + &folder.run("daemon --socket k.ll");
    drop(daemon);
    said += &folder.run(REMOTE);
    expect![[r#"
        error: cannot listen on socket: a daemon is running there already
        exit 1
        error: cannot listen on k.ll: it exists and is no socket
        exit 1
        note: building without the daemon at socket: Connection refused (os error 111)
        {"functions":1,"parsed":1,"optimized":1,"generated":1}
        exit 0
    "#]]
    .assert_eq(&said);
    let _daemon = start(&folder, "");
    assert_is_served(&folder);
}

#[test]
fn a_daemon_of_another_version_is_not_used() {
    let folder = Folder::new();
    let listener = UnixListener::bind(folder.path("socket")).unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            listener.accept().unwrap().0.write_all(b"{\"protocol\":1,\"compiler\":\"swell 0.0.1\"}\n")
        });
        let said = folder.run(REMOTE);
        assert!(said.contains("it is swell 0.0.1") && said.ends_with("exit 0\n"), "{said}");
    });
}

#[test]
fn it_exits_when_idle() {
    let folder = Folder::new();
    assert!(start(&folder, " --idle-timeout 1").0.wait().unwrap().success());
    assert!(!folder.path("socket").exists());
}

#[test]
fn a_client_that_leaves_cancels_its_build() {
    let folder = Folder::new();
    let text: String = (0..300).map(|number| kernel(number).replace("@k", &format!("@k{number}"))).collect();
    folder.write("k.ll", &text);
    let _daemon = start(&folder, "");
    let request = serde_json::json!({ "build": {
        "files": [{ "path": folder.path("k.ll"), "name": "k.ll", "is_library": false, "bytes": text.len() }],
        "options": { "gpu": "gfx1100", "features": "", "level": "O3", "emit": "Hsaco", "threads": 0 },
    }});
    let mut client = BufReader::new(UnixStream::connect(folder.path("socket")).unwrap());
    client.read_line(&mut String::new()).unwrap();
    client.get_mut().write_all(format!("{request}\n{text}").as_bytes()).unwrap();
    drop(client);
    while !folder.run("daemon --socket socket --status").contains("builds: 1\n") {}
    let said = folder.run(REMOTE);
    assert!(said.contains(r#""generated":300"#), "{said}");
    assert!(folder.run("daemon --socket socket --status").contains("builds: 2\nsessions: 1\n"));
}

#[test]
fn a_temporary_file_of_clang_has_the_session_of_its_source() {
    let folder = Folder::new();
    let _daemon = start(&folder, "");
    for (source, file) in [("a", "k-1a2b3c.o"), ("b", "k-4d5e6f.o"), ("a", "k-777777-gfx1100-888888.o")] {
        folder.write(file, &format!("source_filename = \"{source}/k.hip\"\n{}", kernel(1)));
        let link = format!("SWELL_DAEMON=socket $SWELL ld.lld -plugin-opt=mcpu=gfx1100 $PWD/{file}");
        assert_eq!(folder.shell(&link), "exit 0\n");
    }
    let status = folder.run("daemon --socket socket --status");
    assert!(["sessions: 2\n", "/a/k.hip", "/b/k.hip"].iter().all(|part| status.contains(part)), "{status}");
}
