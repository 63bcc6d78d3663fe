//! Numbers and encodes attributes.

use swell_ir::spelling::POINTEES;
use swell_ir::{Attr, AttrList, Attrs, MemoryEffects, TextAttr, sign_extend};

use super::Writer;
use super::bits::{Block, characters, signed};
use crate::bitcode::attrs::{FUNCTION_SLOT, KEYWORDS};
use crate::bitcode::codes::{FLOAT_CLASSES, block};

fn kind(keyword: &str) -> Option<u64> {
    KEYWORDS.iter().position(|&other| other == keyword).map(|kind| kind as u64)
}

/// An attribute with a number.
fn valued(keyword: &str, number: u64) -> Vec<u64> {
    kind(keyword).map_or(Vec::new(), |kind| vec![1, kind, number])
}

fn text_fields(attr: &TextAttr) -> Vec<u64> {
    let terminated = |text| characters(text).chain([0]);
    match (attr.quoted, attr.key.as_str(), attr.value.as_str()) {
        (true, key, "") => [3].into_iter().chain(terminated(key)).collect(),
        (true, key, value) => [4].into_iter().chain(terminated(key)).chain(terminated(value)).collect(),
        (false, key, "") => kind(key).map_or(Vec::new(), |kind| vec![0, kind]),
        (false, key @ "nofpclass", names) => {
            let classes =
                FLOAT_CLASSES.iter().filter(|(_, class)| names.split(' ').any(|name| name == *class));
            valued(key, classes.fold(0, |all, (bits, _)| all | bits))
        }
        (false, key, value) => value.parse().map_or(Vec::new(), |number| valued(key, number)),
    }
}

impl Writer {
    /// 0 for the empty list.
    pub(super) fn attr_list(&mut self, list: &AttrList) -> u64 {
        let slots =
            [(FUNCTION_SLOT, &list.function), (0, &list.ret)].into_iter().chain((1..).zip(&list.params));
        let groups: Vec<u64> = slots
            .filter(|(_, attrs)| !attrs.is_empty())
            .map(|(slot, attrs)| self.attr_groups.of((slot, attrs.clone())) + 1)
            .collect();
        self.attr_lists.of_optional(Some(groups).filter(|groups| !groups.is_empty()))
    }

    /// The groups and the lists.
    pub(super) fn attr_blocks(&mut self) -> [Block; 2] {
        let [mut groups, mut lists] = [block::ATTR_GROUPS, block::ATTR_LISTS].map(Block::new);
        for (id, (slot, attrs)) in (1..).zip(self.attr_groups.0.clone()) {
            groups.record(3, [id, slot].into_iter().chain(self.group_fields(&attrs)));
        }
        self.attr_lists.0.iter().for_each(|list| lists.record(2, list.iter().copied()));
        [groups, lists]
    }

    fn group_fields(&mut self, attrs: &Attrs) -> Vec<u64> {
        let flags = Attr::KEYWORDS.iter().filter(|&&(flag, _)| attrs.has(flag));
        let mut fields: Vec<u64> =
            flags.filter_map(|(_, keyword)| kind(keyword)).flat_map(|kind| [0, kind]).collect();
        let numbers = [
            ("align", attrs.align.map(|align| align.bytes())),
            ("captures", attrs.has(Attr::NO_CAPTURE).then_some(0)),
            ("dereferenceable", Some(attrs.dereferenceable).filter(|&bytes| bytes != 0)),
            ("memory", (attrs.memory != MemoryEffects::ALL).then(|| attrs.memory.bits().into())),
        ];
        fields.extend(
            numbers.into_iter().filter_map(|(keyword, number)| Some(valued(keyword, number?))).flatten(),
        );
        if let Some((pointee, ty)) = attrs.pointee {
            fields.extend(
                kind(POINTEES.spell(pointee)).map(|kind| [6, kind, self.ty(ty)]).into_iter().flatten(),
            );
        }
        if let Some((&(ty, low, high), kind)) = attrs.range.as_deref().zip(kind("range")) {
            fields.extend([7, kind, ty.bits().into()]);
            if ty.bits() <= 64 {
                fields.extend([low, high].map(|bound| signed(sign_extend(bound, ty.bits()) as i64)));
            } else {
                fields.push(2 << 32 | 2);
                fields.extend([low, low >> 64, high, high >> 64].map(|word| signed(word as i64)));
            }
        }
        fields.extend(attrs.texts().iter().flat_map(text_fields));
        fields
    }
}
