//! Reads the constraint string of an inline assembly statement.

use swell_isa::{Feature, Reg, Target};

use crate::mir::{Bank, Reach, RegSets};

pub struct Constraints {
    pub outputs: Vec<Place>,
    pub inputs: Vec<Input>,
    pub clobbers: RegSets,
    /// What the clobbers other than registers imply.
    pub reach: Reach,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    Any(Bank),
    /// The first register.
    Named(Reg),
}

#[derive(Clone, Copy)]
pub enum Input {
    /// The text gets the number if the operand is a constant and `takes_constant`.
    Own { place: Option<Place>, takes_constant: bool },
    /// It is in the registers of this output.
    Tied(usize),
}

/// The letters that stand for a constant.
const CONSTANTS: [char; 9] = ['i', 'n', 'I', 'J', 'A', 'B', 'C', 'D', 'X'];

const SPECIAL: [(&str, Reg, u8); 7] = [
    ("vcc", Reg::VCC, 2),
    ("vcc_lo", Reg::VCC, 1),
    ("vcc_hi", Reg::VCC_HI, 1),
    ("m0", Reg::M0, 1),
    ("exec", Reg::EXEC, 2),
    ("exec_lo", Reg::EXEC, 1),
    ("exec_hi", Reg::EXEC_HI, 1),
];

const FILES: [(&str, Bank); 6] = [
    ("vgpr", Bank::Vgpr),
    ("sgpr", Bank::Sgpr),
    ("agpr", Bank::Agpr),
    ("v", Bank::Vgpr),
    ("s", Bank::Sgpr),
    ("a", Bank::Agpr),
];

impl Constraints {
    pub fn parse(text: &str, target: &Target) -> Result<Constraints, String> {
        let mut all = Constraints {
            outputs: Vec::new(),
            inputs: Vec::new(),
            clobbers: RegSets::default(),
            reach: Reach::Registers,
        };
        for code in text.split(',').filter(|code| !code.is_empty()) {
            let unmet = || format!("the constraint `{code}` cannot be met on {}", target.name());
            // Of several alternatives, the first is taken. Every output is treated as `&`.
            let letters = code.split('|').next().unwrap_or(code).trim_start_matches(['=', '&', '%']);
            if let Some(name) = code.strip_prefix('~') {
                all.add_clobber(&name.trim_matches(['{', '}']).to_ascii_lowercase(), target);
            } else if letters.starts_with('*') {
                return Err(unmet());
            } else if code.starts_with('=') {
                all.outputs.push(place(letters, target).ok_or_else(unmet)?);
            } else if let Ok(output) = letters.parse::<usize>() {
                let is_taken =
                    all.inputs.iter().any(|input| matches!(*input, Input::Tied(it) if it == output));
                if output >= all.outputs.len() || is_taken {
                    return Err(unmet());
                }
                all.inputs.push(Input::Tied(output));
            } else {
                let takes_constant =
                    !letters.starts_with(['{']) && letters != "^VA" && letters.contains(CONSTANTS);
                let place = place(letters, target);
                if place.is_none() && !takes_constant {
                    return Err(unmet());
                }
                all.inputs.push(Input::Own { place, takes_constant });
            }
        }
        Ok(all)
    }

    /// Front ends add clobbers of other machines, such as `dirflag`, which mean nothing here.
    fn add_clobber(&mut self, name: &str, target: &Target) {
        match (name, register(name, target)) {
            ("memory", _) => self.reach = self.reach.max(Reach::Memory),
            ("mode", _) | (_, Some((Reg::M0 | Reg::EXEC | Reg::EXEC_HI, _))) => {
                self.reach = Reach::Everything
            }
            (_, Some((first, dwords))) => self.clobbers.insert(first, dwords),
            (_, None) => {}
        }
    }
}

fn place(letters: &str, target: &Target) -> Option<Place> {
    if let Some(name) = letters.strip_prefix('{') {
        return Some(Place::Named(register(&name.trim_end_matches('}').to_ascii_lowercase(), target)?.0));
    }
    let bank = if letters.contains('v') || letters == "^VA" {
        Bank::Vgpr
    } else if letters.contains(['s', 'r']) {
        Bank::Sgpr
    } else if letters.contains('a') && target.has(Feature::Agprs) {
        Bank::Agpr
    } else {
        return None;
    };
    Some(Place::Any(bank))
}

/// The first register and the width of a name such as `v4`, `s[2:3]` or `vcc`.
fn register(name: &str, target: &Target) -> Option<(Reg, u8)> {
    if let Some(&(_, first, dwords)) = SPECIAL.iter().find(|row| row.0 == name) {
        return Some((first, dwords));
    }
    let (range, bank) = FILES.iter().find_map(|&(prefix, bank)| Some((name.strip_prefix(prefix)?, bank)))?;
    let range = range.trim_matches(['[', ']']);
    let (first, last) = range.split_once(':').unwrap_or((range, range));
    let (first, last) = (first.parse::<u8>().ok()?, last.parse::<u8>().ok()?);
    let dwords = last.checked_sub(first)?.checked_add(1)?;
    (u32::from(last) < bank.size(target)).then(|| (bank.reg(first.into()), dwords))
}
