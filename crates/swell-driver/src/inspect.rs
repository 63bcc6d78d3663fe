//! A finished build with the trail from each instruction back to the text, for reports and editors.
//!
//! In such a build an instruction's location is only its number in the function that it was read from,
//! so that an edit elsewhere changes nothing. Places are looked up in today's text on demand.
//!
//! It may change in any release.

use std::iter::successors;
use std::sync::{Arc, OnceLock};

use dashmap::DashMap;
use swell_codegen::emit::Compiled;
pub use swell_codegen::{Observed, Pressure, Spill};
use swell_engine::{Record, Run};
use swell_ir::{Function, Inst, Location, Module, Name, NameMap, Op, Origin, Place, SourceMap};
use swell_isa::Target;
use swell_object::Object;
use swell_pass::{Message, Unit};
use swell_reader::Program;

use crate::Diagnostic;
use crate::built::Built;

/// Stands for the name of a value that has only a number. What is made beside a value has no name.
const NUMBERED: &str = "\0";

/// clang moves an OpenCL kernel's body into a function with this prefix. The user never wrote its call.
const OPENCL_BODY: &str = "__clang_ocl_kern_imp_";
const MAX_PHIS_FOLLOWED: usize = 8;

pub struct Inspection {
    pub target: Target,
    /// As code was generated from it.
    pub module: Module,
    /// Each function before its control flow was structurized.
    pub optimized: NameMap<Function>,
    pub code: NameMap<Arc<Compiled>>,
    /// It may have undefined symbols.
    pub object: Object,
    pub remarks: Vec<Remark>,
    pub warnings: Vec<Diagnostic>,
    pub program: Arc<Program>,
    options: swell_codegen::Options,
    units: NameMap<Arc<Unit>>,
    as_read: DashMap<Name, Arc<SourceMap>>,
    line_starts: Vec<OnceLock<Vec<usize>>>,
}

/// What a pass said of a function.
pub struct Remark {
    pub pass: &'static str,
    pub kind: swell_pass::Remark,
    /// As the pass's stage found it.
    pub function: Function,
    pub origin: Origin,
    pub message: String,
}

/// Where an instruction comes from. Each list goes from it out through the calls that were inlined.
#[derive(Clone, Debug, Default)]
pub struct Site {
    /// In the front end's language. Empty without line tables.
    pub source: Vec<Line>,
    /// In the inputs that are text.
    pub ir: Vec<Line>,
    /// The input and the offset of the first of `ir`.
    pub offset: Option<(usize, usize)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Line {
    pub directory: Name,
    pub file: Name,
    pub line: u32,
    pub column: u32,
}

/// The map that a function is compiled with: its names, and its instructions' numbers.
pub(crate) fn trail(name: &Name, inst_count: usize, source: &SourceMap) -> SourceMap {
    let own_name = |index| match source.insts.get(index) {
        // The reader makes several instructions of some, and the last stands for the value.
        None if source.offsets.get(index) == source.offsets.get(index + 1) => None,
        name => name.or(Some(NUMBERED)),
    };
    let (params, blocks) = (source.params.clone(), source.blocks.clone());
    SourceMap {
        params,
        blocks,
        insts: (0..inst_count).map(own_name).collect(),
        ..SourceMap::symbolic(name, inst_count)
    }
}

impl Inspection {
    pub(crate) fn new(
        run: &Run,
        (target, options): (Target, swell_codegen::Options),
        program: Arc<Program>,
    ) -> Result<Inspection, swell_ir::Diagnostic> {
        let Built { module, code, .. } = Built::bare(run);
        let mut bare = module.clone();
        bare.functions.values_mut().for_each(|function| function.source = None);
        let object = swell_codegen::link::link(&target, &bare, &|name| code.get(name).map(|code| &**code))?;
        let (mut optimized, mut units, mut remarks) = (NameMap::default(), NameMap::default(), Vec::new());
        for Record { unit, outcome, code } in run.records() {
            if code.is_some() {
                units.insert(unit.members[0].header.name().clone(), unit.clone());
                continue;
            }
            optimized.extend(unit.members.iter().map(|it| (it.header.name().clone(), it.clone())));
            remarks.extend(outcome.messages.iter().filter_map(|message| Remark::new(message, unit)));
        }
        let line_starts = program.inputs().iter().map(|_| OnceLock::new()).collect();
        let as_read = DashMap::new();
        Ok(Inspection {
            target,
            module,
            optimized,
            code,
            object,
            remarks,
            warnings: Vec::new(),
            program,
            options,
            units,
            as_read,
            line_starts,
        })
    }

    /// Generates a function's code again, to watch its registers being allocated.
    pub fn observe(&self, name: &Name) -> Option<Observed> {
        let Unit { members, env } = &**self.units.get(name)?;
        let Function { header, body, .. } = &members[0];
        swell_codegen::observe_function(header, body.as_ref()?, env, &self.target, self.options).ok()
    }

    /// The function and the instruction, as they were read, whose very value this one has.
    pub fn original(function: &Function, origin: Origin) -> Option<(&Name, Origin)> {
        let source = function.source.as_ref()?;
        let location = source.inst_name(origin).and(source.location(origin))?;
        Some((&location.subprogram.name, Origin(location.line)))
    }

    /// What the object calls a function.
    pub fn symbol(header: &swell_ir::Header) -> String {
        swell_codegen::link::symbol_name(header.name(), header.symbol.linkage)
    }

    /// The names to print a function with.
    pub fn names(function: &Function) -> SourceMap {
        let (Some(source), Some(body)) = (&function.source, &function.body) else {
            return SourceMap::default();
        };
        let insts =
            (0..body.inst_limit()).map(|index| source.insts.get(index).filter(|&name| name != NUMBERED));
        SourceMap {
            params: source.params.clone(),
            blocks: source.blocks.clone(),
            insts: insts.collect(),
            ..SourceMap::default()
        }
    }

    pub fn site(&self, function: &Function, origin: Origin) -> Site {
        let innermost = function.source.as_ref().and_then(|source| source.location(origin));
        let mut site = Site::default();
        for frame in successors(innermost, |frame| frame.inlined_at.as_ref()) {
            let (name, origin) = (&frame.subprogram.name, Origin(frame.line));
            let map = self.map_of(name);
            let lines = successors(map.location(origin), |at| at.inlined_at.as_ref());
            site.source.extend(lines.filter(|at| at.line != 0).map(|at| Line::of(at)));
            if let Some((input, offset)) = self.program.input_of(name).zip(map.inst_offset(origin)) {
                site.offset.get_or_insert((input, offset as usize));
                site.ir.push(self.line_at(input, offset as usize));
            }
            let caller = frame.inlined_at.as_ref().map(|call| call.subprogram.name.as_str());
            if caller.is_some() && name.strip_prefix(OPENCL_BODY) == caller {
                break;
            }
        }
        site
    }

    /// Where a value is computed. A phi only carries one, so it stands for the last that flows into it.
    pub fn site_of_value(&self, function: &Function, origin: Origin) -> Site {
        let Some(body) = &function.body else { return Site::default() };
        let incoming = |&inst: &Inst| {
            let values = (body.op(inst) == Op::Phi).then(|| body.operands(inst))?;
            let computed = values.iter().filter_map(|value| value.as_inst()).filter(|&other| other != inst);
            computed.max_by_key(|&other| (body.op(other) != Op::Phi || other > inst, other))
        };
        let first = origin
            .index()
            .filter(|&index| index < body.inst_limit())
            .map(|index| Inst::from_u32(index as u32));
        let last = successors(first, incoming).take(MAX_PHIS_FOLLOWED).last();
        self.site(function, last.map_or(origin, |inst| Origin(inst.as_u32())))
    }

    /// Where a function is defined.
    pub fn site_of(&self, name: &Name) -> Site {
        let map = self.map_of(name);
        let offset = self.program.input_of(name).zip(map.offset.map(|offset| offset as usize));
        let source = map.subprogram.iter().map(|it| Line {
            directory: it.file.directory.clone(),
            file: it.file.name.clone(),
            line: it.line,
            column: 0,
        });
        Site {
            source: source.collect(),
            ir: offset.iter().map(|&(input, at)| self.line_at(input, at)).collect(),
            offset,
        }
    }

    /// An error at `site`, or else at the function.
    pub(crate) fn error(&self, function: &Name, site: Option<&Site>, message: String) -> Diagnostic {
        let error = match site.and_then(|site| site.offset) {
            Some((input, at)) => self.program.inputs()[input]
                .error(swell_ir::Diagnostic::new(Place::Text(at..at + 1), message)),
            None => self.program.error(swell_ir::Diagnostic::new(Place::Symbol(function.clone()), message)),
        };
        Diagnostic::from_reader(&error)
    }

    fn map_of(&self, name: &Name) -> Arc<SourceMap> {
        let read = || self.program.is_defined(name).then(|| self.program.body(name).ok()).flatten();
        self.as_read.entry(name.clone()).or_insert_with(|| read().map(|it| it.1).unwrap_or_default()).clone()
    }

    fn line_at(&self, input: usize, offset: usize) -> Line {
        let (file, bytes) = (&self.program.inputs()[input].path, self.program.inputs()[input].unit.bytes());
        let starts = self.line_starts[input].get_or_init(|| {
            let ends = bytes.iter().enumerate().filter(|(_, byte)| **byte == b'\n');
            [0].into_iter().chain(ends.map(|(at, _)| at + 1)).collect()
        });
        let line = starts.partition_point(|&start| start <= offset);
        // Counting the characters of an endless line for each of its instructions would be quadratic.
        let before = &bytes[starts[line - 1]..offset];
        let column =
            if before.len() < 1000 { String::from_utf8_lossy(before).chars().count() + 1 } else { 0 };
        Line { directory: Name::default(), file: Name::new(file), line: line as u32, column: column as u32 }
    }
}

impl Line {
    fn of(Location { file, line, column, .. }: &Location) -> Line {
        Line { directory: file.directory.clone(), file: file.name.clone(), line: *line, column: *column }
    }

    pub fn path(&self) -> std::path::PathBuf {
        std::path::Path::new(self.directory.as_str()).join(self.file.as_str())
    }
}

impl Remark {
    fn new(message: &Message, unit: &Unit) -> Option<Remark> {
        let Message::Remark(kind, pass, diagnostic) = message else { return None };
        let (name, origin) = match &diagnostic.place {
            Place::Inst(name, origin) => (name, *origin),
            Place::Symbol(name) => (name, Origin::NONE),
            _ => return None,
        };
        let function = unit.members.iter().find(|member| member.header.name() == name)?.clone();
        Some(Remark { pass, kind: *kind, function, origin, message: diagnostic.message.clone() })
    }
}
