//! Refuses to compile a function for another GPU than its front end meant, where that changes its results.
//!
//! A front end builds facts about its GPU into the IR: the number of lanes, the format of 8-bit floats, the
//! bits of buffer resources and of hardware registers. Ordinary arithmetic rests on none of them, so it is
//! the intrinsics that a function uses which show whether it can move.

use swell_ir::{Body, Diagnostic, Module, Place};
use swell_isa::{Feature, Target};

/// Something that GPUs differ in.
struct Difference {
    what: &'static str,
    differs: fn(&Target, &Target) -> bool,
    /// Parts of the names of the `amdgcn` intrinsics that rest on it.
    intrinsics: &'static [&'static str],
}

const DIFFERENCES: [Difference; 4] = [
    Difference {
        what: "the format of 8-bit floats",
        differs: |a, b| a.has(Feature::FnuzFloats) != b.has(Feature::FnuzFloats),
        intrinsics: &["fp8", "bf8"],
    },
    Difference {
        what: "the number of lanes in a wave",
        differs: |a, b| a.wave_size() != b.wave_size(),
        intrinsics: &["lane", "ballot", "icmp", "fcmp", "mbcnt", "permute", "swizzle", "dpp", "wave.", "wwm"],
    },
    Difference {
        what: "the bits of buffer resources and cache policies",
        differs: |a, b| a.generation() != b.generation(),
        intrinsics: &["buffer.load", "buffer.store", "buffer.atomic", "buffer.rsrc"],
    },
    Difference {
        what: "the numbers of counters, messages and hardware registers",
        differs: |a, b| a.generation() != b.generation(),
        intrinsics: &["s.waitcnt", "s.getreg", "s.setreg", "s.sendmsg"],
    },
];

/// `features` are those of the options. A wave size that they name is the user's own choice.
pub fn check(module: &Module, target: &Target, features: &str) -> Result<(), Diagnostic> {
    for function in module.functions.values() {
        let header = &function.header;
        let (Some(body), Some(gpu)) = (&function.body, header.settings().cpu.as_deref()) else { continue };
        if gpu == target.name() {
            continue;
        }
        let wishes = header.settings().features.as_deref().unwrap_or_default();
        let meant = Target::from_name(gpu).and_then(|it| it.with_features(wishes)?.with_features(features));
        let Ok(meant) = meant else { continue };
        for Difference { what, intrinsics, .. } in
            DIFFERENCES.iter().filter(|it| (it.differs)(&meant, target))
        {
            if let Some(intrinsic) = find_intrinsic(body, intrinsics) {
                let (name, other) = (header.name(), target.name());
                let message = format!(
                    "`@{name}` was made for {gpu} and uses `llvm.amdgcn.{intrinsic}`, but {other} differs in {what}; \
                     run the front end for {other}"
                );
                return Err(Diagnostic::new(Place::Symbol(name.clone()), message));
            }
        }
    }
    Ok(())
}

/// The first `amdgcn` intrinsic whose name has one of `parts`, without that prefix.
fn find_intrinsic<'a>(body: &'a Body, parts: &[&str]) -> Option<&'a str> {
    body.all_insts().find_map(|inst| {
        let name = match body.op(inst) {
            swell_ir::Op::Intrinsic(intrinsic) => intrinsic.name(),
            swell_ir::Op::Call => body.direct_callee(inst)?.strip_prefix("llvm.")?,
            _ => return None,
        };
        name.strip_prefix("amdgcn.").filter(|name| parts.iter().any(|part| name.contains(part)))
    })
}
