//! Prints instructions.

use std::fmt::{self, Display, Formatter};

use super::attrs::{call_conv, keyword_and_flags};
use super::function::with_attrs;
use super::{FunctionPrinter, Quoted, separated, word};
use crate::spelling::{FLOAT_PREDICATES, INT_PREDICATES, ORDERINGS, RMW_OPS, TAIL_KINDS};
use crate::{Access, Inst, Op, Ordering, Scope, Type, Value};

impl FunctionPrinter<'_> {
    /// One instruction, without indentation or line end.
    pub fn inst(&self, inst: Inst) -> impl Display {
        fmt::from_fn(move |f| {
            let (body, head) = (self.body(), self.body().head(inst));
            if head.ty != Type::VOID {
                write!(f, "{} = ", self.value(inst))?;
            }
            let tail = word(TAIL_KINDS.spell(body.call_site(inst).tail));
            write!(f, "{tail}{}", keyword_and_flags(head.op, head.flags, head.ty))?;
            self.write_operands(f, inst)?;
            self.slots.write_attachments(f, body.attachments(inst), ", ")
        })
    }

    fn typed_values(&self, values: &[Value]) -> impl Display {
        separated(values.iter().map(|&value| self.typed_value(value)))
    }

    fn write_operands(&self, f: &mut Formatter<'_>, inst: Inst) -> fmt::Result {
        let body = self.body();
        let (op, ty, operands) = (body.op(inst), body.ty(inst), body.operands(inst));
        let all = self.typed_values(operands);
        let pair = |first, second| {
            fmt::from_fn(move |f| write!(f, "{}, {}", self.typed_value(first), self.value(second)))
        };
        let label = |index: usize| self.block(body.block_operands(inst)[index]);
        match (op, operands) {
            (Op::ICmp(pred), &[a, b]) => write!(f, " {} {}", INT_PREDICATES.spell(pred), pair(a, b)),
            (Op::FCmp(pred), &[a, b]) => write!(f, " {} {}", FLOAT_PREDICATES.spell(pred), pair(a, b)),
            (_, &[a, b]) if op.is_binary() => write!(f, " {}", pair(a, b)),
            _ if op.is_cast() => write!(f, " {all} to {ty}"),
            (Op::Phi, _) => self.write_phi(f, inst),
            (Op::ExtractValue, [_, indices @ ..]) | (Op::InsertValue, [_, _, indices @ ..]) => {
                let values = self.typed_values(&operands[..operands.len() - indices.len()]);
                write!(f, " {values}, {}", separated(indices.iter().map(|&index| self.value(index))))
            }
            (Op::Gep(source), _) => write!(f, " {source}, {all}"),
            (Op::Alloca(allocated, align), &[count]) => {
                write!(f, " {allocated}")?;
                if body.as_int(count) != Some(1) || body.ty(count) != Type::I32 {
                    write!(f, ", {all}")?;
                }
                write!(f, ", align {}", align.bytes())?;
                ty.space()
                    .filter(|&space| space != 0)
                    .map_or(Ok(()), |space| write!(f, ", addrspace({space})"))
            }
            (Op::Fence(ordering, scope), _) => write_ordering(f, ordering, scope),
            (Op::Call | Op::Intrinsic(_), _) => self.write_call(f, inst),
            (Op::Br, _) => write!(f, " label {}", label(0)),
            (Op::CondBr, _) => write!(f, " {all}, label {}, label {}", label(0), label(1)),
            (Op::Switch, [value, cases @ ..]) => {
                writeln!(f, " {}, label {} [", self.typed_value(*value), label(0))?;
                for (index, &case) in cases.iter().enumerate() {
                    writeln!(f, "    {}, label {}", self.typed_value(case), label(index + 1))?;
                }
                f.write_str("  ]")
            }
            (Op::Ret, []) => f.write_str(" void"),
            (_, []) => Ok(()),
            _ => match op.access() {
                Some(access) => self.write_access(f, inst, access),
                None => write!(f, " {all}"),
            },
        }
    }

    fn write_phi(&self, f: &mut Formatter<'_>, phi: Inst) -> fmt::Result {
        let body = self.body();
        let entries = body.incoming_per_edge(phi);
        let entries = entries.map(|(pred, value)| format!("[ {}, {} ]", self.value(value), self.block(pred)));
        write!(f, " {} {}", body.ty(phi), separated(entries))
    }

    fn write_access(&self, f: &mut Formatter<'_>, inst: Inst, access: Access) -> fmt::Result {
        let (op, atomic) = (self.body().op(inst), access.ordering != Ordering::NotAtomic);
        match op {
            Op::Load(_) | Op::Store(_) if atomic => f.write_str(" atomic")?,
            Op::CmpXchg { weak: true, .. } => f.write_str(" weak")?,
            _ => {}
        }
        if access.volatile {
            f.write_str(" volatile")?;
        }
        match op {
            Op::Load(_) => write!(f, " {},", self.body().ty(inst))?,
            Op::AtomicRmw(rmw, _) => write!(f, " {}", RMW_OPS.spell(rmw))?,
            _ => {}
        }
        write!(f, " {}", self.typed_values(self.body().operands(inst)))?;
        if atomic {
            write_ordering(f, access.ordering, access.scope)?;
        }
        if let Op::CmpXchg { failure, .. } = op {
            write!(f, " {}", ORDERINGS.spell(failure))?;
        }
        write!(f, ", align {}", access.align.bytes())
    }

    fn write_call(&self, f: &mut Formatter<'_>, inst: Inst) -> fmt::Result {
        let body = self.body();
        let (site, args) = (body.call_site(inst), body.plain_args(inst));
        write!(f, " {}{}", call_conv(site.conv), word(site.attrs.ret.to_string()))?;
        if let Some(space @ 1..) = body.callee(inst).and_then(|callee| body.ty(callee).space()) {
            write!(f, "addrspace({space}) ")?;
        }
        let fixed =
            |count: u32| args.iter().take(count as usize).map(|&arg| body.ty(arg)).collect::<Vec<_>>();
        let ty = site
            .fixed_params
            .map_or(body.ty(inst), |count| Type::function(body.ty(inst), &fixed(count), true));
        match (body.intrinsic(inst), body.callee(inst)) {
            (Some(intrinsic), _) => write!(f, "{ty} @{}", self.intrinsic_signature(inst, intrinsic).0)?,
            (_, Some(callee)) => write!(f, "{ty} {}", self.value(callee))?,
            _ => {}
        }
        let arg = |(index, &arg): (usize, &Value)| {
            format!("{} {}", with_attrs(body.ty(arg), site.attrs.param(index)), self.value(arg))
        };
        write!(
            f,
            "({}){}",
            separated(args.iter().enumerate().map(arg)),
            self.slots.group(&site.attrs.function)
        )?;
        for (index, (tag, operands)) in body.bundles(inst).enumerate() {
            let operands = self.typed_values(operands);
            write!(f, "{}{}({operands})", if index == 0 { " [ " } else { ", " }, Quoted(tag.as_bytes()))?;
        }
        f.write_str(if site.bundles.is_empty() { "" } else { " ]" })
    }
}

fn write_ordering(f: &mut Formatter<'_>, ordering: Ordering, scope: Scope) -> fmt::Result {
    if scope != Scope::SYSTEM {
        write!(f, " syncscope(\"{scope}\")")?;
    }
    write!(f, " {}", ORDERINGS.spell(ordering))
}
