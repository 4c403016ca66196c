#include "pipeline/result/waterfall.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/storage/state.hpp"

#include <algorithm>
#include <bit>
#include <limits>
#include <numeric>

namespace ozma {
namespace {

constexpr std::size_t max_columns = 1024;
constexpr std::size_t max_rows = 256;
constexpr std::size_t max_cells = std::size_t{1} << 21;

// A power of two, so that rows hold whole strips or whole tiles.
std::uint64_t spectra_per_row(const Axes& axes, std::size_t columns, std::size_t fewest) {
    const std::size_t rows = std::clamp<std::size_t>(max_cells / (axes.subbands() * columns), 1, max_rows);
    return std::bit_ceil(std::max(fft::divide_up(axes.end_spectrum(), rows), fewest));
}

} // namespace

Waterfall::Waterfall(const Axes& axes, std::size_t tile_spectra, std::size_t tile_strips)
    : fft_size_(axes.fft_size()), bins_(axes.bins()), column_bins_(fft::divide_up(bins_, max_columns)),
      columns_(fft::divide_up(bins_, column_bins_)),
      row_spectra_(spectra_per_row(axes, columns_, fft::divide_up(tile_spectra, tile_strips))),
      rows_(fft::divide_up(axes.end_spectrum(), row_spectra_)), sums_(axes.subbands() * rows_),
      spectra_(axes.subbands() * rows_) {}

std::uint64_t Waterfall::memory_bytes(const Axes& axes) {
    const std::uint64_t row_cells = axes.subbands() * std::min(axes.bins(), max_columns);
    const std::uint64_t rows = std::clamp<std::uint64_t>(axes.end_spectrum(), 1, max_rows);
    return 2 * sizeof(double) * std::clamp<std::uint64_t>(max_cells, row_cells, rows * row_cells); // with its means
}

std::uint64_t Waterfall::tile_bytes(const Axes& axes, std::size_t tile_spectra, std::size_t tile_strips) {
    const std::size_t columns = std::min(axes.bins(), max_columns);
    const std::size_t strips =
        fft::divide_up(tile_spectra, spectra_per_row(axes, columns, fft::divide_up(tile_spectra, tile_strips)));
    return strips * (columns * sizeof(float) + sizeof(WaterfallStrip));
}

std::vector<float> Waterfall::to_columns(std::span<const float> spectra, std::size_t merged_bins) const {
    const std::size_t size = fft::divide_up(bins_, merged_bins);
    const std::size_t width = column_bins_ / merged_bins;
    std::vector<float> columns(columns_);
    for (std::size_t first = 0; first < spectra.size(); first += size)
        for (std::size_t i = 0; i < columns_; ++i) {
            const auto bins = spectra.subspan(first + i * width, std::min(width, size - i * width));
            columns[i] += std::reduce(bins.begin(), bins.end());
        }
    return columns;
}

void Waterfall::add(const WaterfallStrip& strip) {
    const std::size_t row = strip.subband * rows_ + strip.first_spectrum / row_spectra_;
    spectra_[row] += strip.spectra;
    add_to(sums_[row], strip.columns);
}

void Waterfall::add(const Waterfall& other) {
    require_valid(other.sums_.size() == sums_.size() && other.spectra_.size() == spectra_.size());
    for (std::size_t row = 0; row < sums_.size(); ++row)
        if (other.spectra_[row] > 0) {
            require_valid(other.sums_[row].size() == columns_);
            spectra_[row] += other.spectra_[row];
            add_to(sums_[row], other.sums_[row]);
        }
}

void Waterfall::store(State& state) {
    const std::size_t rows = spectra_.size();
    state("sums", sums_)("spectra", spectra_);
    require_valid(sums_.size() == rows && spectra_.size() == rows);
}

std::vector<float> Waterfall::means(double offset) const {
    std::vector<float> means(sums_.size() * columns_, std::numeric_limits<float>::quiet_NaN());
    for (std::size_t i = 0; i < means.size(); ++i)
        if (const std::uint64_t spectra = spectra_[i / columns_]; spectra > 0)
            means[i] = static_cast<float>(
                sums_[i / columns_][i % columns_] /
                    to_double(spectra * fft_size_ * std::min(column_bins_, bins_ - i % columns_ * column_bins_)) -
                offset);
    return means;
}

} // namespace ozma
