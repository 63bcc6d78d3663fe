"""Intrinsics against llc's code for them: by results where the emulator runs them, else by operands."""

import re
from collections.abc import Iterator

import numpy as np
import pytest
from support import read, save, sh

import swell

# Each work-item has its number in %id, random %a, %b and %v, and 16 bytes of its own at %p.
KERNEL = """
define amdgpu_kernel void @k{index}(ptr addrspace(1) %data, ptr addrspace(1) %out) {{
  %slot = alloca [4 x i32], addrspace(5)
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %p = getelementptr <4 x i32>, ptr addrspace(1) %data, i32 %id
  %flat = addrspacecast ptr addrspace(1) %p to ptr
  %v = load <4 x i32>, ptr addrspace(1) %p
  %a = extractelement <4 x i32> %v, i32 0
  %b = extractelement <4 x i32> %v, i32 1
  %long = load i64, ptr addrspace(1) %p
  %short = ashr i32 %a, 20
  %f = sitofp i32 %short to float
  %m = trunc <4 x i32> %v to <4 x i1>
  %w = xor <4 x i32> %v, splat (i32 77)
  %each = getelementptr i32, ptr addrspace(1) %p, <4 x i32> <i32 3, i32 0, i32 2, i32 1>
  %offset = shl i32 %id, 4
  %raw.ptr = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc(
    ptr addrspace(1) %data, i16 0, i64 900, i32 822243328)
  %struct.ptr = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc(
    ptr addrspace(1) %data, i16 16, i64 50, i32 285372416)
  %raw.bits = ptrtoint ptr addrspace(8) %raw.ptr to i128
  %raw = bitcast i128 %raw.bits to <4 x i32>
  %struct.bits = ptrtoint ptr addrspace(8) %struct.ptr to i128
  %struct = bitcast i128 %struct.bits to <4 x i32>
  %some = icmp slt i32 %b, 1000000000
  br i1 %some, label %work, label %done
work:
  %q = getelementptr <4 x i32>, ptr addrspace(1) %out, i32 %id
  {code}
  br label %done
done:
  ret void
}}"""
V4, MASK, POINTERS = "<4 x i32>", "<4 x i1> %m", "<4 x ptr addrspace(1)>"
RESOURCES = {
    "raw": f"{V4} %raw, i32 %offset",
    "raw.ptr": "ptr addrspace(8) %raw.ptr, i32 %offset",
    "struct": f"{V4} %struct, i32 %id, i32 4",
    "struct.ptr": "ptr addrspace(8) %struct.ptr, i32 %id, i32 4",
}


def call(text: str, before: str = "") -> str:
    """Make `TYPE | NAME(ARGUMENTS)` a call whose result is stored."""
    ty, rest = text.split(" | ")
    if ty == "void":
        return f"{before}\ncall void @llvm.{rest}"
    return f"{before}\n%r = call {ty} @llvm.{rest}\nstore {ty} %r, ptr addrspace(1) %q"


def generic() -> Iterator[str]:
    yield call(f"{V4} | masked.load(ptr addrspace(1) align 16 %p, {MASK}, {V4} %w)")
    yield call(f"{V4} | masked.load.v4i32.p1(ptr addrspace(1) %p, i32 4, {MASK}, {V4} %w)")
    yield call(f"void | masked.store.v4i32.p1({V4} %w, ptr addrspace(1) %p, i32 4, {MASK})")
    yield call(f"{V4} | masked.gather({POINTERS} align 4 %each, {MASK}, {V4} %w)")
    yield call(f"void | masked.scatter({V4} %w, {POINTERS} align 4 %each, {MASK})")
    private = f"""store {V4} %w, ptr addrspace(5) %slot, align 4
        %all = getelementptr i32, ptr addrspace(5) %slot, {V4} <i32 1, i32 3, i32 0, i32 0>"""
    yield call(f"{V4} | masked.gather(<4 x ptr addrspace(5)> align 4 %all, {MASK}, {V4} %v)", private)
    yield call(f"{V4} | masked.expandload(ptr align 4 %flat, {MASK}, {V4} %w)")
    yield call(f"void | masked.compressstore({V4} %w, ptr align 4 %flat, {MASK})")
    yield call(f"{V4} | vector.reverse({V4} %v)")
    yield call("i32 | clmul(i32 %a, i32 %b)")
    yield call("ptr | load.relative(ptr %flat, i32 4)")
    yield call("{float, float} | sincos(float %f)")
    yield call("i1 | allow.runtime.check(metadata !{})")
    for name in "smul.fix", "smul.fix.sat", "umul.fix", "umul.fix.sat":
        yield call(f"i32 | {name}(i32 %a, i32 %b, i32 29)")


def amdgcn() -> Iterator[str]:
    for name in "add", "sub", "and", "or", "xor", "min", "max", "umin", "umax":
        yield call(f"i32 | amdgcn.wave.reduce.{name}(i32 %a, i32 0)")
        yield call(f"i64 | amdgcn.wave.reduce.{name}(i64 %long, i32 0)")
    for name in "fadd", "fsub", "fmin", "fmax":
        yield call(f"float | amdgcn.wave.reduce.{name}(float %f, i32 0)")
    yield call("i32 | amdgcn.wave.shuffle(i32 %a, i32 %lane)", "%lane = and i32 %id, 1")
    yield call("float | amdgcn.cvt.off.f32.i4(i32 %a)")
    for name in "qsad", "mqsad":
        yield call(f"i64 | amdgcn.{name}.pk.u16.u8(i64 %long, i32 %b, i64 %long)")
    uniform = "%u = call i32 @llvm.amdgcn.readfirstlane(i32 %short)"
    for name in "i64 | amdgcn.s.bitreplicate", "i32 | amdgcn.s.quadmask", "i32 | amdgcn.s.wqm":
        yield call(f"{name}(i32 %u)", uniform)
    yield call(f"{V4} | amdgcn.s.buffer.load({V4} %raw, i32 32, i32 0)")
    yield call(f"i32 | amdgcn.s.buffer.load({V4} %raw, i32 %offset, i32 0)")
    for name in "append", "consume":
        counter = "store volatile i32 500, ptr addrspace(3) @counter"
        yield call(f"i32 | amdgcn.ds.{name}(ptr addrspace(3) @counter, i1 false)", counter)
    for kind, address in RESOURCES.items():
        yield call(f"i32 | amdgcn.{kind}.atomic.buffer.load({address}, i32 0, i32 0)")
        yield call(f"i32 | amdgcn.{kind}.buffer.atomic.cmpswap(i32 7, i32 %a, {address}, i32 0, i32 0)")
        yield call(f"float | amdgcn.{kind}.buffer.atomic.fmax(float %f, {address}, i32 0, i32 0)")
        for name in "swap", "add", "sub", "sub.clamp.u32", "smin", "umax", "and", "xor", "inc", "dec":
            yield call(f"i32 | amdgcn.{kind}.buffer.atomic.{name}(i32 %short, {address}, i32 0, i32 0)")


def build_both(ir: str, level: int = 3) -> list[str]:
    save("k.ll", f'target triple = "amdgcn-amd-amdhsa"\n{ir}')
    sh("llc-22 -mcpu=gfx1100 -filetype=obj k.ll -o k.o")
    sh("ld.lld-22 -shared k.o -o llvm.hsaco")
    sh(f"swell build k.ll --mcpu gfx1100 -O{level} --verify -o swell.hsaco")
    return ["swell.hsaco", "llvm.hsaco"]


@pytest.mark.parametrize("level", [0, 3])
def test_results_are_those_of_llvms_code(level: int) -> None:
    cases = [*generic(), *amdgcn()]
    kernels = (KERNEL.format(index=index, code=code) for index, code in enumerate(cases))
    codes = [
        read(name)
        for name in build_both("@counter = addrspace(3) global i32 poison" + "".join(kernels), level)
    ]
    start = np.random.default_rng(0).integers(-(2**31), 2**31, (2, 64, 4), np.int32)
    start[0, [0, 1, 32, 33], 1] = 5
    for index, case in enumerate(cases):
        ours, theirs = start.copy(), start.copy()
        for code, buffers in zip(codes, (ours, theirs), strict=True):
            swell.run(code, f"k{index}", *buffers, block=32 if "@counter" in case else 64)
        assert (theirs != start).any(), case
        assert (ours == theirs).all(), case


def test_powers_take_any_base() -> None:
    ir = """define amdgpu_kernel void @k(ptr %x, float %y, i32 %n) {
      %v = load <8 x float>, ptr %x, align 4
      %one = insertelement <8 x float> poison, float %y, i32 0
      %all = shufflevector <8 x float> %one, <8 x float> poison, <8 x i32> zeroinitializer
      %pow = call <8 x float> @llvm.pow(<8 x float> %v, <8 x float> %all)
      %powi = call <8 x float> @llvm.powi(<8 x float> %v, i32 %n)
      store <8 x float> %pow, ptr %x, align 4
      %next = getelementptr <8 x float>, ptr %x, i32 1
      store <8 x float> %powi, ptr %next, align 4
      ret void
    }"""
    code, bases = swell.compile(ir, mcpu="gfx1100"), np.float32([-2.5, -1, -0.0, 0, 1, 3, -np.inf, np.nan])
    for y, n in (0, 0), (3, 3), (-2, -2), (-3, -3), (0.5, 13), (np.inf, 1), (np.nan, -(2**31)):
        results = np.stack([bases, bases])
        swell.run(code, "k", results, np.float32(y), np.int32(n))
        with np.errstate(all="ignore"):
            expected = np.float32(np.power(np.float64(bases), [[y] * 8, [n] * 8]))
        np.testing.assert_allclose(results, expected, rtol=2e-6)


def constants(ty: str, count: int, first: int) -> list[str]:
    """Give values that all differ, so that each can be followed to its operand."""
    return [f"{ty} {number}{'.0' * (ty != 'i32')}" for number in range(first, first + count)]


def vector(ty: str, count: int, first: int) -> str:
    return f"<{count} x {ty}> <{', '.join(constants(ty, count, first))}>"


def unemulated() -> Iterator[str]:
    image, sampler, texel = vector("i32", 8, 1000), vector("i32", 4, 2000), vector("float", 4, 300)
    for shape, count in ("1d", 1), ("2d", 2), ("3d", 3), ("cube", 3), ("1darray", 2), ("2darray", 3):
        at, at_level, near, near_level = (
            ", ".join(constants(ty, count + more, 100)) for ty in ("i32", "float") for more in (0, 1)
        )
        yield f"<4 x float> | image.load.{shape}(i32 15, {at}, {image}, i32 0, i32 0)"
        yield f"<2 x float> | image.load.mip.{shape}(i32 5, {at_level}, {image}, i32 0, i32 3)"
        yield f"<4 x half> | image.load.{shape}(i32 15, {at}, {image}, i32 0, i32 0)"
        yield f"void | image.store.{shape}({texel}, i32 15, {at}, {image}, i32 0, i32 0)"
        yield f"void | image.store.mip.{shape}({texel}, i32 15, {at_level}, {image}, i32 0, i32 1)"
        yield f"i32 | image.atomic.add.{shape}(i32 777, {at}, {image}, i32 0, i32 0)"
        yield f"i32 | image.atomic.cmpswap.{shape}(i32 777, i32 888, {at}, {image}, i32 0, i32 2)"
        yield f"<4 x float> | image.getresinfo.{shape}(i32 15, i32 777, {image}, i32 0, i32 0)"
        for name, address in (
            ("sample", near),
            ("sample.lz", near),
            ("sample.l", near_level),
            ("sample.c.lz", near_level),
        ):
            rest = f"{image}, {sampler}, i1 {count % 2}, i32 0, i32 0"
            yield f"<4 x float> | image.{name}.{shape}(i32 15, {address}, {rest})"
    for name, count, mask in ("sample.d", 6, 15), ("gather4.lz", 2, 2):
        near = ", ".join(constants("float", count, 100))
        yield f"<4 x float> | image.{name}.2d(i32 {mask}, {near}, {image}, {sampler}, i1 0, i32 0, i32 0)"
    address = f"{sampler}, i32 777, i32 0, i32 888, i32 1"
    for ty in "float", "<3 x float>", "half", "<4 x half>":
        yield f"{ty} | struct.buffer.load.format({address})"
    yield f"void | struct.buffer.store.format({texel}, {address})"
    yield f"{V4} | mqsad.u32.u8(i64 4294967296123, i32 %n, {sampler})"


def interesting_instructions(path: str) -> list[str]:
    """List the instructions under test, with each source register replaced by the constant in it."""
    values: dict[str, int] = {}

    def registers(operand: str) -> list[str]:
        found = re.findall(r"\b([sv])\[?(\d+)(?::(\d+))?", operand)
        return [
            f"{bank}{at}" for bank, first, last in found for at in range(int(first), int(last or first) + 1)
        ]

    def contents(operand: str) -> list[int | str | None]:
        return [values.get(it) for it in registers(operand)] or [
            int(operand, 0) if operand[0].isdigit() else operand
        ]

    listed = []
    for line in sh("llvm-objdump-22 -d", path).splitlines():
        pair = [part.strip().partition(" ") for part in line.partition("//")[0].split("::")]
        moved = {}
        for opcode, _, rest in pair:
            text, *modifiers = re.split(" (?=dmask|idxen|offen)", rest, maxsplit=1)
            operands = re.findall(r"\[(?:\w+(?:\[.*?\])?,? ?)+\]|\w+(?:\[.*?\])?", text)
            if re.match("image_|buffer_|v_mqsad", opcode):
                has_data = "store" in opcode or "atomic" in opcode
                first = contents(operands[0]) if has_data else len(registers(operands[0]))
                listed.append(f"{opcode} {first} {[contents(it) for it in operands[1:]]}{modifiers}")
            elif re.match("s_mov|v_mov|v_dual_mov", opcode):
                source = contents(operands[1])
                moved |= zip(registers(operands[0]), [*source, 0], strict=False)
            elif re.match("[sv]_(?!wait|clause|delay|nop|sendmsg)", opcode) and operands:
                moved |= dict.fromkeys(registers(operands[0]))
        values |= moved
    return listed


def test_what_the_emulator_lacks_has_llvms_instructions_and_operands() -> None:
    cases = [call(case.replace("| ", "| amdgcn.")) for case in unemulated()]
    head = "define amdgpu_kernel void @k{:03}(ptr addrspace(1) %q, i32 %n) {{ {}\nret void }}\n"
    ours, theirs = map(
        interesting_instructions, build_both("".join(head.format(*case) for case in enumerate(cases)))
    )
    assert ours[0].startswith("image_load 4 [[100], [1000, 1001, ")
    for case, our_line, their_line in zip(cases, ours, theirs, strict=True):
        assert our_line == their_line, case
