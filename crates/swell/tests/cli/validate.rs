//! `swell validate`.

use super::Folder;

/// `body` sets `%r`, of type `ty`, from the work-item's id `%t` and its input `%x`.
fn kernel(ty: &str, body: &str) -> String {
    format!(
        "@lds = internal addrspace(3) global [1024 x i32] poison
        @padded = internal addrspace(1) constant {{ i32, i32 }} {{ i32 1, i32 poison }}
        define internal i32 @small(i32 range(i32 -9, -8) %v) {{ ret i32 %v }}
        define amdgpu_kernel void @k(ptr addrspace(4) byref({{ ptr, i32 }}) %from, ptr addrspace(1) %out, i32 %n)
            \"amdgpu-flat-work-group-size\"=\"64,64\" {{
          %t = call i32 @llvm.amdgcn.workitem.id.x()
          %in = load ptr, ptr addrspace(4) %from
          %source = getelementptr {ty}, ptr %in, i32 %t
          %x = load {ty}, ptr %source
          {body}
          %own = getelementptr {ty}, ptr addrspace(1) %out, i32 %t
          store {ty} %r, ptr addrspace(1) %own
          ret void
        }}"
    )
}

/// Validates the code for `built` against the IR for `input`.
fn against(ty: &str, input: &str, built: &str) -> (Folder, String) {
    let folder = Folder::new();
    folder.write("k.ll", &kernel(ty, input));
    folder.write("other.ll", &kernel(ty, built));
    assert_eq!(folder.run("build other.ll -o other.hsaco --mcpu gfx1100"), "exit 0\n");
    let said = folder.run("validate k.ll --mcpu gfx1100 --against other.hsaco");
    (folder, said)
}

#[test]
fn a_difference_for_one_value_of_an_argument_leaves_a_launch_that_shows_it() {
    let body =
        |value: u32| format!("%rare = icmp eq i32 %n, 4711  %r = select i1 %rare, i32 {value}, i32 %x");
    let (folder, said) = against("i32", &body(1), &body(2));
    assert!(said.contains("`k`: DIFFERENT") && said.ends_with("exit 1\n"), "{said}");
    let launch = "--launch swell-validate/1-k/launch.json";
    assert!(
        folder.run(&format!("run other.hsaco {launch}")).contains("argument 1 of `k` is not as expected")
    );
    assert!(folder.run(&format!("run k.ll --mcpu gfx1100 {launch}")).ends_with("exit 0\n"));
    let said = folder.run("validate k.ll --mcpu gfx1100");
    assert!(said.contains("reached 100% of the code") && said.ends_with("exit 0\n"), "{said}");
}

#[test]
fn rounding_may_differ_only_where_the_flags_allow() {
    let apart = |flags: &str| format!("%p = fmul {flags} float %x, %x  %r = fadd {flags} float %p, -1.0");
    let fused = "%r = call float @llvm.fma.f32(float %x, float %x, float -1.0)";
    assert!(against("float", &apart("contract"), fused).1.contains("`k`: no difference"));
    assert!(against("float", &apart(""), fused).1.contains("`k`: DIFFERENT"));
    assert!(
        against("float", &apart("contract"), &fused.replace("-1.0", "-1.125")).1.contains("`k`: DIFFERENT")
    );
}

#[test]
fn what_is_undefined_or_raced_for_is_not_compared() {
    let exchange = |between: &str| {
        format!(
            "%mine = getelementptr i32, ptr addrspace(3) @lds, i32 %t  store i32 %x, ptr addrspace(3) %mine  {between}
            %peer = xor i32 %t, 1  %theirs = getelementptr i32, ptr addrspace(3) @lds, i32 %peer
            %open = load i32, ptr addrspace(3) %theirs"
        )
    };
    let odd = "%odd = trunc i32 %t to i1  %r = select i1 %odd, i32 %open, i32 %x";
    let barrier = "fence syncscope(\"workgroup\") release  call void @llvm.amdgcn.s.barrier()";
    let inputs = [
        ("%open = freeze i32 poison".to_string(), "no difference"),
        (
            "%local = alloca i32, addrspace(5)  %open = load i32, ptr addrspace(5) %local".into(),
            "no difference",
        ),
        (
            "%open = load i32, ptr addrspace(1) getelementptr (i32, ptr addrspace(1) @padded, i32 1)".into(),
            "no difference",
        ),
        ("%open = load i32, ptr addrspace(1) @padded".into(), "DIFFERENT"),
        ("%open = call i32 @small(i32 %t)".into(), "no difference"),
        ("%open = call i32 @small(i32 -9)".into(), "DIFFERENT"),
        ("%open = call i32 @llvm.lround.i32.f64(double 1.0e10)".into(), "no difference"),
        ("%open = call i32 @llvm.lround.i32.f64(double 1.0e9)".into(), "DIFFERENT"),
        (exchange(""), "no difference"),
        (exchange(barrier), "DIFFERENT"),
    ];
    for (input, verdict) in inputs {
        let said = against("i32", &format!("{input}  {odd}"), &format!("%open = add i32 %t, 5  {odd}")).1;
        assert!(said.contains(&format!("`k`: {verdict}")), "{input}: {said}");
    }
}

#[test]
fn a_kernel_that_cannot_run_is_not_called_checked() {
    let body = "call void @llvm.trap()  %r = add i32 %x, 1";
    let said = against("i32", body, body).1;
    assert!(said.contains("`k`: not checked: ") && said.contains("not checked: 1\nexit 0"), "{said}");
}

#[test]
fn an_index_that_wraps_reaches_no_other_buffer() {
    for ty in ["i32", "i64", "<4 x i32>"] {
        let body = format!(
            "%wide = zext i32 %n to i64  %far = getelementptr {ty}, ptr %in, i64 %wide
            %y = load {ty}, ptr %far  %r = add {ty} %x, %y"
        );
        let said = against(ty, &body, &body).1;
        assert!(said.contains("`k`: no difference"), "{said}");
    }
}

#[test]
fn equal_quotients_of_other_operands_may_be_rounded_apart() {
    let body = |rest: &str| {
        format!(
            "%next = add i32 %t, 1  %y = uitofp i32 %next to float
            %a = fdiv afn float %y, 3.0  %twice = fmul float %y, 2.0  %b = fdiv afn float %twice, 6.0
            %apart = fcmp une float %a, %b  %r = select i1 {rest}, float 1.0, float 0.0"
        )
    };
    let said = against("float", &body("%apart"), &body("true")).1;
    assert!(said.contains("`k`: no difference"), "{said}");
}

#[test]
fn kernels_that_take_images_are_checked() {
    let source = |row: u32| {
        format!(
            r#"define amdgpu_kernel void @k(ptr addrspace(4) %in, ptr addrspace(4) %how, ptr addrspace(4) %out)
                !kernel_arg_base_type !0 !kernel_arg_type !0 {{
              %t = call i32 @llvm.amdgcn.workitem.id.x()
              %x = uitofp i32 %t to float
              %from = load <8 x i32>, ptr addrspace(4) %in
              %sampler = load <4 x i32>, ptr addrspace(4) %how
              %to = load <8 x i32>, ptr addrspace(4) %out
              %a = call <4 x float> @llvm.amdgcn.image.sample.lz.2d.v4f32.f32(i32 15, float %x, float {row}.0,
                <8 x i32> %from, <4 x i32> %sampler, i1 false, i32 0, i32 0)
              %b = call float @llvm.amdgcn.image.load.2d.f32.i32(i32 4, i32 %t, i32 5, <8 x i32> %from, i32 0, i32 0)
              %texel = insertelement <4 x float> %a, float %b, i32 1
              call void @llvm.amdgcn.image.store.3d.v4f32.i32(<4 x float> %texel, i32 15, i32 %t, i32 1, i32 2,
                <8 x i32> %to, i32 0, i32 0)
              ret void
            }}
            !0 = !{{!"image2d_t", !"sampler_t", !"image3d_t"}}"#
        )
    };
    let folder = Folder::new();
    folder.write("k.ll", &source(2));
    folder.write("other.ll", &source(3));
    for gpu in ["gfx906", "gfx1030", "gfx1100", "gfx1201"] {
        let said = folder.run(&format!("validate k.ll --mcpu {gpu}"));
        assert!(said.contains("reached 100% of the code"), "{said}");
        folder.run(&format!("build other.ll -o other.hsaco --mcpu {gpu}"));
        let said = folder.run(&format!("validate k.ll --mcpu {gpu} --against other.hsaco"));
        assert!(said.contains("`k`: DIFFERENT"), "{said}");
    }
}

#[test]
fn an_index_that_strays_into_a_neighbour_is_no_fault_of_the_code() {
    let folder = Folder::new();
    folder.write(
        "k.ll",
        "@first = internal addrspace(3) global [2 x i8] poison
        @unused = internal addrspace(3) global [1000 x i8] poison
        define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %index) {
          %place = getelementptr inbounds i8, ptr addrspace(3) @first, i32 %index
          store volatile i8 1, ptr addrspace(3) %place
          store i32 %index, ptr addrspace(1) %out
          ret void
        }",
    );
    let said = folder.run("validate k.ll --mcpu gfx1100");
    assert!(said.contains("`k`: no difference"), "{said}");
}
