// Voltages go into SigMF, and stored spectra into SIGPROC's formats.
#include "pipeline/output/saved_samples.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/input/sigmf/layout.hpp"
#include "pipeline/output/filterbank_file.hpp"
#include "pipeline/stream/axes.hpp"

namespace ozma {
namespace {

namespace fs = std::filesystem;

struct SavedPiece {
    std::uint64_t offset = 0; // in each channel group
    std::size_t samples = 0;
    std::vector<std::span<std::byte>> groups;
    std::vector<Gap> gaps; // in order of time, and filled with zeros
};

void for_each_piece(const Recording& recording, const std::function<void(const SavedPiece&)>& take) {
    constexpr std::size_t piece_bytes = std::size_t{256} << 10; // stays in a core's cache
    const RecordingInfo& info = recording.info;
    const std::size_t byte_samples = info.step_bits() % 8 == 0 ? 1 : 8;
    const std::size_t piece_samples =
        (piece_bytes / (info.channel_groups * info.group_bytes(byte_samples)) + 1) * byte_samples;
    std::vector<float> storage(info.channel_groups * info.group_bytes(piece_samples) / sizeof(float) + 1);
    for (std::uint64_t first = 0; first < info.samples; first += piece_samples) {
        const std::size_t samples = std::min<std::uint64_t>(piece_samples, info.samples - first);
        const std::size_t bytes = info.group_bytes(samples);
        ReadRequest request{info.group_bytes(first), {}, {}};
        for (std::size_t group = 0; group < info.channel_groups; ++group) {
            request.channel_groups.push_back(group);
            request.buffers.push_back(std::as_writable_bytes(std::span(storage)).subspan(group * bytes, bytes));
        }
        std::vector<Gap> gaps = recording.read(request);
        std::ranges::sort(gaps, {}, &Gap::begin);
        for (const Gap& gap : gaps)
            std::ranges::fill(request.buffers[gap.buffer].first(gap.end).subspan(gap.begin), std::byte{0});
        take({request.offset, samples, request.buffers, std::move(gaps)});
    }
}

std::uint64_t saved_sample_bytes(const RecordingInfo& info) {
    return info.samples * (info.spectra ? info.stored_channels() * sizeof(float) : SigmfInterleaver(info).step_bytes());
}

// That the metadata list. Beyond that, what lies between a channel group's later gaps is lost too.
std::size_t most_saved_gaps(const RecordingInfo& info) {
    return info.channel_groups + std::min<std::uint64_t>(64 + saved_sample_bytes(info) / 2048, 500'000);
}

std::vector<fs::path> save_voltages(const Recording& recording, const fs::path& stem) {
    const RecordingInfo& info = recording.info;
    std::vector<fs::path> paths{stem.native() + ".sigmf-meta", stem.native() + ".sigmf-data"};
    DraftFile data(paths[1]);
    data.reserve(saved_sample_bytes(info));

    const SigmfInterleaver interleaver(info);
    const std::size_t most_gaps = most_saved_gaps(info) - info.channel_groups;
    std::vector<std::byte> steps;
    std::vector<Gap> lost;
    std::map<std::size_t, std::size_t> latest; // of those, by channel group
    for_each_piece(recording, [&](const SavedPiece& piece) {
        steps.resize(piece.samples * interleaver.step_bytes());
        for (std::size_t group = 0; group < info.channel_groups; ++group)
            interleaver.to_file(group, piece.groups[group], steps);
        data.write(steps);
        for (const Gap& gap : piece.gaps) {
            const Gap placed{gap.buffer, piece.offset + gap.begin, piece.offset + gap.end};
            const auto before = latest.find(gap.buffer);
            if (before != latest.end() && (lost[before->second].end >= placed.begin || lost.size() >= most_gaps)) {
                lost[before->second].end = std::max(lost[before->second].end, placed.end);
            } else if (placed.begin < placed.end) {
                latest[gap.buffer] = lost.size();
                lost.push_back(placed);
            }
        }
    });

    DraftFile metadata(paths[0]);
    metadata.write(sigmf_metadata_with_layout(info, lost));
    metadata.finish();
    data.publish();
    try {
        metadata.publish();
    } catch (const std::exception&) {
        std::remove(paths[1].c_str());
        throw;
    }
    return paths;
}

std::span<const float> powers_in(std::span<const std::byte> bytes) {
    return {reinterpret_cast<const float*>(bytes.data()), bytes.size() / sizeof(float)};
}

// Integers stay integers, since the search models their rounding. A lost spectrum is then all zeros, which the search
// can tell from noise only in a wide one. Lost floats are NaN.
void choose_words(const Recording& recording, FilExtras& extras) {
    constexpr std::size_t fewest_bins_to_show_loss = 256;
    const RecordingInfo& info = recording.info;
    if (info.bits() > 16 || info.spectra->count_size)
        return;
    float least = 0;
    float most = 0;
    bool are_enough = true;
    for_each_piece(recording, [&](const SavedPiece& piece) {
        are_enough = are_enough && (piece.gaps.empty() || info.spectra->bins >= fewest_bins_to_show_loss);
        for (const std::span<std::byte> group : piece.groups)
            for (const float value : powers_in(group)) {
                least = std::min(least, value);
                most = std::max(most, value);
            }
    });
    const bool is_signed = least < 0;
    for (unsigned bits = info.bits(); bits <= 16 && are_enough; bits *= 2)
        if (const auto limit = static_cast<float>(1 << (is_signed ? bits - 1 : bits));
            most < limit && least >= -limit && (bits >= 8 || (!is_signed && info.stored_channels() * bits % 8 == 0))) {
            extras.bits = bits;
            extras.is_signed = is_signed;
            return;
        }
}

// Empty if the channels are evenly spaced.
std::vector<double> frequency_table_mhz(const Axes& axes) {
    constexpr std::size_t most_channels = 100'000; // that a header of 2 MiB can list
    const RecordingInfo& info = axes.recording();
    const double group_hz = info.spectra->bin_step_hz * to_double(axes.bins());
    bool is_even = true;
    for (std::size_t group = 1; group < info.channel_frequencies_hz.size(); ++group)
        is_even = is_even && std::abs(axes.frequency_hz(group, 0) - axes.frequency_hz(0, 0) -
                                      to_double(group) * group_hz) < std::abs(info.spectra->bin_step_hz) / 100;
    if (!is_even && info.stored_channels() > most_channels)
        throw std::runtime_error("a .fil file cannot list the frequencies of so many uneven channels");
    std::vector<double> table(is_even ? 0 : info.stored_channels());
    for (std::size_t channel = 0; channel < table.size(); ++channel)
        table[channel] = axes.frequency_hz(channel / axes.bins(), channel % axes.bins()) / 1e6;
    return table;
}

std::vector<std::byte> as_integers(std::span<const float> values, unsigned bits) {
    std::vector<std::byte> bytes(values.size() * bits / 8);
    for (std::size_t i = 0; i < values.size(); ++i) {
        const unsigned code = static_cast<unsigned>(static_cast<int>(values[i])) & ((1U << bits) - 1);
        bytes[i * bits / 8] |= static_cast<std::byte>(code << i * bits % 8);
        if (bits == 16)
            bytes[2 * i + 1] = static_cast<std::byte>(code >> 8);
    }
    return bytes;
}

fs::path save_spectra(const Recording& recording, const fs::path& stem) {
    const RecordingInfo& info = recording.info;
    const std::size_t bins = info.spectra->bins;
    const Axes axes(info, 1, {});
    const FilterbankHeader header{.channels = info.stored_channels(),
                                  .first_mhz = info.center_frequency_hz ? std::optional(axes.frequency_hz(0, 0) / 1e6)
                                                                        : std::nullopt,
                                  .step_mhz = info.spectra->bin_step_hz / 1e6,
                                  .start_mjd = info.start_time ? to_mjd(*info.start_time) : 0,
                                  .spectrum_s = 1 / info.sample_rate_hz,
                                  .source = info.source};
    FilExtras extras{.is_series = header.channels == 1 && (info.format == Format::tim || info.spectra->channel_dm),
                     .series_dm = info.spectra->channel_dm,
                     .coarse_bins = info.spectra->zero_in_middle ? bins : 0,
                     .frequencies_mhz = frequency_table_mhz(axes)};
    choose_words(recording, extras);

    fs::path path = stem.native() + (extras.is_series ? ".tim" : ".fil");
    DraftFile file(path);
    file.write(fil_header_text(header, extras));
    std::vector<float> spectra;
    for_each_piece(recording, [&](const SavedPiece& piece) {
        spectra.resize(piece.samples * header.channels);
        const auto place_of = [&](std::size_t group, std::size_t spectrum) {
            return &spectra[spectrum * header.channels + group * bins];
        };
        for (std::size_t group = 0; group < info.channel_groups; ++group)
            for (std::size_t spectrum = 0; spectrum < piece.samples; ++spectrum)
                std::copy_n(&powers_in(piece.groups[group])[spectrum * bins], bins, place_of(group, spectrum));
        if (extras.bits < 32)
            return file.write(as_integers(spectra, extras.bits));
        for (const Gap& gap : piece.gaps)
            for (std::size_t at = gap.begin / sizeof(float); at < gap.end / sizeof(float); ++at)
                place_of(gap.buffer, at / bins)[at % bins] = std::numeric_limits<float>::quiet_NaN();
        file.write(std::as_bytes(std::span(spectra)));
    });
    file.publish();
    return path;
}

} // namespace

std::uint64_t saved_bytes(const RecordingInfo& info) {
    constexpr std::size_t header_bytes = 4096;
    constexpr std::size_t channel_bytes = 40; // its frequency and sideband
    constexpr std::size_t gap_bytes = 50;
    const std::size_t listed = info.spectra && info.channel_frequencies_hz.empty() ? 0 : info.stored_channels();
    return saved_sample_bytes(info) + header_bytes + 6 * info.source.name.size() + listed * channel_bytes +
           (info.spectra ? 0 : most_saved_gaps(info) * gap_bytes);
}

std::vector<fs::path> save_samples(const Recording& recording, const fs::path& stem) {
    if (recording.info.captures.size() > 1 || recording.info.samples == 0)
        throw std::invalid_argument("only one unbroken stretch of samples can be saved");
    return recording.info.spectra ? std::vector{save_spectra(recording, stem)} : save_voltages(recording, stem);
}

} // namespace ozma
