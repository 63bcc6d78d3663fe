//! Intrinsics that only move the elements of vectors.

use std::ops::Range;

use swell_ir::Intrinsic::{self, *};
use swell_ir::{Body, Builder, Inst, Type, Value};
use swell_pass::Context;

pub fn is_rearrangement(intrinsic: Intrinsic) -> bool {
    matches!(
        intrinsic,
        VectorReverse
            | VectorExtract
            | VectorInsert
            | VectorInterleave2
            | VectorDeinterleave2
            | VectorSpliceLeft
            | VectorSpliceRight
    )
}

pub fn expand(body: &mut Body, cx: &Context, inst: Inst) {
    let intrinsic = body.intrinsic(inst).expect("an intrinsic");
    let (ty, args) = (body.ty(inst), body.operands(inst).to_vec());
    match rearrange(&mut body.before(inst), intrinsic, ty, &args) {
        Some(result) => body.replace(inst, result),
        None => cx.refuse_inst(
            body,
            inst,
            format!("the vectors and the index of `llvm.{}` do not fit together", intrinsic.name()),
        ),
    }
}

fn rearrange(b: &mut Builder, intrinsic: Intrinsic, ty: Type, args: &[Value]) -> Option<Value> {
    let (sources, index) = match args.split_last() {
        Some((&last, sources)) if !b.body.ty(last).is_vector() => {
            (sources, u32::try_from(b.body.as_int(last)?).ok().filter(|&index| index <= Type::LIMIT)?)
        }
        _ => (args, 0),
    };
    let lanes = b.body.ty(args[0]).lanes();
    match intrinsic {
        VectorReverse => gather(b, ty, sources, |lane| lanes - 1 - lane),
        VectorExtract | VectorSpliceLeft => gather(b, ty, sources, |lane| index + lane),
        VectorSpliceRight => {
            let start = lanes.checked_sub(index)?;
            gather(b, ty, sources, |lane| start + lane)
        }
        VectorInsert => {
            let inserted: Range<u32> = index..index + b.body.ty(args[1]).lanes();
            (inserted.end <= lanes).then_some(())?;
            gather(b, ty, sources, |lane| if inserted.contains(&lane) { lanes + lane - index } else { lane })
        }
        VectorInterleave2 => gather(b, ty, sources, |lane| lane / 2 + lane % 2 * lanes),
        _ => {
            let mut pair = b.body.poison(ty);
            for member in 0..2 {
                let half = gather(b, ty.member(0)?, sources, |lane| 2 * lane + member)?;
                pair = b.insert_value(pair, half, member);
            }
            Some(pair)
        }
    }
}

/// A vector of the elements that `pick` chooses, which counts through all the sources.
fn gather(b: &mut Builder, ty: Type, sources: &[Value], pick: impl Fn(u32) -> u32) -> Option<Value> {
    let first = b.body.ty(sources[0]).lanes();
    let mut result = b.body.poison(ty);
    for lane in 0..ty.lanes() {
        let picked = pick(lane);
        let (source, index) =
            if picked < first { (sources[0], picked) } else { (*sources.get(1)?, picked - first) };
        (index < b.body.ty(source).lanes() && b.body.ty(source).scalar() == ty.scalar()).then_some(())?;
        let element = b.extract_element(source, index);
        result = b.insert_element(result, element, lane);
    }
    Some(result)
}
