//! Names, phrases and columns for people to read.

use std::fmt::{self, Write};

use anstyle::Style;
use cpp_demangle::{DemangleOptions, Symbol};
use swell_driver::inspect::Line;

use crate::{Kernel, MatrixLoop, Place};

/// Substitutions can make a demangled name exponentially longer than its symbol.
const MAX_NAME_BYTES: usize = 4096;

pub(crate) const BOLD: Style = Style::new().bold();
pub(crate) const DIM: Style = Style::new().dimmed();
pub(crate) const GOOD: Style = anstyle::AnsiColor::Green.on_default();
pub(crate) const BAD: Style = anstyle::AnsiColor::Red.on_default();
pub(crate) const LINK: Style = anstyle::AnsiColor::Cyan.on_default();

/// A C++ name without its parameters, or else the symbol.
pub fn demangle(symbol: &str) -> String {
    struct Bounded(String);
    impl Write for Bounded {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            self.0.push_str(text);
            if self.0.len() > MAX_NAME_BYTES { Err(fmt::Error) } else { Ok(()) }
        }
    }
    let (mut name, options) = (Bounded(String::new()), DemangleOptions::new().no_params().no_return_type());
    let parsed = symbol.starts_with("_Z").then(|| Symbol::new(symbol).ok()).flatten();
    match parsed.map(|it| it.structured_demangle(&mut name, &options)) {
        Some(Ok(())) => name.0,
        _ => symbol.into(),
    }
}

/// What limits a kernel's occupancy, and what would raise it. Empty if nothing does.
pub fn occupancy_advice(kernel: &Kernel) -> String {
    use swell_object::Resource::*;
    let name = |resource| match resource {
        Vgprs => "VGPRs",
        Sgprs => "SGPRs",
        LdsBytes => "LDS",
        WorkgroupSize => "workgroup size",
    };
    let limits: Vec<_> = kernel.limited_by.iter().copied().map(name).collect();
    let step = kernel.next_step.as_ref().map(|step| {
        let savings: Vec<_> =
            step.savings.iter().map(|it| format!("{} fewer {}", it.amount, it.resource.unit())).collect();
        format!("; {} waves with {}", step.waves, savings.join(" and "))
    });
    limits.join(" and ") + &step.unwrap_or_default()
}

pub(crate) fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}

/// How busy a loop keeps the matrix unit, and what it waits for.
pub(crate) fn matrix_verdict(of: &MatrixLoop) -> [String; 2] {
    let mut busy = format!("busy in {} of modelled cycles", percent(of.busy));
    if of.workgroups > 1 {
        busy += &format!(" with {} workgroups, {} with one", of.workgroups, percent(of.busy_alone));
    }
    let waits = of.waits.iter().filter(|it| it.share > 0.005);
    let waits: Vec<String> = waits.map(|it| format!("{} {}", it.cause, percent(it.share))).collect();
    [busy, format!("waits for {}", if waits.is_empty() { "nothing".into() } else { waits.join(", ") })]
}

/// Users' text as one line that a terminal shows rather than obeys, cut to `most` characters in the middle.
pub(crate) fn shown(text: &str, most: usize) -> String {
    let escape = |it: char| if it.is_control() { it.escape_default().collect() } else { vec![it] };
    let mut chars: Vec<char> = text.chars().flat_map(escape).collect();
    if chars.len() > most {
        chars.splice(most / 2..chars.len() - (most - most / 2 - 1), ['…']);
    }
    chars.into_iter().collect()
}

/// The line itself and the outermost call that it was inlined through.
pub(crate) fn place(place: &Place) -> String {
    let at = |it: &Line| format!("{LINK}{}:{}{LINK:#}", shown(&it.file, usize::MAX), it.line);
    let mut lines = place.lines();
    match (lines.next(), lines.last()) {
        (None, _) => "no line".into(),
        (Some(first), Some(last)) if (&first.file, first.line) != (&last.file, last.line) => {
            format!("{} (inlined at {})", at(first), at(last))
        }
        (Some(first), _) => at(first),
    }
}

pub(crate) fn count(number: impl Into<u64>, noun: &str) -> String {
    let number = number.into();
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub(crate) type Cell = (Style, String);

pub(crate) fn plain(text: impl ToString) -> Cell {
    (Style::new(), text.to_string())
}

/// The first row is the heading. The first and the last column are flush left, and the others right.
pub(crate) fn columns(f: &mut fmt::Formatter<'_>, rows: &[Vec<Cell>]) -> fmt::Result {
    let width = |column: usize| rows.iter().map(|row| row[column].1.chars().count()).max().unwrap_or(0);
    let widths: Vec<usize> = (0..rows[0].len()).map(width).collect();
    for (index, row) in rows.iter().enumerate() {
        for (column, ((style, text), &width)) in row.iter().zip(&widths).enumerate() {
            let style = if index == 0 { BOLD } else { *style };
            match column {
                0 => write!(f, "{style}{text:width$}{style:#}")?,
                _ if column + 1 < row.len() => write!(f, "  {style}{text:>width$}{style:#}")?,
                _ if text.is_empty() => {}
                _ => write!(f, "  {style}{text}{style:#}")?,
            }
        }
        writeln!(f)?;
    }
    Ok(())
}
