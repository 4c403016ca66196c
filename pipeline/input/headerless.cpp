#include "pipeline/input/headerless.hpp"

#include "pipeline/input/file_name.hpp"
#include "pipeline/input/plain_recording.hpp"

namespace ozma {

std::optional<fft::SampleFormat> headerless_samples(Format format) {
    const auto real_only = [](fft::SampleFormat samples) {
        samples.complex = false;
        return samples;
    };
    switch (format) {
    case Format::cu8:
        return fft::cu8;
    case Format::cs8:
        return fft::cs8;
    case Format::cs16:
        return fft::cs16;
    case Format::cf32:
        return fft::cf32;
    case Format::cs1:
        return fft::cs1;
    case Format::ru8:
        return real_only(fft::cu8);
    case Format::rs8:
        return real_only(fft::cs8);
    case Format::rs16:
        return real_only(fft::cs16);
    case Format::rf32:
        return real_only(fft::cf32);
    default:
        return std::nullopt;
    }
}

std::unique_ptr<Recording> open_headerless(std::vector<File> files, const InputSettings& settings) {
    const fft::SampleFormat format = headerless_samples(settings.format.value()).value();
    FileSequence bytes(std::move(files));
    RecordingInfo info;
    complete_from_name(info, bytes.path(), settings);
    const std::optional<UtcTime> first_time = facts_in_name(bytes.path()).start_time;
    for (std::size_t index = 0; index < bytes.files().size(); ++index) {
        const File& file = bytes.files()[index];
        const NameFacts named = facts_in_name(file.path());
        const std::optional<double> named_hz = named.center_frequency_hz;
        if (named_hz && info.center_frequency_hz && named_hz != info.center_frequency_hz)
            throw InputError(file.path(), "is named for another frequency than the first input; search it separately");
        place_part(info, file.path(), bytes.size() * 8 / format.sample_bits(), first_time, named.start_time,
                   settings.sample_rate_hz.value_or(info.sample_rate_hz));
        bytes.append_records({index, 0, file.size()}, format.bytes(1), "sample", info.warnings);
    }
    return std::make_unique<PlainRecording>(std::move(bytes), std::move(info), format);
}

} // namespace ozma
