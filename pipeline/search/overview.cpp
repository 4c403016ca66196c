#include "pipeline/search/overview.hpp"

#include "pipeline/number.hpp"
#include "pipeline/search/baseline.hpp"
#include "pipeline/search/blanks.hpp"

#include <bit>
#include <numeric>

namespace ozma {
namespace {

constexpr std::size_t most_bins = std::size_t{1} << 21;

std::size_t bins_to_merge(const Axes& axes) {
    return std::bit_ceil(fft::divide_up(axes.subbands() * axes.bins(), most_bins));
}

} // namespace

Overview::Overview(const Axes& axes, const Tiling& tiling, const SearchSettings& settings,
                   const std::optional<StoredNoise>& noise)
    : axes_(axes), noise_(noise), spec_(survey_spec(axes, tiling, settings.window)), no_weights_(spec_.row_size()),
      waterfall_(axes, tile_spectra(axes, tiling), spec_.max_rows), merged_bins_(bins_to_merge(axes)),
      bins_(fft::divide_up(axes.bins(), merged_bins_)), sums_(axes.subbands() * bins_), spectra_(axes.subbands()) {}

MemoryNeeds Overview::memory_needs(const Axes& axes, const Tiling& tiling, const SearchSettings& settings) {
    const EngineSpec spec = survey_spec(axes, tiling, Window::none);
    const std::uint64_t row_bytes = spec.row_size() * sizeof(float);
    const std::uint64_t strip_bytes =
        axes.recording().plane_channels * Waterfall::tile_bytes(axes, tile_spectra(axes, tiling), spec.max_rows);
    return {.fixed = axes.subbands() * axes.bins() / bins_to_merge(axes) * (sizeof(double) + sizeof(float)) +
                     row_bytes + Waterfall::memory_bytes(axes),
            .per_thread = engine_bytes(spec, settings.machine),
            .per_result = tiling.shape().lanes * (row_bytes + strip_bytes)};
}

std::vector<LaneScan> Overview::scan(Engine& engine, const std::vector<LoadedLane>& tile) {
    std::vector<LaneScan> scans;
    for (const LoadedLane& lane : tile) {
        if (lane.frames.empty())
            continue;
        if (noise_)
            fill_blanks(engine.samples(), axes_.bins(), lane.frames, *noise_);
        const PowerRequest request{lane.frames, std::min<std::uint64_t>(waterfall_.row_spectra(), lane.frames.size()),
                                   no_weights_};
        LaneScan& scan = scans.emplace_back(LaneScan{.lane = lane.lane, .spectra = lane.frames.size()});
        scan.add_rows(lane, request, engine.power(request).rows, axes_.recording().polarizations * axes_.bins(),
                      waterfall_);
        check_finite(std::reduce(scan.sums.begin(), scan.sums.end(), 0.0));
    }
    return scans;
}

void Overview::add(const std::vector<LaneScan>& tile) {
    const RecordingInfo& info = axes_.recording();
    const int shift = std::countr_zero(merged_bins_);
    for (const LaneScan& scan : tile) {
        for (std::size_t stream = 0; stream < info.plane_streams(); ++stream) {
            const std::size_t subband = scan.lane * info.plane_channels + stream / info.polarizations;
            const std::span<const float> powers = std::span(scan.sums).subspan(stream * axes_.bins(), axes_.bins());
            for (std::size_t k = 0; k < powers.size(); ++k)
                sums_[subband * bins_ + (k >> shift)] += powers[k];
            spectra_[subband] += stream % info.polarizations == 0 ? scan.spectra : 0;
        }
        for (const WaterfallStrip& strip : scan.strips)
            waterfall_.add(strip);
    }
}

SearchResult Overview::finish(Parallelism /*parallelism*/) {
    std::vector<float> means(sums_.size(), std::numeric_limits<float>::quiet_NaN());
    for (std::size_t subband = 0; subband < spectra_.size(); ++subband)
        for (std::size_t k = 0; k < bins_ && spectra_[subband] > 0; ++k) {
            const double count = real(spectra_[subband] * axes_.fft_size()) *
                                 real(std::min(merged_bins_, axes_.bins() - k * merged_bins_));
            means[subband * bins_ + k] =
                static_cast<float>(sums_[subband * bins_ + k] / count - (noise_ ? noise_->offset : 0));
        }
    return {.axes = axes_,
            .candidates = {},
            .mean_spectrum = std::move(means),
            .merged_bins = merged_bins_,
            .valid_spectra = spectra_,
            .waterfall = std::move(waterfall_)};
}

} // namespace ozma
