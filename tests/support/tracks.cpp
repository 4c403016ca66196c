#include "tests/support/tracks.hpp"

#include "pipeline/core/number.hpp"
#include "tests/support/writers.hpp"

#include <fmt/format.h>

#include <ostream>

namespace ozma::test {

SearchResult search_drift(const Recording& recording, double max_drift, SearchSettings settings) {
    settings.searches = {"drift"};
    settings.own.edit<DriftSettings>().max_hz_per_s = max_drift;
    return search_for(recording, settings);
}

std::ostream& operator<<(std::ostream& stream, const Mismatches& wrong) {
    return stream << fmt::format("missed: {}; extra: {}", fmt::join(wrong.missed, ", "), fmt::join(wrong.extra, ", "));
}

Mismatches mismatches(const SearchResult& result, const std::vector<Line>& lines, double slack_hz) {
    std::vector<Candidate> left = result.candidates;
    std::erase_if(left, [](const Candidate& found) { return found.kind != Kind::drift; });
    Mismatches wrong;
    for (const Line& line : lines) {
        const auto match = std::ranges::find_if(left, [&](const Candidate& found) {
            const double first_hz = found.frequency_hz - line.start_hz - line.drift_hz_per_s * found.time_s;
            const double last_hz = first_hz + (*found.drift_hz_per_s - line.drift_hz_per_s) * *found.width_s;
            return std::max(std::abs(first_hz), std::abs(last_hz)) <= slack_hz;
        });
        if (match == left.end())
            wrong.missed.push_back(fmt::format("{:.2f} {:+.4f}", line.start_hz, line.drift_hz_per_s));
        else
            left.erase(match);
    }
    for (const Candidate& found : left)
        wrong.extra.push_back(
            fmt::format("{:.2f} {:+.4f} of S/N {:.1f}", found.frequency_hz, *found.drift_hz_per_s, *found.snr));
    return wrong;
}

const Candidate& track_near(const SearchResult& result, double start_hz) {
    if (result.candidates.empty())
        throw std::runtime_error("there are no candidates");
    return *std::ranges::min_element(result.candidates, {}, [&](const Candidate& found) {
        return std::pair(found.kind != Kind::drift, std::abs(found.frequency_hz - start_hz));
    });
}

Spectra::Spectra(std::size_t rows, std::size_t bins, double gamma_shape, unsigned seed)
    : bins_(bins), values_(rows * bins) {
    std::mt19937 random(seed);
    std::gamma_distribution<double> noise(gamma_shape, 1 / gamma_shape);
    std::ranges::generate(values_, [&] { return static_cast<float>(noise(random)); });
}

Spectra& Spectra::line(double start_bin, double bins_per_row, double excess) {
    constexpr std::size_t steps = 256;
    for (std::size_t step = 0; step < values_.size() / bins_ * steps; ++step)
        if (const double bin = std::round(start_bin + bins_per_row * (to_double(step) + 0.5) / steps);
            bin >= 0 && bin < to_double(bins_))
            values_[step / steps * bins_ + static_cast<std::size_t>(bin)] += static_cast<float>(excess / steps);
    return *this;
}

Spectra& Spectra::points(double start_bin, double bins_per_row, double excess) {
    for (std::size_t row = 0; row < values_.size() / bins_; ++row)
        values_.at(row * bins_ +
                   static_cast<std::size_t>(std::lround(start_bin + bins_per_row * (to_double(row) + 0.5)))) +=
            static_cast<float>(excess);
    return *this;
}

Spectra& Spectra::shaped(const std::function<double(double)>& gain_of_bin) {
    for (std::size_t i = 0; i < values_.size(); ++i)
        values_[i] *= static_cast<float>(gain_of_bin(to_double(i % bins_)));
    return *this;
}

std::string Spectra::fil(double step_hz, double start_mjd) const {
    return fil_header({{"nchans", static_cast<std::int32_t>(bins_)}, {"nbits", 32}},
                      {{"fch1", 1000}, {"foff", step_hz / 1e6}, {"tsamp", 1}, {"tstart", start_mjd}}) +
           bytes_of(values_);
}

} // namespace ozma::test
