#include "pipeline/stages/fold/series_file.hpp"

#include "pipeline/core/compiler.hpp"
#include "pipeline/core/half_float.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/core/quantity.hpp"
#include "pipeline/core/timings.hpp"

#include <fmt/core.h>

namespace ozma::dispersed {
namespace {

std::uint64_t series_bytes(const Octave& octave, std::size_t trials, SeriesFile::Precision precision) {
    return trials * fft::round_up(octave.bins, octave.length) * static_cast<std::size_t>(precision);
}

OZMA_VECTORIZED void to_halves(std::span<const float> values, std::uint16_t* halves) {
    for (std::size_t i = 0; i < values.size(); ++i)
        halves[i] = to_half(values[i]);
}

OZMA_VECTORIZED void from_halves(const std::uint16_t* halves, std::span<float> values) {
    for (std::size_t i = 0; i < values.size(); ++i)
        values[i] = from_half(halves[i]);
}

InputError lack_of_room(std::uint64_t bytes, const std::filesystem::path& folder) {
    return InputError{fmt::format("folding needs {} of temporary files, and {} lacks the room; set TMPDIR, raise "
                                  "--min-period or narrow the range of DMs",
                                  with_prefix(to_double(bytes), "B", 3), folder.string())};
}

ScratchFile open_series(std::uint64_t bytes, const std::filesystem::path& folder) {
    const Timed timed("series: making room");
    std::optional<ScratchFile> file = ScratchFile::with_room(folder, bytes);
    if (!file)
        throw lack_of_room(bytes, folder);
    return std::move(*file);
}

// Near the run's ends, up to half of a sweep's channels lie outside it. Scaling the sums there up to the whole band
// keeps a bright source steady, so that it leaves nothing when it is subtracted.
void make_up_for_ends(const Band& band, double dm, std::size_t bin, std::size_t first_bin, std::span<float> values) {
    const double end = to_double(band.samples);
    const double reach = std::abs(dm) * band.sweep / 2;
    const auto time_of = [&](std::size_t i) { return (to_double(first_bin + i) + 0.5) * to_double(bin); };
    if (band.channels.size() == 1 || (time_of(0) >= reach && time_of(values.size()) <= end - reach))
        return;
    const auto channels_before = [&](double delay) {
        return std::ranges::lower_bound(band.channels, delay, {}, &Channel::delay) - band.channels.begin();
    };
    for (std::size_t i = 0; i < values.size(); ++i)
        if (const double time = time_of(i); reach > 0 && (time < reach || time > end - reach)) {
            const double inside = to_double(std::abs(channels_before((end - time) / dm) - channels_before(-time / dm)));
            values[i] *= static_cast<float>(1 / std::max(inside / to_double(band.channels.size()), 0.4));
        }
}

} // namespace

SeriesFile::SeriesFile(const DmPlan& plan, std::size_t octave, std::vector<std::size_t> trials, Precision precision,
                       const std::filesystem::path& folder)
    : plan_(plan), index_(octave), octave_(plan.octaves[octave]), trials_(std::move(trials)), precision_(precision),
      file_(open_series(series_bytes(octave_, trials_.size(), precision), folder)) {}

void SeriesFile::check_room(const DmPlan& plan, const WorkRange& work, const std::filesystem::path& folder) {
    std::uint64_t bytes = series_bytes(plan.octaves[plan.folded_octave], work.fold_trials.size(), Precision::single);
    for (const OctaveTrial& place : plan.fourier_series(work.fourier_trials))
        bytes += series_bytes(plan.octaves[place.octave], 1, Precision::half);
    if (bytes > 0 && !ScratchFile::has_room(folder, bytes))
        throw lack_of_room(bytes, folder);
}

std::size_t SeriesFile::row_of(std::size_t trial) const {
    return static_cast<std::size_t>(std::ranges::lower_bound(trials_, trial) - trials_.begin());
}

std::uint64_t SeriesFile::place_of(std::size_t row, std::size_t bin) const {
    const std::size_t length = octave_.length;
    return ((bin / length * trials_.size() + row) * length + bin % length) * static_cast<std::size_t>(precision_);
}

void SeriesFile::write_at(std::uint64_t place, std::span<const float> values,
                          std::vector<std::uint16_t>& halves) const {
    if (precision_ == Precision::single)
        return file_.write(place, std::as_bytes(values));
    halves.resize(values.size());
    to_halves(values, halves.data());
    file_.write(place, std::as_bytes(std::span(halves)));
}

void SeriesFile::add(const SeriesPiece& piece, ThreadTeam& team) {
    constexpr std::size_t task_values = std::size_t{1} << 17;
    const IndexRange rows{row_of(piece.trials.first), row_of(piece.trials.end)};
    if (piece.octave != index_ || rows.size() == 0)
        return;
    const Timed timed("series: writing");
    gamma_shape_ = std::max(gamma_shape_, piece.gamma_shape);
    bins_ = piece.bins.end;
    const auto scale = static_cast<float>(1 / std::sqrt(piece.gamma_shape));
    const std::size_t length = octave_.length;
    const std::size_t task_rows = fft::divide_up(task_values, length);
    team.run_all(fft::divide_up(rows.size(), task_rows), [&](std::size_t task, std::size_t /*member*/) {
        const IndexRange own{task * task_rows, std::min((task + 1) * task_rows, rows.size())};
        std::vector<float> all(own.size() * length);
        for (std::size_t i = own.first; i < own.end; ++i) {
            const std::size_t trial = trials_[rows.first + i];
            const std::span<float> scaled = std::span(all).subspan((i - own.first) * length, piece.bins.size());
            std::ranges::transform(piece.values.subspan((trial - piece.trials.first) * piece.pitch, scaled.size()),
                                   scaled.begin(), [&](float value) { return value * scale; });
            make_up_for_ends(plan_.band, octave_.trials[trial].dm, octave_.bin, piece.bins.first, scaled);
        }
        std::vector<std::uint16_t> halves;
        write_at(place_of(rows.first + own.first, piece.bins.first), all, halves);
    });
}

void SeriesFile::read(std::size_t trial, std::span<float> values, std::size_t first) const {
    std::vector<std::uint16_t> halves(octave_.length);
    for (std::size_t done = 0, count = 0; done < values.size(); done += count) {
        count = std::min(values.size() - done, octave_.length - (first + done) % octave_.length);
        const std::uint64_t place = place_of(row_of(trial), first + done);
        if (precision_ == Precision::single) {
            file_.read(place, std::as_writable_bytes(values.subspan(done, count)));
        } else {
            file_.read(place, std::as_writable_bytes(std::span(halves).first(count)));
            from_halves(halves.data(), values.subspan(done, count));
        }
    }
}

void SeriesFile::write(std::size_t trial, std::span<const float> values, std::size_t first) const {
    std::vector<std::uint16_t> halves;
    for (std::size_t done = 0, count = 0; done < values.size(); done += count) {
        count = std::min(values.size() - done, octave_.length - (first + done) % octave_.length);
        write_at(place_of(row_of(trial), first + done), values.subspan(done, count), halves);
    }
}

std::uint64_t SeriesFile::packed_bytes(const Octave& octave, Precision precision) {
    return sizeof(double) + octave.bins * static_cast<std::size_t>(precision);
}

void SeriesFile::pack(std::size_t trial, const ByteSink& sink) const {
    double gamma_shape = gamma_shape_;
    sink(std::as_writable_bytes(std::span(&gamma_shape, 1)));
    std::vector<std::byte> bytes;
    for (std::size_t first = 0; first < octave_.bins; first += octave_.length) {
        bytes.resize(std::min<std::size_t>(octave_.length, octave_.bins - first) *
                     static_cast<std::size_t>(precision_));
        file_.read(place_of(row_of(trial), first), bytes);
        sink(bytes);
    }
}

// Every half is a finite number. The limit on floats keeps the sum of a series' squares finite.
void SeriesFile::unpack(std::size_t trial, const ByteSource& source) {
    constexpr float largest = 1e12F;
    constexpr double least_gamma_shape = 1e-6;
    is_unpacked_ = true;
    source(std::as_writable_bytes(std::span(&gamma_shape_, 1)));
    require_valid(gamma_shape_ == 0 || (gamma_shape_ > least_gamma_shape && gamma_shape_ < 0x1p64));
    std::vector<float> values(octave_.length);
    for (std::size_t first = 0; first < octave_.bins; first += octave_.length) {
        const std::size_t count = std::min<std::size_t>(octave_.length, octave_.bins - first);
        const std::span bytes =
            std::as_writable_bytes(std::span(values)).first(count * static_cast<std::size_t>(precision_));
        source(bytes);
        require_valid(
            precision_ == Precision::half ||
            std::ranges::all_of(std::span(values).first(count), [](float value) { return std::abs(value) < largest; }));
        file_.write(place_of(row_of(trial), first), bytes);
    }
}

void SeriesFile::store(State& state) {
    if (is_unpacked_)
        return;
    state("bins", bins_)("gamma_shape", gamma_shape_);
    require_valid(bins_ <= octave_.bins);
    for (const std::size_t trial : trials_)
        state.stream("series", bins_,
                     [this, trial, reads = state.reads()](std::uint64_t first, std::span<float> values) {
                         if (reads)
                             write(trial, values, first);
                         else
                             read(trial, values, first);
                     });
}

} // namespace ozma::dispersed
