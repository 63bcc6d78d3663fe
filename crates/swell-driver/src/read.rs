//! Reads the sources into a module, parsing only the functions that are reached and have changed.

use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use swell_ir::{Diagnostic, Header, Linkage, Module, Name, NameMap, Place, Revision, SourceMap, Visibility};
use swell_pass::{Message, for_each_reference_of};
use swell_reader::{Checker, Input, Program, Role};

use crate::inspect::trail;
use crate::{Error, Severity, Source, Stats};

#[derive(Default)]
pub struct Reader {
    pub sources: Vec<Source>,
    pub internalize: bool,
    /// No later read will ask what has changed.
    pub is_last_read: bool,
    /// The sources of the last read, which need not be opened again.
    opened: Vec<(Source, Vec<Input>)>,
    program: Option<Arc<Program>>,
    /// Each body of the last good read, with the key of its text.
    bodies: FxHashMap<Name, (u128, Revision)>,
    /// The source maps of the last incremental read that have debug locations.
    located: NameMap<Arc<SourceMap>>,
    /// Those of the last traced read, with the key of the text that each is for.
    trails: FxHashMap<Name, (u128, Arc<SourceMap>)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Incremental,
    /// As `Incremental`, but every instruction knows which one of the input it comes from.
    Traced,
    /// Parses what is reached afresh, and keeps its names and positions.
    Located,
    /// As `Located`, with the unreached functions too, and for any target.
    Verbatim,
}

/// A body with its key, and its source map if it was parsed just now.
type Read = (u128, Revision, Option<Arc<SourceMap>>);

impl Reader {
    pub fn read(&mut self, mode: Mode, stats: &mut Stats) -> Result<Module, Error> {
        let _span = tracing::debug_span!("read").entered();
        let module = self.link(mode).and_then(|()| self.read_bodies(mode, stats));
        module.map_err(|error| Error::Input(self.with_other_errors(&error, mode)))
    }

    fn link(&mut self, mode: Mode) -> Result<(), swell_reader::Error> {
        self.program = None;
        let options = swell_reader::Options { content_names: mode != Mode::Verbatim };
        let mut inputs = Vec::new();
        for source in &self.sources {
            if let Some((_, known)) = self.opened.iter().find(|(old, _)| old == source) {
                inputs.extend_from_slice(known);
                continue;
            }
            let role = if source.is_library { Role::Library } else { Role::Whole };
            let earlier =
                self.opened.iter().find(|(old, _)| old.name == source.name).and_then(|it| it.1.first());
            let earlier = earlier.map(|input| &*input.unit);
            let opened = Input::open_after(earlier, &source.name, source.bytes.clone(), role, options)?;
            inputs.extend_from_slice(&opened);
            self.opened.retain(|(old, _)| old.name != source.name || self.sources.contains(old));
            self.opened.push((source.clone(), opened));
        }
        self.opened.retain(|(source, _)| self.sources.contains(source));
        if inputs.is_empty() {
            inputs = Input::open(&self.sources[0].name, Arc::default(), Role::Whole, options)?;
        }
        let program = self.program.insert(Arc::new(Program::link(inputs)?));
        if mode == Mode::Verbatim { Ok(()) } else { program.check_target() }
    }

    /// Spreads from the kernels and the visible symbols in waves, each of which is read in parallel.
    fn read_bodies(&mut self, mode: Mode, stats: &mut Stats) -> Result<Module, swell_reader::Error> {
        let program = self.program.as_ref().expect("linking comes first");
        let mut module = program.symbols().clone();
        if self.internalize {
            internalize(&mut module, program);
        }
        let defined = || module.functions.iter().filter(|(name, _)| program.is_defined(name));
        let is_root = |header: &Header| {
            mode == Mode::Verbatim || header.is_kernel() || !header.symbol.linkage.is_discardable()
        };
        let mut wave = swell_opt::ipo::linkage::roots(&module);
        wave.extend(
            defined().filter(|(_, function)| is_root(&function.header)).map(|(name, _)| name.clone()),
        );
        stats.functions = defined().count();
        let (mut reached, mut bodies) = (FxHashSet::default(), FxHashMap::default());
        let mut trails = FxHashMap::default();
        self.located.clear();
        while !wave.is_empty() {
            wave.retain(|name| reached.insert(name.clone()));
            let known = |name| {
                self.bodies.get(name).filter(|(key, _)| match mode {
                    Mode::Incremental => !program.has_locations(name),
                    Mode::Traced => self.trails.get(name).is_some_and(|trail| trail.0 == *key),
                    _ => false,
                })
            };
            let functions = wave.par_iter().filter(|name| program.is_defined(name));
            for (name, result) in functions
                .map(|name| (name, read_body(program, name, known(name), self.is_last_read)))
                .collect::<Vec<_>>()
            {
                let (key, body, source) = result?;
                stats.parsed += usize::from(source.is_some());
                bodies.insert(name.clone(), (key, body.clone()));
                let source = match mode {
                    Mode::Incremental => source.filter(|source| source.subprogram.is_some()).map(|source| {
                        self.located.insert(name.clone(), source);
                        Arc::new(SourceMap::symbolic(name, body.inst_count()))
                    }),
                    Mode::Traced => {
                        let fresh = source.map(|source| Arc::new(trail(name, body.inst_count(), &source)));
                        let map = fresh.unwrap_or_else(|| self.trails[name].1.clone());
                        trails.insert(name.clone(), (key, map.clone()));
                        Some(map)
                    }
                    _ => source,
                };
                let function = &mut module.functions[name];
                (function.body, function.source) = (Some(body), source);
            }
            for name in std::mem::take(&mut wave) {
                for_each_reference_of(&module, &name, &mut |name| {
                    wave.extend((!reached.contains(name)).then(|| name.clone()))
                });
            }
        }
        if mode != Mode::Verbatim {
            module.functions.retain(|name, _| reached.contains(name));
            module.variables.retain(|name, _| reached.contains(name));
            module.aliases.retain(|name, _| reached.contains(name));
        }
        if !self.is_last_read {
            (self.bodies, self.trails) = (bodies, trails);
        }
        Ok(module)
    }

    /// Gives kernels the names that their parameters have in today's text, which their metadata lists,
    /// and functions with debug information today's locations.
    pub fn add_sources(&self, module: &mut Module) {
        let Some(program) = &self.program else { return };
        for (name, function) in &mut module.functions {
            if let Some(symbolic) = function.source.as_ref().filter(|_| !self.located.is_empty()) {
                function.source = Some(Arc::new(symbolic.resolved(&self.located)));
            }
            if function.source.is_none() && function.header.is_kernel() && program.is_defined(name) {
                function.source =
                    Some(Arc::new(SourceMap { params: program.param_names(name), ..SourceMap::default() }));
            }
        }
    }

    pub fn refuse(&self, error: Diagnostic) -> Error {
        Error::Input(vec![self.render(&Message::Error(error))])
    }

    /// Puts a message in the form that users see.
    pub fn render(&self, message: &Message) -> crate::Diagnostic {
        let (severity, label, mut diagnostic) = match message.clone() {
            Message::Error(diagnostic) => (Severity::Error, "error", diagnostic),
            Message::Warning(diagnostic) => (Severity::Warning, "warning", diagnostic),
            Message::Remark(_, _, diagnostic) => (Severity::Note, "remark", diagnostic),
            Message::Printed(text) => (Severity::Note, "", Diagnostic::new(Place::Nowhere, text)),
        };
        // An instruction that has come this far without a place is of a later revision than the one
        // that was read, so only its function can be shown.
        if let Place::Inst(function, _) = diagnostic.place {
            diagnostic.place = Place::Symbol(function);
        }
        let shown = crate::Diagnostic::from_reader(&self.program().error(diagnostic));
        let crate::Diagnostic { message: text, file, position, .. } = &shown;
        let rendered = match (message, position) {
            (Message::Error(_), _) => return shown,
            (Message::Printed(_), _) => text.strip_suffix('\n').unwrap_or(text).into(),
            (_, Some((line, column))) => format!("{label}: {file}:{line}:{column}: {text}"),
            (_, None) => format!("{label}: {file}: {text}"),
        };
        crate::Diagnostic { severity, rendered, ..shown }
    }

    /// Reading stops at its first error. This finds the others in the same text.
    fn with_other_errors(&self, first: &swell_reader::Error, mode: Mode) -> Vec<crate::Diagnostic> {
        let source = self.sources.iter().find(|source| source.name == *first.path && !source.is_library);
        let mut errors = vec![first.clone()];
        if let Some(Source { bytes, .. }) =
            source.filter(|_| first.position.is_some() && mode != Mode::Verbatim)
        {
            let others = Checker::default().check(bytes.clone());
            let others = others.into_iter().filter(|other| other.place != first.diagnostic.place);
            errors.extend(others.map(|other| swell_reader::Error::new(first.path.clone(), bytes, other)));
            errors.sort_by_key(|error| error.position);
        }
        errors.iter().map(crate::Diagnostic::from_reader).collect()
    }

    pub fn program(&self) -> &Arc<Program> {
        self.program.as_ref().expect("linking comes first")
    }
}

fn internalize(module: &mut Module, program: &Program) {
    for (name, function) in &mut module.functions {
        let header = &function.header;
        // clang's HIP headers define these for virtual tables. A precompiled header changes if and where it emits them.
        let is_stub = matches!(&**name, "__cxa_pure_virtual" | "__cxa_deleted_virtual");
        if (header.symbol.visibility == Visibility::Hidden || is_stub)
            && !header.is_kernel()
            && program.is_defined(name)
        {
            function.header = header.edited(|Header { symbol, .. }| {
                (symbol.linkage, symbol.visibility, symbol.comdat) =
                    (Linkage::Internal, Visibility::Default, None);
            });
        }
    }
}

fn read_body(
    program: &Program,
    name: &Name,
    known: Option<&(u128, Revision)>,
    is_last_read: bool,
) -> Result<Read, swell_reader::Error> {
    let key = if is_last_read { 0 } else { program.key(name) };
    if let Some((_, body)) = known.filter(|(old, _)| *old == key) {
        return Ok((key, body.clone(), None));
    }
    let (body, mut source) = program.body(name)?;
    // Offsets do not say which input they are in, and inlining mixes them.
    if program.input_of(name) != Some(0) {
        let source = Arc::make_mut(&mut source);
        (source.offset, source.offsets) = (None, Vec::new());
    }
    Ok((key, body, Some(source)))
}
