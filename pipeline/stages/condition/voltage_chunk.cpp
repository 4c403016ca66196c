// Voltages: bursts and lost samples are replaced by noise, and each stream gets the weights that make it white.
#include "pipeline/core/number.hpp"
#include "pipeline/core/threads.hpp"
#include "pipeline/input/unpacker.hpp"
#include "pipeline/stages/condition/bursts.hpp"
#include "pipeline/stages/condition/streams.hpp"
#include "pipeline/stream/dropouts.hpp"

namespace ozma::dispersed {
namespace {

// Unpacks a chunk's frames. The run's last chunk also gets earlier samples, so that its noise is measured over a full
// chunk's length. Samples outside the run are blank.
class Voltages {
public:
    Voltages(const RunInput& input, const Chunk& chunk, SliceBytes& bytes, Workspace& workspace)
        : input_(input), band_(input.plan.band), coherent_(*input.plan.coherent), bytes_(bytes) {
        const std::size_t lead = std::min<std::uint64_t>(coherent_.lead, chunk.first_sample);
        const auto span_of = [&](std::size_t frames) { return (frames - 1) * coherent_.step + coherent_.size; };
        const IndexRange window = input.samples_for(chunk.first_sample / input.plan.chunk_samples);
        before_ = coherent_.lead - lead;
        first_frame_ = chunk.first_sample - lead - window.first;
        const std::size_t runs =
            fft::divide_up(std::max(first_frame_ + span_of(chunk.frames), before_ + window.size()), blank_samples);
        streams_.read_samples = window.size();
        streams_.own_first = first_frame_ + coherent_.lead;

        const RecordingInfo& info = input.axes.recording();
        const std::size_t run_bits = blank_samples * band_.values_per_sample() * info.step_bits();
        std::vector lost(bytes_.lanes.size(), std::vector<bool>(window.size() / blank_samples));
        for (const Gap& gap : bytes_.gaps)
            mark_frames(lost[gap.buffer], run_bits, gap.begin, gap.end);
        for (std::size_t lane = 0; lane < lost.size(); ++lane)
            mark_dropouts(lost[lane], run_bits, bytes_.lanes[lane], info);
        for (const Channel& channel : band_.channels) {
            const std::vector<bool>& own = lost[input.lane_of(channel)];
            std::copy(own.begin(), own.end(),
                      streams_.blanks.emplace_back(runs, true).begin() +
                          static_cast<std::ptrdiff_t>(before_ / blank_samples));
        }

        const Unpacker unpacker(band_.format);
        workspace.resize(band_.streams());
        streams_.parts = workspace;
        run_all(streams_.parts.size(), input.threads, [&](std::size_t stream) {
            const Channel& channel = band_.channels[stream / band_.polarizations];
            streams_.parts[stream].resize(2 * runs * blank_samples);
            unpacker.unpack(bytes_.lanes[input.lane_of(channel)],
                            channel.subband % info.group_channels * band_.polarizations + stream % band_.polarizations,
                            info.group_streams(),
                            std::span(streams_.parts[stream]).subspan(2 * before_, 2 * window.size()));
        });
    }

    // Blanks the bursts, and returns the fraction of the chunk's own samples that they take.
    double drop_bursts(Chunk& chunk) {
        const std::size_t channels = band_.channels.size();
        // Columns stay short, since a sweep shows only if it takes several.
        const std::size_t column_runs =
            channels == 1 ? 1 : std::clamp<std::size_t>(input_.plan.octaves.front().bin / blank_samples, 1, 16);
        const std::size_t own_first = streams_.own_first / blank_samples;
        const std::size_t own_runs = fft::divide_up(chunk.samples, blank_samples);
        std::size_t masked = 0;
        for (const Burst& burst : find_bursts(spectrogram_of(streams_, input_, column_runs), input_.plan)) {
            const std::size_t column_samples = column_runs * blank_samples;
            chunk.note_mask({burst.columns.first * column_samples, burst.columns.end * column_samples},
                            streams_.own_first, band_.frequencies_of(burst.channels));
            for (std::size_t c = burst.channels.first; c < burst.channels.end; ++c)
                for (std::size_t run = burst.columns.first * column_runs; run < burst.columns.end * column_runs;
                     ++run) {
                    masked += !streams_.blanks[c][run] && run - own_first < own_runs ? 1U : 0U;
                    streams_.blanks[c][run] = true;
                }
        }
        return to_double(masked) / to_double(channels * own_runs);
    }

    [[nodiscard]] const Streams& streams() const { return streams_; }

    void write_frames(Chunk& chunk) const {
        const RecordingInfo& info = input_.axes.recording();
        std::vector<std::pair<std::span<const std::byte>, std::size_t>> copies; // and where each goes
        std::size_t used = 0;
        for (std::size_t index = 0; index < streams_.parts.size() * chunk.frames; ++index) {
            const std::size_t stream = index / chunk.frames;
            const std::size_t c = stream / band_.polarizations;
            const std::size_t first = first_frame_ + index % chunk.frames * coherent_.step;
            const auto blank = streams_.blanks[c].begin() + static_cast<std::ptrdiff_t>(first / blank_samples);
            const bool packed =
                info.group_streams() == 1 &&
                std::count(blank, blank + static_cast<std::ptrdiff_t>(coherent_.size / blank_samples), true) == 0;
            if (chunk.voltages.empty() || chunk.voltages.back().packed != packed)
                chunk.voltages.push_back({packed, index, 0, used});
            const std::span<const std::byte> bytes =
                packed ? std::span(bytes_.lanes[input_.lane_of(band_.channels[c])])
                             .subspan(info.group_bytes((first - before_) * band_.values_per_sample()),
                                      info.group_bytes(coherent_.size * band_.values_per_sample()))
                       : std::as_bytes(std::span(streams_.parts[stream]).subspan(2 * first, 2 * coherent_.size));
            copies.emplace_back(bytes, used);
            used += bytes.size();
            ++chunk.voltages.back().count;
        }
        chunk.bytes.resize(used);
        run_all(copies.size(), input_.threads,
                [&](std::size_t i) { std::ranges::copy(copies[i].first, &chunk.bytes[copies[i].second]); });
    }

private:
    const RunInput& input_;
    const Band& band_;
    const Coherent& coherent_;
    const SliceBytes& bytes_;
    std::size_t before_ = 0;      // blank samples before those that were read
    std::size_t first_frame_ = 0; // where the first frame starts in the streams
    Streams streams_;
};

} // namespace

void condition_voltages(const RunInput& input, std::uint64_t index, SliceBytes& bytes, Workspace& workspace,
                        Chunk& chunk) {
    const DmPlan& plan = input.plan;
    chunk = {.first_sample = index * plan.chunk_samples, .bytes = std::move(chunk.bytes)};
    chunk.samples = std::min<std::uint64_t>(plan.chunk_samples, plan.band.samples - chunk.first_sample);
    chunk.frames = fft::divide_up(chunk.samples, plan.coherent->step);
    Voltages voltages(input, chunk, bytes, workspace);
    const double bursts = plan.masks ? voltages.drop_bursts(chunk) : 0;
    chunk.masked_fraction = 1 - (1 - bursts) * (1 - whiten(voltages.streams(), input, chunk));
    voltages.write_frames(chunk);
}

} // namespace ozma::dispersed
