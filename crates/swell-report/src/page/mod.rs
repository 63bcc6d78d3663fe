//! The report as one page that needs nothing else.
//!
//! All that comes from the input travels as JSON, and the script puts it on the page only as text.

mod sources;

use cranelift_entity::EntityRef;
use serde_json::{Value, json};
use swell_analysis::Analyses;
use swell_ir::Origin;

use self::sources::Sources;
use crate::reasons::origin_of;
use crate::{Binary, Explained, FIGURES, Kind, Report, demangle, occupancy_advice};

/// `explained` is empty for a code object, whose page has figures and assembly alone.
pub fn page(title: &str, report: &Report, binary: &Binary, explained: &[Explained]) -> String {
    let by_symbol: rustc_hash::FxHashMap<_, _> = explained.iter().map(|it| (&it.symbol, it)).collect();
    let mut sources = Sources::default();
    let function = |(symbol, code): (&String, &crate::Function)| {
        let mut entry = match by_symbol.get(symbol) {
            Some(explained) => linked(explained, &mut sources),
            None => {
                let lines =
                    binary.listing(symbol).map(|listing| listing.lines(&|_| None)).unwrap_or_default();
                json!({ "asm": lines.into_iter().map(|(_, text)| json!([text, null])).collect::<Value>() })
            }
        };
        let kernel = report.kernels.get(symbol);
        let own = |key| {
            [("code_bytes", code.code_bytes), ("instructions", code.instructions)]
                .into_iter()
                .find(|it| it.0 == key)
        };
        let figures = FIGURES.iter().map(|it| kernel.map(it.of).or(own(it.key).map(|own| own.1)));
        entry["figures"] = figures.collect();
        entry["symbol"] = symbol.as_str().into();
        entry["name"] = demangle(symbol).into();
        entry["advice"] = kernel.map(occupancy_advice).into();
        entry["maxWaves"] = kernel.map(|kernel| kernel.max_occupancy).into();
        entry["mix"] = Kind::ALL.iter().map(|(kind, _)| code.mix.get(kind).copied()).collect();
        entry
    };
    let functions: Vec<Value> = report.all_functions().map(function).collect();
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
        include_str!("pane.js"),
        include_str!("plot.js"),
        include_str!("graph.js"),
        include_str!("page.js")
    );
    format!(include_str!("page.html"), style = include_str!("page.css"), data = data, script = script)
}

/// Everything refers to the rows of the IR.
fn linked(explained: &Explained, sources: &mut Sources) -> Value {
    let (view, observed) = (&explained.view, &explained.observed);
    let (body, analyses) = (view.body, Analyses::detached());
    let uniformity = analyses.uniformity(body, &view.function.header);
    let loops = uniformity.cycles();
    let (mut ir, mut blocks, mut rows) = (Vec::new(), Vec::new(), vec![0; body.inst_limit()]);
    for block in body.blocks() {
        let (label, first) = (view.printer.block_label(block), ir.len());
        ir.push(json!([format!("{label}:"), null, false]));
        for inst in body.insts(block) {
            rows[inst.index()] = ir.len();
            let site = sources
                .intern(view.inspection, view.inspection.site_of_value(view.function, origin_of(inst)));
            ir.push(json!([format!("  {}", view.text(inst)), site, uniformity.is_divergent(inst)]));
        }
        blocks.push(json!({
            "label": label,
            "rows": [first, ir.len()],
            "succs": body.succs(block).iter().map(|it| it.index()).collect::<Value>(),
            "order": loops.position(block),
            "divergent": uniformity.has_divergent_branch(block),
            "depth": loops.block_depth(block),
        }));
    }
    let row = |origin: Origin| origin.index().and_then(|index| rows.get(index));
    let spills = observed.spills.iter().filter(|it| it.dwords > 0);
    json!({
        "ir": ir,
        "blocks": blocks,
        "asm": explained.assembly().into_iter().map(|(origin, text)| json!([text, row(origin)])).collect::<Value>(),
        "pressure": observed.pressure.iter().map(|it| json!([it.vgprs, it.sgprs, row(it.origin)])).collect::<Value>(),
        "peak": observed.peak,
        "live": observed.live.iter().filter_map(|it| row(it.0)).copied().collect::<Value>(),
        "spills": spills.filter_map(|it| row(it.origin)).copied().collect::<Value>(),
        "notes": explained.notes(sources),
    })
}

impl Explained<'_> {
    /// The loops that stay rolled and the calls that stay calls, each with its site and the reason.
    fn notes(&self, sources: &mut Sources) -> Value {
        let mut note = |kind, site, text| json!({ "kind": kind, "site": sources.intern(self.view.inspection, site), "text": text });
        let mut notes: Vec<Value> =
            self.rolled_loops().into_iter().map(|(site, it)| note("loop", site, it.reason)).collect();
        for (site, call) in self.calls() {
            let callee = call.callee.map_or("a call".into(), |symbol| demangle(&symbol));
            notes.push(note("call", site, format!("{callee} is not inlined: {}", call.reason)));
        }
        notes.into()
    }
}
