//! What changed in each kernel between two builds.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};

use serde::Serialize;

use crate::table::NAME_WIDTH;
use crate::text::{BAD, GOOD, columns, plain, shown};
use crate::{FIGURES, Kernel, Kind, Report, SCHEMA, demangle};

#[derive(Serialize)]
pub struct Diff<'a> {
    schema: u32,
    old_gpu: &'a str,
    new_gpu: &'a str,
    /// By symbol and figure.
    changed: BTreeMap<&'a str, BTreeMap<String, Change>>,
    unchanged: Vec<&'a str>,
    added: Vec<&'a str>,
    removed: Vec<&'a str>,
    #[serde(skip)]
    new: &'a Report,
}

#[derive(Clone, Copy, Serialize)]
struct Change {
    old: u64,
    new: u64,
}

impl<'a> Diff<'a> {
    pub fn new(old: &'a Report, new: &'a Report) -> Diff<'a> {
        let only_in = |one: &'a Report, other: &Report| {
            one.kernels
                .keys()
                .filter(|&symbol| !other.kernels.contains_key(symbol))
                .map(String::as_str)
                .collect()
        };
        let (mut changed, mut unchanged) = (BTreeMap::new(), Vec::new());
        for (symbol, after) in &new.kernels {
            let Some(before) = old.kernels.get(symbol) else { continue };
            let pairs = figures(before).zip(figures(after)).filter(|(old, new)| old != new);
            let changes: BTreeMap<_, _> =
                pairs.map(|((key, old), (_, new))| (key, Change { old, new })).collect();
            if changes.is_empty() {
                unchanged.push(symbol.as_str());
            } else {
                changed.insert(symbol.as_str(), changes);
            }
        }
        let (added, removed) = (only_in(new, old), only_in(old, new));
        Diff { schema: SCHEMA, old_gpu: &old.gpu, new_gpu: &new.gpu, changed, unchanged, added, removed, new }
    }
}

fn mix_key(title: &str) -> String {
    format!("mix.{}", title.to_lowercase())
}

fn figures(kernel: &Kernel) -> impl Iterator<Item = (String, u64)> {
    let mix =
        Kind::ALL.map(|(kind, title)| (mix_key(title), kernel.code.mix.get(&kind).copied().unwrap_or(0)));
    FIGURES.iter().map(|figure| (figure.key.into(), (figure.of)(kernel))).chain(mix)
}

/// `{:#}` shows whole names.
impl Display for Diff<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Diff { changed, unchanged, added, removed, .. } = self;
        let width = if f.alternate() { usize::MAX } else { NAME_WIDTH };
        let name = |symbol: &str| shown(&demangle(symbol), width);
        let [a, b, c, d] = [changed.len(), unchanged.len(), added.len(), removed.len()];
        writeln!(f, "kernels: {a} changed, {b} unchanged, {c} added, {d} removed")?;
        if self.old_gpu != self.new_gpu {
            writeln!(f, "GPU: {} -> {}", shown(self.old_gpu, width), shown(self.new_gpu, width))?;
        }
        let figures =
            || FIGURES.iter().filter(|it| changed.values().any(|changes| changes.contains_key(it.key)));
        let figures: Vec<_> = figures().collect();
        let titles =
            ["kernel"].into_iter().chain(figures.iter().map(|it| it.title)).chain(["instruction mix"]);
        let mut rows = vec![titles.map(plain).collect()];
        for (&symbol, changes) in changed {
            let cells = figures.iter().map(|figure| match changes.get(figure.key) {
                Some(Change { old, new }) if (new > old) == (figure.key == "occupancy") => {
                    (GOOD, format!("{old} -> {new}"))
                }
                Some(Change { old, new }) => (BAD, format!("{old} -> {new}")),
                None => plain((figure.of)(&self.new.kernels[symbol])),
            });
            let mix = Kind::ALL.iter().filter_map(|(_, title)| {
                let Change { old, new } = *changes.get(&mix_key(title))?;
                Some(format!("{:+} {title}", i128::from(new) - i128::from(old)))
            });
            let mix = plain(mix.collect::<Vec<_>>().join(", "));
            rows.push([plain(name(symbol))].into_iter().chain(cells).chain([mix]).collect());
        }
        if !changed.is_empty() {
            writeln!(f)?;
            columns(f, &rows)?;
        }
        for (what, symbols) in [("added", added), ("removed", removed)] {
            for symbol in symbols {
                writeln!(f, "{what}: {}", name(symbol))?;
            }
        }
        Ok(())
    }
}
