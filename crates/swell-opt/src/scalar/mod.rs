//! Passes that simplify the computation of values.

use swell_pass::Pass;

pub(crate) const PASSES: &[Pass] = &[];
