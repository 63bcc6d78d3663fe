//! How many wave instructions the strict emulator runs in a second.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::json;

use super::{Bench, measure, milliseconds, print_failure};
use crate::material::{Module, is_selected};
use crate::tools::{command, finish, succeed};

/// The order of the matrices.
const ORDER: u32 = 512;

/// Each work-item of a block of 16 by 16 computes one element.
const PRODUCT: &str = r#"target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @product(ptr addrspace(1) %a, ptr addrspace(1) %b, ptr addrspace(1) %c, i32 %n) {
entry:
  %x = call i32 @llvm.amdgcn.workitem.id.x()
  %y = call i32 @llvm.amdgcn.workitem.id.y()
  %across = call i32 @llvm.amdgcn.workgroup.id.x()
  %down = call i32 @llvm.amdgcn.workgroup.id.y()
  %left = shl i32 %across, 4
  %top = shl i32 %down, 4
  %column = add i32 %left, %x
  %row = add i32 %top, %y
  %start = mul nsw i32 %row, %n
  br label %loop
loop:
  %k = phi i32 [ 0, %entry ], [ %next, %loop ]
  %sum = phi float [ 0.0, %entry ], [ %more, %loop ]
  %i = add nsw i32 %start, %k
  %skipped = mul nsw i32 %k, %n
  %j = add nsw i32 %skipped, %column
  %in_a = getelementptr inbounds float, ptr addrspace(1) %a, i32 %i
  %in_b = getelementptr inbounds float, ptr addrspace(1) %b, i32 %j
  %of_a = load float, ptr addrspace(1) %in_a
  %of_b = load float, ptr addrspace(1) %in_b
  %more = call float @llvm.fma.f32(float %of_a, float %of_b, float %sum)
  %next = add nuw nsw i32 %k, 1
  %again = icmp slt i32 %next, %n
  br i1 %again, label %loop, label %done
done:
  %own = add nsw i32 %start, %column
  %in_c = getelementptr inbounds float, ptr addrspace(1) %c, i32 %own
  store float %more, ptr addrspace(1) %in_c
  ret void
}
"#;

#[derive(Deserialize)]
struct Tile {
    path: String,
}

impl Bench {
    pub(super) fn emulator(&self) -> Result<usize> {
        println!(
            "\n{:44}{:>14}{:>10}{:>12}",
            "emulator, with strict checks", "instructions", "clock ms", "millions/s"
        );
        let [source, object, launch] =
            ["product.ll", "product.hsaco", "product.json"].map(|name| self.path(name));
        std::fs::write(&source, PRODUCT)?;
        succeed(self.setup.swell("build", &Module::at(source)).arg("-o").arg(&object))?;
        let matrix = json!({ "zeros": 4 * ORDER * ORDER });
        let args = json!([matrix, matrix, matrix, { "u32": ORDER }]);
        let text = json!({ "kernel": "product", "grid": [ORDER / 16, ORDER / 16, 1], "block": [16, 16, 1], "args": args });
        std::fs::write(&launch, text.to_string())?;
        let [one, two] = [self.time_run(&object, &launch, "1")?, self.time_run(&object, &launch, "2")?];
        print_rate("512 by 512 matrix product", one);
        print_rate("  on two threads", two);
        println!("{:68}{:12.2}", "  speed-up", one.1.as_secs_f64() / two.1.as_secs_f64());

        let folder = self.setup.shared.join("tiles");
        let tiles: Vec<Tile> = serde_json::from_slice(&std::fs::read(folder.join("index.json"))?)?;
        let (mut all, mut starting, mut count, mut failures) = ((0, Duration::ZERO), Duration::ZERO, 0, 0);
        for Tile { path } in tiles.iter().filter(|tile| is_selected(&tile.path, &self.filter)) {
            let tile = folder.join(path);
            let [object, launch] = ["llvm.hsaco", "launch.json"].map(|name| tile.join(name));
            match self.time_run(&object, &launch, "1") {
                Ok((instructions, time)) => {
                    (all, count) = ((all.0 + instructions, all.1 + time), count + 1);
                    starting += self.time_start(&object, &launch)?;
                }
                Err(error) => {
                    print_failure(path, &error);
                    failures += usize::from(!error.to_string().contains("the emulator does not have"));
                }
            }
        }
        if count > 0 {
            print_rate(&format!("LLVM's builds of {count} matrix kernels"), all);
            print_rate("  from their first instruction on", (all.0, all.1.saturating_sub(starting)));
        }
        Ok(failures)
    }

    /// The time of a process that loads the code and the arrays, and stops at the first instruction.
    fn time_start(&self, object: &Path, launch: &Path) -> Result<Duration> {
        let run = || {
            command!(self.setup.swell, "run", object, "--launch", launch, "-j1", "--max-instructions", "1")
        };
        let [usage] = self.in_turn(|usage| usage.wall, |_| Ok(finish(&mut run())?.usage))?;
        Ok(usage.wall)
    }

    /// The instructions of a launch, and the time of the whole process.
    fn time_run(&self, object: &Path, launch: &Path, threads: &str) -> Result<(u64, Duration)> {
        let run = || command!(self.setup.swell, "run", object, "--launch", launch, "-j", threads);
        // `--stats` would run the timing model too.
        let said = succeed(&mut run())?.stdout;
        let instructions =
            said.split(' ').find_map(|word| word.parse().ok()).context("no count of instructions")?;
        let [usage] = self.in_turn(|usage| usage.wall, |_| measure(&mut run()))?;
        Ok((instructions, usage.wall))
    }
}

fn print_rate(name: &str, (instructions, time): (u64, Duration)) {
    let millions = instructions as f64 / time.as_secs_f64() / 1e6;
    println!("{name:44}{instructions:14}{:10.0}{millions:12.1}", milliseconds(time));
}
