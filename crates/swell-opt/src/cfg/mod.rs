//! Passes that reshape control flow.

use swell_pass::Pass;

pub(crate) const PASSES: &[Pass] = &[];
