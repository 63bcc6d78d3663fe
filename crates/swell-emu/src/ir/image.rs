//! Gives a module's variables and functions their addresses, and prepares each function for its
//! first call.

use std::cell::OnceCell;
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use swell_analysis::{Analyses, Loops};
use swell_ir::{
    Body, ConstKind, Constant, Function, Header, Inst, Module, Name, PointeeKind, Value, ValueKind, low_mask,
};
use swell_object::{Argument, KernelMetadata, ValueKind as Kind};

use super::amdgpu;
use super::arithmetic::{self, Context, LDS_SPACE};
use super::cell::{Arg, Cell, arbitrary, cell_count, to_bytes};
use super::observe::Review;
use crate::alu::{Mode, Operation};
use crate::memory::{GlobalMemory, MAX_REGION_BYTES};

const FIRST_FUNCTION: u64 = 0x7000_0000_0000;
const FUNCTION_BYTES: u64 = 256;
/// Lies between variables of LDS or of the stack, so that a small overrun hits none.
const GAP_BYTES: u64 = 32;
/// What the first variant adds to that, so that an index which strays into a neighbour hits none there.
const FAR_LDS_BYTES: u64 = 16 << 10;
const FAR_STACK_BYTES: u64 = 1 << 10;

/// The hidden arguments of code objects from version 5 on, with their offsets and sizes.
#[rustfmt::skip]
const HIDDEN: [(Kind, u32, u32); 18] = [
    (Kind::HiddenBlockCountX, 0, 4), (Kind::HiddenBlockCountY, 4, 4), (Kind::HiddenBlockCountZ, 8, 4),
    (Kind::HiddenGroupSizeX, 12, 2), (Kind::HiddenGroupSizeY, 14, 2), (Kind::HiddenGroupSizeZ, 16, 2),
    (Kind::HiddenRemainderX, 18, 2), (Kind::HiddenRemainderY, 20, 2), (Kind::HiddenRemainderZ, 22, 2),
    (Kind::HiddenGlobalOffsetX, 40, 8), (Kind::HiddenGlobalOffsetY, 48, 8), (Kind::HiddenGlobalOffsetZ, 56, 8),
    (Kind::HiddenGridDims, 64, 2), (Kind::HiddenPrintfBuffer, 72, 8), (Kind::HiddenDynamicLdsSize, 120, 4),
    (Kind::HiddenPrivateBase, 192, 4), (Kind::HiddenSharedBase, 196, 4), (Kind::HiddenQueuePtr, 200, 8),
];

pub(super) struct Image<'m> {
    module: &'m Module,
    addresses: FxHashMap<&'m Name, u64>,
    code: Vec<OnceCell<Code<'m>>>,
    /// The variables of LDS, in order. The dynamic part starts at `lds_bytes`.
    pub lds_objects: Vec<Range<u64>>,
    pub lds_bytes: u32,
    /// In order, the addresses that initializers leave undefined.
    pub undefined: Vec<Range<u64>>,
    /// Of an observed run.
    variant: Option<u32>,
}

/// A function, ready to run.
pub(super) struct Code<'m> {
    pub function: &'m Function,
    pub body: &'m Body,
    pub cycles: Arc<Loops>,
    /// What a kernel's waves start with.
    pub mode: Mode,
    /// The cells of each instruction's result and then of each parameter, in a lane's part of a frame.
    slots: Vec<Range<usize>>,
    pub cells_per_lane: usize,
    /// A constant that cannot be evaluated is an error only if it is used.
    pub constants: Vec<Result<Vec<Cell>, String>>,
    pub instructions: FxHashMap<Inst, Operation>,
    pub variant: Option<u32>,
    /// By instruction, in an observed run.
    pub reviews: Vec<Option<Review>>,
}

/// The place of the next object after `end`. It is aligned no better than it must be, so that code
/// that assumes more is caught.
pub(super) fn place_after(end: u64, align: u64) -> u64 {
    (end + GAP_BYTES).next_multiple_of(align) | align
}

impl<'m> Image<'m> {
    pub fn load(
        module: &'m Module,
        global: &mut GlobalMemory,
        variant: Option<u32>,
    ) -> Result<Image<'m>, String> {
        let functions = module.functions.keys().zip((FIRST_FUNCTION..).step_by(FUNCTION_BYTES as usize));
        let code = module.functions.iter().map(|_| OnceCell::new()).collect();
        let mut image = Image {
            module,
            addresses: functions.collect(),
            code,
            lds_objects: Vec::new(),
            lds_bytes: 0,
            undefined: Vec::new(),
            variant,
        };
        // Each variant has everything at other addresses.
        for _ in 0..variant.unwrap_or(0) {
            global.add("nothing".into(), Vec::new(), false, 1);
        }
        let (mut lds_end, mut dynamic) = (image.skew_bytes(), Vec::new());
        for (name, variable) in module.variables.iter().filter(|(_, variable)| variable.ty.is_sized()) {
            let (size, align) = (variable.ty.size(), variable.align().bytes());
            if size >= MAX_REGION_BYTES / 4 || lds_end >= MAX_REGION_BYTES / 4 {
                return Err(format!("`@{name}` is too large"));
            } else if variable.symbol.space == LDS_SPACE && size == 0 {
                dynamic.push(name);
            } else if variable.symbol.space == LDS_SPACE {
                let start = place_after(lds_end + if variant == Some(1) { FAR_LDS_BYTES } else { 0 }, align);
                lds_end = start + size;
                image.addresses.insert(name, start);
                image.lds_objects.push(start..lds_end);
            } else if variable.initializer.is_some() {
                image.addresses.insert(
                    name,
                    global.add(format!("`@{name}`"), vec![0; size as usize], !variable.constant, align),
                );
            }
        }
        image.lds_bytes = (lds_end + GAP_BYTES).next_multiple_of(1024) as u32;
        image.addresses.extend(dynamic.into_iter().map(|name| (name, image.lds_bytes.into())));
        for (name, variable) in
            module.variables.iter().filter(|(_, variable)| variable.symbol.space != LDS_SPACE)
        {
            if let Some((initializer, &address)) =
                variable.initializer.as_ref().zip(image.addresses.get(name))
            {
                image.initialize(initializer, address, global.contents(address))?;
            }
        }
        Ok(image)
    }

    /// What is left unused at the start of LDS and of each stack.
    pub fn skew_bytes(&self) -> u64 {
        u64::from(self.variant.unwrap_or(0)) * 215
    }

    /// What is left unused after each object of a stack, beyond the usual gap.
    pub fn stack_gap_bytes(&self) -> u64 {
        if self.variant == Some(1) { FAR_STACK_BYTES } else { 0 }
    }

    fn initialize(&mut self, constant: &Constant, address: u64, bytes: &mut [u8]) -> Result<(), String> {
        match &constant.kind {
            ConstKind::Zero => {}
            ConstKind::Undef | ConstKind::Poison => {
                self.undefined.push(address..address + constant.ty.size())
            }
            ConstKind::Bytes(contents) => bytes[..contents.len()].copy_from_slice(contents),
            ConstKind::Aggregate(members) if constant.ty.is_aggregate() => {
                for (member, index) in members.iter().zip(0..) {
                    let offset = constant.ty.member_offset(index);
                    self.initialize(member, address + offset, &mut bytes[offset as usize..])?;
                }
            }
            _ => to_bytes(Arg { ty: constant.ty, cells: &self.evaluate(constant)? }, bytes),
        }
        Ok(())
    }

    fn evaluate(&self, constant: &Constant) -> Result<Vec<Cell>, String> {
        let count = cell_count(constant.ty)?;
        let children =
            constant.children().iter().map(|child| self.evaluate(child)).collect::<Result<Vec<_>, _>>()?;
        Ok(match &constant.kind {
            ConstKind::Int(bits) => vec![Some(*bits)],
            ConstKind::Float(bits) => vec![Some((*bits).into())],
            ConstKind::Poison => vec![None; count],
            ConstKind::Undef if self.variant.is_some() => vec![None; count],
            ConstKind::Undef if !constant.ty.is_aggregate() => {
                vec![Some(arbitrary(5) & low_mask(constant.ty.scalar_bits())); count]
            }
            ConstKind::Aggregate(_) => children.concat(),
            ConstKind::Bytes(bytes) => bytes.iter().map(|&byte| Some(byte.into())).collect(),
            ConstKind::Global(name)
                if self.module.symbol(name).is_some_and(|it| it.linkage == swell_ir::Linkage::ExternWeak) =>
            {
                vec![Some(0)]
            }
            ConstKind::Global(name) => match (self.addresses.get(name), self.module.aliases.get(name)) {
                (Some(&address), _) => vec![Some(address.into())],
                (None, Some(alias)) => self.evaluate(&alias.target)?,
                (None, None) => return Err(format!("`@{name}` is not defined")),
            },
            ConstKind::Expr(expr) => {
                let args: Vec<Arg> = expr
                    .operands
                    .iter()
                    .zip(&children)
                    .map(|(operand, cells)| Arg { ty: operand.ty, cells })
                    .collect();
                let mut cells = Vec::new();
                arithmetic::evaluate(
                    expr.op,
                    Context { ty: constant.ty, flags: expr.flags, mode: Mode::STANDARD },
                    &args,
                    &mut cells,
                )?;
                cells
            }
            _ => vec![Some(0); count],
        })
    }

    pub fn code(&self, name: &Name) -> Result<&Code<'m>, String> {
        self.code_at(self.addresses[name].into())
    }

    pub fn code_at(&self, address: u128) -> Result<&Code<'m>, String> {
        let offset = (address as u64).wrapping_sub(FIRST_FUNCTION);
        let index = (offset / FUNCTION_BYTES) as usize;
        let function =
            self.module.functions.get_index(index).filter(|_| offset.is_multiple_of(FUNCTION_BYTES));
        let (name, function) =
            function.ok_or_else(|| format!("undefined behaviour: no function is at address {address:#x}"))?;
        if let Some(code) = self.code[index].get() {
            return Ok(code);
        }
        let code = self
            .prepare(function, function.body.as_ref().ok_or_else(|| format!("`@{name}` is not defined"))?)?;
        Ok(self.code[index].get_or_init(|| code))
    }

    fn prepare(&self, function: &'m Function, body: &'m Body) -> Result<Code<'m>, String> {
        let mut code = Code {
            function,
            body,
            cycles: Analyses::detached().cycles(body),
            mode: denormal_mode(&function.header),
            slots: vec![0..0; body.inst_limit() + function.header.params.len()],
            cells_per_lane: 0,
            constants: body.constants().map(|(_, constant)| self.evaluate(constant)).collect(),
            instructions: FxHashMap::default(),
            variant: self.variant,
            reviews: Vec::new(),
        };
        if let Some(variant) = self.variant {
            // Flushing denormals is allowed, but not promised.
            code.mode = if variant % 2 == 1 { Mode::STANDARD } else { code.mode };
            code.reviews.resize_with(body.inst_limit(), || None);
            for inst in body.all_insts() {
                code.reviews[inst.as_u32() as usize] = Review::of(&code, inst);
            }
        }
        for value in body.all_insts().map(Value::from).chain(body.params()) {
            let (start, index) = (code.cells_per_lane, code.slot_index(value));
            let count = if value.as_param().is_some() && function.header.is_kernel() {
                cell_count
            } else {
                super::cell::result_cell_count
            };
            code.cells_per_lane += count(body.ty(value))?;
            code.slots[index] = start..code.cells_per_lane;
        }
        for inst in body.all_insts() {
            let Some((intrinsic, &first)) = body.intrinsic(inst).zip(body.operands(inst).first()) else {
                continue;
            };
            let operation = amdgpu::instruction(intrinsic, body.ty(first), |place| {
                body.as_int(body.operand(inst, place))
            });
            code.instructions.extend(operation.map(|operation| (inst, operation)));
        }
        Ok(code)
    }

    /// What a code object would say of the kernel, and where its hidden arguments start.
    pub fn describe_kernel(&self, header: &Header) -> (KernelMetadata, u64) {
        let (mut args, mut end) = (Vec::new(), 0);
        for (index, &param) in header.params.iter().enumerate() {
            let attrs = header.attrs.param(index);
            let (ty, align) = match attrs.pointee {
                Some((PointeeKind::ByRef, ty)) => (ty, attrs.align.unwrap_or(ty.align())),
                _ => (param, param.align()),
            };
            let value_kind = if ty.is_ptr() && ty.space() == Some(LDS_SPACE) {
                Kind::DynamicSharedPointer
            } else {
                Kind::ByValue
            };
            let (offset, pointee_align) =
                (align.round_up(end), attrs.align.map(|align| align.bytes() as u32));
            end = offset.saturating_add(ty.size()).min(1 << 30);
            args.push(Argument {
                offset: offset as u32,
                size: ty.size() as u32,
                value_kind,
                pointee_align,
                ..Argument::default()
            });
        }
        let hidden = end.next_multiple_of(8) as u32;
        args.extend(HIDDEN.map(|(value_kind, offset, size)| Argument {
            offset: hidden + offset,
            size,
            value_kind,
            ..Argument::default()
        }));
        let required = header
            .symbol
            .metadata
            .get("reqd_work_group_size")
            .map(|node| node.operands().iter().filter_map(|size| size.as_int()));
        let [_, largest] = header.settings().workgroup_size;
        let metadata = KernelMetadata {
            name: header.name().as_str().into(),
            args,
            kernarg_segment_size: hidden + 256,
            group_segment_fixed_size: self.lds_bytes,
            max_flat_workgroup_size: largest.unwrap_or(1024),
            reqd_workgroup_size: required
                .and_then(|sizes| sizes.map(|size| size as u32).collect::<Vec<_>>().try_into().ok()),
            ..KernelMetadata::default()
        };
        (metadata, hidden.into())
    }
}

fn denormal_mode(header: &Header) -> Mode {
    let settings = header.settings();
    let kept = settings.denormals_f32.register_bits() | settings.denormals.register_bits() << 2;
    Mode(Mode::STANDARD.0 & !0xf0 | u32::from(kept) << 4)
}

impl Code<'_> {
    fn slot_index(&self, value: Value) -> usize {
        match value.kind() {
            ValueKind::Inst(inst) => inst.as_u32() as usize,
            ValueKind::Param(index) => self.body.inst_limit() + index,
            ValueKind::Const(_) => panic!("a constant has no slot"),
        }
    }

    /// Where a lane's value of an instruction or parameter is in a frame.
    #[inline]
    pub fn slot(&self, value: Value, lane: usize) -> Range<usize> {
        let (slot, base) = (&self.slots[self.slot_index(value)], lane * self.cells_per_lane);
        base + slot.start..base + slot.end
    }
}
