//! Where in the code a reason applies.

use serde::{Serialize, Serializer};
use swell_driver::inspect::{Line, Site};
use swell_ir::Inst;

#[derive(Clone, Debug, Default)]
pub struct Place {
    pub(crate) site: Site,
    /// In the function as code was generated from it.
    pub(crate) inst: Option<Inst>,
}

impl Place {
    /// A line, and then the calls through which it was inlined, from the inside out. They are in the front end's
    /// language if there are line tables, and otherwise in the IR's text.
    pub(crate) fn lines(&self) -> impl Iterator<Item = &Line> {
        let lines = if self.site.source.is_empty() { &self.site.ir } else { &self.site.source };
        lines.chunk_by(|a, b| a == b).map(|same| &same[0])
    }
}

impl Serialize for Place {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Position<'a> {
            file: &'a str,
            line: u32,
            column: u32,
        }
        let positions = self.lines().map(|it| Position { file: &it.file, line: it.line, column: it.column });
        serializer.collect_seq(positions)
    }
}
