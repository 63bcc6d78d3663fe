// Calls into opencl, ocml and ockl.
kernel void library(global float *x, global double *y, global int *total) {
  size_t at = get_global_id(0);
  x[at] = sin(x[at]) + pow(2.5f, x[at] / 64);
  y[at] = atan2(y[at], 2.0) * exp(y[at] / 64);
  barrier(CLK_GLOBAL_MEM_FENCE);
  atomic_add(total, clz((uint)at) + get_local_size(0));
}
