//! How the instruments see a module, a component of the call graph and a function.

use swell_ir::{Body, Function, FunctionPrinter, Hashed, Header, Module, SourceMap, verify, verify_function};

use crate::stage::carry_source;
use crate::{Context, Scc, Subject};

pub(crate) struct ModuleSubject<'a>(pub &'a mut Module);

pub(crate) struct SccSubject<'a>(pub &'a mut Scc);

pub(crate) struct FunctionSubject<'a, 'cx> {
    pub body: &'a mut Body,
    pub cx: &'a Context<'cx>,
    /// Whether the pass works on the function's loops.
    pub loops: bool,
}

fn function_text(
    header: &Header,
    body: &Body,
    source: Option<&SourceMap>,
    wanted: Option<&[String]>,
) -> String {
    if wanted.is_some_and(|wanted| !wanted.iter().any(|name| name == header.name().as_str())) {
        return String::new();
    }
    FunctionPrinter::new(header, body, source).to_string()
}

fn counted(count: usize, noun: &str) -> String {
    format!(" ({count} {noun}{})", if count == 1 { "" } else { "s" })
}

impl Subject for ModuleSubject<'_> {
    fn name(&self) -> String {
        "[module]".into()
    }

    fn print(&self, wanted: Option<&[String]>) -> String {
        if wanted.is_none() {
            let id = self.0.source_filename.as_deref().unwrap_or("<stdin>");
            return format!("; ModuleID = '{}'\n{}", id.escape_debug(), self.0);
        }
        let text = |function: &Function| {
            Some(function_text(&function.header, function.body.as_ref()?, function.source.as_deref(), wanted))
        };
        self.0.functions.values().filter_map(text).collect()
    }

    fn verify(&self) -> Result<(), String> {
        verify(self.0).map_err(|fault| fault.message)
    }

    fn store(&self, module: &mut Module) -> bool {
        module.clone_from(self.0);
        true
    }
}

impl Subject for SccSubject<'_> {
    fn name(&self) -> String {
        let names: Vec<&str> = self.0.members.iter().map(|member| member.header.name().as_str()).collect();
        format!("({})", names.join(", "))
    }

    fn size(&self) -> String {
        counted(self.0.members.len(), "node")
    }

    fn print(&self, wanted: Option<&[String]>) -> String {
        let members = self.0.members.iter();
        members.map(|it| function_text(&it.header, &it.body, it.input.source.as_deref(), wanted)).collect()
    }

    fn verify(&self) -> Result<(), String> {
        let mut members = self.0.members.iter();
        members
            .try_for_each(|it| verify_function(&it.header, &it.body, it.input.source.as_deref()))
            .map_err(|fault| fault.message)
    }

    fn store(&self, module: &mut Module) -> bool {
        for member in &self.0.members {
            module.functions.insert(member.header.name().clone(), member.seal(self.0, Body::seal));
        }
        true
    }
}

impl Subject for FunctionSubject<'_, '_> {
    fn name(&self) -> String {
        format!("{}{}", if self.loops { "loops of " } else { "" }, self.cx.header.name())
    }

    fn size(&self) -> String {
        counted(self.body.inst_count(), "instruction")
    }

    fn print(&self, wanted: Option<&[String]>) -> String {
        function_text(self.cx.header, self.body, self.cx.source, wanted)
    }

    fn verify(&self) -> Result<(), String> {
        if self.cx.output.has_error() {
            return Ok(());
        }
        verify_function(self.cx.header, self.body, self.cx.source).map_err(|fault| fault.message)
    }

    fn store(&self, module: &mut Module) -> bool {
        let (body, origins) = self.body.seal();
        let source = carry_source(self.cx.source, &origins, &|_| None);
        let function = Function { header: Hashed::new(self.cx.header.clone()), body: Some(body), source };
        module.functions.insert(self.cx.header.name().clone(), function);
        true
    }
}
