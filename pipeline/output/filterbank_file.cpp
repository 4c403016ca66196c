#include "pipeline/output/filterbank_file.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/core/threads.hpp"
#include "pipeline/input/file.hpp"
#include "pipeline/input/hdf5_access.hpp"
#include "pipeline/output/hdf5_values.hpp"

namespace ozma {
namespace {

constexpr std::uint64_t block_values = 1 << 19;

// To ddmmss.s, written as one number.
double packed_angle(double value) {
    const double seconds = std::round(std::abs(value) * 3600e6) / 1e6;
    const double minutes = std::floor(seconds / 60);
    return std::copysign(std::floor(minutes / 60) * 1e4 + std::fmod(minutes, 60) * 100 + (seconds - 60 * minutes),
                         value);
}

// The keywords that .fil and .h5 files share. blimpy fails on any other keyword in a .fil file.
template <typename Put>
void put_common(const FilterbankHeader& header, Put put, const FilExtras& extras = {}) {
    put("telescope_id", header.source.telescope_id);
    put("machine_id", 0);
    put("data_type", extras.is_series ? 2 : 1);
    put("source_name", plain_name(header.source));
    put("az_start", 0.0);
    put("za_start", 0.0);
    if (header.first_mhz)
        put("fch1", *header.first_mhz);
    put("foff", header.step_mhz);
    put("nchans", static_cast<std::int32_t>(header.channels));
    put("nbeams", 1);
    put("ibeam", 1);
    put("nbits", static_cast<std::int32_t>(extras.bits));
    put("tstart", header.start_mjd);
    put("tsamp", header.spectrum_s);
    put("nifs", 1);
    if (header.source.time_frame != TimeFrame::topocentric)
        put(header.source.time_frame == TimeFrame::barycentric ? "barycentric" : "pulsarcentric", 1);
}

class FilText {
public:
    void add(const std::string& word) {
        add(static_cast<std::int32_t>(word.size()));
        text += word;
    }
    template <typename Number>
    void add(Number number) {
        text.append(reinterpret_cast<const char*>(&number), sizeof number);
    }

    std::string text;
};

// HDF5 lays the file out, with the data in one piece that it leaves unwritten. So threads can fill that at once.
std::uint64_t start_h5(const std::filesystem::path& path, const DraftFile& draft, const FilterbankHeader& header) try {
    const auto held = hold_interrupts(); // or creating the file could bring back a draft that an interrupt removed
    const auto library = hold_hdf5();
    H5::Exception::dontPrint();
    H5::H5File file(draft.draft_path().string(), H5F_ACC_TRUNC, H5::FileCreatPropList::DEFAULT, unlocked_access());
    H5::Group root = file.openGroup("/");
    set_attribute(root, "CLASS", std::string("FILTERBANK"));
    set_attribute(root, "VERSION", std::string("1.0"));
    if (!header.zero_in_middle)
        set_attribute(root, "zero_in_middle", 0);

    const H5::DSetCreatPropList layout;
    layout.setAllocTime(H5D_ALLOC_TIME_EARLY);
    layout.setFillTime(H5D_FILL_TIME_NEVER);
    const std::array<hsize_t, 3> shape{header.spectra, 1, header.channels};
    H5::DataSet data = root.createDataSet("data", H5::PredType::NATIVE_FLOAT, H5::DataSpace(3, shape.data()), layout);
    put_common(header, [&](const std::string& name, auto value) { set_attribute(data, name, value); });
    set_attribute(data, "src_raj", header.source.ra_hours.value_or(0));
    set_attribute(data, "src_dej", header.source.dec_degrees.value_or(0));
    if (header.coarse_bins > 0)
        set_attribute(data, "nfpc", header.coarse_bins);
    file.flush(H5F_SCOPE_GLOBAL);
    return data.getOffset();
} catch (const H5::Exception& error) {
    throw std::runtime_error(path.string() + ": cannot be written: " + error.getDetailMsg());
}

} // namespace

// turboSETI's hit lists are split at colons and tabs, and SIGPROC's own programs keep a name in 80 bytes.
std::string plain_name(const Target& source) {
    std::string name = source.name.empty() ? "unknown" : source.name.substr(0, 79);
    std::ranges::replace_if(
        name, [](char c) { return c < ' ' || c > '~' || c == ':'; }, '_');
    return name;
}

std::string fil_header_text(const FilterbankHeader& header, const FilExtras& extras) {
    FilText fil;
    const auto put = [&](const std::string& name, auto value) {
        fil.add(name);
        fil.add(value);
    };
    fil.add(std::string("HEADER_START"));
    put_common(header, put, extras);
    put("src_raj", packed_angle(header.source.ra_hours.value_or(0)));
    put("src_dej", packed_angle(header.source.dec_degrees.value_or(0)));
    if (extras.is_signed)
        put("signed", std::int8_t{-1}); // as SIGPROC has it
    if (extras.is_series && extras.series_dm)
        put("refdm", *extras.series_dm);
    if (extras.coarse_bins > 0)
        put("nfpc", static_cast<std::int32_t>(extras.coarse_bins));
    if (!extras.frequencies_mhz.empty()) {
        fil.add(std::string("FREQUENCY_START"));
        for (const double mhz : extras.frequencies_mhz)
            put("fchannel", mhz);
        fil.add(std::string("FREQUENCY_END"));
    }
    fil.add(std::string("HEADER_END"));
    return fil.text;
}

FilterbankFile::FilterbankFile(const std::filesystem::path& path, Format format, const FilterbankHeader& header,
                               Pieces pieces)
    : draft_(path), spectra_(header.spectra), channels_(header.channels),
      block_spectra_(pieces == Pieces::narrow ? std::max<std::uint64_t>(block_values / channels_, 1) : 1) {
    const std::uint64_t data_bytes = header.spectra * channels_ * sizeof(float);
    if (format == Format::h5) {
        constexpr std::uint64_t room_for_header = 65536;
        draft_.reserve(data_bytes + room_for_header); // checks for room, since HDF5 cannot recover from a failed write
        data_offset_ = start_h5(path, draft_, header);
    } else {
        const std::string text = fil_header_text(header);
        draft_.write(text);
        data_offset_ = text.size();
    }
    draft_.reserve(data_offset_ + data_bytes);
}

void FilterbankFile::write(std::uint64_t first_spectrum, std::uint64_t first_channel, std::size_t channels,
                           std::span<const float> values) {
    if (channels == channels_)
        return draft_.write_at(offset_of(first_spectrum * channels_), std::as_bytes(values));
    if (const std::lock_guard lock(mutex_); block_spectra_ > 1)
        strips_[first_channel] = channels;
    for (std::uint64_t spectrum = first_spectrum; !values.empty();) {
        const std::uint64_t first = spectrum - spectrum % block_spectra_;
        const std::uint64_t spectra = spectra_in_block_from(first);
        const std::size_t count = std::min<std::uint64_t>(values.size(), (first + spectra - spectrum) * channels);
        draft_.write_at(offset_of(first * channels_ + first_channel * spectra + (spectrum - first) * channels),
                        std::as_bytes(values.first(count)));
        values = values.subspan(count);
        spectrum += count / channels;
    }
}

void FilterbankFile::finish(std::size_t threads) {
    constexpr std::size_t most_threads = 4; // writes to one file take turns
    if (!strips_.empty()) {
        const File file(draft_.draft_path());
        run_all((spectra_ + block_spectra_ - 1) / block_spectra_, std::min(threads, most_threads),
                [&](std::size_t block) {
                    const std::uint64_t first = block * block_spectra_;
                    const std::uint64_t spectra = spectra_in_block_from(first);
                    std::vector<float> strips(spectra * channels_);
                    std::vector<float> ordered(strips.size());
                    file.read(offset_of(first * channels_), std::as_writable_bytes(std::span(strips)));
                    for (const auto& [channel, width] : strips_)
                        for (std::size_t spectrum = 0; spectrum < spectra; ++spectrum)
                            std::copy_n(&strips[channel * spectra + spectrum * width], width,
                                        &ordered[spectrum * channels_ + channel]);
                    draft_.write_at(offset_of(first * channels_), std::as_bytes(std::span(ordered)));
                });
    }
    draft_.finish();
}

} // namespace ozma
