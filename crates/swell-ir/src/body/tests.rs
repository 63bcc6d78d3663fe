use super::*;

/// An entry that branches to the first of two blocks that return.
fn fork() -> (Body, [Block; 3]) {
    let mut body = Body::new(&[]);
    let blocks = [(); 3].map(|()| body.add_block());
    body.set_terminator(blocks[0], Op::Br, &[], &[blocks[1]]);
    blocks[1..].iter().for_each(|&block| _ = body.set_terminator(block, Op::Ret, &[], &[]));
    (body, blocks)
}

#[test]
fn successors_follow_whichever_of_two_terminators_stays() {
    for place in [Position::Before, Position::After] {
        for keeps_new in [false, true] {
            let (mut body, [entry, first, second]) = fork();
            let old = body.terminator(entry);
            let new = body.insert(place(old), Head::new(Op::Br, Type::VOID), &[], &[second]);
            body.remove(if keeps_new { old } else { new });
            assert_eq!(body.succs(entry), [if keeps_new { second } else { first }]);
        }
    }
}

#[test]
fn edges_move_with_the_tail_of_a_block() {
    let (mut body, [entry, first, _]) = fork();
    let tail = body.split_block(body.terminator(entry));
    assert_eq!([body.succs(entry), body.succs(tail), body.preds(first)], [[tail], [first], [tail]]);
    body.merge_into_pred(tail);
    assert_eq!([body.succs(entry), body.preds(first)], [[first], [entry]]);
    assert_eq!(body.succs(tail), []);
}

#[test]
fn only_hashed_revisions_of_one_body_are_equal() {
    let (body, _) = fork();
    assert_eq!(body.seal().0, body.seal().0);
    assert_ne!(body.seal_without_hash().0, body.seal_without_hash().0);
}
