#include "pipeline/output/hdf5.hpp"

#include "pipeline/input/formats.hpp"
#include "pipeline/number.hpp"
#include "pipeline/output/columns.hpp"

#include <H5Cpp.h>

#include <limits>

namespace ozma {
namespace {

H5::StrType text_type() {
    H5::StrType type(H5::PredType::C_S1, H5T_VARIABLE);
    type.setCset(H5T_CSET_UTF8);
    return type;
}

template <typename T>
auto type_of() {
    if constexpr (std::is_same_v<T, const char*>)
        return text_type();
    else if constexpr (std::is_same_v<T, float>)
        return H5::FloatType(H5::PredType::NATIVE_FLOAT);
    else if constexpr (std::is_same_v<T, double>)
        return H5::FloatType(H5::PredType::NATIVE_DOUBLE);
    else
        return H5::IntType(H5::PredType::NATIVE_INT64);
}

void set(H5::H5Object& object, const std::string& name, const std::string& text) {
    object.createAttribute(name, text_type(), H5::DataSpace()).write(text_type(), text);
}

template <typename T>
requires std::is_arithmetic_v<T>
void set(H5::H5Object& object, const std::string& name, T number) {
    const auto value = static_cast<std::conditional_t<std::is_floating_point_v<T>, double, std::int64_t>>(number);
    const auto type = type_of<std::remove_const_t<decltype(value)>>();
    object.createAttribute(name, type, H5::DataSpace()).write(type, &value);
}

template <typename T>
H5::DataSet add(H5::Group& group, const std::string& name, const std::vector<T>& values,
                std::vector<hsize_t> shape = {}) {
    if (shape.empty())
        shape = {values.size()};
    const H5::DataSpace space(static_cast<int>(shape.size()), shape.data());
    const auto type = type_of<T>();
    H5::DataSet dataset = group.createDataSet(name, type, space);
    if (!values.empty())
        dataset.write(values.data(), type);
    return dataset;
}

void add_texts(H5::Group& group, const std::string& name, const std::vector<std::string>& texts) {
    std::vector<const char*> pointers(texts.size());
    std::ranges::transform(texts, pointers.begin(), &std::string::c_str);
    add(group, name, pointers);
}

template <typename Value>
auto column_values(const std::vector<Candidate>& candidates, Value value) {
    std::vector<decltype(value(Candidate{}))> values(candidates.size());
    std::ranges::transform(candidates, values.begin(), value);
    return values;
}

void add_candidates(H5::Group group, const SearchResult& result) {
    set(group, "truncated", result.truncated);
    for (const Column& column : candidate_columns()) {
        const std::string name(column.name);
        if (const auto* text = std::get_if<Column::Text>(&column.value))
            add_texts(group, name, column_values(result.candidates, *text));
        else if (const auto* count = std::get_if<Column::Count>(&column.value))
            add(group, name, column_values(result.candidates, *count));
        else
            add(group, name, column_values(result.candidates, [&](const Candidate& candidate) {
                    return std::get<Column::Measure>(column.value)(candidate).value_or(
                        std::numeric_limits<double>::quiet_NaN());
                }));
    }
}

void add_spectra(H5::Group& root, const SearchResult& result) {
    const Axes& axes = result.axes;
    const std::size_t channels = axes.recording().channels();
    std::vector<double> first_frequencies_hz(channels);
    for (std::size_t channel = 0; channel < channels; ++channel)
        first_frequencies_hz[channel] = axes.frequency_hz(channel, 0);
    add(root, "first_frequency_hz", first_frequencies_hz);
    add(root, "valid_spectra", result.valid_spectra);

    H5::DataSet spectrum = add(root, "mean_spectrum", result.mean_spectrum, {channels, axes.bins()});
    set(spectrum, "fft_size", axes.fft_size());
    set(spectrum, "bin_step_hz", axes.bin_step_hz());

    const Waterfall& waterfall = result.waterfall;
    H5::DataSet picture = add(root, "waterfall", waterfall.means(), {channels, waterfall.rows(), waterfall.columns()});
    set(picture, "row_s", real(waterfall.row_spectra()) * axes.spectrum_s());
    set(picture, "column_bins", waterfall.column_bins());
}

void add_recording(H5::Group group, const RecordingInfo& info) {
    set(group, "format", name_of(formats(), info.format));
    set(group, "sample_rate_hz", info.sample_rate_hz);
    if (info.center_frequency_hz)
        set(group, "center_frequency_hz", *info.center_frequency_hz);
    if (info.start_time)
        set(group, "start_time", format_time(*info.start_time));
    set(group, "channels", info.channels());
    set(group, "polarizations", info.polarizations);
    set(group, "bits", info.sample_format.bits);
    set(group, "complex", info.sample_format.complex);
    set(group, "samples", info.samples);
}

void add_provenance(H5::Group group, const SearchResult& result, const std::string& job_yaml) {
    set(group, "ozma_version", std::string(OZMA_VERSION));
    set(group, "created", format_time(std::chrono::system_clock::now()));
    set(group, "device", result.device);
    set(group, "verified", result.verified);
    set(group, "elapsed_s", result.elapsed_s);
    set(group, "job", job_yaml);
    std::vector<std::string> warnings = result.axes.recording().warnings;
    warnings.insert(warnings.end(), result.warnings.begin(), result.warnings.end());
    add_texts(group, "warnings", warnings);
}

} // namespace

// The file is built in memory, because HDF5 does not recover from a failed write.
std::vector<std::byte> results_hdf5(const SearchResult& result, const std::string& job_yaml) try {
    constexpr std::size_t growth_bytes = std::size_t{1} << 20;
    H5::Exception::dontPrint();
    H5::FileAccPropList in_memory;
    in_memory.setCore(growth_bytes, false);
    H5::H5File file("/dev/null/results.h5", H5F_ACC_TRUNC, H5::FileCreatPropList::DEFAULT, in_memory); // never on disk
    H5::Group root = file.openGroup("/");
    set(root, "format", std::string("ozma results"));
    set(root, "format_version", results_format_version);
    add_candidates(root.createGroup("candidates"), result);
    add_spectra(root, result);
    add_recording(root.createGroup("recording"), result.axes.recording());
    add_provenance(root.createGroup("provenance"), result, job_yaml);

    file.flush(H5F_SCOPE_GLOBAL);
    std::vector<std::byte> bytes(
        static_cast<std::size_t>(std::max<ssize_t>(0, H5Fget_file_image(file.getId(), nullptr, 0))));
    if (H5Fget_file_image(file.getId(), bytes.data(), bytes.size()) <= 0)
        throw H5::FileIException("H5Fget_file_image", "the file's image is not to be had");
    return bytes;
} catch (const H5::Exception& error) {
    throw std::runtime_error("results.h5 cannot be made: " + error.getDetailMsg());
}

} // namespace ozma
