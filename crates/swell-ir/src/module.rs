//! Modules: functions, variables and aliases by name. Every part is shared, so copies are cheap.

use std::sync::Arc;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use serde::{Deserialize, Serialize};

use crate::{
    Align, Attachments, Attr, AttrList, Attrs, CallConv, Constant, Hashed, Metadata, Name, Revision,
    SourceMap, Type,
};

pub type NameMap<T> = IndexMap<Name, T, FxBuildHasher>;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Module {
    pub source_filename: Option<Name>,
    pub triple: Option<Name>,
    pub data_layout: Option<Name>,
    pub functions: NameMap<Function>,
    pub variables: NameMap<Hashed<Variable>>,
    pub aliases: NameMap<Hashed<Alias>>,
    /// Such as `llvm.module.flags`.
    pub named_metadata: NameMap<Vec<Metadata>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Function {
    pub header: Hashed<Header>,
    /// `None` for a declaration.
    pub body: Option<Revision>,
    pub source: Option<Arc<SourceMap>>,
}

/// All of a function but its body.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Header {
    pub symbol: Symbol,
    pub ret: Type,
    pub params: Vec<Type>,
    pub variadic: bool,
    pub conv: CallConv,
    pub attrs: AttrList,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Variable {
    pub symbol: Symbol,
    pub ty: Type,
    /// `None` for a declaration.
    pub initializer: Option<Constant>,
    pub constant: bool,
    pub externally_initialized: bool,
    pub attrs: Attrs,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Alias {
    pub symbol: Symbol,
    pub ty: Type,
    pub target: Constant,
}

/// What functions, variables and aliases have in common.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Symbol {
    pub name: Name,
    pub linkage: Linkage,
    pub visibility: Visibility,
    pub unnamed_addr: UnnamedAddr,
    pub dso_local: bool,
    pub space: u32,
    pub align: Option<Align>,
    pub section: Option<Name>,
    pub comdat: Option<Name>,
    pub metadata: Attachments,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Linkage {
    #[default]
    External,
    AvailableExternally,
    LinkOnce,
    LinkOnceOdr,
    Weak,
    WeakOdr,
    Appending,
    Internal,
    Private,
    ExternWeak,
    Common,
}

impl Linkage {
    pub fn is_local(self) -> bool {
        matches!(self, Linkage::Internal | Linkage::Private)
    }

    /// Whether an unused definition may be dropped.
    pub fn is_discardable(self) -> bool {
        self.is_local()
            || matches!(self, Linkage::AvailableExternally | Linkage::LinkOnce | Linkage::LinkOnceOdr)
    }

    /// Whether linking may put a definition with another meaning in this one's place.
    pub fn is_interposable(self) -> bool {
        matches!(self, Linkage::LinkOnce | Linkage::Weak | Linkage::ExternWeak | Linkage::Common)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Visibility {
    #[default]
    Default,
    Hidden,
    Protected,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum UnnamedAddr {
    #[default]
    None,
    Local,
    Global,
}

impl Header {
    pub fn name(&self) -> &Name {
        &self.symbol.name
    }

    pub fn is_kernel(&self) -> bool {
        self.conv == CallConv::KERNEL
    }

    pub fn has(&self, flag: Attr) -> bool {
        self.attrs.function.has(flag)
    }

    #[inline]
    pub fn settings(&self) -> &crate::Settings {
        self.attrs.function.settings()
    }
}

impl Variable {
    pub fn align(&self) -> Align {
        self.symbol.align.unwrap_or_else(|| self.ty.align())
    }

    /// The content, if it is known and nothing can ever change it.
    pub fn fixed_value(&self) -> Option<&Constant> {
        let fixed = self.constant && !self.externally_initialized && !self.symbol.linkage.is_interposable();
        self.initializer.as_ref().filter(|_| fixed)
    }
}

/// What a function's passes may learn of the rest of the module. The driver records each question,
/// and asks a function's queries again only when an answer changes.
pub trait Symbols {
    fn function(&self, name: &Name) -> Option<&Header>;
    fn variable(&self, name: &Name) -> Option<&Variable>;
}

impl Symbols for Module {
    fn function(&self, name: &Name) -> Option<&Header> {
        self.functions.get(name).map(|function| &*function.header)
    }

    fn variable(&self, name: &Name) -> Option<&Variable> {
        self.variables.get(name).map(|variable| &**variable)
    }
}
