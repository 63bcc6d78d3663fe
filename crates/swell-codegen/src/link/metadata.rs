//! Builds the metadata note from kernels' headers.

use swell_ir::{Attr, Diagnostic, Function, Header, Metadata, Module, Name, Switch, Type, TypeKind, space};
use swell_isa::{Feature, Target};
use swell_object::{Argument, KernelMetadata, ValueKind, special_sgprs};

use super::error;
use super::resources::Needs;
use crate::abi::{self, ArgumentLayout, ArgumentSlot, HIDDEN_ARGUMENTS};
use crate::emit::Compiled;

const MAX_ARGUMENT_BYTES: u64 = 1 << 30;

pub(super) fn module(
    target: &Target,
    module: &Module,
    kernels: Vec<KernelMetadata>,
) -> swell_object::Metadata {
    let formats =
        named(module, "llvm.printf.fmts").iter().filter_map(|node| node.operands().first()?.as_str());
    let (printf, target) = (formats.map(String::from).collect(), format!("amdgcn-amd-amdhsa--{target}"));
    swell_object::Metadata { kernels, printf, target, version: [1, 2] }
}

fn named<'a>(module: &'a Module, name: &str) -> &'a [Metadata] {
    module.named_metadata.get(&Name::new(name)).map_or(&[], Vec::as_slice)
}

pub(super) fn kernel(
    module: &Module,
    function: &Function,
    compiled: &Compiled,
    needs: &Needs,
) -> Result<KernelMetadata, Diagnostic> {
    let (header, target, summary) = (&*function.header, &compiled.target, &compiled.summary);
    let (name, layout) = (header.name(), ArgumentLayout::of(header));
    if layout.size_bytes > MAX_ARGUMENT_BYTES {
        return Err(error(
            name,
            format!("the arguments of `@{name}` take more than {MAX_ARGUMENT_BYTES} bytes"),
        ));
    }
    let explicit = layout.explicit.iter().enumerate().map(|(index, slot)| argument(function, index, slot));
    let language_version =
        named(module, "opencl.ocl.version").first().and_then(|node| match node.operands() {
            [major, minor, ..] => Some([major.as_int()? as u32, minor.as_int()? as u32]),
            _ => None,
        });
    let settings = header.settings();
    let grid_limit =
        |axis: usize| settings.max_workgroups[axis].filter(|limit| ![0, u32::MAX].contains(limit));
    Ok(KernelMetadata {
        agpr_count: target.has(Feature::Agprs).then_some(needs.registers.agprs),
        args: explicit.chain(hidden_arguments(module, header, compiled, &layout)).collect(),
        device_enqueue_symbol: settings.runtime_handle.as_deref().map(String::from),
        group_segment_fixed_size: summary.launch.lds_bytes,
        kernarg_segment_align: layout.align.bytes() as u32,
        kernarg_segment_size: layout.size_bytes as u32,
        kind: [(Switch::DEVICE_INIT, "init"), (Switch::DEVICE_FINI, "fini")]
            .into_iter()
            .find(|kind| settings.has(kind.0))
            .map(|kind| kind.1.into()),
        language: language_version.map(|_| "OpenCL C".into()),
        language_version,
        max_flat_workgroup_size: abi::max_workgroup_size(header),
        max_num_workgroups_x: grid_limit(0),
        max_num_workgroups_y: grid_limit(1),
        max_num_workgroups_z: grid_limit(2),
        name: name.to_string(),
        private_segment_fixed_size: needs.stack_bytes as u32,
        reqd_workgroup_size: abi::dimensions(header, "reqd_work_group_size"),
        sgpr_count: needs.registers.sgprs + special_sgprs(target),
        sgpr_spill_count: Some(summary.sgpr_spills),
        symbol: format!("{name}.kd"),
        uniform_work_group_size: settings.has(Switch::UNIFORM_WORKGROUPS).then_some(1),
        uses_dynamic_stack: Some(needs.dynamic_stack),
        vec_type_hint: header.symbol.metadata.get("vec_type_hint").and_then(|hint| match hint.operands() {
            [ty, signed] => Some(opencl_type_name(ty.as_constant()?.ty, signed.as_int()? != 0)),
            _ => None,
        }),
        vgpr_count: target.vector_registers(needs.registers.vgprs, needs.registers.agprs),
        vgpr_spill_count: Some(summary.vgpr_spills),
        wavefront_size: target.wave_size(),
        workgroup_processor_mode: target.has(Feature::Wave32).then_some((!target.cu_mode()).into()),
        workgroup_size_hint: abi::dimensions(header, "work_group_size_hint"),
    })
}

fn argument(function: &Function, index: usize, slot: &ArgumentSlot) -> Argument {
    let (header, attrs) = (&function.header, function.header.attrs.param(index));
    let opencl = |kind: &str| {
        header.symbol.metadata.get(kind)?.operands().get(index)?.as_str().filter(|it| !it.is_empty())
    };
    let is = |qualifier: &str| {
        opencl("kernel_arg_type_qual").is_some_and(|list| list.split(' ').any(|it| it == qualifier))
    };
    let space = slot.ty.space().filter(|_| slot.ty.is_ptr());
    let value_kind = match opencl("kernel_arg_base_type").unwrap_or_default() {
        _ if is("pipe") => ValueKind::Pipe,
        "sampler_t" => ValueKind::Sampler,
        "queue_t" => ValueKind::Queue,
        base if ["image1d_", "image2d_", "image3d_"].iter().any(|it| base.starts_with(it))
            && base.ends_with("_t") =>
        {
            ValueKind::Image
        }
        _ if space == Some(space::LDS) => ValueKind::DynamicSharedPointer,
        _ if space.is_some() => ValueKind::GlobalBuffer,
        _ => ValueKind::ByValue,
    };
    let actual_access = match attrs.flags {
        _ if !header.params[index].is_ptr() || !attrs.has(Attr::NO_ALIAS) => None,
        flags if flags.intersects(Attr::READ_ONLY | Attr::READ_NONE) => Some("read_only"),
        flags => flags.contains(Attr::WRITE_ONLY).then_some("write_only"),
    };
    let is_buffer = matches!(value_kind, ValueKind::GlobalBuffer | ValueKind::DynamicSharedPointer);
    let spaces = ["generic", "global", "region", "local", "constant", "private"];
    let written_name = || function.source.as_ref()?.params.get(index);
    Argument {
        access: opencl("kernel_arg_access_qual").filter(|&access| access != "none").map(String::from),
        actual_access: actual_access.map(String::from),
        address_space: space
            .filter(|_| is_buffer)
            .and_then(|space| spaces.get(space as usize))
            .map(|it| it.to_string()),
        is_const: is("const"),
        is_pipe: is("pipe"),
        is_restrict: is("restrict"),
        is_volatile: is("volatile"),
        name: opencl("kernel_arg_name").or_else(written_name).map(String::from),
        offset: slot.offset as u32,
        pointee_align: (space == Some(space::LDS))
            .then(|| attrs.align.map_or(1, |align| align.bytes() as u32)),
        size: slot.ty.size() as u32,
        type_name: opencl("kernel_arg_type").map(String::from),
        value_kind,
    }
}

fn hidden_arguments(
    module: &Module,
    header: &Header,
    compiled: &Compiled,
    layout: &ArgumentLayout,
) -> Vec<Argument> {
    let present = HIDDEN_ARGUMENTS.iter().filter(|hidden| match hidden.kind {
        _ if layout.hidden_bytes == 0 => false,
        ValueKind::HiddenPrintfBuffer => !named(module, "llvm.printf.fmts").is_empty(),
        ValueKind::HiddenDynamicLdsSize => {
            compiled.summary.launch.dynamic_lds
                || header.params.iter().any(|&param| param == Type::ptr(space::LDS))
        }
        _ => hidden.unless.is_none_or(|switch| !header.settings().has(switch)),
    });
    let start = layout.hidden_start as u32;
    present
        .map(|it| Argument {
            offset: start + it.offset,
            size: it.size,
            value_kind: it.kind,
            ..Argument::default()
        })
        .collect()
}

fn opencl_type_name(ty: Type, signed: bool) -> String {
    let sign = if signed || !ty.scalar().is_int() { "" } else { "u" };
    let element = match ty.scalar().kind() {
        TypeKind::Int(8) => "char",
        TypeKind::Int(16) => "short",
        TypeKind::Int(32) => "int",
        TypeKind::Int(64) => "long",
        TypeKind::Half => "half",
        TypeKind::Float => "float",
        TypeKind::Double => "double",
        _ => return "unknown".into(),
    };
    if ty.is_vector() { format!("{sign}{element}{}", ty.lanes()) } else { format!("{sign}{element}") }
}
