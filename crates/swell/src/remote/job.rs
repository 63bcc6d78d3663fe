//! The work that can be sent away, and `swell work`, which does it on a worker.
//!
//! A job's files are called 0, 1, 2 and so on, in the worker's working folder.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::json;
use swell_cache::Key;
use swell_driver::{Options, Session};
use swell_server::InputFile;

use crate::Failure;
use crate::build::compile_once;
use crate::front_end::flags::compiler_content;
use crate::toolchain::step::Step;

#[derive(Serialize, Deserialize)]
pub enum Job {
    /// Gives a `Build`, and its output.
    Build { options: Options, files: Vec<InputFile> },
    /// Gives [`Printed`]. Without a view, the one file is its standard input.
    Clang { compiler: Key, arguments: Vec<OsString>, view: Option<View> },
}

/// The file system as clang is to see it: the client's paths, and nothing of the worker's.
#[derive(Serialize, Deserialize)]
pub struct View {
    pub folder: String,
    /// Each absolute path, and the number of its file.
    pub paths: Vec<(String, usize)>,
    /// The digest of the rule for `make` that shows the same files to have been read.
    pub rule: Key,
}

/// By a step that succeeded.
#[derive(Serialize, Deserialize)]
pub struct Printed {
    pub output: Vec<u8>,
    pub messages: Vec<u8>,
}

impl Job {
    pub fn clang(step: &Step, view: Option<View>) -> Option<Job> {
        Some(Job::Clang {
            compiler: compiler_content(Path::new(&step.0[0]))?,
            arguments: step.0.clone(),
            view,
        })
    }
}

pub fn work(job: &Path, output: &Path) -> Result<(), Failure> {
    let (_swell, job): (String, Job) =
        swell_cache::decode(&read(job)?).ok_or("the job is damaged".to_string())?;
    let result = match job {
        Job::Build { options, files } => {
            let source = |(index, file): (usize, &InputFile)| Ok(file.source(read(&place(index)?)?));
            let sources = files.iter().enumerate().map(source).collect::<Result<_, String>>()?;
            let build = compile_once(Session::new(options)?, sources)?;
            swell_cache::encode(&(&build, &build.output))
        }
        Job::Clang { compiler, arguments, view } => {
            let step = Step(arguments);
            if compiler_content(Path::new(&step.0[0])) != Some(compiler) {
                return Err(format!("its {} is missing, or is another build", step.0[0].display()).into());
            }
            swell_cache::encode(&run_clang(&step, view.as_ref())?)
        }
    };
    write(output, &result)?;
    Ok(())
}

fn run_clang(step: &Step, view: Option<&View>) -> Result<Printed, Failure> {
    let [overlay, rule] = [place("overlay")?, place("rule")?];
    let mut command = step.command();
    if let Some(view) = view {
        write(&overlay, view.overlay()?.as_bytes())?;
        let step = step.with(["-working-directory", &view.folder, "-sys-header-deps", "-MT", "out"]);
        command =
            step.with([Path::new("-ivfsoverlay"), &overlay, Path::new("-dependency-file"), &rule]).command();
    } else {
        command.stdin(std::fs::File::open(place(0)?).map_err(|error| error.to_string())?);
    }
    let output = command.output().map_err(|error| step.cannot_run(&error))?;
    if !output.status.success() {
        return Err(Failure::new(1, String::from_utf8_lossy(&output.stderr).into()));
    }
    if view.is_some_and(|view| read(&rule).map(|rule| swell_cache::digest(&rule)) != Ok(view.rule)) {
        return Err("its clang found other headers".to_string().into());
    }
    Ok(Printed { output: output.stdout, messages: output.stderr })
}

impl View {
    /// In the form of clang's `-ivfsoverlay`.
    fn overlay(&self) -> Result<String, String> {
        let mut roots = Vec::new();
        for (path, file) in &self.paths {
            roots.push(
                json!({ "type": "file", "name": path, "external-contents": place(file)?.to_string_lossy() }),
            );
        }
        roots.push(json!({ "type": "directory", "name": self.folder, "contents": [] }));
        let overlay = json!({ "version": 0, "use-external-names": false, "redirecting-with": "redirect-only", "roots": roots });
        Ok(overlay.to_string())
    }
}

fn place(name: impl ToString) -> Result<PathBuf, String> {
    std::path::absolute(name.to_string()).map_err(|error| format!("cannot find the working folder: {error}"))
}

fn read(path: &Path) -> Result<Vec<u8>, String> {
    std::fs::read(path).map_err(|error| format!("cannot read {}: {error}", path.display()))
}

fn write(path: &Path, bytes: &[u8]) -> Result<(), String> {
    std::fs::write(path, bytes).map_err(|error| format!("cannot write {}: {error}", path.display()))
}
