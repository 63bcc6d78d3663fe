//! What a kernel takes, and what its code suggests that it wants.

use rustc_hash::FxHashSet;
use swell_analysis::strip_constant_offset;
use swell_emu::{Element, describe_image, describe_sampler};
use swell_ir::{Attr, Body, Function, Module, Op, PointeeKind, Type, Value};
use swell_isa::Target;
use swell_object::{Argument, KernelMetadata, ValueKind};

use crate::Subject;
use crate::data::Fill;

/// The rest of a larger struct is left as zeros.
const MAX_FIELDS: usize = 1024;
const MAX_INNER_POINTERS: usize = 64;
const LDS_SPACE: u32 = 3;
/// OpenCL's types of image, with the hardware's number for each and the size that it gets.
const IMAGES: [(&str, u8, [u32; 3]); 5] = [
    ("image1d_t", 0, [1024, 1, 1]),
    ("image2d_t", 1, [64, 16, 1]),
    ("image3d_t", 2, [16, 8, 8]),
    ("image1d_array_t", 4, [64, 1, 16]),
    ("image2d_array_t", 5, [16, 8, 8]),
];

pub(crate) struct Signature {
    pub kernel: String,
    pub params: Vec<Param>,
    /// The numbers within all parameters.
    pub fields: Vec<Field>,
    pub buffers: Vec<Buffer>,
    /// What integers are compared with.
    pub constants: Vec<i64>,
    pub required_block: Option<[u32; 3]>,
    pub work_items: std::ops::RangeInclusive<u32>,
    pub max_grid: [u32; 3],
    pub dynamic_lds_bytes: u32,
}

pub(crate) enum Param {
    Buffer,
    Local(u32),
    /// A pointer to this descriptor of an image or a sampler.
    Descriptor(Vec<u8>),
    /// So many bytes, which hold fields and pointers.
    Value(usize),
}

pub(crate) struct Field {
    pub param: usize,
    pub offset: usize,
    pub ty: Type,
    /// Whether something is shifted by it.
    pub is_count: bool,
}

pub(crate) struct Buffer {
    pub param: usize,
    pub pointer: Pointer,
    pub fill: Fill,
    pub min_bytes: usize,
    pub may_be_null: bool,
}

/// Where a buffer's address is.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Pointer {
    Param,
    /// At this offset in the parameter.
    Member(usize),
    Descriptor,
}

/// The address of a buffer that is not an argument, given how many such come before it.
pub(crate) fn inner_address(index: usize) -> u64 {
    (index as u64 + 1) << 33
}

impl Signature {
    pub fn of(
        subject: &Subject,
        name: &str,
        metadata: &KernelMetadata,
        target: &Target,
    ) -> Result<Signature, String> {
        let function = find(subject.input, name).ok_or("the input does not have it")?;
        let optimized = find(subject.optimized, name).filter(|it| it.header.params == function.header.params);
        let (header, body) =
            (&function.header, optimized.unwrap_or(function).body.as_ref().ok_or("it has no body")?);
        let [least, most] = header.settings().workgroup_size;
        let most = most.unwrap_or(1024).min(metadata.max_flat_workgroup_size).clamp(1, 1024);
        let mut signature = Signature {
            kernel: name.into(),
            params: Vec::new(),
            fields: Vec::new(),
            buffers: Vec::new(),
            constants: compared_constants(body),
            required_block: metadata.reqd_workgroup_size.filter(|size| !size.contains(&0)),
            work_items: least.unwrap_or(1).clamp(1, most)..=most,
            max_grid: header.settings().max_workgroups.map(|most| most.unwrap_or(u32::MAX)),
            dynamic_lds_bytes: 0,
        };

        // What LDS is left goes to those who take it at the launch.
        let is_dynamic =
            |it: &swell_ir::Variable| it.symbol.space == LDS_SPACE && it.ty.is_sized() && it.ty.size() == 0;
        let has_dynamic = subject.input.variables.values().any(|it| is_dynamic(it));
        let takers =
            header.params.iter().filter(|&&ty| ty == Type::ptr(LDS_SPACE)).count() + usize::from(has_dynamic);
        let left =
            target.max_lds_bytes().saturating_sub(metadata.group_segment_fixed_size.saturating_add(256));
        let share = left / takers.max(1) as u32 / 256 * 256;
        if has_dynamic {
            signature.dynamic_lds_bytes = if takers == 1 { left + 256 } else { share };
        }

        let usual = usual_fill(body);
        for (param, &ty) in header.params.iter().enumerate() {
            let attrs = header.attrs.param(param);
            let ty = match attrs.pointee {
                Some((PointeeKind::ByRef, ty)) => ty,
                _ if ty == Type::ptr(LDS_SPACE) => {
                    signature.params.push(Param::Local(share));
                    continue;
                }
                _ if let Some(argument) = metadata.args.get(param)
                    && signature.add_descriptor(param, argument, target) =>
                {
                    continue;
                }
                _ if ty.is_ptr() && ty.bits() == 64 => {
                    signature.params.push(Param::Buffer);
                    signature.buffers.push(Buffer {
                        param,
                        pointer: Pointer::Param,
                        fill: fill_for(body, Value::param(param)).unwrap_or(usual),
                        min_bytes: attrs.dereferenceable.min(1 << 26) as usize,
                        may_be_null: attrs.dereferenceable == 0 && !attrs.has(Attr::NON_NULL),
                    });
                    continue;
                }
                _ => ty,
            };
            if ty.size() > u64::from(metadata.kernarg_segment_size) {
                return Err("the code object's kernel takes other arguments".into());
            }
            signature.params.push(Param::Value(ty.size() as usize));
            signature.add_fields(param, 0, ty, usual);
        }
        let shifts = body.all_insts().filter(|&inst| matches!(body.op(inst), Op::Shl | Op::LShr | Op::AShr));
        let counts = FxHashSet::from_iter(shifts.filter_map(|shift| origin(body, body.operand(shift, 1))));
        for field in &mut signature.fields {
            field.is_count = counts.contains(&(Value::param(field.param), field.offset));
        }
        Ok(signature)
    }

    /// False unless the parameter is an image or a sampler.
    fn add_descriptor(&mut self, param: usize, argument: &Argument, target: &Target) -> bool {
        if argument.value_kind == ValueKind::Sampler {
            self.params.push(Param::Descriptor(describe_sampler()));
            return true;
        }
        let image = IMAGES.iter().find(|image| argument.type_name.as_deref() == Some(image.0));
        let Some(&(_, dimension, size)) = image.filter(|_| self.buffers.len() < MAX_INNER_POINTERS) else {
            return false;
        };
        let address = inner_address(self.buffers.iter().filter(|it| it.pointer != Pointer::Param).count());
        self.params.push(Param::Descriptor(describe_image(target.generation(), address, dimension, size)));
        self.buffers.push(Buffer {
            param,
            pointer: Pointer::Descriptor,
            fill: Fill::Positive(Element::F32),
            min_bytes: 16 * size.iter().product::<u32>() as usize,
            may_be_null: false,
        });
        true
    }

    fn add_fields(&mut self, param: usize, offset: usize, ty: Type, fill: Fill) {
        if ty.is_aggregate() {
            for index in 0..ty.member_count().min(MAX_FIELDS as u64) {
                let Some(member) = ty.member(index).filter(|_| self.fields.len() < MAX_FIELDS) else { break };
                self.add_fields(param, offset + ty.member_offset(index) as usize, member, fill);
            }
        } else if ty.is_vector() && ty.scalar_bits().is_multiple_of(8) {
            for lane in 0..ty.lanes() as usize {
                self.add_fields(param, offset + lane * ty.scalar_bits() as usize / 8, ty.scalar(), fill);
            }
        } else if ty.is_ptr() {
            if ty.bits() == 64 && self.buffers.len() < MAX_INNER_POINTERS {
                self.buffers.push(Buffer {
                    param,
                    pointer: Pointer::Member(offset),
                    fill,
                    min_bytes: 0,
                    may_be_null: true,
                });
            }
        } else if ty.is_scalar() {
            self.fields.push(Field { param, offset, ty, is_count: false });
        }
    }
}

fn find<'m>(module: &'m Module, name: &str) -> Option<&'m Function> {
    module.functions.values().find(|function| function.header.name().as_str() == name)
}

/// The value or the memory that an integer is a part of, and its offset there.
fn origin(body: &Body, value: Value) -> Option<(Value, usize)> {
    match body.def(value) {
        None => Some((value, 0)),
        Some((_, Op::ZExt | Op::SExt | Op::Trunc | Op::Freeze, &[source])) => origin(body, source),
        Some((_, Op::Load(_), &[address])) => {
            let (base, offset) = strip_constant_offset(body, address);
            Some((base, usize::try_from(offset).ok()?))
        }
        Some((_, Op::ExtractElement, &[vector, index])) => {
            let (base, offset) = origin(body, vector)?;
            Some((
                base,
                offset.checked_add(
                    usize::from(body.as_int(index)? as u8) * body.ty(value).store_size() as usize,
                )?,
            ))
        }
        _ => None,
    }
}

fn compared_constants(body: &Body) -> Vec<i64> {
    let comparisons = body.all_insts().filter(|&inst| matches!(body.op(inst), Op::ICmp(_) | Op::Switch));
    let constants =
        comparisons.flat_map(|inst| body.operands(inst)).filter_map(|&operand| body.as_signed(operand));
    let mut constants = Vec::from_iter(constants.map(|constant| constant as i64));
    constants.sort_unstable();
    constants.dedup();
    constants
}

/// For a buffer whose use is not seen: the first floats that the kernel loads, or else any bits.
fn usual_fill(body: &Body) -> Fill {
    let loads = body.all_insts().filter(|&inst| matches!(body.op(inst), Op::Load(_)));
    let from_buffers = loads.filter(|&load| matches!(body.ty(body.operand(load, 0)).space(), Some(0 | 1)));
    from_buffers.filter_map(|load| Element::of_float(body.ty(load))).next().map_or(Fill::Bits, Fill::Floats)
}

/// What suits the loads through `pointer`.
fn fill_for(body: &Body, pointer: Value) -> Option<Fill> {
    let reads = |value: &Value| {
        let is_read = value
            .as_inst()
            .is_some_and(|inst| matches!(body.op(inst), Op::Load(_) | Op::AtomicRmw(..) | Op::Intrinsic(_)));
        is_read && body.ty(*value) != Type::VOID && !body.ty(*value).is_aggregate()
    };
    let mut fills = Vec::new();
    for load in derived(body, pointer, |ty| ty.scalar().is_ptr()).into_iter().filter(reads) {
        let (ty, uses) =
            (body.ty(load), derived(body, load, |ty| ty.scalar().is_int() && ty.scalar() != Type::I1));
        let ops = || uses.iter().filter_map(|value| Some((body.op(value.as_inst()?), body.ty(*value))));
        let as_float = ops().find(|&(op, _)| op == Op::BitCast).and_then(|(_, ty)| Element::of_float(ty));
        let is_index = ops().any(|(op, ty)| matches!(op, Op::Gep(_)) && ty.space() == Some(1));
        fills.extend(match Element::of_float(ty).or(as_float) {
            _ if ty.is_ptr() => None,
            Some(element) => Some(Fill::Floats(element)),
            None if is_index => Some(Fill::Below(ty.scalar_bits().clamp(8, 64) as usize / 8, 16)),
            None => Some(Fill::Bits),
        });
    }
    let first = *fills.first()?;
    let has_floats = fills.iter().any(|fill| matches!(fill, Fill::Floats(_)));
    let index = fills.iter().copied().find(|fill| matches!(fill, Fill::Below(..)));
    Some(if fills.iter().all(|&fill| fill == first) {
        first
    } else if has_floats {
        Fill::Tame
    } else {
        index.unwrap_or(first)
    })
}

/// Some of the values that are computed from `start`, by way of those whose type it `follows`.
fn derived(body: &Body, start: Value, follows: impl Fn(Type) -> bool) -> Vec<Value> {
    const MAX_VALUES: usize = 200;
    let (mut values, mut seen, mut next) = (vec![start], FxHashSet::default(), 0);
    while let Some(&value) = values.get(next).filter(|_| next < MAX_VALUES) {
        if next == 0 || follows(body.ty(value)) {
            values.extend(
                body.users(value).take(MAX_VALUES).filter(|&user| seen.insert(user)).map(Value::from),
            );
        }
        next += 1;
    }
    values
}
