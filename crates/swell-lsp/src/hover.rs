//! What a value is: its type, whether lanes agree on it, and where it ends up.

use std::sync::Arc;

use cranelift_entity::EntityRef;
use gen_lsp_types::{Hover, MarkupContent, MarkupKind};
use swell_analysis::Analyses;
use swell_driver::inspect::Inspection;
use swell_ir::{Function, Inst, Name, Origin};
use swell_reader::{Mention, Namespace, Unit};

use crate::document::Document;
use crate::lenses;
use crate::names::Names;

/// A helper's value may be inlined into every kernel, and each takes compiling again.
const MAX_FUNCTIONS: usize = 3;
const MAX_COPIES: usize = 4;
const MAX_DEFINITION_CHARS: usize = 400;

pub fn hover(document: &Document, offset: usize) -> Option<Hover> {
    let names = Names::of(document);
    let (mention, text) = (names.at(offset)?, &document.text);
    let definition = names.alike(offset).find(|it| it.is_definition)?;
    let name = |mention: &Mention| Name::new(&String::from_utf8_lossy(&mention.name));
    let lines = if let Namespace::Local(_) = mention.namespace {
        local(document, &name(names.function_at(offset)?), definition)?
    } else {
        let first_line = text.content[definition.entity.clone()].lines().next()?;
        let summaries = document.current_build().into_iter().flat_map(lenses::summaries);
        let own = summaries.filter(|it| mention.namespace == Namespace::Global && it.0 == name(mention));
        [first_line.chars().take(MAX_DEFINITION_CHARS).collect()]
            .into_iter()
            .chain(own.map(|it| it.1))
            .collect()
    };
    // As plain text, names need no escaping.
    let contents = MarkupContent { kind: MarkupKind::PlainText, value: lines.join("\n") }.into();
    Some(Hover { contents, range: Some(text.span(mention.span.clone())) })
}

fn local(document: &Document, function: &Name, definition: &Mention) -> Option<Vec<String>> {
    let (content, build) = (&document.text.content, document.current_build());
    let unit = match build {
        Some(build) => build.program.inputs()[0].unit.clone(),
        None => Arc::new(Unit::open(content.clone().into_bytes(), Default::default()).ok()?),
    };
    let header = &unit.symbols().functions.get(function).filter(|_| unit.is_defined(function))?.header;
    let (body, source) = unit.body(function).ok()?;
    let spelling = &content[definition.span.clone()];
    if !spelling.starts_with('%') {
        return None;
    }
    // The reader makes several instructions of some, and the last stands for the value.
    let inst = source.offsets.iter().rposition(|&offset| offset as usize == definition.span.start);
    let value = match inst {
        Some(index) => Inst::new(index).into(),
        None => body.params().nth(parameter(&source, body.params().len(), &definition.name)?)?,
    };
    let as_written = uniformity_word(Analyses::detached().uniformity(&body, header).is_divergent(value));
    let mut lines = vec![format!("{spelling}: {}", body.ty(value))];
    match (build, inst) {
        (Some(build), Some(index)) => lines.extend(copies(build, function, Origin(index as u32))),
        (_, None) if header.is_kernel() => lines.push("uniform, loaded from the kernel's arguments".into()),
        _ => lines.push(format!("{as_written} as written")),
    }
    if lines.len() == 1 {
        lines.push(format!("{as_written} as written; the optimized code has no such value"));
    }
    Some(lines)
}

/// Parameters without names are numbered among themselves.
fn parameter(source: &swell_ir::SourceMap, count: usize, name: &[u8]) -> Option<usize> {
    let named = (0..count).find(|&index| source.params.get(index).is_some_and(|it| it.as_bytes() == name));
    named.or_else(|| {
        (0..count)
            .filter(|&index| source.params.get(index).is_none())
            .nth(str::from_utf8(name).ok()?.parse().ok()?)
    })
}

/// A line for each function in whose final IR the value lives on.
fn copies(build: &Inspection, home: &Name, original: Origin) -> Vec<String> {
    let copies_in = |function: &Function| -> Vec<Inst> {
        let is_copy = |inst: &Inst| {
            Inspection::original(function, Origin(inst.index() as u32)) == Some((home, original))
        };
        function.body.iter().flat_map(|body| body.all_insts()).filter(is_copy).collect()
    };
    let holders = build.module.functions.values().map(|it| (it, copies_in(it))).filter(|it| !it.1.is_empty());
    let holders: Vec<_> = holders.collect();
    let describe = |(function, insts): &(&Function, Vec<Inst>)| {
        let name = function.header.name();
        let uniformity = Analyses::detached().uniformity(function.body.as_ref()?, &function.header);
        let observed = build.observe(name)?;
        let is_copy = |origin: Origin| insts.iter().any(|inst| origin.index() == Some(inst.index()));
        let mut registers: Vec<_> =
            observed.results.iter().filter(|it| is_copy(it.0)).map(|it| it.1).collect();
        registers.dedup();
        let mut tuples = Vec::new();
        for run in registers.chunk_by(|a, b| a.offset(1) == *b).take(MAX_COPIES) {
            let mut tuple = String::new();
            run[0].write_tuple(run.len().try_into().ok()?, &mut tuple).ok()?;
            tuples.push(tuple);
        }
        let mut line = uniformity_word(insts.iter().any(|&inst| uniformity.is_divergent(inst))).to_string();
        line += &if tuples.is_empty() {
            ", folded into its users".into()
        } else {
            format!(", in {}", tuples.join(", "))
        };
        line += if observed.spills.iter().any(|it| is_copy(it.origin) && it.dwords > 0) {
            ", spilled"
        } else {
            ""
        };
        Some(if name == home { line } else { format!("{line} (inlined into @{name})") })
    };
    let rest = holders.len().checked_sub(MAX_FUNCTIONS).filter(|&rest| rest > 0);
    let rest = rest.map(|rest| format!("and in {rest} more functions"));
    holders.iter().take(MAX_FUNCTIONS).filter_map(describe).chain(rest).collect()
}

fn uniformity_word(is_divergent: bool) -> &'static str {
    if is_divergent { "divergent" } else { "uniform" }
}
