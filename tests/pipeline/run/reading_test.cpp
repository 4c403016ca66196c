// How often a job reads its recording.
#include "config/job_file.hpp"
#include "pipeline/output/csv.hpp"
#include "pipeline/run/search.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/jobs.hpp"
#include "tests/support/pulses.hpp"
#include "tests/support/tracks.hpp"
#include "tests/support/writers.hpp"

#include <atomic>

namespace ozma::test {
namespace {

class CountedRecording final : public Recording {
public:
    explicit CountedRecording(const Recording& inner) : inner_(inner) { info = inner.info; }

    [[nodiscard]] std::vector<Gap> read(const ReadRequest& request) const override {
        bytes_ += request.buffers.size() * request.buffers.front().size();
        return inner_.read(request);
    }

    /// What has been read since the last call, over what the recording holds.
    double take_passes() {
        return to_double(bytes_.exchange(0)) / to_double(info.channel_groups * info.group_bytes(info.samples));
    }

private:
    const Recording& inner_;
    mutable std::atomic<std::uint64_t> bytes_ = 0;
};

SearchSettings three_searches(const DriftSettings& drift, const PulseSettings& pulse) {
    const ExecutionOptions execution = GENERATE(ExecutionOptions{.device = {DeviceChoice::Kind::cpu}, .threads = 3},
                                                ExecutionOptions{.device = {DeviceChoice::Kind::opencl}, .threads = 1});
    return {.searches = {"peaks", "drift", "pulse"}, .own = ByType::of(drift, pulse), .execution = execution};
}

std::set<Kind> kinds_in(const SearchResult& result) {
    std::set<Kind> kinds;
    for (const Candidate& candidate : result.candidates)
        kinds.insert(candidate.kind);
    return kinds;
}

TEST_CASE("three searches read voltages once, and the pictures of brief signals only what they show", "[slow]") {
    Voltages voltages = with_pulses(Voltages(256), {{30, 5'000'000, 4, 400}});
    MemoryRecording memory(voltages.tone(-5000, 100, 30, 31), Format::cs8);
    Tuning{}.describe(memory.info);
    CountedRecording recording(memory);
    const SearchSettings settings =
        three_searches({.max_hz_per_s = 100, .resolution_hz = 76}, {.dm_min = 29, .dm_max = 31});
    SearchResult result = search(recording, settings);
    CHECK(recording.take_passes() <= 1.1);
    std::erase_if(result.candidates, [](const Candidate& c) { return c.kind == Kind::drift; }); // tracks span it all
    REQUIRE(kinds_in(result) == std::set{Kind::spike, Kind::pulse});
    CHECK(pictures_of(result, recording, settings, {}).size() == 2);
    CHECK(recording.take_passes() < 0.5);
}

TEST_CASE("three searches read many channels of voltages once", "[slow]") {
    std::string blocks;
    for (unsigned block = 0; block < 8; ++block)
        blocks += guppi_block(random_bytes(std::size_t{4} * 4 * 131072, block),
                              {{"OBSNCHAN", "4"}, {"OBSFREQ", "1420"}, {"OBSBW", "4"}, {"TBIN", "1e-6"}});
    const auto file = Scratch().open("a.raw", blocks);
    CountedRecording recording(*file);
    static_cast<void>(search(recording, three_searches({.max_hz_per_s = 100, .resolution_hz = 200}, {.dm_max = 1})));
    CHECK(recording.take_passes() <= 1.1);
}

TEST_CASE("three searches read stored spectra once, beside the sample that shows their noise", "[slow]") {
    const auto file = Scratch().open("a.fil", Dynamic(400'000, 64).pulse({100, 300'000, 4, 30}).fil());
    CountedRecording recording(*file);
    const SearchResult result = search(recording, three_searches({.max_hz_per_s = 1e4}, {.dm_max = 200}));
    CHECK(recording.take_passes() <= 1.1);
    CHECK(kinds_in(result).contains(Kind::pulse));
}

TEST_CASE("searches find together what each finds alone") {
    const Scratch folder;
    const JobSettings job = read_job(test_job("everything").write(folder));
    const auto recording = open_recording(job.input);
    std::vector<Candidate> apart;
    for (const std::string& name : job.search.searches) {
        SearchSettings alone = job.search;
        alone.searches = {name};
        alone.false_alarms /= 3;
        std::ranges::copy(search(*recording, alone).candidates, std::back_inserter(apart));
    }
    std::ranges::stable_sort(apart, std::greater(), &Candidate::sigma);
    CHECK(candidates_csv(search(*recording, job.search).candidates) == candidates_csv(apart));
}

} // namespace
} // namespace ozma::test
