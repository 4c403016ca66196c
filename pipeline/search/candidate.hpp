#pragma once

#include "pipeline/names.hpp"

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

namespace ozma {

enum class Kind : std::uint8_t { spike, line, autocorr, gaussian, pulse, triplet };

inline constexpr std::array<Named<Kind>, 6> kind_names{{{"spike", Kind::spike},
                                                        {"line", Kind::line},
                                                        {"autocorr", Kind::autocorr},
                                                        {"gaussian", Kind::gaussian},
                                                        {"pulse", Kind::pulse},
                                                        {"triplet", Kind::triplet}}};

enum class Flag : std::uint8_t {
    dc,   ///< at baseband 0 Hz, where receivers leave an offset
    edge, ///< at the edge of its channel, where filters fall off and alias
    wide, ///< the strongest bin of a feature that is wider than the baseline's blocks
};

inline constexpr std::array<Named<Flag>, 3> flag_names{{{"dc", Flag::dc}, {"edge", Flag::edge}, {"wide", Flag::wide}}};

/// One signal. docs/outputs.md defines the fields.
struct Candidate {
    Kind kind = Kind::line;
    std::size_t channel = 0;
    std::size_t bin = 0;
    double time_s = 0;
    double frequency_hz = 0;
    std::optional<double> drift_hz_per_s{};
    std::optional<double> dm{};
    std::optional<double> width_s{};
    std::optional<double> period_s{};
    double power = 0;
    double sigma = 0;
    std::vector<Flag> flags{};

    // Where in the recording it lies.
    std::size_t subband = 0;
    std::uint64_t first_sample = 0; ///< of a spike
    std::uint64_t end_sample = 0;

    bool operator==(const Candidate&) const = default;
};

} // namespace ozma
