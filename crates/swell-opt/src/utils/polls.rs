//! The accesses by which a loop may wait for another thread.

use swell_ir::{Body, Inst, Op};

use crate::memory::sroa::root_alloca;

/// How many instructions lie at most between a poll and what it decides.
const MAX_USERS: usize = 32;

/// Whether an instruction is an atomic or volatile read whose result may decide a branch.
///
/// A loop around one may be a spin lock, whose tries must all stay in that one loop: a lane that got the
/// lock in a copy would wait, holding it, for the lanes that spin.
#[inline]
pub fn is_poll(body: &Body, inst: Inst) -> bool {
    body.op(inst).access().is_some_and(|access| !access.is_plain()) && decides_branch(body, inst)
}

fn decides_branch(body: &Body, read: Inst) -> bool {
    let (mut users, mut done) = (vec![read], 0);
    while let Some(&inst) = users.get(done).filter(|_| users.len() < MAX_USERS) {
        done += 1;
        for user in body.users(inst).take(MAX_USERS) {
            match body.op(user) {
                Op::CondBr | Op::Switch => return true,
                // Unoptimized code passes it through a variable.
                Op::Store(_) if root_alloca(body, body.operand(user, 1)).is_some() => {
                    for other in body.users(body.operand(user, 1)).take(MAX_USERS) {
                        if matches!(body.op(other), Op::Load(_)) && !users.contains(&other) {
                            users.push(other);
                        }
                    }
                }
                _ if users.contains(&user) => {}
                _ => users.push(user),
            }
        }
    }
    false
}
