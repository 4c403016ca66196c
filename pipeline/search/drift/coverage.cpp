#include "pipeline/search/drift/coverage.hpp"

#include <numeric>

namespace ozma::drift {

void Coverage::add(const RowBatch& batch) {
    const std::size_t polarizations = plan_.axes.recording().polarizations;
    for (const RowBatch::Channel& channel : batch.channels) {
        const auto live = std::span(batch.live).subspan(channel.channel * polarizations, polarizations);
        const double frame_powers = plan_.gamma_shape * std::reduce(live.begin(), live.end(), 0.0);
        std::vector<float>& powers = powers_[plan_.layout.nearest_piece(to_double(channel.columns.first))];
        powers.resize(plan_.rows);
        for (const RowBatch::Row& row : batch.rows)
            powers[row.row] = static_cast<float>(frame_powers * to_double(row.frames.size()));
    }
}

void Coverage::drop_before(Column column) {
    std::erase_if(powers_, [&](const auto& entry) { return plan_.layout.pieces()[entry.first].columns.end <= column; });
}

std::vector<float> Coverage::along(Track track) const {
    std::vector<float> along(plan_.rows);
    for (std::size_t row = 0; row < plan_.rows; ++row) {
        const double column = track.at(to_double(row));
        const std::size_t piece = plan_.layout.nearest_piece(column);
        if (const auto powers = powers_.find(piece);
            powers != powers_.end() && plan_.layout.pieces()[piece].columns.holds(std::llround(column)))
            along[row] = powers->second[row];
    }
    return along;
}

double Coverage::total(std::size_t piece) const {
    const auto powers = powers_.find(piece);
    return powers == powers_.end() ? 0 : std::reduce(powers->second.begin(), powers->second.end(), 0.0);
}

std::optional<double> Coverage::least_total() const {
    std::optional<double> least;
    for (const auto& [piece, powers] : powers_)
        if (const double sum = total(piece); sum > 0)
            least = std::min(least.value_or(sum), sum);
    return least;
}

} // namespace ozma::drift
