//! Reads the sources into a module, parsing only the functions that are reached and have changed.

use std::iter::empty;
use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use swell_engine::Phase;
use swell_ir::{
    Diagnostic, Function, Header, Linkage, Module, Name, NameMap, Place, Revision, SourceMap, Visibility,
};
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
    /// Whether the last edits within bodies changed a debug location.
    pub has_moved_locations: bool,
    /// The sources of the last read, in order. They need not be opened again.
    opened: Vec<(Source, Vec<Input>)>,
    program: Option<Arc<Program>>,
    /// Each body of the last good read, and that read's mode.
    bodies: FxHashMap<Name, Parsed>,
    mode: Option<Mode>,
    /// How many functions its program defines.
    defined: usize,
    /// The source maps of the last incremental read that have debug locations.
    located: NameMap<Arc<SourceMap>>,
}

#[derive(Clone)]
struct Parsed {
    /// That of its text.
    key: u128,
    body: Revision,
    /// The map that the function is compiled with.
    source: Option<Arc<SourceMap>>,
    /// Those of a kernel, which its metadata lists.
    params: Option<Arc<SourceMap>>,
}

/// A function's new body, with the map that it is compiled with.
pub type Edit = (Name, Revision, Option<Arc<SourceMap>>);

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

impl Reader {
    pub fn read(&mut self, mode: Mode, stats: &mut Stats) -> Result<Module, Error> {
        let _span = tracing::debug_span!("read").entered();
        let module = self.link(mode).and_then(|()| self.read_bodies(mode, stats));
        module.map_err(|error| Error::Input(self.with_other_errors(&error, mode)))
    }

    /// Reads what has changed since the last read, which must have been good and incremental, in time that
    /// goes with the edit. `None` unless that leaves all symbols, and what each body mentions, as they were.
    pub fn read_edits(&mut self, stats: &mut Stats) -> Option<Vec<Edit>> {
        let _span = tracing::debug_span!("read edits").entered();
        let names = self.amend()?;
        let program = self.program.clone()?;
        let reached: Vec<_> = names.iter().filter_map(|name| self.bodies.get_key_value(name)).collect();
        let read = |&(name, old): &(&Name, &Parsed)| {
            let (new, real) = self.read_body(&program, name, Mode::Incremental).ok()?;
            new.body.has_outline_of(&old.body).then(|| (name.clone(), new, real))
        };
        let read: Vec<_> = reached.par_iter().map(read).collect::<Option<_>>()?;
        stats.functions = self.defined;
        let mut edits = Vec::new();
        self.has_moved_locations = false;
        for (name, parsed, real) in read {
            let old = self.located.get(&name);
            self.has_moved_locations |=
                old.zip(real.as_ref()).is_some_and(|(old, new)| !old.has_locations_of(new));
            stats.parsed += usize::from(real.is_some());
            self.located
                .extend(real.filter(|real| real.subprogram.is_some()).map(|real| (name.clone(), real)));
            edits.push((name.clone(), parsed.body.clone(), parsed.source.clone()));
            self.bodies.insert(name, parsed);
        }
        Some(edits)
    }

    /// Moves the program on to today's sources, if they differ only in bodies, and says in which.
    fn amend(&mut self) -> Option<Vec<Name>> {
        let program =
            Arc::get_mut(self.program.as_mut()?).filter(|_| self.opened.len() == self.sources.len())?;
        let (mut names, mut first_input) = (Vec::new(), 0);
        for ((old, inputs), new) in self.opened.iter_mut().zip(&self.sources) {
            if old != new {
                (old.name == new.name && old.is_library == new.is_library && inputs.len() == 1)
                    .then_some(())?;
                inputs.clear();
                let amended = program.amend(first_input, &new.bytes);
                inputs.push(program.inputs()[first_input].clone());
                names.extend(amended?);
                *old = new.clone();
            }
            first_input += inputs.len();
        }
        Some(names)
    }

    fn link(&mut self, mode: Mode) -> Result<(), swell_reader::Error> {
        self.program = None;
        let options = swell_reader::Options { content_names: mode != Mode::Verbatim };
        let mut opened = Vec::new();
        for source in &self.sources {
            if let Some((_, known)) = self.opened.iter().find(|(old, _)| old == source) {
                opened.push((source.clone(), known.clone()));
                continue;
            }
            let role = if source.is_library { Role::Library } else { Role::Whole };
            let earlier =
                self.opened.iter().find(|(old, _)| old.name == source.name).and_then(|it| it.1.first());
            let earlier = earlier.map(|input| &*input.unit);
            let inputs = Input::open_after(earlier, &source.name, source.bytes.clone(), role, options)?;
            opened.push((source.clone(), inputs));
        }
        self.opened = opened;
        let mut inputs: Vec<Input> = self.opened.iter().flat_map(|(_, inputs)| inputs.clone()).collect();
        if inputs.is_empty() {
            inputs = Input::open(&self.sources[0].name, Arc::default(), Role::Whole, options)?;
        }
        let program = self.program.insert(Arc::new(Program::link(inputs)?));
        if mode == Mode::Verbatim { Ok(()) } else { program.check_target() }
    }

    /// Spreads from the kernels and the visible symbols in waves, each of which is read in parallel.
    fn read_bodies(&mut self, mode: Mode, stats: &mut Stats) -> Result<Module, swell_reader::Error> {
        let program = &self.program().clone();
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
        self.located.clear();
        while !wave.is_empty() {
            wave.retain(|name| reached.insert(name.clone()));
            let (functions, phase) = (wave.par_iter().enumerate(), Phase::new(wave.len()));
            let read =
                |(task, name)| (name, phase.time(task, empty(), || self.read_body(program, name, mode)));
            let read: Vec<_> = functions.filter(|(_, name)| program.is_defined(name)).map(read).collect();
            for (name, result) in read {
                let (parsed, real) = result?;
                stats.parsed += usize::from(real.is_some());
                let real = real.filter(|real| mode == Mode::Incremental && real.subprogram.is_some());
                self.located.extend(real.map(|real| (name.clone(), real)));
                let function = &mut module.functions[name];
                (function.body, function.source) = (Some(parsed.body.clone()), parsed.source.clone());
                bodies.extend((!self.is_last_read).then(|| (name.clone(), parsed)));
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
        if !self.is_last_read && matches!(mode, Mode::Incremental | Mode::Traced) {
            (self.bodies, self.mode, self.defined) = (bodies, Some(mode), stats.functions);
        }
        Ok(module)
    }

    /// Also gives the map that was read, unless the body is known.
    fn read_body(
        &self,
        program: &Program,
        name: &Name,
        mode: Mode,
    ) -> Result<(Parsed, Option<Arc<SourceMap>>), swell_reader::Error> {
        let key = if self.is_last_read { 0 } else { program.key(name) };
        let old = self.bodies.get(name).filter(|_| self.mode == Some(mode) && !self.is_last_read);
        let is_enough = mode == Mode::Traced || mode == Mode::Incremental && !program.has_locations(name);
        // A key says nothing of debug information, nor of whether there is any.
        if let Some(old) = old.filter(|old| old.key == key && is_enough)
            && (mode == Mode::Traced || old.source.is_none())
        {
            return Ok((old.clone(), None));
        }
        let (body, mut real) = program.body(name)?;
        // Offsets do not say which input they are in, and inlining mixes them.
        if program.input_of(name) != Some(0) {
            let real = Arc::make_mut(&mut real);
            (real.offset, real.offsets) = (None, Vec::new());
        }
        let source = match mode {
            Mode::Incremental => real.subprogram.as_ref().map(|_| {
                let same = old.filter(|old| old.body.inst_count() == body.inst_count());
                same.and_then(|old| old.source.clone())
                    .unwrap_or_else(|| Arc::new(SourceMap::symbolic(name, body.inst_count())))
            }),
            Mode::Traced => Some(Arc::new(trail(name, body.inst_count(), &real))),
            Mode::Located | Mode::Verbatim => Some(real.clone()),
        };
        // The key of a library's function is that of its body alone.
        let is_keyed =
            program.input_of(name).is_some_and(|input| program.inputs()[input].role != Role::Library);
        let params = (is_keyed && !self.is_last_read && program.symbols().functions[name].header.is_kernel())
            .then(|| Arc::new(SourceMap { params: real.params.clone(), ..SourceMap::default() }));
        let body = old.map(|old| &old.body).filter(|old| **old == body).cloned().unwrap_or(body);
        Ok((Parsed { key, body, source, params }, Some(real)))
    }

    /// Whether the last incremental read met debug locations.
    pub fn has_locations(&self) -> bool {
        !self.located.is_empty()
    }

    /// Gives a kernel the names that its parameters have in today's text, which its metadata lists, and a
    /// function with debug information today's locations.
    pub fn add_source(&self, function: &mut Function) {
        let name = function.header.name();
        if let Some(symbolic) = function.source.as_ref().filter(|_| self.has_locations()) {
            function.source = Some(Arc::new(symbolic.resolved(&self.located)));
        }
        if function.source.is_none() && function.header.is_kernel() && self.program().is_defined(name) {
            let read =
                || Arc::new(SourceMap { params: self.program().param_names(name), ..SourceMap::default() });
            let known = self.bodies.get(name).filter(|_| !self.is_last_read).and_then(|it| it.params.clone());
            function.source = Some(known.unwrap_or_else(read));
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
