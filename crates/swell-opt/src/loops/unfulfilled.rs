//! Warns of the loops that still demand a transformation when all passes have had their turn.

use std::collections::BTreeSet;

use swell_ir::Body;
use swell_pass::Context;

use super::hints::hint;

/// Each hint, the least value that makes it a demand, and what has not happened.
const DEMANDS: [(&str, u64, &str); 5] = [
    ("llvm.loop.unroll.enable", 1, "unrolled"),
    ("llvm.loop.unroll.full", 1, "unrolled"),
    ("llvm.loop.unroll.count", 2, "unrolled"),
    ("llvm.loop.vectorize.enable", 1, "vectorized"),
    ("llvm.loop.distribute.enable", 1, "distributed"),
];

pub fn run(body: &mut Body, cx: &Context) {
    let is_demanded = |block, name, least| hint(body, block, name).is_some_and(|value| value >= least);
    let hinted = body.blocks().filter(|&block| !body.attachments(body.terminator(block)).is_empty());
    let unmet =
        hinted.filter_map(|block| DEMANDS.iter().find(|&&(name, least, _)| is_demanded(block, name, least)));
    for done in unmet.map(|demand| demand.2).collect::<BTreeSet<_>>() {
        cx.warn(format!("loop not {done} in `@{}`, although its metadata asks for that", cx.header.name()));
    }
}
