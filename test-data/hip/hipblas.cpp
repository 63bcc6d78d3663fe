// The hipBLAS calls that ggml makes, computed on the host, so that llama.cpp's tests run where rocBLAS is absent.
#include <hipblas/hipblas.h>

#include <cstdint>
#include <cstring>
#include <vector>

namespace {

size_t size_of(hipDataType type) { return type == HIP_R_32F ? 4 : 2; }

float widen(const void *from, hipDataType type) {
    uint32_t bits = 0;
    std::memcpy(&bits, from, size_of(type));
    if (type == HIP_R_16F) return __builtin_bit_cast(_Float16, uint16_t(bits));
    return __builtin_bit_cast(float, type == HIP_R_32F ? bits : bits << 16);
}

void narrow(float value, void *to, hipDataType type) {
    uint32_t bits = __builtin_bit_cast(uint32_t, value);
    if (type == HIP_R_16F) bits = __builtin_bit_cast(uint16_t, _Float16(value));
    if (type == HIP_R_16BF) bits = (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
    std::memcpy(to, &bits, size_of(type));
}

// A copy of a matrix in device memory, by columns.
struct Matrix {
    const void *device;
    hipDataType type;
    size_t rows, columns, stride;
    std::vector<char> bytes;
    std::vector<float> values;

    Matrix(const void *device, hipDataType type, size_t rows, size_t columns, size_t stride)
        : device(device), type(type), rows(rows), columns(columns), stride(stride),
          bytes(((columns - 1) * stride + rows) * size_of(type)), values(rows * columns) {
        (void)hipMemcpy(bytes.data(), device, bytes.size(), hipMemcpyDeviceToHost);
        for (size_t j = 0; j < columns; j++)
            for (size_t i = 0; i < rows; i++) at(i, j) = widen(&bytes[(j * stride + i) * size_of(type)], type);
    }
    float &at(size_t i, size_t j) { return values[j * rows + i]; }
    void store() {
        for (size_t j = 0; j < columns; j++)
            for (size_t i = 0; i < rows; i++) narrow(at(i, j), &bytes[(j * stride + i) * size_of(type)], type);
        (void)hipMemcpy(const_cast<void *>(device), bytes.data(), bytes.size(), hipMemcpyHostToDevice);
    }
};

template <class T> T *element(T *const *device_array, int index) {
    T *pointer;
    (void)hipMemcpy(&pointer, device_array + index, sizeof pointer, hipMemcpyDeviceToHost);
    return pointer;
}

}  // namespace

#define GEMM hipblasHandle_t handle, hipblasOperation_t op_a, hipblasOperation_t op_b, int m, int n, int k
#define SHAPE handle, op_a, op_b, m, n, k
#define EACH(call) \
    for (int i = 0; i < batches; i++) call; \
    return HIPBLAS_STATUS_SUCCESS

hipblasStatus_t hipblasCreate(hipblasHandle_t *handle) { return *handle = handle, HIPBLAS_STATUS_SUCCESS; }
hipblasStatus_t hipblasDestroy(hipblasHandle_t) { return HIPBLAS_STATUS_SUCCESS; }
hipblasStatus_t hipblasSetStream(hipblasHandle_t, hipStream_t) { return HIPBLAS_STATUS_SUCCESS; }

hipblasStatus_t hipblasGemmEx(GEMM, const void *alpha, const void *a, hipDataType type_a, int lda, const void *b,
                              hipDataType type_b, int ldb, const void *beta, void *c, hipDataType type_c, int ldc,
                              hipblasComputeType_t compute, hipblasGemmAlgo_t) {
    const bool turn_a = op_a != HIPBLAS_OP_N, turn_b = op_b != HIPBLAS_OP_N;
    const hipDataType scalar = compute == HIPBLAS_COMPUTE_16F ? HIP_R_16F : HIP_R_32F;
    const float scale = widen(alpha, scalar), kept = widen(beta, scalar);
    Matrix left(a, type_a, turn_a ? k : m, turn_a ? m : k, lda), right(b, type_b, turn_b ? n : k, turn_b ? k : n, ldb);
    Matrix result(c, type_c, m, n, ldc);
    for (int j = 0; j < n; j++) {
        for (int i = 0; i < m; i++) {
            float sum = 0;
            for (int l = 0; l < k; l++)
                sum += (turn_a ? left.at(l, i) : left.at(i, l)) * (turn_b ? right.at(j, l) : right.at(l, j));
            result.at(i, j) = scale * sum + (kept == 0 ? 0 : kept * result.at(i, j));
        }
    }
    result.store();
    return HIPBLAS_STATUS_SUCCESS;
}

hipblasStatus_t hipblasGemmBatchedEx(GEMM, const void *alpha, const void *a[], hipDataType type_a, int lda,
                                     const void *b[], hipDataType type_b, int ldb, const void *beta, void *c[],
                                     hipDataType type_c, int ldc, int batches, hipblasComputeType_t compute,
                                     hipblasGemmAlgo_t algorithm) {
    EACH(hipblasGemmEx(SHAPE, alpha, element(a, i), type_a, lda, element(b, i), type_b, ldb, beta, element(c, i), type_c,
                       ldc, compute, algorithm));
}

hipblasStatus_t hipblasGemmStridedBatchedEx(GEMM, const void *alpha, const void *a, hipDataType type_a, int lda,
                                            long long step_a, const void *b, hipDataType type_b, int ldb,
                                            long long step_b, const void *beta, void *c, hipDataType type_c, int ldc,
                                            long long step_c, int batches, hipblasComputeType_t compute,
                                            hipblasGemmAlgo_t algorithm) {
    EACH(hipblasGemmEx(SHAPE, alpha, (const char *)a + i * step_a * size_of(type_a), type_a, lda,
                       (const char *)b + i * step_b * size_of(type_b), type_b, ldb, beta,
                       (char *)c + i * step_c * size_of(type_c), type_c, ldc, compute, algorithm));
}

hipblasStatus_t hipblasSgemm(GEMM, const float *alpha, const float *a, int lda, const float *b, int ldb,
                             const float *beta, float *c, int ldc) {
    return hipblasGemmEx(SHAPE, alpha, a, HIP_R_32F, lda, b, HIP_R_32F, ldb, beta, c, HIP_R_32F, ldc, HIPBLAS_COMPUTE_32F,
                         HIPBLAS_GEMM_DEFAULT);
}

hipblasStatus_t hipblasSgemmBatched(GEMM, const float *alpha, const float *const a[], int lda, const float *const b[],
                                    int ldb, const float *beta, float *const c[], int ldc, int batches) {
    EACH(hipblasSgemm(SHAPE, alpha, element(a, i), lda, element(b, i), ldb, beta, element(c, i), ldc));
}

hipblasStatus_t hipblasSgemmStridedBatched(GEMM, const float *alpha, const float *a, int lda, long long step_a,
                                           const float *b, int ldb, long long step_b, const float *beta, float *c, int ldc,
                                           long long step_c, int batches) {
    EACH(hipblasSgemm(SHAPE, alpha, a + i * step_a, lda, b + i * step_b, ldb, beta, c + i * step_c, ldc));
}

// Solves X A = alpha B for an upper triangle A, which is all that ggml asks.
hipblasStatus_t hipblasStrsmBatched(hipblasHandle_t, hipblasSideMode_t, hipblasFillMode_t, hipblasOperation_t,
                                    hipblasDiagType_t, int m, int n, const float *alpha, const float *const a[], int lda,
                                    float *const b[], int ldb, int batches) {
    for (int batch = 0; batch < batches; batch++) {
        Matrix triangle(element(a, batch), HIP_R_32F, n, n, lda), x(element(b, batch), HIP_R_32F, m, n, ldb);
        for (int j = 0; j < n; j++) {
            for (int i = 0; i < m; i++) {
                float rest = *alpha * x.at(i, j);
                for (int l = 0; l < j; l++) rest -= x.at(i, l) * triangle.at(l, j);
                x.at(i, j) = rest / triangle.at(j, j);
            }
        }
        x.store();
    }
    return HIPBLAS_STATUS_SUCCESS;
}
