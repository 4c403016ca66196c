// Small SETI@home work units, with signals of each kind.
#pragma once

#include <complex>
#include <functional>
#include <string>
#include <vector>

namespace ozma::test {

/// Noise, under the small_unit_header of pipeline/simulate/recordings.hpp.
class WorkUnit {
public:
    static constexpr double sample_rate_hz = 1024;
    static constexpr double base_hz = 1420e6;
    static constexpr double start_jd = 2460000.5;

    explicit WorkUnit(unsigned seed = 1);

    /// Changes every element of this name in the header.
    WorkUnit& set(const std::string& tag, const std::string& value);
    /// A tone that starts `offset_hz` from the base. `power` gives its power over the noise's in 1 Hz, by time.
    WorkUnit& tone(double offset_hz, double drift_hz_per_s, const std::function<double(double)>& power);
    /// Adds to the samples from `first_s` to `end_s` a fraction of those `delay_s` before.
    WorkUnit& echo(double first_s, double end_s, double delay_s, double fraction);

    [[nodiscard]] std::string text() const;

    std::string header;

private:
    std::vector<std::complex<double>> samples_;
};

/// `text` with the content of every element `tag` replaced.
std::string with_element(std::string text, const std::string& tag, const std::string& value);

} // namespace ozma::test
