// Dispersed pulses, made from the law of delays alone, and what a search makes of them.
#pragma once

#include "pipeline/search/pulse/findings.hpp"
#include "tests/support/signals.hpp"

namespace ozma::test {

using dispersed::PulseSettings;

struct Dispersed {
    double dm = 0;
    double time = 0; ///< of its centre at the top of the band, in samples
    double width = 1;
    double energy = 0; ///< in voltages, over one sample's noise; in spectra, its S/N
};

/// A channel of complex voltages.
struct Tuning {
    double center_hz = 1420e6;
    double rate_hz = 2.5e6;
    double top_hz = 1421.25e6; ///< of the whole band
    Sideband sideband = Sideband::upper;

    /// The samples that a pulse of DM 1 takes to cross this channel.
    [[nodiscard]] double sweep() const;
    void describe(RecordingInfo& info) const;
};

/// A burst of noise, which may start between samples.
Samples wave_of(const Dispersed& pulse, std::size_t count, const Tuning& tuning = {}, unsigned seed = 1);

Voltages with_pulses(Voltages voltages, const std::vector<Dispersed>& pulses, const Tuning& tuning = {});

/// On FFTW, unless the settings choose OpenCL.
SearchResult search_pulses(const Recording& recording, const PulseSettings& pulse, SearchSettings settings = {});
SearchResult search_pulses(const Voltages& voltages, const PulseSettings& pulse, Format format = Format::cf32,
                           const Tuning& tuning = {}, const SearchSettings& settings = {});

inline const SearchSettings verified_on_opencl{.execution = {.device = {DeviceChoice::Kind::opencl}, .verify = true}};

/// Whether a candidate's time is right to the pulse's width and a sample, and its DM to a sweep of twice that.
bool is_right(const Candidate& candidate, const Dispersed& pulse, double rate_hz, double sweep);

/// The highest S/N among the rows near this time, or 0.
double snr_near(const SearchResult& result, double time_s, double within_s);

/// The masked fraction at this frequency and time, from the result's map.
float masked_at(const SearchResult& result, double frequency_hz, double time_s);

/// Removes the candidates that are flagged as interference, and returns their number.
std::size_t drop_interference(SearchResult& result);

inline const std::string no_faults;

/// Returns no_faults if each pulse has one right candidate and there are no others. Otherwise it lists the candidates.
std::string faults(const SearchResult& result, const std::vector<Dispersed>& pulses, double sweep = Tuning{}.sweep());

/// Spectra of 1 ms in channels of 2 MHz, from 1500 MHz down, with Gaussian noise of deviation 1.
class Dynamic {
public:
    Dynamic(std::size_t spectra, std::size_t channels, unsigned seed = 1);

    /// From the first channel to the last, in spectra, at DM 1.
    [[nodiscard]] double sweep() const { return delay(channels_ - 1); }
    /// A Gaussian whose width is that at half its height. With a period, `energy` is the S/N of all its turns.
    Dynamic& pulse(const Dispersed& pulse, double period = 0, std::optional<IndexRange> channels = {});
    Dynamic& add(IndexRange spectra, IndexRange channels, const std::function<double(std::size_t)>& value_at);
    /// The best S/N of the boxcars that repeat with this period, at this DM and any phase, as riptide defines it.
    [[nodiscard]] double folded_snr(double dm, double period) const;
    [[nodiscard]] std::string fil(bool rising = false) const;

private:
    [[nodiscard]] double delay(std::size_t channel) const;

    std::size_t spectra_;
    std::size_t channels_;
    std::vector<float> values_; // [spectrum][channel]
};

SearchResult search_pulses(const Dynamic& spectra, const PulseSettings& pulse, const SearchSettings& settings = {});

} // namespace ozma::test
