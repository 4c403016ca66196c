#include "pipeline/output/report/spectra.hpp"

#include "pipeline/core/statistics.hpp"
#include "pipeline/search/module.hpp"
#include "pipeline/stages/noise/baseline.hpp"
#include "pipeline/stream/search_settings.hpp"

#include <numbers>

namespace ozma::report {
namespace {

// Each value becomes the median of those near it, so that narrow signals drop out.
std::vector<float> without_lines(std::span<const float> levels) {
    constexpr std::size_t reach = 8;
    std::vector<float> smooth(levels.size());
    std::vector<float> near;
    for (std::size_t i = 0; i < levels.size(); ++i) {
        const std::size_t own = std::min({reach, i, levels.size() - 1 - i});
        near.assign(&levels[i - own], &levels[i + own] + 1);
        smooth[i] = median(near);
    }
    return smooth;
}

} // namespace

Spectra::Spectra(const ResultsReader& file)
    : file_(file), merged_bins_(file.number_or("mean_spectrum", "merged_bins", 1)),
      noise_shape_(file.number_or("mean_spectrum", "noise_shape", file.number("recording", "polarizations"))),
      noise_offset_(file.number_or("mean_spectrum", "noise_offset", 0)) {
    const std::vector<std::size_t> spectrum = file.shape("mean_spectrum", 2);
    const std::vector<std::size_t> waterfall = file.shape("waterfall", 3);
    bins_ = spectrum[1];
    times_ = {"Time", "s", file.number_or("waterfall", "start_s", 0), file.number("waterfall", "row_s"), waterfall[1]};
    columns_ = waterfall[2];
    column_bins_ = file.number("waterfall", "column_bins") / merged_bins_;
    ResultsReader::require(waterfall[0] == spectrum[0] && times_.step > 0 && std::isfinite(times_.end()) &&
                           std::isnormal(column_bins_) && merged_bins_ >= 1 && noise_shape_ > 0);

    // In a file without the dataset `channel`, each row is one channel. Without the dataset `bin_step_hz`, all rows
    // have the step in mean_spectrum's attribute of that name.
    const auto column = [&](const std::string& name, std::optional<double> otherwise) {
        std::vector<double> values =
            otherwise && !file.has(name) ? std::vector(spectrum[0], *otherwise) : file.values<double>(name);
        ResultsReader::require(values.size() == spectrum[0] &&
                               std::ranges::all_of(values, [](double value) { return std::abs(value) < 0x1p62; }));
        return values;
    };
    const std::vector<double> channels = column("channel", -1);
    const std::vector<double> firsts_hz = column("first_frequency_hz", {});
    const std::vector<double> steps_hz = column("bin_step_hz", file.number("mean_spectrum", "bin_step_hz"));
    const std::vector<double> valid = column("valid_spectra", {});
    for (std::size_t row = 0; row < spectrum[0]; ++row) {
        ResultsReader::require(std::isnormal(steps_hz[row]));
        rows_.push_back({channels[row] < 0 ? row : static_cast<std::size_t>(channels[row]), firsts_hz[row],
                         steps_hz[row], valid[row]});
    }
}

std::size_t Spectra::row_of(const Candidate& candidate) const {
    const auto remoteness = [&](const Row& row) {
        return std::pair(row.channel != candidate.channel,
                         std::abs(row.first_hz + to_double(candidate.bin) * row.step_hz - candidate.frequency_hz));
    };
    return static_cast<std::size_t>(std::ranges::min_element(rows_, {}, remoteness) - rows_.begin());
}

Interval Spectra::band_hz(std::size_t row) const {
    const double edge_hz = rows_[row].first_hz - rows_[row].step_hz / 2;
    const auto [low, high] = std::minmax({edge_hz, edge_hz + to_double(bins_) * rows_[row].step_hz});
    return {low, high};
}

std::string Spectra::frequency_label() const {
    return has_sky_frequencies() ? "Frequency" : "Baseband frequency";
}

std::vector<float> Spectra::mean(std::size_t row) const {
    return file_.row("mean_spectrum", row);
}

float Spectra::Threshold::at(std::size_t bin) const {
    if (values.empty())
        return static_cast<float>(no_value);
    const double place = std::clamp((to_double(bin) - to_double(step_bins / 2)) / to_double(step_bins), 0.0,
                                    to_double(values.size() - 1));
    const auto before = static_cast<std::size_t>(place);
    return std::lerp(values[before], values[std::min(before + 1, values.size() - 1)],
                     static_cast<float>(place - to_double(before)));
}

Spectra::Threshold Spectra::threshold(std::size_t row, std::span<const float> mean) const {
    if (file_.has("threshold")) {
        const double step_bins = file_.number("threshold", "step_bins");
        ResultsReader::require(step_bins >= 1 && step_bins < 0x1p62);
        return {file_.row("threshold", row), static_cast<std::size_t>(step_bins)};
    }
    constexpr std::size_t fewest_bins = 8;
    const double shape = rows_[row].valid_spectra * merged_bins_ * noise_shape_;
    std::vector<float> powers(mean.size());
    std::ranges::transform(mean, powers.begin(),
                           [&](float value) { return static_cast<float>(value + noise_offset_); });
    if (bins_ < fewest_bins || !(shape >= 0.5 && shape < 1e15) ||
        !std::ranges::all_of(powers, [](float power) { return power >= 0 && power < 1e30F; }))
        return {};
    const Baseline baseline(powers, shape, 1);
    if (baseline.silent())
        return {};
    const double sigma = file_.number_or("candidates", "line_threshold_sigma", 0);
    const double chance = sigma > 1 && sigma < 30 ? std::erfc(sigma / std::numbers::sqrt2) / 2
                                                  : SearchSettings{}.false_alarms / to_double(rows_.size() * bins_);
    const double ratio = ozma::threshold(std::log(chance), {shape, baseline.level_shape()});
    std::ranges::transform(baseline.level(), powers.begin(),
                           [&](float level) { return static_cast<float>(ratio * level - noise_offset_); });
    return {powers};
}

double Spectra::column_middle_hz(std::size_t row, std::size_t column) const {
    return rows_[row].first_hz - rows_[row].step_hz / 2 + (to_double(column) + 0.5) * column_hz(row);
}

// Where only transients were looked for, each column has its own level, so that steady lines drop out.
std::vector<float> Spectra::waterfall(std::size_t row) const {
    std::vector<float> values = file_.row("waterfall", row);
    std::vector<double> sums(columns_);
    double times = 0;
    for (std::size_t first = 0; first < values.size(); first += columns_) {
        times += std::isnan(values[first]) ? 0 : 1;
        for (std::size_t column = 0; column < columns_; ++column)
            sums[column] += std::isfinite(values[first + column]) ? values[first + column] + noise_offset_ : 0;
    }
    std::vector<float> levels(columns_);
    std::ranges::transform(sums, levels.begin(),
                           [&](double sum) { return sum > 0 ? static_cast<float>(sum / times) : 0; });
    const auto seeks_lines = [&](const SearchModule& module) {
        return !module.seeks_only_transients && file_.has(std::string(module.name));
    };
    if (file_.has("threshold") || std::ranges::any_of(search_modules(), seeks_lines))
        levels = without_lines(levels);
    for (std::size_t first = 0; first < values.size(); first += columns_)
        for (std::size_t column = 0; column < columns_; ++column)
            values[first + column] = static_cast<float>(
                levels[column] > 0 ? (values[first + column] + noise_offset_) / levels[column] : no_value);
    return values;
}

} // namespace ozma::report
