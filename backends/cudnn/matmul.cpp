// cuBLASLt is column-major, and a row-major matrix read that way is its transpose. So it is asked for
// out^T = right^T * left^T: its A is `right`, and its B is `left`.
#include "backends/cudnn/matmul.hpp"

#include <fmt/format.h>

#include <array>
#include <numeric>

namespace dnnsweep::cudnn {
namespace {

enum Operand { left, right, out, addend, bias, scale, mask, out_scale, pointers };

constexpr std::uint64_t workspace_limit = 32 << 20;  // NVIDIA's advice for Hopper
constexpr int candidate_count = 8;

cudaDataType_t cuda_type(Type type) {
  switch (type) {
    case Type::fp32:
      return CUDA_R_32F;
    case Type::bf16:
      return CUDA_R_16BF;
    case Type::fp16:
      return CUDA_R_16F;
    case Type::int8:
      return CUDA_R_8I;
    case Type::fp8:
      return CUDA_R_8F_E4M3;
    case Type::int32:
      return CUDA_R_32I;
  }
  unknown_value(type);
}

/// cuBLASLt refuses a value of another size than the attribute's.
template <class T>
void set(auto setter, const auto& descriptor, auto attribute, T value) {
  check(setter(descriptor, attribute, static_cast<const void*>(&value), sizeof value));
}

bool takes_pointers(const Matmul& matmul) {
  return !matmul.left.picks.empty() || !matmul.right.picks.empty() || !matmul.out.picks.empty();
}

/// The arrays of pointers for `left`, `right` and `out` follow each other in one buffer, this many entries
/// apart, so that each is aligned as a buffer is.
Index pointer_pitch(const Matmul& matmul) {
  constexpr Index multiple = buffer_alignment / sizeof(void*);
  return divide_up(matmul.batch, multiple) * multiple;
}

Addresses pointers_to(const Matmul& matmul, const Addresses& at) {
  const Index pitch = pointer_pitch(matmul);
  Addresses entries(3 * pitch);
  for (const auto& [operand, matrix] :
       {std::pair{left, &matmul.left}, {right, &matmul.right}, {out, &matmul.out}}) {
    for (Index i = 0; i < matmul.batch; ++i) {
      entries[operand * pitch + i] =
          static_cast<std::byte*>(at[operand]) + matrix->start_of(i) * bytes_of(matrix->array.type);
    }
  }
  return entries;
}

/// cuBLASLt cannot see the alignment of pointers on the device, so its heuristic must be told.
Index alignment_of(const Matrix& matrix, const Matmul& matmul) {
  return takes_pointers(matmul) ? std::gcd(matrix.alignment, matrix.size() * bytes_of(matrix.array.type))
                                : matrix.alignment;
}

Owned<cublasLtMatrixLayout_t> layout_of(const Matrix& matrix, const Matmul& matmul) {
  Owned<cublasLtMatrixLayout_t> layout(cublasLtMatrixLayoutCreate, cublasLtMatrixLayoutDestroy,
                                       cuda_type(matrix.array.type), matrix.grid.columns, matrix.grid.rows,
                                       matrix.stride);
  const auto setter = cublasLtMatrixLayoutSetAttribute;
  set<std::int32_t>(setter, layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, matmul.batch);
  if (takes_pointers(matmul)) {
#if CUBLAS_VERSION >= 120900
    set<std::uint32_t>(setter, layout, CUBLASLT_MATRIX_LAYOUT_BATCH_MODE, CUBLASLT_BATCH_MODE_POINTER_ARRAY);
#else
    throw CaseError(Status::unsupported, "arrays of pointers need cuBLASLt 12.9");
#endif
  } else if (matmul.batch > 1) {
    set<std::int64_t>(setter, layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, matrix.size());
  }
  return layout;
}

/// cuBLASLt wants a multiple of 128.
Index mask_bits_per_row(Grid grid) { return divide_up(grid.columns, 128) * 128; }

cublasLtEpilogue_t epilogue_of(const Matmul& matmul) {
  if (matmul.mask && !matmul.relu) return CUBLASLT_EPILOGUE_DRELU;
  if (matmul.mask) return matmul.bias ? CUBLASLT_EPILOGUE_RELU_AUX_BIAS : CUBLASLT_EPILOGUE_RELU_AUX;
  if (matmul.bias) return matmul.relu ? CUBLASLT_EPILOGUE_RELU_BIAS : CUBLASLT_EPILOGUE_BIAS;
  return matmul.relu ? CUBLASLT_EPILOGUE_RELU : CUBLASLT_EPILOGUE_DEFAULT;
}

std::string key_of(const Matmul& matmul) {
  std::string key = "matmul";
  for (const Matrix& matrix : {matmul.left, matmul.right, matmul.out}) {
    key += fmt::format(":{}x{}/{}{}{}", matrix.grid.rows, matrix.grid.columns, matrix.stride,
                       matrix.is_transposed ? 't' : 'n', bytes_of(matrix.array.type));
    if (const Index alignment = alignment_of(matrix, matmul); alignment < buffer_alignment)
      key += fmt::format("@{}", alignment);
  }
  if (takes_pointers(matmul)) key += ":pointers";
  const int added = !matmul.addend ? 0 : matmul.addend == matmul.out.array.buffer ? 1 : 2;
  return fmt::format("{}:{}:{}:{}:{}{}", key, matmul.batch, matmul.factor, added,
                     static_cast<int>(epilogue_of(matmul)), matmul.scale ? ":scaled" : "");
}

/// cuBLASLt wants its layout even where there is no addend.
Matrix addend_of(const GpuLowering& gpu, const Matmul& matmul) {
  return {{matmul.addend, matmul.out_scale ? gpu.type() : matmul.out.array.type},
          matmul.out.grid,
          matmul.out.stride};
}

class LtMatmul {
 public:
  LtMatmul(const GpuLowering& gpu, const Matmul& matmul)
      : device_(gpu.device()),
        integers_(matmul.out.array.type == Type::int32),
        operation_(cublasLtMatmulDescCreate, cublasLtMatmulDescDestroy,
                   integers_ ? CUBLAS_COMPUTE_32I : gpu.arithmetic().blas,
                   integers_ ? CUDA_R_32I : CUDA_R_32F),
        a_(layout_of(matmul.right, matmul)),
        b_(layout_of(matmul.left, matmul)),
        c_(layout_of(addend_of(gpu, matmul), matmul)),
        d_(layout_of(matmul.out, matmul)),
        alignments_{alignment_of(matmul.left, matmul), alignment_of(matmul.right, matmul),
                    alignment_of(matmul.out, matmul)},
        pointer_pitch_(takes_pointers(matmul) ? pointer_pitch(matmul) : 0),
        alpha_(matmul.factor),
        beta_(matmul.addend ? 1 : 0) {
    const auto setter = cublasLtMatmulDescSetAttribute;
    set<std::int32_t>(setter, operation_, CUBLASLT_MATMUL_DESC_TRANSA,
                      matmul.right.is_transposed ? CUBLAS_OP_T : CUBLAS_OP_N);
    set<std::int32_t>(setter, operation_, CUBLASLT_MATMUL_DESC_TRANSB,
                      matmul.left.is_transposed ? CUBLAS_OP_T : CUBLAS_OP_N);
    set<std::uint32_t>(setter, operation_, CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue_of(matmul));
    // The heuristic looks at the alignment of these, before they have addresses.
    alignas(256) static const std::byte aligned{};
    if (matmul.bias) set_pointer(CUBLASLT_MATMUL_DESC_BIAS_POINTER, &aligned);
    if (matmul.scale) set_pointer(CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, &aligned);
    if (matmul.out_scale) {
      set_pointer(CUBLASLT_MATMUL_DESC_D_SCALE_POINTER, &aligned);
      if (matmul.bias)
        set<std::int32_t>(setter, operation_, CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE, cuda_type(gpu.type()));
    }
    if (matmul.mask) {
      set_pointer(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER, &aligned);
      set<std::int64_t>(setter, operation_, CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD,
                        mask_bits_per_row(matmul.out.grid));
    }
  }

  std::vector<Candidate> candidates() const {
    const Owned<cublasLtMatmulPreference_t> preference(cublasLtMatmulPreferenceCreate,
                                                       cublasLtMatmulPreferenceDestroy);
    const auto setter = cublasLtMatmulPreferenceSetAttribute;
    set<std::uint64_t>(setter, preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, workspace_limit);
    set<std::uint32_t>(setter, preference, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
                       CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE);
    for (const auto& [attribute, operand] : {std::pair{CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, right},
                                             {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, left},
                                             {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, out},
                                             {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, out}})
      set<std::uint32_t>(setter, preference, attribute, alignments_[operand]);
    std::array<cublasLtMatmulHeuristicResult_t, candidate_count> results{};
    int found = 0;
    check(cublasLtMatmulAlgoGetHeuristic(device_.blas, operation_, a_, b_, c_, d_, preference,
                                         candidate_count, results.data(), &found));
    std::vector<Candidate> offered;
    for (int rank = 0; rank < found; ++rank) {
      if (results[rank].state != CUBLAS_STATUS_SUCCESS) continue;
      offered.push_back({[*this, result = results[rank], rank] { return plan(result, rank); }});
    }
    return offered;
  }

 private:
  Plan plan(const cublasLtMatmulHeuristicResult_t& result, int rank) const {
    std::int32_t id = 0;
    std::size_t written = 0;
    check(cublasLtMatmulAlgoConfigGetAttribute(&result.algo, CUBLASLT_ALGO_CONFIG_ID, &id, sizeof id,
                                               &written));
    return {fmt::format("matmul {}algorithm {} rank {}", pointer_pitch_ > 0 ? "on pointers " : "", id, rank),
            static_cast<Index>(result.workspaceSize), [*this, result](Addresses at, void* workspace) -> Task {
              if (pointer_pitch_ > 0) {
                for (const Operand each : {left, right, out})
                  at[each] = static_cast<void*>(static_cast<void**>(at[pointers]) + each * pointer_pitch_);
              }
              return [*this, result, at, workspace] { run(result, at, workspace); };
            }};
  }

  void run(const cublasLtMatmulHeuristicResult_t& result, const Addresses& at, void* workspace) const {
    // Layers of one shape share the descriptor.
    if (at[bias]) set_pointer(CUBLASLT_MATMUL_DESC_BIAS_POINTER, at[bias]);
    if (at[scale]) set_pointer(CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, at[scale]);
    if (at[mask]) set_pointer(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER, at[mask]);
    if (at[out_scale]) set_pointer(CUBLASLT_MATMUL_DESC_D_SCALE_POINTER, at[out_scale]);
    const void* c = at[addend] || at[out_scale] ? at[addend] : at[out];  // an fp8 `out` cannot stand for C
    constexpr std::int32_t one = 1, zero = 0;
    const void* alpha = integers_ ? static_cast<const void*>(&one) : &alpha_;
    const void* beta = integers_ ? static_cast<const void*>(&zero) : &beta_;
    check(cublasLtMatmul(device_.blas, operation_, alpha, at[right], a_, at[left], b_, beta, c, c_, at[out],
                         d_, &result.algo, workspace, result.workspaceSize, device_.stream));
  }

  void set_pointer(cublasLtMatmulDescAttributes_t attribute, const void* address) const {
    set(cublasLtMatmulDescSetAttribute, operation_, attribute, address);
  }

  const Device& device_;
  bool integers_;
  Owned<cublasLtMatmulDesc_t> operation_;
  Owned<cublasLtMatrixLayout_t> a_, b_, c_, d_;
  std::array<Index, 3> alignments_;  // of left, right and out
  Index pointer_pitch_;              // 0 unless the call takes arrays of pointers
  float alpha_, beta_;
};

}  // namespace

Index relu_mask_bytes(Grid grid) { return product({grid.rows, mask_bits_per_row(grid) / 8}); }

Matmul matmul_into(Destination destination, Grid grid, const Matrix& left, const Matrix& right) {
  return {left, right, {destination.array, grid}, destination.adds ? destination.array.buffer : Buffer()};
}

/// A gradient that is summed over several uses or ranks stays in fp32.
Destination weight_gradient(GpuLowering& gpu, TensorId weight) {
  const bool summed = gpu.use_count(weight) > 1 || gpu.settings().data_parallel();
  return gpu.parameters().gradient(weight, summed ? Type::fp32 : gpu.type());
}

bool try_matmul(GpuLowering& gpu, const Matmul& matmul) {
  const Buffer result = matmul.out.array.buffer;
  std::vector<Buffer> operands{matmul.left.array.buffer.read_only(),
                               matmul.right.array.buffer.read_only(),
                               result,
                               matmul.addend == result ? Buffer() : matmul.addend,
                               matmul.bias,
                               matmul.scale,
                               matmul.mask,
                               matmul.out_scale};
  Problem problem{key_of(matmul), {}};
  for (const Buffer& operand : operands) problem.operand_bytes.push_back(operand.bytes());
  const Index entries = 3 * pointer_pitch(matmul);
  if (takes_pointers(matmul)) {
    problem.operand_bytes.push_back(entries * Index{sizeof(void*)});
    problem.needs_trial = true;
    problem.prepare = [&](const Addresses& at) {
      check(cudaMemcpyAsync(at[pointers], static_cast<const void*>(pointers_to(matmul, at).data()),
                            problem.operand_bytes[pointers], cudaMemcpyHostToDevice, gpu.device().stream));
    };
  }
  const auto plan = gpu.tuner().choose(problem, [&] { return LtMatmul(gpu, matmul).candidates(); });
  if (!plan) return false;
  if (takes_pointers(matmul)) {
    const auto make = [matmul, operands] {
      return pointers_to(matmul, {operands[left].data(), operands[right].data(), operands[out].data()});
    };
    operands.push_back(gpu.upload<void*>(entries, make).read_only());
  }
  gpu.emit_plan(*plan, operands);
  return true;
}

void emit_matmul(GpuLowering& gpu, const Matmul& matmul) {
  if (try_matmul(gpu, matmul)) return;
  throw CaseError(Status::unsupported,
                  fmt::format("cuBLASLt has no matmul with an output of {} by {}: {}", matmul.out.grid.rows,
                              matmul.out.grid.columns, gpu.tuner().refusal()));
}

}  // namespace dnnsweep::cudnn
