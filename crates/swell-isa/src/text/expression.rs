//! Constant expressions of assembly text, with the GNU assembler's precedences.

const MAX_DEPTH: u32 = 200;

/// A number, or a symbol's address plus one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Value {
    pub anchor: Option<Anchor>,
    pub offset: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Anchor {
    pub symbol: usize,
    /// The symbol's section and offset, if they are known.
    pub place: Option<(usize, u64)>,
}

impl From<i64> for Value {
    fn from(offset: i64) -> Value {
        Value { anchor: None, offset }
    }
}

impl Value {
    pub fn number(self) -> Result<i64, String> {
        self.anchor.map_or(Ok(self.offset), |_| Err("expected a constant, not an address".into()))
    }
}

/// Gives the value of a name, or with arguments, of a call.
pub type Scope<'a> = &'a mut dyn FnMut(&str, Option<&[i64]>) -> Result<Value, String>;

pub fn evaluate(text: &str, scope: Scope) -> Result<Value, String> {
    let mut parser = Parser { rest: text, scope, depth: 0 };
    let value = parser.binary(0)?;
    match parser.rest.trim() {
        "" => Ok(value),
        rest => Err(format!("unexpected `{rest:.20}` in an expression")),
    }
}

type Operator = (&'static str, u8, fn(i64, i64) -> Option<i64>);

/// Longer spellings come before their prefixes. A true comparison is -1.
const OPERATORS: [Operator; 18] = [
    ("<<", 5, |a, b| a.checked_shl(b.try_into().ok()?)),
    (">>", 5, |a, b| Some((a as u64).checked_shr(b.try_into().ok()?)? as i64)),
    ("||", 0, |a, b| Some((a != 0 || b != 0).into())),
    ("&&", 1, |a, b| Some((a != 0 && b != 0).into())),
    ("==", 2, |a, b| Some(-i64::from(a == b))),
    ("!=", 2, |a, b| Some(-i64::from(a != b))),
    ("<=", 2, |a, b| Some(-i64::from(a <= b))),
    (">=", 2, |a, b| Some(-i64::from(a >= b))),
    ("<", 2, |a, b| Some(-i64::from(a < b))),
    (">", 2, |a, b| Some(-i64::from(a > b))),
    ("+", 3, |a, b| Some(a.wrapping_add(b))),
    ("-", 3, |a, b| Some(a.wrapping_sub(b))),
    ("|", 4, |a, b| Some(a | b)),
    ("^", 4, |a, b| Some(a ^ b)),
    ("&", 4, |a, b| Some(a & b)),
    ("*", 5, |a, b| Some(a.wrapping_mul(b))),
    ("/", 5, i64::checked_div),
    ("%", 5, i64::checked_rem),
];

struct Parser<'a, 'b> {
    rest: &'a str,
    scope: Scope<'b>,
    depth: u32,
}

impl Parser<'_, '_> {
    fn eat(&mut self, token: &str) -> bool {
        self.rest.trim_start().strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn close(&mut self) -> Result<(), String> {
        if self.eat(")") { Ok(()) } else { Err("expected `)`".into()) }
    }

    fn binary(&mut self, least: u8) -> Result<Value, String> {
        let mut left = self.unary()?;
        while let Some(&(token, precedence, apply)) =
            OPERATORS.iter().find(|it| self.rest.trim_start().starts_with(it.0))
            && precedence >= least
        {
            self.eat(token);
            let right = self.binary(precedence + 1)?;
            let offset = apply(left.offset, right.offset).ok_or(format!("`{token}` has no result here"))?;
            let place = |anchor: Anchor| anchor.place;
            left = match (token, left.anchor, right.anchor) {
                (_, None, None) => offset.into(),
                ("+" | "-", anchor, None) | ("+", None, anchor) => Value { anchor, offset },
                ("-", Some(a), Some(b))
                    if let (Some(a), Some(b)) = (place(a), place(b))
                        && a.0 == b.0 =>
                {
                    offset.wrapping_add(a.1.wrapping_sub(b.1) as i64).into()
                }
                _ => return Err(format!("`{token}` cannot be applied to these addresses")),
            };
        }
        Ok(left)
    }

    fn unary(&mut self) -> Result<Value, String> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err("the expression is nested too deeply".into());
        }
        let value = match ["-", "~", "!", "+", "("].into_iter().find(|token| self.eat(token)) {
            Some("-") => self.unary()?.number()?.wrapping_neg().into(),
            Some("~") => (!self.unary()?.number()?).into(),
            Some("!") => i64::from(self.unary()?.number()? == 0).into(),
            Some("+") => self.unary()?,
            Some(_) => self.binary(0).and_then(|value| self.close().map(|()| value))?,
            None => self.atom()?,
        };
        self.depth -= 1;
        Ok(value)
    }

    fn atom(&mut self) -> Result<Value, String> {
        let text = self.rest.trim_start();
        let (word, rest) =
            split_name(text).ok_or_else(|| format!("expected a number or a name, not `{text:.20}`"))?;
        self.rest = rest;
        if let Some(number) = integer(word).filter(|_| !text.starts_with('"')) {
            return Ok(number.into());
        }
        if !self.eat("(") {
            return (self.scope)(word, None);
        }
        let mut arguments = vec![self.binary(0)?.number()?];
        while self.eat(",") {
            arguments.push(self.binary(0)?.number()?);
        }
        self.close()?;
        (self.scope)(word, Some(&arguments))
    }
}

/// Splits off the name, number or quoted name that `text` starts with.
pub fn split_name(text: &str) -> Option<(&str, &str)> {
    if let Some(quoted) = text.strip_prefix('"') {
        return quoted.split_once('"');
    }
    let end =
        text.find(|char: char| !char.is_ascii_alphanumeric() && !"_.$".contains(char)).unwrap_or(text.len());
    (end > 0).then(|| text.split_at(end))
}

fn integer(word: &str) -> Option<i64> {
    let (digits, radix) = match word.as_bytes() {
        [b'0', b'x' | b'X', ..] => (&word[2..], 16),
        [b'0', b'b' | b'B', ..] => (&word[2..], 2),
        [b'0', _, ..] => (word, 8),
        _ => (word, 10),
    };
    u64::from_str_radix(digits, radix).ok().map(|value| value as i64)
}
