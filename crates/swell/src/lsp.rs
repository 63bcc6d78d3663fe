//! `swell lsp`.

use swell_server::InputFile;

use crate::Failure;
use crate::build::IrFlags;
use crate::inputs::Inputs;

#[derive(clap::Args)]
pub struct Lsp {
    /// Has no effect; some editors pass it
    #[arg(long, hide = true)]
    stdio: bool,
    #[command(flatten)]
    ir: IrFlags,
}

impl Lsp {
    pub fn run(self) -> Result<(), Failure> {
        let (options, mut flags) = (self.ir.options(), self.ir.inputs);
        // Bad flags are refused now, rather than in every document.
        swell_driver::Session::new(options.clone())?;
        flags.ask_for_line_tables();
        let load: Box<swell_lsp::Load> = Box::new(move |path, text, options| {
            let inputs = Inputs {
                files: vec![InputFile { path: path.into(), is_library: false }],
                contents: vec![text],
            };
            flags
                .complete(inputs, options, Some(&mut Vec::new()))
                .map(Inputs::sources)
                .map_err(|failure| failure.text)
        });
        Ok(swell_lsp::serve(swell_lsp::Setup { options, load })?)
    }
}
