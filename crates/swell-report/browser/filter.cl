#define ROWS 48

static float blend(float sum, float weight, float bias) {
  return __builtin_fmaf(sum, weight, bias);
}

kernel void recursive_filter(global float *out, global const float *in,
                             constant float *taps, int count) {
  int x = __builtin_amdgcn_workitem_id_x();
  float sums[ROWS];
#pragma unroll
  for (int row = 0; row < ROWS; row++)
    sums[row] = in[row * 64 + x];
  for (int tap = 0; tap < count; tap++) {
    float weight = taps[tap];
    if (sums[0] > weight)
      out[x] = weight;
#pragma unroll
    for (int row = 1; row < ROWS; row++)
      sums[row] = blend(sums[row], weight, sums[row - 1]);
  }
#pragma unroll
  for (int row = 0; row < ROWS; row++)
    out[row * 64 + x] = sums[row];
}

kernel void row_sums(global float *out, global const float *in, int width) {
  local float partial[256];
  int x = __builtin_amdgcn_workitem_id_x();
  float sum = 0;
  for (int at = x; at < width; at += 256)
    sum += in[at];
  partial[x] = sum;
  __builtin_amdgcn_s_barrier();
  out[x] = partial[x] + partial[255 - x];
}

kernel void scale(global float *data, float factor) {
  data[__builtin_amdgcn_workitem_id_x()] *= factor;
}
