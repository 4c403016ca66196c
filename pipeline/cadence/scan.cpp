#include "pipeline/cadence/scan.hpp"

#include "pipeline/number.hpp"
#include "pipeline/output/hdf5.hpp"
#include "pipeline/output/hdf5_values.hpp"
#include "pipeline/output/result_folder.hpp"

namespace ozma {
namespace {

constexpr const char* damaged = "is not a result of Ozma's, or is damaged";

H5::Attribute single(const H5::H5Object& object, const std::string& name) {
    H5::Attribute attribute = object.openAttribute(name);
    if (attribute.getSpace().getSimpleExtentNpoints() != 1)
        throw InputError(damaged);
    return attribute;
}

double number(const H5::H5Object& object, const std::string& name) {
    double value = 0;
    single(object, name).read(H5::PredType::NATIVE_DOUBLE, &value);
    return value;
}

std::string text(const H5::H5Object& object, const std::string& name) {
    std::string value;
    if (object.attrExists(name))
        single(object, name).read(text_type(), value);
    return value;
}

std::size_t length_of(const H5::DataSet& data) {
    const auto length = static_cast<std::size_t>(data.getSpace().getSimpleExtentNpoints());
    if (length > data.getStorageSize())
        throw InputError(damaged);
    return length;
}

std::vector<double> numbers(const H5::DataSet& data) {
    std::vector<double> values(length_of(data));
    data.read(values.data(), H5::PredType::NATIVE_DOUBLE);
    return values;
}

std::vector<std::string> texts(const H5::DataSet& data) {
    std::vector<char*> pointers(length_of(data));
    if (pointers.empty())
        return {};
    data.read(pointers.data(), text_type());
    std::vector<std::string> values;
    for (const char* const pointer : pointers)
        values.emplace_back(pointer != nullptr ? pointer : "");
    H5::DataSet::vlenReclaim(pointers.data(), text_type(), data.getSpace());
    return values;
}

std::vector<Candidate> read_tracks(const H5::Group& table) {
    const std::vector<std::string> kinds = texts(table.openDataSet("kind"));
    std::vector<Candidate> rows(kinds.size());
    const auto fill = [&](const auto& values, auto set) {
        if (values.size() != rows.size())
            throw InputError(damaged);
        for (std::size_t i = 0; i < rows.size(); ++i)
            set(rows[i], values[i]);
    };
    const auto column = [&]<typename Field>(const char* name, Field Candidate::*field) {
        fill(numbers(table.openDataSet(name)), [&](Candidate& row, double value) {
            if constexpr (std::is_integral_v<Field>)
                row.*field = static_cast<Field>(value >= 0 ? std::min(value, 0x1p53) : 0);
            else if (std::isfinite(value))
                row.*field = value;
        });
    };
    fill(kinds, [](Candidate& row, const std::string& kind) { row.kind = kind == "drift" ? Kind::drift : Kind::line; });
    fill(texts(table.openDataSet("flags")), [](Candidate& row, const std::string& flags) {
        for (const std::string_view name : split(flags, ' '))
            if (!name.empty())
                row.flags.push_back(value_named(flag_names, name));
    });
    column("channel", &Candidate::channel);
    column("bin", &Candidate::bin);
    column("time_s", &Candidate::time_s);
    column("frequency_hz", &Candidate::frequency_hz);
    column("drift_hz_per_s", &Candidate::drift_hz_per_s);
    column("width_s", &Candidate::width_s);
    column("power", &Candidate::power);
    column("sigma", &Candidate::sigma);
    column("snr", &Candidate::snr);
    column("kurtosis", &Candidate::kurtosis);
    std::erase_if(rows, [](const Candidate& row) { return row.kind != Kind::drift; });
    if (std::ranges::any_of(rows,
                            [](const Candidate& row) { return !row.drift_hz_per_s || row.width_s.value_or(0) <= 0; }))
        throw InputError(damaged);
    return rows;
}

std::vector<Interval> read_bands(const H5::DataSet& data) {
    const std::vector<double> edges_hz = numbers(data);
    std::vector<Interval> bands;
    for (std::size_t i = 0; i + 1 < edges_hz.size(); i += 2)
        bands.push_back({edges_hz[i], edges_hz[i + 1]});
    return bands;
}

Scan read_file(const std::filesystem::path& name, const std::filesystem::path& path) try {
    H5::Exception::dontPrint();
    const H5::H5File file(path.string(), H5F_ACC_RDONLY);
    const H5::Group root = file.openGroup("/");
    if (text(root, "format") != "ozma results")
        throw InputError(damaged);
    if (number(root, "format_version") > results_format_version)
        throw InputError("is from a later Ozma; upgrade to read it");
    if (!root.nameExists("drift"))
        throw InputError("is not the result of a drift search; search again with --search drift");
    const H5::Group recording = root.openGroup("recording");
    if (!recording.attrExists("start_time"))
        throw InputError("does not say when its recording starts; search again with --start-time");

    const H5::Group drift = root.openGroup("drift");
    const H5::Group table = root.openGroup("candidates");
    return {.name = name,
            .source = text(recording, "source"),
            .start_time = parse_time(text(recording, "start_time")),
            .search = {.resolution_hz = number(drift, "resolution_hz"),
                       .spectrum_s = number(drift, "spectrum_s"),
                       .smeared = number(drift, "smeared") != 0,
                       .max_drift_hz_per_s = number(drift, "max_drift_hz_per_s"),
                       .start_s = number(drift, "start_s"),
                       .duration_s = number(drift, "duration_s"),
                       .threshold_snr = number(drift, "threshold_snr"),
                       .bands_hz = read_bands(drift.openDataSet("bands_hz")),
                       .left_out = read_tracks(drift.openGroup("left_out"))},
            .tracks = read_tracks(table),
            .truncated = number(table, "truncated") != 0};
} catch (const H5::Exception&) {
    throw InputError(damaged);
}

} // namespace

Scan read_scan(const std::filesystem::path& path) {
    std::error_code ignored;
    const std::filesystem::path file = is_directory(path, ignored) ? ResultFolder(path).results_path() : path;
    if (!is_regular_file(file, ignored))
        throw InputError(path, "holds no result; give the folder that 'ozma search --search drift' wrote");
    return naming(file, [&] { return read_file(path, file); });
}

} // namespace ozma
