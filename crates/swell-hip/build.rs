//! Builds the stand-in for `libamdhip64`, which the crate then holds as bytes.

use std::path::PathBuf;
use std::{env, fs};

fn main() {
    println!("cargo::rerun-if-changed=library");
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let write = |name: &str, text: String| fs::write(out.join(name), text).expect("OUT_DIR is writable");
    let target = env::var("TARGET").expect("cargo sets TARGET");
    if !(target.starts_with("x86_64-") && target.contains("-linux-")) {
        return write("library.so", String::new());
    }

    let calls = include_str!("library/calls.txt").lines();
    write("calls.h", calls.map(|name| format!("FORWARD({name})\n")).collect());
    // The loader wants each version that a program asks for to exist, and lets a symbol without one stand for any.
    write("versions", (40..80).map(|it| format!("hip_{}.{} {{}};\n", it / 10, it % 10)).collect());
    let mut compiler = cc::Build::new().debug(false).opt_level(1).pic(true).get_compiler().to_command();
    compiler.args(["-shared", "-pthread", "-s", "-o", "library.so", "-I.", "-Wl,--version-script=versions"]);
    compiler.arg(fs::canonicalize("library/library.c").expect("the source is in the crate"));
    let status = compiler.current_dir(&out).status().expect("a C compiler is installed");
    assert!(status.success(), "the C compiler failed");
}
