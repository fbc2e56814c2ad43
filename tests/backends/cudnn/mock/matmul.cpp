// cuBLASLt's matmul and its heuristic. The descriptors are the real library's.
#include <cublasLt.h>

#include <bit>
#include <cmath>
#include <map>

#include "tests/backends/cudnn/mock/handle.hpp"
#include "tests/backends/cudnn/mock/switches.hpp"

using namespace dnnsweep::mock;

struct cublasLtContext {};

namespace {

constexpr std::size_t workspace_bytes = 16384;

/// What the heuristic stores in an algorithm, for the matmul to check its arguments against.
enum Word { is_second_word, epilogue_word, workspace_word, first_alignment_word };

cublasStatus_t cublas_call(const Body& body, const Place& place = Place::current()) {
  const auto reason = attempt(body, place);
  if (!reason) return CUBLAS_STATUS_SUCCESS;
  if (reason == Reason::unsupported) return CUBLAS_STATUS_NOT_SUPPORTED;
  return reason == Reason::misuse ? CUBLAS_STATUS_INVALID_VALUE : CUBLAS_STATUS_EXECUTION_FAILED;
}

template <class T, class Descriptor, class Name>
T attribute(cublasStatus_t (*get)(Descriptor, Name, void*, size_t, size_t*), Descriptor descriptor,
            Name name) {
  T value{};
  std::size_t written = 0;
  require(descriptor && get(descriptor, name, static_cast<void*>(&value), sizeof value, &written) ==
                            CUBLAS_STATUS_SUCCESS,
          "a descriptor cannot be read");
  return value;
}

/// [batch, rows, columns].
View matrix(const char* name, cublasLtMatrixLayout_t layout) {
  const auto get = cublasLtMatrixLayoutGetAttribute;
  const auto type = attribute<cudaDataType_t>(get, layout, CUBLASLT_MATRIX_LAYOUT_TYPE);
  const auto rows = attribute<Index>(get, layout, CUBLASLT_MATRIX_LAYOUT_ROWS);
  const auto columns = attribute<Index>(get, layout, CUBLASLT_MATRIX_LAYOUT_COLS);
  const auto leading = attribute<Index>(get, layout, CUBLASLT_MATRIX_LAYOUT_LD);
  static const std::map<cudaDataType_t, Type> types{{CUDA_R_32F, Type::fp32},    {CUDA_R_16F, Type::fp16},
                                                    {CUDA_R_16BF, Type::bf16},   {CUDA_R_8I, Type::int8},
                                                    {CUDA_R_8F_E4M3, Type::fp8}, {CUDA_R_32I, Type::int32}};
  require(types.contains(type), "the mock lacks the type of {}", name);
  require(attribute<std::int32_t>(get, layout, CUBLASLT_MATRIX_LAYOUT_ORDER) == CUBLASLT_ORDER_COL,
          "the mock has column-major matrices only");
  require(rows > 0 && columns > 0 && leading >= rows, "{} is {} by {} with a leading dimension of {}", name,
          rows, columns, leading);
  return {name,
          types.at(type),
          {attribute<std::int32_t>(get, layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT), rows, columns},
          {attribute<Index>(get, layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET), 1, leading}};
}

/// Whether the operand is an array, on the device, of a pointer to each matrix of the batch.
bool has_pointers([[maybe_unused]] cublasLtMatrixLayout_t layout) {
#if CUBLAS_VERSION >= 120900
  return attribute<std::uint32_t>(cublasLtMatrixLayoutGetAttribute, layout,
                                  CUBLASLT_MATRIX_LAYOUT_BATCH_MODE) == CUBLASLT_BATCH_MODE_POINTER_ARRAY;
#else
  return false;
#endif
}

View transposed(View view) {
  std::swap(view.sizes[1], view.sizes[2]);
  std::swap(view.strides[1], view.strides[2]);
  return view;
}

/// D = epilogue(alpha * a * b + beta * c), where a and b are A and B after their transpositions.
struct Matmul {
  Matmul(cublasLtMatmulDesc_t operation, cublasLtMatrixLayout_t a_layout, cublasLtMatrixLayout_t b_layout,
         cublasLtMatrixLayout_t c_layout, cublasLtMatrixLayout_t d_layout)
      : a(matrix("A", a_layout)),
        b(matrix("B", b_layout)),
        c(matrix("C", c_layout)),
        d(matrix("D", d_layout)),
        takes_pointers(has_pointers(d_layout)) {
    for (cublasLtMatrixLayout_t layout : {a_layout, b_layout, c_layout})
      require(has_pointers(layout) == takes_pointers, "the mock needs one batch mode for all matrices");
    const auto setting = [&](cublasLtMatmulDescAttributes_t name) {
      return attribute<std::int32_t>(cublasLtMatmulDescGetAttribute, operation, name);
    };
    if (setting(CUBLASLT_MATMUL_DESC_TRANSA) != CUBLAS_OP_N) a = transposed(a);
    if (setting(CUBLASLT_MATMUL_DESC_TRANSB) != CUBLAS_OP_N) b = transposed(b);
    if (switches().swap_transpose && a.sizes[1] == a.sizes[2]) a = transposed(a);
    require(a.sizes == Sizes{d.sizes[0], d.sizes[1], b.sizes[1]} &&
                b.sizes == Sizes{d.sizes[0], a.sizes[2], d.sizes[2]} && c.sizes == d.sizes,
            "the sizes of the matrices do not fit together");

    const auto compute = setting(CUBLASLT_MATMUL_DESC_COMPUTE_TYPE);
    require_types(compute, setting(CUBLASLT_MATMUL_DESC_SCALE_TYPE));
    multiplied = compute == CUBLAS_COMPUTE_32F_FAST_TF32 ? Type::tf32 : Type::fp32;

    epilogue = setting(CUBLASLT_MATMUL_DESC_EPILOGUE);
    scale.address = attribute<const void*>(cublasLtMatmulDescGetAttribute, operation,
                                           CUBLASLT_MATMUL_DESC_A_SCALE_POINTER);
    require(!scale.address || a.type == Type::fp8, "only fp8 takes a scale");
    out_scale.address = attribute<const void*>(cublasLtMatmulDescGetAttribute, operation,
                                               CUBLASLT_MATMUL_DESC_D_SCALE_POINTER);
    require(!out_scale.address || d.type == Type::fp8, "only an fp8 output takes a scale");
    if (bytes_of(a.type) == 1) require_eight_bit_layout();
    supported_if(!takes_pointers || epilogue == CUBLASLT_EPILOGUE_DEFAULT,
                 "arrays of pointers take no epilogue");
    require(epilogue == CUBLASLT_EPILOGUE_DEFAULT || epilogue == CUBLASLT_EPILOGUE_DRELU ||
                (epilogue & ~CUBLASLT_EPILOGUE_RELU_AUX_BIAS) == 0,
            "the mock has the bias and ReLU epilogues only");
    if (has(CUBLASLT_EPILOGUE_RELU_AUX) || has(CUBLASLT_EPILOGUE_DRELU)) read_mask_attributes(operation);
    bias = {
        "the bias",
        c.type,
        d.sizes,
        {0, 1, 0},
        attribute<const void*>(cublasLtMatmulDescGetAttribute, operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER)};
    require(has(CUBLASLT_EPILOGUE_BIAS) == (bias.address != nullptr),
            "a bias goes with a bias epilogue, and only so");
  }

  void require_types(std::int32_t compute, std::int32_t factors) const {
    const bool in_fp32 = compute == CUBLAS_COMPUTE_32F && factors == CUDA_R_32F;
    const bool in_tf32 =
        compute == CUBLAS_COMPUTE_32F_FAST_TF32 && factors == CUDA_R_32F && a.type == Type::fp32;
    bool fit = (in_fp32 || in_tf32) && (d.type == a.type || d.type == Type::fp32);
    if (a.type == Type::fp8) fit = in_fp32 && (c.type == Type::bf16 || c.type == Type::fp32);
    if (a.type == Type::int8)
      fit = compute == CUBLAS_COMPUTE_32I && factors == CUDA_R_32I && d.type == Type::int32;
    const bool quantises = a.type == Type::fp8 && c.type == Type::bf16 && d.type == Type::fp8;
    require(fit && a.type == b.type && (c.type == d.type || quantises),
            "the types of the matrices, sums and factors do not go together");
  }

  /// What cublasLtMatmul's reference requires on Hopper.
  void require_eight_bit_layout() const {
    const Index multiple = a.type == Type::int8 ? 4 : 16;
    supported_if(a.strides[2] == 1 && b.strides[1] == 1, "8-bit operands need the TN layout");
    for (const Index size : {a.sizes[1], a.sizes[2], a.strides[1], b.strides[2]})
      supported_if(size % multiple == 0, "a size or leading dimension of 8-bit operands is not aligned");
    supported_if(a.type == Type::fp8 || epilogue == CUBLASLT_EPILOGUE_DEFAULT,
                 "int32 output has no epilogue");
  }

  void read_mask_attributes(cublasLtMatmulDesc_t operation) {
    const auto get = cublasLtMatmulDescGetAttribute;
    mask_column_bits = attribute<Index>(get, operation, CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD);
    mask.address = attribute<const void*>(get, operation, CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER);
    mask.bytes = d.sizes[2] * mask_column_bits / 8;
    require(mask.address && d.sizes[0] == 1, "a mask needs a pointer, and the mock has none for a batch");
    require(mask_column_bits % 128 == 0 && mask_column_bits >= d.sizes[1],
            "a mask's leading dimension must be a multiple of 128, and no less than the rows of D");
  }

  bool has(cublasLtEpilogue_t part) const { return (epilogue & part) == part; }

  /// Writes the mask in the forward pass, and applies it in the backward pass.
  void use_mask(Array& sums) const {
    auto* bytes = static_cast<unsigned char*>(const_cast<void*>(mask.address));
    for (Index i = 0; i < sums.count(); ++i) {
      const Index at = i / d.sizes[1] * mask_column_bits + i % d.sizes[1];
      const int bit = 1 << at % 8;
      if (has(CUBLASLT_EPILOGUE_DRELU)) {
        if ((bytes[at / 8] & bit) == 0) sums[i] = 0;
      } else if (!switches().stale_mask) {
        bytes[at / 8] = sums[i] > 0 ? bytes[at / 8] | bit : bytes[at / 8] & ~bit;
      }
    }
  }

  /// The i-th matmul of a batch with arrays of pointers, which it reads from device memory.
  Matmul instance(Index i) const {
    Matmul one = *this;
    for (View* view : {&one.a, &one.b, &one.c, &one.d}) {
      view->address = static_cast<const void* const*>(view->address)[i];
      view->sizes[0] = 1;
    }
    return one;
  }

  void check_operands(const cublasLtMatmulAlgo_t& algorithm, const Blend& blend,
                      const Region& workspace) const {
    require(c.address != d.address || c.type == d.type, "C and D share memory, but not their type");
    int word = first_alignment_word;
    for (const View* view : {&a, &b, &c, &d}) {
      if (view != &c || blend.beta != 0) view->check();
      view->region().check(algorithm.data[word++]);
    }
    d.check_writable();
    bias.region().check(16);
    mask.check(16);
    d.region().check_apart_from({a.region(), b.region(), bias.region(), mask, workspace});
    if (c.address != d.address || c.strides != d.strides) d.region().check_apart_from({c.region()});
  }

  /// The matrices behind arrays of pointers can be checked only when the work runs.
  void run_instances(const cublasLtMatmulAlgo_t& algorithm, const Blend& blend,
                     const Region& workspace) const {
    std::vector<Region> written;
    for (Index i = 0; i < d.sizes[0]; ++i) {
      const Matmul one = instance(i);
      one.check_operands(algorithm, blend, workspace);
      for (const Region& earlier : written) one.d.region().check_apart_from({earlier});
      written.push_back(one.d.region());
      one.run(blend);
    }
  }

  /// Computes the transpose, whose rows are contiguous.
  void run(const Blend& blend) const {
    Array sums = gemm(transposed(b).read().rounded(multiplied), transposed(a).read().rounded(multiplied));
    const float factor = blend.alpha * (scale.address ? scale.read()[0] : 1);
    for (float& sum : sums.values) sum *= factor;
    const auto add = [&](const View& view, float weight) {
      const Array term = transposed(view).read();
      for (Index i = 0; i < sums.count(); ++i) sums[i] += weight * term[i];
    };
    if (blend.beta != 0) add(c, blend.beta);
    if (has(CUBLASLT_EPILOGUE_BIAS)) add(bias, 1);
    if (mask.address) use_mask(sums);
    if (has(CUBLASLT_EPILOGUE_RELU))
      for (float& sum : sums.values) sum = std::max(sum, 0.0F);
    if (out_scale.address) {
      const float inverse_scale = out_scale.read()[0];
      for (float& sum : sums.values) sum *= inverse_scale;
    }
    transposed(d).write(std::move(sums));
  }

  View a, b, c, d, bias;
  bool takes_pointers;
  View scale{"the scale of A", Type::fp32, {1}, {1}};
  View out_scale{"the scale of D", Type::fp32, {1}, {1}};
  Region mask{"the mask"};
  Index mask_column_bits = 0;
  Type multiplied = Type::fp32;
  std::uint32_t epilogue = CUBLASLT_EPILOGUE_DEFAULT;
};

}  // namespace

cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) {
  return cublas_call([&] { *handle = new cublasLtContext; });
}

cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle) {
  delete handle;
  return CUBLAS_STATUS_SUCCESS;
}

const char* cublasLtGetStatusString(cublasStatus_t /*status*/) { return last_refusal().c_str(); }

cublasStatus_t cublasLtMatmulAlgoConfigGetAttribute(const cublasLtMatmulAlgo_t* algorithm,
                                                    cublasLtMatmulAlgoConfigAttributes_t /*name*/,
                                                    void* value, size_t bytes, size_t* written) {
  return cublas_call([&] {
    require(algorithm && bytes == sizeof(std::int32_t), "the mock has only an algorithm's 32-bit attributes");
    *static_cast<std::int32_t*>(value) = static_cast<std::int32_t>(algorithm->data[is_second_word]);
    if (written) *written = bytes;
  });
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t preference, int wanted,
                                              cublasLtMatmulHeuristicResult_t results[], int* found) {
  return cublas_call([&] {
    require(handle && wanted > 0, "no handle, or no room for a result");
    const Matmul matmul(operation, a, b, c, d);
    const bool lacks_kernel = (switches().no_epilogues && matmul.epilogue != CUBLASLT_EPILOGUE_DEFAULT) ||
                              (switches().no_pointers && matmul.takes_pointers) ||
                              (switches().no_batches && matmul.d.sizes[0] > 1);
    *found = lacks_kernel ? 0 : 1;
    if (*found == 0) return;
    const auto get = cublasLtMatmulPreferenceGetAttribute;
    const auto allowed = attribute<std::uint64_t>(get, preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES);
    results[0] = {};
    results[0].algo.data[epilogue_word] = matmul.epilogue;
    results[0].algo.data[workspace_word] = results[0].workspaceSize =
        std::min<std::size_t>(allowed, workspace_bytes);
    int word = first_alignment_word;
    for (const auto name :
         {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
          CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES})
      results[0].algo.data[word++] = attribute<std::uint32_t>(get, preference, name);
    if (!switches().second_cost || wanted < 2) return;
    results[(*found)++] = results[0];
    results[1].algo.data[is_second_word] = 1;
    results[1].algo.data[workspace_word] = results[1].workspaceSize += switches().second_workspace_bytes;
  });
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation, const void* alpha,
                              const void* a, cublasLtMatrixLayout_t a_layout, const void* b,
                              cublasLtMatrixLayout_t b_layout, const void* beta, const void* c,
                              cublasLtMatrixLayout_t c_layout, void* d, cublasLtMatrixLayout_t d_layout,
                              const cublasLtMatmulAlgo_t* algorithm, void* workspace_data,
                              size_t workspace_size, cudaStream_t stream) {
  return cublas_call([&] {
    require(handle && algorithm, "the mock needs a handle and an algorithm");
    Blend blend(alpha, beta);
    Matmul matmul(operation, a_layout, b_layout, c_layout, d_layout);
    supported_if(!matmul.takes_pointers || !switches().refused_pointers,
                 "no kernel takes arrays of pointers");
    if (matmul.d.type == Type::int32) {
      for (float* factor : {&blend.alpha, &blend.beta})
        *factor = static_cast<float>(std::bit_cast<std::int32_t>(*factor));
    }
    for (const View& scale : {matmul.scale, matmul.out_scale})
      if (scale.address) scale.check();
    require(algorithm->data[epilogue_word] == matmul.epilogue,
            "the algorithm was found for another epilogue");
    const Region workspace =
        scratch("the workspace", workspace_data, workspace_size, algorithm->data[workspace_word]);
    workspace.check(256);
    for (const auto& [view, address] :
         {std::pair{&matmul.a, a}, {&matmul.b, b}, {&matmul.c, c}, {&matmul.d, d}}) {
      view->address = address;
      if (matmul.takes_pointers)
        Region{"an array of pointers", address, view->sizes[0] * sizeof(void*)}.check(sizeof(void*));
    }
    if (!matmul.takes_pointers) matmul.check_operands(*algorithm, blend, workspace);
    const auto work = [=, algorithm = *algorithm] {
      workspace.poison();
      matmul.takes_pointers ? matmul.run_instances(algorithm, blend, workspace) : matmul.run(blend);
    };
    enqueue(stream, work, algorithm->data[is_second_word] == 0 ? 1 : switches().second_cost.value());
  });
}
