//! Passes that look at more than one function.

use swell_pass::Pass;

pub(crate) const PASSES: &[Pass] = &[];
