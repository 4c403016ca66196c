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

    const std::vector<TrackCrossing> found = power_window.find({&starts, 1}, std::vector(plan.layers.size(), 0.0F));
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

TEST_CASE("a comb's teeth, and a whole track, sum the power at each of their places") {
    const unsigned seed = GENERATE(range(0U, 12U));
    std::mt19937 random(seed);
    const auto between = [&](double low, double high) { return low + (high - low) * to_double(random()) / 0x1p32; };
    constexpr std::size_t rows = 40;
    constexpr std::size_t columns = 1500;
    const bool is_stored = seed % 2 == 0;
    const MemoryRecording voltages(Voltages(rows, 1024));
    const auto spectra = Scratch().open("noise.fil", Spectra(rows, 2048, 1).fil());
    const SearchSettings settings{.fft_size = 1024, .own = ByType::of(DriftSettings{.max_hz_per_s = 1})};
    const TrackPlan plan(fine_axes(is_stored ? spectra->info : voltages.info, settings), settings,
                         is_stored ? std::optional(StoredNoise{}) : std::nullopt);
    REQUIRE(plan.rows == rows);
    HostPowerWindow power_window(plan, columns);
    power_window.move_to({0, columns});
    std::vector<float> cells(rows * columns);
    std::ranges::generate(cells, [&] { return random() % 4 == 0 ? 0 : static_cast<float>(between(-1, 3)); });
    std::vector<RowNoise> noise;
    for (std::size_t row = 0; row < rows; ++row) {
        power_window.store(row, 0, std::span(cells).subspan(row * columns, columns));
        noise.push_back({static_cast<float>(random() % 3), static_cast<float>(between(0.1, 1))});
    }

    const auto in_phases = [&](double low, double high) { return std::floor(between(low, high) * 64) / 64; };
    const double cell = is_stored ? in_phases(1, 9) : 2;
    const bool is_nearest = seed % 3 == 0;
    const Comb comb{
        0, 0, noise, {in_phases(200, 300), in_phases(-2, 2)}, 100, is_nearest ? 3 : cell, is_nearest ? 0 : cell};
    const std::vector<PowerSum> teeth = power_window.sum({&comb, 1}).at(0);
    for (std::size_t tooth = 0; tooth < comb.teeth; ++tooth) {
        const Track track{comb.track.start + to_double(tooth) * comb.spacing, comb.track.slope};
        PowerSum expected;
        for (std::size_t row = 0; row < rows; ++row)
            expected += power_at(plan, std::span(cells).subspan(row * columns, columns), track.at(to_double(row)),
                                 comb.width, noise[row]);
        for (const PowerSum& sum :
             {teeth.at(tooth), power_along(plan, cells, std::vector<drift::Column>(rows), track, comb.width, noise)}) {
            CHECK(sum.excess == Approx(expected.excess).margin(1e-4));
            CHECK(sum.mean == Approx(expected.mean));
            CHECK(sum.variance == Approx(expected.variance));
        }
    }
}

TEST_CASE("a climb ends within a step of the best track that its reach and the search's slopes allow") {
    std::mt19937 random(GENERATE(range(0U, 40U)));
    const auto between = [&](double low, double high) { return std::uniform_real_distribution(low, high)(random); };
    const MemoryRecording voltages(Voltages(40, 1024));
    const SearchSettings settings{.fft_size = 1024, .own = ByType::of(DriftSettings{.max_hz_per_s = 1})};
    const TrackPlan plan(fine_axes(voltages.info, settings), settings, std::nullopt);
    const double last = to_double(plan.rows - 1);
    const Climb climb(plan, {between(0, 1e7), between(-1, 1) * plan.max_slope}, 2, 0.25, 0.125);
    const Track top{climb.from.start + between(-20, 20), climb.from.slope + between(-20, 20) / last};
    const auto distance = [&](Track track) {
        return std::hypot(track.start - top.start, track.at(last) - top.at(last));
    };

    const Summit summit = climb.run([&](Track track) { return PowerSum{100 - distance(track), 1, 1}; });
    const Track found = climb.track_at(summit.ends);
    CHECK(summit.sum.excess == 100 - distance(found));
    CHECK(std::abs(found.slope) <= 1.05 * plan.max_slope);
    CHECK(std::abs(found.start - climb.from.start) <= 2 * fit_cells + 1e-6);
    CHECK(std::abs(found.at(last) - climb.from.at(last)) <= 2 * fit_cells + 1e-6);
    double least = distance(climb.from);
    for (int at_first = -climb.reach; at_first <= climb.reach; ++at_first)
        for (int at_last = -climb.reach; at_last <= climb.reach; ++at_last)
            if (const Track track = climb.track_at({at_first, at_last}); std::abs(track.slope) <= 1.05 * plan.max_slope)
                least = std::min(least, distance(track));
    CHECK(distance(found) <= least + climb.step);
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
