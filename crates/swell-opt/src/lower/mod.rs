//! Passes that expand what instruction selection does not handle.

use swell_pass::Pass;

pub(crate) const PASSES: &[Pass] = &[];
