//! `swell targets`: the GPUs that swell knows.

use swell_isa::{Feature, Opcode, Target};

type Has = fn(&Target) -> bool;

const FEATURES: [(&str, Has); 8] = [
    ("mfma", |target| target.has(Feature::Agprs)),
    ("wmma", |target| target.has(Feature::Vopd)),
    ("dual-issue", |target| target.has(Feature::Vopd)),
    ("packed-f32", |target| target.supports(Opcode::V_PK_FMA_F32)),
    ("fp8", |target| target.supports(Opcode::V_CVT_F32_FP8)),
    ("scalar-float", |target| target.has(Feature::ScalarFloat)),
    ("xnack", |target| target.has(Feature::Xnack)),
    ("sramecc", |target| target.has(Feature::Sramecc)),
];

pub fn table() -> String {
    let row = |[name, family, lanes, vgprs, lds, features]: [&str; 6]| {
        format!("{name:17}{family:10}{lanes:8}{vgprs:>10}{lds:>9}  {features}").trim_end().to_owned() + "\n"
    };
    let rows = Target::all().map(|target| {
        let lanes = if target.has(Feature::Wave32) { "32, 64" } else { "64" };
        let features: Vec<&str> =
            FEATURES.iter().filter(|(_, has)| has(&target)).map(|&(name, _)| name).collect();
        let (vgprs, lds) =
            (target.vgpr_file_size().to_string(), format!("{} KiB", target.max_lds_bytes() >> 10));
        row([target.name(), target.family(), lanes, &vgprs, &lds, &features.join(" ")])
    });
    row(["GPU", "Family", "Lanes", "VGPRs/SIMD", "LDS", "Features"]) + &rows.collect::<String>()
}
