//! `cargo xtask conform` succeeds only if what was asked for ran.

use std::process::Command;

/// The last line, and whether it succeeded. `true` stands in for a swell whose every run succeeds.
fn conform(arguments: &str) -> (String, bool) {
    let shared = tempfile::tempdir().unwrap();
    std::fs::create_dir(shared.path().join("cases")).unwrap();
    std::fs::write(shared.path().join("cases/index.json"), r#"[{"path": "one", "targets": ["gfx1100"]}]"#)
        .unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_xtask"));
    command.args(["conform", "--swell", "/bin/true", "--shared"]).arg(shared.path());
    let output = command.args(arguments.split(' ')).output().unwrap();
    let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    (said.lines().next_back().unwrap().into(), output.status.success())
}

#[test]
fn it_ends_by_saying_what_ran() {
    for (arguments, last_line, succeeds) in [
        ("interpreter", "ran interpreter: 1 checks passed, 0 failed", true),
        ("interpreter mir", "error: ran interpreter: 1 checks passed, 0 failed; did not run mir", false),
        ("interpreter -f other", "error: no suite ran; did not run interpreter", false),
    ] {
        assert_eq!(conform(arguments), (last_line.into(), succeeds), "{arguments}");
    }
}
