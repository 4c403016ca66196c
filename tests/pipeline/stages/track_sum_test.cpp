// The fast sums against the slow, obvious ones.
#include "pipeline/search/drift/drift_search.hpp"
#include "pipeline/stages/track_sum/host_window.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/tracks.hpp"

#include <numeric>

namespace ozma::test {
namespace {

using namespace drift;

// The column of each row that one result of a stage adds up.
void trace(const TaylorTree& tree, std::size_t stages, std::size_t result, int column,
           std::multimap<int, int>& columns) {
    for (const TaylorTree::Term term : tree.stages[stages - 1].terms_of(result))
        if (stages == 1)
            columns.emplace(term.row, column + term.shift);
        else
            trace(tree, stages - 1, static_cast<std::size_t>(term.row), column + term.shift, columns);
}

TEST_CASE("a tree's tracks take each row once, close to a straight line, for any number of rows") {
    const std::size_t rows = GENERATE(1U, 2U, 3U, 11U, 12U, 16U, 37U, 122U, 838U, 1500U);
    const TaylorTree tree(rows, -0.7, 1.1);
    CHECK(tree.slopes.front() <= -0.7 + 0.5 / to_double(rows));
    CHECK(tree.slopes.back() >= 1.1 - 0.5 / to_double(rows));
    double squares = 0;
    double worst = 0;
    for (std::size_t result = 0; result < tree.slopes.size(); ++result) {
        std::multimap<int, int> columns;
        trace(tree, tree.stages.size(), result, 0, columns);
        int next = 0;
        for (const auto& [row, column] : columns) {
            const double error = row == next++ ? column - tree.slopes[result] * row : 1e9;
            squares += error * error;
            worst = std::max(worst, std::abs(error));
        }
        REQUIRE(columns.size() == rows);
    }
    CHECK(squares / to_double(rows * tree.slopes.size()) <= 0.11 * to_double(tree.stages.size()));
    CHECK(worst <= 3);
    CHECK(tree.additions() <= 14 * tree.stages.size() * (tree.slopes.size() + rows / 4));
}

TEST_CASE("the host's power window finds the best sum of every group of starts") {
    const std::size_t rows = GENERATE(5U, 150U);
    const auto recording = Scratch().open("noise.fil", Spectra(rows, 2048, 1).fil());
    const SearchSettings settings{.own = ByType::of(DriftSettings{.max_hz_per_s = rows == 5 ? 11 : 1.3})};
    const TrackPlan plan(fine_axes(recording->info, settings), settings, StoredNoise{});
    const Columns starts{0, 20 * plan.alignment};
    const Columns window{-plan.margin, starts.end + plan.margin};
    HostPowerWindow power_window(plan, window.size(), 2);
    power_window.move_to(window);
    std::mt19937 random(1);
    std::vector cells(rows, std::vector<float>(window.size()));
    for (std::size_t row = 0; row < rows; ++row) {
        std::ranges::generate(cells[row], [&] { return static_cast<float>(random() % 100); }); // which add exactly
        power_window.store(row, window.first, cells[row]);
    }

    const std::vector<TrackCrossing> found = power_window.find(starts, std::vector(plan.layers.size(), 0.0F));
    std::size_t groups = 0;
    for (const Layer& layer : plan.layers)
        groups += starts.size() / layer.step() / group_starts;
    REQUIRE(found.size() == groups);
    for (std::size_t i = 0; i < found.size(); i += 7) {
        const TrackCrossing& crossing = found[i];
        const Layer& layer = plan.layers[crossing.layer];
        const auto step = static_cast<drift::Column>(layer.step());
        const auto sum = [&](drift::Column start, std::size_t slope) {
            std::multimap<int, int> columns;
            trace(layer.tree, layer.tree.stages.size(), slope, 0, columns);
            float total = 0;
            for (const auto& [row, column] : columns) {
                const float* const first =
                    cells[static_cast<std::size_t>(row)].data() + (start + column * step - window.first);
                total +=
                    layer.highest ? *std::max_element(first, first + layer.box) : std::reduce(first, first + layer.box);
            }
            return total;
        };
        float best = 0;
        const drift::Column first = round_down(crossing.column, step * static_cast<drift::Column>(group_starts));
        for (std::size_t start = 0; start < group_starts; ++start)
            for (std::size_t slope = 0; slope < layer.tree.slopes.size(); ++slope)
                best = std::max(best, sum(first + static_cast<drift::Column>(start) * step, slope));
        CHECK(crossing.sum == best);
        CHECK(sum(crossing.column, crossing.slope) == best);
    }
}

TEST_CASE("the plan for a Breakthrough Listen channel") {
    RecordingInfo info;
    info.sample_rate_hz = 187.5e6 / 64;
    info.samples = static_cast<std::uint64_t>(300 * info.sample_rate_hz);
    info.polarizations = 2;
    info.sample_format = fft::cs8;
    const auto plan_for = [&](DriftSettings drift) {
        const SearchSettings settings{.own = ByType::of(drift), .execution = {.memory_bytes = 8'000'000'000}};
        return TrackPlan(fine_axes(info, settings), settings, {});
    };
    const TrackPlan usual = plan_for({});
    CHECK(usual.axes.fft_size() == 1 << 20);
    CHECK(usual.rows == 838);
    CHECK(usual.time_segments.size() == 1);
    CHECK(usual.chirps == std::vector{0.0});

    const TrackPlan fine = plan_for({.resolution_hz = 0.7}); // 4 Hz/s is 8.2 bins within an FFT
    CHECK(fine.chirps.size() == 9);
    CHECK(fine.chirps.back() == Approx(8.2 * 8 / 9).epsilon(0.01));

    const TrackPlan coarse = plan_for({.resolution_hz = 90}); // which no signal leaves in 2000 spectra
    CHECK(coarse.row_spectra == 128);
    CHECK(coarse.time_segments.size() == 1);

    CHECK_REFUSED(plan_for({.resolution_hz = 0.01}), "too wide for a resolution of 0.01 Hz; give --resolution 0.175");
    CHECK_REFUSED(plan_for({.max_hz_per_s = 1000, .resolution_hz = 0.2}), "lower --max-drift or raise --resolution");
}

} // namespace
} // namespace ozma::test
