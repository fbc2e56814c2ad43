// Matrices in oneDNN's preferred layouts, and access to their rows from our own loops.
#pragma once

#include "backends/onednn/elements.hpp"
#include "backends/onednn/primitive.hpp"

namespace dnnsweep::onednn {

/// Whether the matmul is fastest on sgemm with a row-major weight. With AVX2, its kernel for a single row
/// reads several of the weight's rows side by side, which gets more of the memory's bandwidth.
bool streams_unpacked(std::int64_t rows, const Shape& weight, Type type);

/// oneDNN's fastest layout for a weight [out, in] that multiplies an input of `rows` rows.
Layout packed(std::int64_t rows, const Shape& weight, Type type);

/// Whether a second copy of a tensor, even a temporary one, would add much to the memory of a model.
inline bool is_large(const Tensor& tensor) { return tensor.size() > 1 << 26; }

/// The position of each element of a matrix in any layout: the offset of its row plus that of its column.
class Offsets {
 public:
  Offsets() = default;
  explicit Offsets(const Layout& layout);

  template <class From, class T>
  void write_row(const From* from, std::int64_t row, T* matrix) const {
    T* to = matrix + rows_[row];
    if (contiguous_) return copy(from, to);
    for (std::size_t i = 0; i < columns_.size(); ++i) assign(from[i], to[columns_[i]]);
  }

  template <class T>
  void read_row(const T* matrix, std::int64_t row, T* to) const {
    const T* from = matrix + rows_[row];
    if (contiguous_) return copy(from, to);
    for (std::size_t i = 0; i < columns_.size(); ++i) to[i] = from[columns_[i]];
  }

 private:
  template <class From, class To>
  static void assign(From from, To& to) {
    if constexpr (std::is_same_v<From, To>) {
      to = from;
    } else {
      store(to, load(from));
    }
  }

  template <class From, class To>
  void copy(const From* from, To* to) const {
    if constexpr (std::is_same_v<From, To>) {
      std::copy_n(from, columns_.size(), to);
    } else {
      convert(from, std::ssize(columns_), to);
    }
  }

  std::vector<std::int64_t> rows_, columns_;
  bool contiguous_ = false;  // the elements of a row are consecutive
};

}  // namespace dnnsweep::onednn
