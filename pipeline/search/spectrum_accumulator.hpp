// Every job has one accumulator, which sees each tile once and makes the result's mean spectrum and waterfall.
#pragma once

#include "pipeline/search/planned_search.hpp"

namespace ozma {

/// The powers of one lane of one tile, summed.
struct LaneSums {
    std::size_t lane = 0;
    std::size_t spectra = 0;
    std::vector<float> sums{}; ///< [stream][bin]
    std::vector<WaterfallStrip> strips{};

    /// Adds what a request gave to the sums and the strips. A subband has `subband_size` values in a row.
    void add_rows(const LoadedLane& loaded, const PowerRequest& request, std::span<const float> rows,
                  std::size_t subband_size, const Waterfall& waterfall);
};

SpectrumTotals no_totals(const StreamPlan& stream);
void store(State& state, SpectrumTotals& totals);
/// A lane has `lane_size` sums, or none if it `is_finished`. Throws InputError if the part's totals do not fit.
void merge_totals(SpectrumTotals& all, const SpectrumTotals& part, const StreamPlan& stream, std::size_t lane_size,
                  const std::function<bool(std::size_t lane)>& is_finished = {});

/// Gives each of a part's tiles to a spectra stage, and adds up the results in order.
class SpectrumAccumulator : public SearchConsumer {
public:
    /// Keeps a reference to the plan.
    SpectrumAccumulator(const StreamPlan& stream, Work work) : stream_(stream), work_(std::move(work)) {}

    /// What a lane's sums take as floats; and its strips of the waterfall, from one tile.
    static std::uint64_t row_bytes(const StreamPlan& stream) { return stream.spec.row_size() * sizeof(float); }
    static std::uint64_t strip_bytes(const StreamPlan& stream);

    [[nodiscard]] Access access() const final { return {.uploads_tiles = work_.backend.device != nullptr}; }
    void start(const Allocation& allocation) override;
    std::optional<Segment> next_segment() override;
    Commit take_tile(Block& block, std::size_t reader) final;

protected:
    /// Threads call it at once. The commit passes each lane's sums to add().
    virtual Commit scan(SpectraStage& stage, Block& block, std::size_t reader) = 0;
    /// Counts the spectra and adds the strips. Returns the lane's totals, for the caller to add the powers to.
    std::vector<double>& add(const LaneSums& sums);

    const StreamPlan& stream_;
    const Work work_;

private:
    std::optional<SpectraStages> stages_;
    std::vector<std::unique_ptr<SpectraStage>> readers_stages_;
    std::size_t tiles_left_ = 0;
};

} // namespace ozma
