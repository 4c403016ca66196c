#include "pipeline/input/filterbank/filterbank.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/input/lost_data.hpp"
#include "pipeline/input/read_buffers.hpp"

#include <fmt/core.h>

#include <bit>
#include <numeric>

namespace ozma {
namespace {

constexpr std::uint64_t max_channels = std::uint64_t{1} << 32;
constexpr std::uint64_t fewest_coarse_bins = 64; // a baseline needs about this many
constexpr std::uint64_t usual_coarse_bins = std::uint64_t{1} << 20;

// The bins in a coarse channel, or 0 if that is unknown. Breakthrough Listen's files from Green Bank often do not state
// it, but their coarse channels all have one width.
std::uint64_t known_coarse_bins(const FilterbankHeader& header) {
    constexpr double green_bank_coarse_mhz = 187.5 / 64;
    const double implied =
        header.source.telescope_id == telescope_id_of("GBT") ? green_bank_coarse_mhz / std::abs(header.step_mhz) : 0;
    const bool whole =
        implied <= to_double(max_coarse_bins) && std::abs(implied - std::round(implied)) < 1e-6 * implied;
    const std::uint64_t bins =
        header.coarse_bins > 0 || !whole ? header.coarse_bins : static_cast<std::uint64_t>(std::round(implied));
    return bins >= fewest_coarse_bins && bins <= max_coarse_bins && header.channels % bins == 0 ? bins : 0;
}

// The width of a channel group where there are no coarse channels: the whole band or, if that is large, its largest
// equal parts that are no wider than usual_coarse_bins.
std::uint64_t group_bins(std::uint64_t channels) {
    for (std::uint64_t bins = usual_coarse_bins; channels > usual_coarse_bins && bins >= usual_coarse_bins / 16; --bins)
        if (channels % bins == 0)
            return bins;
    return channels;
}

// Sets the header's first channel and step from a table of frequencies. Returns the size of the largest equal parts
// of the band within which that step holds: all of it, unless the table has holes or is out of order.
std::uint64_t fit_table(std::span<const double> mhz, FilterbankHeader& header) {
    header.first_mhz = mhz.front();
    if (mhz.size() == 1)
        return 1;
    std::vector<double> steps;
    for (std::size_t i = 1; i < mhz.size(); ++i)
        steps.push_back(mhz[i] - mhz[i - 1]);
    std::ranges::nth_element(steps, steps.begin() + std::ssize(steps) / 2);
    const double usual = steps[steps.size() / 2];

    // A table may be in floats, whose rounding would spoil a step that was taken from two neighbours.
    const double tolerance = std::abs(usual) / 20 + 2.4e-7 * std::abs(mhz.front());
    std::uint64_t bins = mhz.size();
    double span = 0;
    double count = 0;
    for (std::size_t i = 1; i < mhz.size(); ++i)
        if (const double step = mhz[i] - mhz[i - 1]; std::abs(step - usual) > tolerance) {
            bins = std::gcd(bins, i);
        } else {
            span += step;
            ++count;
        }
    header.step_mhz = span / count;
    return bins;
}

void check_alike(const SpectraFile& first, const SpectraFile& later) {
    const auto layout_of = [](const SpectraFile& file) {
        const FilterbankHeader& header = file.header;
        return std::tie(header.products, header.channels, header.bits, header.first_mhz, header.step_mhz,
                        header.spectrum_s, file.frequencies_mhz, file.channel_dm);
    };
    if (layout_of(first) != layout_of(later))
        throw InputError(later.path, "differs from the first input in its channels, bits, sampling or DM; search it "
                                     "separately");
    if (first.header.source.name != later.header.source.name)
        throw InputError(later.path, "is of another source than the first input; search each scan separately");
}

std::span<float> floats_in(std::span<std::byte> bytes) {
    return {reinterpret_cast<float*>(bytes.data()), bytes.size() / sizeof(float)};
}

class Filterbank final : public Recording, public ReadBuffers {
public:
    Filterbank(SpectraFiles files, RecordingInfo described, const InputSettings& settings) : files_(std::move(files)) {
        info = std::move(described);
        const SpectraFile& first = *files_.front();
        describe_band(first);
        info.sample_rate_hz = first.header.spectrum_s > 0 ? 1 / first.header.spectrum_s : 0;
        info.start_time = first.start_time;
        info.source = first.header.source;
        if (info.source.time_frame != TimeFrame::topocentric)
            info.notices.push_back(
                fmt::format("its times are {}, and so are the candidates' times and periods",
                            info.source.time_frame == TimeFrame::barycentric ? "barycentric" : "pulsarcentric"));
        summed_products_ = first.summed_products ? *first.summed_products : guess_summed_products(first);

        std::uint64_t present = 0;
        for (const std::unique_ptr<SpectraFile>& file : files_) {
            check_alike(first, *file);
            append(*file, file.get() == &first ? 0 : place_of(*file, settings));
        }
        for (const Piece& piece : pieces_)
            present += piece.run.count;
        account_for_lost(first.path, "spectra", present, info.samples, info.warnings);
    }

    [[nodiscard]] std::vector<Gap> read(const ReadRequest& request) const override { return read_as(info, request); }

    [[nodiscard]] std::uint64_t buffer_bytes() const override {
        std::uint64_t most = 0;
        for (const std::unique_ptr<SpectraFile>& file : files_)
            most = std::max(most, file->buffer_bytes(info.spectra->bins));
        // Each buffer holds a chunk that no other of its kind holds.
        const FilterbankHeader& header = files_.front()->header;
        return std::min(most, 3 * info.samples * header.products * header.channels * std::max(header.bits, 8U) / 8);
    }

    [[nodiscard]] std::unique_ptr<Recording> packed() const override {
        const std::optional<fft::SampleFormat>& format = files_.front()->packed_format;
        const std::size_t bins = info.spectra->bins;
        if (!format || summed_products_ > 1 || bins < fewest_coarse_bins || bins * format->bits % 8 != 0 ||
            std::ranges::any_of(files_, [&](const auto& file) { return file->packed_format != format; }))
            return nullptr;
        return std::make_unique<Packed>(*this, *format);
    }

private:
    class Packed final : public Recording {
    public:
        Packed(const Filterbank& whole, const fft::SampleFormat& format) : whole_(whole) {
            info = whole.info;
            info.sample_format = format;
        }

        [[nodiscard]] std::vector<Gap> read(const ReadRequest& request) const override {
            return whole_.read_as(info, request);
        }

    private:
        const Filterbank& whole_;
    };

    struct Piece {
        const SpectraFile* file;
        SpectraRun run; // placed on the recording's time axis

        [[nodiscard]] std::uint64_t end() const { return run.place + run.count; }
    };

    // `form` is this recording's description, or that of its packed form.
    [[nodiscard]] std::vector<Gap> read_as(const RecordingInfo& form, const ReadRequest& request) const {
        const bool is_packed = form.sample_format.bits < 32;
        const std::size_t bins = info.spectra->bins;
        const std::size_t spectrum_bytes = form.group_bytes(1);
        const std::uint64_t first = request.offset / spectrum_bytes;
        const std::uint64_t end = request.end() / spectrum_bytes;
        std::vector<Gap> gaps;
        for (std::uint64_t at = first, until = 0; at < end; at = until) {
            const auto piece = std::ranges::upper_bound(pieces_, at, {}, &Piece::end);
            const bool lost = piece == pieces_.end() || at < piece->run.place;
            until = piece == pieces_.end() ? end : std::min(end, lost ? piece->run.place : piece->end());
            const auto part_of = [&](std::size_t buffer) {
                return request.buffers[buffer].subspan((at - first) * spectrum_bytes, (until - at) * spectrum_bytes);
            };
            const auto slab_of = [&](std::size_t buffer, std::size_t groups) {
                return Slab{piece->run.first + at - piece->run.place, until - at,    0,
                            request.channel_groups[buffer] * bins,    groups * bins, request.threads};
            };
            if (!lost && info.groups_share_pages) {
                const std::vector<std::size_t>& groups = request.channel_groups;
                const Slab slab = slab_of(0, groups.back() - groups.front() + 1);
                std::vector<float> all(slab.spectra * slab.channels);
                read_total_power(*piece->file, slab, all);
                for (std::size_t i = 0; i < groups.size(); ++i)
                    for (std::size_t spectrum = 0; spectrum < slab.spectra; ++spectrum)
                        std::copy_n(&all[spectrum * slab.channels + (groups[i] - groups.front()) * bins], bins,
                                    &floats_in(part_of(i))[spectrum * bins]);
                continue;
            }
            for (std::size_t i = 0; i < request.buffers.size(); ++i) {
                if (lost)
                    gaps.push_back({i, (at - first) * spectrum_bytes, (until - first) * spectrum_bytes});
                if (lost && is_packed)
                    std::ranges::fill(part_of(i), std::byte{0});
                else if (lost)
                    std::ranges::fill(floats_in(part_of(i)), std::numeric_limits<float>::quiet_NaN());
                else if (is_packed)
                    piece->file->read_packed(slab_of(i, 1), part_of(i));
                else
                    read_total_power(*piece->file, slab_of(i, 1), floats_in(part_of(i)));
            }
        }
        return gaps;
    }

    void describe_band(const SpectraFile& file) {
        FilterbankHeader header = file.header;
        const std::vector<double>& table = file.frequencies_mhz;
        if (!std::ranges::all_of(table, [](double mhz) { return std::abs(mhz) < 1e12; }))
            throw InputError(file.path, "its table of frequencies is damaged");
        const std::uint64_t even_bins = table.empty() ? header.channels : fit_table(table, header);
        if (!std::isnormal(header.step_mhz * 1e6))
            throw InputError(file.path, "its channel width, foff, is missing or not a usable number");
        const bool even = even_bins == header.channels;
        const std::uint64_t coarse_bins = even ? known_coarse_bins(header) : 0;
        const std::size_t bins = coarse_bins > 0 ? coarse_bins : group_bins(even_bins);
        if (bins > max_coarse_bins || header.channels / bins > max_streams)
            throw InputError(file.path,
                             fmt::format("its {} channels cannot be cut into at most {} equal parts of at most {}",
                                         header.channels, max_streams, max_coarse_bins));

        info.sample_format = {.complex = false};
        info.stored_bits = header.bits;
        info.spectra = {.bins = bins,
                        .bin_step_hz = header.step_mhz * 1e6,
                        .products = header.products,
                        .zero_in_middle = coarse_bins > 0 && header.zero_in_middle,
                        .count_size = file.count_size,
                        .channel_dm = file.channel_dm};
        info.channel_groups = header.channels / bins;
        info.channel_step_hz = header.step_mhz * 1e6 * to_double(bins);
        if (header.first_mhz)
            info.center_frequency_hz = (*header.first_mhz + header.step_mhz * to_double(header.channels - 1) / 2) * 1e6;
        if (even)
            return;
        for (std::size_t channel = 0; channel < header.channels; channel += bins)
            info.channel_frequencies_hz.push_back((table[channel] + table[channel + bins - 1]) / 2 * 1e6);
        info.center_frequency_hz = (std::ranges::min(table) + std::ranges::max(table)) / 2 * 1e6;
        info.groups_share_pages = bins < fewest_coarse_bins;
    }

    // Four products are either XX, YY and the cross terms, or Stokes I, Q, U and V. The second product tells which: Q
    // can be negative, and YY cannot.
    std::size_t guess_summed_products(const SpectraFile& file) {
        if (file.header.products < 4 || file.header.spectra == 0)
            return file.header.products == 2 ? 2 : 1;
        std::vector<float> second(info.spectra->bins);
        file.read({0, 1, 1, 0, second.size()}, second);
        const bool powers = info.bits() == 32 && std::ranges::none_of(second, [](float value) { return value < 0; });
        info.notices.emplace_back(powers ? "of its four products, the first two are added as XX and YY"
                                         : "of its four products, the first is taken as Stokes I");
        return powers ? 2 : 1;
    }

    // Where a later file starts on the time axis. One that does not say simply follows.
    [[nodiscard]] std::uint64_t place_of(const SpectraFile& file, const InputSettings& settings) const {
        constexpr double mjd_rounding_s = 1.3e-6; // of two times, each a double
        const double rate_hz = settings.sample_rate_hz.value_or(info.sample_rate_hz);
        if (!info.start_time || !file.start_time || rate_hz <= 0 ||
            (settings.start_time && file.start_time == info.start_time))
            return info.samples;
        if (file.start_time == info.start_time)
            throw InputError(file.path, "has the same start time as the first input; search different beams "
                                        "separately, or if it does follow on, give --start-time");
        const double late = seconds_between(*info.start_time, *file.start_time) * rate_hz - to_double(info.samples);
        const double block = to_double(file.block_spectra);
        const double place = to_double(info.samples) +
                             (std::abs(late) < mjd_rounding_s * rate_hz ? 0 : std::round(late / block) * block);
        if (place <= to_double(last_place_) && place < to_double(info.samples))
            throw InputError(file.path, "starts before the file before it does; give the files in order");
        return static_cast<std::uint64_t>(std::min(place, 0x1p60));
    }

    // Where files overlap, the earlier one's spectra are used.
    void append(const SpectraFile& file, std::uint64_t place) {
        last_place_ = place;
        for (const SpectraRun& run : file.runs.empty() ? std::vector{SpectraRun{0, file.header.spectra}} : file.runs) {
            const std::uint64_t start = place + run.place;
            const std::uint64_t repeated = info.samples - std::min(info.samples, start);
            if (repeated < run.count)
                info.samples =
                    pieces_.emplace_back(Piece{&file, {run.first + repeated, run.count - repeated, start + repeated}})
                        .end();
        }
    }

    void read_total_power(const SpectraFile& file, Slab slab, std::span<float> total) const {
        file.read(slab, total);
        if (summed_products_ == 2) {
            std::vector<float> second(total.size());
            slab.product = 1;
            file.read(slab, second);
            std::ranges::transform(total, second, total.begin(), std::plus{});
        }
    }

    SpectraFiles files_;
    std::vector<Piece> pieces_; // in order of time
    std::uint64_t last_place_ = 0;
    std::size_t summed_products_ = 1;
};

} // namespace

void check_sizes(const SpectraFile& file) {
    const FilterbankHeader& header = file.header;
    if (header.channels == 0 || header.channels > max_channels)
        throw InputError(file.path, fmt::format("nchans is {}, outside 1 to {}", header.channels, max_channels));
    if (header.products != 1 && header.products != 2 && header.products != 4)
        throw InputError(file.path, fmt::format("nifs is {}, not 1, 2 or 4", header.products));
}

std::unique_ptr<Recording> join_spectra(SpectraFiles files, RecordingInfo described, const InputSettings& settings) {
    return std::make_unique<Filterbank>(std::move(files), std::move(described), settings);
}

} // namespace ozma
