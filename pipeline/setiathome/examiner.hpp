#pragma once

#include "pipeline/setiathome/finders.hpp"
#include "pipeline/setiathome/progress.hpp"
#include "pipeline/setiathome/unit.hpp"

#include <bitset>
#include <complex>
#include <span>

namespace ozma::multibeam {

using Samples = std::vector<std::complex<float>>;

/// SETI@home's baseline smoothing: each chunk's spectrum is divided by the square root of its running mean power.
Samples smoothed(const Unit& unit, Samples samples);

/// For each frame of `bins` samples, 1 / the mean power of its spectrum, or 0 for silence. Dechirping does not change
/// that mean, so the weights serve every chirp rate.
std::vector<float> frame_weights(std::span<const std::complex<float>> samples, std::size_t bins);

/// Folding a whole pair can take seconds, so its bins are split into this many equal parts, which can be folded singly.
inline constexpr std::size_t pulse_parts = 16;

/// Which of a pair's searches to do.
struct Scope {
    ByKind<bool> kinds{};
    std::bitset<pulse_parts> parts{}; ///< which parts of the bins to fold for pulses

    static Scope everything() { return {{{true, true, true, true, true}}, std::bitset<pulse_parts>().set()}; }
    [[nodiscard]] bool empty() const { return std::ranges::count(kinds, true) == 0; }

    Scope& operator|=(const Scope& other) {
        std::ranges::transform(kinds, other.kinds, kinds.begin(), std::logical_or{});
        parts |= other.parts;
        return *this;
    }
};

/// A work unit that is ready to be searched. Threads share it.
struct PreparedUnit {
    PreparedUnit(const Unit& its_unit, const Table& its_table, Samples its_samples);

    const Unit& unit;
    const Table& table;
    Samples samples;                         ///< smoothed
    std::vector<std::vector<float>> weights; ///< [length]: frame_weights(), or zeros where spikes are not sought
};

/// Searches one pair at a time with FFTW. Every signal in a result is measured here, even if a GPU pointed it out. Each
/// thread has its own Examiner.
class Examiner {
public:
    Examiner(const PreparedUnit& prepared, FftwEffort effort);

    SignalSet examine(const Pair& pair, const Scope& scope, StageTimes& times);

private:
    Powers make_powers(const Pair& pair);

    const PreparedUnit& prepared_;
    FftwEffort effort_;
    std::vector<std::unique_ptr<Fftw<float>>> transforms_; // [length], made when first needed
    std::optional<AutocorrelationFinder> autocorrelations_;
    std::vector<float> powers_;
};

} // namespace ozma::multibeam
