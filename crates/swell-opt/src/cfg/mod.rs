//! Passes that reshape control flow.

mod simplify;
mod thread;

use swell_pass::Pass;

pub(crate) const PASSES: &[Pass] = &[
    Pass::function("simplifycfg", "SimplifyCFGPass", simplify::run)
        .does("Merges blocks, joins conditions and turns short branches into selects.")
        .omits("Lookup tables in memory; `no-keep-loops`; speculating loads and stores.")
        .idempotent(),
    Pass::function("jump-threading", "JumpThreadingPass", thread::run)
        .does("Sends an edge past a block whose branch it decides, where no branch can diverge.")
        .omits("Ranges of values; loads."),
];
