// Dedispersing several stretches at a time must change nothing that is found.
#include "pipeline/core/number.hpp"
#include "pipeline/stages/dedisperse/checks.hpp"
#include "pipeline/stages/dedisperse/downsampling_chain.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/device.hpp"
#include "tests/support/stored_state.hpp"
#include "tests/support/troubled.hpp"

#include <set>

namespace ozma::test {
namespace {

using dispersed::DmPlan;

// Stretches of a few hundred bins, and chunks that are no multiple of them.
DmPlan plan_of_short_stretches(Draws& draw) {
    dispersed::Band band;
    band.stored = true;
    band.sample_s = 1e-3;
    band.samples = 9000 + draw.below(2000);
    for (std::size_t c = 0, channels = 3 + draw.below(70); c < channels; ++c)
        band.channels.push_back({0, c, 1500e6 - 300e6 * to_double(c) / to_double(channels), -1e3});
    band.arrange();
    DmPlan plan(band, {.dm_min = -draw.between(0, 10), .dm_max = 40, .max_width_s = 0.02, .min_period_s = 0.1}, 1);
    plan.chunk_samples = 700 + draw.below(600);
    for (dispersed::Octave& octave : plan.octaves)
        octave.length = 2 * (150 + draw.below(100));
    return plan;
}

// Noise, with a pulse in each chunk. Some channels are left out of some chunks.
std::vector<dispersed::Chunk> chunks_with_pulses(const DmPlan& plan, Draws& draw) {
    std::vector<dispersed::Chunk> chunks;
    for (std::size_t first = 0; first < plan.band.samples; first += plan.chunk_samples) {
        dispersed::Chunk& chunk = chunks.emplace_back(
            dispersed::Chunk{first, std::min<std::size_t>(plan.chunk_samples, plan.band.samples - first)});
        const double dm = draw.between(5, 40);
        const double time = draw.between(0, to_double(chunk.samples));
        const double width = draw.by_ratio(1, 16);
        for (const dispersed::Channel& channel : plan.band.channels) {
            const float gamma_shape = chunk.levels.empty() || draw.below(8) > 0 ? 100 : 0;
            chunk.levels.push_back({gamma_shape, 0, 1});
            for (std::size_t i = 0; i < plan.chunk_samples; ++i) {
                const bool is_lit = std::abs(to_double(i) - time - dm * channel.delay) < width / 2;
                const double signal = is_lit ? 15 / std::sqrt(width * to_double(plan.band.channels.size())) : 0;
                chunk.power.push_back(std::sqrt(gamma_shape) * static_cast<float>(draw.normal() + signal));
            }
        }
    }
    return chunks;
}

struct ChainFindings {
    std::multiset<std::array<double, 5>> events{};
    std::map<std::pair<std::size_t, std::size_t>, std::vector<float>> series{}; // by trial and first bin
};

// The chain is stored before chunk `stop`, and another goes on from there.
ChainFindings chain_findings(const DmPlan& plan, std::span<const dispersed::Chunk> chunks, fft::Device* device,
                             std::size_t stop) {
    ChainFindings found;
    const dispersed::DownsamplingChain::Sinks sinks{
        .events =
            [&](std::span<const dispersed::Event> events) {
                for (const dispersed::Event& event : events)
                    found.events.insert(
                        {event.time, event.dm, event.width, event.energy, event.fit ? event.fit->energy : 0});
            },
        .series =
            [&](const dispersed::SeriesPiece& piece) {
                for (std::size_t i = 0; i < piece.trials.size(); ++i) {
                    const std::span own = piece.values.subspan(i * piece.pitch, piece.bins.size());
                    found.series[{piece.trials.first + i, piece.bins.first}].assign(own.begin(), own.end());
                }
            },
        .leaders =
            [](std::span<const dispersed::Event> events) {
                return std::vector<dispersed::Leader>(events.empty() ? 0 : 1);
            }};
    const dispersed::DedispersionTables tables(plan);
    std::optional<StoredState> stored;
    for (const IndexRange part : {IndexRange{0, stop}, IndexRange{stop, chunks.size()}}) {
        const std::unique_ptr<dispersed::Dedisperser> stage =
            device != nullptr
                ? with_checks(make_device_dedisperser(*device, plan, tables, 1), plan, tables, Checks::all, 1)
                : make_host_dedisperser(plan, tables, 2);
        dispersed::DownsamplingChain chain(plan, tables, {plan, tables}, *stage, 1, sinks);
        if (stored)
            chain.store(*stored->open());
        for (const dispersed::Chunk& chunk : chunks.subspan(part.first, part.size()))
            chain.add(chunk);
        if (stored) {
            chain.finish();
            break;
        }
        chain.settle();
        stored.emplace([&](State& state) { chain.store(state); });
    }
    return found;
}

TEST_CASE("stretches that are dedispersed together give the events and series that each gives alone") {
    const unsigned seed = GENERATE(range(0U, 4U));
    Draws draw(seed);
    DmPlan plan = plan_of_short_stretches(draw);
    const std::vector<dispersed::Chunk> chunks = chunks_with_pulses(plan, draw);
    const ChainFindings alone = chain_findings(plan, chunks, nullptr, 1);
    REQUIRE(alone.events.size() > chunks.size());
    REQUIRE(alone.series.size() > plan.fold_trials());

    for (dispersed::Octave& octave : plan.octaves)
        octave.stretches = 2 + draw.below(4);
    const std::shared_ptr<fft::Device> device = seed % 2 == 0 ? test_device() : nullptr;
    const ChainFindings together = chain_findings(plan, chunks, device.get(), 1 + draw.below(chunks.size() - 1));
    CHECK((together.events == alone.events));
    CHECK((together.series == alone.series));
}

} // namespace
} // namespace ozma::test
