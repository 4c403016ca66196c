#include "pipeline/search/drift/checked_plane.hpp"

#include "pipeline/search/drift/host_plane.hpp"
#include "pipeline/search/drift/row_maker.hpp"
#include "pipeline/search/drift/track_sums.hpp"

#include <fmt/core.h>

#include <atomic>
#include <random>

namespace ozma::drift {
namespace {

constexpr std::uint64_t batches_per_check = 256;
constexpr std::uint64_t calls_per_check = 16;
constexpr Column sampled_starts = 256;

Column checked_starts(const Plan& plan, Checks checks) {
    return round_up(checks == Checks::all ? static_cast<Column>(TrackSums::usual_starts(plan)) : sampled_starts,
                    plan.alignment);
}

void require_equal(std::span<const float> found, std::span<const float> expected, float shape, const char* what) {
    for (std::size_t i = 0; i < found.size(); ++i)
        if (!(std::abs(found[i] - expected[i]) <= 1e-4F * (shape + std::abs(expected[i]))))
            throw MismatchError(fmt::format("{} is {:.7g} where the host has {:.7g}", what, found[i], expected[i]));
}

class CheckedPlane final : public Plane {
public:
    CheckedPlane(std::unique_ptr<Plane> plane, const Plan& plan, Checks checks, std::size_t threads)
        : plane_(std::move(plane)), plan_(plan), checks_(checks), threads_(checks == Checks::all ? threads : 1),
          shape_(static_cast<float>(plan.row_shape())) {}

    void move_to(Columns window) override {
        // The last columns that stay and the first new ones, which are empty.
        const Columns seam = window.within({window_.end - plan_.alignment, window_.end + plan_.alignment});
        const std::vector<float> before = cut_all(*plane_, seam);
        plane_->move_to(window_ = window);
        require_equal(cut_all(*plane_, seam), before, shape_, "a moved cell");
    }

    Filler make_filler() override {
        return [this, fill = plane_->make_filler(), maker = std::shared_ptr<RowMaker>()](Engine& engine,
                                                                                         const Batch& batch) mutable {
            fill(engine, batch);
            if (checks_ == Checks::all) {
                if (!maker)
                    maker = std::make_shared<RowMaker>(plan_);
                for (const Batch::Row& row : batch.rows)
                    for (const Batch::Channel& channel : batch.channels)
                        for (std::size_t chirp = 0; chirp < plan_.chirps.size(); ++chirp)
                            check_row(*maker, engine, batch, row, channel, chirp);
            } else if (const std::uint64_t number = batches_++; number % batches_per_check == 0) {
                const std::lock_guard lock(sampler_mutex_);
                if (!sampler_)
                    sampler_.emplace(plan_);
                check_row(*sampler_, engine, batch, batch.rows[random_() % batch.rows.size()],
                          batch.channels[random_() % batch.channels.size()], random_() % plan_.chirps.size());
            }
        };
    }

    std::vector<Crossing> find(Columns starts, std::span<const float> thresholds) override {
        const Column size = checked_starts(plan_, checks_);
        std::vector<Crossing> found = plane_->find(starts, thresholds);
        if (checks_ == Checks::all) {
            for (Column first = starts.first; first < starts.end; first += size)
                check_tracks(starts.within({first, first + size}), found, thresholds);
        } else if (finds_++ % calls_per_check == 0) {
            const Column first = starts.first + round_down(static_cast<Column>(random_() % starts.size()), size);
            check_tracks(starts.within({first, first + size}), found, thresholds);
        }
        return found;
    }

    std::vector<float> cut(std::size_t chirp, std::size_t first_row, std::span<const Column> firsts,
                           std::size_t width) override {
        return plane_->cut(chirp, first_row, firsts, width);
    }

    void remove(const Shadow& shadow) override {
        if (checks_ == Checks::sampled && removals_++ % calls_per_check != 0)
            return plane_->remove(shadow);
        const Columns near = window_.within({shadow.origin - plan_.margin, shadow.origin + plan_.margin});
        const std::unique_ptr<HostPlane> copy = copy_of(near);
        copy->remove(shadow);
        plane_->remove(shadow);
        for (std::size_t chirp = 0; chirp < plan_.chirps.size(); ++chirp)
            require_equal(cut_all(*plane_, near, chirp), cut_all(*copy, near, chirp), shape_, "a cell near a signal");
    }

private:
    std::vector<float> cut_all(Plane& plane, Columns columns, std::size_t chirp = 0) const {
        return columns.empty() ? std::vector<float>()
                               : plane.cut(chirp, 0, std::vector(plan_.rows, columns.first), columns.size());
    }

    std::unique_ptr<HostPlane> copy_of(Columns columns) {
        auto copy = std::make_unique<HostPlane>(plan_, columns.size(), threads_);
        copy->move_to(columns);
        for (std::size_t chirp = 0; chirp < plan_.chirps.size(); ++chirp) {
            const std::vector<float> cells = cut_all(*plane_, columns, chirp);
            for (std::size_t row = 0; row < plan_.rows; ++row)
                copy->store(chirp * plan_.rows + row, columns.first,
                            std::span(cells).subspan(row * columns.size(), columns.size()));
        }
        return copy;
    }

    // Rounding moves an amplitude by a share of itself, and by a share of the whole spectrum's.
    void check_row(RowMaker& maker, Engine& engine, const Batch& batch, const Batch::Row& row,
                   const Batch::Channel& channel, std::size_t chirp) {
        const std::span<const float> expected = maker.make(engine.samples(), batch, row, channel, chirp);
        const std::vector<float> found = plane_->cut(chirp, row.row, {&channel.columns.first, 1}, expected.size());
        const auto share = static_cast<float>(1e-3 + 1e-5 * std::sqrt(maker.dynamic_range()));
        for (std::size_t i = 0; i < found.size(); ++i)
            if (!(std::abs(found[i] - expected[i]) <= share * (shape_ + std::abs(expected[i]))))
                throw MismatchError(fmt::format("a bin's excess over the noise is {:.7g} where FFTW gives {:.7g}",
                                                found[i], expected[i]));
    }

    // Without a threshold every group has a crossing, so the sums are checked even where there is only noise.
    void check_tracks(Columns starts, std::span<const Crossing> reported, std::span<const float> thresholds) {
        const std::vector none(thresholds.size(), std::numeric_limits<float>::lowest());
        const auto best_sums = [&](std::span<const Crossing> crossings, std::span<const float> floors) {
            const std::size_t groups = starts.size() / group_starts;
            std::vector<float> sums;
            for (const float floor : floors)
                sums.insert(sums.end(), groups, floor);
            for (const Crossing& crossing : crossings)
                if (starts.holds(crossing.column))
                    sums[crossing.layer * groups + static_cast<std::size_t>(crossing.column - starts.first) /
                                                       group_starts] = std::max(crossing.sum, floors[crossing.layer]);
            return sums;
        };
        const std::vector<Crossing> expected =
            copy_of({starts.first - plan_.reach, starts.end + plan_.reach})->find(starts, none);
        require_equal(best_sums(plane_->find(starts, none), none), best_sums(expected, none), shape_, "a track's sum");
        require_equal(best_sums(reported, thresholds), best_sums(expected, thresholds), shape_, "a crossing's sum");
    }

    std::unique_ptr<Plane> plane_;
    const Plan& plan_;
    Checks checks_;
    std::size_t threads_;
    float shape_;
    Columns window_;
    std::atomic<std::uint64_t> batches_ = 0;
    std::uint64_t finds_ = 0;
    std::uint64_t removals_ = 0;
    std::mutex sampler_mutex_; // which guards the random numbers too, while threads fill
    std::optional<RowMaker> sampler_;
    std::minstd_rand random_;
};

} // namespace

std::unique_ptr<Plane> with_checks(std::unique_ptr<Plane> plane, const Plan& plan, Checks checks, std::size_t threads) {
    return std::make_unique<CheckedPlane>(std::move(plane), plan, checks, threads);
}

std::uint64_t check_bytes(const Plan& plan, Checks checks) {
    const std::uint64_t copy = plan.bytes(static_cast<std::size_t>(checked_starts(plan, checks) + 2 * plan.margin));
    return copy + 2 * copy / plan.chirps.size() + TrackSums::memory_bytes(plan) + RowMaker::memory_bytes(plan);
}

} // namespace ozma::drift
