//! Runs a stage on one unit: copies the bodies, runs the passes and seals new revisions.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use swell_analysis::{Analyses, Trace};
use swell_ir::{
    Attr, Body, Family, Function, Hashed, Header, Inst, Name, Op, Origins, Revision, SourceMap, Switch,
    Version,
};

use crate::subject::{FunctionSubject, SccSubject};
use crate::{
    Context, Env, Export, Finished, Host, Invocation, Known, Label, Level, Node, Outcome, Output, Params,
    Pointers, Run, Setup, Stage, Subject, Unit, watch,
};

/// A component of the call graph under edit. Most have one member.
pub struct Scc {
    pub members: Vec<Member>,
    pub env: Env,
}

pub struct Member {
    /// A pass may change the attributes, but not the type.
    pub header: Hashed<Header>,
    pub body: Body,
    /// The function as the stage found it.
    pub input: Function,
    /// By slot, the version of the body at which a pass last had nothing more to do.
    settled: Vec<Option<Version>>,
}

pub struct SccContext<'a> {
    pub setup: Setup<'a>,
    pub level: Level,
    pub params: &'a Params,
    pub output: &'a Output,
}

static NO_PARAMS: Params = Params(String::new());

thread_local! {
    static RUNNING: Cell<&'static str> = const { Cell::new("") };
    static FUNCTION: RefCell<Option<Name>> = const { RefCell::new(None) };
}

/// Notes the function that this thread works on, and the pass if one has started, for the report of a panic.
pub fn working_on<T>(function: &Name, pass: &'static str, work: impl FnOnce() -> T) -> T {
    let outer = FUNCTION.replace(Some(function.clone()));
    RUNNING.set(pass);
    let result = work();
    FUNCTION.set(outer);
    result
}

/// The pass that this thread started last, and the function that it works on.
pub fn current_work() -> (&'static str, Option<Name>) {
    (RUNNING.get(), FUNCTION.with_borrow(Clone::clone))
}

impl Invocation {
    pub(crate) fn label(&self) -> Label {
        Label { name: self.pass.name, trace_name: self.pass.trace_name, required: self.required }
    }

    /// Runs a pass under the instruments, if any. False if they had it skipped.
    pub(crate) fn watched<S: Subject>(
        &self,
        setup: Setup,
        subject: &mut S,
        run: impl FnOnce(&mut S),
    ) -> bool {
        let _span = tracing::trace_span!("pass", name = self.pass.name).entered();
        setup.host.poll();
        RUNNING.set(self.pass.name);
        watch(setup.instruments, self.label(), subject, run)
    }
}

impl Stage {
    pub fn run(&self, unit: &Unit, callees: &[Export], setup: Setup) -> Outcome {
        let _span = tracing::debug_span!("stage", function = %unit.members[0].header.name()).entered();
        let env = unit.env_with(callees);
        if self.defers(unit) {
            let exports = vec![self.export(&unit.members[0], &env, unit)];
            return Outcome { members: unit.members.clone(), exports, ..Outcome::default() };
        }
        let mut scc = Scc { members: unit.members.iter().map(Member::new).collect(), env };
        let output = Output { wants_remarks: setup.wants_remarks, ..Output::default() };
        let runner = Runner { setup, output: &output };
        working_on(unit.members[0].header.name(), "", || match self.bottom_up {
            true => runner.on_scc(&self.nodes, &mut scc, &mut 0),
            false => runner.on_function(&self.nodes, &mut scc.members[0], &scc.env),
        });
        let failed = output.has_error();
        let sealer = sealer(setup.host);
        let seal = |member: &Member| if failed { member.input.clone() } else { member.seal(&scc, sealer) };
        let members: Vec<Function> = scc.members.iter().map(seal).collect();
        let exported = if self.bottom_up { members.as_slice() } else { &[] };
        Outcome {
            exports: exported.iter().map(|function| self.export(function, &scc.env, unit)).collect(),
            members,
            messages: output.messages.take(),
            new_functions: output.functions.take(),
            new_variables: output.variables.take(),
        }
    }

    /// Whether the stage leaves a unit as it is, for its only caller to simplify.
    pub fn defers(&self, unit: &Unit) -> bool {
        matches!(&unit.members[..], [only] if self.reads_callees() && only.header.settings().has(Switch::INLINE_ONCE))
    }

    /// A body that nobody will inline stays out, so that editing it leaves the callers alone.
    fn export(&self, function: &Function, env: &Env, unit: &Unit) -> Export {
        let header = function.header.clone();
        let shown = self.reads_callees() && !header.has(Attr::NO_INLINE) && !header.is_kernel();
        let finished = function.body.as_ref().filter(|_| shown).map(|body| {
            let env = Env::of(body, &|name| env.0.get(name).cloned(), &mut Pointers::default());
            let is_member =
                |name: &Name| unit.members.binary_search_by(|it| it.header.name().cmp(name)).is_ok();
            let recursive = env.0.keys().any(is_member)
                && body.all_insts().filter_map(|inst| body.direct_callee(inst)).any(is_member);
            Finished::new(function.clone(), env, recursive)
        });
        Export { header, finished }
    }
}

impl Member {
    fn new(function: &Function) -> Member {
        let body = function.body.as_ref().expect("a unit holds definitions").to_edit();
        Member { header: function.header.clone(), body, input: function.clone(), settled: Vec::new() }
    }

    pub(crate) fn seal(&self, scc: &Scc, sealer: Sealer) -> Function {
        let header = self.header.clone();
        if self.body.version() == Version::default() {
            return Function { header, ..self.input.clone() };
        }
        let (body, origins) = sealer(&self.body);
        let source = carry_source(self.input.source.as_deref(), &origins, &|name| scc.inlinable(name));
        Function { header, body: Some(body), source }
    }
}

pub(crate) type Sealer = fn(&Body) -> (Revision, Origins);

pub(crate) fn sealer(host: &dyn Host) -> Sealer {
    if host.remembers() { Body::seal } else { Body::seal_without_hash }
}

/// The names and positions for a revision that was made from that of `source` and the bodies inlined into it.
pub(crate) fn carry_source<'a>(
    source: Option<&SourceMap>,
    origins: &Origins,
    inlined: &dyn Fn(&Name) -> Option<&'a Function>,
) -> Option<Arc<SourceMap>> {
    Some(Arc::new(source?.after(origins, &|name| inlined(name)?.source.clone())))
}

impl Scc {
    /// The revision to copy when inlining a function: a member's is the one that the stage began with.
    pub fn inlinable(&self, name: &Name) -> Option<&Function> {
        match self.env.0.get(name)? {
            Known::Function { finished: Some(finished), .. } => Some(&finished.function),
            _ => Some(&self.members[self.position(name)?].input),
        }
    }

    pub fn position(&self, name: &Name) -> Option<usize> {
        self.members.binary_search_by(|member| member.header.name().cmp(name)).ok()
    }

    fn indirect_calls(&self) -> usize {
        let is_indirect =
            |body: &Body, inst: Inst| body.op(inst) == Op::Call && body.direct_callee(inst).is_none();
        let callers = self.members.iter().map(|member| &member.body).filter(|body| body.has(Family::Call));
        callers.map(|body| body.all_insts().filter(|&inst| is_indirect(body, inst)).count()).sum()
    }

    /// Shows the members' new attributes to their calls. What passes concluded before no longer holds.
    fn publish_headers(&mut self, before: &[Hashed<Header>]) {
        if self.members.iter().map(|member| &member.header).ne(before) {
            for member in &mut self.members {
                self.env.import(&Export { header: member.header.clone(), finished: None });
                member.settled.clear();
            }
        }
    }
}

struct Runner<'a> {
    setup: Setup<'a>,
    output: &'a Output,
}

impl Runner<'_> {
    /// `indirect` follows the most indirect calls that the component has held.
    fn on_scc(&self, nodes: &[Node], scc: &mut Scc, indirect: &mut usize) {
        for node in nodes {
            match node {
                _ if self.output.has_error() => return,
                Node::Pass(invocation) => {
                    self.scc_pass(invocation, scc);
                    *indirect = scc.indirect_calls().max(*indirect);
                }
                Node::Devirt(limit, nodes) => self.devirtualize(*limit, nodes, scc),
                Node::Functions(nodes) => {
                    scc.members.iter_mut().for_each(|member| self.on_function(nodes, member, &scc.env));
                }
                Node::Loops(..) | Node::Regions(_) => unreachable!("these stand in a function's scope"),
            }
        }
    }

    fn devirtualize(&self, limit: u32, nodes: &[Node], scc: &mut Scc) {
        if let Some(instruments) = self.setup.instruments {
            instruments.announce("DevirtSCCRepeatedPass", &SccSubject(scc), "");
        }
        for _ in 0..=limit {
            let mut most = 0;
            self.on_scc(nodes, scc, &mut most);
            if most == 0 || scc.indirect_calls() >= most {
                break;
            }
        }
    }

    fn scc_pass(&self, invocation: &Invocation, scc: &mut Scc) {
        let Run::Scc(run) = invocation.pass.run else { unreachable!("the parser checks scopes") };
        let Runner { setup, output } = *self;
        let headers: Vec<_> = scc.members.iter().map(|member| member.header.clone()).collect();
        invocation.watched(setup, &mut SccSubject(scc), |SccSubject(scc)| {
            run(scc, &SccContext { setup, level: setup.level, params: &invocation.params, output });
            scc.publish_headers(&headers);
        });
    }

    fn on_function(&self, nodes: &[Node], member: &mut Member, env: &Env) {
        let Member { header, body, input, settled } = member;
        let trace =
            self.setup.instruments.map(|instruments| |name| instruments.analysis(name, header.name()));
        let analyses: Analyses =
            self.setup.host.analyses().with_trace(trace.as_ref().map(|trace| trace as Trace));
        let cx = Context {
            header,
            symbols: env,
            target: self.setup.target,
            analyses: &analyses,
            level: self.setup.level,
            params: &NO_PARAMS,
            source: input.source.as_deref(),
            pass: "",
            output: self.output,
        };
        FunctionRunner { setup: self.setup, cx, body, settled }.run(nodes);
    }
}

struct FunctionRunner<'a, 'cx> {
    setup: Setup<'a>,
    cx: Context<'cx>,
    body: &'a mut Body,
    settled: &'a mut Vec<Option<Version>>,
}

impl<'cx> FunctionRunner<'_, 'cx> {
    fn run(&mut self, nodes: &'cx [Node]) {
        for node in nodes {
            match node {
                Node::Pass(invocation) => self.pass(invocation, self.setup),
                Node::Regions(nodes) => self.run(nodes),
                Node::Loops(forms, nodes) => self.on_loops(forms, nodes),
                Node::Functions(_) | Node::Devirt(..) => unreachable!("these stand in a wider scope"),
            }
        }
    }

    /// A pass that changes the body may leave its loops in any form, so the forms are established
    /// again before the next one. Only the first time is a step of the pipeline.
    fn on_loops(&mut self, forms: &'cx [Invocation], nodes: &'cx [Node]) {
        forms.iter().for_each(|form| self.pass(form, self.setup));
        let mut formed = self.body.version();
        for node in nodes {
            if self.body.block_count() == 1
                || self.cx.output.has_error()
                || self.cx.analyses.loops(self.body).is_empty()
            {
                return;
            }
            if self.body.version() != formed {
                forms.iter().for_each(|form| self.pass(form, Setup { instruments: None, ..self.setup }));
                formed = self.body.version();
            }
            self.run(std::slice::from_ref(node));
        }
    }

    fn pass(&mut self, invocation: &'cx Invocation, setup: Setup) {
        let Invocation { pass, ref params, slot, required } = *invocation;
        let (Run::Function(run) | Run::Loop(run)) = pass.run else {
            unreachable!("the parser checks scopes")
        };
        if self.cx.output.has_error() || !required && self.cx.header.has(Attr::OPT_NONE) {
            return;
        }
        let cx = &Context { params, pass: pass.name, ..self.cx };
        if self.settled.len() <= slot {
            self.settled.resize(2 * slot + 32, None);
        }
        let before = self.body.version();
        let mut subject = FunctionSubject { body: self.body, cx, loops: matches!(pass.run, Run::Loop(_)) };
        if self.settled[slot] == Some(before) {
            setup.instruments.inspect(|instruments| instruments.settled(invocation.label(), &subject));
            return;
        }
        let said = cx.output.messages.borrow().len();
        let ran = invocation.watched(setup, &mut subject, |subject| run(subject.body, cx));
        let after = self.body.version();
        if ran && (pass.idempotent || after == before) && cx.output.messages.borrow().len() == said {
            self.settled[slot] = Some(after);
        }
    }
}
