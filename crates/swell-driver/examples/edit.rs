//! Compiles two kernels, edits one, and compiles again.
//!
//!     cargo run -p swell-driver --example edit

use swell_driver::{Error, Options, Session, Source};

const KERNELS: &str = "
define amdgpu_kernel void @clear(ptr addrspace(1) %out) {
  store i32 0, ptr addrspace(1) %out
  ret void
}

define amdgpu_kernel void @fill(ptr addrspace(1) %out) {
  store i32 41, ptr addrspace(1) %out
  ret void
}
";

fn main() -> Result<(), Error> {
    let mut options = Options::default();
    options.gpu = Some("gfx1100".into());
    let mut session = Session::new(options)?;
    for text in [KERNELS.to_string(), KERNELS.replace("41", "42")] {
        session.set_sources([Source::new("kernels.ll", text)]);
        let build = session.compile()?;
        println!("{} bytes; {:?}", build.output.len(), build.stats);
        for redone in &build.redone {
            println!("  {}: {}", redone.function, redone.cause);
        }
    }
    Ok(())
}
