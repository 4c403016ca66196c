#include "pipeline/input/first_samples.hpp"

#include "pipeline/input/unpacker.hpp"

#include <algorithm>

namespace ozma {

std::vector<std::complex<float>> first_samples(const Recording& recording, std::size_t stream, std::size_t count) {
    constexpr std::size_t piece_bytes = std::size_t{1} << 20;
    const RecordingInfo& info = recording.info;
    const fft::SampleFormat& format = info.sample_format;
    const std::size_t step_bits = info.step_bits();
    const std::size_t streams = step_bits / format.sample_bits(); // in a channel group
    const std::size_t piece_samples =
        std::max<std::size_t>(8 * piece_bytes / step_bits / 8 * 8, step_bits % 8 == 0 ? 1 : 8);

    std::vector<std::complex<float>> samples(std::min<std::uint64_t>(count, info.samples));
    for (std::size_t first = 0; first < samples.size(); first += piece_samples) {
        const auto piece = std::span(samples).subspan(first, std::min(piece_samples, samples.size() - first));
        std::vector<std::byte> packed(info.group_bytes(piece.size()));
        const std::vector<Gap> gaps = recording.read({info.group_bytes(first), {stream / streams}, {packed}});
        std::vector<float> parts(piece.size() * format.parts());
        Unpacker(format).unpack(packed, stream % streams, streams, parts);
        const std::size_t real_part = info.swap_iq ? 1 : 0;
        for (std::size_t i = 0; i < piece.size(); ++i)
            piece[i] = format.complex ? std::complex(parts[2 * i + real_part], parts[2 * i + 1 - real_part]) : parts[i];
        for (const Gap& gap : gaps)
            for (std::size_t i = gap.begin * 8 / step_bits; i < std::min(gap.end * 8 / step_bits, piece.size()); ++i)
                piece[i] = 0;
    }
    return samples;
}

std::vector<float> first_spectrum(const Recording& recording, std::size_t count) {
    const RecordingInfo& info = recording.info;
    const std::size_t bins = info.spectra.value().bins;
    std::vector<float> values;
    for (std::size_t channel_group = 0;
         channel_group < info.channel_groups && values.size() < count && info.samples > 0; ++channel_group) {
        values.resize(values.size() + bins);
        static_cast<void>(recording.read({0, {channel_group}, {std::as_writable_bytes(std::span(values).last(bins))}}));
    }
    values.resize(std::min(values.size(), count));
    return values;
}

} // namespace ozma
