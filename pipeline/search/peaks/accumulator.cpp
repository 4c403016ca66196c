#include "pipeline/search/peaks/accumulator.hpp"
#include "pipeline/stages/spectra/device_spectra.hpp"

namespace ozma::peaks {
namespace {

// Of lanes that keep their sums: two in doubles, excess, weights and the mean spectrum. Then the waterfall, and
// candidates.
std::uint64_t findings_bytes(const StreamPlan& stream, std::size_t open_lanes) {
    const std::size_t candidate_bytes =
        sizeof(Candidate) + (open_lanes > 0 ? 2 * sizeof(Spike) : sizeof(Candidate) / 2);
    return open_lanes * 8 * SpectrumAccumulator::row_bytes(stream) + Waterfall::memory_bytes(stream.axes) +
           stream.settings.max_candidates * candidate_bytes;
}

// Sums, baselines, limits, weights and excess, and the spectrum that is being judged.
std::uint64_t scan_bytes(const StreamPlan& stream) {
    return 11 * SpectrumAccumulator::row_bytes(stream) +
           SpectrumLevels::memory_bytes(stream.axes.bins(), stream.tile_spectra() * stream.spec.transform.streams);
}

// In spectra: the weight that the driver took from a lane's stored spectra, for their scatter.
double weight_lost_to_scatter(const Block& block, const LoadedLane& lane) {
    double lost = 0;
    for (const std::uint32_t frame : lane.frames)
        if (const auto own = block.weights.find(frame); own != block.weights.end())
            for (const float weight : own->second)
                lost += std::max(1 - to_double(weight), 0.0) / to_double(own->second.size());
    return lost;
}

// In a wide band, a segment is all the time of a few lanes, which its end finishes. If each lane has only one tile, its
// reader finishes it at once.
class PeakAccumulator final : public SpectrumAccumulator {
public:
    PeakAccumulator(const StreamPlan& stream, const PeakRules& rules, const Work& work)
        : SpectrumAccumulator(stream, work), rules_(rules), found_(work.findings.own.at<PeakFindings>()),
          scanner_(rules, stream.spec, work.findings.spectra.waterfall, stream.axes.lanes().size()),
          held_maker_(work.backend, stream.spec, LaneScanner::held_shape(rules, stream.spec), work.execution.checks()) {
        if (is_wide(stream))
            count_tiles();
    }

    void claim_memory(MemoryPlan& plan) override {
        plan.fixed += findings_bytes(stream_, most_open_lanes());
        // Stored spectra take no FFT: only their sums, and as much again for weights or a check.
        plan.per_thread += stream_.spec.is_stored && !work_.execution.verify
                               ? 2 * summing_stage_bytes(stream_.spec)
                               : spectra_stage_bytes(stream_.spec, work_.execution);
        plan.per_thread += shared_stage_bytes(stream_.spec, work_.backend) + held_maker_.memory_bytes();
        plan.need_scratch(std::max(scan_bytes(stream_), LaneFinisher::thread_bytes(stream_)));
        plan.per_result +=
            stream_.tiling.shape().lanes * ((finishes_alone_ ? 0 : 4 * row_bytes(stream_)) + strip_bytes(stream_));
    }

    void start(const Allocation& allocation) override {
        SpectrumAccumulator::start(allocation);
        held_.resize(allocation.readers);
        cores_ = allocation.cores;
        if (is_wide(stream_))
            finisher_.emplace(stream_, rules_, work_.findings, work_.execution);
    }

    std::optional<Segment> next_segment() override {
        std::optional<Segment> segment = SpectrumAccumulator::next_segment();
        if (segment && goes_by_lanes()) {
            const auto group_of = [&](std::uint64_t tile) {
                return stream_.tiling.tile_at(tile).lanes.first / lanes_at_once(stream_);
            };
            const std::size_t group = group_of(std::ranges::min(segment->tiles, {}, group_of));
            std::erase_if(segment->tiles, [&](std::uint64_t tile) { return group_of(tile) != group; });
        }
        return segment;
    }

    void end_segment() override {
        if (!finisher_)
            return;
        for (std::size_t lane = 0; lane < tiles_.size(); ++lane)
            if (tiles_[lane].left == 0)
                scanner_.forget(lane);
        finisher_->finish([&](std::size_t lane) { return tiles_[lane].all > 0 && tiles_[lane].left == 0; }, cores_);
    }

private:
    // How many tiles a lane has.
    struct LaneTiles {
        std::size_t all = 0;
        std::size_t own = 0; // in this part of the job
        std::size_t left = 0;
    };

    void count_tiles() {
        tiles_.resize(stream_.axes.lanes().size());
        for (std::uint64_t tile = 0; tile < stream_.tiling.tiles(); ++tile) {
            const IndexRange lanes = stream_.tiling.tile_at(tile).lanes;
            for (LaneTiles& lane : std::span(tiles_).subspan(lanes.first, lanes.size())) {
                ++lane.all;
                lane.own += std::ranges::binary_search(work_.tiles, tile) ? 1U : 0U;
                lane.left += work_.findings.spectra.tiles[tile] == 0 ? 1U : 0U;
            }
        }
        finishes_alone_ = std::ranges::all_of(tiles_, [](const LaneTiles& lane) { return lane.all <= 1; });
    }

    [[nodiscard]] bool goes_by_lanes() const {
        return is_wide(stream_) && !finishes_alone_ && stream_.recording.can_seek();
    }

    // A lane that this part shares with another is finished only by the merge.
    [[nodiscard]] std::size_t most_open_lanes() const {
        const auto shared = static_cast<std::size_t>(
            std::ranges::count_if(tiles_, [](const LaneTiles& lane) { return lane.own > 0 && lane.own < lane.all; }));
        const std::size_t all = stream_.axes.lanes().size();
        return finishes_alone_ ? 0 : (goes_by_lanes() ? std::min(shared + lanes_at_once(stream_), all) : all);
    }

    Commit scan(SpectraStage& stage, Block& block, std::size_t reader) override {
        if (!held_[reader])
            held_[reader] = held_maker_.make(stage, block.buffer);
        std::vector<LaneScan> scans;
        std::vector<LaneFinisher::Finished> finished;
        for (const LoadedLane& lane : block.lanes(stream_.axes)) {
            LaneScan scan = scanner_.scan(stage, *held_[reader], lane, !finishes_alone_);
            scan.totals.noisy_spectra = weight_lost_to_scatter(block, lane);
            if (!block.blanks.empty())
                scan.totals.blanks = block.blanks[scans.size()];
            std::erase_if(scan.crossings,
                          [&](const SpikeCrossing& own) { return !stream_.axes.is_wanted(own.subband, own.bin); });
            if (finishes_alone_) { // only its spectra and strips are left to be added
                scans.push_back({{.lane = scan.lane, .spectra = scan.spectra, .strips = std::move(scan.strips)}});
                finished.push_back(finisher_->finish_alone(std::move(scan)));
            } else {
                scans.push_back(std::move(scan));
            }
        }
        return [this, scans = std::move(scans), finished = std::move(finished)]() mutable {
            for (const LaneScan& scan : scans)
                add_scan(scan);
            for (LaneFinisher::Finished& lane : finished)
                finisher_->add(std::move(lane));
        };
    }

    void add_scan(const LaneScan& scan) {
        add_to(add(scan), scan.sums);
        found_.lanes[scan.lane] += scan.totals;
        for (const SpikeCrossing& crossing : scan.crossings)
            work_.part.is_whole() ? found_.spikes.add(crossing) : found_.crossings.push_back(crossing);
        if (!tiles_.empty())
            --tiles_[scan.lane].left;
    }

    const PeakRules& rules_;
    PeakFindings& found_;
    LaneScanner scanner_;
    HeldSpectraMaker held_maker_;
    std::vector<std::unique_ptr<HeldSpectra>> held_; // [reader]
    std::size_t cores_ = 1;

    // These are for a wide band.
    std::vector<LaneTiles> tiles_;
    bool finishes_alone_ = false;
    std::optional<LaneFinisher> finisher_;
};

} // namespace

std::unique_ptr<SearchConsumer> make_accumulator(const StreamPlan& stream, const PeakRules& rules, const Work& work) {
    return std::make_unique<PeakAccumulator>(stream, rules, work);
}

std::size_t threads_to_conclude(const StreamPlan& stream, const JobFindings& findings,
                                const ExecutionOptions& execution) {
    const auto open_lanes =
        std::ranges::count_if(findings.spectra.lanes, [](const auto& own) { return !own.sums.empty(); });
    MemoryPlan plan({}, execution);
    plan.fixed = findings_bytes(stream, static_cast<std::size_t>(open_lanes));
    plan.per_thread = LaneFinisher::thread_bytes(stream);
    // Where the default memory is too little anyway, as much as a reader has had is free again.
    const std::uint64_t room =
        std::max(plan.spare(), execution.memory_bytes ? 0 : stream.tiling.buffer_bytes() + scan_bytes(stream));
    return std::min<std::uint64_t>(execution.cores(), 1 + room / plan.per_thread);
}

} // namespace ozma::peaks
