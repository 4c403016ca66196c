#include "pipeline/stages/track_sum/host_window.hpp"

#include "pipeline/core/threads.hpp"
#include "pipeline/stages/track_sum/row_maker.hpp"
#include "pipeline/stages/track_sum/track_sums.hpp"

namespace ozma::drift {

// An odd number of cache lines from row to row spreads the rows over the cache.
HostPowerWindow::HostPowerWindow(const TrackPlan& plan, std::size_t capacity, std::size_t threads,
                                 std::optional<std::filesystem::path> scratch_folder)
    : plan_(plan), pitch_((fft::divide_up(capacity, 16) | 1) * 16), threads_(threads),
      cells_(plan.bytes(pitch_) + TrackSums::slack(plan) * sizeof(float)), scratch_folder_(std::move(scratch_folder)) {}

std::span<float> HostPowerWindow::cells(std::size_t line, Columns columns) {
    if (columns.empty())
        return {};
    return {&cells_.floats()[line * pitch_ + static_cast<std::size_t>(columns.first - window_.first)], columns.size()};
}

std::uint64_t HostPowerWindow::file_offset(std::size_t line, Column column) const {
    return (line * spilled_.size() + static_cast<std::size_t>(column - spilled_.first)) * sizeof(float);
}

void HostPowerWindow::move_to(Columns window) {
    const Columns kept = window.within(window_);
    const Columns fresh{kept.empty() ? window.first : kept.end, window.end};
    for (std::size_t line = 0; line < lines() && window.first != window_.first; ++line)
        std::ranges::copy(cells(line, kept), &cells_.floats()[line * pitch_]);
    window_ = window;
    const Columns waiting = fresh.within(spilled_);
    for (std::size_t line = 0; line < lines(); ++line) {
        std::ranges::fill(cells(line, fresh), 0);
        if (!waiting.empty())
            file_->read(file_offset(line, waiting.first), std::as_writable_bytes(cells(line, waiting)));
    }
    if (window.empty() || window.end >= spilled_.end) {
        file_.reset();
        spilled_ = {};
    }
}

bool HostPowerWindow::spill(Columns columns) {
    file_ = scratch_folder_ ? ScratchFile::with_room(*scratch_folder_, plan_.bytes(columns.size())) : std::nullopt;
    spilled_ = file_ ? columns : Columns{};
    return file_.has_value();
}

void HostPowerWindow::store(std::size_t line, Column first, std::span<const float> values) {
    if (file_)
        file_->write(file_offset(line, first), std::as_bytes(values));
    else
        std::ranges::copy(values, cells(line, {first, window_.end}).begin());
}

PowerWindow::Filler HostPowerWindow::make_filler() {
    return [this, maker = std::make_shared<RowMaker>(plan_)](SampleBuffer& buffer, const RowBatch& batch) {
        for (const RowBatch::Row& row : batch.rows)
            for (const RowBatch::Channel& channel : batch.channels)
                for (std::size_t chirp = 0; chirp < plan_.chirps.size(); ++chirp)
                    store(chirp * plan_.rows + row.row, channel.columns.first,
                          maker->make(buffer.on_host(), batch, row, channel, chirp));
    };
}

std::vector<TrackCrossing> HostPowerWindow::find(Columns starts, std::span<const float> thresholds) {
    // Without boxes to make, small tasks cost nothing, and a narrow band still keeps the threads busy.
    const std::size_t most = TrackSums::usual_starts(plan_);
    const Column size = round_up(
        static_cast<Column>(plan_.stored() ? most : std::clamp<std::size_t>(starts.size() / threads_, 512, most)),
        plan_.alignment);
    std::vector<TrackCrossing> all;
    run_in_order(
        fft::divide_up(starts.size(), static_cast<std::size_t>(size)), {threads_, 4 * threads_},
        [&] {
            return [&, sums = TrackSums(plan_)](std::uint64_t task) mutable {
                const Column first = starts.first + static_cast<Column>(task) * size;
                const Columns part = starts.within({first, first + size});
                return sums.find({cells(0, part).data(), pitch_}, part, thresholds);
            };
        },
        [&](const std::vector<TrackCrossing>& found) { all.insert(all.end(), found.begin(), found.end()); });
    return all;
}

std::vector<float> HostPowerWindow::cut(std::size_t chirp, std::size_t first_row, std::span<const Column> firsts,
                                        std::size_t width) {
    std::vector<float> values(firsts.size() * width);
    for (std::size_t i = 0; i < firsts.size(); ++i)
        if (const Columns part = window_.within({firsts[i], firsts[i] + static_cast<Column>(width)}); !part.empty())
            std::ranges::copy(cells(chirp * plan_.rows + first_row + i, part),
                              &values[i * width + static_cast<std::size_t>(part.first - firsts[i])]);
    return values;
}

void HostPowerWindow::remove(const SignalModel& model) {
    for (std::size_t line = 0; line < lines(); ++line) {
        const Columns part = window_.within(model.columns(line % plan_.rows));
        model.lower(cells(line, part), part.first, line / plan_.rows, line % plan_.rows,
                    static_cast<float>(plan_.row_gamma_shape()));
    }
}

} // namespace ozma::drift
