#include "pipeline/search/peaks/peaks_search.hpp"

#include "pipeline/number.hpp"
#include "pipeline/search/peaks/spike_or_line.hpp"

#include <fmt/core.h>

#include <bit>
#include <limits>
#include <numeric>

namespace ozma {
namespace {

constexpr std::size_t row_buffer_bytes = std::size_t{4} << 20;
constexpr std::size_t max_rows = 256;
constexpr double edge_share = 0.01;
constexpr double max_trial_chance = 0.1;

EngineSpec make_spec(const Axes& axes, const Tiling& tiling, Window window) {
    const RecordingInfo& info = axes.recording();
    EngineSpec spec{
        .transform = {axes.fft_size(), info.sample_format, info.plane_streams(), make_window(window, axes.fft_size())},
        .band = axes.band(),
        .buffer_frames = tiling.tile_planes() * tiling.tile_spectra(),
        .job_samples = info.samples * info.planes * info.plane_streams()};
    spec.max_rows = std::clamp<std::size_t>(std::bit_floor(row_buffer_bytes / sizeof(float) / spec.row_size()), 1,
                                            std::min(max_rows, tiling.tile_spectra()));
    return spec;
}

// Spikes and lines each get half of the false alarms, spread evenly over their trials.
PeakRules make_rules(const Axes& axes, const EngineSpec& spec, const SearchSettings& settings) {
    const RecordingInfo& info = axes.recording();
    const bool spikes = axes.spectra() > 1;
    const double per_bin = settings.false_alarms / (spikes ? 2 : 1) / real(info.channels() * axes.bins());
    const auto log_chance = [](double chance) { return std::log(std::min(chance, max_trial_chance)); };
    return {.bins = axes.bins(),
            .polarizations = info.polarizations,
            .complex = info.sample_format.complex,
            .bins_per_value = bins_per_value(spec.transform.window),
            .spike_log_chance = spikes ? std::optional(log_chance(per_bin / real(axes.spectra()))) : std::nullopt,
            .line_log_chance = log_chance(per_bin),
            .max_candidates = settings.max_candidates};
}

bool is_more_significant(const Candidate& a, const Candidate& b) {
    return std::tie(b.sigma, a.channel, a.time_s, a.bin) < std::tie(a.sigma, b.channel, b.time_s, b.bin);
}

} // namespace

PeaksSearch::PeaksSearch(const Axes& axes, const Tiling& tiling, const SearchSettings& settings)
    : axes_(axes), tile_planes_(tiling.tile_planes()), spec_(make_spec(axes, tiling, settings.window)),
      rules_(make_rules(axes, spec_, settings)), waterfall_(axes, tiling.tile_spectra(), spec_.max_rows),
      scanner_(rules_, spec_, waterfall_, axes.recording().planes),
      spikes_(axes.recording().channels(), rules_.complex ? rules_.bins : 0, settings.max_candidates),
      excess_(axes.recording().channels()), sums_(axes.recording().planes), spectra_(axes.recording().planes) {}

MemoryNeeds PeaksSearch::memory_needs(bool verify) const {
    const RecordingInfo& info = axes_.recording();
    const std::uint64_t row_bytes = spec_.row_size() * sizeof(float);
    const std::uint64_t waterfall_row_bytes = info.plane_channels * waterfall_.columns() * sizeof(float);
    const std::uint64_t fftw_bytes = axes_.fft_size() * (verify ? 80 : 24); // buffers and tables
    return {
        // Sums in doubles, excess, weights and the mean spectrum; a channel's final search; the waterfall; candidates.
        .fixed = info.planes * (6 * row_bytes + 4 * waterfall_.rows() * waterfall_row_bytes) + 32 * axes_.bins() +
                 rules_.max_candidates * (2 * sizeof(Spike) + sizeof(Candidate)),
        // Samples; rows from the engine and from its check; baselines, limits and weights.
        .per_thread =
            spec_.transform.input_bytes(spec_.buffer_frames) + (2 * spec_.max_rows + 6) * row_bytes + fftw_bytes,
        .per_result = tile_planes_ * (3 * row_bytes + spec_.max_rows * waterfall_row_bytes)};
}

std::vector<PlaneScan> PeaksSearch::scan(Engine& engine, const std::vector<LoadedPlane>& tile) {
    std::vector<PlaneScan> scans;
    scans.reserve(tile.size());
    for (const LoadedPlane& plane : tile)
        scans.push_back(scanner_.scan(engine, plane));
    return scans;
}

void PeaksSearch::add(const std::vector<PlaneScan>& tile) {
    for (const PlaneScan& scan : tile) {
        std::vector<double>& sums = sums_[scan.plane];
        sums.resize(spec_.row_size());
        std::ranges::transform(scan.sums, sums, sums.begin(), std::plus<double>{});
        spectra_[scan.plane] += scan.spectra;
        for (const WaterfallStrip& strip : scan.strips)
            waterfall_.add(strip);
        for (const Crossing& crossing : scan.crossings)
            spikes_.add(crossing);
        for (std::size_t channel = 0; channel < scan.excess.size(); ++channel)
            excess_[scan.plane * scan.excess.size() + channel].add(scan.excess[channel]);
    }
}

Candidate PeaksSearch::candidate(Kind kind, std::size_t channel, std::size_t bin) const {
    Candidate candidate{.kind = kind, .channel = channel, .bin = bin, .frequency_hz = axes_.frequency_hz(channel, bin)};
    if (bin + 1 >= axes_.zero_bin() && bin <= axes_.zero_bin() + 1)
        candidate.flags.push_back(Flag::dc);
    if (real(std::min(bin, axes_.bins() - 1 - bin)) < edge_share * real(axes_.bins()))
        candidate.flags.push_back(Flag::edge);
    return candidate;
}

void PeaksSearch::finish_channel(std::size_t channel, std::vector<Spike> spikes, SearchResult& result) const {
    const std::size_t plane_channels = axes_.recording().plane_channels;
    const std::uint64_t spectra = spectra_[channel / plane_channels];
    result.valid_spectra.push_back(spectra);
    if (spectra == 0)
        return;

    const std::size_t bins = rules_.bins;
    const std::size_t size = rules_.polarizations * bins;
    const auto sums = std::span(sums_[channel / plane_channels]).subspan(channel % plane_channels * size, size);
    for (std::size_t k = 0; k < bins; ++k) {
        double sum = 0;
        for (std::size_t i = k; i < size; i += bins)
            sum += sums[i];
        result.mean_spectrum[channel * bins + k] = static_cast<float>(sum / real(spectra * axes_.fft_size()));
    }

    const MeanSpectrum mean(rules_, sums, spectra);
    if (mean.silent())
        return;
    const Signals signals =
        keep_each_signal_once(rules_, {sums, spectra, excess_[channel]}, {std::move(spikes), mean.find_lines()});
    for (const Spike& spike : signals.spikes) {
        Candidate& found = result.candidates.emplace_back(candidate(Kind::spike, channel, spike.peak.bin));
        found.time_s = axes_.center_time_s(spike.peak.spectrum);
        found.width_s = real(spike.spectra()) * axes_.spectrum_s();
        found.power = spike.peak.power;
        found.sigma = spike.peak.sigma;
    }
    for (const Line& line : signals.lines) {
        Candidate& found = result.candidates.emplace_back(candidate(Kind::line, channel, line.bin));
        found.power = line.power;
        found.sigma = line.sigma;
        if (line.wide)
            found.flags.push_back(Flag::wide);
    }
}

SearchResult PeaksSearch::finish() {
    const std::size_t channels = axes_.recording().channels();
    std::vector<std::vector<Spike>> spikes = spikes_.finish();
    SearchResult result{.axes = axes_,
                        .candidates = {},
                        .truncated = spikes_.overflowed(),
                        .mean_spectrum = std::vector(channels * rules_.bins, std::numeric_limits<float>::quiet_NaN()),
                        .valid_spectra = {},
                        .waterfall = std::move(waterfall_)};
    for (std::size_t channel = 0; channel < channels; ++channel)
        finish_channel(channel, std::move(spikes[channel]), result);

    std::ranges::sort(result.candidates, is_more_significant);
    if (result.candidates.size() > rules_.max_candidates) {
        result.candidates.resize(rules_.max_candidates);
        result.truncated = true;
    }

    if (result.truncated)
        result.warnings.push_back(fmt::format("there were more than {} candidates, and only the strongest are kept; "
                                              "raise --max-candidates for the rest",
                                              rules_.max_candidates));
    const std::uint64_t all = channels * axes_.spectra();
    if (const std::uint64_t valid = std::reduce(result.valid_spectra.begin(), result.valid_spectra.end()); valid < all)
        result.warnings.push_back(
            fmt::format("{} of {} spectra lack some samples and were left out", all - valid, all));
    else if (std::ranges::all_of(result.mean_spectrum, [](float power) { return power == 0; }))
        result.warnings.emplace_back("the samples are all zero");
    return result;
}

} // namespace ozma
