#include "pipeline/input/stereo_audio.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/input/encoding.hpp"
#include "pipeline/input/unpacker.hpp"

#include <cstring>

namespace ozma {
namespace {

class OneChannel final : public Recording {
public:
    OneChannel(std::unique_ptr<Recording> stereo, std::size_t channel) : stereo_(std::move(stereo)), channel_(channel) {
        info = stereo_->info;
        info.sample_format.complex = false;
        info.corrections.emplace_back("its two channels hold one signal, so it is read as real audio, not as I and Q");
    }

    [[nodiscard]] std::vector<Gap> read(const ReadRequest& request) const override {
        const std::span<std::byte> words = request.buffers.front();
        const std::size_t word_bytes = info.sample_format.bytes(1);
        std::vector<std::byte> pairs(2 * words.size());
        std::vector<Gap> gaps = stereo_->read({2 * request.offset, {0}, {pairs}});
        for (std::size_t at = 0; at < words.size(); at += word_bytes)
            std::memcpy(&words[at], &pairs[2 * at + channel_ * word_bytes], word_bytes);
        for (Gap& gap : gaps)
            gap = {0, gap.begin / 2, gap.end / 2};
        return gaps;
    }

    [[nodiscard]] std::vector<std::string> warnings_from_reading() const override {
        return stereo_->warnings_from_reading();
    }

private:
    std::unique_ptr<Recording> stereo_;
    std::size_t channel_;
};

} // namespace

// Two channels are usually I and Q. But a program that records audio in stereo writes one real signal to both, or
// leaves one silent, and read as I/Q every line would have a mirror image. In that case this returns the louder channel
// as real samples.
//
// Plotted against each other, I and Q fill a disc, while two copies of one signal lie on a line that only rounding and
// dither thicken. The test uses the steps between samples, so that a steady offset does not count.
std::unique_ptr<Recording> as_audio_or_iq(std::unique_ptr<Recording> stereo) {
    constexpr double fewest_changes = 256;
    constexpr double rounding_variance = 2;  // of a step, in counts squared; triangular dither gives 0.5
    constexpr double float_rounding = 1e-10; // of the signal's variance
    const fft::SampleFormat& format = stereo->info.sample_format;
    const std::vector<std::byte> packed = probe_bytes(*stereo);
    std::vector<float> parts(8 * packed.size() / format.bits);
    if (parts.empty())
        return stereo;
    Unpacker(format).unpack(packed, 0, 1, parts);

    double left = 0;
    double right = 0;
    double both = 0;
    double changes = 0;
    for (std::size_t i = 2; i < parts.size(); i += 2) {
        const double left_step = to_double(parts[i]) - parts[i - 2];
        const double right_step = to_double(parts[i + 1]) - parts[i - 1];
        left += left_step * left_step;
        right += right_step * right_step;
        both += left_step * right_step;
        changes += left_step != 0 || right_step != 0 ? 1 : 0;
    }
    const double louder = std::max(left, right);
    const double unexplained = std::min(left, right) - both * both / louder; // of the fainter channel
    const double rounding =
        format.bits < 32 ? std::min(rounding_variance * changes, louder / 100) : float_rounding * louder;
    if (changes < fewest_changes || unexplained > rounding)
        return stereo;
    return std::make_unique<OneChannel>(std::move(stereo), right > left ? 1 : 0);
}

} // namespace ozma
