#include "pipeline/search/waterfall.hpp"

#include "pipeline/number.hpp"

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
    const std::size_t rows = std::clamp<std::size_t>(max_cells / (axes.recording().channels() * columns), 1, max_rows);
    return std::bit_ceil(std::max(fft::divide_up(axes.spectra(), rows), fewest));
}

} // namespace

Waterfall::Waterfall(const Axes& axes, std::size_t tile_spectra, std::size_t tile_strips)
    : fft_size_(axes.fft_size()), columns_(std::min(axes.bins(), max_columns)), column_bins_(axes.bins() / columns_),
      row_spectra_(spectra_per_row(axes, columns_, fft::divide_up(tile_spectra, tile_strips))),
      rows_(fft::divide_up(axes.spectra(), row_spectra_)), sums_(axes.recording().channels() * rows_ * columns_),
      spectra_(axes.recording().channels() * rows_) {}

std::vector<float> Waterfall::to_columns(std::span<const float> spectra) const {
    std::vector<float> columns(columns_);
    for (std::size_t i = 0; i < spectra.size() / column_bins_; ++i) {
        const std::span<const float> bins = spectra.subspan(i * column_bins_, column_bins_);
        columns[i % columns_] += std::reduce(bins.begin(), bins.end());
    }
    return columns;
}

void Waterfall::add(const WaterfallStrip& strip) {
    const std::size_t row = strip.channel * rows_ + strip.first_spectrum / row_spectra_;
    spectra_[row] += strip.spectra;
    for (std::size_t column = 0; column < columns_; ++column)
        sums_[row * columns_ + column] += strip.columns[column];
}

std::vector<float> Waterfall::means() const {
    std::vector<float> means(sums_.size(), std::numeric_limits<float>::quiet_NaN());
    for (std::size_t i = 0; i < means.size(); ++i)
        if (const std::uint64_t spectra = spectra_[i / columns_]; spectra > 0)
            means[i] = static_cast<float>(sums_[i] / real(spectra * column_bins_ * fft_size_));
    return means;
}

} // namespace ozma
