// The first receiving channel of any radio that SoapySDR drives.
#include "pipeline/core/error.hpp"
#include "pipeline/input/live/sources.hpp"

#ifdef OZMA_HAS_SOAPYSDR

#include "pipeline/core/number.hpp"
#include "pipeline/input/formats.hpp"
#include "pipeline/input/headerless.hpp"
#include "pipeline/input/live/memory_file.hpp"
#include "pipeline/input/plain_recording.hpp"

#include <SoapySDR/Device.hpp>
#include <SoapySDR/Errors.hpp>
#include <SoapySDR/Formats.h>
#include <fmt/core.h>

namespace ozma {
namespace {

constexpr int receiving = SOAPY_SDR_RX;

// The most compact first.
constexpr std::array<Named<Format>, 4> radio_formats{{{SOAPY_SDR_CS8, Format::cs8},
                                                      {SOAPY_SDR_CU8, Format::cu8},
                                                      {SOAPY_SDR_CS16, Format::cs16},
                                                      {SOAPY_SDR_CF32, Format::cf32}}};

// The user's, else the radio's own, else one that loses none of its bits.
Named<Format> choose_radio_format(const SoapySDR::Device& device, std::optional<Format> asked) {
    double full_scale = 0;
    const std::string native = device.getNativeStreamFormat(receiving, 0, full_scale);
    std::vector<std::string> offered = device.getStreamFormats(receiving, 0);
    offered.push_back(native);
    const auto is_offered = [&](const Named<Format>& format) {
        return std::count(offered.begin(), offered.end(), format.name) > 0;
    };
    for (const Named<Format>& format : radio_formats)
        if (asked ? format.value == *asked && is_offered(format) : format.name == native)
            return format;
    if (asked)
        throw InputError("the radio does not give " + name_of(formats(), *asked) + "; leave out --format");
    return is_offered(radio_formats[2]) ? radio_formats[2] : radio_formats[3];
}

// Replaces the rate and the frequency with those that the radio took. Returns notices.
std::vector<std::string> set_up_radio(SoapySDR::Device& device, const RadioSettings& radio, InputSettings& settings) {
    std::vector<std::string> notices;
    double crystal = 1; // its true frequency over its nominal one, where the radio cannot correct that itself
    if (radio.ppm && device.hasFrequencyCorrection(receiving, 0))
        device.setFrequencyCorrection(receiving, 0, *radio.ppm);
    else if (radio.ppm)
        crystal += *radio.ppm * 1e-6;
    device.setSampleRate(receiving, 0, *settings.sample_rate_hz);
    device.setFrequency(receiving, 0, *settings.center_frequency_hz / crystal);
    const double rate_hz = device.getSampleRate(receiving, 0) * crystal;
    const double frequency_hz = device.getFrequency(receiving, 0) * crystal;
    if (!(rate_hz > 0) || !std::isfinite(frequency_hz))
        throw InputError("the radio does not say what rate and frequency it has taken");
    if (rate_hz != settings.sample_rate_hz || std::abs(frequency_hz - *settings.center_frequency_hz) > 1e-3)
        notices.push_back(fmt::format("the radio takes {:.10g} samples a second at {:.13g} Hz", rate_hz, frequency_hz));
    settings.sample_rate_hz = rate_hz;
    settings.center_frequency_hz = frequency_hz;

    const bool has_automatic_gain = device.hasGainMode(receiving, 0);
    if (radio.gain_db) {
        if (has_automatic_gain)
            device.setGainMode(receiving, 0, false);
        device.setGain(receiving, 0, *radio.gain_db);
        if (const double gain_db = device.getGain(receiving, 0); std::abs(gain_db - *radio.gain_db) > 0.05)
            notices.push_back(fmt::format("the radio's gain is {:.3g} dB", gain_db));
    } else if (has_automatic_gain && device.getGainMode(receiving, 0)) {
        notices.emplace_back("the radio sets its own gain, whose steps can look like signals; give --gain");
    }
    return notices;
}

class SoapySource final : public LiveSource {
public:
    SoapySource(const SourceRequest& request, const RadioSettings& radio, const std::string& arguments)
        : device_(SoapySDR::Device::make(arguments)) {
        InputSettings settings = request.settings;
        const std::vector<std::string> notices = set_up_radio(*device_, radio, settings);
        const Named<Format> format = choose_radio_format(*device_, settings.format);
        settings.format = format.value;
        sample_bytes_ = headerless_samples(format.value).value().bytes(1);
        MemoryFile blank("the radio");
        blank.resize(sample_bytes_);
        info = blank.open(settings)->info;
        info.name = settings.files.front();
        info.inputs = settings.files;
        info.notices = notices;

        stream_ = {device_->setupStream(receiving, std::string(format.name), {0}), {device_.get()}};
        if (const int error = stream_ ? device_->activateStream(stream_.get()) : SOAPY_SDR_STREAM_ERROR; error != 0)
            throw InputError(std::string("the radio does not start: ") + SoapySDR::errToStr(error));
        batch_samples_ = static_cast<std::size_t>(std::clamp(info.sample_rate_hz * batch_s, 1.0, 0x1p22));
        part_.resize(std::max(device_->getStreamMTU(stream_.get()), batch_samples_) * sample_bytes_);
        last_samples_s_ = request.clock().steady_s;
    }

    // Returns false if it is stopped first.
    bool wait_for_samples(const SourceRequest& request) {
        while (first_.samples == 0) {
            if (request.is_stopped())
                return false;
            first_ = read_part(request.clock);
        }
        first_arrival = seen_at = request.clock();
        seen_samples = first_.samples;
        return true;
    }

    void receive(Reception& reception) override {
        const ReadClock clock = [&] { return reception.now(); };
        try {
            for (Part part = first_; take(part, reception), !reception.is_stopped();)
                part = read_part(clock);
        } catch (const std::exception& error) {
            deliver(reception);
            throw InputError(info.name, error.what());
        }
        deliver(reception);
    }

private:
    static constexpr double batch_s = 0.02; // which are published together

    struct Part {
        std::size_t samples = 0;
        bool has_overflowed = false;
        std::optional<long long> time_ns{};
    };

    struct Unmake {
        void operator()(SoapySDR::Device* device) const { SoapySDR::Device::unmake(device); }
    };

    struct CloseStream {
        SoapySDR::Device* device;

        void operator()(SoapySDR::Stream* stream) const try {
            device->deactivateStream(stream);
            device->closeStream(stream);
        } catch (const std::exception&) { // as for a radio that is unplugged, which the stream's failure has told
        }
    };

    // Into part_. Some drivers only ever time out once their radio is unplugged.
    Part read_part(const ReadClock& clock) {
        constexpr long patience_us = 100'000;
        constexpr double longest_silence_s = 10;
        constexpr std::size_t fewest_silent_reads = 20; // so that a computer may sleep
        const std::array<void*, 1> buffers{part_.data()};
        int flags = 0;
        long long time_ns = 0;
        const int count = device_->readStream(stream_.get(), buffers.data(), part_.size() / sample_bytes_, flags,
                                              time_ns, patience_us);
        const bool has_overflowed = count == SOAPY_SDR_OVERFLOW || count == SOAPY_SDR_CORRUPTION;
        if (count < 0 && count != SOAPY_SDR_TIMEOUT && !has_overflowed)
            throw InputError(fmt::format("the radio failed with {}; is it unplugged?", SoapySDR::errToStr(count)));
        const double now_s = clock().steady_s;
        if (count <= 0) {
            if (++silent_reads_ >= fewest_silent_reads && now_s - last_samples_s_ > longest_silence_s)
                throw InputError(
                    fmt::format("the radio gave no samples for {} s; is it unplugged?", longest_silence_s));
            return {0, has_overflowed};
        }
        last_samples_s_ = now_s;
        silent_reads_ = 0;
        // A later fragment of a driver's buffer may repeat the stamp of the first.
        const bool is_fragment = std::exchange(has_more_fragments_, (flags & SOAPY_SDR_MORE_FRAGMENTS) != 0);
        return {static_cast<std::size_t>(count), false,
                (flags & SOAPY_SDR_HAS_TIME) != 0 && !is_fragment ? std::optional(time_ns) : std::nullopt};
    }

    // Before this part: by the radio's stamps where they are to be believed, and else by the clock.
    [[nodiscard]] std::uint64_t lost_before(const Part& part, const Reception& reception) const {
        constexpr double stamp_was_set_s = 10; // a jump so far beyond what the clock shows is no loss
        const std::uint64_t behind = reception.samples_behind(waiting_.size() / sample_bytes_ + part.samples);
        if (part.time_ns && stamp_ns_) {
            const double since = to_double(since_stamp_);
            const double jump = to_double(*part.time_ns - *stamp_ns_) * 1e-9 * info.sample_rate_hz - since;
            const double tolerance = 1.5 + 1e-3 * since; // for rounding, and a rate that is corrected
            if (jump >= -tolerance && jump < to_double(behind) + stamp_was_set_s * info.sample_rate_hz)
                return jump > tolerance ? static_cast<std::uint64_t>(std::llround(jump)) : (has_overflowed_ ? 1 : 0);
        }
        return has_overflowed_ ? std::max<std::uint64_t>(behind, 1) : 0;
    }

    void take(const Part& part, Reception& reception) {
        if (part.samples == 0) {
            if (part.has_overflowed && !std::exchange(has_overflowed_, true))
                reception.count(&StreamFaults::overflows);
            has_more_fragments_ = has_more_fragments_ && !part.has_overflowed;
            return deliver(reception);
        }
        if (const std::uint64_t lost = lost_before(part, reception); lost > 0) {
            reception.count(&StreamFaults::overflows, has_overflowed_ ? 0 : 1);
            deliver(reception);
            reception.append_lost(lost);
            since_stamp_ += lost;
        }
        has_overflowed_ = false;
        stamp_ns_ = part.time_ns ? part.time_ns : stamp_ns_;
        since_stamp_ = (part.time_ns ? 0 : since_stamp_) + part.samples;
        waiting_.insert(waiting_.end(), part_.data(), part_.data() + part.samples * sample_bytes_);
        const std::size_t waiting = waiting_.size() / sample_bytes_;
        if (waiting >= batch_samples_ && reception.account_for_stall(waiting))
            deliver(reception);
    }

    void deliver(Reception& reception) {
        if (info.sample_format.bits == 32)
            zero_non_finite_floats(waiting_);
        const std::uint64_t end = reception.ring.end();
        reception.ring.write(0, end * sample_bytes_, waiting_);
        reception.publish(end + waiting_.size() / sample_bytes_);
        waiting_.clear();
    }

    std::unique_ptr<SoapySDR::Device, Unmake> device_;
    std::unique_ptr<SoapySDR::Stream, CloseStream> stream_{nullptr, {nullptr}};
    std::size_t sample_bytes_ = 0;
    std::size_t batch_samples_ = 0;
    std::vector<std::byte> part_;
    std::vector<std::byte> waiting_;
    Part first_;
    double last_samples_s_ = 0;
    std::size_t silent_reads_ = 0;
    bool has_more_fragments_ = false;
    bool has_overflowed_ = false;
    std::optional<long long> stamp_ns_;
    std::uint64_t since_stamp_ = 0; // samples
};

} // namespace

std::unique_ptr<LiveSource> open_soapy_source(const SourceRequest& request, const RadioSettings& radio) {
    const std::string name = request.settings.files.front().string();
    if (!request.settings.sample_rate_hz || !request.settings.center_frequency_hz)
        throw InputError(name, "a radio has to be tuned; give --sample-rate and --center-frequency");
    try {
        auto source = std::make_unique<SoapySource>(request, radio, name.substr(name.find(':') + 1));
        return source->wait_for_samples(request) ? std::move(source) : nullptr;
    } catch (const InputError& error) {
        throw InputError(name, error.what());
    } catch (const std::exception& error) {
        throw InputError(name, fmt::format("SoapySDR cannot open the radio: {:.300}; SoapySDRUtil --find lists radios, "
                                           "and each kind needs its module installed",
                                           error.what()));
    }
}

} // namespace ozma

#else

namespace ozma {

std::unique_ptr<LiveSource> open_soapy_source(const SourceRequest& request, const RadioSettings& /*radio*/) {
    throw InputError(request.settings.files.front(), "cannot be opened, since this Ozma was built without SoapySDR; "
                                                     "install libsoapysdr-dev and build it again");
}

} // namespace ozma

#endif
