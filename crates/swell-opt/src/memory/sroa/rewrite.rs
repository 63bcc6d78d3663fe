//! Rewrites the accesses of a variable as loads and stores of whole pieces.

use swell_analysis::Transfer;
use swell_ir::{Align, Body, Builder, Constant, Flags, Inst, Op, Position, Type, Value};

use super::pieces::{Home, Piece};
use super::uses::{Kind, Slice, Uses};
use crate::memory::bytes::{self, type_of_size};
use crate::memory::promote::{Promoter, Variable};
use crate::memory::retarget_transfer;

pub(super) fn rewrite(
    body: &mut Body,
    alloca: Inst,
    uses: &Uses,
    pieces: &mut [Piece],
    promoter: &mut Promoter,
) {
    let Op::Alloca(_, align) = body.op(alloca) else { unreachable!("only allocas are cut") };
    for piece in pieces.iter_mut() {
        piece.home = match piece.ty {
            Some(ty) => Home::Variable(promoter.add_variable(ty)),
            None => {
                let op = Op::Alloca(Type::array(Type::I8, piece.end - piece.start), align.max(Align::DWORD));
                let (one, pointer) = (body.int(Type::I32, 1), body.ty(alloca));
                Home::Memory(body.before(alloca).op(op, pointer, &[one]))
            }
        };
    }
    for slice in &uses.slices {
        let rest = &pieces[pieces.partition_point(|piece| piece.end <= slice.start)..];
        let touched = &rest[..rest.partition_point(|piece| piece.start < slice.end)];
        if let [Piece { start, ty, home: Home::Variable(variable), .. }] = *touched
            && (start, ty) == (slice.start, Some(slice.ty))
        {
            promoter.assign(slice.inst, variable);
            continue;
        }
        let at = body.before(slice.inst);
        Rewriter { at, slice, promoter, address: alloca.into() }.run(touched);
    }
}

struct Rewriter<'a> {
    at: Builder<'a>,
    slice: &'a Slice,
    promoter: &'a mut Promoter,
    /// Stands as the address of accesses to variables.
    address: Value,
}

impl Rewriter<'_> {
    fn run(mut self, pieces: &[Piece]) {
        let Slice { inst, kind, ty, .. } = *self.slice;
        let mut loaded = (kind == Kind::Load).then(|| self.at.body.constant(Constant::undef(ty)));
        for piece in pieces {
            let (start, end) = (piece.start.max(self.slice.start), piece.end.min(self.slice.end));
            let (within_piece, within_slice) = (start - piece.start, start - self.slice.start);
            let (variable, piece_ty) = match (piece.home, piece.ty) {
                (Home::Variable(variable), Some(ty)) => (variable, ty),
                (Home::Memory(memory), _) if ty == Type::VOID => {
                    self.narrow_transfer(memory, within_slice, end - start);
                    continue;
                }
                _ => unreachable!("a load or a store is smaller than a piece that stays in memory"),
            };
            let part_ty = if ty.store_size() == end - start {
                ty
            } else {
                part_type(piece_ty, within_piece, end - start)
            };
            if let Kind::Load | Kind::CopyOut = kind {
                let whole = self.read(variable, piece_ty);
                let part = bytes::extract(&mut self.at, whole, within_piece, part_ty);
                match &mut loaded {
                    Some(value) => *value = bytes::insert(&mut self.at, *value, within_slice, part),
                    None => {
                        let (address, align) = self.other_end(within_slice);
                        self.at.store(part, address, align);
                    }
                }
            } else {
                let part = self.written_part(within_slice, part_ty);
                let covers = end - start == piece.end - piece.start;
                let old = if covers { self.at.body.poison(piece_ty) } else { self.read(variable, piece_ty) };
                let new = bytes::insert(&mut self.at, old, within_piece, part);
                let store = self.at.store(new, self.address, Align::ONE);
                self.promoter.assign(store, variable);
            }
        }
        match loaded {
            Some(value) => self.at.body.replace(inst, value),
            None => self.at.body.remove(inst),
        }
    }

    fn read(&mut self, variable: Variable, ty: Type) -> Value {
        let load = self.at.load(ty, self.address, Align::ONE);
        self.promoter.assign(load.as_inst().expect("a builder folds nothing"), variable);
        load
    }

    fn written_part(&mut self, offset: u64, ty: Type) -> Value {
        let operand = |index| self.at.body.operand(self.slice.inst, index);
        let (stored, byte) = (operand(0), operand(1));
        match self.slice.kind {
            Kind::Store => bytes::extract(&mut self.at, stored, offset, ty),
            Kind::Fill => bytes::splat(&mut self.at, byte, ty),
            _ => {
                let (address, align) = self.other_end(offset);
                self.at.load(ty, address, align)
            }
        }
    }

    fn other_end(&mut self, offset: u64) -> (Value, Align) {
        let index = usize::from(self.slice.kind == Kind::CopyIn);
        let align = Transfer::align(self.at.body, self.slice.inst, index).at_offset(offset);
        (offset_address(&mut self.at, self.slice.inst, index, offset), align)
    }

    /// Copies or fills just the part of the slice that is now in `memory`.
    fn narrow_transfer(&mut self, memory: Value, offset: u64, size: u64) {
        let own = usize::from(self.slice.kind == Kind::CopyOut);
        let other = (self.slice.kind != Kind::Fill).then(|| self.other_end(offset));
        let body = &mut *self.at.body;
        let narrowed = body.duplicate(self.slice.inst, Position::Before(self.slice.inst));
        retarget_transfer(body, narrowed, own, memory, Align::DWORD);
        if let Some((address, align)) = other {
            retarget_transfer(body, narrowed, 1 - own, address, align);
        }
        let size = body.int(body.ty(body.operand(narrowed, 2)), size.into());
        body.set_operand(narrowed, 2, size);
    }
}

/// The type in which part of a piece is taken out most cheaply.
fn part_type(piece: Type, offset: u64, size: u64) -> Type {
    let lane = u64::from(piece.scalar_bits() / 8);
    match size {
        _ if u64::from(piece.bits()) == 8 * size => piece,
        _ if !piece.scalar_bits().is_multiple_of(8)
            || !offset.is_multiple_of(lane)
            || !size.is_multiple_of(lane) =>
        {
            type_of_size(size)
        }
        _ if size == lane => piece.scalar(),
        _ => Type::vector(piece.scalar(), (size / lane) as u32),
    }
}

/// An address within the bytes that `inst` accesses through one of its operands.
fn offset_address(at: &mut Builder, inst: Inst, operand: usize, offset: u64) -> Value {
    let flags = Flags::INBOUNDS | Flags::NSW | Flags::NUW;
    at.ptr_add_int(at.body.operand(inst, operand), offset as i64, flags)
}

/// Turns an access to an aggregate into accesses to its members, and a copy into a load and a store.
pub(super) fn expand(body: &mut Body, inst: Inst) {
    if body.is_removed(inst) {
        return;
    }
    let mut at = body.before(inst);
    match at.body.op(inst) {
        Op::Load(access) => {
            let ty = at.body.ty(inst);
            let mut aggregate = at.body.poison(ty);
            for (path, offset, leaf) in leaves(at.body, ty) {
                let address = offset_address(&mut at, inst, 0, offset);
                let member = at.load(leaf, address, access.align.at_offset(offset));
                aggregate = at.op(Op::InsertValue, ty, &[&[aggregate, member], &path[..]].concat());
            }
            body.replace_uses(inst, aggregate);
        }
        Op::Store(access) => {
            let aggregate = at.body.operand(inst, 0);
            for (path, offset, leaf) in leaves(at.body, at.body.ty(aggregate)) {
                let member = at.op(Op::ExtractValue, leaf, &[&[aggregate], &path[..]].concat());
                let address = offset_address(&mut at, inst, 1, offset);
                at.store(member, address, access.align.at_offset(offset));
            }
        }
        _ => {
            let Some(Transfer { destination, source: Some(source), size: Some(size) }) =
                Transfer::of(at.body, inst)
            else {
                unreachable!("a copy of known size")
            };
            if size != 0 {
                let value = at.load(type_of_size(size), source, Transfer::align(at.body, inst, 1));
                at.store(value, destination, Transfer::align(at.body, inst, 0));
            }
        }
    }
    body.remove(inst);
}

/// The scalars and vectors in an aggregate, each with its indices and its offset.
fn leaves(body: &mut Body, ty: Type) -> Vec<(Vec<Value>, u64, Type)> {
    let mut leaves = Vec::new();
    let mut pending = vec![(Vec::new(), 0, ty)];
    while let Some((path, offset, ty)) = pending.pop() {
        if !ty.is_aggregate() {
            leaves.push((path, offset, ty));
        } else if ty.store_size() != 0 {
            for index in (0..ty.member_count()).rev() {
                let path = [&path[..], &[body.int(Type::I32, index.into())]].concat();
                pending.push((path, offset + ty.member_offset(index), ty.member(index).expect("a member")));
            }
        }
    }
    leaves
}
