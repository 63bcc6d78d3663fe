//! The checks on what swell prints: errors, lit files and machine IR.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use regex_lite::{Captures, Regex};

use crate::material::Module;
use crate::tools::{Setup, command, finish, limited, succeed};

pub fn bad_input(setup: &Setup, file: &Path, directory: &Path) -> Result<()> {
    const EARLIER: &str = "an earlier output";
    let (text, output) = (String::from_utf8_lossy(&std::fs::read(file)?).into_owned(), directory.join("out"));
    let header = |key: &str| text.lines().find_map(|line| Some(line.split_once(key)?.1.trim()));
    std::fs::write(&output, EARLIER)?;
    let ran = finish(&mut limited(setup.swell("build", &Module::at(file.into())).arg("-o").arg(&output)))?;
    let (message, name) = (&ran.stderr, file.display().to_string());
    ensure!(ran.status == Some(1), "the exit status is {:?}\n{message}", ran.status);
    ensure!(std::fs::read(&output)? == EARLIER.as_bytes(), "the output was touched");
    let cause = header("; expect:").context("the file expects nothing")?;
    ensure!(
        Regex::new(&format!("(?i){cause}"))?.is_match(&message.replace(&name, "")),
        "nothing matches `{cause}`\n{message}"
    );
    if let Some(line) = header("; line:") {
        let place = Regex::new(&format!(r"{}:{line}:\d", regex_lite::escape(&name)))?;
        ensure!(place.is_match(message), "line {line} is not named\n{message}");
    }
    Ok(())
}

pub fn lit(setup: &Setup, file: &Path, _: &Path) -> Result<()> {
    succeed(&mut command!("python3", setup.shared.join("run-lit"), setup.swell, file)).map(drop)
}

pub fn mir_pair(setup: &Setup, file: &Path, _: &Path) -> Result<()> {
    let mut llc = command!(
        setup.swell,
        "llc",
        "-global-isel",
        "-mcpu=gfx1010",
        "-verify-machineinstrs",
        file,
        "-o",
        "-"
    );
    llc.arg("-run-pass=amdgpu-global-isel-divergence-lowering");
    llc.args(file.to_string_lossy().ends_with(".wave64.mir").then_some("-mattr=+wavefrontsize64"));
    let (ours, theirs) = (
        bodies(&succeed(&mut llc)?.stdout)?,
        bodies(&std::fs::read_to_string(file.with_extension("expected"))?)?,
    );
    if let Some((ours, theirs)) = ours.iter().zip(&theirs).find(|(ours, theirs)| ours != theirs) {
        bail!("ours:   {ours}\ntheirs: {theirs}");
    }
    ensure!(ours.len() == theirs.len(), "we print {} lines, and LLVM {}", ours.len(), theirs.len());
    Ok(())
}

/// The lines of the `body:` blocks, without comments or spaces, and with the virtual registers
/// numbered in the order in which they appear.
fn bodies(mir: &str) -> Result<Vec<String>> {
    let (register, noise) = (Regex::new(r"%(\d+)")?, Regex::new(r";.*|/\*.*?\*/|\s")?);
    let mut lines = Vec::new();
    for body in mir.split("\nbody:").skip(1) {
        let mut numbers = HashMap::new();
        for line in body.lines().skip(1).take_while(|line| line.is_empty() || line.starts_with(' ')) {
            let renumber = |captures: &Captures| {
                let next = numbers.len();
                format!("%{}", numbers.entry(captures[1].to_string()).or_insert(next))
            };
            lines.push(register.replace_all(&noise.replace_all(line, ""), renumber).into_owned());
        }
    }
    lines.retain(|line| !line.is_empty());
    Ok(lines)
}
