//! Finds the operands in the text of an inline assembly statement.

use swell_isa::Reg;

use crate::mir::Piece;

/// What `$N` stands for.
#[derive(Clone, Copy)]
pub enum Binding {
    /// An operand of the machine instruction.
    Operand(usize),
    /// A register that is never allocated.
    Fixed(Reg, u8),
    Constant(i64),
}

/// What `${:NAME}` stands for. Each statement is assembled on its own, so any number makes its labels unique.
const SPECIAL: [(&str, &str); 3] = [("uid", "0"), ("comment", ";"), ("private", ".L")];

/// `$$`, `$(`, `$|` and `$)` spell the characters that templates reserve.
const ESCAPES: [(char, &str); 4] = [('$', "$"), ('(', "{"), ('|', "|"), (')', "}")];

pub fn pieces(mut text: &str, bindings: &[Binding]) -> Result<Vec<Piece>, String> {
    let (mut pieces, mut literal) = (Vec::new(), String::new());
    while let Some((before, rest)) = text.split_once('$') {
        literal += before;
        if let Some((_, escaped)) = ESCAPES.iter().find(|escape| rest.starts_with(escape.0)) {
            literal += escaped;
            text = &rest[1..];
            continue;
        }
        let (reference, after) = match rest.strip_prefix('{') {
            Some(braced) => braced.split_once('}').ok_or("a `${` is not closed")?,
            None => rest.split_at(rest.find(|char: char| !char.is_ascii_digit()).unwrap_or(rest.len())),
        };
        text = after;
        let (number, modifier) = reference.split_once(':').unwrap_or((reference, ""));
        if let Some((_, special)) = SPECIAL.iter().find(|special| number.is_empty() && special.0 == modifier)
        {
            literal += special;
            continue;
        }
        let binding = number.parse::<usize>().ok().and_then(|number| bindings.get(number));
        match (*binding.ok_or_else(|| format!("`${reference}` is not an operand"))?, modifier) {
            (Binding::Operand(index), "" | "r") => {
                pieces.extend([Piece::Text(std::mem::take(&mut literal)), Piece::Operand(index)]);
            }
            (Binding::Fixed(first, dwords), "" | "r") => _ = first.write_tuple(dwords, &mut literal),
            (Binding::Constant(value), "" | "r" | "c") => literal += &value.to_string(),
            (Binding::Constant(value), "n") => literal += &value.wrapping_neg().to_string(),
            _ => return Err(format!("the modifier `{modifier}` does not apply to `${number}`")),
        }
    }
    pieces.push(Piece::Text(literal + text));
    Ok(pieces)
}
