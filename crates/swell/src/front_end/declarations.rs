//! Decides whether the templates that some headers use may be instantiated before the rest of the file is seen.
//!
//! clang instantiates them at the end of the file, which takes most of the time that is left with a precompiled
//! header. Doing it once, in the header, gives the same result unless the rest adds an overload or a specialization
//! for a name that the headers have, or completes one of their types. Doubt counts as such a declaration.

use std::collections::HashSet;

use super::tokens::{Token, tokens, words};

/// These come before parentheses without being declared or declaring anything.
#[rustfmt::skip]
const NOT_DECLARED: &[&[u8]] = &[
    b"__attribute__", b"__launch_bounds__", b"__align__", b"alignas", b"decltype", b"noexcept", b"requires", b"sizeof",
    b"static_assert", b"void",
];

/// Whether any of the later `texts` may declare, in a namespace, a name for which `is_known` holds.
pub fn may_redeclare(texts: &[&[u8]], is_known: &dyn Fn(&[u8]) -> bool) -> bool {
    let mut macros = HashSet::new();
    for token in texts.iter().flat_map(|text| tokens(text)) {
        if let Token::Directive(directive) = token
            && directive.name == b"define"
        {
            macros.extend(words(directive.rest).next());
        }
    }
    // A macro can declare anything.
    texts.iter().any(|text| may_declare(text, &|name| is_known(name) || macros.contains(name)))
}

fn may_declare(text: &[u8], is_known: &dyn Fn(&[u8]) -> bool) -> bool {
    // The brackets that are open, but for those of namespaces, and the declaration so far outside them.
    let (mut depth, mut namespaces, mut declaration) = (0_usize, 0_usize, Vec::new());
    for token in tokens(text) {
        use Token::{Literal, Sign, Word};
        if depth > 0 {
            match token {
                Sign(b'(' | b'{') => depth += 1,
                Sign(b')' | b'}') => depth -= 1,
                _ => {}
            }
            continue;
        }
        let is_suspect = match (&declaration[..], token) {
            (_, Word(b"operator")) => true,
            ([.., Word(name)], Sign(b'(')) => !NOT_DECLARED.contains(name) && is_known(name),
            (
                [.., Word(b"struct" | b"class" | b"union"), Word(name)],
                Sign(b'<' | b'{' | b':') | Word(b"final"),
            ) => is_known(name),
            // A specialization of a variable.
            ([Word(b"template"), .., Sign(b'>')], Sign(b'=')) => true,
            ([Word(b"using"), Word(b"namespace"), ..] | [Word(b"using"), _, Sign(b'='), ..], _) => false,
            ([Word(b"using"), ..], Sign(b';')) => true,
            _ => false,
        };
        if is_suspect {
            return true;
        }
        let opens_namespace = matches!(declaration[..], [.., Word(b"extern"), Literal])
            || declaration.iter().take(2).any(|token| matches!(token, Word(b"namespace")));
        match token {
            Token::Directive(_) => continue,
            Sign(b'{') if opens_namespace => namespaces += 1,
            Sign(b'(' | b'{') => depth = 1,
            Sign(b'}') if namespaces > 0 => namespaces -= 1,
            // Both sides of an `#if` have been counted.
            Sign(b')' | b'}') => return true,
            _ => {}
        }
        if matches!(token, Sign(b';' | b'{' | b'}')) { declaration.clear() } else { declaration.push(token) }
    }
    depth + namespaces > 0
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(text: &str) -> bool {
        may_redeclare(&[text.as_bytes()], &|name| matches!(name, b"swap" | b"Known" | b"DECLARE"))
    }

    #[test]
    fn uses_and_new_names_change_nothing() {
        assert!(!check(
            "using namespace std; using T = Known; // swap(
            template <int n = 1> static __launch_bounds__(64) void k(Known a) { swap(a, R\"x(})x\"); f('}'); }
            extern \"C\" { struct New : Known { void swap(New); }; }"
        ));
    }

    #[test]
    fn what_an_earlier_template_could_find_is_suspect() {
        for text in [
            "namespace a::b { void swap(A, A); }",
            "bool operator<(A, A);",
            "template <class T> struct Known<T *> {};",
            "template <class T> struct std::hash<T *> {}; struct Known { int x; };",
            "template <class T> constexpr bool is<T *> = true;",
            "using other::f;",
            "DECLARE(x)",
            "#define MINE(x) void swap(x, x);\nMINE(A)",
            "#if A\nvoid f() {\n#else\nvoid g() {\n#endif\n}",
        ] {
            assert!(check(text), "{text}");
        }
    }
}
