// A batch of matmuls is one call where cuBLASLt has a kernel for it, and else several smaller ones.
#include <numeric>

#include "backends/cudnn/matmul.hpp"

namespace dnnsweep::cudnn {
namespace {

/// The matmuls of a batch from `first` on, as far as the matrices of each operand follow one another.
Index run_length(const Matmul& matmul, Index first) {
  const auto follows = [](const Matrix& matrix, Index i) {
    return matrix.start_of(i) == matrix.start_of(i - 1) + matrix.size();
  };
  Index end = first + 1;
  while (end < matmul.batch && follows(matmul.left, end) && follows(matmul.right, end) &&
         follows(matmul.out, end))
    ++end;
  return end - first;
}

/// Such matmuls as a strided batch.
Matmul strided(const Matmul& matmul, Index first, Index count) {
  Matmul part = matmul;
  part.batch = count;
  for (Matrix* matrix : {&part.left, &part.right, &part.out}) {
    const Index start = matrix->start_of(first);
    matrix->array = matrix->array.slice(start, count * matrix->size());
    matrix->alignment = std::gcd(matrix->alignment, start * bytes_of(matrix->array.type));
    matrix->picks.clear();
  }
  if (part.addend) part.addend = part.out.array.buffer;
  return part;
}

}  // namespace

void emit_batched_matmul(GpuLowering& gpu, const Matmul& matmul) {
  if (run_length(matmul, 0) < matmul.batch && try_matmul(gpu, matmul)) return;
  for (Index first = 0; first < matmul.batch;) {
    Index count = run_length(matmul, first);
    if (count == 1 || !try_matmul(gpu, strided(matmul, first, count))) {
      count = 1;
      emit_matmul(gpu, strided(matmul, first, count));
    }
    if (count < matmul.batch) gpu.note("a batch of matmuls is split into several calls");
    first += count;
  }
}

}  // namespace dnnsweep::cudnn
