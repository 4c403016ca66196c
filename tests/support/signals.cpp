#include "tests/support/signals.hpp"

#include "pipeline/compute/fftw.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/input/headerless.hpp"

#include <fmt/core.h>

#include <cstring>
#include <numbers>
#include <random>

namespace ozma::test {
namespace {

// Returns the conjugate of the transform, so that doing it twice gives back the input times its length.
void transform_and_conjugate(Samples& samples) {
    Fftw<float> fft(samples.size(), true);
    std::memcpy(fft.input().data(), samples.data(), fft.input().size_bytes());
    std::ranges::transform(fft.run(), samples.begin(), [](std::complex<float> z) { return std::conj(z); });
}

void append(std::string& bytes, float value) {
    bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

} // namespace

Voltages::Voltages(std::size_t spectra, std::size_t size, unsigned seed) : fft_size(size), samples(spectra * size) {
    std::mt19937 random(seed);
    std::normal_distribution<float> normal(0, std::sqrt(0.5F));
    std::ranges::generate(samples, [&] { return std::complex<float>{normal(random), normal(random)}; });
}

Voltages& Voltages::tone(double bin, double snr, double from, double until, double drift) {
    for (std::size_t n = 0; n < samples.size(); ++n)
        if (const double t = to_double(n) / to_double(fft_size); t >= from && t < until)
            samples[n] +=
                std::polar(std::sqrt(snr / to_double(fft_size)), 2 * std::numbers::pi * (bin + drift * t / 2) * t);
    return *this;
}

Voltages& Voltages::scale(double gain, double from, double until) {
    for (std::size_t n = 0; n < samples.size(); ++n)
        if (const double t = to_double(n) / to_double(fft_size); t >= from && t < until)
            samples[n] *= static_cast<float>(gain);
    return *this;
}

Voltages& Voltages::filter(const std::function<double(double)>& amplitude) {
    const double count = to_double(samples.size());
    transform_and_conjugate(samples);
    for (std::size_t k = 0; k < samples.size(); ++k)
        samples[k] *= static_cast<float>(amplitude(std::remainder(to_double(k) / count, 1.0)) / count);
    transform_and_conjugate(samples);
    return *this;
}

std::string Voltages::packed(Format format) const {
    std::string bytes(format == Format::cs1 ? samples.size() / 4 : 0, '\0');
    for (std::size_t i = 0; i < 2 * samples.size(); ++i) {
        const float part = i % 2 == 0 ? samples[i / 2].real() : samples[i / 2].imag();
        if (format == Format::cs1)
            bytes[i / 8] = static_cast<char>(bytes[i / 8] | (part > 0 ? 1 << i % 8 : 0));
        else if (format == Format::cs8)
            bytes += static_cast<char>(std::clamp(std::lrint(16 * part), -127L, 127L));
        else
            append(bytes, part);
    }
    return bytes;
}

MemoryRecording::MemoryRecording(const Voltages& voltages, Format format) : bytes_(voltages.packed(format)) {
    info.sample_format = headerless_samples(format).value();
    info.samples = voltages.samples.size();
    info.sample_rate_hz = to_double(voltages.fft_size);
}

MemoryRecording::MemoryRecording(const std::vector<Voltages>& streams, std::size_t polarizations, bool complex) {
    info.sample_format.complex = complex;
    info.polarizations = polarizations;
    info.group_channels = streams.size() / polarizations;
    info.samples = streams[0].samples.size();
    info.sample_rate_hz = to_double(streams[0].fft_size);
    for (std::size_t n = 0; n < info.samples; ++n)
        for (const Voltages& stream : streams) {
            append(bytes_, stream.samples[n].real());
            if (complex)
                append(bytes_, stream.samples[n].imag());
        }
}

std::vector<Gap> MemoryRecording::read(const ReadRequest& request) const {
    std::memcpy(request.buffers[0].data(), &bytes_.at(request.offset), request.buffers[0].size());
    return {};
}

SearchResult search_for(const Recording& recording, SearchSettings settings) {
    if (settings.execution.device.kind == DeviceChoice::Kind::automatic)
        settings.execution.device.kind = DeviceChoice::Kind::cpu;
    settings.fft_size = static_cast<std::size_t>(recording.info.sample_rate_hz);
    return search(recording, settings);
}

std::string listed(const SearchResult& result) {
    std::vector<Candidate> candidates = result.candidates;
    std::ranges::sort(candidates, {},
                      [](const Candidate& c) { return std::tuple(c.channel, c.frequency_hz, c.time_s); });
    std::string text;
    for (const Candidate& c : candidates) {
        text += fmt::format("{}{} {}", text.empty() ? "" : ", ", name_of(kind_names, c.kind), c.frequency_hz);
        if (c.kind == Kind::spike)
            text += fmt::format(" at {}", c.time_s);
        if (c.channel > 0)
            text += fmt::format(" in {}", c.channel);
    }
    return text;
}

} // namespace ozma::test
