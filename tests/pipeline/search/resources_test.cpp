// What a search may take of the machine. bench/scaling.py measures how that grows.
#include "pipeline/run/driver.hpp"
#include "pipeline/run/search_plan.hpp"
#include "pipeline/search/drift/drift_search.hpp"
#include "pipeline/search/drift/sweeper.hpp"
#include "pipeline/search/stream_plan.hpp"
#include "pipeline/stages/spectra/spectra_stage.hpp"
#include "pipeline/stream/tile_order.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/jobs.hpp"
#include "tests/support/program.hpp"
#include "tests/support/signals.hpp"
#include "tests/support/tracks.hpp"
#include "tests/support/wide_band.hpp"

#include <H5Cpp.h>
#include <fmt/core.h>

#include <atomic>
#include <numeric>
#include <random>
#include <thread>

namespace ozma::test {
namespace {

void add_threads(std::set<std::string>& ids) {
    for (const auto& entry : std::filesystem::directory_iterator("/proc/self/task"))
        ids.insert(entry.path().filename().string());
}

// Runs the command with as many megabytes as it says that it needs, checks that it leaves `spare` of them, and returns
// them.
std::size_t run_in_least_memory(const Scratch& folder, const std::string& command, std::size_t spare = 0) {
    const auto run_in = [&](std::size_t megabytes) {
        return run_ozma(folder, fmt::format("{} -o out --device cpu --threads 16 --memory {}MB", command, megabytes));
    };
    const std::string asking = "needs about ";
    std::size_t megabytes = 50;
    Outcome outcome = run_in(megabytes);
    CHECK_CONTAINS(outcome.err, asking);
    for (int pass = 0; pass < 4 && outcome.err.find(asking) != std::string::npos; ++pass) { // each asks for itself
        megabytes = std::stoul(outcome.err.substr(outcome.err.find(asking) + asking.size())) + 1;
        outcome = run_in(megabytes);
    }
    INFO(outcome.err);
    REQUIRE(outcome.status == 0);
    CHECK(outcome.peak_bytes < (megabytes - spare) * 1'000'000);
    return megabytes;
}

TEST_CASE("each search stays within the least memory that it asks for") {
    const TestJob& job =
        test_job(GENERATE("voltage pulses", "stored pulses", "pulsar", "binary", "work unit", "everything"));
    INFO(job.name);
    const Scratch folder;
    job.write(folder);
    run_in_least_memory(folder, "run job.yaml");
}

TEST_CASE("a crowded band is searched and written within the least memory that it asks for", "[slow]") {
    constexpr std::int32_t channels = 1 << 21;
    constexpr std::size_t spacing = 24;
    const Scratch folder;
    std::string spectra(std::size_t{16} * channels, '\0');
    std::minstd_rand random(1);
    std::normal_distribution<float> noise(100, 10);
    for (std::size_t i = 0; i < spectra.size(); ++i)
        spectra[i] = static_cast<char>(std::lround(noise(random)) + (i % channels % spacing == 0 ? 60 : 0));
    folder.write("a.fil",
                 fil_header({{"nchans", channels}, {"nbits", 8}}, {{"foff", -2.794e-6}, {"tsamp", 18.25}}) + spectra);
    run_in_least_memory(folder, "search a.fil --search drift --max-drift 0.01");
    CHECK(read_csv(folder / "out/candidates.csv").size() == channels / spacing + 1);
}

TEST_CASE("the peaks search of a wide band takes no more memory for more channels", "[slow]") {
    const auto megabytes_for = [](std::size_t coarse_channels) {
        const Scratch folder;
        folder.write("a.fil", wide_band(coarse_channels, 4));
        const std::size_t megabytes = run_in_least_memory(folder, "search a.fil --pictures 0");
        CHECK(read_csv(folder / "out/candidates.csv").size() >= 2 * coarse_channels);
        return megabytes;
    };
    const std::size_t few = megabytes_for(5);
    CHECK(few < 300);
    CHECK(megabytes_for(30) <= few + 5);
}

TEST_CASE("the memory that a search asks for includes that of HDF5's chunks", "[slow]") {
    const std::array<hsize_t, 3> shape{512, 1, 65536};
    const Scratch folder;
    std::vector<float> spectra(shape[2] * 100);
    std::minstd_rand random(1);
    std::ranges::generate(spectra, [&] { return std::normal_distribution<float>(100, 10)(random); });
    {
        const H5::DSetCreatPropList layout;
        layout.setChunk(3, std::array<hsize_t, 3>{100, 1, shape[2]}.data()); // which no tile takes whole
        layout.setShuffle();
        const H5::H5File file((folder / "a.h5").string(), H5F_ACC_TRUNC);
        const H5::DataSet data =
            file.createDataSet("data", H5::PredType::NATIVE_FLOAT, H5::DataSpace(3, shape.data()), layout);
        for (const auto& [key, value] : {std::pair("foff", 1e-6), {"tsamp", 1}})
            data.createAttribute(key, H5::PredType::NATIVE_DOUBLE, {}).write(H5::PredType::NATIVE_DOUBLE, &value);
        for (hsize_t first = 0; first < shape[0]; first += 100)
            H5Dwrite_chunk(data.getId(), H5P_DEFAULT, 1, std::array<hsize_t, 3>{first, 0, 0}.data(),
                           spectra.size() * sizeof(float), spectra.data());
    }
    // Four chunks of 26 MB fit where 134 MB are planned. No freed one may linger in a thread's heap.
    CHECK(run_in_least_memory(folder, "search a.h5 --pictures 0 --max-candidates 1000", 40) > 200);
}

TEST_CASE("the drift search spends memory on a second thread before a wider window") {
    constexpr std::uint64_t step_bytes = 1'000'000;
    const MemoryRecording recording(Voltages(16, 1 << 18));
    SearchSettings settings;
    settings.searches = {"drift"};
    settings.own.edit<DriftSettings>().resolution_hz = 1;
    settings.own.edit<DriftSettings>().max_hz_per_s = 1;
    const SearchPlan search_plan(recording, settings);
    const StreamPlan& stream = search_plan.stream();
    const drift::TrackPlan plan(drift::fine_axes(recording.info, settings), settings, {});
    const drift::TileMap map(plan, stream);
    JobFindings findings = search_plan.no_findings();
    struct Shares {
        std::size_t cores;
        std::uint64_t extra_window_bytes;
    };
    const auto shares_of = [&](std::uint64_t bytes) {
        const ExecutionOptions execution{.threads = 2, .memory_bytes = bytes};
        drift::Sweeper sweeper(stream, plan, map, {{}, execution, {}, {}, findings});
        const Driver driver({recording, stream.tiling}, {&sweeper}, {}, execution);
        return Shares{driver.allocation().cores, plan.bytes(sweeper.capacity() - plan.least_window())};
    };

    std::uint64_t bytes = 1000 * step_bytes;
    REQUIRE(shares_of(bytes).extra_window_bytes > 20 * step_bytes);
    REQUIRE(shares_of(bytes).cores == 2);
    while (shares_of(bytes - step_bytes).cores == 2)
        bytes -= step_bytes;
    CHECK(shares_of(bytes).extra_window_bytes <= 2 * step_bytes);
}

TEST_CASE("concluding keeps to the threads and the memory of the machine that does it, not the job's") {
    const MemoryRecording recording(std::vector(8, Voltages(2)), 1);
    const ExecutionOptions roomy{.device = {DeviceChoice::Kind::cpu}, .threads = 8};
    const SearchPlan plan(recording, {.execution = roomy});
    const JobFindings findings = plan.scan({}, roomy, {}, {});
    const ExecutionOptions tight =
        GENERATE(ExecutionOptions{.threads = 1}, ExecutionOptions{.threads = 8, .memory_bytes = 1'000'000});

    std::set<std::string> seen;
    std::atomic<std::size_t> before = 0;
    {
        const std::jthread watcher([&](const std::stop_token& stop) {
            add_threads(seen);
            before = seen.size();
            before.notify_one();
            while (!stop.stop_requested())
                add_threads(seen);
        });
        before.wait(0);
        CHECK(plan.conclude(findings, tight).valid_spectra.size() == 8);
    }
    CHECK(seen.size() <= before + 1);
}

TEST_CASE("tiles are ranked once, however many parts they are dealt to") {
    const MemoryRecording recording(Voltages(100, 8));
    const Axes axes(recording.info, 8, {});
    const Tiling tiling(axes, {.samples = 8, .fewest_samples = 8});
    std::size_t ranked = 0;
    const TileOrder latest_first(tiling, [&](const Tile& tile) {
        ++ranked;
        return TileOrder::Key(800 - tile.pieces.front().offset, 0);
    });
    for (std::size_t part = 0; part < 20; ++part) {
        std::vector<std::uint64_t> expected(5);
        std::iota(expected.begin(), expected.end(), 95 - 5 * part);
        CHECK(latest_first.tiles_of({part, 20}) == expected);
    }
    CHECK(ranked == 100);
}

} // namespace
} // namespace ozma::test
