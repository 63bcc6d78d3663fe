//! Intrinsics that are several plain accesses of one lane, and the lists of variable arguments.

use swell_ir::Intrinsic::{self, *};
use swell_ir::{Access, Align, AttrList, Op, PointeeKind, Type, space};

use super::access::Lane;
use super::cell::{Arg, Cell};
use crate::memory::PRIVATE_APERTURE;

const LIST: Type = Type::ptr(space::FLAT);

impl Lane<'_> {
    /// `VaStart` has the function's list as a further argument.
    pub fn transfer(
        &mut self,
        intrinsic: Intrinsic,
        ty: Type,
        attrs: &AttrList,
        args: &[Arg],
        out: &mut Vec<Cell>,
    ) -> Result<(), String> {
        let align = |index: usize| attrs.param(index).align.unwrap_or(Align::ONE);
        match intrinsic {
            VaStart => self.store_at(args[1], args[0], 0, Align::DWORD),
            VaCopy => {
                let list = self.load_at(LIST, args[1], 0, Align::DWORD)?;
                self.store_at(Arg { ty: LIST, cells: &list }, args[0], 0, Align::DWORD)
            }
            MemsetPattern => {
                let count = args[2].defined("the count")? as u64;
                (0..count).try_for_each(|index| {
                    self.store_at(args[1], args[0], index * args[1].ty.size(), align(0))
                })
            }
            LoadRelative => {
                let offset = args[1].signed_at(0).ok_or("undefined behaviour: the offset is poison")?;
                let distance = self.load_at(Type::I32, args[0], offset as u64, Align::DWORD)?[0];
                out.push(
                    args[0]
                        .at(0)
                        .zip(distance)
                        .map(|(base, distance)| (base as u64).wrapping_add(distance as i32 as u64).into()),
                );
                Ok(())
            }
            MaskedLoad | MaskedGather | MaskedExpandload | MaskedStore | MaskedScatter
            | MaskedCompressstore => {
                let stores = ty == Type::VOID;
                let (pointers, mask, data) =
                    if stores { (args[1], args[2], args[0]) } else { (args[0], args[1], args[2]) };
                let (element, align, mut enabled) = (data.ty.scalar(), align(stores.into()), 0);
                if !element.bits().is_multiple_of(8) {
                    return Err(super::unsupported(intrinsic));
                }
                for index in 0..data.cells.len() {
                    let (pointer, mut value) =
                        (Arg { ty: pointers.ty.scalar(), cells: &[pointers.at(index)] }, data.at(index));
                    let offset = match intrinsic {
                        MaskedLoad | MaskedStore => index as u64 * element.store_size(),
                        MaskedGather | MaskedScatter => 0,
                        _ => enabled * element.size(),
                    };
                    if mask.at(index).ok_or("undefined behaviour: the mask is poison")? != 0 {
                        enabled += 1;
                        if stores {
                            self.store_at(Arg { ty: element, cells: &[value] }, pointer, offset, align)?;
                        } else {
                            value = self.load_at(element, pointer, offset, align)?[0];
                        }
                    }
                    out.extend((!stores).then_some(value));
                }
                Ok(())
            }
            _ => Err(super::unsupported(intrinsic)),
        }
    }

    /// Puts variable arguments on the stack, each with what it points to if that is passed, and gives their list.
    pub fn make_list(&mut self, arguments: &[(Arg, Option<(PointeeKind, Type)>)]) -> Result<Cell, String> {
        let mut values = Vec::new();
        for &(argument, pointee) in arguments {
            values.push(match pointee {
                Some((PointeeKind::ByVal | PointeeKind::ByRef, ty)) => {
                    (ty, self.load_at(ty, argument, 0, Align::ONE)?)
                }
                _ => (argument.ty, argument.cells.to_vec()),
            });
        }
        let size = |ty: Type| Align::DWORD.round_up(ty.size());
        let start = self.allocate(values.iter().map(|value| size(value.0)).sum(), Align::DWORD)?;
        let (list, mut offset) = (Some(start | u128::from(PRIVATE_APERTURE)), 0);
        for (ty, cells) in values {
            self.store_at(Arg { ty, cells: &cells }, Arg { ty: LIST, cells: &[list] }, offset, Align::DWORD)?;
            offset += size(ty);
        }
        Ok(list)
    }

    fn load_at(&mut self, ty: Type, base: Arg, offset: u64, align: Align) -> Result<Vec<Cell>, String> {
        let (pointer, mut cells) = (Arg { cells: &[advanced(base, offset)], ..base }, Vec::new());
        self.access(Op::Load(Access::plain(align.at_offset(offset))), ty, &[pointer], false, &mut cells)?;
        Ok(cells)
    }

    fn store_at(&mut self, value: Arg, base: Arg, offset: u64, align: Align) -> Result<(), String> {
        let (op, pointer) = (
            Op::Store(Access::plain(align.at_offset(offset))),
            Arg { cells: &[advanced(base, offset)], ..base },
        );
        self.access(op, Type::VOID, &[value, pointer], false, &mut Vec::new())
    }
}

fn advanced(pointer: Arg, offset: u64) -> Cell {
    let moving = swell_ir::low_mask(swell_ir::index_type(pointer.ty.space()?).bits());
    pointer.at(0).map(|address| address & !moving | address.wrapping_add(offset.into()) & moving)
}
