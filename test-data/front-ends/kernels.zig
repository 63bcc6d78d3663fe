//! Kernels that use Zig's standard library and its safety checks.
const std = @import("std");

pub const panic = std.debug.FullPanic(fail);

fn fail(_: []const u8, _: ?usize) noreturn {
    @trap();
}

/// Each work-item sorts a row of 16, and leaves a hash of it and a 200-bit rotation in the first two places.
export fn sort_rows(rows: [*]addrspace(.global) u32) callconv(.kernel) void {
    const start = @workItemId(0) * 16;
    var row: [16]u32 = undefined;
    for (&row, 0..) |*word, index| word.* = rows[start + index];
    std.sort.heap(u32, &row, {}, std.sort.asc(u32));
    const hash = std.hash.Crc32.hash(std.mem.sliceAsBytes(&row));
    const wide = std.math.rotl(u200, @as(u200, row[15]) << 160 | row[14], row[0] % 200);
    row[0] = hash;
    row[1] = @truncate(wide % 1000003);
    for (row, 0..) |word, index| rows[start + index] = word;
}

var tile: [32]u32 addrspace(.shared) = undefined;

/// Reverses 32 words through LDS, and adds them all to the word after them.
export fn reverse(words: [*]addrspace(.global) u32) callconv(.kernel) void {
    const id = @workItemId(0);
    tile[id] = words[id];
    asm volatile ("s_waitcnt lgkmcnt(0)" ::: .{ .memory = true });
    words[id] = tile[31 - id];
    _ = @atomicRmw(u32, &words[32], .Add, tile[id], .monotonic);
}
