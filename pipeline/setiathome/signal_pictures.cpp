// Pictures of MultiBeam's signals, each from the spectra of its own chirp rate and FFT length.
#include "pipeline/compute/dechirp.hpp"
#include "pipeline/compute/fftw.hpp"
#include "pipeline/core/quantity.hpp"
#include "pipeline/core/statistics.hpp"
#include "pipeline/core/threads.hpp"
#include "pipeline/input/first_samples.hpp"
#include "pipeline/pictures/canvas.hpp"
#include "pipeline/pictures/context.hpp"
#include "pipeline/pictures/excerpt.hpp"
#include "pipeline/setiathome/examiner.hpp"
#include "pipeline/setiathome/outputs.hpp"

#include <fmt/core.h>

#include <numbers>
#include <numeric>

namespace ozma::pictures {
namespace {

using multibeam::Signal;

// A unit's power spectra with one signal's drift removed, divided by their mean.
struct Dechirped {
    Dechirped(const multibeam::Unit& unit, std::span<const std::complex<float>> samples, const Signal& found)
        : signal(found),
          bins(static_cast<std::size_t>(signal.fft_len)), time{"Time", "s", 0, signal.fft_len / unit.sample_rate_hz,
                                                               samples.size() / bins},
          powers(samples.size()) {
        Fftw<float> fftw(bins, true);
        const fft::Chirp chirp = dechirp_for(unit, {signal.chirp_hz_per_s});
        for (std::size_t first = 0; first < samples.size(); first += bins) {
            apply_chirp(chirp, first, samples.subspan(first, bins), fftw.input());
            std::ranges::transform(fftw.run(), &powers[first], power_of);
        }
        const auto mean = static_cast<float>(std::reduce(powers.begin(), powers.end(), 0.0) / to_double(powers.size()));
        for (float& power : powers)
            power /= mean;
    }

    [[nodiscard]] std::size_t own_frame() const { return time.nearest_cell(signal.time_s); }

    /// So many frames to each side of the signal's, as far as the unit goes.
    [[nodiscard]] IndexRange frames_around(std::size_t half) const {
        return {own_frame() - std::min(own_frame(), half), std::min(own_frame() + half + 1, time.cells)};
    }

    /// The bins around the signal's, in up to `most_rows` rows.
    [[nodiscard]] Canvas cut(IndexRange frames, std::size_t most_rows) const {
        const std::size_t half = std::min<std::size_t>(32, bins / 2 - 1);
        const std::size_t together = fft::divide_up(frames.size(), most_rows);
        Canvas canvas(Scale::around_zero("Frequency from the signal", "Hz", 1 / time.step, half),
                      {time.label, time.unit, to_double(frames.first) * time.step, to_double(together) * time.step,
                       fft::divide_up(frames.size(), together)});
        for (std::size_t frame = frames.first; frame < frames.end; ++frame)
            for (std::size_t column = 0; column < canvas.x.cells; ++column)
                canvas.row((frame - frames.first) / together)[column] +=
                    {powers[frame * bins + (signal.bin + bins + column - half) % bins], 1};
        return canvas;
    }

    const Signal& signal;
    std::size_t bins;
    Scale time;
    std::vector<float> powers; // [frame][bin]
};

constexpr std::size_t most_unit_rows = 64;

Panel own_bin(const Canvas& canvas, std::string title) {
    return canvas.transposed().with_only_row(canvas.x.cells / 2).powers(std::move(title));
}

std::vector<Panel> spike_panels(const Dechirped& unit) {
    const Canvas near = unit.cut(unit.frames_around(16), most_unit_rows);
    return {near.with_only_row(near.y.nearest_cell(unit.signal.time_s)).powers("Spectrum at its time"),
            near.powers("Drift removed"), own_bin(near, "Power at its frequency")};
}

std::vector<Panel> gaussian_panels(const Dechirped& unit) {
    const Signal& signal = unit.signal;
    const std::size_t points = signal.pot.size();
    Panel fit{"The beam's fit", {"Time", "s", 0, unit.time.end() / to_double(points), points}, {}, "Power / noise", {}};
    for (std::size_t i = 0; i < points; ++i) {
        const double widths = (fit.x.middle(i) - signal.time_s) / fit.x.step / signal.sigma;
        fit.values.push_back(static_cast<float>(signal.pot[i] * signal.max_power / 255 / signal.mean_power));
        fit.guide.push_back({fit.x.middle(i), 1 + signal.peak_power / signal.mean_power * std::exp2(-widths * widths)});
    }
    return {fit, unit.cut({0, unit.time.cells}, most_unit_rows).powers("Drift removed")};
}

std::vector<Panel> triplet_panels(const Dechirped& unit) {
    constexpr std::size_t most_points = 2048;
    const Signal& signal = unit.signal;
    const IndexRange frames = unit.frames_around(whole_up(2 * signal.period_s / unit.time.step));
    Panel curve = own_bin(unit.cut(frames, most_points), "Power at its frequency");
    const double top = *std::ranges::max_element(curve.values);
    for (const double periods : {-1, 0, 1}) {
        const double time_s = signal.time_s + periods * signal.period_s;
        curve.guide.insert(curve.guide.end(), {{time_s, 1.05 * top}, {time_s, 1.2 * top}, {}});
    }
    return {curve, unit.cut(frames, most_unit_rows).powers("Drift removed")};
}

std::vector<Panel> fold_panels(const Dechirped& unit) {
    const Signal& signal = unit.signal;
    const std::size_t half = unit.own_frame() - std::min(signal.segment_start, unit.own_frame());
    const IndexRange frames{unit.own_frame() - half, std::min(unit.own_frame() + half, unit.time.cells)};
    const double period = signal.period_s / unit.time.step;
    const auto points = static_cast<std::size_t>(signal.len_prof);
    Canvas fold({"Time in the period", "s", 0, unit.time.step, points}, {"", "", 0, 1, 1});
    for (std::size_t turn = 0; to_double(turn) * period < to_double(frames.size()); ++turn)
        for (std::size_t i = 0, frame = frames.first + static_cast<std::size_t>(std::lround(to_double(turn) * period));
             i < points && frame < frames.end; ++i, ++frame)
            fold.cells[i] += {unit.powers[frame * unit.bins + signal.bin], 1};
    return {fold.powers("Folded profile"), own_bin(unit.cut(frames, 256), "Power at its frequency"),
            unit.cut(frames, most_unit_rows).powers("Drift removed")};
}

// The square of the spectrum's cosine transform, scaled as the search does.
std::vector<Panel> autocorrelation_panels(const Dechirped& unit) {
    constexpr std::size_t half = 64;
    Fftw<float> fftw(2 * unit.bins, false);
    std::ranges::fill(fftw.input(), 0);
    std::ranges::copy(std::span(unit.powers).subspan(unit.own_frame() * unit.bins, unit.bins), fftw.input().begin());
    const std::span<const std::complex<float>> transform = fftw.run();
    std::vector<float> squares(unit.bins / 2);
    for (std::size_t k = 0; k < squares.size(); ++k) {
        const auto turn =
            std::polar(1.0F, static_cast<float>(-std::numbers::pi / 2 * to_double(k) / to_double(unit.bins)));
        squares[k] = std::pow((transform[k] * turn).real(), 2.0F);
    }
    const double mean = std::reduce(squares.begin(), squares.end(), 0.0) / to_double(unit.bins);
    const double step_s = unit.time.step / to_double(unit.bins);
    const auto own = static_cast<std::size_t>(std::lround(unit.signal.delay_s / step_s));
    const IndexRange shown{own - std::min(own - 1, half), std::min(own + half + 1, squares.size())};
    Panel panel{"Autocorrelation",
                {"Delay", "s", (to_double(shown.first) - 0.5) * step_s, step_s, shown.size()},
                {},
                "Power",
                {}};
    for (std::size_t k = shown.first; k < shown.end; ++k)
        panel.values.push_back(static_cast<float>(squares[k] / mean));
    return {panel};
}

// The reported signal that a candidate stands for, or null if none has its values.
const Signal* signal_of(const Candidate& candidate, const multibeam::Outcome& outcome) {
    for (const Signal& signal : outcome.findings.reported)
        if (signal.time_s == candidate.time_s && signal.detection_frequency_hz == candidate.frequency_hz &&
            signal.chirp_hz_per_s == candidate.drift_hz_per_s && sigma_of(signal.log_chance) == candidate.sigma)
            return &signal;
    return nullptr;
}

Picture picture_of(const multibeam::Unit& unit, const multibeam::Samples& samples, const Signal& signal) {
    constexpr multibeam::ByKind<std::vector<Panel> (*)(const Dechirped&)> panels{
        {spike_panels, autocorrelation_panels, gaussian_panels, fold_panels, triplet_panels}};
    return {.caption = fmt::format("From spectra of {} points, in bins of {}, with a drift of {:.6g} Hz/s removed.",
                                   signal.fft_len, with_prefix(unit.sample_rate_hz / signal.fft_len, "Hz"),
                                   signal.chirp_hz_per_s),
            .panels = panels[signal.kind](Dechirped(unit, samples, signal))};
}

} // namespace
} // namespace ozma::pictures

namespace ozma::multibeam {

std::vector<Picture> draw(const PictureContext& context, const SearchResult& result,
                          std::span<const std::size_t> rows) {
    std::vector<std::pair<std::size_t, const Signal*>> signals;
    for (const std::size_t row : rows)
        if (const Signal* const signal = pictures::signal_of(result.candidates[row], result.outcomes.at<Outcome>()))
            signals.emplace_back(row, signal);
    const Unit unit(*context.recording.info.unit_header);
    const Samples samples = smoothed(unit, first_samples(context.recording, 0, unit.samples));
    const std::uint64_t thread_bytes = 16 * unit.samples;
    std::vector<Picture> drawn(signals.size());
    run_all(signals.size(), context.parallelism(thread_bytes).threads, [&](std::size_t i) {
        drawn[i] = pictures::picture_of(unit, samples, *signals[i].second);
        drawn[i].candidate = signals[i].first;
    });
    return drawn;
}

} // namespace ozma::multibeam
