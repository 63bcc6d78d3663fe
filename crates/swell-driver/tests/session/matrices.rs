//! The intrinsics of matrix kernels: products, narrow conversions, and the loads that feed them.

use crate::hardware::check;
use crate::kernels::check_against_interpreter;

/// A kernel in which each lane has its own 32 bytes at `%p`, and each wave its own KiB of LDS at `%tile`.
fn kernel(body: &str) -> String {
    format!(
        "@lds = internal addrspace(3) global [2048 x i8] poison, align 16
        define amdgpu_kernel void @k(ptr addrspace(1) %buffer) {{
        %id = call i32 @llvm.amdgcn.workitem.id.x()
        %p = getelementptr [32 x i8], ptr addrspace(1) %buffer, i32 %id
        %lane = and i32 %id, 63
        %wave = lshr i32 %id, 6
        %tile = getelementptr [1024 x i8], ptr addrspace(3) @lds, i32 %wave
        {body}
        ret void }}"
    )
}

/// Calls `llvm.amdgcn.NAME`. An argument that is only a type comes from the lane's bytes, repeated as needed.
fn call(result: &str, name: &str, arguments: &[&str]) -> String {
    let bits = |ty: &str| {
        let (count, scalar) = ty.trim_matches(['<', '>']).split_once(" x ").unwrap_or(("1", ty));
        let width =
            [("float", 32), ("half", 16), ("bfloat", 16)].iter().find(|row| row.0 == scalar).map(|row| row.1);
        count.parse::<usize>().unwrap() * width.unwrap_or_else(|| scalar[1..].parse().unwrap())
    };
    // Each byte loses the top of any exponent, so that no sum is infinite.
    let mut body =
        "%raw = load <32 x i8>, ptr addrspace(1) %p\n%bytes = and <32 x i8> %raw, splat (i8 -65)\n"
            .to_owned();
    let mut values = Vec::new();
    for (place, &argument) in arguments.iter().enumerate() {
        if argument.contains(' ') && !argument.ends_with('>') {
            values.push(argument.to_owned());
            continue;
        }
        let count = bits(argument) / 8;
        let picks: Vec<String> = (0..count).map(|byte| format!("i32 {}", (7 * place + byte) % 32)).collect();
        body += &format!(
            "%b{place} = shufflevector <32 x i8> %bytes, <32 x i8> poison, <{count} x i32> <{}>
            %a{place} = bitcast <{count} x i8> %b{place} to {argument}\n",
            picks.join(", ")
        );
        values.push(format!("{argument} %a{place}"));
    }
    let count = bits(result) / 8;
    body += &format!(
        "%r = call {result} @llvm.amdgcn.{name}({})
        %all = bitcast {result} %r to <{count} x i8>
        %ends = shufflevector <{count} x i8> %all, <{count} x i8> poison, <8 x i32> <{}>
        store <8 x i8> %ends, ptr addrspace(1) %p",
        values.join(", "),
        [0, 1, 2, 3, count - 4, count - 3, count - 2, count - 1].map(|byte| format!("i32 {byte}")).join(", ")
    );
    kernel(&body)
}

#[test]
fn products_and_conversions_are_the_interpreters() {
    let (f4, f16, i8) = ("<4 x float>", "<16 x float>", "<8 x i32>");
    #[rustfmt::skip]
    let rows: &[(&str, &str, &str, &[&str])] = &[
        ("gfx908", f4, "mfma.f32.16x16x16f16", &["<4 x half>", "<4 x half>", f4, "i32 0", "i32 0", "i32 0"]),
        ("gfx942", f4, "smfmac.f32.16x16x32.f16", &["<4 x half>", "<8 x half>", f4, "i32", "i32 0", "i32 2"]),
        ("gfx950", f16, "smfmac.f32.32x32x64.fp8.bf8", &["<4 x i32>", i8, f16, "i32", "i32 0", "i32 0"]),
        ("gfx1201", "<8 x float>", "swmmac.f32.16x16x32.f16.v8f32.v8f16.v16f16.i16", &["<8 x half>", "<16 x half>", "<8 x float>", "i16"]),
        ("gfx950", f4, "mfma.scale.f32.16x16x128.f8f6f4.v8i32.v8i32", &[i8, i8, f4, "i32 1", "i32 4", "i32 1", "i32 32000", "i32 2", "i32"]),
        ("gfx950", f16, "mfma.scale.f32.32x32x64.f8f6f4.v6i32.v4i32", &["<6 x i32>", "<4 x i32>", f16, "i32 3", "i32 4", "i32 0", "i32 0", "i32 0", "i32 0"]),
        ("gfx950", "i32", "cvt.scalef32.pk.fp4.f32", &["i32", "float", "float", "float 0.25", "i32 1"]),
        ("gfx950", "<2 x half>", "cvt.scalef32.f16.fp8", &["<2 x half>", "i32", "float 2.0", "i32 2", "i1 true"]),
        ("gfx950", "<2 x bfloat>", "cvt.scalef32.pk.bf16.fp4", &["i32", "float 4.0", "i32 3"]),
        ("gfx950", "<6 x i32>", "cvt.scalef32.sr.pk32.bf6.f16", &["<32 x half>", "i32", "float 0.5"]),
        ("gfx950", "<32 x float>", "cvt.scalef32.pk32.f32.fp6", &["<6 x i32>", "float"]),
        ("gfx950", "<2 x bfloat>", "cvt.sr.bf16.f32", &["<2 x bfloat>", "float", "i32", "i1 true"]),
        ("gfx942", "i32", "cvt.sr.fp8.f32", &["float", "i32", "i32", "i32 3"]),
        ("gfx1201", "i32", "cvt.pk.bf8.f32", &["float", "float", "i32", "i1 true"]),
        ("gfx942", "float", "cvt.f32.fp8", &["i32", "i32 2"]),
        ("gfx950", "i32", "bitop3.i32", &["i32", "i32", "i32", "i32 202"]),
    ];
    for &(gpu, result, name, arguments) in rows {
        check_against_interpreter(name, &call(result, name, arguments), &[(gpu, "")]);
    }
}

#[test]
fn a_tile_goes_through_lds_and_across_lanes() {
    let text = kernel(
        "%resource = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc.p8.p1(ptr addrspace(1) %buffer, i16 0, i64 4000, i32 159744)
        %offset = shl i32 %id, 5
        call void @llvm.amdgcn.raw.ptr.buffer.load.async.lds(ptr addrspace(8) %resource, ptr addrspace(3) %tile, i32 16, i32 %offset, i32 0, i32 0, i32 0)
        call void @llvm.amdgcn.asyncmark()
        call void @llvm.amdgcn.wait.asyncmark(i16 0)
        %row = getelementptr [16 x i8], ptr addrspace(3) %tile, i32 %lane
        %column = call <2 x i32> @llvm.amdgcn.ds.read.tr8.b64.v2i32(ptr addrspace(3) %row)
        %a = extractelement <2 x i32> %column, i32 0
        %b = extractelement <2 x i32> %column, i32 1
        %both = call {i32, i32} @llvm.amdgcn.permlane16.swap(i32 %a, i32 %b, i1 false, i1 false)
        store {i32, i32} %both, ptr addrspace(1) %p",
    );
    check_against_interpreter("tile", &text, &[("gfx950", "")]);
}

#[test]
fn a_plain_load_to_lds_is_awaited_before_lds_is_read() {
    let text = kernel(
        "call void @llvm.amdgcn.global.load.lds(ptr addrspace(1) %p, ptr addrspace(3) %tile, i32 2, i32 8, i32 0)
        %next = add i32 %lane, 2
        %at = getelementptr i32, ptr addrspace(3) %tile, i32 %next
        %v = load i32, ptr addrspace(3) %at
        store i32 %v, ptr addrspace(1) %p",
    );
    let gpus = [("gfx900", ""), ("gfx90a", ""), ("gfx942", ""), ("gfx1030", "+wavefrontsize64")];
    check_against_interpreter("load", &text, &gpus);
}

#[test]
fn a_flat_pointer_loads_to_lds_as_a_global_one_does() {
    let text = kernel(
        "%flat = load ptr, ptr addrspace(1) %p
        call void @llvm.amdgcn.load.to.lds.p0(ptr %flat, ptr addrspace(3) %tile, i32 4, i32 0, i32 0)",
    );
    check("gfx942", &text, &["global_load_lds_dword"]);
}

#[test]
fn a_buffer_pointer_loads_to_lds_through_its_resource() {
    let text = kernel(
        "%start = call ptr addrspace(7) @llvm.amdgcn.make.buffer.rsrc.p7.p1(ptr addrspace(1) %buffer, i16 0, i64 4000, i32 0)
        %at = getelementptr i32, ptr addrspace(7) %start, i32 %id
        call void @llvm.amdgcn.load.to.lds.p7(ptr addrspace(7) %at, ptr addrspace(3) %tile, i32 4, i32 8, i32 0)",
    );
    check("gfx942", &text, &["buffer_load_dword", "offen offset:8 lds"]);
}

#[test]
fn a_wait_for_a_mark_joins_the_next_wait() {
    let text = kernel(
        "call void @llvm.amdgcn.global.load.async.lds(ptr addrspace(1) %p, ptr addrspace(3) %tile, i32 4, i32 0, i32 0)
        call void @llvm.amdgcn.asyncmark()
        %far = getelementptr i32, ptr addrspace(3) %tile, i32 70
        store volatile i32 %id, ptr addrspace(3) %far
        call void @llvm.amdgcn.wait.asyncmark(i16 0)
        call void @llvm.amdgcn.s.waitcnt(i32 49279)
        call void @llvm.amdgcn.s.barrier()",
    );
    check("gfx950", &text, &["global_load_lds_dword", "s_waitcnt vmcnt(0) lgkmcnt(0)"]);
}

#[test]
fn a_wait_for_a_mark_leaves_later_loads_outstanding() {
    let load = "call void @llvm.amdgcn.global.load.async.lds(ptr addrspace(1) %p, ptr addrspace(3) %tile, i32 4, i32 0, i32 0)\n";
    let mark = "call void @llvm.amdgcn.asyncmark()\n";
    let text = kernel(
        &[load, mark, load, load, mark, "call void @llvm.amdgcn.wait.asyncmark(i16 1)\n", load].concat(),
    );
    check("gfx950", &text, &["global_load_lds_dword", "vmcnt(2)", "global_load_lds_dword"]);
}
