//! The report for a terminal, with colours that the stream may strip.

use std::fmt::{self, Display, Formatter};
use std::hash::Hash;

use indexmap::IndexMap;

use crate::text::{BAD, BOLD, Cell, DIM, columns, count, place, plain, shown};
use crate::{FIGURES, Function, Kernel, Kind, Place, Reasons, Report, demangle, occupancy_advice};

pub(crate) const NAME_WIDTH: usize = 56;
const IR_WIDTH: usize = 72;
/// How many entries of each list are shown without `{:#}`.
const BRIEF: usize = 5;

/// `{:#}` shows every entry of each list, and whole names.
impl Display for Report {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let width = if f.alternate() { usize::MAX } else { NAME_WIDTH };
        let name = |symbol: &str| plain(shown(&demangle(symbol), width));
        writeln!(f, "{} for {}", count(self.kernels.len() as u64, "kernel"), shown(&self.gpu, width))?;
        let has_agprs = self.kernels.values().any(|kernel| kernel.agprs > 0);
        let figures = || FIGURES.iter().filter(|figure| figure.key != "agprs" || has_agprs);
        let titles = ["kernel"].into_iter().chain(figures().map(|it| it.title)).chain(["limited by"]);
        let mut rows = vec![titles.map(plain).collect()];
        for (symbol, kernel) in &self.kernels {
            let cells = figures().map(|figure| cell(kernel, figure.key, (figure.of)(kernel)));
            rows.push(
                [name(symbol)].into_iter().chain(cells).chain([plain(occupancy_advice(kernel))]).collect(),
            );
        }
        if !self.kernels.is_empty() {
            writeln!(f).and_then(|()| columns(f, &rows))?;
        }
        let titles = ["instruction mix"].into_iter().chain(Kind::ALL.map(|it| it.1)).chain([""]);
        let mut rows = vec![titles.map(plain).collect()];
        for (symbol, function) in self.all_functions() {
            let counts = Kind::ALL.map(|(kind, _)| plain(function.mix.get(&kind).unwrap_or(&0)));
            rows.push([name(symbol)].into_iter().chain(counts).chain([plain("")]).collect());
        }
        if rows.len() > 1 {
            writeln!(f).and_then(|()| columns(f, &rows))?;
        }
        for (symbol, function) in self.all_functions() {
            if let Some(reasons) = &function.reasons {
                writeln!(f, "\n{BOLD}{}{BOLD:#}", shown(&demangle(symbol), width.saturating_mul(4)))?;
                reasons.fmt(f)?;
            }
        }
        Ok(())
    }
}

impl Report {
    /// The kernels first.
    pub(crate) fn all_functions(&self) -> impl Iterator<Item = (&String, &Function)> {
        self.kernels.iter().map(|(symbol, kernel)| (symbol, &kernel.code)).chain(&self.functions)
    }
}

fn cell(kernel: &Kernel, key: &str, value: u64) -> Cell {
    match key {
        "occupancy" => plain(format!("{value}/{}", kernel.max_occupancy)),
        "scratch_bytes" if kernel.dynamic_stack => (BAD, format!("{value}+")),
        "scratch_bytes" | "vgpr_spills" | "sgpr_spills" if value > 0 => (BAD, value.to_string()),
        _ => plain(value),
    }
}

impl Display for Reasons {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let ir = |text: &str| format!("{DIM}{}{DIM:#}", shown(text, IR_WIDTH));
        let more = |others: usize| if others > 0 { format!(" and {others} more") } else { String::new() };
        let from = |at: &Place| if at.is_empty() { String::new() } else { format!(" from {}", place(at)) };
        if let Some(peak) = &self.peak {
            let mut lines = by_line(&peak.live, |it| from(&it.value.place));
            let total = |values: &[&crate::Live]| values.iter().map(|it| it.vgprs).sum::<u32>();
            lines.sort_by_cached_key(|_, values| std::cmp::Reverse(total(values)));
            let title =
                format!("pressure peaks at {}, with {} live", place(&peak.place), count(peak.vgprs, "VGPR"));
            writeln!(f, "  {title}")?;
            list(f, "", &lines, |at, values| {
                format!("{}{at}: {}{}", total(values), ir(&values[0].value.ir), more(values.len() - 1))
            })?;
        }
        let in_loop = |depth: u32, at: &Place| match depth {
            0 => "outside loops".into(),
            _ => format!("in the loop at {} (depth {depth})", place(at)),
        };
        let spills = by_line(&self.spills, |it| {
            (it.scalar, from(&it.value.place), in_loop(it.loop_depth, &it.loop_place))
        });
        list(f, "spilled", &spills, |(scalar, at, in_loop), spills| {
            let registers = spills.iter().map(|it| it.registers).sum::<u32>();
            let registers = count(registers, if *scalar { "SGPR" } else { "VGPR" });
            format!("{registers}{at}, {in_loop}: {}{}", ir(&spills[0].value.ir), more(spills.len() - 1))
        })?;
        list(
            f,
            "divergent branches",
            &by_line(&self.divergent_branches, |it| place(&it.place)),
            |at, branches| {
                let crate::Branch { chain, omitted, cause, .. } = branches[0];
                let mut links: Vec<String> = chain.iter().map(|it| ir(&it.ir) + &from(&it.place)).collect();
                if *omitted > 0 {
                    links.insert(links.len() - 1, format!("({omitted} more)"));
                }
                format!("{at}{}: {cause}\n      {}", times(branches.len()), links.join("\n      "))
            },
        )?;
        let loops = by_line(&self.rolled_loops, |it| (place(&it.place), it.reason.clone()));
        list(f, "loops left rolled", &loops, |(at, reason), _| format!("{at}: {reason}"))?;
        let calls = by_line(&self.calls, |it| (place(&it.place), it.callee.clone()));
        list(f, "calls not inlined", &calls, |(at, callee), calls| {
            let callee = callee.as_ref().map(|it| format!("`{}`: ", shown(&demangle(it), NAME_WIDTH)));
            format!("{at}{}: {}{}", times(calls.len()), callee.unwrap_or_default(), calls[0].reason)
        })
    }
}

/// Unrolling and vector operations make many entries of one line.
fn by_line<T, K: Hash + Eq>(entries: &[T], key: impl Fn(&T) -> K) -> IndexMap<K, Vec<&T>> {
    let mut groups: IndexMap<K, Vec<&T>> = IndexMap::new();
    entries.iter().for_each(|entry| groups.entry(key(entry)).or_default().push(entry));
    groups
}

fn list<K, T>(
    f: &mut Formatter<'_>,
    title: &str,
    groups: &IndexMap<K, Vec<&T>>,
    line: impl Fn(&K, &[&T]) -> String,
) -> fmt::Result {
    if !groups.is_empty() && !title.is_empty() {
        writeln!(f, "  {title}")?;
    }
    let most = if f.alternate() { groups.len() } else { BRIEF.min(groups.len()) };
    groups.iter().take(most).try_for_each(|(key, entries)| writeln!(f, "    {}", line(key, entries)))?;
    match groups.len() - most {
        0 => Ok(()),
        rest => writeln!(f, "    {DIM}and {rest} more, which --all shows{DIM:#}"),
    }
}

fn times(count: usize) -> String {
    if count > 1 { format!(", {count} times") } else { String::new() }
}
