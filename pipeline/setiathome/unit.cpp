#include "pipeline/setiathome/unit.hpp"

#include "pipeline/input/tags.hpp"

#include <fmt/core.h>

#include <bit>

namespace ozma::multibeam {
namespace {

constexpr double day_s = 86400;
constexpr std::size_t shortest_length = 8;
constexpr std::size_t most_samples = std::size_t{1} << 24;
constexpr std::size_t any_count = std::size_t{1} << 32;

// Reads numbers that must lie within limits.
struct Section {
    Tags tags;

    template <typename T>
    [[nodiscard]] T within(std::string_view name, T least, T most, std::optional<T> usual = {}) const {
        const T value = tags.number<T>(name, usual);
        if (value < least || value > most)
            throw InputError(
                fmt::format("its <{}> is {}, and must be from {} to {}; fetch it again", name, value, least, most));
        return value;
    }

    [[nodiscard]] double amount(std::string_view name, double least = 1e-9, double most = 1e15) const {
        return within<double>(name, least, most);
    }

    [[nodiscard]] std::size_t count(std::string_view name, std::size_t least = 1, std::size_t most = any_count) const {
        return within<std::size_t>(name, least, most);
    }

    [[nodiscard]] std::size_t power_of_two(std::string_view name, std::size_t least, std::size_t most) const {
        const std::size_t value = count(name, least, most);
        if (!std::has_single_bit(value))
            throw InputError(fmt::format("its <{}> is {}, which is not a power of two; fetch it again", name, value));
        return value;
    }
};

// Green Bank's units give their first time twice.
std::vector<Pointing> read_pointings(const Tags& coords) {
    std::vector<Pointing> pointings;
    for (const Tags& entry : coords.all("coordinate_t")) {
        const Section section{entry};
        const Pointing pointing{section.amount("time", 0), section.amount("ra", -360, 360),
                                section.amount("dec", -360, 360)};
        if (pointings.empty() || pointing.time_jd > pointings.back().time_jd)
            pointings.push_back(pointing);
    }
    if (pointings.empty())
        throw InputError("has no <coordinate_t> in its <coords>; fetch it again");
    return pointings;
}

Pointing pointing_at(const std::vector<Pointing>& pointings, double time_jd) {
    if (pointings.size() == 1)
        return pointings.front();
    const auto after =
        std::ranges::upper_bound(pointings.begin() + 1, pointings.end() - 1, time_jd, {}, &Pointing::time_jd);
    const Pointing& before = *(after - 1);
    const double fraction = (time_jd - before.time_jd) / (after->time_jd - before.time_jd);
    const double ra_h = before.ra_h + fraction * std::remainder(after->ra_h - before.ra_h, 24);
    return {time_jd, ra_h - 24 * std::floor(ra_h / 24), std::lerp(before.dec_deg, after->dec_deg, fraction)};
}

} // namespace

Unit::Unit(std::string_view header) {
    const Tags all(header);
    const Section data{all["data_desc"]};
    const Section band{all["subband_desc"]};
    const Section receiver{all["receiver_cfg"]};
    const Section search{all["analysis_cfg"]};
    if (search.tags.text().empty())
        throw InputError("has no <analysis_cfg>, which says what to search for; fetch it again");

    samples = data.power_of_two("nsamples", shortest_length, most_samples);
    sample_rate_hz = band.amount("sample_rate");
    start_jd = data.amount("time_recorded_jd", 0);
    base_hz = band.amount("base", 0);
    center_hz = band.amount("center");
    ifft_len = Section{all["splitter_cfg"]}.within<std::size_t>("ifft_len", 1, any_count, 1);
    angle_range_deg = data.amount("true_angle_range", 0);
    beam_deg = receiver.amount("beam_width") * receiver.amount("center_freq") * 1e6 / center_hz;
    pointings = read_pointings(data.tags["coords"]);

    lengths = search.count("analysis_fft_lengths", shortest_length, 2 * samples - 1);
    if (lengths % shortest_length != 0)
        throw InputError(
            fmt::format("its <analysis_fft_lengths> has lengths under {}; fetch it again", shortest_length));
    for (const Tags& entry : search.tags.all("chirp_parameter_t"))
        chirp_ranges.push_back(
            {Section{entry}.amount("chirp_limit", 0), Section{entry}.count("fft_len_flags", 0) & lengths});
    if (std::ranges::all_of(chirp_ranges, [](const ChirpRange& range) { return range.lengths == 0; }))
        throw InputError("has no <chirp_parameter_t> for any of its FFT lengths; fetch it again");
    chirp_resolution = search.amount("chirp_resolution");
    bsmooth_chunk_size = search.power_of_two("bsmooth_chunk_size", 2, samples);
    bsmooth_boxcar_length = search.count("bsmooth_boxcar_length", 1, bsmooth_chunk_size);
    max_signals = search.count("max_signals", 1, 100000);

    spike_thresh = search.amount("spike_thresh", 1);
    spikes_per_spectrum = search.count("spikes_per_spectrum", 0);
    autocorr_fftlen = search.within<std::size_t>("autocorr_fftlen", 0, any_count, 0);
    autocorr_thresh = autocorr_fftlen > 0 ? search.amount("autocorr_thresh") : 0;
    autocorr_per_spectrum = autocorr_fftlen > 0 ? search.count("autocorr_per_spectrum", 0) : 0;

    pot_min_slew = search.amount("pot_min_slew");
    pot_max_slew = search.amount("pot_max_slew", 0);
    pot_overlap_factor = search.amount("pot_overlap_factor", 0);
    pot_t_offset = search.amount("pot_t_offset", 0, 1000);
    gauss_pot_length = search.power_of_two("gauss_pot_length", 16, 64);
    gauss_power_thresh = search.amount("gauss_power_thresh", 0);
    gauss_peak_power_thresh = search.amount("gauss_peak_power_thresh");
    gauss_chi_sq_thresh = search.amount("gauss_chi_sq_thresh", 0, 1e6);
    gauss_null_chi_sq_thresh = search.amount("gauss_null_chi_sq_thresh", 0, 1e6);

    pulse_thresh = search.amount("pulse_thresh", 1, 600); // a double holds no smaller chance
    pulse_display_thresh = search.amount("pulse_display_thresh", 0);
    pulse_beams = search.amount("pulse_beams", 1e-3, 1e6);
    pulse_min = search.count("pulse_min");
    pulse_max = search.count("pulse_max", 1, std::size_t{1} << 18);
    pulse_fft_max = search.count("pulse_fft_max", 0);
    pulse_pot_length = search.count("pulse_pot_length", 0);
    triplet_thresh = search.amount("triplet_thresh", 1);
    triplet_min = search.count("triplet_min");
    triplet_max = search.count("triplet_max", 0);
}

double Unit::frequency_hz(std::size_t bin, std::size_t length) const {
    const bool below_base = bin >= length - length / (2 * ifft_len);
    return base_hz + sample_rate_hz * (to_double(bin) / to_double(length) - (below_base ? 1 : 0));
}

void Unit::locate(Signal& signal, std::size_t length, double chirp_hz_per_s) const {
    signal.fft_len = to_double(length);
    signal.chirp_hz_per_s = chirp_hz_per_s;
    signal.frequency_hz = signal.kind == Kind::autocorr ? center_hz : frequency_hz(signal.bin, length);

    // A signal that drifts out of the band comes back at its other edge.
    const double lowest_hz = base_hz - sample_rate_hz / to_double(2 * ifft_len);
    const double drifted_hz = signal.frequency_hz + chirp_hz_per_s * signal.time_s;
    signal.detection_frequency_hz = drifted_hz - sample_rate_hz * std::floor((drifted_hz - lowest_hz) / sample_rate_hz);

    signal.time_jd = start_jd + signal.time_s / day_s;
    const Pointing pointing = pointing_at(pointings, signal.time_jd);
    signal.ra_h = pointing.ra_h;
    signal.dec_deg = pointing.dec_deg;
}

} // namespace ozma::multibeam
