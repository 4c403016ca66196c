#include "pipeline/stages/track_sum/grid.hpp"

#include "pipeline/compute/memory_plan.hpp"
#include "pipeline/stages/spectra/spectra_stage.hpp"

#include <fmt/core.h>

#include <bit>
#include <numbers>

namespace ozma::drift {
namespace {

bool continues(const Axes& axes, std::size_t before, std::size_t after) {
    const double step_hz = axes.bin_step_hz(before);
    return axes.bin_step_hz(after) == step_hz &&
           std::abs(axes.frequency_hz(after, 0) - axes.frequency_hz(before, axes.bins())) < std::abs(step_hz) / 4;
}

// The wanted subbands, ordered so that the bins run on from one into the next. That may reverse the channels.
std::vector<std::size_t> in_order(const Axes& axes) {
    std::vector<std::size_t> subbands;
    bool backward = false;
    for (std::size_t subband = 0; subband < axes.subbands(); ++subband) {
        if (!axes.wanted_bins(subband).empty())
            subbands.push_back(subband);
        backward = backward || (subband > 0 && continues(axes, subband, subband - 1));
    }
    if (backward)
        std::ranges::reverse(subbands);
    return subbands;
}

constexpr std::size_t fewest_spectra = 3; // two lie on a straight track whatever they hold
constexpr std::size_t least_fft_size = 64;
constexpr std::size_t most_rows = 16384;
constexpr std::size_t most_chirps = 4096;
constexpr double most_smear = 180; // bins; beyond that, a signal lifts the noise level with it

// Spectra are summed into a row for as long as no signal moves over a quarter of a bin. A row must fit in a tile.
std::size_t spectra_per_row(const Axes& axes, double bins_per_spectrum) {
    constexpr double enough_rows = 32;
    constexpr double most_row_bits = 0x1p27;
    const double most =
        std::min({0.25 / bins_per_spectrum, to_double(axes.spectra()) / enough_rows, to_double(max_row_frames),
                  most_row_bits / to_double(axes.fft_size() * axes.recording().step_bits())});
    return axes.runs().size() > 1 ? 1 : std::bit_floor(static_cast<std::size_t>(std::max(most, 1.0)));
}

// Splits the recording at gaps of `longest` rows or more, and cuts each stretch into equal time segments of at most
// that length.
std::vector<IndexRange> cut_time_segments(const Axes& axes, std::size_t row_spectra, std::size_t longest) {
    std::vector<IndexRange> stretches;
    for (const Axes::Run& run : axes.runs()) {
        const IndexRange rows{run.first_spectrum / row_spectra,
                              fft::divide_up(run.first_spectrum + run.spectra, row_spectra)};
        if (run.spectra > 0 && (stretches.empty() || rows.first >= stretches.back().end + longest))
            stretches.push_back(rows);
        else if (run.spectra > 0)
            stretches.back().end = rows.end;
    }
    std::vector<IndexRange> time_segments;
    for (const IndexRange& stretch : stretches)
        for (std::size_t i = 0, parts = fft::divide_up(stretch.size(), longest); i < parts; ++i)
            time_segments.push_back(
                {stretch.first + i * stretch.size() / parts, stretch.first + (i + 1) * stretch.size() / parts});
    // Trim time segments that start or end in a gap between runs. With several runs, a row is one spectrum.
    const std::vector<Axes::Run>& runs = axes.runs();
    for (IndexRange& rows : std::span(time_segments).first(runs.size() > 1 ? time_segments.size() : 0)) {
        const auto end_of = [](const Axes::Run& run) { return run.first_spectrum + run.spectra; };
        const auto first = std::ranges::upper_bound(runs, rows.first, {}, end_of);
        const auto last = std::ranges::lower_bound(runs, rows.end, {}, &Axes::Run::first_spectrum) - 1;
        rows = {std::max<std::size_t>(rows.first, first->first_spectrum),
                std::min<std::size_t>(rows.end, end_of(*last))};
    }
    std::erase_if(time_segments, [](IndexRange rows) { return rows.end <= rows.first; });
    return time_segments;
}

} // namespace

ColumnLayout::ColumnLayout(const Axes& axes, std::size_t bin_columns, Column gap) {
    const auto column_of = [&](std::size_t bin) { return static_cast<Column>(bin * bin_columns); };
    const Column width = column_of(axes.bins());
    for (const std::size_t subband : in_order(axes)) {
        const std::vector<IndexRange>& wanted = axes.wanted_bins(subband);
        const Columns part =
            Columns{column_of(wanted.front().first) - gap, column_of(wanted.back().end) + gap}.within({0, width});
        const bool touches = !pieces_.empty() && end_ == pieces_.back().origin + width && part.first == 0 &&
                             continues(axes, pieces_.back().subband, subband);
        // The origin is a multiple of `gap`, so a piece's groups of starts do not depend on the pieces before it.
        const Column origin = touches ? end_ : round_up(end_ + gap - part.first, gap);
        pieces_.push_back({subband, origin, {origin + part.first, origin + part.end}});
        end_ = origin + part.end;
    }
    end_ = round_up(end_ + gap, gap);
}

std::size_t ColumnLayout::nearest_piece(double column) const {
    const auto after = std::ranges::partition_point(
        pieces_, [&](const Piece& piece) { return to_double(piece.columns.first) - 0.5 <= column; });
    const auto index = static_cast<std::size_t>(after - pieces_.begin());
    if (index == 0 || index == pieces_.size())
        return index == 0 ? 0 : index - 1;
    return 2 * column + 1 < to_double(pieces_[index - 1].columns.end + after->columns.first) ? index - 1 : index;
}

IndexRange ColumnLayout::pieces_in(Columns columns) const {
    if (columns.empty())
        return {};
    const auto count = [&](auto is_before) {
        return static_cast<std::size_t>(std::ranges::partition_point(pieces_, is_before) - pieces_.begin());
    };
    return {count([&](const Piece& piece) { return piece.columns.end <= columns.first; }),
            count([&](const Piece& piece) { return piece.columns.first < columns.end; })};
}

std::size_t ColumnLayout::widest_band(const Axes& axes) {
    const std::vector<std::size_t> subbands = in_order(axes);
    std::size_t most = 1;
    for (std::size_t i = 1, together = 1; i < subbands.size(); ++i) {
        together = continues(axes, subbands[i - 1], subbands[i]) ? together + 1 : 1;
        most = std::max(most, together);
    }
    return most * axes.bins();
}

double steepest_for(std::size_t box) {
    return box == 1 ? 1 : std::numbers::sqrt2 * to_double(box);
}

std::size_t Grid::widest_box() const {
    std::size_t box = 1;
    while (stored() && steepest_for(box) < max_slope)
        box *= 2;
    return box;
}

Axes axes_for_tracks(const RecordingInfo& info, const SearchSettings& settings, bool fft_size_is_taken) {
    if (info.spectra) {
        Axes axes(info, 1, settings.selection);
        if (axes.spectra() < fewest_spectra)
            throw InputError(fmt::format("has too few spectra for a drift search, which takes {}", fewest_spectra));
        return axes;
    }

    const auto spectra_of = [&](std::size_t size) {
        std::uint64_t spectra = 0;
        for (const Stretch& stretch : select_stretches(info, settings.selection))
            spectra += stretch.samples / size;
        return spectra;
    };
    std::optional<double> asked_hz = settings.own.get<DriftSettings>().resolution_hz;
    if (!asked_hz && settings.fft_size && !fft_size_is_taken)
        asked_hz = info.sample_rate_hz / to_double(*settings.fft_size);
    const double nearest =
        std::exp2(std::round(std::log2(info.sample_rate_hz / asked_hz.value_or(default_resolution_hz))));
    auto size = static_cast<std::size_t>(std::clamp(nearest, to_double(least_fft_size), to_double(fft::max_size)));
    while (size > least_fft_size && spectra_of(size) < fewest_spectra)
        size /= 2;
    if (spectra_of(size) < fewest_spectra)
        throw InputError(fmt::format("holds too few samples for a drift search, which takes {} spectra of {}",
                                     fewest_spectra, least_fft_size));
    if (asked_hz && to_double(size) < nearest)
        throw InputError(fmt::format("is too {} for a resolution of {:g} Hz; give --resolution {:.3g} or more",
                                     size == fft::max_size ? "wide" : "short", *asked_hz,
                                     info.sample_rate_hz / to_double(size)));
    return {info, size, settings.selection};
}

Grid::Grid(Axes fine, const SearchSettings& settings, const std::optional<StoredNoise>& noise)
    : axes(std::move(fine)), window(make_window(settings.window, axes.fft_size())),
      gamma_shape(noise ? noise->gamma_shape : 1),
      bins_per_value(noise ? noise->bins_per_value : ozma::bins_per_value(window)),
      bin_columns(stored() ? 1 : voltage_bin_columns) {
    constexpr std::size_t fewest_rows = 8;
    const double asked_hz_per_s = settings.own.get<DriftSettings>().max_hz_per_s.value_or(default_max_drift_hz_per_s);
    if (settings.own.get<DriftSettings>().min_hz_per_s > asked_hz_per_s)
        throw InputError("--min-drift is above --max-drift, which leaves nothing");
    row_spectra = spectra_per_row(axes, asked_hz_per_s * axes.spectrum_s() / bin_hz());

    // Shorten the time segments until the narrowest window fits in a third of --memory. Nothing else about the machine
    // may count, or candidates would differ between machines.
    const std::uint64_t room = settings.execution.memory_bytes.value_or(default_memory_bytes) / 3;
    const std::size_t band_bins = ColumnLayout::widest_band(axes);
    for (std::size_t longest = most_rows;; longest = rows * 15 / 16) {
        time_segments = cut_time_segments(axes, row_spectra, longest);
        rows = std::ranges::max(time_segments, {}, &IndexRange::size).size();
        fit_slopes(asked_hz_per_s, band_bins);
        const std::size_t all =
            ColumnLayout(axes, bin_columns, margin).all().size() + 2 * static_cast<std::size_t>(margin);
        if (bytes(std::min(least_window(), all)) <= room || rows <= fewest_rows)
            break;
        cut_for_memory = true;
    }
}

void Grid::fit_slopes(double asked_hz_per_s, std::size_t band_bins) {
    // A faster signal would be in the band for under half of the time.
    const double most_bins =
        std::min(2 * to_double(band_bins) / to_double(rows), stored() ? most_smear : to_double(axes.bins()) / 4);
    max_drift_hz_per_s = std::min(asked_hz_per_s, most_bins * bin_hz() / row_s());
    max_slope = max_drift_hz_per_s * row_s() / bin_hz() * to_double(bin_columns);

    // Chirps lie at most two bins apart, so a signal crosses at most one in the nearest.
    const double fastest = stored() ? 0 : chirp_of(max_slope);
    if (fastest > to_double(most_chirps))
        throw InputError(fmt::format("{:g} Hz/s in bins of {:.3g} Hz takes over {} chirps; lower --max-drift or raise "
                                     "--resolution",
                                     max_drift_hz_per_s, bin_hz(), most_chirps));
    chirps.resize(static_cast<std::size_t>(std::max(1.0, std::ceil(fastest - 1e-6))));
    for (std::size_t i = 0; i < chirps.size(); ++i)
        chirps[i] = fastest * ((2 * to_double(i) + 1) / to_double(chirps.size()) - 1);

    const auto box = static_cast<Column>(widest_box());
    reach = std::llround(max_slope * to_double(rows)) + 4 * box; // with the tree's rounding
    alignment = static_cast<Column>(group_starts) * std::max<Column>(box / 2, 4);
    margin = round_up(reach + std::llround((surroundings + 16) * cell(max_slope)), alignment);
}

} // namespace ozma::drift
