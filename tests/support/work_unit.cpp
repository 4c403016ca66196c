#include "tests/support/work_unit.hpp"

#include "pipeline/simulate/recordings.hpp"

#include <algorithm>
#include <numbers>
#include <random>

namespace ozma::test {

// The standard's distributions differ between libraries, and its engines do not.
WorkUnit::WorkUnit(unsigned seed) : header(small_unit_header), samples_(131072) {
    std::mt19937 random(seed);
    const auto uniform = [&] { return (static_cast<double>(random()) + 0.5) / 0x1p32; };
    for (std::complex<double>& sample : samples_) {
        const double amplitude = std::sqrt(-std::log(uniform()));
        sample = std::polar(amplitude, 2 * std::numbers::pi * uniform());
    }
}

WorkUnit& WorkUnit::set(const std::string& tag, const std::string& value) {
    header = with_element(header, tag, value);
    return *this;
}

WorkUnit& WorkUnit::tone(double offset_hz, double drift_hz_per_s, const std::function<double(double)>& power) {
    for (std::size_t n = 0; n < samples_.size(); ++n) {
        const double t = static_cast<double>(n) / sample_rate_hz;
        samples_[n] += std::polar(std::sqrt(power(t) / sample_rate_hz),
                                  2 * std::numbers::pi * (offset_hz + drift_hz_per_s * t / 2) * t);
    }
    return *this;
}

WorkUnit& WorkUnit::echo(double first_s, double end_s, double delay_s, double fraction) {
    const auto index = [](double t) { return static_cast<std::size_t>(t * sample_rate_hz); };
    for (std::size_t n = index(end_s); n-- > index(first_s);)
        samples_[n] += fraction * samples_[n - index(delay_s)];
    return *this;
}

// A unit's spectra are mirrored, and its imaginary parts come first.
std::string WorkUnit::text() const {
    std::string data;
    for (const std::complex<double> sample : samples_)
        for (const double part : {-sample.imag(), sample.real()})
            data += static_cast<char>(std::clamp(std::lround(20 * part), -127L, 127L));
    return "<workunit>\n<workunit_header>" + header +
           "</workunit_header>\n<data length=" + std::to_string(data.size()) + " encoding=\"binary\">" + data +
           "</data>\n</workunit>\n";
}

std::string with_element(std::string text, const std::string& tag, const std::string& value) {
    const std::string open = "<" + tag + ">";
    for (std::size_t at = text.find(open); at != std::string::npos; at = text.find(open, at + 1))
        text.replace(at + open.size(), text.find("</" + tag + ">", at) - at - open.size(), value);
    return text;
}

} // namespace ozma::test
