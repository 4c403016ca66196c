#include "pipeline/input/first_samples.hpp"

#include "pipeline/input/unpacker.hpp"

#include <algorithm>

namespace ozma {

std::vector<std::complex<float>> first_samples(const Recording& recording, std::size_t stream, std::size_t count) {
    const RecordingInfo& info = recording.info;
    const fft::SampleFormat& format = info.sample_format;
    std::vector<std::complex<float>> samples(std::min<std::uint64_t>(count, info.samples));
    if (samples.empty())
        return samples;

    std::vector<std::byte> packed(info.plane_bytes(samples.size()));
    const std::vector<Gap> gaps = recording.read({.first_plane = stream / info.plane_streams(), .planes = {packed}});
    std::vector<float> parts(samples.size() * format.parts());
    Unpacker(format).unpack(packed, stream % info.plane_streams(), info.plane_streams(), parts);
    for (std::size_t i = 0; i < samples.size(); ++i)
        samples[i] = format.complex ? std::complex(parts[2 * i], parts[2 * i + 1]) : parts[i];

    const std::size_t step_bits = format.sample_bits() * info.plane_streams();
    for (const Gap& gap : gaps)
        for (std::size_t i = gap.begin * 8 / step_bits; i < std::min(gap.end * 8 / step_bits, samples.size()); ++i)
            samples[i] = 0;
    return samples;
}

} // namespace ozma
