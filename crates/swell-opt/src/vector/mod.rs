//! Passes that make and simplify vector operations.

use swell_pass::Pass;

pub(crate) const PASSES: &[Pass] = &[];
