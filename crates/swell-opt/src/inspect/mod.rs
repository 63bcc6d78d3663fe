//! Passes that print or check, and change nothing.

use swell_pass::Pass;

pub(crate) const PASSES: &[Pass] = &[];
