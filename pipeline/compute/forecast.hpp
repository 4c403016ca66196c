// Tells the user early if a job will be long, and how to shorten it.
#pragma once

#include "pipeline/core/observer.hpp"

#include <chrono>
#include <optional>

namespace ozma {

/// Arithmetic on the host is counted in steps: an FFT of N points that fits in the cache takes N log2(N) of them, and
/// an addition in a long vectorised loop about one. This is for a whole spectrum, with its filter or chirp and its
/// powers.
double spectrum_steps(std::size_t points);

/// Gives the observer at most one notice of how long the job will take.
class Forecast {
public:
    /// Keeps a reference to the observer.
    explicit Forecast(const Observer& observer) : observer_(observer) {}

    /// The time that one core of this machine takes for so many steps.
    static double core_seconds(double steps);

    /// Forecasts from a count of the work, for a search whose first progress may be minutes away.
    void expect(double seconds, std::string_view way_to_less);
    /// Forecasts from the pace of the first seconds. A fraction of 0 starts the clock again.
    void follow(double fraction, std::string_view way_to_less);

private:
    using Clock = std::chrono::steady_clock;

    const Observer& observer_;
    bool has_spoken_ = false;
    std::optional<double> first_fraction_;
    Clock::time_point first_time_;
};

} // namespace ozma
