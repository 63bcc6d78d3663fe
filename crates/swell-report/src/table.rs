//! The report for a terminal, with colours that the stream may strip.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};

use crate::groups::Groups;
use crate::text::{BAD, BOLD, Cell, DIM, columns, count, matrix_verdict, place, plain, shown};
use crate::{
    Branch, Call, FIGURES, Function, Kernel, Kind, MatrixLoop, Place, Reasons, Report, Spill, demangle,
    occupancy_advice,
};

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
        self.write_compilers(f, width)?;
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
            writeln!(f)?;
            columns(f, &rows)?;
        }
        let titles = ["instruction mix"].into_iter().chain(Kind::ALL.map(|it| it.1)).chain([""]);
        let mut rows = vec![titles.map(plain).collect()];
        for (symbol, function) in self.all_functions() {
            let counts = Kind::ALL.map(|(kind, _)| plain(function.mix.get(&kind).unwrap_or(&0)));
            rows.push([name(symbol)].into_iter().chain(counts).chain([plain("")]).collect());
        }
        if rows.len() > 1 {
            writeln!(f)?;
            columns(f, &rows)?;
        }
        for (symbol, function) in self.all_functions() {
            if function.reasons.is_some() || !function.matrix_loops.is_empty() {
                writeln!(f, "\n{BOLD}{}{BOLD:#}", shown(&demangle(symbol), width.saturating_mul(4)))?;
            }
            let loops = function.matrix_loops.iter().map(|it| vec![it]).collect();
            list(f, "the matrix unit", loops, |loops| matrix_line(loops[0]))?;
            if let Some(reasons) = &function.reasons {
                reasons.fmt(f)?;
            }
        }
        Ok(())
    }
}

impl Report {
    /// A program that was partly handed back to LLVM has several, and then the kernels of the rarer ones are named.
    fn write_compilers(&self, f: &mut Formatter<'_>, width: usize) -> fmt::Result {
        let mut by_compiler: BTreeMap<Option<&str>, Vec<&String>> = BTreeMap::new();
        for (symbol, kernel) in &self.kernels {
            by_compiler.entry(kernel.compiler.as_deref()).or_default().push(symbol);
        }
        let mut compilers = Vec::from_iter(by_compiler);
        compilers.sort_by_key(|(_, symbols)| Reverse(symbols.len()));
        match &compilers[..] {
            [] | [(None, _)] => return Ok(()),
            [(Some(only), _)] => return writeln!(f, "made by {}", shown(only, usize::MAX)),
            _ => {}
        }
        for (rank, (compiler, symbols)) in compilers.iter().enumerate() {
            let compiler = shown(compiler.unwrap_or("a compiler that left no name"), usize::MAX);
            writeln!(f, "{} made by {compiler}", count(symbols.len() as u64, "kernel"))?;
            if rank > 0 {
                let groups = symbols.iter().map(|&symbol| vec![symbol]).collect();
                list(f, "", groups, |symbols| shown(&demangle(symbols[0]), width))?;
            }
        }
        Ok(())
    }

    /// The kernels first.
    pub(crate) fn all_functions(&self) -> impl Iterator<Item = (&String, &Function)> {
        self.kernels.iter().map(|(symbol, kernel)| (symbol, &kernel.code)).chain(&self.functions)
    }
}

fn matrix_line(of: &MatrixLoop) -> String {
    let MatrixLoop { start, end, instructions, matrix_instructions, .. } = of;
    let at = of.place.lines().next().map_or(format!("bytes {start:#x} to {end:#x}"), |_| place(&of.place));
    let [busy, waits] = matrix_verdict(of);
    format!(
        "in the loop at {at}, {matrix_instructions} of {instructions} instructions: {busy}\n      {waits}"
    )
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
        let from = |at: &Place| at.lines().next().map_or(String::new(), |_| format!(" from {}", place(at)));
        if let Some(peak) = &self.peak {
            writeln!(
                f,
                "  pressure peaks at {}, with {} live",
                place(&peak.place),
                count(peak.vgprs, "VGPR")
            )?;
            list(f, "", peak.live_by_line(), |values| {
                let (total, first) = (values.iter().map(|it| it.vgprs).sum::<u32>(), &values[0].value);
                format!("{total}{}: {}{}", from(&first.place), ir(&first.ir), more(values.len() - 1))
            })?;
        }
        list(f, "spilled", self.spills_by_line(), |spills| {
            let Spill { value, scalar, loop_depth, loop_place, .. } = spills[0];
            let registers = spills.iter().map(|it| it.registers).sum::<u32>();
            let registers = count(registers, if *scalar { "SGPR" } else { "VGPR" });
            let in_loop = match loop_depth {
                0 => "outside loops".into(),
                _ => format!("in the loop at {} (depth {loop_depth})", place(loop_place)),
            };
            format!(
                "{registers}{}, {in_loop}: {}{}",
                from(&value.place),
                ir(&value.ir),
                more(spills.len() - 1)
            )
        })?;
        list(f, "divergent branches", self.branches_by_line(), |branches| {
            let Branch { place: at, chain, omitted, cause } = branches[0];
            let mut links: Vec<String> = chain.iter().map(|it| ir(&it.ir) + &from(&it.place)).collect();
            if *omitted > 0 {
                links.insert(links.len() - 1, format!("({omitted} more)"));
            }
            format!("{}{}: {cause}\n      {}", place(at), times(branches.len()), links.join("\n      "))
        })?;
        list(f, "loops left rolled", self.rolled_loops_by_line(), |loops| {
            format!("{}: {}", place(&loops[0].place), loops[0].reason)
        })?;
        list(f, "calls not inlined", self.calls_by_line(), |calls| {
            let Call { place: at, callee, reason } = calls[0];
            let callee = callee.as_ref().map(|it| format!("`{}`: ", shown(&demangle(it), NAME_WIDTH)));
            format!("{}{}: {}{reason}", place(at), times(calls.len()), callee.unwrap_or_default())
        })
    }
}

fn list<T>(
    f: &mut Formatter<'_>,
    title: &str,
    groups: Groups<T>,
    line: impl Fn(&[&T]) -> String,
) -> fmt::Result {
    if !groups.is_empty() && !title.is_empty() {
        writeln!(f, "  {title}")?;
    }
    let most = if f.alternate() { groups.len() } else { BRIEF.min(groups.len()) };
    for entries in &groups[..most] {
        writeln!(f, "    {}", line(entries))?;
    }
    match groups.len() - most {
        0 => Ok(()),
        rest => writeln!(f, "    {DIM}and {rest} more, which --all shows{DIM:#}"),
    }
}

fn times(count: usize) -> String {
    if count > 1 { format!(", {count} times") } else { String::new() }
}
