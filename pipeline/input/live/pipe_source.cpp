#include "pipeline/input/live/pipe_source.hpp"

#include "pipeline/input/formats.hpp"
#include "pipeline/input/headerless.hpp"
#include "pipeline/input/live/sources.hpp"

#include <fmt/core.h>

namespace ozma {
namespace {

// Whole lines of words, as a feeder's message is, and samples never are.
bool is_message(std::string_view text) {
    return text.ends_with('\n') && text.find(' ') != std::string_view::npos &&
           std::ranges::all_of(text, [](char c) { return (c >= ' ' && c <= '~') || std::isspace(c & 0xFF) != 0; });
}

void refuse_message(const PipeBytes& pipe) {
    const std::string_view text = trimmed(pipe.text(), " \t\r\n");
    if (is_message(pipe.text()))
        throw InputError(pipe.name(),
                         fmt::format("holds text, not samples: '{:.200}'", text.substr(0, text.find_first_of("\r\n"))));
}

Format format_in(PipeOpening& opening) {
    if (opening.settings.format)
        return *opening.settings.format;
    return opening.parse_start([&] { return detect_format(opening.start.file()); });
}

std::unique_ptr<LiveSource> open_as(PipeOpening& opening, Format format) {
    switch (format) {
    case Format::wav:
    case Format::dada:
    case Format::fil:
    case Format::tim:
        return open_record_pipe(opening, format);
    case Format::guppi:
        return open_guppi_pipe(opening);
    case Format::vdif:
    case Format::mark5b:
        return open_frame_pipe(opening);
    default:
        if (!headerless_samples(format))
            throw InputError(opening.pipe.name(),
                             fmt::format("is {}, which cannot be read as a stream; give the file to ozma search",
                                         name_of(formats(), format)));
        refuse_message(opening.pipe);
        return open_record_pipe(opening, format);
    }
}

} // namespace

PipeOpening::PipeOpening(const SourceRequest& request)
    : pipe(request.settings.files.front(), request.clock), start(pipe.name()), settings(request.settings),
      is_stopped_(request.is_stopped) {}

void PipeOpening::read_more() {
    if (is_stopped_())
        throw Stopped{};
    pipe.read_more(false);
}

void PipeOpening::wait_for(std::uint64_t bytes) {
    pipe.check_can_hold(bytes);
    while (pipe.held().size() < bytes && !pipe.has_ended())
        read_more();
}

void PipeOpening::gather(std::uint64_t offset) {
    constexpr std::size_t enough_bytes = std::size_t{256} << 10; // as many as probe_bytes() takes
    constexpr double moment_s = 0.3;
    while (pipe.held().size() < offset + enough_bytes && !pipe.has_ended() && pipe.age_s() < moment_s)
        read_more();
}

void PipeOpening::copy_start() {
    start.write_at(copied_bytes_, pipe.held().subspan(copied_bytes_));
    copied_bytes_ = pipe.held().size();
}

// A header is written at once, and two frames of VDIF or Mark5B take at most 32 KiB.
bool PipeOpening::has_shown_all() const {
    constexpr std::size_t longest_header = std::size_t{4} << 20;
    constexpr std::size_t usual_header = std::size_t{32} << 10;
    constexpr double patience_s = 2;
    const std::size_t bytes = pipe.held().size();
    return pipe.has_ended() || bytes >= longest_header ||
           (pipe.age_s() > patience_s && (bytes >= usual_header || is_message(pipe.text())));
}

void PipeOpening::describe(LiveSource& source, const Recording& recording) const {
    if (recording.info.samples == 0)
        throw InputError(pipe.name(), "ends before its first samples");
    source.info = recording.info;
    source.info.inputs = source.info.files = settings.files;
    source.pace = pipe.is_file() ? LiveSource::Pace::replay : LiveSource::Pace::either;
    source.first_arrival = pipe.first_arrival();
    source.seen_samples = recording.info.samples;
    source.seen_at = pipe.last_arrival();
}

std::unique_ptr<LiveSource> open_pipe_source(const SourceRequest& request) try {
    PipeOpening opening(request);
    opening.gather(0);
    if (opening.pipe.held().empty())
        throw InputError(opening.pipe.name(),
                         opening.pipe.is_file() ? "is empty" : "is empty; check the program that feeds it")
            .about("input");
    std::optional<Format> format;
    try {
        format = format_in(opening);
    } catch (const InputError&) {
        refuse_message(opening.pipe);
        throw;
    }
    return open_as(opening, *format);
} catch (const PipeOpening::Stopped&) {
    return nullptr;
}

} // namespace ozma
