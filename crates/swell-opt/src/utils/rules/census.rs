//! Which rules have fired in this process, for the fuzzer. Only builds with assertions keep count.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};

use super::RULES;

static FIRED: LazyLock<Vec<AtomicBool>> =
    LazyLock::new(|| RULES.iter().map(|_| AtomicBool::new(false)).collect());

pub(super) fn note(rule: u16) {
    FIRED[usize::from(rule)].store(true, Ordering::Relaxed);
}

/// The text of each peephole rule, and whether it has fired.
pub fn rules_fired() -> Vec<(&'static str, bool)> {
    RULES.iter().zip(FIRED.iter()).map(|(rule, fired)| (rule.text, fired.load(Ordering::Relaxed))).collect()
}
