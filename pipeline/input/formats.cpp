#include "pipeline/input/formats.hpp"

#include "pipeline/input/guppi.hpp"
#include "pipeline/input/headerless.hpp"
#include "pipeline/input/setiathome.hpp"
#include "pipeline/input/vdif.hpp"
#include "pipeline/names.hpp"

namespace ozma {
namespace {

Format detect(const File& file) {
    for (const FormatEntry& entry : formats())
        if (entry.recognizes != nullptr && entry.recognizes(file))
            return entry.value;
    if (const auto format = format_from_extension(file.path()))
        return *format;
    throw InputError(file.path(), "neither its content nor its name shows a known format; give --format, one of: " +
                                      list_names(formats()));
}

Format common_format(const std::vector<File>& files) {
    const Format format = detect(files.front());
    for (const File& file : files)
        if (detect(file) != format)
            throw InputError(file.path(), "is not " + name_of(formats(), format) +
                                              " like the first input; search different recordings separately");
    return format;
}

} // namespace

std::span<const FormatEntry> formats() {
    static const std::vector<FormatEntry> table{
        {"cu8", Format::cu8, {".cu8"}, nullptr, open_headerless},
        {"cs8", Format::cs8, {".cs8"}, nullptr, open_headerless},
        {"cs16", Format::cs16, {".cs16"}, nullptr, open_headerless},
        {"cf32", Format::cf32, {".cf32", ".c64", ".cfile"}, nullptr, open_headerless},
        {"cs1", Format::cs1, {".cs1"}, nullptr, open_headerless},
        {"setiathome", Format::setiathome, {".wu", ".sah"}, is_setiathome, open_setiathome},
        {"guppi", Format::guppi, {}, is_guppi, open_guppi}, // other programs use .raw too
        {"vdif", Format::vdif, {".vdif"}, is_vdif, open_vdif},
    };
    return table;
}

std::optional<Format> format_from_extension(const std::filesystem::path& path) {
    const std::string extension = lower_case(path.extension().string());
    for (const FormatEntry& entry : formats())
        if (std::ranges::find(entry.extensions, extension) != entry.extensions.end())
            return entry.value;
    return std::nullopt;
}

std::unique_ptr<Recording> open_recording(const InputSettings& settings) {
    if (settings.files.empty())
        throw InputError("no input; name a recording");
    std::vector<File> files;
    for (const std::filesystem::path& path : settings.files)
        if (files.emplace_back(path).size() == 0)
            throw InputError(path, "is empty");

    InputSettings resolved = settings;
    resolved.format = settings.format ? *settings.format : common_format(files);
    auto recording = row_of(formats(), *resolved.format).open(std::move(files), resolved);

    RecordingInfo& info = recording->info;
    info.format = *resolved.format;
    info.sample_rate_hz = settings.sample_rate_hz.value_or(info.sample_rate_hz);
    if (settings.center_frequency_hz)
        info.center_frequency_hz = settings.center_frequency_hz;
    if (settings.start_time)
        info.start_time = settings.start_time;
    if (info.sample_rate_hz <= 0)
        throw InputError(settings.files.front(), "does not say its sample rate; give --sample-rate");
    return recording;
}

} // namespace ozma
