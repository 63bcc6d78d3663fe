//! Takes the branches of ROCm's device libraries on their `__oclc_*` settings, even at -O0.
//!
//! The side that is not taken is for other GPUs, and may use instructions that this one lacks.

use swell_ir::Body;
use swell_pass::Context;

use crate::scalar::instsimplify;
use crate::utils::branches::fold_constant_branch;
use crate::utils::edges::remove_unreachable_blocks;

pub fn run(body: &mut Body, cx: &Context) {
    let mut has_settings = false;
    body.for_each_global(&mut |name| has_settings |= name.starts_with("__oclc_"));
    while has_settings {
        instsimplify::run(body, cx);
        let blocks = body.reverse_postorder().into_iter();
        has_settings = blocks.filter(|&block| fold_constant_branch(body, block)).count() > 0;
        remove_unreachable_blocks(body);
    }
}
