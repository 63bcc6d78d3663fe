//! What the attributes that are written as text mean. They are parsed once, when they are set.

use std::fmt;

use bitflags::bitflags;

use crate::{Name, TextAttr, Type};

/// The keys of the attributes with values that passes write.
pub mod key {
    pub const CPU: &str = "target-cpu";
    pub const FEATURES: &str = "target-features";
    pub const DENORMALS: &str = "denormal-fp-math";
    pub const DENORMALS_F32: &str = "denormal-fp-math-f32";
    pub const WORKGROUP_SIZE: &str = "amdgpu-flat-work-group-size";
    pub const LDS_BYTES: &str = "amdgpu-lds-size";
    pub const UNSHARED_CLASS: &str = "swell-unshared";
    pub const READS_UNSHARED: &str = "swell-reads-unshared";
    pub const WRITES_UNSHARED: &str = "swell-writes-unshared";
}

macro_rules! switches {
    ($($(#[doc = $doc:literal])* $flag:ident $key:literal = $value:literal)*) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum Bit { $($flag),* }

        bitflags! {
            /// The attributes that are on or off.
            #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
            pub struct Switch: u32 { $($(#[doc = $doc])* const $flag = 1 << Bit::$flag as u32;)* }
        }

        impl Switch {
            /// Each one's key, and the value that turns it on. An empty one stands for any.
            pub(crate) const SPELLINGS: &[(Switch, &str, &str)] = &[$((Switch::$flag, $key, $value)),*];

            fn of(key: &str, value: &str) -> Switch {
                match key {
                    $($key if $value.is_empty() || value == $value => Switch::$flag,)*
                    _ => Switch::empty(),
                }
            }
        }
    };
}

switches! {
    NO_WORKITEM_X "amdgpu-no-workitem-id-x" = ""
    NO_WORKITEM_Y "amdgpu-no-workitem-id-y" = ""
    NO_WORKITEM_Z "amdgpu-no-workitem-id-z" = ""
    NO_WORKGROUP_X "amdgpu-no-workgroup-id-x" = ""
    NO_WORKGROUP_Y "amdgpu-no-workgroup-id-y" = ""
    NO_WORKGROUP_Z "amdgpu-no-workgroup-id-z" = ""
    NO_DISPATCH_PTR "amdgpu-no-dispatch-ptr" = ""
    NO_DISPATCH_ID "amdgpu-no-dispatch-id" = ""
    NO_IMPLICIT_ARGUMENTS "amdgpu-no-implicitarg-ptr" = ""
    NO_LDS_KERNEL_ID "amdgpu-no-lds-kernel-id" = ""
    NO_QUEUE_PTR "amdgpu-no-queue-ptr" = ""
    NO_HOSTCALL_PTR "amdgpu-no-hostcall-ptr" = ""
    NO_MULTIGRID_SYNC "amdgpu-no-multigrid-sync-arg" = ""
    NO_HEAP_PTR "amdgpu-no-heap-ptr" = ""
    NO_DEFAULT_QUEUE "amdgpu-no-default-queue" = ""
    NO_COMPLETION_ACTION "amdgpu-no-completion-action" = ""
    NO_IEEE_MODE "amdgpu-ieee" = "false"
    NO_DX10_CLAMP "amdgpu-dx10-clamp" = "false"
    NO_TAIL_CALLS "disable-tail-calls" = "true"
    UNSAFE_FP_MATH "unsafe-fp-math" = "true"
    NO_INFINITIES "no-infs-fp-math" = "true"
    NO_NANS "no-nans-fp-math" = "true"
    NO_SIGNED_ZEROS "no-signed-zeros-fp-math" = "true"
    APPROXIMATE_FUNCTIONS "approx-func-fp-math" = "true"
    UNSAFE_FP_ATOMICS "amdgpu-unsafe-fp-atomics" = "true"
    UNIFORM_WORKGROUPS "uniform-work-group-size" = "true"
    DYNAMIC_LDS "amdgpu-dynamic-lds" = ""
    DEVICE_INIT "device-init" = ""
    DEVICE_FINI "device-fini" = ""
    /// A coroutine that has not been split.
    PRESPLIT "presplitcoroutine" = ""
    /// The function will be inlined at its only call. A bottom-up stage leaves it as it is, so that its code is
    /// simplified once, in the caller, and not again at each level of a chain of calls.
    INLINE_ONCE "swell-inline-once" = ""
    /// The function has a parameter to promote. The mark lasts until its stage ends.
    PROMOTABLE "swell-promotable" = ""
}

impl Switch {
    /// All that say that a function does without an implicit input.
    pub const NO_INPUTS: Switch = Switch::from_bits_retain(Switch::NO_COMPLETION_ACTION.bits() * 2 - 1);
    /// All that loosen the rules for a function's arithmetic.
    pub const FAST_MATH: Switch = Switch::UNSAFE_FP_MATH
        .union(Switch::NO_INFINITIES)
        .union(Switch::NO_NANS)
        .union(Switch::NO_SIGNED_ZEROS)
        .union(Switch::APPROXIMATE_FUNCTIONS);
}

/// How denormal numbers are treated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Denormal {
    Ieee,
    PreserveSign,
    /// It allows flushing to +0, which the hardware cannot do. So they are kept.
    PositiveZero,
    Dynamic,
}

impl Denormal {
    const NAMES: [(Denormal, &str); 4] = [
        (Denormal::Ieee, "ieee"),
        (Denormal::PreserveSign, "preserve-sign"),
        (Denormal::PositiveZero, "positive-zero"),
        (Denormal::Dynamic, "dynamic"),
    ];

    /// A name that we do not know promises nothing.
    fn named(name: &str) -> Denormal {
        let name = if name.is_empty() { "ieee" } else { name };
        Denormal::NAMES.iter().find(|row| row.1 == name).map_or(Denormal::Dynamic, |row| row.0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DenormalMode {
    pub results: Denormal,
    pub operands: Denormal,
}

impl DenormalMode {
    pub const IEEE: DenormalMode = DenormalMode { results: Denormal::Ieee, operands: Denormal::Ieee };
    pub const DYNAMIC: DenormalMode =
        DenormalMode { results: Denormal::Dynamic, operands: Denormal::Dynamic };

    fn parse(text: &str) -> DenormalMode {
        let (results, operands) = text.split_once(',').unwrap_or((text, text));
        DenormalMode { results: Denormal::named(results), operands: Denormal::named(operands) }
    }

    /// As in the mode register: bit 0 keeps denormal operands, and bit 1 denormal results.
    pub fn register_bits(self) -> u8 {
        u8::from(self.operands != Denormal::PreserveSign)
            | u8::from(self.results != Denormal::PreserveSign) << 1
    }

    pub fn is_dynamic(self) -> bool {
        self.results == Denormal::Dynamic || self.operands == Denormal::Dynamic
    }
}

impl fmt::Display for DenormalMode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [results, operands] = [self.results, self.operands].map(|it| Denormal::NAMES[it as usize].1);
        write!(f, "{results},{operands}")
    }
}

/// A number that is missing or does not parse is `None`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Settings {
    pub switches: Switch,
    pub cpu: Option<Name>,
    pub features: Option<Name>,
    pub has_precise_memory: bool,
    pub denormals: DenormalMode,
    pub denormals_f32: DenormalMode,
    /// The least and the most work-items.
    pub workgroup_size: [Option<u32>; 2],
    /// The least and the most.
    pub waves_per_simd: [Option<u32>; 2],
    /// By axis.
    pub max_workgroups: [Option<u32>; 3],
    pub max_vgprs: Option<u32>,
    pub max_sgprs: Option<u32>,
    pub lds_bytes: Option<u32>,
    pub implicit_argument_bytes: Option<u32>,
    pub unroll_threshold: Option<u32>,
    /// Of every pointer in the 32-bit constant address space.
    pub address_high_bits: Option<u32>,
    pub runtime_handle: Option<Name>,
    /// Of a variable whose address is never stored or passed, a class below 64. Classes outlast the renaming that
    /// linking does.
    pub unshared_class: Option<u8>,
    /// As bit masks, the classes of those variables that a function or its callees may read and write.
    pub reads_unshared: u64,
    pub writes_unshared: u64,
}

impl Settings {
    pub(crate) const NONE: Settings = Settings {
        switches: Switch::empty(),
        cpu: None,
        features: None,
        has_precise_memory: false,
        denormals: DenormalMode::IEEE,
        denormals_f32: DenormalMode::IEEE,
        workgroup_size: [None; 2],
        waves_per_simd: [None; 2],
        max_workgroups: [None; 3],
        max_vgprs: None,
        max_sgprs: None,
        lds_bytes: None,
        implicit_argument_bytes: None,
        unroll_threshold: None,
        address_high_bits: None,
        runtime_handle: None,
        unshared_class: None,
        reads_unshared: u64::MAX,
        writes_unshared: u64::MAX,
    };

    pub(crate) fn parse(texts: &[TextAttr]) -> Settings {
        let (mut settings, mut denormals_f32) = (Settings::NONE, None);
        // Where a key is repeated, the first counts.
        for TextAttr { key, value, .. } in texts.iter().rev() {
            match key.as_str() {
                key::CPU => settings.cpu = Some(value.clone()),
                key::FEATURES => {
                    settings.has_precise_memory = value.split(',').any(|it| it == "+precise-memory");
                    settings.features = Some(value.clone());
                }
                key::DENORMALS => settings.denormals = DenormalMode::parse(value),
                key::DENORMALS_F32 => denormals_f32 = Some(DenormalMode::parse(value)),
                key::WORKGROUP_SIZE => settings.workgroup_size = numbers(value),
                key::LDS_BYTES => [settings.lds_bytes] = numbers(value),
                key::UNSHARED_CLASS => settings.unshared_class = value.parse().ok().filter(|&it| it < 64),
                key::READS_UNSHARED => settings.reads_unshared = value.parse().unwrap_or(u64::MAX),
                key::WRITES_UNSHARED => settings.writes_unshared = value.parse().unwrap_or(u64::MAX),
                "amdgpu-waves-per-eu" => settings.waves_per_simd = numbers(value),
                "amdgpu-max-num-workgroups" => settings.max_workgroups = numbers(value),
                "amdgpu-num-vgpr" => [settings.max_vgprs] = numbers(value),
                "amdgpu-num-sgpr" => [settings.max_sgprs] = numbers(value),
                "amdgpu-implicitarg-num-bytes" => [settings.implicit_argument_bytes] = numbers(value),
                "amdgpu-unroll-threshold" => [settings.unroll_threshold] = numbers(value),
                "amdgpu-32bit-address-high-bits" => [settings.address_high_bits] = numbers(value),
                "runtime-handle" => settings.runtime_handle = Some(value.clone()),
                key => settings.switches |= Switch::of(key, value),
            }
        }
        settings.denormals_f32 = denormals_f32.unwrap_or(settings.denormals);
        settings
    }

    #[inline]
    pub fn has(&self, switch: Switch) -> bool {
        self.switches.contains(switch)
    }

    /// For floats of type `ty`, or vectors of them.
    pub fn denormals_of(&self, ty: Type) -> DenormalMode {
        if matches!(ty.scalar(), Type::F32 | Type::BF16) { self.denormals_f32 } else { self.denormals }
    }
}

/// The first `N` of a list with commas, in decimal or hexadecimal.
fn numbers<const N: usize>(text: &str) -> [Option<u32>; N] {
    let mut words = text.split(',').map(str::trim);
    std::array::from_fn(|_| {
        let word = words.next()?;
        word.strip_prefix("0x").map_or(word.parse().ok(), |hex| u32::from_str_radix(hex, 16).ok())
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Attrs;

    #[test]
    fn settings_follow_the_texts() {
        let mut attrs = Attrs::default();
        attrs.set_text(key::DENORMALS, Some("preserve-sign,ieee"));
        attrs.set_text(key::WORKGROUP_SIZE, Some("many, 0x40"));
        attrs.set_text("amdgpu-ieee", Some("true"));
        attrs.set_switches(Switch::all(), Switch::NO_HEAP_PTR | Switch::UNSAFE_FP_MATH);
        assert_eq!(attrs.text("unsafe-fp-math"), Some("true"));
        let settings = attrs.settings();
        assert_eq!(settings.switches, Switch::NO_HEAP_PTR | Switch::UNSAFE_FP_MATH);
        assert_eq!(settings.workgroup_size, [None, Some(64)]);
        assert_eq!(settings.denormals_f32.to_string(), "preserve-sign,ieee");
        assert_eq!(settings.denormals_f32.register_bits(), 1);

        attrs.set_text(key::DENORMALS_F32, Some("dynamic"));
        attrs.set_switches(Switch::NO_INPUTS, Switch::empty());
        assert_eq!(attrs.settings().switches, Switch::UNSAFE_FP_MATH);
        assert_eq!(attrs.settings().denormals_of(Type::F32), DenormalMode::DYNAMIC);
        assert!(!attrs.settings().denormals_of(Type::F64).is_dynamic());
    }
}
