//! The report as one page that needs nothing else.
//!
//! All that comes from the input travels as JSON, and the script puts it on the page only as text.

mod findings;
mod sources;
mod views;

use serde_json::{Value, json};

use self::sources::Sources;
use self::views::Views;
use crate::{Binary, Explained, FIGURES, Kind, Report, demangle, occupancy_advice};

/// `explained` is empty for a code object, whose page has figures and assembly alone.
pub fn page(title: &str, report: &Report, binary: &Binary, explained: &[Explained]) -> String {
    let by_symbol: rustc_hash::FxHashMap<_, _> = explained.iter().map(|it| (&it.symbol, it)).collect();
    let mut sources = Sources::default();
    let mut functions = Vec::new();
    for (symbol, code) in report.all_functions() {
        let views = match by_symbol.get(symbol) {
            Some(explained) => Views::of_build(explained, code, &mut sources),
            None => Views::of_code(binary, symbol, code),
        };
        let kernel = report.kernels.get(symbol);
        let figures = FIGURES.iter().map(|figure| match figure.key {
            "code_bytes" => Some(code.code_bytes),
            "instructions" => Some(code.instructions),
            _ => kernel.map(figure.of),
        });
        functions.push(json!({
            "symbol": symbol,
            "name": demangle(symbol),
            "figures": figures.collect::<Value>(),
            "advice": kernel.map(occupancy_advice),
            "maxWaves": kernel.map(|kernel| kernel.max_occupancy),
            "compiler": kernel.map(|kernel| &kernel.compiler),
            "mix": Kind::ALL.map(|(kind, _)| code.mix.get(&kind)),
            // Text, so that the browser parses only those of the functions that are chosen.
            "views": serde_json::to_string(&views).expect("all keys are strings"),
        }));
    }
    let data = json!({
        "title": title,
        "gpu": report.gpu,
        "figures": FIGURES.iter().map(|it| json!({ "key": it.key, "title": it.title })).collect::<Value>(),
        "kinds": Kind::ALL.map(|it| it.1),
        "functions": functions,
        "sources": sources.finish(),
    });
    // Only `<` can end a script's text or start a comment in it.
    let data = data.to_string().replace('<', "\\u003c");
    let script = concat!(
        include_str!("controls.js"),
        include_str!("table.js"),
        include_str!("pane.js"),
        include_str!("plot.js"),
        include_str!("graph.js"),
        include_str!("page.js")
    );
    format!(include_str!("page.html"), style = include_str!("page.css"), data = data, script = script)
}
