//! What a clang command asks of swell's messages, and what happens when swell refuses its input.

use std::ffi::OsString;
use std::panic::{AssertUnwindSafe, catch_unwind};

use serde::{Deserialize, Serialize};
use swell_driver::{Diagnostic, Severity};

use super::Said;
use crate::Failure;

/// Carries the policy to the links that clang starts itself.
pub const VARIABLE: &str = "SWELL_LAUNCHER";

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Policy {
    /// `-w`
    is_quiet: bool,
    warnings: Warnings,
    /// Whether `SWELL_FALLBACK` allows it. Only `swell cc` has a compiler to fall back on.
    pub falls_back: bool,
    /// `-Rpass-analysis=kernel-resource-usage`
    pub shows_resources: bool,
    /// clang's own.
    pub linker: Option<OsString>,
    /// Zero uses all cores.
    pub threads: usize,
}

/// swell warns only of loop transformations that a pragma asked for, which is clang's group `pass-failed`.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
enum Warnings {
    Hidden,
    #[default]
    Shown,
    Errors,
}

impl Policy {
    pub fn inherited() -> Policy {
        std::env::var(VARIABLE).ok().and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default()
    }

    pub fn from_flags(flags: &[OsString]) -> Policy {
        let falls_back = std::env::var_os("SWELL_FALLBACK").is_none_or(|value| value != "0");
        let mut policy = Policy { falls_back, ..Policy::default() };
        let (mut is_on, mut all_are_errors, mut is_error) = (true, false, None);
        for flag in flags.iter().filter_map(|flag| flag.to_str()) {
            match flag.strip_suffix("=transform-warning").unwrap_or(flag) {
                "-w" | "--no-warnings" => policy.is_quiet = true,
                "-Wno-pass-failed" | "-Wno-everything" => is_on = false,
                "-Wpass-failed" | "-Weverything" => is_on = true,
                "-Werror" | "-Wno-error" => all_are_errors = flag == "-Werror",
                "-Werror=pass-failed" => (is_on, is_error) = (true, Some(true)),
                "-Wno-error=pass-failed" => is_error = Some(false),
                _ => {}
            }
            if let Some(pattern) = flag.strip_prefix("-Rpass-analysis") {
                let pattern = regex_lite::Regex::new(pattern.strip_prefix('=').unwrap_or(pattern));
                policy.shows_resources = pattern.is_ok_and(|it| it.is_match("kernel-resource-usage"));
            }
        }
        if policy.is_quiet || !is_on {
            policy.warnings = Warnings::Hidden;
        } else if is_error.unwrap_or(all_are_errors) {
            policy.warnings = Warnings::Errors;
        }
        policy
    }

    /// The text of a good build's diagnostics.
    pub fn judge(&self, diagnostics: &[Diagnostic]) -> Result<String, Failure> {
        let (mut text, mut has_failed) = (String::new(), false);
        for Diagnostic { severity, rendered, .. } in diagnostics {
            match (severity, self.warnings) {
                (Severity::Warning, Warnings::Hidden) => {}
                (Severity::Warning, Warnings::Errors) => {
                    has_failed = true;
                    text +=
                        &format!("{} [-Werror,-Wpass-failed]\n", rendered.replacen("warning", "error", 1));
                }
                (Severity::Warning, Warnings::Shown) => text += &format!("{rendered} [-Wpass-failed]\n"),
                _ => text += &format!("{rendered}\n"),
            }
        }
        if has_failed { Err(Failure::new(1, text.trim_end().into())) } else { Ok(text) }
    }

    /// Does one GPU's work with `ours`, or if swell fails at that, with `theirs`. A mistake that both find is
    /// reported only by LLVM. `ours` may have said something before it fails.
    pub fn attempt(
        &self,
        gpu: &str,
        ours: impl FnOnce(&mut Said) -> Result<(), Failure>,
        theirs: impl FnOnce() -> Said,
    ) -> Said {
        let mut said = Said::default();
        let failure = match catch_unwind(AssertUnwindSafe(|| ours(&mut said))) {
            Ok(Ok(())) => return said,
            Ok(Err(failure)) => failure,
            Err(_) => Failure::new(101, "error: swell panicked".into()),
        };
        if !self.falls_back {
            said.add(Said::from(failure));
            return said;
        }
        said = theirs();
        // `-Werror` leaves this a warning: the program is not at fault.
        if said.status == 0 && !self.is_quiet {
            let cause =
                failure.text.lines().find_map(|line| line.strip_prefix("error: ")).unwrap_or(&failure.text);
            said.text.extend(format!("warning: swell left the code for {gpu} to LLVM: {cause}\n").bytes());
        }
        said
    }
}
