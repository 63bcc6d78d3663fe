//! Passes on loops.

use crate::utils::loop_form::{form_lcssa, simplify_loops};

use swell_pass::Pass;

pub(crate) const PASSES: &[Pass] = &[
    Pass::function("loop-simplify", "LoopSimplifyPass", |body, cx| simplify_loops(body, cx.analyses))
        .does("Gives each loop a preheader, one latch and exits of its own.")
        .omits("It does not split loops that share a header.")
        .idempotent(),
    Pass::function("lcssa", "LCSSAPass", |body, cx| form_lcssa(body, cx.analyses))
        .does("Makes every value leave its loop through a phi.")
        .idempotent(),
];
