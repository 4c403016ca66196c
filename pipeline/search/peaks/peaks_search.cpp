#include "pipeline/search/peaks/peaks_search.hpp"

#include "pipeline/core/quantity.hpp"
#include "pipeline/core/statistics.hpp"
#include "pipeline/output/hdf5_values.hpp"
#include "pipeline/output/report/facts.hpp"
#include "pipeline/output/report/share.hpp"
#include "pipeline/pictures/narrowband.hpp"
#include "pipeline/search/peaks/findings.hpp"
#include "pipeline/search/peaks/lane_scanner.hpp"

namespace ozma::peaks {
namespace {

constexpr double max_trial_chance = 0.1;

constexpr double wide_share = 0.1; // of the lines' false alarms

// Spikes and lines each get half of the false alarms, spread evenly over their trials.
PeakRules make_rules(const StreamPlan& plan) {
    const Axes& axes = plan.axes;
    const SearchSettings& settings = plan.settings;
    const std::optional<StoredNoise>& noise = plan.noise;
    double line_trials = 0;
    double spike_trials = 0;
    for (std::size_t subband = 0; subband < axes.subbands(); ++subband)
        for (const IndexRange& bins : axes.wanted_bins(subband)) {
            line_trials += to_double(bins.size());
            spike_trials += to_double(bins.size()) * to_double(axes.lane_of(subband).spectra);
        }
    const bool spikes = spike_trials > line_trials;
    const double each = settings.false_alarms / (spikes ? 2 : 1);
    return {.bins = axes.bins(),
            .polarizations = axes.recording().polarizations,
            .complex = axes.recording().sample_format.complex,
            .gamma_shape = noise ? noise->gamma_shape : 1,
            .bins_per_value = noise ? noise->bins_per_value : bins_per_value(plan.spec.transform.window),
            .spike_log_chance =
                spikes ? std::optional(log_trial_chance(each, spike_trials, max_trial_chance)) : std::nullopt,
            .line_log_chance = log_trial_chance((1 - wide_share) * each, line_trials, max_trial_chance),
            .wide_log_false_alarms = std::log(wide_share * each * to_double(axes.bins()) / line_trials)};
}

std::uint64_t last_search_bytes(const StreamPlan& stream) {
    return (48 + 12 * stream.axes.recording().polarizations) * stream.axes.bins();
}

void claim_peaks_memory(const StreamPlan& stream, const ExecutionOptions& execution, MemoryPlan& plan) {
    const Axes& axes = stream.axes;
    const std::uint64_t row_bytes = SpectrumAccumulator::row_bytes(stream);
    // Two sums in doubles, excess, weights and the mean spectrum; a subband's final search; the waterfall; candidates.
    plan.fixed += axes.lanes().size() * 8 * row_bytes + last_search_bytes(stream) + Waterfall::memory_bytes(axes) +
                  stream.settings.max_candidates * (2 * sizeof(Spike) + sizeof(Candidate));
    plan.per_thread += spectra_stage_bytes(stream.spec, execution) +
                       10 * row_bytes + // baselines, limits, weights and one spectrum
                       SpectrumLevels::memory_bytes(axes.bins(), stream.tile_spectra() * stream.spec.transform.streams);
    plan.per_result += stream.tiling.shape().lanes * (4 * row_bytes + SpectrumAccumulator::strip_bytes(stream));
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

// The pass that sums a tile also finds its spikes.
class PeakAccumulator final : public SpectrumAccumulator {
public:
    PeakAccumulator(const StreamPlan& stream, const PeakRules& rules, const Work& work)
        : SpectrumAccumulator(stream, work), found_(work.findings.own.at<PeakFindings>()),
          scanner_(rules, stream.spec, work.findings.spectra.waterfall, stream.axes.lanes().size()) {}

    void claim_memory(MemoryPlan& plan) override { claim_peaks_memory(stream_, work_.execution, plan); }

private:
    Commit scan(SpectraStage& stage, Block& block) override {
        std::vector<LaneScan> scans;
        std::vector<double> noisy;
        for (const LoadedLane& lane : block.lanes(stream_.axes)) {
            scans.push_back(scanner_.scan(stage, lane));
            noisy.push_back(weight_lost_to_scatter(block, lane));
        }
        return [this, scans = std::move(scans), noisy, blanks = block.blanks] {
            for (std::size_t i = 0; i < scans.size(); ++i) {
                add_scan(scans[i]);
                found_.lanes[scans[i].lane].noisy_spectra += noisy[i];
                if (!blanks.empty())
                    add_to(found_.lanes[scans[i].lane].blanks, blanks[i]);
            }
        };
    }

    void add_scan(const LaneScan& scan) {
        add_to(add(scan), scan.sums);
        found_.lanes[scan.lane].weighted += scan.weighted;
        add_to(found_.lanes[scan.lane].excess, scan.excess);
        for (const SpikeCrossing& crossing : scan.crossings)
            if (stream_.axes.is_wanted(crossing.subband, crossing.bin))
                work_.part.is_whole() ? found_.spikes.add(crossing) : found_.crossings.push_back(crossing);
    }

    PeakFindings& found_;
    LaneScanner scanner_;
};

class PeaksSearch final : public Search {
public:
    explicit PeaksSearch(const StreamPlan& stream) : stream_(stream), rules_(make_rules(stream)) {}

    // The FFT of voltages can be repeated in double precision.
    [[nodiscard]] Outline outline() const override {
        return {.uploads_tiles = true, .verified_on_host = !stream_.noise};
    }

    void prepare(JobFindings& findings) const override {
        const Axes& axes = stream_.axes;
        findings.own.put(PeakFindings{std::vector<PeakFindings::Lane>(axes.lanes().size()),
                                      {axes.subbands(), axes.recording().sample_format.complex ? axes.bins() : 0,
                                       stream_.settings.max_candidates}});
    }

    void store(State& state, JobFindings& findings, unsigned /*version*/) const override {
        PeakFindings& own = findings.own.at<PeakFindings>();
        state("lanes", own.lanes)("spikes", own.spikes)("crossings", own.crossings);
        require_valid(own.lanes.size() == stream_.axes.lanes().size());
        for (std::size_t index = 0; index < own.lanes.size() && state.reads(); ++index)
            check_lane(own.lanes[index], findings.spectra.lanes[index]);
    }

    [[nodiscard]] std::unique_ptr<SearchConsumer> make_consumer(const Work& work) const override {
        return std::make_unique<PeakAccumulator>(stream_, rules_, work);
    }

    void merge(JobFindings& all, const JobFindings& own, Part /*part*/) const override {
        const Axes& axes = stream_.axes;
        merge_totals(all.spectra, own.spectra, stream_, stream_.spec.row_size());
        PeakFindings& whole = all.own.at<PeakFindings>();
        const PeakFindings& part = own.own.at<PeakFindings>();
        for (std::size_t index = 0; index < whole.lanes.size(); ++index) {
            const PeakFindings::Lane& lane = part.lanes[index];
            whole.lanes[index].weighted += lane.weighted;
            whole.lanes[index].noisy_spectra += lane.noisy_spectra;
            add_to(whole.lanes[index].blanks, lane.blanks);
            add_to(whole.lanes[index].excess, lane.excess);
        }
        for (const SpikeCrossing& crossing : part.crossings)
            require_valid(
                crossing.subband < axes.subbands() && crossing.spectrum >= axes.runs().front().first_spectrum &&
                crossing.spectrum < axes.end_spectrum() && crossing.first_bin <= crossing.bin &&
                crossing.bin < crossing.end_bin && crossing.end_bin <= axes.bins() && crossing.width <= axes.bins());
        whole.crossings.insert(whole.crossings.end(), part.crossings.begin(), part.crossings.end());
    }

    // The first reader's memory is free by now, and a subband's last search takes less.
    void conclude(JobFindings& findings, SearchResult& result, const ExecutionOptions& execution) const override {
        MemoryPlan plan({}, execution);
        claim_peaks_memory(stream_, execution, plan);
        plan.per_thread += stream_.tiling.buffer_bytes();
        const bool is_over_given_limit = execution.memory_bytes && plan.spare() == 0;
        const std::uint64_t room = is_over_given_limit ? 0 : plan.spare() + plan.thread_bytes();
        conclude_peaks(stream_, rules_, findings,
                       std::min<std::uint64_t>(execution.cores(), 1 + room / last_search_bytes(stream_)), result);
    }

private:
    // For a lane that has been read. Release 0.1 kept no weighted sums, so its plain ones count as one tile.
    void check_lane(PeakFindings::Lane& lane, const SpectrumTotals::Lane& plain) const {
        const Axes& axes = stream_.axes;
        const auto is_empty_or = [](const auto& values, std::size_t size) {
            return values.empty() || values.size() == size;
        };
        require_valid(is_empty_or(lane.blanks, axes.bins()) &&
                      is_empty_or(lane.excess, axes.recording().group_channels));
        for (const Excess& excess : lane.excess)
            require_valid(is_empty_or(excess.spectra, axes.bins()) &&
                          excess.power.size() == excess.spectra.size() * axes.recording().polarizations);
        require_valid(plain.sums.size() == (plain.spectra > 0 ? stream_.spec.row_size() : 0));
        if (lane.weighted.sums.empty() && plain.spectra > 0) {
            std::vector<float> sums(plain.sums.size());
            std::ranges::transform(plain.sums, sums.begin(),
                                   [](double sum) { return static_cast<float>(std::clamp(sum, 0.0, 1e38)); });
            lane.weighted += weigh_tile(rules_, TileSums::of_equal(rules_, std::move(sums), plain.spectra),
                                        plain.spectra, lane.excess);
        }
        require_valid(
            lane.weighted.sums.size() == plain.sums.size() &&
            lane.weighted.parts.size() == plain.sums.size() / axes.bins() * BandParts(axes.bins()).count() &&
            std::ranges::all_of(lane.weighted.sums, [](double sum) { return sum >= 0 && std::isfinite(sum); }));
    }

    const StreamPlan& stream_;
    PeakRules rules_;
};

double most_spectra(const report::Spectra& spectra) {
    return std::ranges::max(spectra.rows(), {}, &report::Spectra::Row::valid_spectra).valid_spectra;
}

// The threshold in words. It assumes a known level, so the threshold over a measured baseline is a little higher.
std::string excess_text(double gamma_shape, double sigma) {
    if (!(gamma_shape > 0.01 && gamma_shape < 1e15))
        return "no data";
    const double ratio = gamma_threshold(gamma_shape, sigma);
    return ratio < 2 ? fmt::format("about {:.2g}% above the noise", 100 * (ratio - 1))
                     : fmt::format("about {:.3g} times the noise", ratio);
}

// All lines together get a sixty-fourth of the samples, or all those of a short recording.
std::size_t spectra_for_lines(const SearchResult& result, std::span<const std::size_t> rows) {
    constexpr std::uint64_t least_samples = std::uint64_t{1} << 24;
    std::set<std::size_t> subbands;
    for (const std::size_t row : rows)
        if (result.candidates[row].kind == Kind::line)
            subbands.insert(result.candidates[row].subband);
    const Axes& axes = result.axes;
    return std::max(least_samples, axes.samples() / 64) /
           (std::max<std::size_t>(subbands.size(), 1) * axes.bins() * axes.recording().polarizations);
}

std::vector<Picture> draw(const PictureContext& context, const SearchResult& result,
                          std::span<const std::size_t> rows) {
    pictures::Budget budget(context, result.axes, 0); // only memory counts, since these zooms share their spectra
    pictures::Zooms zooms(context, result.axes, budget);
    const std::size_t line_spectra = spectra_for_lines(result, rows);
    for (const std::size_t row : rows)
        if (const Candidate& candidate = result.candidates[row]; candidate.kind == Kind::line)
            zooms.add(row, candidate, pictures::line_zoom(result.axes, candidate, line_spectra));
        else
            zooms.add(row, candidate, pictures::spike_zoom(result.axes, candidate));
    return zooms.paint_all();
}

void write_coverage(H5::Group& group, const SearchResult& result) {
    const PeakOutcome outcome = result.outcomes.get<PeakOutcome>();
    add_share(group, outcome.share);
    add_dataset(group, "bands_hz", outcome.bands_hz, {outcome.bands_hz.size() / 2, 2});
}

void describe(const report::Spectra& spectra, report::SearchFacts& searches) {
    const ResultsReader& file = spectra.file();
    const std::string bin = with_prefix(report::fft_bin_hz(spectra), "Hz");
    const DataShare share = read_share(file, "peaks");
    describe_share(file, "peaks", searches);
    // Dead bins take nothing from the depth of the others.
    const double line_spectra = most_spectra(spectra) * (share.dead < 1 ? share.searched() / (1 - share.dead) : 0);
    if (const std::optional<double> sigma = report::threshold_sigma(file, Kind::line))
        searches.sensitivity.emplace_back("Lines",
                                          fmt::format("{:.1f} sigma: {} in a bin of {}, over {}", *sigma,
                                                      excess_text(line_spectra * spectra.noise_shape(), *sigma), bin,
                                                      report::seconds_text(line_spectra * report::spectrum_s(file))));
    if (const std::optional<double> sigma = report::threshold_sigma(file, Kind::spike))
        searches.sensitivity.emplace_back("Spikes",
                                          fmt::format("{:.1f} sigma: {} in a bin of {}, in one spectrum of {}", *sigma,
                                                      excess_text(spectra.noise_shape(), *sigma), bin,
                                                      report::seconds_text(report::spectrum_s(file))));
}

} // namespace

SearchModule search_module() {
    return {.name = "peaks",
            .makes_mean_spectrum = true,
            .plan = plan_as<PeaksSearch>,
            .draw = draw,
            .write = write_coverage,
            .describe = describe};
}

} // namespace ozma::peaks
