; passes: vector-combine

define float @one_lane(ptr addrspace(1) %p) {
  %v = load <4 x float>, ptr addrspace(1) %p
  %x = extractelement <4 x float> %v, i32 2
  ret float %x
}

define float @keep_volatile(ptr addrspace(1) %p) {
  %v = load volatile <4 x float>, ptr addrspace(1) %p
  %x = extractelement <4 x float> %v, i32 2
  ret float %x
}
