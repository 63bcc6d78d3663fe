//! Passes on loops.

use swell_pass::Pass;

pub(crate) const PASSES: &[Pass] = &[];
