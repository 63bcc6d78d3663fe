//! Writes a launch as a file that `Launch::read` reads.

use std::io;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::{Arg, Array, Launch};

impl Launch {
    /// Writes `launch.json` and its arrays into `directory`, and gives the path of the first.
    pub fn save(&self, directory: &Path) -> Result<PathBuf, String> {
        let path = directory.join("launch.json");
        let saved = std::fs::create_dir_all(directory)
            .and_then(|()| std::fs::write(&path, self.describe(directory)?));
        saved.map_err(|error| format!("cannot write {}: {error}", path.display()))?;
        Ok(path)
    }

    fn describe(&self, directory: &Path) -> io::Result<String> {
        let mut entries = Vec::new();
        for (index, arg) in self.all_args().enumerate() {
            entries.push(describe_arg(arg, index, directory)?);
        }
        let mut memory = entries.split_off(self.args.len());
        for (entry, (address, _)) in memory.iter_mut().zip(&self.memory) {
            entry["address"] = json!(address);
        }
        let Launch { kernel, grid, block, dynamic_lds_bytes, global_offset, dimensions, stack_bytes, .. } =
            self;
        let file = json!({
            "kernel": kernel, "grid": grid, "block": block, "dynamic_lds": dynamic_lds_bytes,
            "global_offset": global_offset, "dimensions": dimensions, "stack": stack_bytes,
            "args": entries, "memory": memory,
        });
        Ok(format!("{file:#}\n"))
    }
}

fn describe_arg(arg: &Arg, index: usize, directory: &Path) -> io::Result<Value> {
    let save = |kind: &str, array: &Array| {
        let name = format!("{kind}{index}.npy");
        std::fs::write(directory.join(&name), array.to_npy()?).map(|()| json!(name))
    };
    Ok(match arg {
        Arg::Local(bytes) => json!({ "local": bytes }),
        Arg::Value(bytes) => match bytes[..] {
            [a, b, c, d] => json!({ "u32": u32::from_le_bytes([a, b, c, d]) }),
            _ => json!({ "bytes": String::from_iter(bytes.iter().map(|byte| format!("{byte:02x}"))) }),
        },
        Arg::Buffer { contents, expected } => {
            let mut entry = json!({ "buffer": save("input", contents)? });
            if let Some(expected) = expected {
                entry["expect"] = save("expected", &expected.array)?;
                (entry["rtol"], entry["atol"]) = (json!(expected.rtol), json!(expected.atol));
                if let Some(mask) = &expected.mask {
                    entry["mask"] = save("mask", mask)?;
                }
            }
            entry
        }
    })
}
