//! Links the command at a fixed address. Relocating its tables would dirty half a megabyte of pages
//! at each start, which is a fifth of the time that a small kernel takes.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("TARGET").is_ok_and(|target| target.ends_with("-linux-gnu")) {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}
