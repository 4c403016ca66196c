#include "pipeline/input/vlbi/vlbi_recording.hpp"

#include "pipeline/input/page_buffer.hpp"

namespace ozma {
namespace {

constexpr std::size_t chunk_bytes = std::size_t{256} << 10; // stays in a core's cache while it is dealt out

// Copies frames' payloads into the buffers of one request, and notes which never came.
class Delivery {
public:
    Delivery(const ReadRequest& request, std::size_t payload_bytes)
        : request_(request), payload_bytes_(payload_bytes), first_set_(request.offset / payload_bytes),
          sets_((request.end() - 1) / payload_bytes + 1 - first_set_), arrived_(request.channel_groups.size() * sets_),
          awaited_(arrived_.size()) {}

    [[nodiscard]] std::int64_t end_set() const { return static_cast<std::int64_t>(first_set_ + sets_); }
    [[nodiscard]] bool complete() const { return awaited_ == 0; }
    [[nodiscard]] std::int64_t first_awaited_set() const {
        const auto arrived =
            static_cast<std::size_t>(std::find(arrived_.begin(), arrived_.end(), false) - arrived_.begin());
        return static_cast<std::int64_t>(first_set_ + arrived / request_.channel_groups.size());
    }

    // Where an awaited payload goes in its buffer, cut to the request. Empty for a payload that is not awaited.
    [[nodiscard]] std::span<std::byte> room_for(VlbiFrames::Place place) const {
        const std::optional<std::size_t> slot = slot_of(place);
        if (!slot || arrived_[*slot])
            return {};
        const Gap part = part_of(*slot);
        return request_.buffers[part.buffer].subspan(part.begin, part.end - part.begin);
    }

    // The payload may already lie in room_for(place), and is then not copied.
    void add(VlbiFrames::Place place, std::span<const std::byte> payload) {
        const std::span<std::byte> room = room_for(place);
        if (room.empty() || is_filler(payload))
            return;
        const std::size_t slot = slot_of(place).value();
        arrived_[slot] = true;
        --awaited_;
        if (room.data() != payload.data())
            std::memcpy(room.data(), &payload[(request_.offset + part_of(slot).begin) % payload_bytes_], room.size());
    }

    [[nodiscard]] std::vector<Gap> gaps() const {
        std::vector<Gap> gaps;
        for (std::size_t slot = 0; slot < arrived_.size() && !complete(); ++slot)
            if (!arrived_[slot])
                gaps.push_back(part_of(slot));
        return gaps;
    }

private:
    [[nodiscard]] std::optional<std::size_t> slot_of(VlbiFrames::Place place) const {
        const auto channel_group = std::ranges::lower_bound(request_.channel_groups, place.channel_group);
        const std::size_t set = static_cast<std::size_t>(place.set) - first_set_;
        if (channel_group == request_.channel_groups.end() || *channel_group != place.channel_group || set >= sets_)
            return std::nullopt;
        return set * request_.channel_groups.size() +
               static_cast<std::size_t>(channel_group - request_.channel_groups.begin());
    }

    [[nodiscard]] Gap part_of(std::size_t slot) const {
        const std::uint64_t start = (first_set_ + slot / request_.channel_groups.size()) * payload_bytes_;
        return {slot % request_.channel_groups.size(), std::max(start, request_.offset) - request_.offset,
                std::min(start + payload_bytes_, request_.end()) - request_.offset};
    }

    const ReadRequest& request_;
    std::size_t payload_bytes_;
    std::size_t first_set_;
    std::size_t sets_;
    std::vector<bool> arrived_; // [set][buffer]
    std::size_t awaited_;
};

// The fast path. Most recorders keep to one order of threads, so each payload is read straight into its place, and the
// headers are checked afterwards. It stops at the first frame that is out of order.
void deliver_in_order(const VlbiFrames& frames, Delivery& delivery) {
    constexpr std::size_t batch_frames = 512;
    const std::size_t payload_bytes = frames.payload_bytes();
    const std::size_t header_bytes = frames.layout().header_bytes();
    const std::int64_t first_set = delivery.first_awaited_set();
    const std::uint64_t start = frames.seek(first_set);
    const std::uint64_t total = static_cast<std::uint64_t>(delivery.end_set() - first_set) * frames.threads();
    if (total > frames.count() - start)
        return;
    std::vector<std::size_t> order;
    for (std::size_t i = 0; i < frames.threads(); ++i) {
        const auto place = frames.place_at(start + i);
        if (!place || place->set != first_set || std::ranges::count(order, place->channel_group) > 0)
            return;
        order.push_back(place->channel_group);
    }
    const auto expected = [&](std::uint64_t i) {
        return VlbiFrames::Place{order[i % order.size()], first_set + static_cast<std::int64_t>(i / order.size())};
    };

    std::vector<std::byte> headers(batch_frames * header_bytes);
    std::vector<std::byte> unwanted(payload_bytes);
    for (std::uint64_t first = 0; first < total; first += batch_frames) {
        const std::size_t count = std::min<std::uint64_t>(batch_frames, total - first);
        std::vector<std::span<std::byte>> pieces;
        std::vector<std::vector<std::byte>> cut_payloads; // at the request's two ends
        for (std::size_t i = 0; i < count; ++i) {
            std::span<std::byte> room = delivery.room_for(expected(first + i));
            if (room.size() < payload_bytes)
                room = room.empty() ? unwanted : cut_payloads.emplace_back(payload_bytes);
            pieces.insert(pieces.end(), {std::span(headers).subspan(i * header_bytes, header_bytes), room});
        }
        if (!frames.try_scatter(start + first, pieces))
            return;
        for (std::size_t i = 0; i < count; ++i) {
            const auto place = frames.place(pieces[2 * i]);
            if (place && place != expected(first + i))
                return;
            if (place)
                delivery.add(*place, pieces[2 * i + 1]);
        }
    }
}

void deliver_in_any_order(const VlbiFrames& frames, Delivery& delivery) {
    const std::size_t frame_bytes = frames.layout().frame_bytes();
    const std::size_t chunk_frames = std::max<std::size_t>(1, chunk_bytes / frame_bytes);
    PageBuffer chunk(chunk_frames * frame_bytes);

    // One frame that is far too late may only have a bad stamp. Several in a row mean that reading has passed the
    // request.
    constexpr std::size_t enough_late_frames = 4;
    std::size_t late_frames = 0;
    for (std::uint64_t index = frames.seek(delivery.first_awaited_set() - VlbiFrames::disorder_sets);
         index < frames.count() && !delivery.complete() && late_frames < enough_late_frames; index += chunk_frames) {
        const std::size_t count = std::min<std::uint64_t>(chunk_frames, frames.count() - index);
        frames.read(index, chunk.bytes().first(count * frame_bytes));
        for (std::size_t i = 0; i < count; ++i) {
            const std::span<const std::byte> frame = chunk.bytes().subspan(i * frame_bytes, frame_bytes);
            if (const auto place = frames.place(frame)) {
                delivery.add(*place, frame.last(frames.payload_bytes()));
                late_frames = place->set >= delivery.end_set() + VlbiFrames::disorder_sets ? late_frames + 1 : 0;
            }
        }
    }
}

} // namespace

VlbiRecording::VlbiRecording(std::vector<File> files, Framing framing, const fft::SampleFormat& format,
                             std::optional<double> sample_rate_hz)
    : frames_(std::move(files), std::move(framing), sample_rate_hz) {
    info.sample_format = format;
    info.channel_groups = frames_.threads();
    info.group_channels = frames_.layout().channels();
    info.groups_share_pages = true;
    info.samples = static_cast<std::uint64_t>(frames_.sets()) * frames_.frame_samples();
    info.sample_rate_hz = frames_.sample_rate_hz();
    info.warnings = frames_.warnings();
}

std::vector<Gap> VlbiRecording::read(const ReadRequest& request) const {
    Delivery delivery(request, frames_.payload_bytes());
    deliver_in_order(frames_, delivery);
    if (!delivery.complete())
        deliver_in_any_order(frames_, delivery);
    return delivery.gaps();
}

} // namespace ozma
