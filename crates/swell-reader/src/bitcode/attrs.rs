//! Attribute groups, and the lists that are made of them.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use swell_ir::spelling::POINTEES;
use swell_ir::{Align, AttrList, Attrs, Hashed, MemoryEffects, Type, low_mask};

use super::codes::{ATTRIBUTES, FLOAT_CLASSES};
use super::stream::{Fields, Stream, text_of};
use super::types::Types;
use super::{damaged, fields};
use crate::Result;
use crate::upgrade::AttrsBuilder;

pub(super) const FUNCTION_SLOT: u64 = 0xffff_ffff;

/// No real function has more parameters, and a list takes room for each before its last.
const MAX_SLOT: u64 = 1 << 12;

pub(super) static KEYWORDS: LazyLock<Vec<&str>> =
    LazyLock::new(|| [""].into_iter().chain(ATTRIBUTES.split_whitespace()).collect());

/// By number, each with its slot: 0 for the result, and then the parameters.
pub(super) type Groups = FxHashMap<u64, (u64, Attrs)>;

pub(super) fn read_groups(mut stream: Stream<'_>, types: &Types) -> Result<Groups> {
    let mut groups = Groups::default();
    while stream.next_record()?.is_some() {
        let mut fields = Fields(&stream.operands);
        let (id, slot) = (fields.next()?, fields.next()?);
        let mut builder = AttrsBuilder::default();
        while let Some(form) = fields.optional() {
            read_attribute(form, &mut fields, types, &mut builder)?;
        }
        groups.insert(
            id,
            (slot, if slot == FUNCTION_SLOT { builder.finish_function() } else { builder.finish() }),
        );
    }
    Ok(groups)
}

pub(super) fn read_lists(mut stream: Stream<'_>, groups: &Groups) -> Result<Vec<AttrList>> {
    let mut lists = Vec::new();
    while stream.next_record()?.is_some() {
        let mut list = AttrList::default();
        for id in &stream.operands {
            match groups.get(id).ok_or_else(|| damaged("an attribute group is not defined"))? {
                (_, attrs) if attrs.is_empty() => {}
                (0, attrs) => list.ret = attrs.clone(),
                (FUNCTION_SLOT, attrs) => list.function = attrs.clone(),
                (slot @ ..MAX_SLOT, attrs) => *list.param_mut(*slot as usize - 1) = attrs.clone(),
                _ => {
                    return Err(super::unsupported(&format!(
                        "a function with {MAX_SLOT} parameters or more"
                    )));
                }
            }
        }
        lists.push(list);
    }
    Ok(lists)
}

fn read_attribute(
    form: u64,
    fields: &mut Fields<'_>,
    types: &Types,
    builder: &mut AttrsBuilder,
) -> Result<()> {
    if let 3 | 4 = form {
        let key = terminated_text(fields)?;
        builder.string(&key, &if form == 4 { terminated_text(fields)? } else { String::new() });
        return Ok(());
    }
    // Attributes that are newer than this table are dropped.
    let keyword = KEYWORDS.get(fields.next()? as usize).copied().unwrap_or_default();
    match form {
        0 | 5 => builder.keyword(keyword.as_bytes(), ""),
        1 => add_number(builder, keyword, fields.next()?),
        6 => {
            let ty = types.of_value(fields.next()?)?;
            builder.attrs.pointee =
                POINTEES.parse(keyword.as_bytes()).map(|kind| (kind, ty)).or(builder.attrs.pointee);
        }
        7 => {
            let bits = fields.next()?;
            let (low, high) = read_range(fields, bits)?;
            if let ("range", bits @ 1..=128) = (keyword, bits) {
                let mask = low_mask(bits as u32);
                builder.attrs.range = Some(Hashed::new((Type::int(bits as u32), low & mask, high & mask)));
            }
        }
        8 => {
            let (count, bits) = (fields.next()?, fields.next()?);
            (0..count).try_for_each(|_| read_range(fields, bits).map(drop))?;
        }
        _ => return Err(damaged("an attribute has an unknown form")),
    }
    Ok(())
}

fn terminated_text(fields: &mut Fields<'_>) -> Result<String> {
    let length = fields.0.iter().take_while(|&&byte| byte != 0).count();
    Ok(text_of(&fields.take(length as u64 + 1)?[..length]))
}

/// The low 128 bits of each bound.
pub(super) fn read_range(fields: &mut Fields<'_>, bits: u64) -> Result<(u128, u128)> {
    let counts = if bits > 64 { fields.next()? } else { 1 << 32 | 1 };
    let mut bound = |count| {
        fields.take(count).map(|words| {
            words.iter().rev().fold(0, |bound, &word| bound << 64 | u128::from(fields::signed(word) as u64))
        })
    };
    Ok((bound(counts & 0xffff_ffff)?, bound(counts >> 32)?))
}

fn add_number(builder: &mut AttrsBuilder, keyword: &str, number: u64) {
    let argument = match keyword {
        "align" => return builder.attrs.align = (number != 0).then(|| Align::of(number)),
        "dereferenceable" => return builder.attrs.dereferenceable = number,
        "memory" => return builder.attrs.memory = memory_effects(number),
        "captures" if number == 0 => "none".into(),
        "nofpclass" => {
            let (mut rest, mut names) = (number, Vec::new());
            for (bits, name) in FLOAT_CLASSES {
                if rest & bits == bits {
                    rest &= !bits;
                    names.push(name);
                }
            }
            names.join(" ")
        }
        "denormal_fpenv" => {
            let mode = |shift: u32| {
                ["ieee", "preservesign", "positivezero", "dynamic"][(number >> shift & 3) as usize]
            };
            let float = if number >> 4 == number & 15 {
                String::new()
            } else {
                format!(", float: {}|{}", mode(4), mode(6))
            };
            format!("{}|{}{float}", mode(0), mode(2))
        }
        _ => number.to_string(),
    };
    builder.keyword(keyword.as_bytes(), &argument);
}

/// Two bits for each location. From version 1 on, which the top byte gives, `errno` is the third.
fn memory_effects(number: u64) -> MemoryEffects {
    let other = if number >> 56 == 0 { 0 } else { number >> 2 & 0x30 };
    MemoryEffects::from_bits_truncate((number | other) as u8)
}
