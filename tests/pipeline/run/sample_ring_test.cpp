#include "pipeline/core/threads.hpp"
#include "pipeline/run/sample_ring.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/files.hpp"

#include <random>

namespace ozma::test {
namespace {

// Two channel groups of one byte a sample. Bytes 500 to 700 of every 1000 are lost.
class LossyRecording final : public Recording {
public:
    static constexpr std::size_t size = 40'000;

    explicit LossyRecording(bool seeks) : seeks_(seeks) { info.sample_format = {.bits = 8, .complex = false}; }

    static bool is_lost(std::uint64_t at) { return at % 1000 >= 500 && at % 1000 < 700; }
    static std::byte byte_at(std::size_t group, std::uint64_t at) {
        return static_cast<std::byte>(at * 7 + at / 251 + group);
    }

    [[nodiscard]] std::vector<Gap> read(const ReadRequest& request) const override {
        std::vector<Gap> gaps;
        for (std::size_t buffer = 0; buffer < request.buffers.size(); ++buffer)
            for (std::size_t i = 0; i < request.buffers[buffer].size(); ++i) {
                request.buffers[buffer][i] = byte_at(request.channel_groups[buffer], request.offset + i);
                if (is_lost(request.offset + i))
                    gaps.push_back({buffer, i, i + 1});
            }
        bytes_read += request.buffers.size() * request.buffers.front().size();
        went_back = went_back || end_.exchange(request.end()) > request.offset;
        return gaps;
    }
    [[nodiscard]] bool can_seek() const override { return seeks_; }

    mutable std::atomic<std::uint64_t> bytes_read = 0;
    mutable std::atomic<bool> went_back = false;

private:
    bool seeks_;
    mutable std::atomic<std::uint64_t> end_ = 0;
};

// Random overlapping reads on four threads. Returns how many bytes came out wrong, or were wrongly called lost or
// sound.
std::size_t faults_through_ring(const LossyRecording& recording, std::size_t capacity, unsigned seed) {
    std::mt19937 random(seed);
    std::vector<std::uint64_t> firsts;
    std::vector<std::size_t> sizes;
    for (std::uint64_t first = 0; first < LossyRecording::size; first += random() % 300) {
        firsts.push_back(first);
        sizes.push_back(std::min<std::size_t>(300 + random() % 700, LossyRecording::size - first));
    }
    SampleRing ring(recording, {0, 1}, capacity);
    ring.expect(firsts, LossyRecording::size);
    std::atomic<std::size_t> faults = 0;
    run_all(firsts.size(), 4, [&](std::size_t task) {
        std::array<std::vector<std::byte>, 2> bytes{std::vector<std::byte>(sizes[task]),
                                                    std::vector<std::byte>(sizes[task])};
        std::array<std::vector<bool>, 2> lost{std::vector<bool>(sizes[task]), std::vector<bool>(sizes[task])};
        for (const Gap& gap : SampleRing::Turn(ring, task).read({firsts[task], {0, 1}, {bytes[0], bytes[1]}}))
            for (std::size_t i = gap.begin; i < gap.end; ++i)
                lost.at(gap.buffer).at(i) = true;
        for (const std::size_t group : {0U, 1U})
            for (std::size_t i = 0; i < sizes[task]; ++i)
                if (bytes.at(group)[i] != LossyRecording::byte_at(group, firsts[task] + i) ||
                    lost.at(group)[i] != LossyRecording::is_lost(firsts[task] + i))
                    ++faults;
    });
    return faults;
}

TEST_CASE("overlapping reads through a ring get their bytes and gaps, and each byte is read once") {
    const LossyRecording recording(GENERATE(true, false));
    CHECK(faults_through_ring(recording, GENERATE(1000U, 5000U), GENERATE(1U, 2U, 3U)) == 0);
    CHECK(recording.bytes_read == 2 * LossyRecording::size);
    CHECK((recording.can_seek() || !recording.went_back));
}

TEST_CASE("a ring that is too small only costs a second reading") {
    const LossyRecording recording(true);
    CHECK(faults_through_ring(recording, GENERATE(8U, 400U), GENERATE(1U, 2U)) == 0);
    CHECK(recording.bytes_read > 2 * LossyRecording::size);
}

} // namespace
} // namespace ozma::test
