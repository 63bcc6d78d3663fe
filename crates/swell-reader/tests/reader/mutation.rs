//! Damaged input never panics, and what is still accepted can be printed, written and read again.

use fastrand::Rng;
use swell_reader::{Options, Unit, write_bitcode};

use crate::{DEBUG, DEBUG_BITCODE, EVERYTHING, EVERYTHING_BITCODE, OLD, OLD_BITCODE, read, with_large_stack};

/// `SWELL_MUTATIONS` asks for a longer run.
fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("SWELL_MUTATIONS").map_or(600, |count| count.parse().expect("a number"))
}

fn check(input: Vec<u8>) {
    let module = Unit::open(input.clone(), Options { content_names: true }).and_then(|unit| {
        for name in unit.symbols().functions.keys().filter(|name| unit.is_defined(name)) {
            _ = unit.key(name);
        }
        unit.to_module()
    });
    match module {
        Err(error) => assert!(error.render("input", &input).starts_with("error: input")),
        Ok(module) => {
            for copy in [read(module.to_string()), read(write_bitcode(&module))] {
                swell_ir::verify(&copy).unwrap();
                assert!(copy.functions.keys().eq(module.functions.keys()));
            }
        }
    }
}

#[test]
fn text_survives_mutation() {
    with_large_stack(|| {
        for seed in seeds() {
            let mut rng = Rng::with_seed(seed);
            let text = [EVERYTHING, EVERYTHING, DEBUG, OLD][rng.usize(..4)];
            let mut pieces: Vec<&str> = text.split_inclusive([' ', '\n', '(', '{']).collect();
            for _ in 0..rng.usize(1..3) {
                let [a, b] = [(); 2].map(|()| rng.usize(..pieces.len()));
                // Putting one type, name or number in another's place gets furthest.
                let similar = pieces[b..]
                    .iter()
                    .find(|other| other.bytes().next() == pieces[a].bytes().next())
                    .copied();
                match rng.usize(..8) {
                    0 => _ = pieces.remove(a),
                    1 => pieces.truncate(a + 1),
                    2 => pieces[a] = &pieces[a][..rng.usize(..=pieces[a].len())],
                    3 | 4 => pieces[a] = pieces[b],
                    _ => pieces[a] = similar.unwrap_or("void "),
                }
                pieces.push("");
            }
            check(pieces.concat().into_bytes());
        }
    });
}

#[test]
fn bitcode_survives_mutation() {
    with_large_stack(|| {
        let own = write_bitcode(&read(EVERYTHING));
        for seed in seeds() {
            let mut rng = Rng::with_seed(seed);
            let mut bytes = [EVERYTHING_BITCODE, &own, DEBUG_BITCODE, OLD_BITCODE][rng.usize(..4)].to_vec();
            for _ in 0..rng.usize(1..3) {
                let index = rng.usize(..bytes.len());
                bytes[index] ^= if rng.bool() { 1 << rng.u8(..8) } else { rng.u8(..) };
            }
            check(bytes);
        }
    });
}
