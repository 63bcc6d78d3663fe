//! Gathers attributes, in any version's spelling.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use swell_ir::{Attr, Attrs, MemoryEffects, TextAttr};

/// Keywords that are carried as text, with or without an argument.
const CARRIED: &str = "allocalign allocptr builtin coro_elide_safe \
    coro_only_destroy_when_complete dead_on_unwind dereferenceable_or_null \
    disable_sanitizer_instrumentation fn_ret_thunk_extern hybrid_patchable jumptable naked nest \
    nocf_check nodivergencesource noext nofpclass noimplicitfloat nonlazybind noprofile noredzone \
    nosanitize_bounds nosanitize_coverage optdebug optforfuzzing presplitcoroutine returns_twice safestack \
    sanitize_address sanitize_alloc_token sanitize_hwaddress sanitize_memory sanitize_memtag \
    sanitize_numerical_stability sanitize_realtime sanitize_realtime_blocking sanitize_thread sanitize_type \
    shadowcallstack skipprofile speculative_load_hardening ssp sspreq sspstrong swiftasync swifterror \
    swiftself writable nocreateundeforpoison";

/// Keywords that their readers or [`AttrsBuilder::keyword`] treat specially.
const SPECIAL: &str = "align byref byval denormal_fpenv dereferenceable elementtype memory range sret captures nocapture \
    argmemonly inaccessiblememonly inaccessiblemem_or_argmemonly";

/// Keywords that mean nothing to swell.
const IGNORED: &str = "alignstack allockind allocsize dead_on_return flatten initializes nofreeobj noipa nooutline \
    uwtable vscale_range";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Keyword {
    Flag(Attr),
    Carried,
    Special,
    Ignored,
}

static KEYWORDS: LazyLock<FxHashMap<&[u8], Keyword>> = LazyLock::new(|| {
    let lists = [(CARRIED, Keyword::Carried), (SPECIAL, Keyword::Special), (IGNORED, Keyword::Ignored)];
    let words =
        lists.into_iter().flat_map(|(list, kind)| list.split_whitespace().map(move |word| (word, kind)));
    let flags = Attr::KEYWORDS.iter().map(|&(flag, word)| (word, Keyword::Flag(flag)));
    words.chain(flags).map(|(word, kind)| (word.as_bytes(), kind)).collect()
});

#[derive(Default)]
pub(crate) struct AttrsBuilder {
    pub(crate) attrs: Attrs,
    texts: Vec<TextAttr>,
}

impl AttrsBuilder {
    pub(crate) fn is_keyword(word: &[u8]) -> bool {
        KEYWORDS.contains_key(word)
    }

    /// Adds `word` or `word(argument)`. An unknown one is dropped.
    pub(crate) fn keyword(&mut self, word: &[u8], argument: &str) {
        match (word, KEYWORDS.get(word)) {
            (_, Some(&Keyword::Flag(flag))) => self.attrs.flags |= flag,
            (b"nocapture", _) => self.attrs.flags |= Attr::NO_CAPTURE,
            (b"captures", _) if argument == "none" => self.attrs.flags |= Attr::NO_CAPTURE,
            (b"argmemonly", _) => self.attrs.memory &= MemoryEffects::ARGS,
            (b"inaccessiblememonly", _) => self.attrs.memory &= MemoryEffects::HIDDEN,
            (b"inaccessiblemem_or_argmemonly", _) => {
                self.attrs.memory &= MemoryEffects::ARGS | MemoryEffects::HIDDEN
            }
            (b"denormal_fpenv", _) => self.denormal_modes(argument),
            (_, Some(Keyword::Carried)) => {
                let key = String::from_utf8_lossy(word).as_ref().into();
                self.texts.push(TextAttr { quoted: false, key, value: argument.into() });
            }
            _ => {}
        }
    }

    /// Adds `"key"="value"`.
    pub(crate) fn string(&mut self, key: &str, value: &str) {
        self.texts.retain(|attr| attr.key.as_str() != key);
        self.texts.push(TextAttr { quoted: true, key: key.into(), value: value.into() });
    }

    /// From `denormal_fpenv(OUT|IN, float: OUT|IN)`, which came after LLVM 22.
    fn denormal_modes(&mut self, argument: &str) {
        for part in argument.split(',').map(str::trim) {
            let (key, modes) = match part.split_once(':') {
                Some((_, modes)) => ("denormal-fp-math-f32", modes),
                None => ("denormal-fp-math", part),
            };
            let modes = modes
                .replace(' ', "")
                .replace("preservesign", "preserve-sign")
                .replace("positivezero", "positive-zero");
            let (output, input) = modes.split_once('|').unwrap_or((&modes, &modes));
            self.string(key, &format!("{output},{input}"));
        }
    }

    /// Adds a function's attribute group.
    pub(crate) fn merge(&mut self, group: &Attrs) {
        if self.attrs.is_empty() {
            self.attrs = group.clone();
            return;
        }
        self.attrs.flags |= group.flags;
        self.attrs.memory &= group.memory;
        self.attrs.align = self.attrs.align.or(group.align);
        self.texts.extend_from_slice(group.texts());
    }

    pub(crate) fn finish(mut self) -> Attrs {
        if !self.texts.is_empty() {
            self.texts.extend_from_slice(self.attrs.texts());
            self.attrs.set_texts(self.texts);
        }
        self.attrs
    }

    /// On a function, `readonly` and its kin are older spellings of `memory(...)`.
    pub(crate) fn finish_function(self) -> Attrs {
        let mut attrs = self.finish();
        let old = [
            (Attr::READ_NONE, MemoryEffects::empty()),
            (Attr::READ_ONLY, MemoryEffects::READ),
            (Attr::WRITE_ONLY, MemoryEffects::WRITE),
        ];
        for (flag, effects) in old {
            if attrs.has(flag) {
                attrs.flags -= flag;
                attrs.memory &= effects;
            }
        }
        attrs
    }
}
