#include "pipeline/search/overview.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/stages/noise/baseline.hpp"
#include "pipeline/stages/noise/blanks.hpp"

#include <bit>
#include <numeric>

namespace ozma {
namespace {

constexpr std::size_t most_bins = std::size_t{1} << 21;

std::size_t bins_to_merge(const Axes& axes) {
    return std::bit_ceil(fft::divide_up(axes.subbands() * axes.bins(), most_bins));
}

} // namespace

Overview::Overview(const SurveyPlan& plan, SurveyTotals& totals, Part part)
    : Survey(totals, part), axes_(plan.axes), noise_(plan.noise), no_weights_(plan.spec.row_size()),
      merged_bins_(bins_to_merge(axes_)), bins_(fft::divide_up(axes_.bins(), merged_bins_)) {}

std::size_t Overview::lane_size(const Axes& axes) {
    return axes.recording().group_channels * fft::divide_up(axes.bins(), bins_to_merge(axes));
}

MemoryNeeds Overview::memory_needs(const SurveyPlan& plan) {
    const Axes& axes = plan.axes;
    const std::uint64_t row_bytes = plan.row_bytes();
    return {.fixed = axes.subbands() * axes.bins() / bins_to_merge(axes) * (sizeof(double) + sizeof(float)) +
                     row_bytes + Waterfall::memory_bytes(axes),
            .per_thread = spectra_stage_bytes(plan.spec, plan.settings.execution),
            .per_result = plan.tiling.shape().lanes * (row_bytes + plan.strip_bytes())};
}

std::vector<LaneScan> Overview::scan(SpectraStage& engine, const std::vector<LoadedLane>& tile) {
    const Waterfall& waterfall = totals().waterfall;
    std::vector<LaneScan> scans;
    for (const LoadedLane& lane : tile) {
        if (lane.frames.empty())
            continue;
        if (noise_)
            fill_blanks(engine.samples(), axes_.bins(), lane.frames, *noise_);
        const PowerRequest request{lane.frames, std::min<std::uint64_t>(waterfall.row_spectra(), lane.frames.size()),
                                   no_weights_};
        LaneScan& scan = scans.emplace_back(LaneScan{.lane = lane.lane, .spectra = lane.frames.size()});
        scan.add_rows(lane, request, engine.power(request).rows, axes_.recording().polarizations * axes_.bins(),
                      waterfall);
        check_finite(std::reduce(scan.sums.begin(), scan.sums.end(), 0.0));
    }
    return scans;
}

void Overview::add_powers(const LaneScan& scan, std::vector<double>& sums) const {
    const RecordingInfo& info = axes_.recording();
    const int shift = std::countr_zero(merged_bins_);
    sums.resize(info.group_channels * bins_);
    for (std::size_t stream = 0; stream < info.group_streams(); ++stream) {
        const std::span<const float> powers = std::span(scan.sums).subspan(stream * axes_.bins(), axes_.bins());
        for (std::size_t k = 0; k < powers.size(); ++k)
            sums[stream / info.polarizations * bins_ + (k >> shift)] += powers[k];
    }
}

SearchResult Overview::finish(Parallelism /*parallelism*/) {
    const std::size_t channels = axes_.recording().group_channels;
    std::vector<float> means(axes_.subbands() * bins_, std::numeric_limits<float>::quiet_NaN());
    std::vector<std::uint64_t> spectra;
    for (std::size_t subband = 0; subband < axes_.subbands(); ++subband) {
        const SurveyTotals::Lane& lane = totals().lanes[subband / channels];
        spectra.push_back(lane.spectra);
        for (std::size_t k = 0; k < bins_ && lane.spectra > 0; ++k) {
            const double count = to_double(lane.spectra * axes_.fft_size()) *
                                 to_double(std::min(merged_bins_, axes_.bins() - k * merged_bins_));
            means[subband * bins_ + k] =
                static_cast<float>(lane.sums[subband % channels * bins_ + k] / count - (noise_ ? noise_->offset : 0));
        }
    }
    return {.axes = axes_,
            .candidates = {},
            .mean_spectrum = std::move(means),
            .merged_bins = merged_bins_,
            .valid_spectra = std::move(spectra),
            .waterfall = std::move(totals().waterfall)};
}

} // namespace ozma
