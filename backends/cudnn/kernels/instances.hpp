// Every kernel. Whoever defines the templates of launch.hpp includes this after them.
#pragma once

#include "backends/cudnn/kernels/attention.hpp"
#include "backends/cudnn/kernels/checksum.hpp"
#include "backends/cudnn/kernels/elementwise.hpp"
#include "backends/cudnn/kernels/embedding.hpp"
#include "backends/cudnn/kernels/images.hpp"
#include "backends/cudnn/kernels/launch.hpp"
#include "backends/cudnn/kernels/layer_norm.hpp"
#include "backends/cudnn/kernels/loss.hpp"
#include "backends/cudnn/kernels/max_pool.hpp"
#include "backends/cudnn/kernels/optimizer.hpp"
#include "backends/cudnn/kernels/padding.hpp"
#include "backends/cudnn/kernels/quantise.hpp"
#include "backends/cudnn/kernels/rms_norm.hpp"
#include "backends/cudnn/kernels/rotary.hpp"
#include "backends/cudnn/kernels/seed.hpp"
#include "backends/cudnn/kernels/split_batch_norm.hpp"
#include "backends/cudnn/kernels/swiglu.hpp"

namespace dnnsweep::cudnn {

template void launch(cudaStream_t, Index, const AdvanceRates&);
template void launch(cudaStream_t, Index, const ChecksumSums&);
template void launch(cudaStream_t, Index, const CopyHeads&);
template void launch(cudaStream_t, Index, const CopyRows&);
template void launch(cudaStream_t, Index, const DepthToSpace&);
template void launch(cudaStream_t, Index, const Dequantise&);
template void launch(cudaStream_t, Index, const EmbeddingBackward&);
template void launch(cudaStream_t, Index, const EmbeddingForward&);
template void launch(cudaStream_t, Index, const EpilogueBackward&);
template void launch(cudaStream_t, Index, const EpilogueForward&);
template void launch(cudaStream_t, Index, const GeluBackward&);
template void launch(cudaStream_t, Index, const GeluForward&);
template void launch(cudaStream_t, Index, const Join&);
template void launch(cudaStream_t, Index, const LayerNormSums&);
template void launch(cudaStream_t, Index, const MaxPoolBackward&);
template void launch(cudaStream_t, Index, const MaxPoolForward&);
template void launch(cudaStream_t, Index, const Quantise&);
template void launch(cudaStream_t, Index, const RmsNormSums&);
template void launch(cudaStream_t, Index, const RotaryAngles&);
template void launch(cudaStream_t, Index, const Rotate&);
template void launch(cudaStream_t, Index, const Seed&);
template void launch(cudaStream_t, Index, const SpaceToDepth&);
template void launch(cudaStream_t, Index, const Split&);
template void launch(cudaStream_t, Index, const SplitNormBackward&);
template void launch(cudaStream_t, Index, const SplitNormCoefficients&);
template void launch(cudaStream_t, Index, const SplitNormForward&);
template void launch(cudaStream_t, Index, const SplitNormGradientSums&);
template void launch(cudaStream_t, Index, const SplitNormMomentSums&);
template void launch(cudaStream_t, Index, const StoreInOrder&);
template void launch(cudaStream_t, Index, const SwiGluBackward&);
template void launch(cudaStream_t, Index, const SwiGluForward&);
template void launch(cudaStream_t, Index, const Update&);
template void launch(cudaStream_t, Index, const UpsampleBackward&);
template void launch(cudaStream_t, Index, const UpsampleForward&);

template void launch_groups(cudaStream_t, Index, Index, const CrossEntropy&);
template void launch_groups(cudaStream_t, Index, Index, const FocalTerms&);
template void launch_groups(cudaStream_t, Index, Index, const HuberTerms&);
template void launch_groups(cudaStream_t, Index, Index, const LargestMagnitudes&);
template void launch_groups(cudaStream_t, Index, Index, const LayerNormBackward&);
template void launch_groups(cudaStream_t, Index, Index, const LayerNormForward&);
template void launch_groups(cudaStream_t, Index, Index, const RmsNormBackward&);
template void launch_groups(cudaStream_t, Index, Index, const RmsNormForward&);
template void launch_groups(cudaStream_t, Index, Index, const SoftmaxBackward&);
template void launch_groups(cudaStream_t, Index, Index, const SoftmaxForward&);
template void launch_groups(cudaStream_t, Index, Index, const SplitNormGradients&);
template void launch_groups(cudaStream_t, Index, Index, const SplitNormMoments&);
template void launch_groups(cudaStream_t, Index, Index, const SumColumns&);
template void launch_groups(cudaStream_t, Index, Index, const SumSquares&);
template void launch_groups(cudaStream_t, Index, Index, const SumTerms&);

}  // namespace dnnsweep::cudnn
