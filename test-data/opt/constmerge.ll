; passes: constmerge

@a = private unnamed_addr addrspace(4) constant i32 1
@b = private unnamed_addr addrspace(4) constant i32 1
@named = internal addrspace(4) constant i32 2
@also_named = internal addrspace(4) constant i32 2

define ptr addrspace(4) @either(i1 %c) {
  %p = select i1 %c, ptr addrspace(4) @a, ptr addrspace(4) @b
  ret ptr addrspace(4) %p
}

define ptr addrspace(4) @keep_significant_addresses(i1 %c) {
  %p = select i1 %c, ptr addrspace(4) @named, ptr addrspace(4) @also_named
  ret ptr addrspace(4) %p
}
