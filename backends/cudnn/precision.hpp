// What each precision asks of the card and of NVIDIA's libraries.
#pragma once

#include <cublasLt.h>
#include <cudnn.h>

#include "backends/cudnn/kernels/values.hpp"
#include "models/graph/settings.hpp"

namespace dnnsweep::cudnn {

/// In int8 and fp8, the first three are for all that is not quantised.
struct Arithmetic {
  Type type;                 // of activations, their gradients, and the weights that matmuls read
  cublasComputeType_t blas;  // for cuBLASLt
  cudnnMathType_t math;      // for cuDNN's recurrent layers, whose default allows TF32
  int least_capability;      // of the card, such as 80 for sm_80

  bool allows_tensor_cores() const { return math != CUDNN_FMA_MATH; }
  bool uses_tf32() const { return blas == CUBLAS_COMPUTE_32F_FAST_TF32; }
};

inline Arithmetic arithmetic_of(Precision precision) {
  switch (precision) {
    case Precision::fp32:
      return {Type::fp32, CUBLAS_COMPUTE_32F, CUDNN_FMA_MATH, 0};
    case Precision::tf32:
      return {Type::fp32, CUBLAS_COMPUTE_32F_FAST_TF32, CUDNN_DEFAULT_MATH, 80};
    case Precision::bf16:
    case Precision::w8a16:
    case Precision::w4a16:
    case Precision::int8:
      return {Type::bf16, CUBLAS_COMPUTE_32F, CUDNN_TENSOR_OP_MATH, 80};
    case Precision::fp8:
      return {Type::bf16, CUBLAS_COMPUTE_32F, CUDNN_TENSOR_OP_MATH, 89};
    case Precision::fp16:
      return {Type::fp16, CUBLAS_COMPUTE_32F, CUDNN_TENSOR_OP_MATH, 0};
  }
  unknown_value(precision);
}

/// The type of the quantised operands of a precision that has them in 8 bits.
inline Type eight_bit_type_of(Precision precision) {
  switch (precision) {
    case Precision::int8:
      return Type::int8;
    case Precision::fp8:
      return Type::fp8;
    case Precision::fp32:
    case Precision::tf32:
    case Precision::bf16:
    case Precision::fp16:
    case Precision::w8a16:
    case Precision::w4a16:
      break;
  }
  unknown_value(precision);
}

/// The type in which the libraries sum the products of two operands. They scale only sums in fp32.
inline Type sum_type_of(Type operands) {
  switch (operands) {
    case Type::int8:
    case Type::int32:
      return Type::int32;
    case Type::fp32:
    case Type::bf16:
    case Type::fp16:
    case Type::fp8:
      return Type::fp32;
  }
  unknown_value(operands);
}

}  // namespace dnnsweep::cudnn
