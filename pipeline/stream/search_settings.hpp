#pragma once

#include "pipeline/compute/execution.hpp"
#include "pipeline/stream/selection.hpp"
#include "pipeline/stream/window.hpp"

namespace ozma {

enum class Search : std::uint8_t { peaks, drift, pulse, multibeam };

inline constexpr std::array<Named<Search>, 4> search_names{
    {{"peaks", Search::peaks}, {"drift", Search::drift}, {"pulse", Search::pulse}, {"multibeam", Search::multibeam}}};

inline constexpr double default_max_drift_hz_per_s = 4;
inline constexpr double default_resolution_hz = 3;

struct DriftSettings {
    std::optional<double> max_hz_per_s{};
    std::optional<double> resolution_hz{};
    // Signals below these are found and taken out of the way, but not reported.
    std::optional<double> min_hz_per_s{};
    std::optional<double> min_snr{};

    bool operator==(const DriftSettings&) const = default;
};

inline constexpr double default_dm_max = 1000;
inline constexpr double default_snr_loss = 0.1;
inline constexpr std::size_t default_fold_bins = 256;

struct PulseSettings {
    std::optional<double> dm_min{};
    std::optional<double> dm_max{};
    std::optional<double> dm_step{};
    std::optional<double> channel_dm{}; ///< of stored spectra that were dedispersed within each channel
    std::optional<double> min_width_s{};
    std::optional<double> max_width_s{};
    std::optional<double> min_period_s{};
    std::optional<double> max_period_s{};
    std::optional<std::size_t> fold_bins{};
    std::optional<double> snr_loss{};
    bool keep_interference = false;

    bool operator==(const PulseSettings&) const = default;
};

struct SearchSettings {
    std::vector<Search> searches{Search::peaks};
    std::optional<std::size_t> fft_size{}; ///< if empty, the default or the largest that the recording fills
    Window window = Window::none;
    double false_alarms = 0.01; ///< candidates that pure noise may give in the whole job
    std::size_t max_candidates = 100000;
    DriftSettings drift{};
    PulseSettings pulse{};
    Selection selection{};
    ExecutionOptions execution{};

    [[nodiscard]] bool has(Search search) const { return std::ranges::count(searches, search) > 0; }
};

} // namespace ozma
