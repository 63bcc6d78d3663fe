//! The predefined pipelines. Each is one table of pipeline text, whose rows apply at some levels.
//!
//! The order of `default` and `lto` is LLVM's.

use swell_ir::Module;
use swell_pass::Level::{self, O0, O1, O2, O3, Os, Oz};
use swell_pass::{ModuleContext, Pipeline, Registry, Table, Wrapper};

type Row = (&'static [Level], &'static str);

const ALL: &[Level] = &Level::ALL;
const O1_UP: &[Level] = &[O1, O2, O3, Os, Oz];
const O2_UP: &[Level] = &[O2, O3, Os, Oz];
const SPEED: &[Level] = &[O1, O2, O3];
const NOT_OZ: &[Level] = &[O2, O3, Os];

/// What `swell build` runs before `default`: it settles linkage and drops what no kernel needs.
#[rustfmt::skip]
const WHOLE_PROGRAM: &[Row] = &[
    (ALL, "resolve-aliases, amdgpu-lower-ctor-dtor, internalize, globaldce"),
];

/// The preparation of IR for instruction selection. `amdgpu-attributor` decides which implicit inputs
/// a function gets, so no pass after it may ask for another.
#[rustfmt::skip]
const CODEGEN: &[Row] = &[
    (ALL,    "resolve-aliases, amdgpu-lower-ctor-dtor, expand-variadics, function("),
    (ALL,        "lower-constant-intrinsics"),
    (&[O0],      "amdgpu-library-settings"),
    (O1_UP,      "infer-address-spaces, sroa, amdgpu-promote-alloca"),
    (ALL,        "amdgpu-spin-locks"),
    (O1_UP,      "amdgpu-atomic-optimizer"),
    (ALL,        "amdgpu-expand"),
    (O1_UP,      "loop(licm)"),
    (ALL,    "), globaldce, amdgpu-lower-module-lds<addresses>, amdgpu-attributor"),
    (ALL,    "cgscc(function("),
    (O1_UP,      "separate-const-offset-from-gep, early-cse"),
    (O1_UP,      "infer-alignment, load-store-vectorizer"),
    (O1_UP,      "loop(loop-reduce)"),
    (ALL,        "lower-switch"),
    (O1_UP,      "sink, stack-coloring"),
    (ALL,        "amdgpu-waterfall"),
    (ALL,        "region(amdgpu-lower-control-flow)"),
    (ALL,    "))"),
];

#[rustfmt::skip]
const DEFAULT: &[Row] = &[
    (&[O0],  "function(amdgpu-usenative), amdgpu-printf-runtime-binding, always-inline"),
    (&[O0],  "coro-cond(coro-early, cgscc(coro-split), coro-cleanup, globaldce)"),
    (O1_UP,  "annotation2metadata, forceattrs, function(amdgpu-usenative, amdgpu-simplifylib)"),
    (O1_UP,  "inferattrs, coro-early, function(lower-expect, simplifycfg, sroa, early-cse"),
    (&[O3],      "callsite-splitting"),
    (O1_UP,  "), openmp-opt, amdgpu-printf-runtime-binding, amdgpu-unify-metadata"),
    (O1_UP,  "ipsccp<min-size=200>, called-value-propagation, globalopt"),
    (O1_UP,  "function(mem2reg, instcombine, ep<peephole>, simplifycfg<switch-range-to-icmp>)"),
    (O1_UP,  "inliner-wrapper(cgscc(devirt<4>(inline<only-mandatory>, inline"),
    (O1_UP,      "function-attrs<skip-non-recursive-function-attrs>"),
    (&[O3],      "argpromotion"),
    (&[O2, O3],  "openmp-opt-cgscc"),
    (O1_UP,      "function("),
    (O2_UP,          "amdgpu-promote-kernel-arguments"),
    (O1_UP,          "infer-address-spaces, amdgpu-lower-kernel-attributes, amdgpu-promote-alloca-to-vector"),
    (O1_UP,          "simplification<LEVEL>"),
    (O1_UP,  "), function-attrs, coro-split)))"),
    (O1_UP,  "deadargelim, coro-cleanup, globalopt, globaldce, elim-avail-extern, rpo-function-attrs"),
    (O1_UP,  "recompute-globalsaa, function(optimization<LEVEL>)"),
    (O1_UP,  "globaldce, constmerge, cg-profile, rel-lookup-table-converter"),
    (ALL,    "function(annotation-remarks)"),
];

/// What each function goes through once its callees are inlined.
#[rustfmt::skip]
const SIMPLIFICATION: &[Row] = &[
    (O1_UP,  "sroa, early-cse<memssa>"),
    (O2_UP,  "speculative-execution, jump-threading, correlated-propagation"),
    (O1_UP,  "simplifycfg<switch-range-to-icmp>, instcombine"),
    (O2_UP,  "aggressive-instcombine, constraint-elimination"),
    (SPEED,  "libcalls-shrinkwrap"),
    (O1_UP,  "ep<peephole>"),
    (O2_UP,  "tailcallelim"),
    (O1_UP,  "simplifycfg<switch-range-to-icmp>, reassociate"),
    (O1_UP,  "loop(loop-instsimplify, loop-simplifycfg, licm<no-allowspeculation>"),
    (&[O1, O2, O3, Os], "loop-rotate"),
    (&[Oz],      "loop-rotate<no-header-duplication>"),
    (&[O1, O2, Os, Oz], "licm, simple-loop-unswitch"),
    (&[O3],      "licm, simple-loop-unswitch<nontrivial>"),
    (O1_UP,  "), simplifycfg<switch-range-to-icmp>, instcombine"),
    (O1_UP,  "loop(loop-idiom, indvars, loop-deletion, loop-unroll-full), sroa"),
    (&[O1],  "memcpyopt"),
    (O2_UP,  "vector-combine, mldst-motion, gvn"),
    (O1_UP,  "sccp, bdce, instcombine, ep<peephole>"),
    (O2_UP,  "jump-threading, correlated-propagation, adce, memcpyopt, dse, move-auto-init, loop(licm)"),
    (O1_UP,  "coro-elide"),
    (&[O1],  "adce, simplifycfg<switch-range-to-icmp>"),
    (O2_UP,  "simplifycfg<switch-range-to-icmp;hoist-common-insts;sink-common-insts>"),
    (O1_UP,  "instcombine, ep<peephole>"),
];

/// What the functions that remain after inlining go through.
#[rustfmt::skip]
const OPTIMIZATION: &[Row] = &[
    (O1_UP,  "float2int, lower-constant-intrinsics"),
    (&[O3],  "chr"),
    (O1_UP,  "ep<vectorizer-start>"),
    (&[O1, O2, O3, Os], "loop(loop-rotate, loop-deletion)"),
    (&[Oz],  "loop(loop-rotate<no-header-duplication>, loop-deletion)"),
    (O1_UP,  "loop-distribute, inject-tli-mappings, loop-vectorize, loop-load-elim, instcombine"),
    (O1_UP,  "late-simplifycfg"),
    (NOT_OZ, "slp-vectorizer"),
    (O1_UP,  "vector-combine, instcombine, loop-unroll, transform-warning, sroa<preserve-cfg>, instcombine"),
    (O1_UP,  "loop(licm), alignment-from-assumptions, ep<vectorizer-end>, loop-sink, instsimplify"),
    (O1_UP,  "div-rem-pairs, tailcallelim, simplifycfg<switch-range-to-icmp>"),
];

const LATE_SIMPLIFYCFG: &str = "simplifycfg<forward-switch-cond;switch-range-to-icmp;switch-to-lookup;\
    no-keep-loops;hoist-common-insts;sink-common-insts>";

#[rustfmt::skip]
const LTO: &[Row] = &[
    (O1_UP,  "openmp-opt, globaldce, inferattrs"),
    (O2_UP,  "function(callsite-splitting), ipsccp<min-size=200>, called-value-propagation"),
    (O1_UP,  "cgscc(function-attrs), rpo-function-attrs"),
    (O2_UP,  "globalopt, function(mem2reg), constmerge, deadargelim"),
    (O2_UP,  "function(instcombine, aggressive-instcombine, ep<peephole>)"),
    (O2_UP,  "inliner-wrapper(cgscc(inline<only-mandatory>, inline))"),
    (O2_UP,  "globalopt, openmp-opt, globaldce, cgscc(argpromotion)"),
    (O2_UP,  "function(instcombine, ep<peephole>, constraint-elimination, jump-threading, sroa, tailcallelim)"),
    (O2_UP,  "cgscc(function-attrs), cgscc(openmp-opt-cgscc)"),
    (O2_UP,  "function(loop(licm), gvn, memcpyopt, dse, move-auto-init, mldst-motion, ep<vectorizer-start>"),
    (O2_UP,      "loop(indvars, loop-deletion, loop-unroll-full), loop-distribute, loop-vectorize"),
    (O2_UP,      "infer-alignment, loop-unroll, transform-warning, sroa<preserve-cfg>, instcombine"),
    (O2_UP,      "late-simplifycfg, sccp, instcombine, bdce"),
    (NOT_OZ,     "slp-vectorizer"),
    (O2_UP,      "vector-combine, infer-alignment, instcombine, loop(licm), alignment-from-assumptions"),
    (O2_UP,      "ep<vectorizer-end>, ep<peephole>, jump-threading"),
    (O2_UP,      "loop-sink, div-rem-pairs, simplifycfg<switch-range-to-icmp;hoist-common-insts>"),
    (O2_UP,  "), elim-avail-extern, globaldce, cg-profile"),
    (ALL,    "function(annotation-remarks)"),
];

/// Each table's name, and whether the code would be wrong without it.
const TABLES: &[(&str, &[Row], bool)] = &[
    ("default", DEFAULT, false),
    ("lto", LTO, false),
    ("simplification", SIMPLIFICATION, false),
    ("optimization", OPTIMIZATION, false),
    ("whole-program", WHOLE_PROGRAM, true),
    ("codegen", CODEGEN, true),
];

const WRAPPERS: &[Wrapper] = &[
    Wrapper {
        name: "inliner-wrapper",
        trace_name: "ModuleInlinerWrapperPass",
        enter: crate::ipo::inline::plan,
    },
    Wrapper { name: "coro-cond", trace_name: "CoroConditionalWrapper", enter: has_coroutines },
];

fn has_coroutines(module: &mut Module, _: &ModuleContext) -> bool {
    module.functions.keys().any(|name| name.starts_with("llvm.coro."))
}

/// What the command line adds to a pipeline.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Extensions {
    /// Function passes for `peephole`, `vectorizer-start` and `vectorizer-end`.
    pub points: Vec<(String, String)>,
    /// Parameters for each invocation of a pass.
    pub params: Vec<(String, String)>,
}

/// Reads a pipeline string.
pub fn parse_pipeline(text: &str, extensions: &Extensions) -> Result<Pipeline, String> {
    let tables = |name: &str, params: &str| table(name, params, extensions);
    let registry = Registry {
        passes: crate::PASSES,
        wrappers: WRAPPERS,
        tables: &tables,
        extra_params: &extensions.params,
    };
    for (_, passes) in &extensions.points {
        Registry { tables: &|_, _| None, ..registry }.parse(&format!("function({passes})"))?;
    }
    registry.parse(text)
}

fn table(name: &str, params: &str, extensions: &Extensions) -> Option<Table> {
    let text = match name {
        "ep" => {
            let passes = extensions.points.iter().filter(|(point, _)| point == params);
            passes.map(|(_, passes)| format!("{passes},")).collect()
        }
        "late-simplifycfg" => LATE_SIMPLIFYCFG.into(),
        // These manage LLVM's cache of analyses by hand, which dependency tracking makes needless.
        "invalidate" | "require" => String::new(),
        _ => {
            let &(_, rows, required) = TABLES.iter().find(|table| table.0 == name)?;
            let level = Level::from_name(params)?;
            let rows: Vec<&str> = rows.iter().filter(|row| row.0.contains(&level)).map(|row| row.1).collect();
            return Some(Table { text: rows.join(",").replace("LEVEL", params), required });
        }
    };
    Some(Table { text, required: false })
}

#[cfg(test)]
mod tests {
    use expect_test::expect;

    use super::*;

    fn nested(text: &str) -> String {
        parse_pipeline(text, &Extensions::default())
            .map_or_else(|error| error, |pipeline| pipeline.to_string())
    }

    #[test]
    fn passes_get_the_scopes_that_they_need() {
        let texts = [
            "sroa,licm,no-op-loop,gvn<no-pre>,globaldce,inline",
            "inline,sroa,function-attrs",
            "module(function<eager-inv>(loop-mssa(licm)),invalidate<all>)",
            "sora",
            "function(globaldce)",
            "loop(sroa)",
            "sroa(gvn)",
            "function(sroa",
            "default<O4>",
        ];
        expect![[r#"
            function(sroa,loop(licm,no-op-loop),gvn<no-pre>),globaldce,cgscc(inline)
            cgscc(inline,function(sroa),function-attrs)
            function(loop(licm))
            unknown pass `sora`; the nearest name is `sroa`
            `globaldce` is a module pass and cannot run in `function(...)`
            `sroa` is a function pass and cannot run in `loop(...)`
            `sroa` cannot hold other passes
            the brackets of `function(sroa` do not match
            unknown pass `default<O4>`; the nearest name is `default<O3>`
        "#]]
        .assert_eq(&texts.map(|text| nested(text) + "\n").concat());
    }

    #[test]
    fn each_table_prints_as_a_string_that_means_the_same() {
        for (table, level) in TABLES.iter().flat_map(|table| Level::ALL.map(|level| (table.0, level))) {
            let text =
                parse_pipeline(&format!("{table}<{level:?}>"), &Extensions::default()).unwrap().to_string();
            assert_eq!(nested(&text), text);
        }
    }
}
