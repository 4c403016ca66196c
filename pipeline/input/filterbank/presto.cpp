#include "pipeline/input/filterbank/presto.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/input/file_sequence.hpp"
#include "pipeline/input/filterbank/filterbank.hpp"
#include "pipeline/input/filterbank/packed_spectra.hpp"
#include "pipeline/input/overrides.hpp"
#include "pipeline/input/text_header.hpp"

#include <fmt/core.h>

namespace ozma {
namespace {

constexpr std::size_t max_description_bytes = std::size_t{1} << 20;

// Lines of the form "LABEL (UNIT) = VALUE". Writers differ in the labels' ends, so each goes by its start.
struct Description {
    explicit Description(const File& file) : values(file.path()) {
        constexpr std::array<std::string_view, 12> labels{"Telescope",
                                                          "Object",
                                                          "J2000 Right Ascension",
                                                          "J2000 Declination",
                                                          "Epoch",
                                                          "Barycentered",
                                                          "Number of bins",
                                                          "Width of each time series bin",
                                                          "Dispersion measure",
                                                          "Central freq of low channel",
                                                          "Number of channels",
                                                          "Channel bandwidth"};
        const std::string text = replaced(file.text(0, max_description_bytes), "\r", "\n");
        for (const std::string_view line : split(text, '\n')) {
            const std::string_view value = trimmed(line.substr(line.rfind('=') + 1));
            if (line.starts_with("Any additional notes"))
                break;
            if (line.starts_with("On/Off bin pair"))
                add_run(split(value, ','));
            for (const std::string_view label : labels)
                if (line.starts_with(label))
                    values.add(label, value);
        }
        values.require(!values.text("Number of bins").empty() || !values.text("Width of each time series bin").empty(),
                       "does not describe a time series as PRESTO's .inf files do, in plain text");
    }

    // Takes a pair of the first and the last bin that were observed. PRESTO has padded what lies between such pairs.
    void add_run(const std::vector<std::string_view>& pair) {
        const double first = to_number<double>(pair.front()).value_or(-1);
        const double last = to_number<double>(pair.back()).value_or(-1);
        values.require(pair.size() == 2 && first >= 0 && first <= last && last < 0x1p53,
                       "has an On/Off bin pair that is not two rising counts");
        const auto start = static_cast<std::uint64_t>(first);
        if (last > first)
            runs.push_back({start, static_cast<std::uint64_t>(last) + 1 - start, start});
    }

    TextHeader values;
    std::vector<SpectraRun> runs;
};

class PrestoSeries final : public SpectraFile {
public:
    PrestoSeries(const Description& description, File file, const InputSettings& settings, RecordingInfo& info)
        : SpectraFile(file.path()), file_(std::move(file)),
          values_({.channels = 1, .first_mhz = {}, .source = {}}, {}) {
        const TextHeader& values = description.values;
        header.channels = 1;
        header.spectra = file_.size() / sizeof(float);
        if (const std::uint64_t spare = file_.size() % sizeof(float); spare > 0)
            info.warnings.push_back(cut_warning(file_, "sample", spare));
        if (const std::uint64_t stated = values.count("Number of bins", header.spectra); stated != header.spectra)
            info.warnings.push_back(fmt::format("{}: holds {} samples, which are read, but its .inf says {}",
                                                path.string(), header.spectra, stated));
        for (const SpectraRun& run : description.runs)
            if (run.first < header.spectra)
                runs.push_back({run.first, std::min(run.count, header.spectra - run.first), run.place});

        header.spectrum_s =
            stated_rate(settings, [&] { return values.number("Width of each time series bin").value_or(0); });
        start_time = stated_time(settings, [&] { return values.mjd("Epoch"); });
        header.source = {values.text("Object"), from_sexagesimal(values.text("J2000 Right Ascension")),
                         from_sexagesimal(values.text("J2000 Declination")), telescope_id_of(values.text("Telescope"))};
        channel_dm = values.number("Dispersion measure");
        if (values.text("Barycentered") == "1")
            header.source.time_frame = TimeFrame::barycentric;

        // The series has the arrival times of the highest channel.
        const double width_mhz = std::abs(values.number("Channel bandwidth").value_or(0));
        header.step_mhz = width_mhz > 0 ? -width_mhz : -nominal_series_mhz;
        const double channels = std::max(values.number("Number of channels").value_or(1), 1.0);
        if (const auto low_mhz =
                stated_frequency(settings, [&] { return values.number("Central freq of low channel"); });
            low_mhz > 0)
            header.first_mhz = *low_mhz + (channels - 1) * width_mhz;
    }

    void read(const Slab& slab, std::span<float> floats) const override { values_.read(file_, 0, slab, floats); }

private:
    File file_;
    PackedSpectra values_;
};

} // namespace

bool is_presto(const File& file) {
    return (has_extension(file.path(), ".dat") && is_there(partner_of(file.path(), ".inf"))) ||
           file.text(0, 64).find("Data file name without suffix") != std::string::npos;
}

std::unique_ptr<Recording> open_presto(std::vector<File> files, const InputSettings& settings) {
    // NAME.* in a shell gives both files of the pair.
    const std::filesystem::path& named = files.front().path();
    for (const File& file : files)
        if (std::filesystem::path(file.path()).replace_extension() != std::filesystem::path(named).replace_extension())
            throw InputError(file.path(), "PRESTO's series do not continue each other; search them one at a time");
    const bool is_description = has_extension(named, ".inf");
    const File description(is_description ? named : partner_of(named, ".inf"));
    return open_presto_pair(description, is_description ? File(partner_of(named, ".dat")) : std::move(files.front()),
                            settings);
}

std::unique_ptr<Recording> open_presto_pair(const File& description, File series, const InputSettings& settings) {
    RecordingInfo info;
    info.files = {description.path(), series.path()};
    SpectraFiles parts;
    parts.push_back(std::make_unique<PrestoSeries>(Description(description), std::move(series), settings, info));
    return join_spectra(std::move(parts), std::move(info), settings);
}

} // namespace ozma
