#include "pipeline/search/overview.hpp"

#include "pipeline/core/statistics.hpp"
#include "pipeline/search/spectrum_accumulator.hpp"
#include "pipeline/stages/noise/baseline.hpp"
#include "pipeline/stages/spectra/device_spectra.hpp"

#include <bit>
#include <numeric>

namespace ozma {
namespace {

std::size_t bins_to_merge(const Axes& axes) {
    constexpr std::size_t most_bins = std::size_t{1} << 21;
    return std::bit_ceil(fft::divide_up(axes.subbands() * axes.bins(), most_bins));
}

std::size_t bins_once_merged(const Axes& axes) {
    return fft::divide_up(axes.bins(), bins_to_merge(axes));
}

// A lane's totals are [channel][merged bin].
class OverviewAccumulator final : public SpectrumAccumulator {
public:
    OverviewAccumulator(const StreamPlan& stream, const Work& work)
        : SpectrumAccumulator(stream, work),
          merged_by_stage_(stream.spec.is_stored
                               ? std::gcd(bins_to_merge(stream.axes), work.findings.spectra.waterfall.column_bins())
                               : 1),
          stream_sums_(fft::divide_up(stream.axes.bins(), merged_by_stage_)) {}

    void claim_memory(MemoryPlan& plan) override {
        const Axes& axes = stream_.axes;
        plan.fixed += axes.subbands() * axes.bins() / bins_to_merge(axes) * (sizeof(double) + sizeof(float)) +
                      row_bytes(stream_) + Waterfall::memory_bytes(axes);
        plan.per_thread +=
            spectra_stage_bytes(stream_.spec, work_.execution) + shared_stage_bytes(stream_.spec, work_.backend);
        plan.per_result +=
            stream_.tiling.shape().lanes * (row_bytes(stream_) / merged_by_stage_ + strip_bytes(stream_));
    }

    void start(const Allocation& allocation) override {
        SpectrumAccumulator::start(allocation);
        no_weights_.resize(stream_.spec.is_stored ? 0 : stream_.spec.row_size());
    }

private:
    Commit scan(SpectraStage& stage, Block& block, std::size_t /*reader*/) override {
        const Axes& axes = stream_.axes;
        const Waterfall& waterfall = work_.findings.spectra.waterfall;
        std::vector<LaneSums> lanes;
        for (const LoadedLane& lane : block.lanes(axes)) {
            if (lane.frames.empty())
                continue;
            // The kernels for voltages have had a known-answer test, so the host need repeat only one of their rows.
            const PowerRequest request{.frames = lane.frames,
                                       .row_frames =
                                           std::min<std::uint64_t>(waterfall.row_spectra(), lane.frames.size()),
                                       .weights = no_weights_,
                                       .merged_bins = merged_by_stage_,
                                       .may_check_later = !stream_.spec.is_stored};
            LaneSums& own = lanes.emplace_back(LaneSums{.lane = lane.lane, .spectra = lane.frames.size()});
            own.add_rows(lane, request, stage.power(request).rows, axes.recording().polarizations * stream_sums_,
                         waterfall);
            stage.finish_checks();
            check_finite(std::reduce(own.sums.begin(), own.sums.end(), 0.0));
        }
        return [this, lanes = std::move(lanes)] {
            for (const LaneSums& lane : lanes)
                add_merged(lane.sums, add(lane));
        };
    }

    void add_merged(std::span<const float> sums, std::vector<double>& totals) const {
        const Axes& axes = stream_.axes;
        const RecordingInfo& info = axes.recording();
        const int shift = std::countr_zero(bins_to_merge(axes) / merged_by_stage_);
        const std::size_t bins = bins_once_merged(axes);
        totals.resize(info.group_channels * bins);
        for (std::size_t stream = 0; stream < info.group_streams(); ++stream) {
            const std::span<const float> powers = sums.subspan(stream * stream_sums_, stream_sums_);
            for (std::size_t k = 0; k < powers.size(); ++k)
                totals[stream / info.polarizations * bins + (k >> shift)] += powers[k];
        }
    }

    std::size_t merged_by_stage_; // bins
    std::size_t stream_sums_;     // that the stage then gives for each stream
    std::vector<float> no_weights_;
};

class Overview final : public Search {
public:
    Overview(const StreamPlan& stream, bool uses_device) : stream_(stream), uses_device_(uses_device) {}

    // It finds nothing, so it does not bear on whether a result counts as verified.
    [[nodiscard]] Outline outline() const override { return {.uses_device = uses_device_, .verified_on_host = true}; }

    void prepare(JobFindings& /*findings*/) const override {}
    void store(State& /*state*/, JobFindings& /*findings*/, unsigned /*version*/) const override {}

    [[nodiscard]] std::unique_ptr<SearchConsumer> make_consumer(const Work& work) const override {
        return std::make_unique<OverviewAccumulator>(stream_, work);
    }

    void merge(JobFindings& all, const JobFindings& own, Part /*part*/) const override {
        merge_totals(all.spectra, own.spectra, stream_,
                     stream_.axes.recording().group_channels * bins_once_merged(stream_.axes));
    }

    void conclude(JobFindings& findings, SearchResult& result, const ExecutionOptions& /*execution*/) const override {
        const Axes& axes = stream_.axes;
        const std::size_t channels = axes.recording().group_channels;
        const std::size_t bins = bins_once_merged(axes);
        const std::size_t merged = result.merged_bins = bins_to_merge(axes);
        const double offset = stream_.noise ? stream_.noise->offset : 0;
        result.mean_spectrum.assign(axes.subbands() * bins, std::numeric_limits<float>::quiet_NaN());
        for (std::size_t subband = 0; subband < axes.subbands(); ++subband) {
            const SpectrumTotals::Lane& lane = findings.spectra.lanes[subband / channels];
            for (std::size_t k = 0; k < bins && lane.spectra > 0; ++k) {
                const double count =
                    to_double(lane.spectra * axes.fft_size()) * to_double(std::min(merged, axes.bins() - k * merged));
                result.mean_spectrum[subband * bins + k] =
                    static_cast<float>(lane.sums[subband % channels * bins + k] / count - offset);
            }
        }
    }

private:
    const StreamPlan& stream_;
    bool uses_device_;
};

} // namespace

std::unique_ptr<Search> plan_overview(const StreamPlan& stream, const Search::Outline& next) {
    constexpr std::size_t fewest_bins = 64; // smaller tiles are summed sooner than they are sent
    constexpr std::uint64_t fewest_samples =
        1 << 24; // of voltages; fewer are transformed sooner than the kernels are tested
    const bool is_worth_sending =
        stream.spec.is_stored ? stream.axes.bins() >= fewest_bins : stream.spec.job_samples >= fewest_samples;
    return std::make_unique<Overview>(stream, next.uploads_tiles || (next.uses_device && is_worth_sending));
}

} // namespace ozma
