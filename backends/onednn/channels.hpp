// Loops over rows of channels, in which each channel has coefficients or sums of its own.
#pragma once

#include "backends/onednn/lowering.hpp"

namespace dnnsweep::onednn {

/// Elements that are contiguous in a source and in the joined tensor, and whose lanes are contiguous too.
struct Run {
  std::size_t source = 0;
  std::int64_t in_source = 0;
  std::int64_t in_joined = 0;
  std::int64_t lane = 0;
  std::int64_t size = 0;

  /// The part in these lanes. Its size is not positive if there is none.
  Run within(Range lanes) const {
    const std::int64_t skipped = std::max<std::int64_t>(0, lanes.begin - lane);
    return {source, in_source + skipped, in_joined + skipped, lane + skipped,
            std::min(size, lanes.end - lane) - skipped};
  }
};

/// The shape of several tensors of equally many rows, and of the one that joins them along their channels.
///
/// A coefficient array has one float a lane. Lanes are channels, except that the narrow rows of a single
/// tensor are taken several at a time, to fill the vectors; the channels then repeat.
class Channels {
 public:
  Channels(const CpuLowering& cpu, const std::vector<TensorId>& sources) {
    for (const TensorId id : sources) {
      widths_.push_back(cpu.shape(id).size() == 4 ? cpu.shape(id)[1] : cpu.shape(id).back());
      count_ += widths_.back();
      rows_ = cpu.graph()[id].size() / widths_.back();
    }
    constexpr std::int64_t least_lanes = 128;
    while (sources.size() == 1 && lanes() < least_lanes) fold_ *= 2;
  }

  std::int64_t rows() const { return rows_; }
  std::int64_t count() const { return count_; }
  std::int64_t lanes() const { return count_ * fold_; }
  std::int64_t elements() const { return count_ * rows_; }
  const std::vector<std::int64_t>& widths() const { return widths_; }

  void set(float* coefficients, std::int64_t channel, double value) const {
    for (std::int64_t lane = channel; lane < lanes(); lane += count_)
      coefficients[lane] = static_cast<float>(value);
  }

  /// Calls visit(Run) over the rows of this thread's tasks.
  template <class Visit>
  void walk(Thread thread, const Visit& visit) const {
    const int tasks = task_count(thread.count);
    thread.for_each_task(tasks, [&](std::int64_t task) {
      walk_rows(Thread{static_cast<int>(task), tasks}.share(rows_), visit);
    });
  }

  Scratchpad allocate_sums(CpuLowering& cpu) const {
    return cpu.allocate_scratchpad(2 * round_up_to_lines(lanes()) * (4 + 8),
                                   std::min<std::int64_t>(most_row_groups(), thread_count()));
  }

  /// Makes two sums for each channel. add(Run, float* first, float* second) adds a run's terms to its lanes;
  /// finish(channel, first, second) gets the totals. On return every channel is finished.
  ///
  /// Each group of rows has its own partial sums. With fewer groups than threads, the lanes are split too.
  template <class Add, class Finish>
  void sum(Thread thread, const Scratchpad& sums, const Add& add, const Finish& finish) const {
    if (const auto place = thread.in_grid(most_row_groups())) {
      const auto [down, across] = *place;
      sum_part(down.share(rows_), across.share(lanes(), line_floats), sums.of<double>(down.index), add);
    }
    thread.barrier();
    const std::int64_t second = round_up_to_lines(lanes());
    const Range channels = thread.share(count_, line_floats);
    const int groups = channels.size() > 0 ? thread.grid_rows(most_row_groups()) : 0;
    auto* totals = sums.of<double>(0);
    for (int group = 0; group < groups; ++group) {
      for (std::int64_t at = group == 0 ? count_ : 0; at < lanes(); at += count_) {
        const double* theirs = sums.of<double>(group) + at;
#pragma omp simd
        for (std::int64_t i = channels.begin; i < channels.end; ++i) {
          totals[i] += theirs[i];
          totals[second + i] += theirs[second + i];
        }
      }
    }
    for (std::int64_t i = channels.begin; i < channels.end; ++i) finish(i, totals[i], totals[second + i]);
    thread.barrier();
  }

 private:
  std::int64_t tile_rows() const { return 64 * fold_; }
  std::int64_t most_row_groups() const { return std::max<std::int64_t>(1, rows_ / (16 * fold_)); }

  /// `totals` is a group's scratchpad: its two arrays of sums, and then those of a tile of rows.
  template <class Add>
  void sum_part(Range rows, Range some_lanes, double* totals, const Add& add) const {
    const std::int64_t second = round_up_to_lines(lanes());
    auto* tile = reinterpret_cast<float*>(totals + 2 * second);  // floats suffice for a tile's few terms
    for (const std::int64_t first : {some_lanes.begin, second + some_lanes.begin}) {
      std::fill_n(totals + first, some_lanes.size(), 0);
      std::fill_n(tile + first, some_lanes.size(), 0);
    }
    // The last rows were written last, and the first will be read next: going backward finds both in cache.
    for (std::int64_t end = rows.end; end > rows.begin; end -= tile_rows()) {
      walk_rows({std::max(rows.begin, end - tile_rows()), end}, [&](Run full) {
        const Run run = full.within(some_lanes);
        if (run.size > 0) add(run, tile + run.lane, tile + second + run.lane);
      });
      for (const std::int64_t first : {std::int64_t{0}, second}) {
#pragma omp simd
        for (std::int64_t i = first + some_lanes.begin; i < first + some_lanes.end; ++i) {
          totals[i] += tile[i];
          tile[i] = 0;
        }
      }
    }
  }

  /// Row by row, every source is a separate stream for the prefetcher. It tracks a limited number, so with
  /// more sources each is read in bands of several rows.
  template <class Visit>
  void walk_rows(Range rows, const Visit& visit) const {
    constexpr std::size_t most_streams = 12;
    const std::int64_t band = widths_.size() == 1 ? rows.size() : widths_.size() <= most_streams ? 1 : 16;
    for (std::int64_t first = rows.begin; first < rows.end; first += band) {
      const std::int64_t end = std::min(rows.end, first + band);
      std::int64_t lane = 0;
      for (std::size_t source = 0; source < widths_.size(); lane += widths_[source++]) {
        const std::int64_t width = widths_[source];
        for (std::int64_t row = first; row < end; row += fold_) {
          visit(Run{source, row * width, row * count_ + lane, lane, std::min(fold_, end - row) * width});
        }
      }
    }
  }

  std::vector<std::int64_t> widths_;
  std::int64_t rows_ = 0;
  std::int64_t count_ = 0;
  std::int64_t fold_ = 1;
};

/// The buffers of several tensors' values.
inline std::vector<Buffer> values_of(CpuLowering& cpu, const std::vector<TensorId>& ids) {
  std::vector<Buffer> buffers;
  buffers.reserve(ids.size());
  for (const TensorId id : ids) buffers.push_back(cpu.value(id));
  return buffers;
}

inline std::vector<Buffer> operator+(std::vector<Buffer> some, const std::vector<Buffer>& more) {
  some.insert(some.end(), more.begin(), more.end());
  return some;
}

}  // namespace dnnsweep::onednn
