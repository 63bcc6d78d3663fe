// Five operations for IREE: on matrix units, with reductions, with ragged edges and on bytes.
func.func @matmul(%a: tensor<64x128xf16>, %b: tensor<128x64xf16>) -> tensor<64x64xf32> {
  %z = arith.constant 0.0 : f32
  %e = tensor.empty() : tensor<64x64xf32>
  %f = linalg.fill ins(%z : f32) outs(%e : tensor<64x64xf32>) -> tensor<64x64xf32>
  %r = linalg.matmul ins(%a, %b : tensor<64x128xf16>, tensor<128x64xf16>) outs(%f : tensor<64x64xf32>) -> tensor<64x64xf32>
  return %r : tensor<64x64xf32>
}
func.func @softmax(%a: tensor<8x1000xf32>) -> tensor<8x1000xf32> {
  %e = tensor.empty() : tensor<8x1000xf32>
  %r = linalg.softmax dimension(1) ins(%a : tensor<8x1000xf32>) outs(%e : tensor<8x1000xf32>) -> tensor<8x1000xf32>
  return %r : tensor<8x1000xf32>
}
func.func @gate(%a: tensor<1003xf32>) -> tensor<1003xf32> {
  %t = math.tanh %a : tensor<1003xf32>
  %r = arith.mulf %t, %a : tensor<1003xf32>
  return %r : tensor<1003xf32>
}
func.func @ragged(%a: tensor<37x51xf32>, %b: tensor<51x29xf32>) -> tensor<37x29xf32> {
  %z = arith.constant 0.0 : f32
  %e = tensor.empty() : tensor<37x29xf32>
  %f = linalg.fill ins(%z : f32) outs(%e : tensor<37x29xf32>) -> tensor<37x29xf32>
  %r = linalg.matmul ins(%a, %b : tensor<37x51xf32>, tensor<51x29xf32>) outs(%f : tensor<37x29xf32>) -> tensor<37x29xf32>
  return %r : tensor<37x29xf32>
}
func.func @conv(%a: tensor<1x10x10x16xi8>, %b: tensor<3x3x16x16xi8>) -> tensor<1x8x8x16xi32> {
  %z = arith.constant 0 : i32
  %e = tensor.empty() : tensor<1x8x8x16xi32>
  %f = linalg.fill ins(%z : i32) outs(%e : tensor<1x8x8x16xi32>) -> tensor<1x8x8x16xi32>
  %r = linalg.conv_2d_nhwc_hwcf ins(%a, %b : tensor<1x10x10x16xi8>, tensor<3x3x16x16xi8>) outs(%f : tensor<1x8x8x16xi32>) -> tensor<1x8x8x16xi32>
  return %r : tensor<1x8x8x16xi32>
}
