// GUPPI RAW, whose blocks each have a header. The reader opens the first blocks together, to describe the stream, and
// then each block as a recording of its own. PKTIDX shows lost blocks.
#include "pipeline/core/number.hpp"
#include "pipeline/input/live/pipe_source.hpp"
#include "pipeline/input/readers.hpp"

#include <fmt/core.h>

namespace ozma {
namespace {

// Waits for two blocks, since only they show how PKTIDX counts. Leaves only whole blocks in the opening's file.
void gather_guppi_blocks(PipeOpening& opening) {
    const PipeBytes& pipe = opening.pipe;
    GuppiExtent last;
    for (std::size_t blocks = 0;;) {
        opening.copy_start();
        const std::optional<GuppiExtent> next = guppi_extent(opening.start.file(), last.end, last.padding);
        if (next && pipe.held().size() >= (pipe.has_ended() ? next->end : next->sure_at)) {
            last = *next;
            ++blocks;
        } else if (blocks >= 2 || pipe.has_ended()) {
            break;
        } else {
            opening.wait_for(next ? next->sure_at : pipe.held().size() + 1);
        }
    }
    if (last.end > 0)
        opening.start.resize(last.end);
}

class GuppiPipe final : public LiveSource {
public:
    GuppiPipe(PipeOpening& opening, const Recording& start)
        : settings_(opening.settings), step_(guppi_step(start)), piece_(opening.pipe.name()) {
        opening.describe(*this, start);
        record_samples = step_.samples;
        pipe_.emplace(std::move(opening.pipe));
    }

    void receive(Reception& reception) override {
        for (;; pipe_->read_more(reception.is_stopped())) {
            while (const std::optional<GuppiExtent> block = next_block())
                if (!deliver(*block, reception))
                    return;
            if (pipe_->has_ended())
                return;
        }
    }

private:
    // Empty until it has all come. It is then in piece_, alone.
    std::optional<GuppiExtent> next_block() {
        for (std::size_t bytes = 8192;;) {
            const std::span<const std::byte> held = pipe_->held();
            if (held.size() < awaited_bytes_ && !pipe_->has_ended())
                return std::nullopt;
            bytes = std::min(std::max(bytes, awaited_bytes_), held.size());
            piece_.assign(held.first(bytes));
            const std::optional<GuppiExtent> block = guppi_extent(piece_.file(), 0, padding_);
            const bool has_all = pipe_->has_ended() && bytes == held.size();
            if (block && block->first > 0) {
                pipe_->drop(block->first);
                padding_ = awaited_bytes_ = 0;
            } else if (block && bytes >= (has_all ? block->end : block->sure_at)) {
                piece_.resize(block->end);
                pipe_->drop(block->end);
                padding_ = block->padding;
                awaited_bytes_ = 0;
                return block;
            } else if (has_all) {
                return std::nullopt;
            } else {
                awaited_bytes_ = block ? block->sure_at : std::min(4 * bytes, held.size()) + (bytes == held.size());
                pipe_->check_can_hold(awaited_bytes_);
            }
        }
    }

    // On the time axis, lost blocks included.
    std::uint64_t number_of(const GuppiExtent& block) {
        constexpr double longest_loss_s = 7 * 86400;
        const std::optional<std::uint64_t> before = std::exchange(packet_, block.packet);
        if (!before)
            return 0;
        const std::uint64_t blocks = step_.packets == 0 ? 1 : (block.packet - *before) / step_.packets;
        if (step_.packets > 0 &&
            (block.packet <= *before || (block.packet - *before) % step_.packets != 0 ||
             to_double(blocks - 1) * to_double(step_.samples) > longest_loss_s * info.sample_rate_hz))
            throw InputError(info.name, fmt::format("PKTIDX goes from {} to {}, which does not continue the scan",
                                                    *before, block.packet));
        return number_ += blocks;
    }

    void check_like_first(const RecordingInfo& block) {
        const auto kind_of = [](const RecordingInfo& it) {
            return std::tie(it.sample_format, it.channel_groups, it.group_channels, it.polarizations, it.samples,
                            it.sample_rate_hz, it.center_frequency_hz);
        };
        if (!first_block_)
            first_block_ = block;
        if (kind_of(block) != kind_of(*first_block_))
            throw InputError(info.name, "a block differs in size or tuning from the first; watch each scan separately");
    }

    // Where blocks overlap, the earlier one's samples are used.
    bool deliver(const GuppiExtent& block, Reception& reception) {
        std::vector<File> files;
        files.push_back(piece_.file());
        const std::unique_ptr<Recording> reader = open_guppi(std::move(files), settings_);
        check_like_first(reader->info);
        const std::uint64_t before = number_;
        const std::uint64_t first = number_of(block) * step_.samples;
        reception.count(&StreamFaults::lost_packets, std::max<std::uint64_t>(number_ - before, 1) - 1);
        const std::uint64_t end = reception.ring.end();
        return reception.append_lost(first - std::min(first, end)) &&
               reception.append(*reader, {end - std::min(first, end), reader->info.samples});
    }

    InputSettings settings_;
    GuppiStep step_;
    MemoryFile piece_;
    std::optional<PipeBytes> pipe_;
    std::optional<RecordingInfo> first_block_;
    std::size_t awaited_bytes_ = 0; // before it is worth looking for the next block
    // Of the last block.
    std::size_t padding_ = 0;
    std::optional<std::uint64_t> packet_;
    std::uint64_t number_ = 0;
};

} // namespace

std::unique_ptr<LiveSource> open_guppi_pipe(PipeOpening& opening) {
    gather_guppi_blocks(opening);
    return std::make_unique<GuppiPipe>(opening, *opening.start.open(opening.settings));
}

} // namespace ozma
