//! The lines of source that a page shows: those near a line that gave code.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use indexmap::{IndexMap, IndexSet};
use serde_json::{Value, json};
use swell_driver::inspect::{Inspection, Line, Site};

const CONTEXT_LINES: u32 = 8;
const MAX_FILE_BYTES: u64 = 64 << 20;
const MAX_LINE_CHARS: usize = 500;

pub type SiteId = usize;

#[derive(Default)]
pub struct Sources {
    /// By path, and whether it is one of the inputs.
    files: IndexMap<(PathBuf, bool), File>,
    /// Each is a list of files and lines, from an instruction out through the calls that were inlined.
    sites: IndexSet<Vec<(usize, u32)>>,
}

struct File {
    name: String,
    text: Option<String>,
    used: BTreeSet<u32>,
}

impl Sources {
    /// Where the front end's files cannot be read, the input's own text stands in.
    pub fn intern(&mut self, inspection: &Inspection, site: &Site) -> Option<SiteId> {
        let mut frames: Vec<_> =
            site.source.iter().filter_map(|at| self.frame(at, false, &|| read(&at.path()))).collect();
        if frames.is_empty() {
            let input = |at: &Line| {
                let input = inspection.program.inputs().iter().find(|input| *input.path == *at.file)?;
                Some(String::from_utf8_lossy(input.unit.bytes()).into())
            };
            frames.extend(site.ir.iter().filter_map(|at| self.frame(at, true, &|| input(at))));
        }
        (!frames.is_empty()).then(|| self.sites.insert_full(frames).0)
    }

    fn frame(
        &mut self,
        at: &Line,
        is_input: bool,
        text: &dyn Fn() -> Option<String>,
    ) -> Option<(usize, u32)> {
        let entry = self.files.entry((at.path(), is_input));
        let index = entry.index();
        let file =
            entry.or_insert_with(|| File { name: at.file.to_string(), text: text(), used: BTreeSet::new() });
        file.text.as_ref()?;
        file.used.insert(at.line);
        Some((index, at.line))
    }

    pub fn finish(self) -> Value {
        let file = |file: &File| {
            let is_near = |line: u32| {
                file.used.range(line.saturating_sub(CONTEXT_LINES)..=line + CONTEXT_LINES).next().is_some()
            };
            let lines =
                (1..).zip(file.text.iter().flat_map(|text| text.lines())).filter(|(line, _)| is_near(*line));
            let lines = lines.map(|(line, text)| {
                (line.to_string(), text.chars().take(MAX_LINE_CHARS).collect::<String>())
            });
            json!({ "name": file.name, "lines": lines.collect::<Value>() })
        };
        let files: Value = self.files.values().map(file).collect();
        json!({ "files": files, "sites": Vec::from_iter(self.sites), "context": CONTEXT_LINES })
    }
}

/// Line tables may name anything, such as a pipe.
fn read(path: &Path) -> Option<String> {
    std::fs::metadata(path).ok().filter(|it| it.is_file() && (1..=MAX_FILE_BYTES).contains(&it.len()))?;
    Some(String::from_utf8_lossy(&std::fs::read(path).ok()?).into())
}
