; In the cycle, `%kept` is uniform although a divergent branch leads to it, and its source is in a VGPR.

define amdgpu_kernel void @k(ptr addrspace(1) %data) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %place = getelementptr inbounds i32, ptr addrspace(1) %data, i32 %id
  %last = getelementptr inbounds i32, ptr addrspace(1) %data, i32 1000
  %word = load volatile i32, ptr addrspace(1) %last
  %which = trunc i32 %word to i1
  %lane = and i32 %id, 31
  %first = icmp eq i32 %lane, 0
  br i1 %first, label %exit, label %enter
enter:
  br i1 %which, label %even, label %top
top:
  %i = phi i32 [ 5, %enter ], [ %next, %latch ]
  %a = phi i32 [ %word, %enter ], [ %kept, %latch ]
  %odd = trunc i32 %id to i1
  br i1 %odd, label %latch, label %even
even:
  %j = phi i32 [ 5, %enter ], [ %i, %top ]
  %b = phi i32 [ %word, %enter ], [ %a, %top ]
  %less = add i32 %j, -1
  br label %latch
latch:
  %k = phi i32 [ %i, %top ], [ %less, %even ]
  %kept = phi i32 [ %a, %top ], [ %b, %even ]
  %more = icmp sgt i32 %k, 0
  %next = add i32 %k, -1
  br i1 %more, label %top, label %exit
exit:
  %result = phi i32 [ %id, %entry ], [ %kept, %latch ]
  store i32 %result, ptr addrspace(1) %place
  ret void
}
