//! What `swell opt` and `swell llc` need beyond [`Options`]. It may change in any release.

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use swell_codegen::MACHINE_PASSES;
pub use swell_engine::Progress;
pub use swell_opt::{Extensions, parse_pipeline};
pub use swell_pass::{ChangeStyle, Instruments, Remark, Watch, current_work};

use swell_codegen::divergence;
use swell_codegen::text::MirFile;
use swell_ir::Module;
use swell_isa::Target;
use swell_reader::Unit;

pub use crate::store::{COMPILER, Key, Store};
use crate::{Emit, Error, Options, Source};

/// Says whether a pass's remarks of one kind are wanted.
pub type RemarkFilter = Arc<dyn Fn(Remark, &str) -> bool + Send + Sync>;

/// All that a session is to do.
#[derive(Clone, Default)]
pub struct Recipe {
    pub options: Options,
    pub passes: String,
    pub extensions: Extensions,
    /// Reads every function and keeps every name, and takes IR for any target.
    pub verbatim: bool,
    /// Writes IR as bitcode.
    pub bitcode: bool,
    /// Replaces the module's triple.
    pub triple: Option<String>,
    /// For when neither the options nor the IR name a GPU.
    pub fallback_gpu: Option<&'static str>,
    /// A watched run takes one thread, so that its output comes in a fixed order.
    pub instruments: Option<Arc<Instruments>>,

    pub remarks: Option<RemarkFilter>,
    pub progress: Option<Progress>,
    /// Where the work on each function is kept for other processes. Only builds that generate code, and
    /// that nobody watches, use it.
    pub store: Option<Arc<dyn Store>>,
}

impl Recipe {
    /// What `swell build` does.
    pub fn build(options: Options) -> Recipe {
        let level = options.level;
        let codegen = if options.emit == Emit::Llvm { String::new() } else { format!(",codegen<{level:?}>") };
        let passes = format!("whole-program<{level:?}>,default<{level:?}>{codegen}");
        let params = vec![("rel-lookup-table-converter".into(), "keep-pointers".into())];
        let extensions = Extensions { params, ..Extensions::default() };
        Recipe { options, passes, extensions, ..Recipe::default() }
    }

    pub fn generates(&self) -> bool {
        self.options.emit != Emit::Llvm
    }
}

/// Those of ROCm's device libraries in `folder` that suit `source` and its GPU, in link order.
pub fn device_libraries(folder: &Path, source: &Source, options: &Options) -> Result<Vec<PathBuf>, Error> {
    // The build reports what is wrong with the source.
    let unit = Unit::open(source.bytes.clone(), Default::default());
    let nothing = Module::default();
    let module = unit.as_ref().map_or(&nothing, Unit::symbols);
    let kernel = module.functions.values().map(|it| &it.header).find(|header| header.is_kernel());
    let settings = kernel.map(|kernel| kernel.settings());
    let (gpu, features) = settings.map_or((None, None), |it| (it.cpu.as_deref(), it.features.as_deref()));
    let target = crate::target::resolve(&Recipe::build(options.clone()), gpu, features.unwrap_or_default());
    let Ok(target) = target else { return Ok(Vec::new()) };
    swell_reader::device_libraries(folder, module, target.name(), target.is_wave64()).map_err(Error::Usage)
}

/// The machine passes that can run on MIR text.
pub const MIR_PASSES: [&str; 2] = [divergence::NAME, "none"];

/// Reads MIR text, runs some of [`MIR_PASSES`] and prints the result. The inner error is about the text.
pub fn run_on_mir(
    recipe: &Recipe,
    passes: &[String],
    path: &str,
    bytes: &[u8],
) -> Result<Result<String, String>, Error> {
    let gpu = recipe.options.gpu.as_deref().or(recipe.fallback_gpu).unwrap_or_default();
    let target = Target::from_name(gpu).and_then(|target| target.with_features(&recipe.options.features));
    let target = target.map_err(|error| Error::Usage(error.to_string()))?;
    let text = String::from_utf8_lossy(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes));
    let lowered = MirFile::parse(&text, &target).and_then(|mut file| {
        file.verify(&target)?;
        if passes.iter().any(|pass| pass == divergence::NAME) {
            file.lower_divergence();
        }
        if recipe.options.verify {
            file.verify(&target)?;
        }
        Ok(file.to_string())
    });
    Ok(lowered.map_err(|diagnostic| diagnostic.render(path, text.as_bytes())))
}
