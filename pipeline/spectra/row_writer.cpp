#include "pipeline/spectra/row_writer.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/core/timings.hpp"

#include <utility>

namespace ozma {
namespace {

// Some of a lane's frames, all of one row.
struct Piece {
    std::uint64_t row;
    std::size_t first;
    std::size_t frames;
};

std::vector<Piece> pieces_of(const LoadedLane& lane, std::uint64_t integration, std::uint64_t end_row) {
    std::vector<Piece> pieces;
    for (std::size_t first = 0; first < lane.frames.size(); first += pieces.back().frames) {
        const std::uint64_t row = lane.spectrum_of(lane.frames[first]) / integration;
        if (row >= end_row)
            break;
        const auto next = lane.frames.begin() + static_cast<std::ptrdiff_t>(first);
        const auto most = std::min<std::uint64_t>({integration, max_row_frames, lane.frames.size() - first});
        const auto end = std::partition_point(next, next + static_cast<std::ptrdiff_t>(most), [&](std::uint32_t frame) {
            return lane.spectrum_of(frame) < (row + 1) * integration;
        });
        pieces.push_back({row, first, static_cast<std::size_t>(end - next)});
    }
    return pieces;
}

// Scales up the sums of subbands that lost spectra. sums: [subband][width]; spectra: [subband].
void make_up_for_lost(std::span<float> sums, std::span<const std::uint64_t> spectra, std::uint64_t integration) {
    const std::size_t width = sums.size() / spectra.size();
    for (std::size_t i = 0; i < spectra.size(); ++i)
        if (spectra[i] > 0 && spectra[i] < integration)
            for (float& sum : sums.subspan(i * width, width))
                sum *= static_cast<float>(to_double(integration) / to_double(spectra[i]));
}

} // namespace

struct RowWriter::TileRows {
    std::uint64_t first_row = 0;
    std::uint64_t end_row = 0;
    std::uint64_t first_column = 0;
    std::size_t subbands = 0;
    std::vector<float> sums{};            // [row][column]
    std::vector<std::uint64_t> spectra{}; // [row][subband]
};

IndexRange RowWriter::indices_in(IndexRange lanes) const {
    const auto first_from = [&](std::size_t lane) {
        const std::size_t subband = lane * product_.axes().recording().group_channels;
        return static_cast<std::size_t>(std::ranges::lower_bound(subbands_, subband) - subbands_.begin());
    };
    return {first_from(lanes.first), first_from(lanes.end)};
}

template <typename Visit>
void RowWriter::for_each_subband(std::size_t lane, std::uint64_t first_column, Visit visit) const {
    const IndexRange indices = indices_in({lane, lane + 1});
    for (std::size_t index = indices.first; index < indices.end; ++index)
        visit(index, (product_.first_column(index) - first_column) / product_.width());
}

void RowWriter::place(std::size_t lane, std::span<const float> powers, std::uint64_t first_column,
                      std::span<float> sums) const {
    const RecordingInfo& info = product_.axes().recording();
    const std::size_t bins = product_.axes().bins();
    for_each_subband(lane, first_column, [&](std::size_t index, std::size_t cell) {
        const std::size_t first_stream = subbands_[index] % info.group_channels * info.polarizations;
        for (std::size_t stream = first_stream; stream < first_stream + info.polarizations; ++stream)
            product_.add(index, powers.subspan(stream * bins, bins),
                         sums.subspan(cell * product_.width(), product_.width()));
    });
}

std::vector<RowPart> RowWriter::keep_on_device(SpectraStage& stage, const std::vector<LoadedLane>& lanes,
                                               const TileRows& rows, DeviceSums& sums) const {
    std::vector<RowPart> parts;
    for (std::uint64_t row = rows.first_row; row < rows.end_row; ++row)
        parts.push_back({row, rows.first_column, {}, std::vector<std::uint64_t>(rows.subbands)});
    for (const LoadedLane& lane : lanes)
        for (const Piece& piece : pieces_of(lane, product_.request().integration, rows.end_row)) {
            RowPart& part = parts[piece.row - rows.first_row];
            stage.power({.frames = std::span(lane.frames).subspan(piece.first, piece.frames),
                         .row_frames = piece.frames,
                         .weights = {},
                         .may_check_later = true,
                         .into = &part.on_device.emplace_back(lane.lane, sums.new_row()).second.buffer()});
            for_each_subband(lane.lane, rows.first_column,
                             [&](std::size_t /*index*/, std::size_t cell) { part.spectra[cell] += piece.frames; });
        }
    return parts;
}

void RowWriter::fetch_from_device(RowPart& part) const {
    part.sums.resize(part.spectra.size() * product_.width());
    for (const auto& [lane, row] : std::exchange(part.on_device, {}))
        place(lane, row.fetch(), part.first_column, part.sums);
}

// Neighbouring pieces of one length go to the spectra stage together.
void RowWriter::integrate(SpectraStage& stage, const SpectraSpec& spec, const LoadedLane& lane, TileRows& rows) const {
    const std::vector<Piece> pieces = pieces_of(lane, product_.request().integration, rows.end_row);

    for (std::size_t first = 0, count = 0; first < pieces.size(); first += count) {
        const std::size_t frames = pieces[first].frames;
        for (count = 1;
             count < spec.max_rows && first + count < pieces.size() && pieces[first + count].frames == frames;)
            ++count;
        const Power power = stage.power({.frames = std::span(lane.frames).subspan(pieces[first].first, count * frames),
                                         .row_frames = frames,
                                         .weights = {},
                                         .may_check_later = product_.request().integration > 1});
        const Timed timed("spectra: placing");
        for (std::size_t i = 0; i < count; ++i) {
            const std::size_t first_cell = (pieces[first + i].row - rows.first_row) * rows.subbands;
            place(lane.lane, power.rows.subspan(i * spec.row_size()), rows.first_column,
                  std::span(rows.sums).subspan(first_cell * product_.width()));
            for_each_subband(lane.lane, rows.first_column, [&](std::size_t /*index*/, std::size_t cell) {
                rows.spectra[first_cell + cell] += frames;
            });
        }
    }
}

std::vector<RowPart> RowWriter::write_tile(SpectraStage& stage, const SpectraSpec& spec,
                                           const std::vector<LoadedLane>& lanes, std::size_t spectra,
                                           DeviceSums* device_sums) const {
    const std::uint64_t integration = product_.request().integration;
    const std::uint64_t first_spectrum = lanes.front().starts.front().spectrum;
    const IndexRange indices = indices_in({lanes.front().lane, lanes.back().lane + 1});
    TileRows rows{.first_row = first_spectrum / integration,
                  .end_row = std::min(fft::divide_up(first_spectrum + spectra, integration), product_.header().spectra),
                  .first_column =
                      std::min(product_.first_column(indices.first), product_.first_column(indices.end - 1)),
                  .subbands = indices.size()};
    if (spectra == 0 || rows.first_row >= rows.end_row)
        return {};
    if (device_sums != nullptr)
        return keep_on_device(stage, lanes, rows, *device_sums);
    const std::size_t columns = rows.subbands * product_.width();
    rows.sums.resize((rows.end_row - rows.first_row) * columns);
    rows.spectra.resize((rows.end_row - rows.first_row) * rows.subbands);
    for (const LoadedLane& lane : lanes)
        integrate(stage, spec, lane, rows);

    const auto sums_of = [&](std::uint64_t row, std::size_t count) {
        return std::span(rows.sums).subspan((row - rows.first_row) * columns, count * columns);
    };
    const auto spectra_of = [&](std::uint64_t row, std::size_t count) {
        return std::span(rows.spectra).subspan((row - rows.first_row) * rows.subbands, count * rows.subbands);
    };
    const std::uint64_t first_whole = fft::divide_up(first_spectrum, integration);
    const std::uint64_t end_whole = std::min((first_spectrum + spectra) / integration, rows.end_row);
    if (first_whole < end_whole) {
        const std::span<float> sums = sums_of(first_whole, end_whole - first_whole);
        make_up_for_lost(sums, spectra_of(first_whole, end_whole - first_whole), integration);
        const Timed timed("writing");
        file_.write(first_whole, rows.first_column, columns, sums);
    }

    std::vector<RowPart> parts;
    if (rows.end_row == rows.first_row + 1 && first_whole >= end_whole) {
        parts.push_back({rows.first_row, rows.first_column, std::move(rows.sums), std::move(rows.spectra)});
        return parts;
    }
    for (const std::uint64_t row : {rows.first_row, rows.end_row - 1})
        if ((row < first_whole || row >= end_whole) && (parts.empty() || parts.back().row != row))
            parts.push_back({row,
                             rows.first_column,
                             {sums_of(row, 1).begin(), sums_of(row, 1).end()},
                             {spectra_of(row, 1).begin(), spectra_of(row, 1).end()}});
    return parts;
}

void RowWriter::add(RowPart part) {
    constexpr std::size_t parts_in_floats = 64; // more would lose precision
    if (!open_ || open_->row != part.row || open_->first_column != part.first_column) {
        close_row();
        open_ = RowPart{part.row, part.first_column, std::exchange(part.sums, {}), {}};
        open_parts_ = 0;
    }
    add_to(open_->sums, part.sums);
    add_to(open_->spectra, part.spectra);
    for (auto& [lane, row] : part.on_device)
        if (const auto known = std::ranges::find(open_->on_device, lane, [](const auto& own) { return own.first; });
            known != open_->on_device.end())
            known->second.add(row);
        else
            open_->on_device.emplace_back(lane, std::move(row));
    if (++open_parts_ % parts_in_floats == 0) {
        fetch_from_device(*open_);
        add_to(carried_, open_->sums);
        std::ranges::fill(open_->sums, 0);
    }
}

// The row is written while the next is summed.
void RowWriter::close_row() {
    const Timed timed("writing");
    if (writing_.valid())
        writing_.get();
    if (!open_)
        return;
    constexpr std::size_t worth_a_thread = 65536;
    const std::launch policy =
        open_->spectra.size() * product_.width() < worth_a_thread ? std::launch::deferred : std::launch::async;
    writing_ = std::async(policy, [this, part = std::move(*open_), carried = std::exchange(carried_, {})]() mutable {
        fetch_from_device(part);
        for (std::size_t i = 0; i < carried.size(); ++i)
            part.sums[i] = static_cast<float>(part.sums[i] + carried[i]);
        make_up_for_lost(part.sums, part.spectra, product_.request().integration);
        file_.write(part.row, part.first_column, part.sums.size(), part.sums);
    });
    open_.reset();
}

void RowWriter::finish() {
    close_row();
    if (writing_.valid())
        writing_.get();
}

} // namespace ozma
