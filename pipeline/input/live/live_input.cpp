#include "pipeline/input/live/live_input.hpp"

#include "pipeline/core/error.hpp"
#include "pipeline/input/live/sources.hpp"

#include <future>
#include <thread>

namespace ozma {
namespace {

constexpr std::string_view soapy_prefix = "soapy:";
constexpr std::string_view udp_prefix = "udp://";

class RingWindow final : public Recording {
public:
    RingWindow(const LiveSource& source, const Reception& reception, IndexRange samples)
        : source_(source), ring_(reception.ring), offset_(source.info.group_bytes(samples.first)) {
        info = source.info;
        info.samples = samples.size();
        info.start_time = reception.time_of(samples.first);
    }

    [[nodiscard]] std::vector<Gap> read(const ReadRequest& request) const override {
        return ring_.read(offset_, request);
    }

    [[nodiscard]] std::vector<std::string> warnings_from_reading() const override {
        return source_.warnings_from_reading();
    }

private:
    const LiveSource& source_;
    const LiveRing& ring_;
    std::uint64_t offset_;
};

std::unique_ptr<LiveSource> open_source(const SourceRequest& request, const RadioSettings& radio) {
    if (request.settings.files.size() != 1)
        throw InputError("name one source: -, a named pipe, soapy:ARGS or udp://ADDRESS:PORT").about("input");
    const std::string name = request.settings.files.front().string();
    if (name.starts_with(soapy_prefix))
        return open_soapy_source(request, radio);
    if (radio.gain_db || radio.ppm)
        throw InputError(name, "is no radio; leave out --gain and --ppm");
    return name.starts_with(udp_prefix) ? open_udp_source(request) : open_pipe_source(request);
}

} // namespace

bool is_live_address(const std::filesystem::path& name) {
    return name.native().starts_with(soapy_prefix) || name.native().starts_with(udp_prefix);
}

struct LiveInput::State {
    State(std::unique_ptr<LiveSource> its_source, const ReadClock& clock)
        : source(std::move(its_source)), reception(*source, clock), info(source->info) {
        info.samples = 0;
        info.start_time = reception.time_of(0);
        receiver = std::jthread([this] { receive(); });
    }

    void receive() try {
        source->receive(reception);
        reception.finish(std::nullopt);
    } catch (const std::exception& error) {
        reception.finish(error.what());
    }

    std::unique_ptr<LiveSource> source;
    Reception reception;
    RecordingInfo info;
    std::jthread receiver;
    std::future<void> allocation; // if memory runs out, the receiver meets that too, and reports it
};

std::unique_ptr<LiveInput> LiveInput::open(const InputSettings& settings, const RadioSettings& radio,
                                           const std::function<bool()>& is_stopped, const ReadClock& clock) {
    std::unique_ptr<LiveSource> source = open_source({settings, is_stopped, clock}, radio);
    if (!source)
        return nullptr;
    return std::unique_ptr<LiveInput>(new LiveInput(std::make_unique<State>(std::move(source), clock)));
}

LiveInput::LiveInput(std::unique_ptr<State> state) : state_(std::move(state)) {}

LiveInput::~LiveInput() {
    stop();
}

const RecordingInfo& LiveInput::info() const {
    return state_->info;
}

void LiveInput::start(std::uint64_t ring_samples) {
    LiveRing& ring = state_->reception.ring;
    ring.start(ring_samples);
    if (state_->source->pace == LiveSource::Pace::real_time)
        state_->allocation = std::async(std::launch::async, [&ring] { ring.allocate_ahead(); });
}

void LiveInput::stop() {
    state_->reception.stop();
}

LiveInput::Arrived LiveInput::wait_for(std::uint64_t end, std::chrono::milliseconds patience) {
    return state_->reception.ring.wait_for(end, patience);
}

bool LiveInput::is_replay() const {
    return state_->reception.is_replay();
}

void LiveInput::release(std::uint64_t sample) {
    state_->reception.ring.release(sample);
}

std::unique_ptr<Recording> LiveInput::window(IndexRange samples) const {
    if (samples.first * info().step_bits() % 8 != 0 || samples.end < samples.first)
        throw std::logic_error("a window of a stream must start on a byte, and before its end");
    return std::make_unique<RingWindow>(*state_->source, state_->reception, samples);
}

StreamFaults LiveInput::faults() const {
    return state_->reception.faults();
}

} // namespace ozma
