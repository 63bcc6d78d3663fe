//! The steps of a clang command, as its driver lists them under `-###`.

use std::ffi::{OsStr, OsString};
use std::io::{Read, Seek};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};

/// A program and its arguments.
#[derive(Clone, Debug)]
pub struct Step(pub Vec<OsString>);

/// What the driver would do.
pub struct Listing {
    pub steps: Vec<Step>,
    pub warnings: Vec<String>,
    /// All that it printed.
    pub text: String,
}

/// For a question to the driver. ccache may stand in for it under its name, and would repeat an earlier answer.
pub fn past_ccache(driver: &mut Command) -> &mut Command {
    driver.env("CCACHE_DISABLE", "1")
}

impl Listing {
    /// `None` after an error, which clang then has to report itself.
    pub fn of(clang: &mut Command) -> Option<Listing> {
        // clang writes it a byte at a time, and a pipe would wake this process for each.
        let (mut file, mut bytes) = (tempfile::tempfile().ok()?, Vec::new());
        past_ccache(clang)
            .arg("-###")
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(file.try_clone().ok()?);
        clang.status().ok().filter(ExitStatus::success)?;
        file.rewind().and_then(|()| file.read_to_end(&mut bytes)).ok()?;
        let text = String::from_utf8_lossy(&bytes).into();
        let (mut listing, mut rest) = (Listing { steps: Vec::new(), warnings: Vec::new(), text }, &bytes[..]);
        while !rest.is_empty() {
            if rest.starts_with(b" \"") {
                listing.steps.push(Step::take(&mut rest)?);
                continue;
            }
            let end = memchr::memchr(b'\n', rest).map_or(rest.len(), |end| end + 1);
            let line = String::from_utf8_lossy(rest.split_off(..end)?);
            if line.contains("error: ") && !line.contains("warning: ") {
                return None;
            }
            if line.contains("warning: ") {
                listing.warnings.push(line.trim_end().into());
            }
        }
        Some(listing)
    }

    /// The `ld.lld` that was installed with the driver.
    pub fn linker(&self) -> Option<OsString> {
        let folder = self.text.lines().find_map(|line| line.strip_prefix("InstalledDir: "))?;
        Some(Path::new(folder).join("ld.lld")).filter(|path| path.is_file()).map(Into::into)
    }
}

impl Step {
    /// Reads one line of a listing. Each argument is in quotes, and may hold line ends.
    fn take(rest: &mut &[u8]) -> Option<Step> {
        let mut arguments = Vec::new();
        while let Some(inside) = rest.strip_prefix(b" \"") {
            *rest = inside;
            let mut argument = Vec::new();
            loop {
                match *rest.split_off_first()? {
                    b'"' => break,
                    b'\\' => argument.push(*rest.split_off_first()?),
                    byte => argument.push(byte),
                }
            }
            arguments.push(OsString::from_vec(argument));
        }
        Some(Step(arguments))
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.0[0]);
        command.args(&self.0[1..]);
        // With huge pages for its heap, clang takes 7% less time.
        if self.has("-cc1") && std::env::var_os("GLIBC_TUNABLES").is_none() {
            // mimalloc has turned them off, for the programs that this one starts too.
            _ = rustix::thread::disable_transparent_huge_pages(false);
            command.env("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1");
        }
        command
    }

    pub fn cannot_run(&self, error: &std::io::Error) -> String {
        format!("cannot run {}: {error}", self.0[0].display())
    }

    pub fn has(&self, flag: impl AsRef<OsStr>) -> bool {
        self.0.iter().any(|argument| argument == flag.as_ref())
    }

    /// What follows each `flag`.
    pub fn values(&self, flag: &str) -> impl Iterator<Item = &OsStr> {
        self.0.windows(2).filter(move |pair| pair[0] == flag).map(|pair| &*pair[1])
    }

    pub fn texts(&self, flag: &str) -> impl Iterator<Item = &str> {
        self.values(flag).filter_map(OsStr::to_str)
    }

    /// The rest of each argument that starts so.
    pub fn suffixes(&self, prefix: &str) -> impl Iterator<Item = &OsStr> {
        self.0
            .iter()
            .filter_map(move |it| it.as_bytes().strip_prefix(prefix.as_bytes()))
            .map(OsStr::from_bytes)
    }

    pub fn output(&self) -> &Path {
        Path::new(self.values("-o").last().unwrap_or_default())
    }

    /// For a step of the compiler or the assembler.
    pub fn input(&self) -> &Path {
        Path::new(self.0.last().expect("a step has a program"))
    }

    /// The same step with more flags, which win over earlier ones. The input stays last.
    pub fn with<T: AsRef<OsStr>>(&self, flags: impl IntoIterator<Item = T>) -> Step {
        let mut step = self.clone();
        let place =
            step.0.len() - if matches!(&step.0[..], [.., flag, _, _] if flag == "-x") { 3 } else { 1 };
        step.0.splice(place..place, flags.into_iter().map(|flag| flag.as_ref().into()));
        step
    }

    /// Without the flags `with_value` and their values, and without the arguments that have one of `starts`.
    pub fn without(&self, with_value: &[&str], starts: &[&str]) -> Step {
        let (mut kept, mut arguments) = (Vec::new(), self.0.iter());
        while let Some(argument) = arguments.next() {
            if with_value.iter().any(|flag| argument == flag) {
                arguments.next();
            } else if !starts.iter().any(|start| argument.as_bytes().starts_with(start.as_bytes())) {
                kept.push(argument.clone());
            }
        }
        Step(kept)
    }

    pub fn is_for_gpu(&self) -> bool {
        (self.has("-cc1") || self.has("-cc1as"))
            && self
                .texts("-triple")
                .any(|triple| triple.starts_with("amdgcn") || triple.starts_with("amdgpu"))
    }

    pub fn is_link(&self) -> bool {
        Path::new(&self.0[0]).file_name().is_some_and(|name| name.to_string_lossy().contains("lld"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arguments_may_hold_any_bytes() {
        let mut rest = &b" \"clang\" \"caf\xe9 \\\"\\$\\\\\n.hip\"\nmore"[..];
        let step = Step::take(&mut rest).unwrap();
        assert_eq!(step.input().as_os_str().as_bytes(), b"caf\xe9 \"$\\\n.hip");
        assert_eq!(rest, b"\nmore");
    }
}
