#include "config/options.hpp"
#include "pipeline/core/quantity.hpp"

namespace ozma {
namespace {

template <typename Value, typename Parse>
JobOption watch_option(Value WatchSettings::*field, Syntax syntax, Parse parse) {
    return {std::move(syntax), Role::watching,
            [=](JobSettings& job, const Words& words) { job.watch.*field = parse(words[0]); },
            [=](const JobSettings& job) { return words_of(job.watch.*field); }};
}

} // namespace

std::vector<JobOption> watch_options() {
    using Own = WatchSettings;
    return {
        watch_option(&Own::gain_db, {"gain", Form::value, "DB", "A radio's gain (default: as its driver sets it)"},
                     parse_number),
        watch_option(&Own::ppm, {"ppm", Form::value, "X", "The error of a radio's crystal, in parts per million"},
                     parse_number),
        watch_option(&Own::segment_s,
                     {"segment", Form::value, "S", "Sum lines and tracks over so long (default: 60s, or less to fit)"},
                     [](std::string_view text) { return positive(parse_seconds(text), text); }),
        watch_option(
            &Own::save_sigma,
            {"save-sigma", Form::value, "X", "Save the samples of unflagged candidates from this (default: 10)"},
            parse_number),
        watch_option(
            &Own::save_bytes,
            {"save-budget", Form::value, "SIZE", "Disk for those; the oldest go, and 0 saves none (default: 1GB)"},
            [](std::string_view text) { return text == "0" ? 0 : parse_bytes(text); }),
        watch_option(&Own::on_candidate,
                     {"on-candidate", Form::value, "FILE",
                      "Run this program for each candidate, with it as JSON on standard input"},
                     [](std::string_view text) { return std::string(text); }),
        watch_option(&Own::json, {"json", Form::flag, "", "Print each candidate as a line of JSON"}, parse_switch)};
}

} // namespace ozma
