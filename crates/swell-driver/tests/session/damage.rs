//! Damaged pipeline strings are refused or run, and never panic.

use fastrand::Rng;
use swell_driver::tools::{Extensions, parse_pipeline};

#[test]
fn pipeline_strings_survive_mutation() {
    const TEXT: &str = "module(cgscc(devirt<4>(inline,function<eager-inv>(sroa<modify-cfg>,loop-mssa(licm,loop-rotate),\
        simplifycfg<bonus-inst-threshold=1;no-keep-loops>)))),require<domtree>,default<O1>,globaldce";
    let mut accepted = 0;
    for seed in 0..std::env::var("SWELL_MUTATIONS").map_or(1000, |count| count.parse().unwrap()) {
        let mut rng = Rng::with_seed(seed);
        let mut pieces: Vec<&str> = TEXT.split_inclusive(['(', ')', '<', '>', ',', ';', '=']).collect();
        for _ in 0..rng.usize(1..3) {
            let [a, b] = [(); 2].map(|()| rng.usize(..pieces.len()));
            pieces[a] = [
                "",
                "é",
                "99999999999>",
                pieces[b],
                pieces[b],
                pieces[a].get(..rng.usize(..9)).unwrap_or_default(),
            ][rng.usize(..6)];
        }
        match parse_pipeline(&pieces.concat(), &Extensions::default()) {
            Ok(_) => accepted += 1,
            Err(message) => assert!(!message.is_empty()),
        }
    }
    assert!(accepted > 20, "{accepted}");
    let deep = format!("{}sroa{}", "function(".repeat(200_000), ")".repeat(200_000));
    assert!(parse_pipeline(&deep, &Extensions::default()).is_err_and(|message| message.len() < 300));
}
