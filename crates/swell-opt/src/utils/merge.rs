//! Keeps an instruction's promises true when it comes to stand for another, or to run more often.

use swell_ir::{Access, Attr, Body, Hashed, Inst, Op};

/// Metadata that stays true, or at worst gives poison, wherever the instruction runs.
const PLACELESS: [&str; 6] = ["fpmath", "range", "nonnull", "align", "annotation", "prof"];

/// Weakens `kept` to what it and `dropped` both promise.
pub fn merge_into(body: &mut Body, kept: Inst, dropped: Inst) {
    body.set_flags(kept, body.flags(kept) & body.flags(dropped));
    if body.attachments(kept) != body.attachments(dropped) {
        let other = body.attachments(dropped);
        let shared = body.attachments(kept).filtered(|kind, value| other.get(kind) == Some(value));
        body.set_attachments(kept, shared);
    }
    if body.call_site(kept).attrs.ret != body.call_site(dropped).attrs.ret {
        let mut site = (**body.call_site(kept)).clone();
        let abi = site.attrs.ret.flags & (Attr::SIGN_EXT | Attr::ZERO_EXT | Attr::INREG);
        site.attrs.ret = Default::default();
        site.attrs.ret.flags = abi;
        body.set_call_site(kept, Hashed::new(site));
    }
}

/// Like [`merge_into`], for a `kept` that will run on paths where only `dropped` did.
pub fn merge_paths(body: &mut Body, kept: Inst, dropped: Inst) {
    merge_into(body, kept, dropped);
    if let (Some(access), Some(other)) = (body.op(kept).access(), body.op(dropped).access()) {
        body.set_op(
            kept,
            body.op(kept).with_access(Access { align: access.align.min(other.align), ..access }),
        );
    }
}

/// Drops the promises whose breach is undefined behaviour, as they may hold only where the
/// instruction stood.
pub fn drop_assumptions(body: &mut Body, inst: Inst) {
    if !body.attachments(inst).is_empty() {
        let kept = body.attachments(inst).filtered(|kind, _| PLACELESS.contains(&kind));
        body.set_attachments(inst, kept);
    }
    if matches!(body.op(inst), Op::Call | Op::Intrinsic(_)) {
        let attrs = &body.call_site(inst).attrs;
        if attrs
            .params
            .iter()
            .chain([&attrs.ret])
            .any(|attrs| attrs.has(Attr::NO_UNDEF) || attrs.dereferenceable != 0)
        {
            let mut site = (**body.call_site(inst)).clone();
            for attrs in site.attrs.params.iter_mut().chain([&mut site.attrs.ret]) {
                attrs.flags.remove(Attr::NO_UNDEF);
                attrs.dereferenceable = 0;
            }
            body.set_call_site(inst, Hashed::new(site));
        }
    }
}
