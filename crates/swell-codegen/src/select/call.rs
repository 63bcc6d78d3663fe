//! Calls and returns, by the rules of [`super::convention`].

use smallvec::smallvec;
use swell_ir::{Align, Attr, Attrs, CallConv, ConstKind, Header, Inst, TailKind, Type, Value};
use swell_isa::Reg;

use super::Selector;
use super::convention::{Convention, Location, Passing, piece_count};
use super::emit::{Val, Words};
use crate::mir::{self, Operand, Slot, abi};

/// The conventions that differ from C's only in what a compiler may do.
const LIKE_C: [CallConv; 3] = [CallConv::C, CallConv::FAST, CallConv::COLD];

fn own_convention(header: &Header) -> Convention {
    let parameters = header.params.iter().enumerate().map(|(index, &ty)| (ty, header.attrs.param(index)));
    Convention::new(header.ret, parameters, Some(header))
}

fn stack_place(area: Slot, offset: u32) -> Val {
    Val::new(Operand::Slot(area, offset as i32), 1)
}

impl Selector<'_> {
    pub(super) fn receive_arguments(&mut self, mut pinned: Vec<(Val, Reg)>) {
        let (e, convention) = (self.e, own_convention(self.header));
        e.func.borrow_mut().incoming_bytes = convention.stack_bytes;
        self.arrived.return_address = Some(self.pin(&mut pinned, abi::RETURN_ADDRESS, 2));
        if convention.returns_in_memory {
            self.arrived.result_pointer = Some(self.pin(&mut pinned, Reg::vgpr(0), 1));
        }
        let implicit = pinned.len();
        for passing in &convention.arguments {
            let Passing::Pieces(locations) = passing else { continue };
            for location in locations {
                if let Location::Register(reg) = *location {
                    self.pin(&mut pinned, reg, 1);
                }
            }
        }
        self.push_entry(&pinned);
        let mut in_registers = pinned[implicit..].iter();
        for (passing, param) in convention.arguments.iter().zip(self.body.params()) {
            let words = match *passing {
                Passing::Copied { offset, size_bytes, align } => {
                    smallvec![self.copied_argument(stack_place(Slot::Incoming, offset), size_bytes, align)]
                }
                Passing::Pieces(ref locations) => {
                    let mut pieces = Words::new();
                    for location in locations {
                        let piece = match *location {
                            Location::Register(_) => in_registers.next().expect("it was pinned").0,
                            Location::Stack(offset) => {
                                self.load_from_stack(stack_place(Slot::Incoming, offset))
                            }
                        };
                        pieces.push(if self.uniformity.is_uniform(param) { e.in_sgpr(piece) } else { piece });
                    }
                    e.value_of_pieces(self.body.ty(param), &pieces)
                }
            };
            self.define_param(words);
        }
    }

    /// The address of a `byval` parameter. One that needs more alignment than the stack has is copied again.
    fn copied_argument(&self, place: Val, size_bytes: u32, align: Align) -> Val {
        if align.bytes() <= abi::STACK_ALIGN_BYTES.into() {
            return place;
        }
        let aligned = self.stack_object(size_bytes, align);
        let contents = self.read_stack(place, size_bytes, Align::DWORD);
        self.write_stack(aligned, size_bytes, &contents);
        aligned
    }

    pub(super) fn ret(&self, inst: Inst) {
        let (e, ty) = (self.e, self.header.ret);
        let mut sources = vec![self.arrived.return_address.expect("a function has a return address").operand];
        let words = self.body.operands(inst).first().map_or_else(Words::new, |&value| self.words(value));
        if let Some(pointer) = self.arrived.result_pointer {
            self.store_to_stack(pointer, ty, &words);
        } else {
            let mut pinned = Vec::new();
            for (piece, index) in e.pieces(ty, &words, &self.header.attrs.ret).into_iter().zip(0..) {
                self.pass_in(Reg::vgpr(index), piece, &mut pinned);
            }
            sources.extend(Self::pinned_operands(&pinned));
        }
        e.push(mir::Inst::new(mir::Op::Return, &[], &sources));
    }

    pub(super) fn call(&mut self, inst: Inst) -> Words {
        let body = self.body;
        let callee = body.callee(inst).expect("a call");
        if let Some(ConstKind::Asm(asm)) = body.as_constant(callee).map(|callee| &callee.kind) {
            return self.inline_assembly(inst, asm);
        }
        if let Some(name) = body.direct_callee(inst).filter(|name| name.starts_with("llvm.")) {
            return self.named_intrinsic(inst, name);
        }
        self.call_function(inst, callee).unwrap_or_else(|reason| self.refuse(reason))
    }

    fn call_function(&self, inst: Inst, callee: Value) -> Result<Words, &'static str> {
        let (e, body, ty) = (self.e, self.body, self.body.ty(inst));
        let (site, header) = (body.call_site(inst), body.callee_header(inst, self.symbols));
        if header.is_some_and(|callee| callee.is_kernel()) {
            return Err("a kernel cannot be called");
        }
        if site.fixed_params.is_some() {
            return Err("a call with variable arguments is not supported");
        }
        if !LIKE_C.contains(&site.conv) && header.is_none_or(|callee| !callee.symbol.linkage.is_local()) {
            return Err("a function that another object may define must have the C calling convention");
        }
        let attrs = |index| body.argument_attrs(inst, index, self.symbols);
        let parameters = body.args(inst).iter().enumerate().map(|(index, &arg)| (body.ty(arg), attrs(index)));
        let convention = Convention::new(ty, parameters, header);
        let address = e.in_sgpr(e.tuple(&self.words(callee)));
        let is_tail = site.tail == TailKind::MustTail && !self.header.is_kernel();
        let area = if is_tail { Slot::Incoming } else { Slot::Outgoing };
        let mut pinned = self.inputs_for(inst);
        self.pass_arguments(body.args(inst), &attrs, &convention, area, &mut pinned)?;
        if is_tail {
            return self.tail_call(ty, address, &convention, pinned);
        }
        let in_memory = convention.returns_in_memory.then(|| self.stack_object(ty.size() as u32, ty.align()));
        let mut results = Vec::new();
        match in_memory {
            Some(place) => self.pass_in(Reg::vgpr(0), place, &mut pinned),
            None => {
                (0..piece_count(ty)).for_each(|index| _ = self.pin(&mut results, Reg::vgpr(index as u16), 1))
            }
        }
        let sources = [vec![address.operand], Self::pinned_operands(&pinned)].concat();
        e.push(mir::Inst::new(mir::Op::Call, &Self::pinned_operands(&results), &sources));
        let mut func = e.func.borrow_mut();
        func.outgoing_bytes = func.outgoing_bytes.max(convention.stack_bytes);
        drop(func);
        Ok(match in_memory {
            Some(place) => self.load_value_from_stack(place, ty),
            None => e.value_of_pieces(ty, &results.iter().map(|result| result.0).collect::<Words>()),
        })
    }

    /// `amdgpu-waterfall` has left `musttail` only where every lane that entered the function is active.
    fn tail_call(
        &self,
        ty: Type,
        address: Val,
        convention: &Convention,
        mut pinned: Vec<(Val, Reg)>,
    ) -> Result<Words, &'static str> {
        let e = self.e;
        if convention.stack_bytes > e.func.borrow().incoming_bytes || ty != self.header.ret {
            return Err("the callee of a `musttail` call must have its caller's type");
        }
        if let Some(pointer) = self.arrived.result_pointer {
            self.pass_in(Reg::vgpr(0), pointer, &mut pinned);
        }
        let return_address = self.arrived.return_address.expect("a function has a return address");
        pinned.splice(..0, [(address, abi::TAIL_CALLEE), (return_address, abi::RETURN_ADDRESS)]);
        e.push(mir::Inst::new(mir::Op::TailCall, &[], &Self::pinned_operands(&pinned)));
        Ok(if ty == Type::VOID { Words::new() } else { self.constant(&swell_ir::Constant::poison(ty)) })
    }

    /// Stores what goes on the stack, and adds the rest to `pinned`.
    fn pass_arguments<'a>(
        &self,
        args: &[Value],
        attrs: &dyn Fn(usize) -> &'a Attrs,
        convention: &Convention,
        area: Slot,
        pinned: &mut Vec<(Val, Reg)>,
    ) -> Result<(), &'static str> {
        // A tail call overwrites its own parameters, so everything is read before anything is stored.
        let mut stores = Vec::new();
        for (index, (&arg, passing)) in args.iter().zip(&convention.arguments).enumerate() {
            let words = self.words(arg);
            match *passing {
                Passing::Copied { size_bytes, .. } if size_bytes > self.e.target.max_scratch_bytes() => {
                    return Err("a `byval` argument is larger than scratch memory");
                }
                Passing::Copied { offset, size_bytes, .. } => {
                    stores.push((offset, size_bytes, self.read_stack(words[0], size_bytes, Align::of(1))));
                }
                Passing::Pieces(ref locations) => {
                    let is_divergent = !arg.is_constant() && self.uniformity.is_divergent(arg);
                    if attrs(index).has(Attr::INREG) && is_divergent {
                        return Err("an `inreg` aggregate must be the same in all lanes");
                    }
                    let pieces = self.e.pieces(self.body.ty(arg), &words, attrs(index));
                    for (&location, piece) in locations.iter().zip(pieces) {
                        match location {
                            Location::Register(reg) => self.pass_in(reg, piece, pinned),
                            Location::Stack(offset) => stores.push((offset, 4, smallvec![piece])),
                        }
                    }
                }
            }
        }
        for (offset, size_bytes, dwords) in stores {
            self.write_stack(stack_place(area, offset), size_bytes, &dwords);
        }
        Ok(())
    }

    fn pass_in(&self, reg: Reg, piece: Val, pinned: &mut Vec<(Val, Reg)>) {
        if !piece.is_undef() {
            pinned.push((if reg.is_vgpr() { self.e.in_vgpr(piece) } else { self.e.in_sgpr(piece) }, reg));
        }
    }
}
