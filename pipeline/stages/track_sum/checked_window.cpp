#include "pipeline/core/timings.hpp"
#include "pipeline/stages/track_sum/cutout.hpp"
#include "pipeline/stages/track_sum/device_window.hpp"
#include "pipeline/stages/track_sum/host_window.hpp"
#include "pipeline/stages/track_sum/row_maker.hpp"

#include <atomic>
#include <future>
#include <numeric>

namespace ozma::drift {
namespace {

constexpr std::uint64_t batches_per_check = 512;
constexpr std::uint64_t calls_per_check = 16;
constexpr std::uint64_t removals_per_check = 64;
constexpr Column sampled_starts = 256;
constexpr std::size_t sampled_teeth = 192;

Column checked_starts(const TrackPlan& plan, Checks checks) {
    return round_up(checks == Checks::all ? static_cast<Column>(TrackSums::usual_starts(plan)) : sampled_starts,
                    plan.alignment);
}

void require_equal(std::span<const float> found, std::span<const float> expected, float gamma_shape, const char* what) {
    for (std::size_t i = 0; i < found.size(); ++i)
        if (!(std::abs(found[i] - expected[i]) <= 1e-4F * (gamma_shape + std::abs(expected[i]))))
            throw_mismatch(what, found[i], expected[i]);
}

double allowance(const PowerSum& sum, double part, double rounding) {
    return 1e-3 * (sum.mean + std::abs(part)) + rounding;
}

void require_near(const PowerSum& found, const PowerSum& expected, double rounding, const char* what) {
    for (const auto part : {&PowerSum::excess, &PowerSum::mean, &PowerSum::variance})
        if (!(std::abs(found.*part - expected.*part) <= allowance(expected, expected.*part, rounding)))
            throw_mismatch(what, found.*part, expected.*part);
}

class CheckedPowerWindow final : public PowerWindow {
public:
    CheckedPowerWindow(std::unique_ptr<PowerWindow> power_window, const TrackPlan& plan, Checks checks,
                       std::size_t threads)
        : power_window_(std::move(power_window)), plan_(plan), checker_(checks),
          checked_starts_(checked_starts(plan, checks)), threads_(checks == Checks::all ? threads : 1),
          gamma_shape_(static_cast<float>(plan.row_gamma_shape())),
          no_thresholds_(plan.layers.size(), std::numeric_limits<float>::lowest()) {}

    void move_to(Columns window) override {
        // The last columns that stay and the first new ones, which are empty.
        const Columns seam = window.within({window_.end - plan_.alignment, window_.end + plan_.alignment});
        const std::vector<float> before = cut_all(seam);
        power_window_->move_to(window_ = window);
        require_equal(cut_all(seam), before, gamma_shape_, "a moved cell");
    }

    Filler make_filler() override {
        if (!checker_.checks_all())
            return [this, fill = power_window_->make_filler()](SampleBuffer& buffer, const RowBatch& batch) {
                std::vector<float> loudness = fill(buffer, batch);
                if (checker_.is_due(batches_, batches_per_check))
                    check_one_row(buffer, batch, loudness);
                return loudness;
            };
        return [this, fill = power_window_->make_filler(),
                maker = std::make_shared<RowMaker>(plan_)](SampleBuffer& buffer, const RowBatch& batch) {
            std::vector<float> loudness = fill(buffer, batch);
            auto own_loudness = loudness.begin();
            for (const RowBatch::Row& row : batch.rows)
                for (const RowBatch::Channel& channel : batch.channels) {
                    for (std::size_t chirp = 0; chirp < plan_.chirps.size(); ++chirp)
                        compare_row(row_of(row, channel, chirp),
                                    chirp == 0 ? std::optional(*own_loudness) : std::nullopt,
                                    maker->make(buffer.on_host(), batch, row, channel, chirp), *maker);
                    ++own_loudness;
                }
            return loudness;
        };
    }

    void finish() override {
        const std::lock_guard lock(row_mutex_);
        if (row_check_.valid())
            row_check_.get();
    }

    std::vector<TrackCrossing> find(std::span<const Columns> parts, std::span<const float> thresholds) override {
        if (!checker_.is_due(finds_, calls_per_check))
            return power_window_->find(parts, thresholds);
        std::optional<std::vector<TrackCrossing>> found;
        for (const Columns& part : strips_to_check(parts)) {
            const std::unique_ptr<HostPowerWindow> copy = copy_of({part.first - plan_.margin, part.end + plan_.margin});
            auto on_host = std::async(std::launch::async, [&] { return copy->find({&part, 1}, no_thresholds_); });
            if (!found)
                found = power_window_->find(parts, thresholds);
            const std::vector<TrackCrossing> expected = on_host.get();
            compare(part, *found, expected, thresholds);
            compare(part, power_window_->find({&part, 1}, no_thresholds_), expected, no_thresholds_);
        }
        return std::move(found).value();
    }

    void cut(std::span<const Cut> cuts, std::vector<float>& cells) override { power_window_->cut(cuts, cells); }

    std::vector<std::vector<PowerSum>> sum(std::span<const Comb> combs) override {
        std::vector<std::vector<PowerSum>> found = power_window_->sum(combs);
        if (!combs.empty() && checker_.is_due(sums_, calls_per_check))
            for (const std::size_t index : some_of(combs.size()))
                check_comb(combs[index], found[index]);
        return found;
    }

    std::vector<Summit> climb(std::span<const WindowClimb> climbs) override {
        std::vector<Summit> found = power_window_->climb(climbs);
        if (!climbs.empty() && checker_.is_due(climbs_, calls_per_check))
            for (const std::size_t index : some_of(climbs.size()))
                check_summit(climbs[index], found[index]);
        return found;
    }

    void remove(const SignalModel& model) override {
        if (!checker_.is_due(removals_, removals_per_check))
            return power_window_->remove(model);
        const Timed timed("checks");
        Cut changed{checker_.pick(plan_.chirps.size()), 0, {}, model.columns(0).size()};
        for (std::size_t row = 0; row < plan_.rows; ++row)
            changed.firsts.push_back(model.columns(row).first);
        std::vector<float> expected = cut_one(changed);
        for (std::size_t row = 0; row < plan_.rows; ++row)
            model.lower(std::span(expected).subspan(row * changed.width, changed.width), changed.firsts[row],
                        changed.chirp, row, gamma_shape_);
        power_window_->remove(model);
        require_equal(cut_one(changed), expected, gamma_shape_, "a cell near a signal");
    }

    void divide(std::span<const Division> divisions) override {
        for (const std::size_t index : some_of(divisions.size())) {
            const Division& checked = divisions[index];
            const std::size_t chirp = checker_.pick(plan_.chirps.size());
            const std::size_t width = checked.levels.size();
            std::vector<float> expected = cut_all(checked.columns(), chirp);
            for (std::size_t row = 0; row < plan_.rows; ++row)
                checked.apply(std::span(expected).subspan(row * width, width), checked.first, row);
            power_window_->divide(checker_.checks_all() ? divisions.subspan(index, 1) : divisions);
            require_equal(cut_all(checked.columns(), chirp), expected, gamma_shape_, "a levelled cell");
        }
    }

private:
    // The indices below `count` that are to be checked: all, or one.
    std::vector<std::size_t> some_of(std::size_t count) {
        std::vector<std::size_t> indices(checker_.checks_all() ? count : std::min<std::size_t>(count, 1));
        std::iota(indices.begin(), indices.end(), indices.size() < count ? checker_.pick(count) : 0);
        return indices;
    }

    std::vector<Columns> strips_to_check(std::span<const Columns> parts) {
        std::vector<Columns> strips;
        for (const std::size_t index : some_of(parts.size())) {
            const Columns part = parts[index];
            for (const std::size_t strip :
                 some_of(fft::divide_up(part.size(), static_cast<std::size_t>(checked_starts_)))) {
                const Column first = part.first + static_cast<Column>(strip) * checked_starts_;
                strips.push_back(part.within({first, first + checked_starts_}));
            }
        }
        return strips;
    }

    // Of a wide comb, the host repeats the first teeth unless it checks all.
    void check_comb(Comb comb, std::span<const PowerSum> found) {
        comb.teeth = checker_.checks_all() ? comb.teeth : std::min(comb.teeth, sampled_teeth);
        Cut read{comb.chirp, comb.first_row, {}, comb.columns(0).size()};
        for (std::size_t index = 0; index < comb.noise.size(); ++index)
            read.firsts.push_back(comb.columns(index).first);
        const std::vector<float> cells = cut_one(read);
        const std::vector<PowerSum> expected = sum_comb(
            plan_, comb, [&](std::size_t index) { return std::span(cells).subspan(index * read.width, read.width); });
        // Interpolation beside a bright cell is a difference of large numbers.
        const double rounding = 1e-6 * to_double(comb.noise.size()) * std::abs(std::ranges::max(cells));
        for (std::size_t tooth = 0; tooth < comb.teeth; ++tooth)
            require_near(found[tooth], expected[tooth], rounding, "a sum beside a track");
    }

    // Rounding may send a device's climb up another path than the host's. So its summit need only have the right sum,
    // and be no lower than its start and its neighbours.
    void check_summit(const WindowClimb& asked, const Summit& found) {
        const Climb& climb = asked.climb;
        const Cut near = Cutout::for_climb(plan_, asked.chirp, climb.from, asked.cell);
        const std::vector<float> cells = cut_one(near);
        const auto sum_at = [&](Ends ends) {
            return Cutout(plan_, near, cells, asked.noise).along(climb.track_at(ends), asked.cell);
        };
        const PowerSum own = sum_at(found.ends);
        // A row's place may be rounded to the next phase.
        const double rounding =
            (2.0 / column_phases + 1e-6 * to_double(plan_.rows)) * std::abs(std::ranges::max(cells));
        require_near(found.sum, own, rounding, "the sum along a fitted track");
        const double most_snr =
            PowerSum{own.excess + allowance(own, own.excess, rounding), own.mean, own.variance}.snr();
        std::vector rivals{Ends{}};
        for (const Ends move : climb_moves)
            rivals.push_back(found.ends.moved(move, 1));
        for (const Ends rival : rivals)
            if (climb.allows(rival) && sum_at(rival).snr() > most_snr)
                throw_mismatch("a fitted track's S/N", own.snr(), sum_at(rival).snr());
    }

    std::vector<float> cut_all(Columns columns, std::size_t chirp = 0) {
        return cut_one({chirp, 0, std::vector(plan_.rows, columns.first), columns.size()});
    }

    std::unique_ptr<HostPowerWindow> copy_of(Columns columns) {
        auto copy = std::make_unique<HostPowerWindow>(plan_, columns.size(), threads_);
        copy->move_to(columns);
        for (std::size_t chirp = 0; chirp < plan_.chirps.size(); ++chirp) {
            const std::vector<float> cells = cut_all(columns, chirp);
            for (std::size_t row = 0; row < plan_.rows; ++row)
                copy->store(chirp * plan_.rows + row, columns.first,
                            std::span(cells).subspan(row * columns.size(), columns.size()));
        }
        return copy;
    }

    std::vector<float> row_of(const RowBatch::Row& row, const RowBatch::Channel& channel, std::size_t chirp) {
        return cut_one({chirp, row.row, {channel.columns.first}, channel.columns.size()});
    }

    // Rounding errs by a fraction of a bin's own amplitude, plus a fraction of the whole spectrum's. Only the first
    // chirp gives a loudness.
    void compare_row(std::span<const float> found, std::optional<float> loudness, std::span<const float> expected,
                     const RowMaker& maker) const {
        const auto fraction = static_cast<float>(1e-3 + 1e-5 * std::sqrt(maker.dynamic_range()));
        for (std::size_t i = 0; i < found.size(); ++i)
            if (!(std::abs(found[i] - expected[i]) <= fraction * (gamma_shape_ + std::abs(expected[i]))))
                throw_mismatch("a bin's excess over the noise", found[i], expected[i]);
        if (loudness && !(std::abs(*loudness - maker.loudness()) <= fraction * maker.loudness()))
            throw_mismatch("a row's loudness", *loudness, maker.loudness());
    }

    // FFTW takes as long over one row as a GPU over a thousand, so it works on a copy while the search goes on.
    void check_one_row(const SampleBuffer& buffer, const RowBatch& batch, std::span<const float> loudness) {
        const std::lock_guard lock(row_mutex_);
        finish();
        const std::size_t row = checker_.pick(batch.rows.size());
        const std::size_t channel = checker_.pick(batch.channels.size());
        RowBatch one{{batch.rows[row]}, {batch.channels[channel]}, batch.live};
        const std::size_t chirp = checker_.pick(plan_.chirps.size());
        const std::optional<float> own_loudness =
            chirp == 0 ? std::optional(loudness[row * batch.channels.size() + channel]) : std::nullopt;
        const std::size_t frame_bytes = plan_.axes.recording().group_bytes(plan_.axes.fft_size());
        std::vector<std::byte> copy;
        std::vector<float> blanked;
        for (std::uint32_t& frame : one.rows[0].frames) {
            const std::span<const std::byte> samples = buffer.on_host_with(frame * frame_bytes, frame_bytes);
            const std::span<const std::byte> bytes =
                plan_.stored()
                    ? std::as_bytes(stored_powers(samples, plan_.axes.bins(), frame, batch.is_blank, blanked))
                    : samples.subspan(frame * frame_bytes, frame_bytes);
            frame = static_cast<std::uint32_t>(copy.size() / frame_bytes);
            copy.insert(copy.end(), bytes.begin(), bytes.end());
        }
        row_check_ = std::async(std::launch::async, [this, one, chirp, own_loudness, copy = std::move(copy),
                                                     found = row_of(one.rows[0], one.channels[0], chirp)] {
            if (!maker_)
                maker_.emplace(plan_);
            compare_row(found, own_loudness, maker_->make(copy, one, one.rows[0], one.channels[0], chirp), *maker_);
        });
    }

    void compare(Columns starts, std::span<const TrackCrossing> found, std::span<const TrackCrossing> expected,
                 std::span<const float> thresholds) const {
        const auto best_sums = [&](std::span<const TrackCrossing> crossings) {
            const std::size_t groups = starts.size() / group_starts;
            std::vector<float> sums;
            for (const float threshold : thresholds)
                sums.insert(sums.end(), groups, threshold);
            for (const TrackCrossing& crossing : crossings)
                if (starts.holds(crossing.column))
                    sums[crossing.layer * groups +
                         static_cast<std::size_t>(crossing.column - starts.first) / group_starts] =
                        std::max(crossing.sum, thresholds[crossing.layer]);
            return sums;
        };
        require_equal(best_sums(found), best_sums(expected), gamma_shape_, "a track's sum");
    }

    std::unique_ptr<PowerWindow> power_window_;
    const TrackPlan& plan_;
    Checker checker_;
    Column checked_starts_; // starts that are checked at a time
    std::size_t threads_;
    float gamma_shape_;
    std::vector<float> no_thresholds_; // every group then has a crossing, so sums are checked even in plain noise
    Columns window_;
    Checker::Calls batches_ = 0;
    Checker::Calls finds_ = 0;
    Checker::Calls removals_ = 0;
    Checker::Calls sums_ = 0;
    Checker::Calls climbs_ = 0;
    std::recursive_mutex row_mutex_; // guards the check of a row
    std::optional<RowMaker> maker_;

    std::future<void> row_check_; // last, so that it ends before what it uses
};

} // namespace

std::unique_ptr<PowerWindow> with_checks(std::unique_ptr<PowerWindow> power_window, const TrackPlan& plan,
                                         Checks checks, std::size_t threads) {
    return std::make_unique<CheckedPowerWindow>(std::move(power_window), plan, checks, threads);
}

std::uint64_t check_bytes(const TrackPlan& plan, Checks checks) {
    const std::uint64_t copy = plan.bytes(static_cast<std::size_t>(checked_starts(plan, checks) + 2 * plan.margin));
    return copy + 2 * copy / plan.chirps.size() + TrackSums::memory_bytes(plan) + RowMaker::memory_bytes(plan) +
           plan.axes.recording().group_bytes(plan.row_spectra * plan.axes.fft_size());
}

} // namespace ozma::drift
