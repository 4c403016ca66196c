#include "fft/planner.hpp"
#include "tests/support/catch.hpp"

#include <set>

namespace ozma::test {
namespace {

constexpr fft::Limits large_gpu{229376, 1024, true, true};

bool fits(const fft::Layout& layout, const fft::Workload& work, fft::Limits limits) {
    bool fit = (layout.join != fft::Join::ordered || limits.ordered_groups) && (!layout.ptx || limits.ptx) &&
               !(layout.rereads() && (work.in_place || work.dear_samples));
    std::size_t done = 1;
    for (const fft::PassLayout& pass : layout.passes) {
        fit = fit && pass.span == done && pass.local_bytes() <= limits.local_bytes &&
              pass.group_items() <= limits.group_items && pass.points <= pass.block &&
              pass.block <= pass.points * pass.points * pass.points; // three rounds
        done *= pass.block * pass.split;
    }
    return fit && done == work.points();
}

void check_layouts(const fft::Workload& work, fft::Limits limits) {
    CAPTURE(work.size, work.rows, limits.local_bytes, limits.group_items);
    const std::vector<fft::Layout> candidates = candidate_layouts(work, limits);
    const std::vector<fft::Layout> fallbacks = fallback_layouts(work, limits, {limits.local_bytes, limits.group_items});
    std::set<std::string> names;
    for (const fft::Layout& layout : candidates)
        names.insert(describe_fully(layout));
    CHECK(names.size() == candidates.size());
    for (const auto& layouts : {candidates, fallbacks})
        for (const fft::Layout& layout : layouts)
            if (!fits(layout, work, limits))
                FAIL(describe_fully(layout));
    for (const fft::PassLayout& pass : fallbacks.back().passes)
        CHECK(pass.group_items() == 1);
}

TEST_CASE("every shape has layouts within any device's limits, down to one work-item") {
    for (std::size_t size = fft::min_size; size <= fft::max_size; size *= 2)
        for (const std::size_t local_bytes : {0U, 16384U, 32768U, 49152U, 65536U, 229376U})
            for (const std::size_t group_items : {1U, 2U, 32U, 96U, 256U, 1024U}) {
                const bool large = local_bytes > 49152;
                const fft::Limits limits{local_bytes, group_items, large, large};
                check_layouts({size, 1, fft::Sink::power, true}, limits);
                for (std::size_t rows = 1; size * rows <= fft::max_size; rows *= 2)
                    check_layouts({.size = size, .rows = rows, .few = rows % 3 == 2}, limits);
                check_layouts({.size = size, .few = true}, limits);
                check_layouts({.size = size, .in_place = true}, limits);
                check_layouts({.size = size, .dear_samples = true}, limits);
            }
}

TEST_CASE("real samples have layouts in which mirrored bins meet, down to two work-items") {
    const fft::Sink sink = GENERATE(fft::Sink::store, fft::Sink::power);
    for (std::size_t size = fft::min_size; size < fft::max_size; size *= 2)
        for (const fft::Limits limits : {large_gpu, {65536, 256}, {32768, 64}, {16, 1024}, {16, 2}}) {
            const fft::Workload work{.size = size, .sink = sink, .real = true};
            for (const auto& layouts : {candidate_layouts(work, limits), fallback_layouts(work, limits, limits)})
                for (const fft::Layout& layout : layouts) {
                    const fft::PassLayout& last = layout.passes.back();
                    if (!fits(layout, work, limits) || !last.mirrored || last.split > 2 ||
                        (last.span > 2 && last.group_blocks < 2))
                        FAIL(describe_fully(layout));
                }
            CHECK(fallback_layouts(work, limits, limits).back().passes.back().group_items() <= 2);
        }
}

TEST_CASE("32K takes one trip through memory") {
    CHECK(fft::choose_layout({32768}, large_gpu).passes.size() == 1);
    CHECK(fft::choose_layout({32768, 1, fft::Sink::power}, {32768, 256}).passes.size() == 1);
}

TEST_CASE("without any quirk, sizes to 32K take one pass, and those to 2^20 go in slabs") {
    const fft::Limits limits = GENERATE(fft::Limits{32768, 256}, fft::Limits{49152, 1024}, fft::Limits{65536, 256});
    for (std::size_t size = fft::min_size; size <= 1U << 20; size *= 2) {
        const fft::Layout layout = fft::choose_layout({size}, limits);
        CAPTURE(limits.local_bytes, describe_fully(layout));
        CHECK((size <= 32768 ? layout.passes.size() == 1 : layout.join == fft::Join::slabs));
    }
}

TEST_CASE("with a memory nearly as fast as the cache, only short columns go in slabs") {
    CHECK(describe(fft::choose_layout({.size = 65536, .fast_memory = true}, {49152, 256})) == "256 and 256 in slabs");
    CHECK(describe(fft::choose_layout({.size = 262144, .fast_memory = true}, {49152, 256})) == "512, then 512");
}

TEST_CASE("64 KB of local memory hold two waves of 64 for each of four SIMDs") {
    const fft::Sink sink = GENERATE(fft::Sink::store, fft::Sink::detect);
    const bool real = sink == fft::Sink::store && GENERATE(false, true);
    for (std::size_t size = fft::min_size; size <= fft::max_size; size *= 2)
        for (const fft::PassLayout& pass :
             fft::choose_layout({.size = size, .sink = sink, .real = real}, {65536, 256}).passes) {
            CAPTURE(size, pass.block);
            CHECK(65536 / std::max<std::size_t>(pass.local_bytes(), 1) * pass.group_items() >= 2 * 64 * 4);
        }
}

TEST_CASE("sizes to 2^20, 1024 x 1024 and small batches take one launch where groups start in order") {
    for (std::size_t size = fft::min_size; size <= 1U << 20; size *= 2)
        for (const bool few : {false, true}) {
            const fft::Layout layout = fft::choose_layout({.size = size, .few = few}, large_gpu);
            CHECK((layout.passes.size() == 1 || layout.join == fft::Join::ordered));
        }
    CHECK(fft::choose_layout({1024, 1024}, large_gpu).join == fft::Join::ordered);
    CHECK(describe(fft::choose_layout({.size = 32768, .few = true}, large_gpu)) == "256 and 128 joined");
}

} // namespace
} // namespace ozma::test
