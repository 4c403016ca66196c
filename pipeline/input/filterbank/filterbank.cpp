#include "pipeline/input/filterbank/filterbank.hpp"

#include "pipeline/number.hpp"

#include <fmt/core.h>

#include <bit>

namespace ozma {
namespace {

constexpr std::uint64_t max_channels = std::uint64_t{1} << 32;
constexpr std::uint64_t fewest_coarse_bins = 64; // a baseline needs about this many
constexpr std::uint64_t usual_coarse_bins = std::uint64_t{1} << 20;

// Breakthrough Listen's files from Green Bank often do not state it, but their coarse channels are all one width.
std::uint64_t known_coarse_bins(const FilterbankHeader& header) {
    constexpr double green_bank_coarse_mhz = 187.5 / 64;
    const double implied =
        header.source.telescope_id == telescope_id_of("GBT") ? green_bank_coarse_mhz / std::abs(header.step_mhz) : 0;
    const bool whole = implied <= real(max_coarse_bins) && std::abs(implied - std::round(implied)) < 1e-6 * implied;
    const std::uint64_t bins =
        header.coarse_bins > 0 || !whole ? header.coarse_bins : static_cast<std::uint64_t>(std::round(implied));
    return bins >= fewest_coarse_bins && bins <= max_coarse_bins && header.channels % bins == 0 ? bins : 0;
}

// The whole band or, if that is large, the largest equal parts that are no wider than usual.
std::uint64_t plane_bins(std::uint64_t channels) {
    for (std::uint64_t bins = usual_coarse_bins; channels > usual_coarse_bins && bins >= usual_coarse_bins / 16; --bins)
        if (channels % bins == 0)
            return bins;
    return channels;
}

} // namespace

void Filterbank::check_sizes(const std::filesystem::path& path, const FilterbankHeader& header) {
    if (header.channels == 0 || header.channels > max_channels)
        throw InputError(path, fmt::format("nchans is {}, outside 1 to {}", header.channels, max_channels));
    if (header.products != 1 && header.products != 2 && header.products != 4)
        throw InputError(path, fmt::format("nifs is {}, not 1, 2 or 4", header.products));
}

void Filterbank::describe(const std::filesystem::path& path, const FilterbankHeader& header) {
    if (!std::isnormal(header.step_mhz * 1e6))
        throw InputError(path, "its channel width, foff, is missing or not a usable number");
    const std::uint64_t coarse_bins = known_coarse_bins(header);
    const std::size_t bins = coarse_bins > 0 ? coarse_bins : plane_bins(header.channels);
    if (bins > max_coarse_bins || header.channels / bins > max_streams)
        throw InputError(path, fmt::format("its {} channels cannot be cut into at most {} equal parts of at most {}",
                                           header.channels, max_streams, max_coarse_bins));

    info.sample_format = {.complex = false};
    info.stored_bits = header.bits;
    info.spectra = {bins, header.step_mhz * 1e6, header.products, coarse_bins > 0 && header.zero_in_middle};
    info.planes = header.channels / bins;
    info.samples = header.spectra;
    info.sample_rate_hz = header.spectrum_s > 0 ? 1 / header.spectrum_s : 0;
    info.channel_step_hz = header.step_mhz * 1e6 * real(bins);
    if (header.first_mhz)
        info.center_frequency_hz = (*header.first_mhz + header.step_mhz * real(header.channels - 1) / 2) * 1e6;
    info.start_time = time_from_mjd(header.start_mjd, 0);
    info.source = header.source;

    // Four products are XX, YY and the cross terms, or Stokes I, Q, U, V. Of the second, only Q can be negative.
    summed_products_ = header.products == 2 ? 2 : 1;
    if (header.products == 4 && header.spectra > 0) {
        std::vector<float> second(bins);
        read_slab({0, 1, 1, 0, bins}, second);
        const bool powers = header.bits == 32 && std::ranges::none_of(second, [](float value) { return value < 0; });
        summed_products_ = powers ? 2 : 1;
        info.notices.emplace_back(powers ? "of its four products, the first two are added as XX and YY"
                                         : "of its four products, the first is taken as Stokes I");
    }
}

std::vector<Gap> Filterbank::read(const ReadRequest& request) const {
    const std::size_t bins = info.spectra->bins;
    const std::size_t spectrum_bytes = bins * sizeof(float);
    for (std::size_t i = 0; i < request.planes.size(); ++i) {
        const std::span<float> total(reinterpret_cast<float*>(request.buffers[i].data()),
                                     request.buffers[i].size() / sizeof(float));
        Slab slab{request.offset / spectrum_bytes, total.size() / bins, 0, request.planes[i] * bins, bins};
        read_slab(slab, total);
        if (summed_products_ == 2) {
            std::vector<float> second(total.size());
            slab.product = 1;
            read_slab(slab, second);
            std::ranges::transform(total, second, total.begin(), std::plus{});
        }
    }
    return {};
}

} // namespace ozma
