//! LLVM's own options, which come after `-mllvm` or `-plugin-opt`. Nearly all of its thousands only tune or watch it.

/// The starts of those that change what a program does, or what comes out.
#[rustfmt::skip]
const MEANINGFUL: &[&str] = &[
    // Attributes and arithmetic.
    "force-attribute", "force-remove-attribute", "forceattrs-csv-path", "denormal-fp-math", "fp-contract", "amdgpu-use-native",
    "amdgpu-mode-register", "enable-sign-dependent-rounding-fp-math",
    // Memory, stacks and traps.
    "amdgpu-scalarize-global-loads", "amdgpu-waitcnt-forcezero", "amdgpu-waitcnt-load-forcezero", "amdgpu-snop-padding",
    "amdgpu-assume-", "trap-func", "trap-unreachable",
    // Symbols, added code and other outputs.
    "internalize-public-api", "amdgpu-lower-global-ctor-dtor", "amdgpu-enable-hipstdpar", "load=", "load-pass-plugin",
    "stop-after", "stop-before", "start-after", "start-before", "emit-llvm", "emit-asm",
];

/// swell honours none of these, so it refuses them.
pub fn changes_meaning(option: &str) -> bool {
    MEANINGFUL.iter().any(|start| option.trim_start_matches('-').starts_with(start))
}
