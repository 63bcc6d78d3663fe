//! The cache on disk, as far as it needs no clang.

use super::{BUILD, Folder, kernel};

#[test]
fn a_fresh_process_redoes_only_what_an_edit_reached() {
    let folder = Folder::new();
    let build = || folder.shell(&format!("SWELL_CACHE=cache $SWELL {BUILD} --stats -"));
    let functions = || {
        let stats = folder.shell("SWELL_CACHE=cache $SWELL cache --stats");
        let row = stats.lines().find_map(|line| line.strip_prefix("work on functions")).unwrap();
        Vec::from_iter(row.split_whitespace().map(|figure| figure.parse::<f64>().unwrap()))
    };
    let other = kernel(2).replace("@k", "@other");
    folder.write("k.ll", &(kernel(1) + &other));
    assert!(build().contains(r#""generated":2"#));
    assert!(build().contains(r#""parsed":0,"optimized":0,"generated":0"#));
    folder.write("k.ll", &(kernel(3) + &other));
    build();
    assert!(matches!(functions()[..], [_, _, _, hits] if hits > 0.0));
    let cached = folder.read("k.hsaco");
    folder.run(BUILD);
    assert!(folder.read("k.hsaco") == cached);
    folder.shell("SWELL_CACHE=cache $SWELL cache --clear");
    assert_eq!(functions(), [0.0; 4]);
}

#[test]
fn a_cache_that_cannot_be_used_costs_only_time() {
    let folder = Folder::new();
    folder.shell("mkdir damaged; cp k.ll damaged/cache-1.sqlite");
    for setting in ["SWELL_CACHE=k.ll/cache", "SWELL_CACHE=damaged", "ulimit -f 100; SWELL_CACHE=small"] {
        assert_eq!(folder.shell(&format!("{setting} $SWELL {BUILD}")), "exit 0\n");
    }
}

#[test]
fn a_code_object_names_its_compiler() {
    let folder = Folder::new();
    folder.run(BUILD);
    let name = concat!("swell version ", env!("CARGO_PKG_VERSION"), "\0");
    assert!(memchr::memmem::find(&folder.read("k.hsaco"), name.as_bytes()).is_some());
}
