//! Passes that remove, move and merge memory accesses.

use swell_pass::Pass;

pub(crate) const PASSES: &[Pass] = &[];
