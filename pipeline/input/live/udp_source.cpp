// VDIF over UDP: one frame in each datagram, with or without VTP's sequence number before it. The frames' own stamps
// say all that the number could, so it is passed over, and it does not matter how many of its bits the sender fills.
#include "pipeline/core/number.hpp"
#include "pipeline/input/live/frame_assembler.hpp"
#include "pipeline/input/live/memory_file.hpp"
#include "pipeline/input/live/sources.hpp"
#include "pipeline/input/live/udp_socket.hpp"

#include <fmt/core.h>

#include <thread>

namespace ozma {
namespace {

constexpr std::size_t sequence_number_bytes = 8;

// Empty unless the datagram is as long as a header at either place says.
std::span<const std::byte> frame_in(std::span<const std::byte> datagram) {
    for (const std::size_t offset : {std::size_t{0}, sequence_number_bytes}) {
        const std::span<const std::byte> frame = datagram.subspan(std::min(offset, datagram.size()));
        if (const VdifHeader header(frame);
            header.frame_bytes() == frame.size() && frame.size() > header.header_bytes())
            return frame;
    }
    return {};
}

// The frames that come before the stream is known. A fast stream's earliest ones are dropped, and it starts later.
class FirstFrames {
public:
    explicit FirstFrames(const std::string& name) : file_(name) {}

    void add(std::span<const std::byte> datagram) {
        constexpr std::size_t most_bytes = std::size_t{32} << 20;
        const std::span<const std::byte> frame = frame_in(datagram);
        if (frame.empty()) {
            ++others;
            return;
        }
        frames.emplace_back(frame.begin(), frame.end());
        for (bytes_ += frame.size(); bytes_ > most_bytes; frames.pop_front())
            bytes_ -= frames.front().size();
    }

    // Null until they show every thread and the rate.
    std::unique_ptr<Recording> open(const InputSettings& settings, double age_s) {
        std::vector<std::size_t> chosen = usual_frames();
        if (chosen.empty() || !show_enough(chosen, settings, age_s))
            return nullptr;
        try {
            std::unique_ptr<Recording> recording = open_as_file(chosen, settings);
            return drop_broken_start(frames_of(*recording)) ? open_as_file(usual_frames(), settings)
                                                            : std::move(recording);
        } catch (const UnknownRateError&) {
            return nullptr;
        }
    }

    void free_file() { file_.resize(0); }

    std::deque<std::vector<std::byte>> frames;
    std::uint64_t others = 0; // datagrams

private:
    // The valid frames of the most common station and layout, less those whose times are far from their thread's.
    [[nodiscard]] std::vector<std::size_t> usual_frames() const {
        constexpr std::int64_t furthest_s = 8;
        std::map<std::array<std::size_t, 3>, std::vector<std::size_t>> kinds;
        for (std::size_t i = 0; i < frames.size(); ++i)
            if (const VdifHeader header(frames[i]); !header.invalid())
                kinds[{header.station(), header.frame_bytes(), header.time_step_bits()}].push_back(i);
        std::vector<std::size_t> usual;
        for (auto& [kind, indices] : kinds)
            if (indices.size() > usual.size())
                usual = std::move(indices);

        std::map<std::uint32_t, std::vector<std::int64_t>> seconds; // by thread
        for (const std::size_t i : usual)
            seconds[VdifHeader(frames[i]).thread()].push_back(VdifHeader(frames[i]).second());
        for (auto& [thread, list] : seconds)
            std::ranges::nth_element(list, list.begin() + std::ssize(list) / 2);
        std::erase_if(usual, [&](std::size_t i) {
            const VdifHeader header(frames[i]);
            const std::vector<std::int64_t>& list = seconds[header.thread()];
            return std::abs(header.second() - list[list.size() / 2]) > furthest_s;
        });
        return usual;
    }

    // The rate shows where a second ends. A few stray frames of the next second are not that.
    [[nodiscard]] bool show_enough(std::span<const std::size_t> chosen, const InputSettings& settings,
                                   double age_s) const {
        constexpr double patience_s = 0.5; // for a slow stream
        constexpr std::size_t disorder_sets = VlbiFrames::disorder_sets;
        std::map<std::uint32_t, std::size_t> by_thread;
        std::map<std::uint32_t, std::size_t> by_second;
        for (const std::size_t i : chosen) {
            ++by_thread[VdifHeader(frames[i]).thread()];
            ++by_second[VdifHeader(frames[i]).second()];
        }
        const std::size_t threads = by_thread.size();
        if (chosen.size() <= (age_s > patience_s ? 2 : 2 * disorder_sets) * threads)
            return false;
        if (settings.sample_rate_hz || VdifHeader(frames[chosen.front()]).sample_rate_hz())
            return true;
        return std::any_of(by_second.begin(), by_second.end(), [&](const auto& second) {
            const auto next = by_second.find(second.first + 1);
            return next != by_second.end() &&
                   (age_s > 6 * patience_s ||
                    (second.second > 2 * threads && next->second >= std::min(second.second, disorder_sets * threads)));
        });
    }

    std::unique_ptr<Recording> open_as_file(std::span<const std::size_t> chosen, InputSettings settings) {
        file_.resize(0);
        for (std::size_t i = 0; i < chosen.size(); ++i)
            file_.write_at(i * frames[chosen[i]].size(), frames[chosen[i]]);
        settings.format = Format::vdif;
        return file_.open(settings);
    }

    // Listening may have begun between two threads' frames for one time, which is no loss. Returns whether it did.
    bool drop_broken_start(const VlbiFrames& opened) {
        const auto is_first = [&](const std::vector<std::byte>& frame) {
            const std::optional<VlbiFrames::Place> place = opened.place(frame);
            return place && place->set == 0;
        };
        const auto count = static_cast<std::size_t>(std::count_if(frames.begin(), frames.end(), is_first));
        if (count >= opened.threads() || opened.sets() < 2)
            return false;
        bytes_ -= std::erase_if(frames, is_first) * opened.layout().frame_bytes();
        return true;
    }

    MemoryFile file_;
    std::size_t bytes_ = 0;
};

class UdpSource final : public LiveSource {
public:
    explicit UdpSource(const std::string& name) : socket_(name), first_(name) {}

    // Returns false if it is stopped first.
    bool wait_for_stream(const SourceRequest& request) {
        constexpr double patience_s = 5;
        constexpr std::uint64_t enough_others = 100;
        constexpr std::size_t frames_between_looks = 512; // or a look would take longer than they do to come
        std::optional<double> since_s;
        bool has_frames = false;
        for (std::size_t unseen = 0; !start_;) {
            if (request.is_stopped())
                return false;
            const auto datagrams = socket_.receive(true);
            const Instant now = request.clock();
            for (const std::span<const std::byte> datagram : datagrams)
                first_.add(datagram);
            if (!datagrams.empty() && !since_s)
                since_s = now.steady_s;
            if (first_.frames.empty()) {
                if (first_.others >= enough_others && now.steady_s - *since_s > patience_s)
                    throw InputError(socket_.name(), "its datagrams are not VDIF frames, with or without VTP's number");
                continue;
            }
            if (!std::exchange(has_frames, true))
                first_arrival = now;
            seen_at = datagrams.empty() ? seen_at : now;
            unseen += datagrams.size();
            if (datagrams.empty() || unseen >= std::min(frames_between_looks, first_.frames.size() / 8)) {
                unseen = 0;
                start_ = first_.open(request.settings, now.steady_s - first_arrival.steady_s);
            }
        }
        describe();
        return true;
    }

    void receive(Reception& reception) override {
        const VlbiFrames& frames = frames_of(*start_);
        const std::size_t frame_bytes = frames.layout().frame_bytes();
        FrameAssembler assembler(frames, FrameAssembler::Path::network, reception);
        const auto add_all = [&](const auto& datagrams) {
            for (const std::span<const std::byte> datagram : datagrams)
                if (datagram.size() == frame_bytes || datagram.size() == frame_bytes + sequence_number_bytes)
                    assembler.add(datagram.last(frame_bytes));
                else
                    reception.count(&StreamFaults::foreign_packets);
            assembler.publish();
        };
        reception.count(&StreamFaults::foreign_packets, first_.others);
        add_all(std::exchange(first_.frames, {}));
        first_.free_file();
        socket_.expect(frame_bytes + sequence_number_bytes);

        // A nap lets datagrams gather, so that each call takes many.
        const std::chrono::duration<double> nap(std::min(1e-3, buffer_s() / 16));
        while (!reception.is_stopped()) {
            add_all(socket_.receive(true));
            if (!socket_.was_full() && nap > std::chrono::microseconds(50))
                std::this_thread::sleep_for(nap);
        }
        const double deadline_s = read_system_clock().steady_s + 0.5; // for those that had come by then
        do
            add_all(socket_.receive(false));
        while (socket_.was_full() && read_system_clock().steady_s < deadline_s);
        assembler.finish();
    }

private:
    // How much of the stream the system's buffer holds.
    [[nodiscard]] double buffer_s() const {
        const VlbiFrames& frames = frames_of(*start_);
        return to_double(socket_.buffer_bytes()) /
               (frames.frames_per_second() * to_double(frames.threads() * frames.layout().frame_bytes()));
    }

    void describe() {
        constexpr double safe_buffer_s = 0.1;
        info = start_->info;
        info.inputs = {socket_.name()};
        forget_frame_warnings(info, frames_of(*start_));
        seen_samples = info.samples;
        if (buffer_s() < safe_buffer_s && socket_.buffer_bytes() < UdpSocket::wanted_buffer_bytes)
            info.warnings.push_back(fmt::format("{}: the system buffers only {:.2g} ms of this stream, so packets may "
                                                "be lost; as root, run: sysctl -w net.core.rmem_max={}",
                                                socket_.name(), 1e3 * buffer_s(), UdpSocket::wanted_buffer_bytes));
    }

    UdpSocket socket_;
    FirstFrames first_;
    std::unique_ptr<Recording> start_;
};

} // namespace

std::unique_ptr<LiveSource> open_udp_source(const SourceRequest& request) {
    const std::string name = request.settings.files.front().string();
    if (request.settings.format.value_or(Format::vdif) != Format::vdif)
        throw InputError(name, "takes only VDIF; leave out --format");
    auto source = std::make_unique<UdpSource>(name);
    return source->wait_for_stream(request) ? std::move(source) : nullptr;
}

} // namespace ozma
