#include "pipeline/search/drift/coverage.hpp"

#include "pipeline/core/statistics.hpp"
#include "pipeline/stages/track_sum/row_maker.hpp"

#include <numeric>

namespace ozma::drift {
namespace {

// Losses are kept for groups of columns. No part of a job, and no search of a window, ends inside one.
constexpr auto loss_columns = static_cast<Column>(group_starts);
// With less weight than this, columns give under half of a signal's S/N, and are not called searched.
constexpr double least_searched_weight = 0.2;

std::size_t group_of(Column column, Column first) {
    return static_cast<std::size_t>(column / loss_columns - first / loss_columns);
}

Columns columns_of(const TrackPlan& plan, const ColumnLayout::Piece& piece, IndexRange bins) {
    return {piece.origin + static_cast<Column>(bins.first * plan.bin_columns),
            piece.origin + static_cast<Column>(bins.end * plan.bin_columns)};
}

void add_losses(const Block& block, std::uint32_t frame, std::size_t bins, const RowBatch::Channel& channel,
                std::vector<Loss>& losses) {
    const auto weights = block.weights.find(frame);
    if (weights == block.weights.end() && block.is_blank.empty())
        return;
    losses.resize(group_of(channel.columns.end - 1, channel.columns.first) + 1);
    const std::vector<float> even{1};
    const std::vector<float>& parts = weights == block.weights.end() ? even : weights->second;
    const auto start_of = [&](std::size_t part) {
        return channel.origin + static_cast<Column>(part * bins / parts.size());
    };
    for (std::size_t part = 0; part < parts.size(); ++part) {
        const Columns own = channel.columns.within({start_of(part), start_of(part + 1)});
        const float lowered = std::max(1 - parts[part], 0.0F);
        for (Column column = own.first; column < own.end && (lowered > 0 || !block.is_blank.empty()); ++column) {
            Loss& loss = losses[group_of(column, channel.columns.first)];
            if (!block.is_blank.empty() &&
                block.is_blank[frame * bins + static_cast<std::size_t>(column - channel.origin)])
                loss.dead += 1;
            else
                loss.lowered += lowered;
        }
    }
}

} // namespace

FilledBatch::FilledBatch(const TrackPlan& plan, RowBatch its_batch, std::vector<float> its_loudness, const Block& block)
    : batch(std::move(its_batch)), loudness(std::move(its_loudness)) {
    batch.is_blank = nullptr; // the block does not last until the commit
    batch.blank_bits = nullptr;
    for (const RowBatch::Row& row : batch.rows) {
        float sum = 0;
        for (const std::uint32_t frame : row.frames) {
            const auto entry = block.weights.find(frame);
            std::vector<float> parts = entry == block.weights.end() ? std::vector{1.0F} : entry->second;
            sum += median(parts);
            if (plan.stored()) // whose lanes have one channel
                add_losses(block, frame, plan.axes.bins(), batch.channels.front(), losses);
        }
        scatter_weights.push_back(sum / static_cast<float>(row.frames.size()));
    }
}

void Coverage::add(const FilledBatch& filled) {
    const RowBatch& batch = filled.batch;
    const std::size_t polarizations = plan_.axes.recording().polarizations;
    for (std::size_t c = 0; c < batch.channels.size(); ++c) {
        const RowBatch::Channel& channel = batch.channels[c];
        const auto live = std::span(batch.live).subspan(channel.channel * polarizations, polarizations);
        const double frame_powers = plan_.gamma_shape * std::reduce(live.begin(), live.end(), 0.0);
        const std::size_t index = plan_.layout.nearest_piece(to_double(channel.columns.first));
        PieceRows& own = pieces_[index];
        own.rows.resize(plan_.rows);
        own.loudness.resize(plan_.rows);
        own.scatter_weights.resize(plan_.rows);
        own.lowered.reset();
        for (std::size_t r = 0; r < batch.rows.size(); ++r) {
            const std::size_t row = batch.rows[r].row;
            own.rows[row].powers = static_cast<float>(frame_powers * to_double(batch.rows[r].frames.size()));
            own.loudness[row] = filled.loudness[r * batch.channels.size() + c];
            own.scatter_weights[row] = filled.scatter_weights[r];
        }
        if (filled.losses.empty())
            continue;
        const Columns all = plan_.layout.pieces()[index].columns;
        own.losses.resize(group_of(all.end - 1, all.first) + 1);
        auto sum = own.losses.begin() + static_cast<std::ptrdiff_t>(group_of(channel.columns.first, all.first));
        for (const Loss& loss : filled.losses) {
            *sum = {sum->dead + loss.dead, sum->lowered + loss.lowered};
            ++sum;
        }
    }
}

// A cell is a power over its level already, so the weight that it needs is the root of the row's inverse variance.
void Coverage::weigh() {
    for (auto& [index, own] : pieces_) {
        if (own.lowered)
            continue;
        const double level_powers =
            plan_.row_gamma_shape() * to_double(level_blocks(plan_).size) / level_blocks(plan_).correlation;
        const std::vector<float> weights = loudness_weights(own.loudness, std::max<std::size_t>(plan_.rows / 4, 1),
                                                            static_cast<float>(1 / std::sqrt(level_powers)));
        own.lowered = own.total = 0;
        for (std::size_t row = 0; row < plan_.rows; ++row) {
            const float weight = own.loudness[row] > 0 ? weights[row] : 1; // most of the row is dead, but not all
            own.rows[row].weight = std::sqrt(std::max(weight, 1e-12F) * own.scatter_weights[row]);
            own.total += own.rows[row].powers;
            *own.lowered += own.rows[row].powers * (1 - weight);
        }
    }
}

void Coverage::drop_before(Column column) {
    std::erase_if(pieces_, [&](const auto& entry) { return plan_.layout.pieces()[entry.first].columns.end <= column; });
}

std::span<const RowNoise> Coverage::along(Track track, std::vector<RowNoise>& room) const {
    const std::size_t first_piece = plan_.layout.nearest_piece(track.start);
    const Columns first_columns = plan_.layout.pieces()[first_piece].columns;
    if (const std::span<const RowNoise> rows = rows_of(first_piece);
        !rows.empty() && first_columns.holds(std::llround(track.start)) &&
        first_columns.holds(std::llround(track.at(to_double(plan_.rows - 1)))))
        return rows;
    room.assign(plan_.rows, {});
    for (std::size_t row = 0; row < plan_.rows; ++row) {
        const double column = track.at(to_double(row));
        const std::size_t piece = plan_.layout.nearest_piece(column);
        if (const auto own = pieces_.find(piece);
            own != pieces_.end() && plan_.layout.pieces()[piece].columns.holds(std::llround(column)))
            room[row] = own->second.rows[row];
    }
    return room;
}

std::span<const RowNoise> Coverage::rows_of(std::size_t piece) const {
    const auto own = pieces_.find(piece);
    return own == pieces_.end() ? std::span<const RowNoise>() : own->second.rows;
}

double Coverage::total(std::size_t piece) const {
    const auto own = pieces_.find(piece);
    return own == pieces_.end() ? 0 : own->second.total;
}

std::optional<double> Coverage::least_total() const {
    std::optional<double> least;
    for (const auto& [piece, own] : pieces_)
        if (const double sum = total(piece); sum > 0)
            least = std::min(least.value_or(sum), sum);
    return least;
}

// The spectra that the piece has in this time segment, lost ones included.
double Coverage::spectra_of(const ColumnLayout::Piece& piece) const {
    const IndexRange rows = plan_.time_segments[time_segment_];
    const std::size_t lane = piece.subband / plan_.axes.recording().group_channels;
    double spectra = 0;
    for (const Axes::Run& run : plan_.axes.runs())
        if (run.lanes.first <= lane && lane < run.lanes.end)
            spectra += std::max(
                to_double(std::min<std::uint64_t>(run.first_spectrum + run.spectra, rows.end * plan_.row_spectra)) -
                    to_double(std::max<std::uint64_t>(run.first_spectrum, rows.first * plan_.row_spectra)),
                0.0);
    return spectra;
}

void Coverage::account(Columns columns, DriftFindings& findings) const {
    const double spectrum_powers = plan_.gamma_shape * to_double(plan_.axes.recording().polarizations);
    const IndexRange indices = plan_.layout.pieces_in(columns);
    for (std::size_t index = indices.first; index < indices.end; ++index) {
        const ColumnLayout::Piece& piece = plan_.layout.pieces()[index];
        const auto own = pieces_.find(index);
        const bool has_losses = own != pieces_.end() && !own->second.losses.empty();
        // These three count spectra, and hold for every column.
        const double spectra = spectra_of(piece);
        const double live = total(index) / spectrum_powers;
        const double loud = live > 0 ? own->second.lowered.value() / spectrum_powers : 0;
        const auto enter = [&](Columns part, double dead, double lowered) { // the means of a column
            lowered += live > 0 ? loud * (live - dead - lowered) / live : 0;
            findings.losses.dead += to_double(part.size()) * std::max(spectra - live + dead, 0.0);
            findings.losses.lowered += to_double(part.size()) * lowered;
            if (part.empty() || live - dead - lowered >= least_searched_weight * spectra)
                return;
            std::vector<Unsearched>& list = findings.unsearched;
            if (!list.empty() && list.back().end == part.first && list.back().spectra == spectra)
                list.back().end = part.end;
            else
                list.push_back({part.first, part.end, spectra});
        };
        for (const IndexRange& bins : plan_.axes.wanted_bins(piece.subband)) {
            const Columns wanted = columns.within(columns_of(plan_, piece, bins));
            Column whole_from = wanted.first; // most groups lose nothing, and are entered together
            for (Column first = round_down(wanted.first, loss_columns);
                 has_losses && !wanted.empty() && first < wanted.end; first += loss_columns)
                if (const Loss loss = own->second.losses[group_of(first, piece.columns.first)];
                    loss.dead + loss.lowered > 0) {
                    const Columns group = piece.columns.within({first, first + loss_columns});
                    enter({whole_from, group.first}, 0, 0);
                    enter(group.within(wanted), loss.dead / to_double(group.size()),
                          loss.lowered / to_double(group.size()));
                    whole_from = group.end;
                }
            enter({whole_from, wanted.end}, 0, 0);
        }
    }
}

DataShare share_of(const TrackPlan& plan, const Selection& selection, const DriftFindings& findings) {
    const auto cells_in = [&](const Axes& axes) {
        double cells = 0;
        for (std::size_t subband = 0; subband < axes.subbands(); ++subband)
            for (const IndexRange& bins : axes.wanted_bins(subband))
                cells += to_double(bins.size() * plan.bin_columns) * to_double(axes.lane_of(subband).spectra);
        return cells;
    };
    Selection unmasked = selection;
    unmasked.mask_hz.clear();
    DataShare share = findings.losses;
    share.all = cells_in(Axes(plan.axes.recording(), plan.axes.fft_size(), unmasked));
    share.masked = share.all - cells_in(plan.axes);
    return share;
}

std::vector<Interval> searched_bands_hz(const TrackPlan& plan, const DriftFindings& findings) {
    std::map<Column, double> unsearched; // the spectra of the columns from each on
    for (const Unsearched& part : findings.unsearched) {
        unsearched[part.first] += part.spectra;
        unsearched[part.end] -= part.spectra;
    }
    unsearched.try_emplace(std::numeric_limits<Column>::min(), 0);
    unsearched.try_emplace(std::numeric_limits<Column>::max(), 0);
    double sum = 0;
    for (auto& [column, spectra] : unsearched)
        spectra = sum += spectra;

    const Axes& axes = plan.axes;
    std::vector<Interval> bands_hz;
    for (const ColumnLayout::Piece& piece : plan.layout.pieces()) {
        std::vector<Columns> searched;
        for (const IndexRange& bins : axes.wanted_bins(piece.subband)) {
            const Columns wanted = columns_of(plan, piece, bins);
            for (auto from = std::prev(unsearched.upper_bound(wanted.first)); from->first < wanted.end; ++from) {
                const Columns part = wanted.within({from->first, std::next(from)->first});
                if (2 * from->second > to_double(axes.lane_of(piece.subband).spectra))
                    continue;
                if (!searched.empty() && searched.back().end == part.first)
                    searched.back().end = part.end;
                else
                    searched.push_back(part);
            }
        }
        const auto hz_at = [&](Column column) {
            const double bin = (to_double(column - piece.origin) - 0.5) / to_double(plan.bin_columns);
            return axes.frequency_hz(piece.subband, 0) + bin * axes.bin_step_hz(piece.subband);
        };
        for (const Columns& part : searched) {
            const auto [low, high] = std::minmax({hz_at(part.first), hz_at(part.end)});
            bands_hz.push_back({low, high});
        }
    }
    return bands_hz;
}

} // namespace ozma::drift
