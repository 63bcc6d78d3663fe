//! Turns budgets into limits for code generation, and says where they were not met.

use swell_codegen::emit::Compiled;
use swell_ir::{Name, NameMap};
use swell_isa::Target;
use swell_object::{KernelMetadata, Object, Resource};

use crate::inspect::Inspection;
use crate::{Budgets, Diagnostic};

/// Further functions are only counted.
const MAX_SHOWN: usize = 5;

/// A function that is over a budget.
#[derive(Clone)]
pub struct Excess {
    function: Name,
    message: String,
    /// Whether registers are to blame, so that the peak of their pressure is the place to show.
    is_pressure: bool,
}

impl Budgets {
    pub(crate) fn limit(&self, target: &Target, options: swell_codegen::Options) -> swell_codegen::Options {
        let for_occupancy = self.min_occupancy.map(|waves| target.vgprs_for_occupancy(waves));
        let max_vgprs = self.max_vgprs.into_iter().chain(for_occupancy).min();
        swell_codegen::Options {
            max_vgprs,
            avoid_spills: self.no_spills || self.max_scratch_bytes.is_some(),
            ..options
        }
    }

    pub(crate) fn check(&self, object: &Object, code: &NameMap<std::sync::Arc<Compiled>>) -> Vec<Excess> {
        if *self == Budgets::default() {
            return Vec::new();
        }
        let kernels = object.metadata.iter().flat_map(|metadata| &metadata.kernels);
        let excess = |kernel: &KernelMetadata| {
            let function = Name::new(&kernel.name);
            let (message, is_pressure) = self.check_kernel(kernel, &code[&function].target)?;
            Some((function.clone(), Excess { function, message, is_pressure }))
        };
        let mut found: NameMap<Excess> = kernels.filter_map(excess).collect();
        for (name, compiled) in code.iter().filter(|_| self.no_spills) {
            let (vgprs, sgprs) = (compiled.summary.vgpr_spills, compiled.summary.sgpr_spills);
            if vgprs + sgprs > 0 {
                let message =
                    format!("spills {vgprs} VGPRs and {sgprs} SGPRs, but `--no-spills` allows none");
                found.entry(name.clone()).or_insert(Excess {
                    function: name.clone(),
                    message,
                    is_pressure: true,
                });
            }
        }
        found.into_values().collect()
    }

    fn check_kernel(&self, kernel: &KernelMetadata, target: &Target) -> Option<(String, bool)> {
        let (vgprs, scratch) = (kernel.vgpr_count, kernel.private_segment_fixed_size);
        if let Some(most) = self.max_vgprs.filter(|&most| vgprs > most) {
            return Some((
                format!("needs {vgprs} VGPRs even with spilling, but `--max-vgprs` allows {most}"),
                true,
            ));
        }
        if let Some(least) = self.min_occupancy
            && let occupancy = kernel.occupancy(target)
            && occupancy.waves < least
        {
            let limits =
                occupancy.limited_by.iter().map(|&it| format!("{} {}", kernel.amount(it), it.unit()));
            let cause = match limits.collect::<Vec<_>>().join(" and ") {
                limits if limits.is_empty() => format!("the most on {}", target.name()),
                limits => format!("limited by its {limits}"),
            };
            let waves = occupancy.waves;
            let message =
                format!("has an occupancy of {waves}, {cause}, but `--min-occupancy` asks for {least}");
            return Some((message, occupancy.limited_by.contains(&Resource::Vgprs)));
        }
        let most = self.max_scratch_bytes?;
        if kernel.uses_dynamic_stack == Some(true) {
            return Some((
                format!("has a stack of unknown size, but `--max-scratch` allows {most} bytes"),
                false,
            ));
        }
        let spills = kernel.vgpr_spill_count.unwrap_or(0) > 0;
        let cause = if spills { "spilled registers" } else { "private variables or calls" };
        let message =
            format!("needs {scratch} bytes of scratch, for {cause}, but `--max-scratch` allows {most}");
        (scratch > most).then_some((message, spills))
    }
}

/// `inspection` is of the same build.
pub fn explain(excesses: &[Excess], inspection: &Inspection) -> Vec<Diagnostic> {
    let describe = |(index, excess): (usize, &Excess)| {
        let Excess { function, message, is_pressure } = excess;
        let mut message = format!("`@{function}` {message}");
        let observed = inspection.observe(function).filter(|_| *is_pressure);
        let peak = observed.and_then(|observed| observed.pressure.get(observed.peak).copied());
        let site = peak.map(|peak| {
            let site = inspection.site(&inspection.module.functions[function], peak.origin);
            let line =
                site.source.first().map(|at| format!(" ({}:{})", at.file, at.line)).unwrap_or_default();
            message += &format!("; its pressure peaks here{line}, with {} VGPRs live", peak.vgprs);
            site
        });
        if index + 1 == MAX_SHOWN && excesses.len() > MAX_SHOWN {
            message += &format!("; {} more functions are over their budgets", excesses.len() - MAX_SHOWN);
        }
        inspection.error(function, site.as_ref(), message)
    };
    excesses.iter().enumerate().take(MAX_SHOWN).map(describe).collect()
}
