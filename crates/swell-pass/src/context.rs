//! What a function pass is given beside its body.

use std::cell::RefCell;
use std::fmt::Display;
use std::str::FromStr;

use swell_analysis::Analyses;
use swell_ir::{Body, Diagnostic, Function, Header, Inst, Name, Origin, Place, SourceMap, Symbols, Variable};
use swell_isa::Target;

/// A pass's result must depend on its body and on this alone.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub header: &'a Header,
    /// Knows the symbols that the body mentions, and those in the initializers of such variables.
    pub symbols: &'a dyn Symbols,
    pub target: Target,
    pub analyses: &'a Analyses<'a>,
    pub level: Level,
    /// What stands in `<>` after the pass's name.
    pub params: &'a Params,
    /// The names of values, by their origin. They are for printing only.
    pub source: Option<&'a SourceMap>,
    /// The running pass's name.
    pub pass: &'static str,
    pub output: &'a Output,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Level {
    O0,
    O1,
    O2,
    #[default]
    O3,
    Os,
    Oz,
}

impl Level {
    pub const ALL: [Level; 6] = [Level::O0, Level::O1, Level::O2, Level::O3, Level::Os, Level::Oz];

    /// From `O0` to `Oz`.
    pub fn from_name(name: &str) -> Option<Level> {
        Level::ALL.into_iter().find(|level| format!("{level:?}") == name)
    }

    pub fn favors_size(self) -> bool {
        matches!(self, Level::Os | Level::Oz)
    }
}

/// A pass's parameters, as in `simplifycfg<no-keep-loops;bonus-inst-threshold=2>`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Params(pub String);

impl Params {
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.0.split(';').filter(|param| !param.is_empty())
    }

    pub fn has(&self, name: &str) -> bool {
        self.flag(name, false)
    }

    /// True after `name`, false after `no-name`.
    pub fn flag(&self, name: &str, default: bool) -> bool {
        let value = |param: &str| match param.strip_suffix(name)? {
            "" => Some(true),
            "no-" => Some(false),
            _ => None,
        };
        self.iter().rev().find_map(value).unwrap_or(default)
    }

    /// The value after `name=`.
    pub fn value<T: FromStr>(&self, name: &str) -> Option<T> {
        self.iter().rev().find_map(|param| param.strip_prefix(name)?.strip_prefix('=')?.parse().ok())
    }
}

/// Gathers what passes produce beside bodies.
#[derive(Debug, Default)]
pub struct Output {
    pub wants_remarks: bool,
    pub messages: RefCell<Vec<Message>>,
    pub functions: RefCell<Vec<Header>>,
    pub variables: RefCell<Vec<Variable>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Message {
    Error(Diagnostic),
    Warning(Diagnostic),
    Remark(Remark, &'static str, Diagnostic),
    Printed(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Remark {
    Passed,
    Missed,
    Analysis,
}

impl Message {
    pub fn is_error(&self) -> bool {
        matches!(self, Message::Error(_))
    }

    /// Gives a message its place in the text, if it is about an instruction of one of these functions
    /// and that has a source map.
    pub fn located(self, functions: &[Function]) -> Message {
        let locate = |diagnostic: Diagnostic| {
            let Place::Inst(name, _) = &diagnostic.place else { return diagnostic };
            match functions.iter().find(|it| it.header.name() == name).and_then(|it| it.source.as_ref()) {
                Some(source) => source.locate(diagnostic),
                None => diagnostic,
            }
        };
        match self {
            Message::Error(diagnostic) => Message::Error(locate(diagnostic)),
            Message::Warning(diagnostic) => Message::Warning(locate(diagnostic)),
            other => other,
        }
    }
}

impl Output {
    pub fn push(&self, message: Message) {
        self.messages.borrow_mut().push(message);
    }

    pub fn has_error(&self) -> bool {
        self.messages.borrow().iter().any(Message::is_error)
    }

    pub fn remark(&self, kind: Remark, pass: &'static str, symbol: &Name, message: impl Display) {
        if self.wants_remarks {
            let place = Place::Symbol(symbol.clone());
            self.push(Message::Remark(kind, pass, Diagnostic::new(place, message.to_string())));
        }
    }
}

impl Context<'_> {
    /// Fails the compilation. No further pass sees this body, so it may be left in any state.
    pub fn refuse(&self, diagnostic: Diagnostic) {
        self.output.push(Message::Error(diagnostic));
    }

    /// Fails the compilation, pointing at an instruction.
    pub fn refuse_inst(&self, body: &Body, inst: Inst, message: impl Into<String>) {
        self.refuse(Diagnostic::new(Place::Inst(self.header.name().clone(), body.origin(inst)), message));
    }

    pub fn warn(&self, message: impl Into<String>) {
        let place = Place::Symbol(self.header.name().clone());
        self.output.push(Message::Warning(Diagnostic::new(place, message)));
    }

    /// For `-pass-remarks`. The message is formatted only on demand, so pass `format_args!`.
    pub fn remark(&self, kind: Remark, message: impl Display) {
        self.output.remark(kind, self.pass, self.header.name(), message);
    }

    /// A remark about one instruction.
    pub fn remark_at(&self, kind: Remark, origin: Origin, message: impl Display) {
        if self.output.wants_remarks {
            let place = Place::Inst(self.header.name().clone(), origin);
            self.output.push(Message::Remark(kind, self.pass, Diagnostic::new(place, message.to_string())));
        }
    }

    /// The output of a `print<>` pass. No newline is added.
    pub fn print(&self, text: impl Display) {
        self.output.push(Message::Printed(text.to_string()));
    }

    /// Declares a function when the stage ends, unless the module has a symbol of that name.
    pub fn declare(&self, header: Header) {
        self.output.functions.borrow_mut().push(header);
    }

    /// Adds a variable when the stage ends, unless the module has a symbol of that name. So the name
    /// should follow from the content.
    pub fn define(&self, variable: Variable) {
        self.output.variables.borrow_mut().push(variable);
    }
}
