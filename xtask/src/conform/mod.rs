//! `cargo xtask conform`: the suites that need ../shared or LLVM's tools.

mod cases;
mod opcodes;
mod optimizer;
mod report;
mod text;

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::builder::PossibleValuesParser;
use rayon::prelude::*;
use swell_isa::Target;

use crate::material::{self, Entry};
use crate::tools::{Setup, SetupFlags, first_missing};

#[derive(clap::Args)]
pub struct Flags {
    /// The suites to run [default: all]
    #[arg(value_parser = PossibleValuesParser::new(SUITES.iter().map(|suite| clap::builder::PossibleValue::new(suite.name).help(suite.claim))))]
    suites: Vec<String>,
    /// Run only the checks whose names contain this; may be repeated
    #[arg(long, short, value_name = "TEXT")]
    filter: Vec<String>,
    /// Leave out the checks whose names contain this; may be repeated
    #[arg(long, value_name = "TEXT")]
    skip: Vec<String>,
    /// How many checks run at once [default: all cores]
    #[arg(long, short, default_value_t = 0, hide_default_value = true)]
    jobs: usize,
    /// How many lines of each failure to show
    #[arg(long, default_value_t = 8)]
    lines: usize,
    #[command(flatten)]
    setup: SetupFlags,
}

/// Each function gets an empty directory for its files.
#[derive(Clone, Copy)]
enum Checks {
    /// One for each entry of a folder's index that the predicate takes.
    Indexed(&'static str, fn(&Entry) -> bool, fn(&Setup, &Entry, &Path) -> Result<()>),
    /// One for each `.ll` and `.mir` file of a folder.
    Files(&'static str, fn(&Setup, &Path, &Path) -> Result<()>),
    /// One for each set of opcodes and wave size, whatever the chosen target.
    Targets(fn(&Target, &Path) -> Result<()>),
}

struct Suite {
    name: &'static str,
    claim: &'static str,
    tools: &'static [&'static str],
    checks: Checks,
}

const LLVM: &[&str] = &["opt-22", "llc-22", "ld.lld-22", "llvm-mc-22", "llvm-objdump-22"];
const CORPUS: &[&str] =
    &["zstd", "opt-22", "llc-22", "ld.lld-22", "llvm-as-22", "llvm-mc-22", "llvm-link-22", "llvm-objdump-22"];
const LIT: &[&str] = &["FileCheck-22", "python3"];

const fn on_cases(
    name: &'static str,
    claim: &'static str,
    tools: &'static [&'static str],
    check: fn(&Setup, &Entry, &Path) -> Result<()>,
) -> Suite {
    Suite { name, claim, tools, checks: Checks::Indexed("cases", |_| true, check) }
}

#[rustfmt::skip]
const SUITES: &[Suite] = &[
    on_cases("O0", "The cases give their outputs at -O0", &[], |setup, case, _| cases::run_with(setup, case, "-O0")),
    on_cases("O3", "The cases give their outputs at -O3", &[], |setup, case, _| cases::run_with(setup, case, "-O3")),
    on_cases("levels", "The cases give their outputs at -O1, -O2, -Os and -Oz", &[], optimizer::levels),
    on_cases("lto", "The cases give their outputs after lto<O3>", &[], optimizer::lto),
    on_cases("interpreter", "The cases give their outputs on the interpreter", &[], |setup, case, _| cases::run_with(setup, case, "--interpret")),
    on_cases("optimizer", "Our optimized IR passes LLVM's verifier and gives the outputs on the interpreter", LLVM, cases::optimized_ir),
    Suite { name: "llc", claim: "Our optimized IR gives the outputs through llc", tools: LLVM, checks: Checks::Indexed("cases", |case| case.confirmed, cases::through_llc) },
    on_cases("encodings", "llvm-objdump decodes our code, and llvm-mc gives the same bytes for our assembly", LLVM, |setup, case, directory| cases::encodings(setup, &case.kernel(setup), directory)),
    on_cases("assembler", "Our assembler gives llvm-mc's bytes for LLVM's assembly", LLVM, cases::assembler),
    on_cases("layouts", "Arguments are laid out as LLVM lays them out", LLVM, |setup, case, directory| cases::layouts(setup, &case.kernel(setup), directory)),
    on_cases("threads", "-j 1 and -j 2 give the same bytes", &[], |setup, case, directory| cases::threads(setup, &case.kernel(setup), directory)),
    Suite { name: "opcodes", claim: "Every opcode agrees with llvm-mc, both ways", tools: &["llvm-mc-22"], checks: Checks::Targets(opcodes::check) },
    Suite { name: "emulator", claim: "LLVM's code passes our static check, and gives the outputs on our strict emulator", tools: LLVM, checks: Checks::Indexed("cases", |case| case.confirmed, cases::llvm_code) },
    Suite { name: "strictness", claim: "The emulator rejects LLVM's code without its waits", tools: LLVM, checks: Checks::Indexed("cases", cases::needs_waits, cases::missing_waits) },
    Suite { name: "hazards", claim: "The static check rejects LLVM's code without its s_nops", tools: LLVM, checks: Checks::Indexed("cases", |case| case.path.starts_with("real/") || case.path.starts_with("crosslane/"), cases::missing_delays) },
    Suite { name: "corpus", claim: "The corpus compiles, passes the checkers and decodes; threads and bitcode change nothing", tools: CORPUS, checks: Checks::Indexed("corpus", |_| true, cases::corpus) },
    Suite { name: "corpus-llvm", claim: "LLVM's builds of the corpus have our kernels and layouts, and pass our static check", tools: CORPUS, checks: Checks::Indexed("corpus", |_| true, cases::corpus_beside_llvm) },
    Suite { name: "report", claim: "The report on LLVM's builds of the corpus has LLVM's figures", tools: CORPUS, checks: Checks::Indexed("corpus", |_| true, report::llvm_figures) },
    Suite { name: "corpus-ir", claim: "LLVM's verifier accepts what default<O3> makes of the corpus", tools: &["zstd", "opt-22"], checks: Checks::Indexed("corpus", |_| true, optimizer::corpus_ir) },
    Suite { name: "bad-input", claim: "Mistakes are refused with their cause and place", tools: &[], checks: Checks::Files("bad-input", text::bad_input) },
    Suite { name: "spec", claim: "The lit files that fix the pipelines pass", tools: LIT, checks: Checks::Files("spec", text::lit) },
    Suite { name: "passes", claim: "The lit file of each pass passes", tools: LIT, checks: Checks::Files("passes", text::lit) },
    Suite { name: "mir", claim: "Divergence lowering agrees with LLVM 19's", tools: &[], checks: Checks::Files("mir", text::mir_pair) },
];

type Check<'a> = (String, Box<dyn Fn(&Path) -> Result<()> + Sync + 'a>);

pub fn run(flags: Flags) -> Result<()> {
    let Flags { suites, filter, skip, jobs, lines, setup } = flags;
    let setup = Setup::new(setup)?;
    rayon::ThreadPoolBuilder::new().num_threads(jobs).build_global()?;
    let mut tally = Tally::default();
    for suite in SUITES {
        let is_named = suites.iter().any(|name| name == suite.name);
        if !is_named && !suites.is_empty() {
            continue;
        }
        if let Some(missing) = suite.missing(&setup) {
            println!("{}: not run, since {missing} is missing", suite.name);
            tally.not_run.push(suite.name);
            continue;
        }
        let mut checks = suite.checks(&setup)?;
        checks.retain(|(name, _)| {
            material::is_selected(name, &filter) && !skip.iter().any(|skipped| name.contains(skipped))
        });
        if checks.is_empty() {
            // A filter alone asks only for the suites in which it finds something.
            if is_named || filter.is_empty() && skip.is_empty() {
                println!("{}: not run, since it has no check that was chosen", suite.name);
                tally.not_run.push(suite.name);
            }
            continue;
        }
        let start = std::time::Instant::now();
        let failed = checks.par_iter().filter(|check| !suite.passes(check, lines)).count();
        let (passed, seconds) = (checks.len() - failed, start.elapsed().as_secs());
        println!("{}: {passed} passed, {failed} failed, in {seconds} s", suite.name);
        tally.ran.push(suite.name);
        tally.passed += passed;
        tally.failed += failed;
    }
    ensure!(tally.is_success(), "{tally}");
    println!("{tally}");
    Ok(())
}

/// What became of the suites that were asked for.
#[derive(Default)]
struct Tally {
    ran: Vec<&'static str>,
    not_run: Vec<&'static str>,
    passed: usize,
    failed: usize,
}

impl Tally {
    fn is_success(&self) -> bool {
        self.failed == 0 && self.not_run.is_empty() && !self.ran.is_empty()
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Tally { ran, not_run, passed, failed } = self;
        if ran.is_empty() {
            write!(f, "no suite ran")?;
        } else {
            write!(f, "ran {}: {passed} checks passed, {failed} failed", ran.join(", "))?;
        }
        if !not_run.is_empty() {
            write!(f, "; did not run {}", not_run.join(", "))?;
        }
        Ok(())
    }
}

/// The first lines of a message, indented, and the command that ends it.
pub fn excerpt(message: &str, lines: usize) -> String {
    let kept = message
        .lines()
        .enumerate()
        .filter(|&(index, line)| index < lines || lines > 2 && line.starts_with("$ "));
    kept.map(|(_, line)| format!("\n    {}", line.chars().take(400).collect::<String>())).collect()
}

impl Suite {
    /// Shows the first `lines` of a failure.
    fn passes(&self, (name, check): &Check, lines: usize) -> bool {
        let outcome = tempfile::tempdir().map_err(Into::into).and_then(|directory| check(directory.path()));
        if let Err(error) = &outcome {
            println!("FAIL {} {name}{}", self.name, excerpt(&format!("{error:#}"), lines));
        }
        outcome.is_ok()
    }

    fn folder(&self, setup: &Setup) -> Option<PathBuf> {
        let (Checks::Indexed(folder, ..) | Checks::Files(folder, _)) = self.checks else { return None };
        Some(setup.shared.join(folder))
    }

    fn missing(&self, setup: &Setup) -> Option<String> {
        let folder = self.folder(setup).filter(|folder| !folder.exists());
        folder.map(|folder| folder.display().to_string()).or(first_missing(self.tools).map(String::from))
    }

    fn checks<'a>(&self, setup: &'a Setup) -> Result<Vec<Check<'a>>> {
        Ok(match self.checks {
            Checks::Indexed(folder, takes, check) => {
                let bind = |entry: Entry| -> Check {
                    (entry.name().into(), Box::new(move |directory| check(setup, &entry, directory)))
                };
                material::entries(setup, folder)?.into_iter().filter(takes).map(bind).collect()
            }
            Checks::Targets(check) => {
                let bind = |target| -> Check {
                    (format!("{target:?}"), Box::new(move |directory| check(&target, directory)))
                };
                opcodes::targets().into_iter().map(bind).collect()
            }
            Checks::Files(folder, check) => {
                let bind = |path: PathBuf| -> Check {
                    (
                        path.file_name().unwrap_or_default().display().to_string(),
                        Box::new(move |directory| check(setup, &path, directory)),
                    )
                };
                material::files(&setup.shared.join(folder), &["ll", "mir"])?.into_iter().map(bind).collect()
            }
        })
    }
}
