//! Passes that know the AMD GPU's execution model.

use swell_pass::Pass;

pub(crate) const PASSES: &[Pass] = &[];
