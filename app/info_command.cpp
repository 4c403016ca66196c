#include "app/command.hpp"
#include "app/console.hpp"
#include "config/quantity.hpp"
#include "pipeline/input/first_samples.hpp"
#include "pipeline/input/formats.hpp"
#include "pipeline/number.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

namespace ozma {
namespace {

using Samples = std::vector<std::complex<float>>;

struct InfoRequest {
    bool json = false;
    std::optional<std::size_t> samples;
};

void print_json(const RecordingInfo& info, const std::optional<Samples>& samples) {
    using Json = nlohmann::ordered_json;
    Json object{{"format", name_of(formats(), info.format)},
                {"sample_rate_hz", info.sample_rate_hz},
                {"center_frequency_hz", info.center_frequency_hz ? Json(*info.center_frequency_hz) : Json()},
                {"start_time", info.start_time ? Json(format_time(*info.start_time)) : Json()},
                {"channels", info.channels()},
                {"polarizations", info.polarizations},
                {"bits", info.sample_format.bits},
                {"complex", info.sample_format.complex},
                {"samples", info.samples},
                {"duration_s", real(info.samples) / info.sample_rate_hz}};
    if (samples) {
        Json& pairs = object["first_samples"] = Json::array();
        for (const std::complex<float> sample : *samples)
            pairs.push_back({sample.real(), sample.imag()});
    }
    fmt::print("{}\n", object.dump(2));
}

void print_text(const RecordingInfo& info, const std::optional<Samples>& samples) {
    const auto row = [](std::string_view label, const auto& value) { fmt::print("{:<18}{}\n", label, value); };
    constexpr int all_digits = 13;
    row("Format", fmt::format("{}, {}-bit {}", name_of(formats(), info.format), info.sample_format.bits,
                              info.sample_format.complex ? "complex" : "real"));
    row("Channels", info.channels());
    row("Polarizations", info.polarizations);
    row("Sample rate", with_prefix(info.sample_rate_hz, "Hz", all_digits));
    row("Centre frequency",
        info.center_frequency_hz ? with_prefix(*info.center_frequency_hz, "Hz", all_digits) : "unknown");
    row("Start", info.start_time ? format_time(*info.start_time) : "unknown");
    row("Length", counted(info.samples, "sample") + ", " + with_prefix(real(info.samples) / info.sample_rate_hz, "s"));
    for (std::size_t i = 0; samples && i < samples->size(); ++i) {
        const std::complex<float> sample = (*samples)[i];
        row(i == 0 ? "First samples" : "", info.sample_format.complex
                                               ? fmt::format("{} {:+}i", sample.real(), sample.imag())
                                               : fmt::format("{}", sample.real()));
    }
}

void show(const InputSettings& input, const InfoRequest& request) {
    const std::unique_ptr<Recording> recording = open_recording(input);
    for (const std::string& warning : recording->info.warnings)
        print_message("warning: " + warning);
    const auto samples = request.samples ? std::optional(first_samples(*recording, 0, *request.samples)) : std::nullopt;
    (request.json ? print_json : print_text)(recording->info, samples);
}

} // namespace

Command info_command() {
    constexpr std::uint64_t max_samples = std::uint64_t{1} << 24;
    const auto job = std::make_shared<Job>();
    const auto request = std::make_shared<InfoRequest>();
    std::vector<Argument> arguments =
        job_arguments(job, [](const JobOption& option) { return option.role == JobOption::Role::input; });
    arguments.push_back({{"json", Syntax::Form::flag, "", "Print one JSON object"},
                         [request](const Words& words) { request->json = parse_switch(words[0]); }});
    arguments.push_back({{"samples", Syntax::Form::value, "N", "Also print the first N samples of the first stream"},
                         [request](const Words& words) { request->samples = parse_count(words[0], 0, max_samples); }});
    return {"info", "Show what a recording holds", "ozma info scan.0000.raw --json", arguments,
            [job, request] { show(job->input, *request); }};
}

} // namespace ozma
