//! What comes before assembling: comments go, and repetitions, conditionals and macros are expanded.

use std::borrow::Cow;
use std::collections::HashMap;

use swell_isa::{evaluate, split_name, split_operands};

use super::AssemblyError;

/// How many lines expansion may add to a text, and how deep it may nest.
const MAX_LINES: usize = 1 << 20;
const MAX_DEPTH: usize = 100;

const REPETITIONS: [&str; 3] = [".rept", ".irp", ".irpc"];

type Test = fn(i64) -> bool;

const CONDITIONS: [(&str, Test); 8] = [
    (".if", |value| value != 0),
    (".elseif", |value| value != 0),
    (".ifne", |value| value != 0),
    (".ifeq", |value| value == 0),
    (".ifgt", |value| value > 0),
    (".ifge", |value| value >= 0),
    (".iflt", |value| value < 0),
    (".ifle", |value| value <= 0),
];

#[derive(Clone)]
pub(super) struct Line<'a> {
    /// In the text as it was given, from 1.
    pub number: usize,
    pub text: Cow<'a, str>,
}

pub(super) fn expand(text: &str) -> Result<Vec<Line<'_>>, AssemblyError> {
    let lines = without_comments(text.trim_start_matches('\u{feff}'))?;
    let mut expander = Expander {
        steps_left: MAX_LINES + 2 * lines.len(),
        out: Vec::with_capacity(lines.len()),
        constants: HashMap::new(),
        macros: HashMap::new(),
        invocations: 0,
        is_metadata: false,
        line: 0,
    };
    expander.run(&lines, 0).map_err(|message| AssemblyError { line: expander.line, message })?;
    Ok(expander.out)
}

/// The metadata's lines are YAML, and stay as they are.
fn without_comments(text: &str) -> Result<Vec<Line<'_>>, AssemblyError> {
    let (mut lines, mut open_since, mut is_metadata) = (Vec::new(), None, false);
    for (mut rest, number) in text.lines().zip(1..) {
        is_metadata &= !rest.trim_start().starts_with(".end_amdgpu_metadata");
        if is_metadata {
            lines.push(Line { number, text: rest.into() });
            continue;
        }
        let mut kept = Cow::Borrowed("");
        while !rest.is_empty() {
            if open_since.is_some() {
                let Some((_, after)) = rest.split_once("*/") else { break };
                (rest, open_since) = (after, None);
            }
            let (code, comment) = rest.split_at(comment_start(rest));
            kept =
                if kept.is_empty() { code.trim().into() } else { format!("{kept} {}", code.trim()).into() };
            let Some(inside) = comment.strip_prefix("/*") else { break };
            (rest, open_since) = (inside, Some(number));
        }
        is_metadata = kept.starts_with(".amdgpu_metadata");
        if !kept.is_empty() && !kept.starts_with('#') {
            lines.push(Line { number, text: kept });
        }
    }
    open_since.map_or(Ok(lines), |line| Err(AssemblyError { line, message: "a `/*` is not closed".into() }))
}

fn comment_start(line: &str) -> usize {
    let (bytes, mut quoted, mut escaped) = (line.as_bytes(), false, false);
    for (at, &byte) in bytes.iter().enumerate() {
        quoted ^= byte == b'"' && !escaped;
        escaped = byte == b'\\' && !escaped;
        if !quoted && (byte == b';' || byte == b'/' && matches!(bytes.get(at + 1), Some(b'/' | b'*'))) {
            return at;
        }
    }
    line.len()
}

#[derive(Clone)]
struct Macro<'a> {
    /// Each with its default.
    parameters: Vec<(String, String)>,
    body: Vec<Line<'a>>,
}

struct Expander<'a> {
    out: Vec<Line<'a>>,
    /// The assignments so far whose values are plain numbers.
    constants: HashMap<String, i64>,
    macros: HashMap<String, Macro<'a>>,
    invocations: usize,
    is_metadata: bool,
    steps_left: usize,
    line: usize,
}

/// A line's first word and the rest.
fn head(line: &str) -> (&str, &str) {
    split_name(line).map_or(("", line), |(word, rest)| (word, rest.trim()))
}

impl<'a> Expander<'a> {
    fn run(&mut self, mut lines: &[Line<'a>], depth: usize) -> Result<(), String> {
        if depth > MAX_DEPTH {
            return Err(format!("repetitions, conditionals and macros nest more than {MAX_DEPTH} deep"));
        }
        while let Some((line, following)) = lines.split_first() {
            (self.line, lines) = (line.number, following);
            self.step()?;
            if self.is_metadata || line.text.starts_with(".amdgpu_metadata") {
                self.is_metadata = !line.text.starts_with(".end_amdgpu_metadata");
                self.out.push(line.clone());
                continue;
            }
            let (mut word, mut rest) = head(&line.text);
            let mut text = &*line.text;
            while let Some(after) = rest.strip_prefix(':').map(str::trim).filter(|after| !after.is_empty()) {
                self.out.push(Line {
                    number: line.number,
                    text: text[..text.len() - after.len()].to_string().into(),
                });
                (text, (word, rest)) = (after, head(after));
            }
            match word {
                _ if REPETITIONS.contains(&word) => {
                    let body = take_block(&mut lines, |word| REPETITIONS.contains(&word), ".endr")?;
                    self.repeat(word, rest, body, depth)?;
                }
                _ if word.starts_with(".if") => {
                    let body = take_block(&mut lines, |word| word.starts_with(".if"), ".endif")?;
                    let chosen = self.choose(word, rest, body)?;
                    self.run(chosen, depth + 1)?;
                }
                ".macro" => self.define(rest, take_block(&mut lines, |word| word == ".macro", ".endm")?)?,
                ".purgem" => _ = self.macros.remove(rest),
                _ if !rest.starts_with([':', '=']) && self.macros.contains_key(word) => {
                    self.invoke(word, rest, depth)?
                }
                _ => {
                    self.note_assignment(word, rest);
                    let is_whole = text.len() == line.text.len();
                    self.out.push(if is_whole {
                        line.clone()
                    } else {
                        Line { text: text.to_string().into(), ..*line }
                    });
                }
            }
        }
        Ok(())
    }

    fn step(&mut self) -> Result<(), String> {
        self.steps_left = self
            .steps_left
            .checked_sub(1)
            .ok_or_else(|| format!("this expands to over {MAX_LINES} lines"))?;
        Ok(())
    }

    fn number(&self, expression: &str) -> Result<i64, String> {
        let mut scope = |name: &str, _: Option<&[i64]>| {
            self.constants
                .get(name)
                .map(|&value| value.into())
                .ok_or_else(|| format!("`{name}` is not a constant"))
        };
        evaluate(expression, &mut scope)?.number()
    }

    fn note_assignment(&mut self, word: &str, rest: &str) {
        let assignment = match word {
            ".set" | ".equ" => rest.split_once(','),
            _ => rest.strip_prefix('=').map(|value| (word, value)),
        };
        if let Some((name, expression)) = assignment {
            match self.number(expression) {
                Ok(value) => self.constants.insert(name.trim().into(), value),
                Err(_) => self.constants.remove(name.trim()),
            };
        }
    }

    fn repeat(&mut self, directive: &str, rest: &str, body: &[Line<'a>], depth: usize) -> Result<(), String> {
        if directive == ".rept" {
            for _ in 0..self.number(rest)? {
                self.step()?;
                self.run(body, depth + 1)?;
            }
            return Ok(());
        }
        let (name, values) = head(rest);
        let values = values.trim_start_matches(',').trim();
        let values: Vec<String> = match directive {
            ".irpc" => values.chars().map(String::from).collect(),
            _ => split_operands(values).into_iter().map(String::from).collect(),
        };
        for value in values {
            self.run_with(body, &[(name.into(), value)], depth)?;
        }
        Ok(())
    }

    /// The lines of the first branch of a conditional that holds.
    fn choose<'b>(
        &self,
        directive: &str,
        rest: &str,
        body: &'b [Line<'a>],
    ) -> Result<&'b [Line<'a>], String> {
        let mut start = self.holds(directive, rest)?.then_some(0);
        let mut nesting = 0;
        for (index, line) in body.iter().enumerate() {
            match (head(&line.text), start) {
                ((word, _), _) if word.starts_with(".if") => nesting += 1,
                ((".endif", _), _) => nesting -= 1,
                ((".else" | ".elseif", _), Some(start)) if nesting == 0 => return Ok(&body[start..index]),
                ((word @ (".else" | ".elseif"), rest), None) if nesting == 0 => {
                    start = (word == ".else" || self.holds(word, rest)?).then_some(index + 1);
                }
                _ => {}
            }
        }
        Ok(&body[start.unwrap_or(body.len())..])
    }

    fn holds(&self, directive: &str, rest: &str) -> Result<bool, String> {
        if let Some((_, test)) = CONDITIONS.iter().find(|row| row.0 == directive) {
            return Ok(test(self.number(rest)?));
        }
        let are_equal = rest.split_once(',').is_some_and(|(left, right)| left.trim() == right.trim());
        match directive {
            ".ifdef" | ".ifndef" => Ok(self.constants.contains_key(rest) == (directive == ".ifdef")),
            ".ifb" | ".ifnb" => Ok(rest.is_empty() == (directive == ".ifb")),
            ".ifc" | ".ifnc" => Ok(are_equal == (directive == ".ifc")),
            _ => Err(format!("the directive `{directive:.40}` is not supported")),
        }
    }

    fn define(&mut self, signature: &str, body: &[Line<'a>]) -> Result<(), String> {
        let (name, rest) = split_name(signature).ok_or("`.macro` needs a name")?;
        let mut parameters = Vec::new();
        for parameter in split_operands(rest) {
            let (name, default) = parameter.split_once('=').unwrap_or((parameter, ""));
            parameters.push((name.trim_end_matches(":req").to_string(), default.to_string()));
        }
        self.macros.insert(name.into(), Macro { parameters, body: body.to_vec() });
        Ok(())
    }

    fn invoke(&mut self, name: &str, arguments: &str, depth: usize) -> Result<(), String> {
        let Macro { mut parameters, body } = self.macros[name].clone();
        for (position, argument) in split_operands(arguments).into_iter().enumerate() {
            let by_name = argument.split_once('=').and_then(|(key, value)| {
                Some((parameters.iter().position(|parameter| parameter.0 == key)?, value))
            });
            let (index, value) = by_name.unwrap_or((position, argument));
            parameters.get_mut(index).ok_or_else(|| format!("`{name}` has too many arguments"))?.1 =
                value.into();
        }
        self.run_with(&body, &parameters, depth)
    }

    /// Expands `body` with each `\name` replaced. `\()` ends a name, and `\@` counts the expansions.
    fn run_with(
        &mut self,
        body: &[Line<'a>],
        values: &[(String, String)],
        depth: usize,
    ) -> Result<(), String> {
        let mut lines = Vec::with_capacity(body.len());
        for line in body {
            let mut pieces = line.text.split('\\');
            let mut text = pieces.next().unwrap_or_default().to_string();
            for piece in pieces {
                let end =
                    piece.find(|char: char| !char.is_alphanumeric() && char != '_').unwrap_or(piece.len());
                text += &match values.iter().find(|value| value.0 == piece[..end]) {
                    Some((_, value)) => format!("{value}{}", &piece[end..]),
                    None if piece.starts_with("()") => piece[2..].to_string(),
                    None if piece.starts_with('@') => format!("{}{}", self.invocations, &piece[1..]),
                    None => format!("\\{piece}"),
                };
            }
            self.steps_left = self.steps_left.saturating_sub(text.len() / 64);
            self.step()?;
            lines.push(Line { number: line.number, text: text.into() });
        }
        self.invocations += 1;
        self.run(&lines, depth + 1)
    }
}

/// Takes the lines up to the `end` that matches a block which has just been opened.
fn take_block<'b, 'a>(
    lines: &mut &'b [Line<'a>],
    opens: fn(&str) -> bool,
    end: &str,
) -> Result<&'b [Line<'a>], String> {
    let mut nesting = 1;
    for (index, line) in lines.iter().enumerate() {
        let word = head(&line.text).0;
        nesting += i32::from(opens(word)) - i32::from(word == end);
        if nesting == 0 {
            let body = &lines[..index];
            *lines = &lines[index + 1..];
            return Ok(body);
        }
    }
    Err(format!("this has no `{end}`"))
}
