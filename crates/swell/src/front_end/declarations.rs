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
    let mut definitions = Vec::new();
    for token in texts.iter().flat_map(|text| tokens(text)) {
        if let Token::Directive(directive) = token
            && directive.name == b"define"
        {
            definitions.extend(words(directive.rest).next().map(|name| (name, directive.rest)));
        }
    }
    // A macro can declare anything, unless all that it does is to instantiate.
    let names: HashSet<&[u8]> = definitions.iter().map(|definition| definition.0).collect();
    let mut macros = HashSet::new();
    loop {
        let is_harmless = |name: &[u8]| names.contains(name) && !macros.contains(name);
        let suspects =
            definitions.iter().filter(|it| is_harmless(it.0) && !only_instantiates(it.1, &is_harmless));
        let suspects = Vec::from_iter(suspects.map(|definition| definition.0));
        if suspects.is_empty() {
            break;
        }
        macros.extend(suspects);
    }
    texts.iter().any(|text| may_declare(text, &|name| is_known(name) || macros.contains(name)))
}

/// Whether a macro with parameters stands for explicit instantiations, or for uses of such macros.
fn only_instantiates(definition: &[u8], is_such: &dyn Fn(&[u8]) -> bool) -> bool {
    use Token::{Sign, Word};
    let tokens = Vec::from_iter(tokens(definition).filter(|token| !matches!(token, Sign(b'\\'))));
    let Some(mut rest) = tokens.get(1..).and_then(after_parentheses) else { return false };
    loop {
        rest = match rest {
            [] => return true,
            [Word(b"extern") | Sign(b';'), rest @ ..] => rest,
            [Word(b"template"), Word(_), rest @ ..] => {
                let end = rest.iter().position(|it| matches!(it, Sign(b';' | b'{') | Token::Directive(_)));
                &rest[end.unwrap_or(rest.len())..]
            }
            [Word(name), rest @ ..]
                if is_such(name)
                    && let Some(rest) = after_parentheses(rest) =>
            {
                rest
            }
            _ => return false,
        };
    }
}

/// What follows a list in parentheses.
fn after_parentheses<'a, 't>(tokens: &'a [Token<'t>]) -> Option<&'a [Token<'t>]> {
    let mut depth = 0;
    for (index, token) in tokens.iter().enumerate() {
        match token {
            Token::Sign(b'(') => depth += 1,
            Token::Sign(b')') if depth == 1 => return Some(&tokens[index + 1..]),
            _ if depth == 0 || matches!(token, Token::Sign(b';')) => return None,
            Token::Sign(b')') => depth -= 1,
            _ => {}
        }
    }
    None
}

fn may_declare(text: &[u8], is_known: &dyn Fn(&[u8]) -> bool) -> bool {
    // The brackets that are open, but for those of namespaces, and the declaration so far outside them.
    let (mut depth, mut namespaces, mut declaration) = (0_usize, 0_usize, Vec::new());
    // For each open `#if`: the depth at its start, and at the end of its first side.
    let mut conditions: Vec<(_, Option<_>)> = Vec::new();
    for token in tokens(text) {
        use Token::{Literal, Sign, Word};
        if let Token::Directive(directive) = token {
            let open = depth;
            // All sides must leave the same brackets open. One that is left out opens none.
            let sides_differ = match directive.name {
                b"if" | b"ifdef" | b"ifndef" => {
                    conditions.push((open, None));
                    false
                }
                b"else" | b"elif" | b"elifdef" | b"elifndef"
                    if let Some((start, end)) = conditions.last_mut() =>
                {
                    depth = *start;
                    *end.get_or_insert(open) != open
                }
                b"endif" => conditions.pop().is_some_and(|(start, end)| end.unwrap_or(start) != open),
                _ => false,
            };
            if sides_differ {
                return true;
            }
            continue;
        }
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
            ([Word(b"typedef"), ..], Sign(b'(')) => false,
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
            Sign(b'{') if opens_namespace => namespaces += 1,
            Sign(b'(' | b'{') => depth = 1,
            Sign(b'}') if namespaces > 0 => namespaces -= 1,
            // A macro has opened it.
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
            extern \"C\" { struct New : Known { void swap(New); }; }
            typedef Known (*Callback)(int);
            #if A
            void f() {
            #else
            void g() {
            #endif
            }"
        ));
    }

    #[test]
    fn macros_that_only_instantiate_change_nothing() {
        assert!(!check(
            "#define ONE(T, n) \\\n template void swap<T, n>(T &, T &)
            #define BOTH(T) extern ONE(T, 1); ONE(T, 2);
            BOTH(int)"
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
            "#define MINE(x) template void f<x>(); void swap(x, x);\n#define OUTER(x) MINE(x)\nOUTER(A)",
            "#define MINE(x) template <> void swap(x, x);\nMINE(A)",
            "#if A\nvoid f() {\n#else\nvoid swap() {\n#endif\n}",
            "#if A\nvoid f() {\n#else\n#endif\nvoid swap(A, A);\n#if A\n}\n#endif",
        ] {
            assert!(check(text), "{text}");
        }
    }
}
