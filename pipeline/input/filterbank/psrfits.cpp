// PSRFITS in search mode. Each row of the table SUBINT holds NSBLK spectra as [time][polarization][channel], with
// scales of its own:
//
//     value = ((raw - ZERO_OFF) * DAT_SCL[polarization, channel] + DAT_OFFS[polarization, channel]) * DAT_WTS[channel]
#include "pipeline/core/number.hpp"
#include "pipeline/input/encoding.hpp"
#include "pipeline/input/filterbank/filterbank.hpp"
#include "pipeline/input/filterbank/fits_table.hpp"
#include "pipeline/input/filterbank/packed_spectra.hpp"
#include "pipeline/input/overrides.hpp"
#include "pipeline/input/readers.hpp"
#include "pipeline/input/site.hpp"

#include <fmt/core.h>

#include <bit>

namespace ozma {
namespace {

// How many products, from the first, add up to total power. Empty for an unknown POL_TYPE.
std::optional<std::size_t> summed_products_of(const std::string& type, std::uint64_t products) {
    if (products == 1 || type.starts_with('I')) // IQUV, INTEN
        return 1;
    const bool starts_with_powers = type.size() >= 4 && type[0] == type[1] && type[2] == type[3]; // AABB, XXYY, LLRR
    return products == 2 || starts_with_powers ? std::optional<std::size_t>(2) : std::nullopt;
}

// From a raw value to its power, for some channels of one row.
struct Scaling {
    std::vector<float> gains;
    std::vector<float> offsets; // NaN where the weight is 0
};

class Psrfits final : public SpectraFile {
public:
    Psrfits(File file, const InputSettings& settings, RecordingInfo& info)
        : SpectraFile(file.path()), file_(std::move(file)), table_(file_, "SUBINT"), data_(table_.column("DATA")),
          scales_(table_.column("DAT_SCL")), offsets_(table_.column("DAT_OFFS")), weights_(table_.column("DAT_WTS")),
          zero_(std::abs(table_.header.number("ZERO_OFF").value_or(0))) {
        describe_samples(settings);
        count_spectra(info.warnings);
        describe_band(settings);
        place_rows(settings);
        const TextHeader& primary = table_.primary;
        header.source = {primary.text("SRC_NAME"), from_sexagesimal(primary.text("RA")),
                         from_sexagesimal(primary.text("DEC")), telescope_id_of(primary.text("TELESCOP"))};
        if (!header.source.ra_hours && primary.text("COORD_MD") == "J2000") {
            header.source.ra_hours = from_sexagesimal(primary.text("STT_CRD1"));
            header.source.dec_degrees = from_sexagesimal(primary.text("STT_CRD2"));
        }
        const auto metres = [&](const std::string& key) { return to_number<double>(primary.text(key)).value_or(0); };
        if (const Site site{metres("ANT_X"), metres("ANT_Y"), metres("ANT_Z")}; is_on_earth(site))
            header.source.site = site;
        summed_products = summed_products_of(table_.header.text("POL_TYPE"), header.products);
        if (const double dm = to_number<double>(primary.text("CHAN_DM")).value_or(0); dm != 0)
            channel_dm = dm;
    }

    [[nodiscard]] PackedSpectra::Packing find_packing(const InputSettings& settings, RecordingInfo& info) const {
        const bool is_float = header.bits == 32 && data_.type != 'J';
        PackedSpectra::Packing packing{.bits = header.bits,
                                       .is_float = is_float,
                                       .high_bits_first = table_.primary.text("BACKEND") != "FB_1BIT",
                                       .big_endian = true};
        const std::vector<std::byte> probe = probe_first_product();
        // Words in a column of bytes may have their recorder's byte order. The right order makes neighbours more alike.
        if (header.bits > 8 && holds_bytes())
            packing.big_endian =
                Codes(probe, header.bits, true).typical_step() <= Codes(probe, header.bits, false).typical_step();
        if (is_float || header.bits == 1)
            return packing;
        // With a TZERO, the column's own type decides the sign, and the samples are not consulted.
        const bool stated_signed = !holds_bytes() || (data_.zero == 0 && table_.header.count("SIGNINT", 0) == 1);
        const Codes codes(probe, header.bits, packing.big_endian);
        packing.is_signed = settle_encoding(encoding_of(stated_signed),
                                            data_.zero == 0 ? codes.evident_encoding() : std::nullopt, settings, info);
        return packing;
    }

    void set_packing(const PackedSpectra::Packing& packing) {
        values_.emplace(header, packing);
        std::vector<float> gains;
        for (const std::uint64_t row : {std::uint64_t{0}, rows_ / 2, rows_ - 1})
            for (const float gain : scaling_of(row, {.channels = header.channels}).gains)
                if (std::isnormal(gain))
                    gains.push_back(std::abs(gain));
        if (!packing.is_float && std::ranges::any_of(gains, [](float gain) { return gain != 1; })) {
            std::ranges::nth_element(gains, gains.begin() + std::ssize(gains) / 2);
            count_size = gains[gains.size() / 2];
        }
    }

    // Some recorders start OFFS_SUB anew in each file of a scan, and count the earlier rows only in NSUBOFFS.
    void follow(const Psrfits& first) {
        if (start_time && start_time == first.start_time)
            start_time = time_after(*start_time, (earlier_rows() - first.earlier_rows()) * row_s_);
    }

    void read(const Slab& slab, std::span<float> floats) const override {
        for (std::size_t done = 0; done < slab.spectra;) {
            const std::uint64_t row = (slab.first_spectrum + done) / block_spectra;
            Slab part = slab;
            part.first_spectrum = (slab.first_spectrum + done) % block_spectra;
            part.spectra = std::min<std::uint64_t>(slab.spectra - done, block_spectra - part.first_spectrum);
            values_->read(file_, data_offset(row), part, floats.subspan(done * slab.channels));
            const Scaling scaling = scaling_of(row, slab);
            for (const std::size_t end = done + part.spectra; done < end; ++done) {
                float* const values = &floats[done * slab.channels];
                for (std::size_t c = 0; c < slab.channels; ++c)
                    values[c] = values[c] * scaling.gains[c] + scaling.offsets[c];
            }
        }
    }

private:
    [[nodiscard]] bool holds_bytes() const { return data_.type == 'B' || data_.type == 'X'; }
    [[nodiscard]] std::uint64_t spectrum_bits() const { return header.products * header.channels * header.bits; }
    [[nodiscard]] double earlier_rows() const { return table_.header.number("NSUBOFFS").value_or(0); }
    [[nodiscard]] std::uint64_t data_offset(std::uint64_t row) const {
        return table_.first_byte + row * table_.row_bytes + data_.offset;
    }

    // TDIM and the column's type are often wrong, so only its width is checked against the keywords.
    void describe_samples(const InputSettings& settings) {
        const TextHeader& keys = table_.header;
        const std::string mode = table_.primary.text("OBS_MODE");
        keys.require(mode.empty() || mode == "SEARCH" || mode == "SRCH",
                     fmt::format("has OBS_MODE {:.20}, and only PSRFITS in search mode holds spectra to search", mode));
        header.channels = keys.count("NCHAN");
        header.products = keys.count("NPOL", 1);
        check_sizes(*this);
        const std::uint64_t bits = keys.count("NBITS");
        keys.require(std::has_single_bit(bits) && bits <= 32,
                     fmt::format("NBITS is {}, not 1, 2, 4, 8, 16 or 32", bits));
        header.bits = static_cast<unsigned>(bits);
        keys.require(holds_bytes() || (data_.type == 'I' && bits == 16) ||
                         ((data_.type == 'E' || data_.type == 'J') && bits == 32),
                     fmt::format("has no column DATA that holds values of {} bits", bits));
        const std::uint64_t fitting = 8 * data_.bytes / spectrum_bits();
        block_spectra = keys.count("NSBLK", fitting);
        keys.require(block_spectra > 0 && block_spectra <= fitting,
                     fmt::format("NSBLK is {}, but its column DATA has room for {} spectra", block_spectra, fitting));
        header.spectrum_s = stated_rate(settings, [&] { return keys.number("TBIN").value_or(0); });
        row_s_ = to_double(block_spectra) *
                 (header.spectrum_s > 0 || !settings.sample_rate_hz ? header.spectrum_s : 1 / *settings.sample_rate_hz);
    }

    // The last row is padded. Without NSTOT, the padding shows as spectra of nothing but zeros.
    void count_spectra(std::vector<std::string>& warnings) {
        // The library reads a row's other columns, but not from the incomplete block that ends a file that was cut.
        constexpr std::uint64_t block_bytes = 2880;
        const bool is_data_last = data_.offset + data_.bytes == table_.row_bytes;
        const std::uint64_t end =
            std::min(file_.size(), file_.size() / block_bytes * block_bytes + (is_data_last ? data_.bytes : 0));
        const std::uint64_t present = (end - std::min(table_.first_byte, end)) / table_.row_bytes;
        rows_ = table_.stated_rows == 0 ? present : std::min(table_.stated_rows, present);
        table_.header.require(rows_ > 0, "ends before its first row of spectra does");
        if (rows_ != table_.stated_rows)
            warnings.push_back(fmt::format("{}: its header says {}, but {} are there, and are read", path.string(),
                                           counted(table_.stated_rows, "row"), rows_));

        const std::uint64_t before_last = (rows_ - 1) * block_spectra;
        header.spectra = before_last + block_spectra;
        if (const std::uint64_t total = table_.header.count("NSTOT", 0);
            total > before_last && total < header.spectra) {
            header.spectra = total;
            return;
        }
        constexpr std::uint64_t fewest_bits = 128; // so many bits are never all zero by chance
        const std::size_t bytes = spectrum_bits() / 8;
        while (spectrum_bits() >= fewest_bits && spectrum_bits() % 8 == 0 && header.spectra > before_last + 1 &&
               file_.text(data_offset(rows_ - 1) + (header.spectra - before_last - 1) * bytes, bytes)
                       .find_first_not_of('\0') == std::string::npos)
            --header.spectra;
    }

    void describe_band(const InputSettings& settings) {
        header.step_mhz = to_number<double>(table_.header.text("CHAN_BW")).value_or(0);
        if (const FitsTable::Column column = table_.column("DAT_FREQ"); column.number != 0)
            frequencies_mhz = table_.values(column, 0, 0, header.channels);
        if (!frequencies_mhz.empty() && std::ranges::all_of(frequencies_mhz, [](double mhz) { return mhz > 0; }))
            return;
        frequencies_mhz.clear();
        if (const auto middle_mhz = stated_frequency(settings, [&] { return table_.primary.number("OBSFREQ"); }))
            header.first_mhz = *middle_mhz - header.step_mhz * to_double(header.channels - 1) / 2;
    }

    // OFFS_SUB is a row's middle, from the start of the scan. A jump is lost rows; a row without a time follows on.
    void place_rows(const InputSettings& settings) {
        const FitsTable::Column column = table_.column("OFFS_SUB");
        const auto middle_s = [&](std::uint64_t row) {
            return column.number != 0 ? table_.values(column, row, 0, 1)[0] : 0;
        };
        const double first_s = middle_s(0);
        const bool is_timed = first_s > 0 && std::isfinite(first_s) && row_s_ > 0;
        runs = {{}};
        for (std::uint64_t row = 0; row < rows_; ++row) {
            const double place =
                is_timed ? std::round((middle_s(row) - first_s) / row_s_) * to_double(block_spectra) : 0;
            if (place > to_double(runs.back().place + runs.back().count))
                runs.push_back({row * block_spectra, 0, static_cast<std::uint64_t>(std::min(place, 0x1p59))});
            runs.back().count += std::min(block_spectra, header.spectra - row * block_spectra);
        }
        start_time = stated_time(settings, [&] {
            const TextHeader& primary = table_.primary;
            const double scan_s = primary.number("STT_SMJD").value_or(0) + primary.number("STT_OFFS").value_or(0);
            return time_from_mjd(primary.number("STT_IMJD").value_or(0),
                                 scan_s + (is_timed ? first_s - row_s_ / 2 : earlier_rows() * row_s_));
        });
    }

    // Probes only the first product, since the cross terms may be signed although the powers are not.
    [[nodiscard]] std::vector<std::byte> probe_first_product() const {
        const std::size_t bytes = header.channels * header.bits / 8;
        if (bytes == 0 || spectrum_bits() % 8 != 0)
            return {};
        return probe_bytes(header.spectra * bytes, bytes, [&](std::uint64_t offset, std::span<std::byte> piece) {
            for (std::uint64_t spectrum = offset / bytes; !piece.empty(); ++spectrum, piece = piece.subspan(bytes))
                file_.read(data_offset(spectrum / block_spectra) + spectrum % block_spectra * spectrum_bits() / 8,
                           piece.first(bytes));
        });
    }

    // A column with one value for each channel serves all products.
    [[nodiscard]] std::vector<double> per_channel(const FitsTable::Column& column, std::uint64_t row, const Slab& slab,
                                                  double otherwise) const {
        if (column.number == 0 || column.count == 0)
            return std::vector(slab.channels, otherwise);
        const std::size_t product = column.count >= header.products * header.channels ? slab.product : 0;
        return table_.values(column, row, product * header.channels + slab.first_channel, slab.channels);
    }

    [[nodiscard]] Scaling scaling_of(std::uint64_t row, const Slab& slab) const {
        const std::vector<double> scales = per_channel(scales_, row, slab, 1);
        const std::vector<double> offsets = per_channel(offsets_, row, slab, 0);
        const std::vector<double> weights =
            per_channel(weights_, row, {.first_channel = slab.first_channel, .channels = slab.channels}, 1);
        Scaling scaling;
        for (std::size_t c = 0; c < slab.channels; ++c) {
            scaling.gains.push_back(static_cast<float>(data_.scale * scales[c] * weights[c]));
            scaling.offsets.push_back(
                weights[c] == 0 ? std::numeric_limits<float>::quiet_NaN()
                                : static_cast<float>(((data_.zero - zero_) * scales[c] + offsets[c]) * weights[c]));
        }
        return scaling;
    }

    File file_;
    FitsTable table_;
    FitsTable::Column data_;
    FitsTable::Column scales_;
    FitsTable::Column offsets_;
    FitsTable::Column weights_;
    double zero_;
    double row_s_ = 0;
    std::uint64_t rows_ = 0;
    std::optional<PackedSpectra> values_;
};

} // namespace

// Accepts any FITS file, so that opening one of another kind says what it lacks.
bool is_psrfits(const File& file) {
    return file.text(0, 9) == "SIMPLE  =";
}

std::unique_ptr<Recording> open_psrfits(std::vector<File> files, const InputSettings& settings) {
    RecordingInfo info;
    SpectraFiles parts;
    const Psrfits* first = nullptr;
    PackedSpectra::Packing packing;
    for (File& file : files) {
        auto part = std::make_unique<Psrfits>(std::move(file), settings, info);
        if (first == nullptr) {
            first = part.get();
            packing = part->find_packing(settings, info);
        } else {
            part->follow(*first);
        }
        part->set_packing(packing);
        parts.push_back(std::move(part));
    }
    return join_spectra(std::move(parts), std::move(info), settings);
}

} // namespace ozma
