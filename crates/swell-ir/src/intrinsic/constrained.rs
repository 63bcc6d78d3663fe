//! What the `llvm.experimental.constrained.*` intrinsics stand for.

use crate::spelling::{BINARY_OPS, CASTS, FLOAT_PREDICATES};
use crate::{Body, ConstKind, Inst, Intrinsic, Op, Traits, Type, Value};

pub struct Constrained {
    /// The plain operation, which takes the first `operands` operands.
    pub op: Op,
    pub operands: usize,
    /// The rounding mode may be another than to nearest.
    pub rounds_dynamically: bool,
    /// The program may read the exception flags.
    pub raises: bool,
}

impl Body {
    /// `None` for any other instruction, and for a comparison with an unknown predicate.
    pub fn constrained(&self, inst: Inst) -> Option<Constrained> {
        let intrinsic = self.intrinsic(inst).filter(|intrinsic| intrinsic.is(Traits::CONSTRAINED))?;
        let (name, all) = (intrinsic.name().rsplit('.').next()?, self.operands(inst));
        let operands = all.iter().position(|&operand| self.ty(operand) == Type::METADATA)?;
        let words = || all[operands..].iter().filter_map(|&operand| self.metadata_text(operand));
        let op = match name {
            "fcmp" | "fcmps" => Op::FCmp(FLOAT_PREDICATES.parse(words().next()?.as_bytes())?),
            // The cast of this name is another operation.
            "trunc" => Op::Intrinsic(Intrinsic::Trunc),
            _ => match BINARY_OPS.parse(name.as_bytes()).or(CASTS.parse(name.as_bytes())) {
                Some(op) => op,
                None => Op::Intrinsic(Intrinsic::from_name(&format!("llvm.{name}"))?),
            },
        };
        Some(Constrained {
            op,
            operands,
            rounds_dynamically: words().any(|word| word.starts_with("round.") && word != "round.tonearest"),
            raises: words().any(|word| word == "fpexcept.strict"),
        })
    }

    /// The string of a metadata argument, whether it stands alone or is the first of a node.
    pub fn metadata_text(&self, value: Value) -> Option<&str> {
        let ConstKind::Metadata(metadata) = &self.as_constant(value)?.kind else { return None };
        metadata.as_str().or_else(|| metadata.operands().first()?.as_str())
    }
}
