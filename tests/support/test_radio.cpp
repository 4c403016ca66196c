// A module for SoapySDR, with the driver `ozma_test`: a radio that plays a file as fast as it is read. It takes whole
// kilohertz and whole decibels. Its arguments:
//
//     file=PATH        samples in the format that is asked for
//     native=FORMAT    CS8 if left out; it also offers CS16 and CF32
//     stamps=1         gives time stamps
//     corrects=1       corrects its own crystal
//     lose=AT:COUNT    passes over so many samples, and reports an overflow unless quietly=1
//     hold=PATH        gives only its first part until that file exists
//     end=silence      times out at the file's end, rather than fail
//     log=PATH         is told the settings when the stream starts
#include <SoapySDR/Device.hpp>
#include <SoapySDR/Formats.hpp>
#include <SoapySDR/Registry.hpp>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <thread>

namespace {

class TestRadio final : public SoapySDR::Device {
public:
    explicit TestRadio(SoapySDR::Kwargs arguments)
        : arguments_(std::move(arguments)), file_(arguments_["file"], std::ios::binary) {
        if (!file_)
            throw std::runtime_error("no such radio");
        std::sscanf(arguments_["lose"].c_str(), "%zu:%zu", &lose_at_, &lose_count_);
    }

    std::size_t getNumChannels(int direction) const override { return direction == SOAPY_SDR_RX ? 1 : 0; }
    std::vector<std::string> getStreamFormats(int, std::size_t) const override { return {"CS16", "CF32"}; }
    std::string getNativeStreamFormat(int, std::size_t, double& full_scale) const override {
        full_scale = 128;
        return arguments_.contains("native") ? arguments_.at("native") : "CS8";
    }

    void setSampleRate(int, std::size_t, double hz) override { rate_hz_ = 1e3 * std::round(hz / 1e3); }
    double getSampleRate(int, std::size_t) const override { return rate_hz_; }
    void setFrequency(int, std::size_t, double hz, const SoapySDR::Kwargs&) override {
        frequency_hz_ = 1e3 * std::round(hz / 1e3);
    }
    double getFrequency(int, std::size_t) const override { return frequency_hz_; }
    bool hasFrequencyCorrection(int, std::size_t) const override { return arguments_.contains("corrects"); }
    void setFrequencyCorrection(int, std::size_t, double ppm) override { ppm_ = ppm; }
    bool hasGainMode(int, std::size_t) const override { return true; }
    void setGainMode(int, std::size_t, bool is_automatic) override { is_automatic_ = is_automatic; }
    bool getGainMode(int, std::size_t) const override { return is_automatic_; }
    void setGain(int, std::size_t, double db) override { gain_db_ = std::round(db); }
    double getGain(int, std::size_t) const override { return gain_db_; }

    SoapySDR::Stream* setupStream(int, const std::string& format, const std::vector<std::size_t>&,
                                  const SoapySDR::Kwargs&) override {
        sample_bytes_ = SoapySDR::formatToSize(format);
        if (arguments_.contains("log"))
            std::ofstream(arguments_["log"])
                << format << " gain " << gain_db_ << (is_automatic_ ? " automatic" : "") << " ppm " << ppm_;
        return reinterpret_cast<SoapySDR::Stream*>(this);
    }

    int activateStream(SoapySDR::Stream*, int, long long, std::size_t) override { return 0; }

    int readStream(SoapySDR::Stream*, void* const* buffers, std::size_t room, int& flags, long long& time_ns,
                   long) override {
        constexpr std::size_t part_samples = 1000;
        if (position_ > 0 && arguments_.contains("hold") && !std::filesystem::exists(arguments_["hold"]))
            return time_out();
        if (position_ == lose_at_ && lose_count_ > 0) {
            position_ += lose_count_;
            if (!arguments_.contains("quietly"))
                return SOAPY_SDR_OVERFLOW;
        }
        const std::size_t wanted = std::min({room, part_samples, position_ < lose_at_ ? lose_at_ - position_ : room});
        file_.seekg(static_cast<std::streamoff>(position_ * sample_bytes_));
        file_.read(static_cast<char*>(buffers[0]), static_cast<std::streamsize>(wanted * sample_bytes_));
        const std::size_t count = static_cast<std::size_t>(file_.gcount()) / sample_bytes_;
        if (count == 0)
            return arguments_["end"] == "silence" ? time_out() : SOAPY_SDR_STREAM_ERROR;
        flags = arguments_.contains("stamps") ? SOAPY_SDR_HAS_TIME : 0;
        time_ns = 5'000'000'000 + std::llround(static_cast<double>(position_) / rate_hz_ * 1e9);
        position_ += count;
        return static_cast<int>(count);
    }

private:
    static int time_out() {
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
        return SOAPY_SDR_TIMEOUT;
    }

    SoapySDR::Kwargs arguments_;
    std::ifstream file_;
    std::size_t sample_bytes_ = 0;
    std::size_t position_ = 0;
    std::size_t lose_at_ = 0;
    std::size_t lose_count_ = 0;
    double rate_hz_ = 0;
    double frequency_hz_ = 0;
    double ppm_ = 0;
    double gain_db_ = 0;
    bool is_automatic_ = true;
};

SoapySDR::KwargsList find_test_radio(const SoapySDR::Kwargs& arguments) {
    return arguments.contains("file") ? SoapySDR::KwargsList{arguments} : SoapySDR::KwargsList{};
}

SoapySDR::Device* make_test_radio(const SoapySDR::Kwargs& arguments) {
    return new TestRadio(arguments);
}

const SoapySDR::Registry registered("ozma_test", find_test_radio, make_test_radio, SOAPY_SDR_ABI_VERSION);

} // namespace
