//! What goes wrong in daily use: slips on the command line, folders that come and go, and limits.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};

use expect_test::expect;

use super::{BUILD, Folder, Running, kernel};

const GPU: &str = "--mcpu gfx1100";

fn launch(folder: &Folder, argument: &str) {
    folder
        .write("l.json", &format!(r#"{{"kernel":"k","grid":[1,1,1],"block":[1,1,1],"args":[{argument}]}}"#));
}

#[test]
fn no_command_writes_over_an_input() {
    let folder = Folder::new();
    folder.write("lib.ll", "define void @f() { ret void }");
    folder.write("k.s", &kernel(1));
    folder.write("line", "k.ll -plugin-opt=mcpu=gfx1100");
    symlink("k.ll", folder.path("soft")).unwrap();
    fs::hard_link(folder.path("k.ll"), folder.path("hard")).unwrap();
    launch(&folder, r#"{"zeros":4}"#);
    folder.run(&format!("run k.ll {GPU} --launch l.json --out ."));
    fs::copy(folder.path("l.json"), folder.path("zeros.json")).unwrap();
    launch(&folder, r#"{"zeros":4,"expect":"arg0.npy"}"#);
    let inputs = || ["k.ll", "lib.ll", "k.s", "line", "l.json", "arg0.npy"].map(|name| folder.read(name));
    let before = inputs();
    for command in [
        "build k.ll -o k.ll",
        "build k.ll -o ./soft",
        "build soft -o hard",
        "build - -o k.ll",
        "build k.ll -o k.ll --daemon absent",
        "build k.ll -o out --stats k.ll",
        "build k.ll --link lib.ll -o lib.ll --stats out",
        "watch k.ll -o k.ll",
        "report k.ll --html k.ll",
        "run k.ll --launch l.json --stats k.ll",
        "run k.ll --launch l.json --stats l.json",
        "run k.ll --launch l.json --out .",
        "opt k.ll -o k.ll",
        "llc k.s",
        "ld.lld @line -o k.ll",
        "ld.lld @line -o line",
    ] {
        let mut run = folder.command(&if command.starts_with("ld") {
            command.into()
        } else {
            format!("{command} {GPU}")
        });
        let output = run.stdin(File::open(folder.path("k.ll")).unwrap()).output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(1) && said.contains("it is the input"), "{command}: {said}");
        assert!(inputs() == before && !folder.path("out").exists(), "{command}");
    }
    expect![[r#"
        error: cannot write two outputs to out
        exit 1
    "#]]
    .assert_eq(&folder.run(&format!("build k.ll {GPU} -o out --stats ./out")));
}

#[test]
fn an_output_that_the_shell_has_opened_is_added_to() {
    let folder = Folder::new();
    symlink("/dev/stdout", folder.path("link")).unwrap();
    for (name, redirection) in
        [("/dev/stdout", ">>"), ("link", ">>"), ("/dev/stderr", "2>>"), ("/dev/fd/3", "3>>")]
    {
        folder.write("log", "kept\n");
        folder.shell(&format!("$SWELL {BUILD} --stats {name} {redirection}log"));
        assert!(folder.read("log").starts_with(b"kept\n{\"functions\""), "{name}");
    }
}

#[test]
fn an_output_keeps_its_link_and_its_mode() {
    let folder = Folder::new();
    symlink("real", folder.path("k.hsaco")).unwrap();
    folder.run(BUILD);
    fs::set_permissions(folder.path("real"), fs::Permissions::from_mode(0o600)).unwrap();
    folder.run(BUILD);
    assert!(folder.path("k.hsaco").is_symlink());
    assert_eq!(folder.path("real").metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

/// Waits for the output of `kernel(value)`.
fn assert_rebuilds(folder: &Folder, watch: &mut Running, output: &str, value: u32) {
    folder.write("k.ll", &kernel(value));
    folder.run(BUILD);
    watch.wait_for("built in");
    while fs::read(folder.path(output)).ok() != Some(folder.read("k.hsaco")) {
        watch.wait_for("built in");
    }
}

#[test]
fn watching_outlives_folders_and_links() {
    let folder = Folder::new();
    let mut watch = folder.start(&format!("watch a/b/k.ll -o out {GPU}"));
    watch.wait_for("error: cannot read");
    let changes = [
        "mkdir -p a/b; cp new a/b/k.ll",
        "rm -r a; sleep 0.1; mkdir -p a/b; cp new a/b/k.ll",
        "mkdir -p c/b; cp new c/b/k.ll; mv a old; mv c a",
        "mkdir -p d/b; cp new d/b/k.ll; rm -r a; ln -s d a",
        "mkdir -p e/b; cp new e/k.ll; ln -s ../k.ll e/b/k.ll; ln -sfn e a",
        "cp new same; touch -r e/k.ll same; cp -p same e/k.ll",
    ];
    for (value, change) in (1..).zip(changes) {
        folder.write("new", &kernel(value));
        folder.shell(change);
        assert_rebuilds(&folder, &mut watch, "out", value);
    }
    folder.shell("rm out; touch e/k.ll");
    assert_rebuilds(&folder, &mut watch, "out", 6);
}

#[test]
fn watching_outlives_its_working_folder_and_waits_for_the_outputs() {
    let folder = Folder::new();
    folder.shell("mkdir d; cp k.ll d");
    let mut watch = folder.start_shell(&format!("cd d; exec $SWELL watch k.ll -o ../o/out {GPU}"));
    watch.wait_for("error: cannot write");
    folder.shell("mkdir o");
    assert_rebuilds(&folder, &mut watch, "o/out", 1);
    folder.write("new", &kernel(2));
    folder.shell("rm -r d; mkdir d; cp new d/k.ll");
    assert_rebuilds(&folder, &mut watch, "o/out", 2);
}

/// Stands in for clang: `k.cl` includes `v.h`, whose text is the IR.
const FRONT_END: &str = r#"#!/bin/sh
for last; do [ "$flag" = -header-include-file ] && list=$last; flag=$last; done
[ "$last" = '-###' ] && { echo " \"$0\" \"-cc1\" \"-I\" \"first\" \"-I\" \"second\" \"-x\" \"cl\" \"k.cl\"" >&2; exit; }
for header in v.h first/v.h second/v.h; do [ -f $header ] && { echo $header >"$list"; exec cat $header; }; done
exit 1
"#;

#[test]
fn watching_follows_headers_that_are_missing_edited_or_shadowed() {
    let folder = Folder::new();
    folder.write("k.cl", "#include \"v.h\"\n");
    folder.write("script", FRONT_END);
    folder.shell("install script clang");
    let mut watch = folder.start(&format!("watch k.cl --clang ./clang -o out {GPU}"));
    watch.wait_for("error: clang cannot compile");
    for (value, header) in (1..).zip(["second/v.h", "second/v.h", "first/v.h", "./v.h"]) {
        folder.write("new", &kernel(value));
        folder.shell(&format!("install -D new {header}"));
        assert_rebuilds(&folder, &mut watch, "out", value);
    }
}

#[test]
fn threads_fit_a_limit_on_address_space() {
    let folder = Folder::new();
    assert_eq!(folder.shell(&format!("ulimit -v 2000000; $SWELL {BUILD} -j 64")), "exit 0\n");
    let mut daemon = folder.start_shell("ulimit -v 2000000; exec $SWELL daemon --socket socket");
    daemon.wait_for("listening");
    for number in 0..10 {
        folder.write(&format!("{number}.ll"), &kernel(number));
        assert_eq!(folder.run(&format!("build {number}.ll -o out {GPU} -j 8 --daemon socket")), "exit 0\n");
    }
}

#[test]
fn a_failed_allocation_is_an_error_that_the_daemon_outlives() {
    let folder = Folder::new();
    File::create(folder.path("huge.ll")).unwrap().set_len(1 << 30).unwrap();
    let mut daemon = folder.start_shell("ulimit -v 500000; exec $SWELL daemon --socket socket");
    daemon.wait_for("listening");
    let said = folder.shell(&format!("ulimit -v 500000; $SWELL build huge.ll -o out {GPU} --daemon socket"));
    assert!(said.ends_with("error: out of memory: cannot allocate 1073741825 bytes\nexit 1\n"), "{said}");
    daemon.wait_for("warning: the worker has died");
    assert_eq!(folder.run(&format!("{BUILD} --daemon socket")), "exit 0\n");
}

#[test]
fn its_own_bundle_runs() {
    let folder = Folder::new();
    launch(&folder, r#"{"zeros":4}"#);
    folder.run("build k.ll -o bundle --mcpu gfx1100,gfx942");
    let said = folder.run("run bundle --launch l.json --mcpu gfx942");
    assert!(said.ends_with("exit 0\n"), "{said}");
    expect![[r#"
        error: bundle holds code for gfx1100, gfx942; choose one with `--mcpu`
        exit 1
    "#]]
    .assert_eq(&folder.run("run bundle --launch l.json"));
}

#[test]
fn a_slip_that_would_check_or_change_nothing_is_refused() {
    let folder = Folder::new();
    let header = "{'descr': '<i4', 'fortran_order': False, 'shape': (0,), }\n";
    let empty = [b"\x93NUMPY\x01\x00", &[header.len() as u8, 0][..], header.as_bytes()].concat();
    fs::write(folder.path("e.npy"), empty).unwrap();
    launch(&folder, r#"{"zeros":4,"expect":"e.npy"}"#);
    let commands = [format!("run k.ll {GPU} --launch l.json"), format!("{BUILD} --mattr +wavefrontsize46")];
    expect![[r#"
        error: l.json: argument 0: e.npy is empty, so it would check nothing
        exit 1
        error: unknown target feature `wavefrontsize46`; did you mean `wavefrontsize64`?
        exit 2
    "#]]
    .assert_eq(&commands.map(|command| folder.run(&command)).concat());
}

#[test]
fn file_names_need_not_be_utf8() {
    let folder = Folder::new();
    let [input, output] = [&b"caf\xe9.ll"[..], b"caf\xe9.out"].map(OsStr::from_bytes);
    fs::copy(folder.path("k.ll"), folder.0.path().join(input)).unwrap();
    for command in ["build --mcpu gfx1100", "llc", "opt", "ld.lld -plugin-opt=mcpu=gfx1100"] {
        assert!(folder.command(command).args([input, "-o".as_ref(), output]).status().unwrap().success());
        fs::remove_file(folder.0.path().join(output)).unwrap();
    }
}
