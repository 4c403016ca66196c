#include "app/command.hpp"
#include "app/console.hpp"
#include "app/headerless_formats.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/core/quantity.hpp"
#include "pipeline/simulate/simulation.hpp"
#include "pipeline/storage/draft_file.hpp"
#include "pipeline/storage/output_claim.hpp"

#include <fmt/core.h>

namespace ozma {
namespace {

constexpr std::uint64_t max_count = std::uint64_t{1} << 53;
constexpr std::uint64_t default_samples = 64 * snr_fft_size;

struct SimulateRequest {
    std::filesystem::path output;
    std::optional<Format> format;
    std::optional<double> duration_s;
    bool overwrite = false;
    Simulation simulation;
};

Words fields_of(const std::string& text, std::size_t fewest, std::size_t most) {
    const std::vector<std::string_view> fields = split(text, ':');
    if (fields.size() < fewest || fields.size() > most)
        throw InputError(fmt::format("'{}' needs {} {} {} values with colons between them; see 'ozma simulate --help'",
                                     text, fewest, fewest + 1 == most ? "or" : "to", most));
    return {fields.begin(), fields.end()};
}

// Reads FREQ:SNR and the fields after them, of which the last is optional.
std::pair<Tone, Words> parse_tone(const std::string& text, std::size_t most_fields) {
    const Words fields = fields_of(text, most_fields - 1, most_fields);
    return {{parse_hertz(fields[0]), positive(parse_number(fields[1]), fields[1])}, {fields.begin() + 2, fields.end()}};
}

void add_tones(Simulation& simulation, const Words& words) {
    for (const std::string& word : words) {
        auto [tone, rest] = parse_tone(word, 3);
        tone.drift_hz_per_s = rest.empty() ? 0 : parse_number(rest[0]);
        simulation.tones.push_back(tone);
    }
}

void add_bursts(Simulation& simulation, const Words& words) {
    for (const std::string& word : words) {
        auto [tone, rest] = parse_tone(word, 4);
        tone.start_s = parse_seconds(rest[0]);
        tone.duration_s =
            rest.size() > 1 ? positive(parse_seconds(rest[1]), rest[1]) : snr_fft_size / simulation.sample_rate_hz;
        simulation.tones.push_back(tone);
    }
}

void add_pulses(Simulation& simulation, const Words& words) {
    for (const std::string& word : words) {
        const Words fields = fields_of(word, 3, 7);
        const auto duration = [&](std::size_t i) {
            return i < fields.size() ? positive(parse_seconds(fields[i]), fields[i]) : 0;
        };
        const auto rate = [&](std::size_t i) { return i < fields.size() ? parse_number(fields[i]) : 0; };
        simulation.pulses.push_back({parse_number(fields[0]), positive(parse_number(fields[1]), fields[1]),
                                     parse_seconds(fields[2]), duration(3), duration(4), rate(5), rate(6)});
    }
}

// What a search must be told.
std::string flags_for(const SimulateRequest& request) {
    const Simulation& simulation = request.simulation;
    std::string flags = fmt::format("--sample-rate {}", simulation.sample_rate_hz);
    if (request.format && request.format != format_from_extension(request.output))
        flags += " --format " + name_of(formats(), *request.format);
    if (!simulation.pulses.empty())
        flags += fmt::format(" --center-frequency {}{} --search pulse", simulation.center_frequency_hz,
                             simulation.sideband == Sideband::lower ? " --sideband lower" : "");
    return flags;
}

void write_recording(SimulateRequest& request) {
    if (request.output.empty())
        throw InputError("there is no file to write; give -o FILE");
    const std::optional<Format> format = request.format ? request.format : format_from_extension(request.output);
    const std::optional<fft::SampleFormat> samples = format ? headerless_samples(*format) : std::nullopt;
    if (!samples)
        throw InputError(request.output, "give --format, or end the name in it: " + list_names(headerless_formats()));
    const OutputClaim claim(request.output, OutputClaim::Kind::file);
    check_output_file(request.output, request.overwrite);

    Simulation& simulation = request.simulation;
    simulation.format = *samples;
    if (request.duration_s && simulation.samples > 0)
        throw InputError("give --duration or --samples, not both");
    if (request.duration_s)
        simulation.samples = static_cast<std::uint64_t>(
            std::clamp(std::round(*request.duration_s * simulation.sample_rate_hz), 1.0, to_double(max_count)));
    if (simulation.samples == 0)
        simulation.samples = default_samples;
    if (simulation.format == fft::cs1) // whole bytes
        simulation.samples = (simulation.samples + 3) / 4 * 4;

    const std::uint64_t total = simulation.format.bytes(simulation.samples);
    std::uint64_t written = 0;
    DraftFile file(request.output);
    ProgressDisplay progress;
    const Observer observer = progress.observer(false);
    observer.total_bytes(total);
    simulate(simulation, [&](std::span<const std::byte> bytes) {
        file.write(bytes);
        observer.progress(to_double(written += bytes.size()) / to_double(total));
    });
    file.publish();
    progress.clear();
    print_message(fmt::format("wrote {} of {} to {}; search it with {}",
                              with_prefix(to_double(simulation.samples) / simulation.sample_rate_hz, "s"),
                              name_of(formats(), format.value()), request.output.string(), flags_for(request)));
}

} // namespace

Command simulate_command() {
    const auto request = std::make_shared<SimulateRequest>();
    std::vector<Argument> arguments{
        {{"output", Form::value, "FILE", "The recording to write", 'o'},
         [request](const Words& words) { request->output = words[0]; }},
        {offering(headerless_formats(),
                  {"format", Form::value, "NAME",
                   "One of " + list_names(headerless_formats()) + " (default: from the file's name)"}),
         [request](const Words& words) { request->format = value_named(headerless_formats(), words[0]); }},
        {{"sample-rate", Form::value, "HZ", "Samples a second (default: 2.5MHz)"},
         [request](const Words& words) {
             request->simulation.sample_rate_hz = positive(parse_hertz(words[0]), words[0]);
         }},
        {{"samples", Form::value, "N", "Length in samples (default: 2M, which is 64 spectra)"},
         [request](const Words& words) { request->simulation.samples = parse_count(words[0], 1, max_count); }},
        {{"duration", Form::value, "S", "Length in seconds"},
         [request](const Words& words) { request->duration_s = positive(parse_seconds(words[0]), words[0]); }},
        {{"tone", Form::repeated, "FREQ:SNR[:DRIFT]",
          "Add a tone: its offset from the centre, its power over the noise in one bin of a 32768-point spectrum, and "
          "its drift in Hz/s"},
         [request](const Words& words) { add_tones(request->simulation, words); }},
        {{"burst", Form::repeated, "FREQ:SNR:START[:LENGTH]",
          "Add a tone that is on for a while (default: 32768 samples)"},
         [request](const Words& words) { add_bursts(request->simulation, words); }},
        {{"pulse", Form::repeated, "DM:SNR:TIME[:WIDTH[:PERIOD[:ACCEL[:JERK]]]]",
          "Add a dispersed pulse: its DM, its S/N once dedispersed, the time of its centre at the top of the band, its "
          "width (default: one sample), the period with which it repeats, and its acceleration in m/s^2 and jerk in "
          "m/s^3"},
         [request](const Words& words) { add_pulses(request->simulation, words); }},
        {{"center-frequency", Form::value, "HZ", "The sky frequency that pulses are dispersed for (default: 1420MHz)"},
         [request](const Words& words) { request->simulation.center_frequency_hz = parse_hertz(words[0]); }},
        {offering(sideband_names, {"sideband", Form::value, "NAME", "upper or lower, for pulses (default: upper)"}),
         [request](const Words& words) { request->simulation.sideband = value_named(sideband_names, words[0]); }},
        {{"slope", Form::value, "DB",
          "Tilt the noise by this much across the middle half of the band, or all of a real one"},
         [request](const Words& words) {
             request->simulation.slope_db = std::clamp(parse_number(words[0]), -200.0, 200.0);
         }},
        {{"seed", Form::value, "N", "Which noise to make (default: 1)"},
         [request](const Words& words) { request->simulation.seed = parse_count(words[0], 0, max_count); }},
        flag_argument("overwrite", "Replace the file if it exists", request->overwrite),
    };
    return {"simulate", "Write noise with known signals in it",
            "ozma simulate -o test.cs8 --tone 250kHz:3 --burst -400kHz:80:0.5s\n"
            "# A pulse at DM 300, of S/N 20 and 50 us wide:\n"
            "ozma simulate -o pulse.cs8 --duration 0.1s --pulse 300:20:40ms:50us",
            needing({"output"}, arguments), [request] { write_recording(*request); }};
}

} // namespace ozma
