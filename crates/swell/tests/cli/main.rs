//! The command line, run as users run it.

mod cache;
mod daemon;
mod editor;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod exec;
mod inputs;
mod linking;
mod mishaps;
mod report;
mod tools;
mod validate;

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, ChildStderr, Command, Stdio};

use expect_test::expect;

const BUILD: &str = "build k.ll -o k.hsaco --mcpu gfx1100";

fn kernel(value: u32) -> String {
    format!(
        "define amdgpu_kernel void @k(ptr addrspace(1) %p) {{\n  store i32 {value}, ptr addrspace(1) %p\n  ret void\n}}\n"
    )
}

/// A temporary working folder that starts with `k.ll`.
struct Folder(tempfile::TempDir);

/// A command that runs until it is dropped.
struct Running(Child, BufReader<ChildStderr>);

impl Folder {
    fn new() -> Folder {
        let folder = Folder(tempfile::tempdir().unwrap());
        folder.write("k.ll", &kernel(1));
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        std::fs::write(self.path(name), text).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.0).env_remove("SWELL_LOG").env("SWELL", env!("CARGO_BIN_EXE_swell"));
        command.env("SWELL_FALLBACK", "0").env("SWELL_CACHE", "off");
        command
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = self.program(env!("CARGO_BIN_EXE_swell"));
        command.args(arguments.split(' '));
        command
    }

    fn run(&self, arguments: &str) -> String {
        outcome(&mut self.command(arguments))
    }

    /// The script has the binary's path in `$SWELL`.
    fn shell(&self, script: &str) -> String {
        outcome(self.program("sh").args(["-ec", script]))
    }

    fn start(&self, arguments: &str) -> Running {
        Running::new(&mut self.command(arguments))
    }

    fn start_shell(&self, script: &str) -> Running {
        Running::new(self.program("sh").args(["-ec", script]))
    }
}

/// Standard error, standard output and the exit status.
fn outcome(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let text = String::from_utf8([output.stderr, output.stdout].concat()).unwrap();
    format!("{text}exit {}\n", output.status.code().unwrap())
}

impl Running {
    fn new(command: &mut Command) -> Running {
        let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
        let stderr = BufReader::new(child.stderr.take().unwrap());
        Running(child, stderr)
    }

    /// Waits for a line of standard error that starts so.
    fn wait_for(&mut self, start: &str) -> String {
        (&mut self.1)
            .lines()
            .map(Result::unwrap)
            .find(|line| line.starts_with(start))
            .expect("the command goes on")
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
        // This ends when its children have gone too.
        _ = std::io::copy(&mut self.1, &mut std::io::sink());
    }
}

#[test]
fn a_build_writes_its_output_and_its_counts() {
    let folder = Folder::new();
    expect![[r#"
        compiled `@k`: it is new
        {"functions":1,"parsed":1,"optimized":1,"generated":1}
        exit 0
    "#]]
    .assert_eq(&folder.run("build k.ll -o k.hsaco -mcpu=gfx1100 -O1 -j 2 --stats - --explain"));
    assert!(folder.read("k.hsaco").starts_with(b"\x7fELF"));
    assert!(folder.run("build k.ll -o - --mcpu gfx1100 --emit asm").contains("s_endpgm"));
    assert!(
        folder.run("build k.ll -o - --mcpu gfx1100 --emit llvm").contains("store i32 1, ptr addrspace(1) %p")
    );
}

#[test]
fn a_failure_has_its_status_and_leaves_the_output_alone() {
    let folder = Folder::new();
    folder.write("k.hsaco", "old");
    folder.write("bad.ll", &kernel(1).replace("i32 1", "i32 %missing"));
    let commands = [
        "build bad.ll -o k.hsaco --mcpu gfx1100",
        "build absent.ll -o k.hsaco --mcpu gfx1100",
        "build k.ll -o absent/k.hsaco --mcpu gfx1100",
        "build k.ll -o k.hsaco",
        "build k.ll -o k.hsaco --mcpu gfx1100 --mattr cumode",
    ];
    expect![[r#"
        error: bad.ll:2:13: `%missing` is not defined
          |
        2 |   store i32 %missing, ptr addrspace(1) %p
          |             ^^^^^^^^
        exit 1
        error: cannot read absent.ll: No such file or directory (os error 2)
        exit 1
        error: cannot write absent/k.hsaco: entity not found
        exit 1
        error: k.ll: the IR names no GPU; choose one with `--mcpu`, such as `--mcpu gfx1100`
        exit 1
        error: target feature `cumode` must start with + or -
        exit 2
    "#]]
    .assert_eq(&commands.map(|command| folder.run(command)).concat());
    assert_eq!(folder.read("k.hsaco"), b"old");
}

#[test]
fn watching_follows_saves_and_keeps_the_last_good_output() {
    let folder = Folder::new();
    let save = |text: &str| {
        folder.write("k.new", text);
        std::fs::rename(folder.path("k.new"), folder.path("k.ll")).unwrap();
    };
    let mut watch = folder.start("watch k.ll -o watched.hsaco --mcpu gfx1100");
    watch.wait_for("built in");
    let first = folder.read("watched.hsaco");
    save("nonsense");
    watch.wait_for("error: k.ll:1:1");
    assert!(folder.read("watched.hsaco") == first);
    save(&kernel(100_000));
    assert!(watch.wait_for("built in").ends_with("redid 1 of 1 functions: k"));
    assert!(watch.wait_for("  k: ").contains(" -> "));
    folder.run(BUILD);
    assert!(folder.read("watched.hsaco") == folder.read("k.hsaco"));
}
