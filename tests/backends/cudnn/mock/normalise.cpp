#include "tests/backends/cudnn/mock/normalise.hpp"

#include <cmath>
#include <numeric>

namespace dnnsweep::mock {

Array times(Array a, const Array& b) {
  for (Index i = 0; i < a.count(); ++i) a[i] *= b[i];
  return a;
}

Array row_sums(const Array& x, Index rows) {
  const Index length = x.count() / rows;
  Array sums({rows});
  for (Index row = 0; row < rows; ++row)
    sums[row] = static_cast<float>(std::accumulate(&x[row * length], &x[row * length] + length, 0.0));
  return sums;
}

Moments moments_of(const Array& x, Index rows, double epsilon) {
  const auto length = static_cast<float>(x.count()) / static_cast<float>(rows);
  Moments moments{row_sums(x, rows), Array({rows}, 1)};
  for (float& mean : moments.mean.values) mean /= length;
  const Array centred = normalised(x, moments);
  moments.inverse_deviation = row_sums(times(centred, centred), rows);
  for (float& value : moments.inverse_deviation.values) value = 1 / std::sqrt(value / length + epsilon);
  return moments;
}

Array normalised(Array x, const Moments& moments) {
  const Index rows = moments.mean.count(), length = x.count() / rows;
  for (Index row = 0; row < rows; ++row)
    for (Index i = row * length; i < (row + 1) * length; ++i)
      x[i] = (x[i] - moments.mean[row]) * moments.inverse_deviation[row];
  return x;
}

Array normalised_backward(Array gradient, const Array& normal, const Moments& moments) {
  const Index rows = moments.mean.count(), length = normal.count() / rows;
  const Array sum = row_sums(gradient, rows), dot = row_sums(times(gradient, normal), rows);
  for (Index row = 0; row < rows; ++row)
    for (Index i = row * length; i < (row + 1) * length; ++i)
      gradient[i] = (gradient[i] - (sum[row] + normal[i] * dot[row]) / static_cast<float>(length)) *
                    moments.inverse_deviation[row];
  return gradient;
}

}  // namespace dnnsweep::mock
