//! The same edit among few kernels and among many.

use anyhow::{Result, ensure};

use super::{Bench, cell, median};

const KERNELS: [usize; 2] = [3000, 300];
const EDITS: usize = 41;

/// What a kernel computes from `%id` after an edit, given a number that none has had.
type Edit = fn(usize) -> String;

const ROWS: [(&str, Edit, bool); 3] = [
    ("another constant", product, false),
    ("another operation", quotient, false),
    ("another constant, with line tables", product, true),
];

fn product(number: usize) -> String {
    format!("mul i32 %id, {}", 2 * number + 101)
}

/// Its code is longer, so the output must be laid out anew.
fn quotient(number: usize) -> String {
    format!("udiv i32 {number}, %id")
}

impl Bench {
    pub(super) fn edit_scale(&self) -> Result<()> {
        let title = format!("one edit: among {}/{} kernels", KERNELS[0], KERNELS[1]);
        println!("\n{title:44}{:>22}", "median clock ms");
        for (title, edit, has_locations) in ROWS {
            let mut times = [None; 2];
            for (time, kernels) in times.iter_mut().zip(KERNELS) {
                *time = Some(self.time_edits(kernels, edit, has_locations)?);
            }
            println!("{title:44}{}", cell(times));
        }
        Ok(())
    }

    /// Each edit is to another kernel.
    fn time_edits(&self, kernels: usize, edit: Edit, has_locations: bool) -> Result<f64> {
        let (daemon, mut operations) = (self.daemon()?, Vec::from_iter((0..kernels).map(product)));
        self.rebuild(&daemon, &module(&operations, has_locations))?;
        let mut times = Vec::new();
        for step in 0..EDITS {
            operations[step * kernels / EDITS] = edit(500_000 + step);
            let (time, generated) = self.rebuild(&daemon, &module(&operations, has_locations))?;
            ensure!(generated == 1, "an edit to one kernel generates {generated} functions");
            times.push(time);
        }
        self.check_against_clean()?;
        Ok(median(times))
    }
}

fn module(operations: &[String], has_locations: bool) -> String {
    let (mut code, mut nodes) = (String::new(), String::new());
    for (index, operation) in operations.iter().enumerate() {
        let (scope, place, line) = (2 * index + 1, 2 * index + 2, 5 * index + 1);
        let (mut function, mut inst) = (String::new(), String::new());
        if has_locations {
            (function, inst) = (format!("!dbg !{scope} "), format!(", !dbg !{place}"));
            nodes +=
                &format!("!{scope} = distinct !DISubprogram(name: \"k{index}\", file: !0, line: {line})\n");
            nodes += &format!("!{place} = !DILocation(line: {}, scope: !{scope})\n", line + 1);
        }
        code += &format!(
            "define amdgpu_kernel void @k{index}(ptr addrspace(1) %out) {function}{{
  %id = call i32 @llvm.amdgcn.workitem.id.x(){inst}
  %at = getelementptr i32, ptr addrspace(1) %out, i32 %id{inst}
  %value = {operation}{inst}
  store i32 %value, ptr addrspace(1) %at{inst}
  ret void{inst}
}}\n"
        );
    }
    code + "!0 = !DIFile(filename: \"kernels.c\", directory: \"/\")\n" + &nodes
}
