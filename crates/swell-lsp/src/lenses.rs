//! Each kernel's figures above its definition, and the command that shows a function's assembly.

use gen_lsp_types::{CodeLens, Command, Position, Range};
use rustc_hash::FxHashMap;
use swell_driver::inspect::Inspection;
use swell_ir::{Diagnostic, Name, Place};
use swell_report::{Explained, Kernel, demangle, occupancy_advice};

use crate::document::{Document, State};
use crate::names::Names;

pub const SHOW_ASSEMBLY: &str = "swell.showAssembly";

/// While the text is broken, they are those of the last good build.
pub fn lenses(document: &Document) -> Vec<CodeLens> {
    let Some(build) = &document.build else { return Vec::new() };
    let is_stale = document.state != State::Built;
    let names = (is_stale && document.file.is_ir).then(|| Names::of(document));
    let places: Option<FxHashMap<_, _>> =
        names.as_ref().map(|it| it.globals().map(|it| (&*it.name, &it.span)).collect());
    let lens = |(name, mut title): (Name, String)| {
        let range = match &places {
            Some(places) => document.text.span((*places.get(name.as_bytes())?).clone()),
            None => definition(document, build, &name)?,
        };
        // The instances of a template share a line.
        if !document.file.is_ir && name.starts_with("_Z") {
            title = format!("{}: {title}", demangle(&name));
        }
        title += if is_stale { " · last good build" } else { "" };
        Some(CodeLens { range, command: Some(command(document, &name, &title)), data: None })
    };
    summaries(build).filter_map(lens).collect()
}

/// Each kernel's name, and its figures in one line.
pub fn summaries(build: &Inspection) -> impl Iterator<Item = (Name, String)> {
    let names: FxHashMap<String, &Name> =
        build.module.functions.iter().map(|(name, it)| (Inspection::symbol(&it.header), name)).collect();
    build.object.metadata.iter().flat_map(|metadata| &metadata.kernels).filter_map(move |metadata| {
        let &name = names.get(metadata.symbol.strip_suffix(".kd")?)?;
        let target = build.code.get(name)?.target;
        let kernel = Kernel::new(metadata, &target, Default::default());
        let mut parts = vec![format!("{} VGPRs", kernel.vgprs), format!("{} SGPRs", kernel.sgprs)];
        let rare = [
            (kernel.agprs, "AGPRs"),
            (kernel.lds_bytes, "bytes of LDS"),
            (kernel.scratch_bytes, "bytes of scratch"),
            (kernel.vgpr_spills + kernel.sgpr_spills, "spills"),
        ];
        parts.extend(rare.iter().filter(|it| it.0 > 0).map(|(count, unit)| format!("{count} {unit}")));
        let advice = Some(occupancy_advice(&kernel))
            .filter(|it| !it.is_empty())
            .map(|it| format!(" (limited by {it})"));
        parts.push(format!(
            "occupancy {}/{}{}",
            kernel.occupancy,
            kernel.max_occupancy,
            advice.unwrap_or_default()
        ));
        parts.push(target.name().into());
        Some((name.clone(), parts.join(" · ")))
    })
}

/// For editors without lenses: the command for the function at the cursor, or in source the nearest above it.
pub fn actions(document: &Document, at: Position) -> Vec<Command> {
    let Some(build) = document.current_build() else { return Vec::new() };
    let names: Vec<Name> = if document.file.is_ir {
        let names = Names::of(document);
        let function = names.function_at(document.text.offset(at));
        function.map(|it| Name::new(&String::from_utf8_lossy(&it.name))).into_iter().collect()
    } else {
        let lines =
            build.code.keys().filter_map(|name| Some((definition(document, build, name)?.start.line, name)));
        let above: Vec<_> = lines.filter(|(line, _)| *line <= at.line).collect();
        let nearest = above.iter().map(|it| it.0).max();
        above.into_iter().filter(|it| Some(it.0) == nearest).map(|it| it.1.clone()).collect()
    };
    let action = |name: &Name| command(document, name, &format!("Show the assembly of {}", demangle(name)));
    names.iter().filter(|&name| build.code.contains_key(name)).map(action).collect()
}

/// With the line that each stretch of instructions comes from.
pub fn assembly(document: &Document, function: &str) -> Result<String, String> {
    let build = document.current_build().ok_or("the file has errors")?;
    let absent = || format!("`{function}` has no code of its own: it is inlined, unused or not defined here");
    let explained = Explained::new(build, &Name::new(function)).ok_or_else(absent)?;
    let mut text = format!("; for {}\n{}:\n", build.target, swell_ir::Identifier(&explained.symbol));
    let mut last = None;
    for (origin, inst) in explained.assembly() {
        match document.file.line_of(&explained.view.site(origin)) {
            Some(line) if inst.starts_with(' ') && last.replace(line) != Some(line) => {
                text += &format!("{inst:59} ; line {line}\n");
            }
            _ => text.extend([&inst, "\n"]),
        }
    }
    Ok(text)
}

fn command(document: &Document, function: &str, title: &str) -> Command {
    let arguments = Some(vec![document.file.uri.as_str().into(), function.into()]);
    Command { title: title.into(), command: SHOW_ASSEMBLY.into(), arguments, tooltip: None }
}

fn definition(document: &Document, build: &Inspection, name: &Name) -> Option<Range> {
    if !document.file.is_ir {
        return Some(document.text.rest_of_line(document.file.line_of(&build.site_of(name))? as usize, 1));
    }
    match build.program.inputs()[0].unit.locate(Diagnostic::new(Place::Symbol(name.clone()), "")).place {
        Place::Text(bytes) => Some(document.text.span(bytes)),
        _ => None,
    }
}
