//! OpenCL's `printf`, and the metadata that linking OpenCL modules leaves behind.
//!
//! A call writes a number and its arguments to a buffer that the runtime formats later. The code
//! object's metadata gives, for each number, the sizes of the arguments and the format.

use std::fmt::Write;

use indexmap::IndexSet;
use swell_ir::{Align, Body, Constant, Flags, Inst, IntPred, Metadata, Module, Name, Op, Type, Value, space};
use swell_pass::ModuleContext;

use crate::utils::calls::{c_string, call, calls_to, declare, users_of};

const BUFFER: Type = Type::ptr(space::GLOBAL);
const CONVERSIONS: &[u8] = b"cdieEfgGaAosuxXp";

#[derive(Hash)]
enum Argument {
    /// As so many bytes, or an integer widened to them.
    Value { bytes: u64, signed: bool },
    /// A `double` that was a `float`.
    Narrowed,
    /// Copied in, with its zero and padding to whole dwords.
    Text(Vec<u8>),
}

/// `amdgpu-printf-runtime-binding`.
pub fn run(module: &mut Module, cx: &ModuleContext) {
    if module.functions.get(&Name::new("printf")).is_none_or(|printf| printf.body.is_some()) {
        return;
    }
    for user in users_of(module, "printf") {
        let body = module.functions[&user].body.clone().expect("a user has a body");
        let mut records = Vec::new();
        for call in calls_to(&body, "printf", 1..) {
            let Some((format, arguments)) = describe(module, &body, call) else {
                return cx.refuse(
                    &user,
                    "the format of `printf` must be a constant string, and its result an `i32`",
                );
            };
            let formats = module.named_metadata.entry("llvm.printf.fmts".into()).or_default();
            let id = formats.len() + 1;
            formats.push(Metadata::node(
                None,
                vec![Metadata::String(Name::new(&entry(id, &format, &arguments)))],
            ));
            records.push((call, id, arguments));
        }
        let allocate = declare(module, "__printf_alloc", BUFFER, &[Type::I32]);
        cx.rewrite(module, &user, (allocate, records), |body, (allocate, records)| {
            for (call, id, arguments) in records.iter().rev() {
                lower(body, *call, allocate, *id, arguments);
            }
        });
    }
}

fn describe(module: &Module, body: &Body, call: Inst) -> Option<(Vec<u8>, Vec<Argument>)> {
    let text = |value: Value| c_string(module, body.as_constant(value)?);
    let format = text(body.operand(call, 0)).filter(|_| body.ty(call) == Type::I32)?;
    let (mut conversions, mut open) = (Vec::new(), false);
    for &byte in &format {
        if open && CONVERSIONS.contains(&byte) {
            conversions.push(byte);
        }
        open = if byte == b'%' { !open } else { open && !CONVERSIONS.contains(&byte) };
    }
    let argument = |(&value, conversion): (&Value, u8)| match (conversion, body.def(value)) {
        (b's', _) => {
            let mut bytes = text(value).unwrap_or_else(|| b"???".into());
            bytes.resize((bytes.len() + 1).next_multiple_of(4), 0);
            Argument::Text(bytes)
        }
        (b'f', Some((_, Op::FpExt, &[from]))) if body.ty(from) == Type::F32 => Argument::Narrowed,
        _ => Argument::Value {
            bytes: widened(body.ty(value)).size().next_multiple_of(4),
            signed: !b"ouxX".contains(&conversion),
        },
    };
    let arguments = body.args(call)[1..].iter().zip(conversions).map(argument).collect();
    Some((format, arguments))
}

fn widened(ty: Type) -> Type {
    if ty.scalar().is_int() && !ty.size().is_multiple_of(4) && ty.scalar_bits() < 32 {
        ty.with_scalar(Type::I32)
    } else {
        ty
    }
}

impl Argument {
    fn bytes(&self) -> u64 {
        match self {
            Argument::Value { bytes, .. } => *bytes,
            Argument::Narrowed => 4,
            Argument::Text(bytes) => bytes.len() as u64,
        }
    }
}

/// `ID:COUNT:SIZE:...:FORMAT`, with the escapes that the runtime undoes.
fn entry(id: usize, format: &[u8], arguments: &[Argument]) -> String {
    let mut text = format!("{id}:{}:", arguments.len());
    arguments.iter().for_each(|argument| _ = write!(text, "{}:", argument.bytes()));
    for character in String::from_utf8_lossy(format).chars() {
        match "\x07\x08\x0c\n\r\x0b:".find(character) {
            Some(index) => text += ["\\a", "\\b", "\\f", "\\n", "\\r", "\\v", "\\72"][index],
            None => text.push(character),
        }
    }
    text
}

fn lower(body: &mut Body, printf: Inst, allocate: &Name, id: usize, arguments: &[Argument]) {
    let size = body.int(Type::I32, (4 + arguments.iter().map(Argument::bytes).sum::<u64>()).into());
    let (buffer, null) =
        (call(body, printf, allocate, BUFFER, &[size]), body.constant(Constant::zero(BUFFER)));
    let full = body.before(printf).icmp(IntPred::Eq, buffer, null);
    let result = body.before(printf).cast(Op::SExt, full, Type::I32);
    let (start, next) = (body.block_of(printf), body.next(printf).expect("a terminator follows"));
    let (rest, write) = (body.split_block(next), body.split_block(printf));
    body.set_terminator(start, Op::CondBr, &[full], &[rest, write]);
    let mut pieces = vec![(body.int(Type::I32, id as i128), 4)];
    for (index, argument) in arguments.iter().enumerate() {
        let value = body.operand(printf, index + 1);
        match argument {
            Argument::Value { bytes, signed } => {
                let ty = widened(body.ty(value));
                pieces.push((
                    body.before(printf).cast(if *signed { Op::SExt } else { Op::ZExt }, value, ty),
                    *bytes,
                ));
            }
            Argument::Narrowed => pieces.push((body.def(value).expect("it is an `fpext`").2[0], 4)),
            Argument::Text(bytes) => {
                let words = bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word));
                pieces.extend(words.map(|word| (body.int(Type::I32, word.into()), 4)));
            }
        }
    }
    let mut offset = 0;
    for (value, bytes) in pieces {
        let address = body.before(printf).ptr_add_int(buffer, offset, Flags::empty());
        body.before(printf).store(value, address, Align::DWORD);
        offset += bytes as i64;
    }
    body.replace(printf, result);
}

/// `amdgpu-unify-metadata`: keeps the highest version, and each extension and option once.
pub fn unify_metadata(module: &mut Module, _: &ModuleContext) {
    for (name, nodes) in &mut module.named_metadata {
        match name.as_str() {
            "opencl.ocl.version" | "opencl.spir.version" => {
                let version =
                    |node: &Metadata| node.operands().iter().map(Metadata::as_int).collect::<Vec<_>>();
                *nodes = nodes.drain(..).max_by_key(version).into_iter().collect();
            }
            "opencl.used.extensions"
            | "opencl.used.optional.core.features"
            | "opencl.compiler.options"
            | "llvm.ident" => {
                let items: IndexSet<Metadata> = nodes.iter().flat_map(Metadata::operands).cloned().collect();
                *nodes = items.into_iter().map(|item| Metadata::node(None, vec![item])).collect();
            }
            _ => {}
        }
    }
}
