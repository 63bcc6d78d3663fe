//! Attributes of functions, parameters, results and calls.

use std::hash::{Hash, Hasher};
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use crate::{Align, Hashed, MemoryEffects, Name, Settings, Switch, Type};

macro_rules! attribute_flags {
    ($($flag:ident $text:literal)*) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum Bit { $($flag),* }

        bitflags::bitflags! {
            /// The attributes that are just a keyword, or that passes treat as one.
            #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
            pub struct Attr: u64 { $(const $flag = 1 << Bit::$flag as u32;)* }
        }

        impl Attr {
            /// Each flag's spelling, in the order in which they are printed.
            pub const KEYWORDS: &[(Attr, &str)] = &[$((Attr::$flag, $text)),*];
        }
    };
}

attribute_flags! {
    ALWAYS_INLINE "alwaysinline" COLD "cold" CONVERGENT "convergent" HOT "hot" IMMARG "immarg"
    INREG "inreg" INLINE_HINT "inlinehint" MIN_SIZE "minsize" MUST_PROGRESS "mustprogress"
    NO_ALIAS "noalias" NO_BUILTIN "nobuiltin" NO_CALLBACK "nocallback" NO_DUPLICATE "noduplicate"
    NO_FREE "nofree" NO_INLINE "noinline" NO_MERGE "nomerge" NO_RECURSE "norecurse" NO_RETURN "noreturn"
    NO_SYNC "nosync" NO_UNDEF "noundef" NO_UNWIND "nounwind" NON_NULL "nonnull"
    NULL_POINTER_IS_VALID "null_pointer_is_valid" OPT_SIZE "optsize" OPT_NONE "optnone"
    READ_NONE "readnone" READ_ONLY "readonly" RETURNED "returned" SIGN_EXT "signext"
    SPECULATABLE "speculatable" STRICT_FP "strictfp" WILL_RETURN "willreturn" WRITE_ONLY "writeonly"
    ZERO_EXT "zeroext" NO_CAPTURE "captures(none)"
}

/// What a pointer parameter's type attribute says of the memory behind it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum PointeeKind {
    ByVal,
    ByRef,
    StructRet,
    ElementType,
}

/// An attribute that is carried as text.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TextAttr {
    /// `"key"="value"` if true; otherwise `key` or `key(value)`.
    pub quoted: bool,
    pub key: Name,
    pub value: Name,
}

/// Attributes that are carried as text, with what they mean.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(from = "Vec<TextAttr>", into = "Vec<TextAttr>")]
struct Texts {
    list: Vec<TextAttr>,
    settings: Settings,
}

impl From<Vec<TextAttr>> for Texts {
    fn from(list: Vec<TextAttr>) -> Texts {
        Texts { settings: Settings::parse(&list), list }
    }
}

impl From<Texts> for Vec<TextAttr> {
    fn from(texts: Texts) -> Vec<TextAttr> {
        texts.list
    }
}

impl Hash for Texts {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.list.hash(state);
    }
}

/// The attributes in one place: on a function, its result or one parameter.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Attrs {
    pub flags: Attr,
    pub align: Option<Align>,
    pub memory: MemoryEffects,
    pub dereferenceable: u64,
    pub pointee: Option<(PointeeKind, Type)>,
    /// The half-open, wrapping range of an integer.
    pub range: Option<Hashed<(Type, u128, u128)>>,
    texts: Option<Hashed<Texts>>,
}

static NO_ATTRS: Attrs = Attrs {
    flags: Attr::empty(),
    align: None,
    memory: MemoryEffects::ALL,
    dereferenceable: 0,
    pointee: None,
    range: None,
    texts: None,
};

impl Attrs {
    #[inline]
    pub fn has(&self, flag: Attr) -> bool {
        self.flags.contains(flag)
    }

    pub fn is_empty(&self) -> bool {
        *self == NO_ATTRS
    }

    /// Sorted, with the unquoted ones first.
    pub fn texts(&self) -> &[TextAttr] {
        self.texts.as_ref().map_or(&[], |texts| &texts.list)
    }

    #[inline]
    pub fn settings(&self) -> &Settings {
        static NO_SETTINGS: Settings = Settings::NONE;
        self.texts.as_ref().map_or(&NO_SETTINGS, |texts| &texts.settings)
    }

    pub fn set_texts(&mut self, mut texts: Vec<TextAttr>) {
        texts.sort();
        texts.dedup();
        self.texts = (!texts.is_empty()).then(|| Hashed::new(texts.into()));
    }

    /// How an attribute's value is spelled, for copying it. Its meaning is in [`Attrs::settings`].
    pub fn text(&self, key: &str) -> Option<&str> {
        self.texts().iter().find(|attr| attr.key.as_str() == key).map(|attr| attr.value.as_str())
    }

    /// Sets `"key"="value"`, or removes the key.
    pub fn set_text(&mut self, key: &str, value: Option<&str>) {
        let others = self.texts().iter().filter(|attr| attr.key.as_str() != key).cloned();
        let new = value.map(|value| TextAttr { quoted: true, key: key.into(), value: value.into() });
        self.set_texts(others.chain(new).collect());
    }

    /// Of the switches in `among`, turns on those in `on` and removes the others.
    pub fn set_switches(&mut self, among: Switch, on: Switch) {
        static SPELLED: LazyLock<Vec<(Switch, TextAttr)>> = LazyLock::new(|| {
            let attr =
                |key: &str, value: &str| TextAttr { quoted: true, key: key.into(), value: value.into() };
            Switch::SPELLINGS.iter().map(|&(switch, key, value)| (switch, attr(key, value))).collect()
        });
        let rows = |set: Switch| SPELLED.iter().filter(move |row| set.contains(row.0)).map(|row| &row.1);
        let others = self.texts().iter().filter(|attr| rows(among).all(|ours| ours.key != attr.key));
        self.set_texts(others.chain(rows(among & on)).cloned().collect());
    }

    pub fn set_switch(&mut self, switch: Switch, is_on: bool) {
        self.set_switches(switch, if is_on { switch } else { Switch::empty() });
    }
}

/// All attributes of a function or a call.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct AttrList {
    pub function: Attrs,
    pub ret: Attrs,
    /// May be shorter than the list of parameters.
    pub params: Vec<Attrs>,
}

impl AttrList {
    pub fn param(&self, index: usize) -> &Attrs {
        self.params.get(index).unwrap_or(&NO_ATTRS)
    }

    /// Leaves the list as short as it can be.
    pub fn set_param(&mut self, index: usize, attrs: Attrs) {
        if index < self.params.len() || !attrs.is_empty() {
            *self.param_mut(index) = attrs;
        }
    }

    pub fn param_mut(&mut self, index: usize) -> &mut Attrs {
        if self.params.len() <= index {
            self.params.resize(index + 1, Attrs::default());
        }
        &mut self.params[index]
    }
}

/// A calling convention, by LLVM's number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CallConv(pub u16);

impl CallConv {
    pub const C: CallConv = CallConv(0);
    pub const FAST: CallConv = CallConv(8);
    pub const COLD: CallConv = CallConv(9);
    pub const KERNEL: CallConv = CallConv(91);
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum TailKind {
    #[default]
    None,
    Tail,
    MustTail,
    NoTail,
}

/// What a call or an intrinsic says beyond its operands.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CallSite {
    pub conv: CallConv,
    pub tail: TailKind,
    /// For a variadic callee, the number of its fixed parameters.
    pub fixed_params: Option<u32>,
    /// The operand bundles of an `llvm.assume`: each one's tag, and how many of the operands after
    /// the condition it takes.
    pub bundles: Vec<(Name, u32)>,
    pub attrs: AttrList,
}
