#include "config/option_values.hpp"
#include "pipeline/core/quantity.hpp"

#include <bit>

namespace ozma {
namespace {

double parse_dm(std::string_view text) {
    constexpr double largest = 1e6;
    const double dm = parse_number(text);
    if (std::abs(dm) > largest)
        throw InputError(fmt::format("'{}' is beyond any DM; give it in pc/cm^3", text));
    return dm;
}

double parse_dm_step(std::string_view text) {
    return positive(parse_dm(text), text);
}

double parse_duration(std::string_view text) {
    return positive(parse_seconds(text), text);
}

double parse_loss(std::string_view text) {
    const double loss = parse_fraction(text);
    if (loss < 0.01 || loss > 0.5)
        throw InputError(fmt::format("'{}' is not from 1% to 50%; write it as 10% or 0.1", text));
    return loss;
}

template <std::optional<double> PulseSettings::*Field, double (*Parse)(std::string_view)>
JobOption number_option(std::string_view name, std::string_view value_name, std::string help) {
    return {{name, Form::value, value_name, std::move(help)},
            Role::pulse,
            [](JobSettings& job, const Words& words) { job.search.pulse.*Field = Parse(words[0]); },
            [](const JobSettings& job) { return words_of(job.search.pulse.*Field); }};
}

} // namespace

std::vector<JobOption> pulse_options() {
    using Pulse = PulseSettings;
    return {
        number_option<&Pulse::dm_min, parse_dm>(
            "dm-min", "DM", "The lowest dispersion measure, in pc/cm^3; it may be negative (default: 0)"),
        number_option<&Pulse::dm_max, parse_dm>("dm-max", "DM",
                                                "The highest; a search's time goes with the range (default: 1000)"),
        number_option<&Pulse::dm_step, parse_dm_step>("dm-step", "DM",
                                                      "The step for the narrowest pulses (default: from --snr-loss)"),
        number_option<&Pulse::channel_dm, parse_dm>(
            "channel-dm", "DM", "The DM that is already gone from within each stored channel (default: the header's)"),
        number_option<&Pulse::min_width_s, parse_duration>(
            "min-width", "S", "The narrowest pulse (default: one sample, unless that is very costly)"),
        number_option<&Pulse::max_width_s, parse_duration>(
            "max-width", "S", "The widest single pulse (default: a quarter of the longest sweep, up to 0.1s)"),
        number_option<&Pulse::min_period_s, parse_duration>("min-period", "S", "Also fold, at periods from this one"),
        number_option<&Pulse::max_period_s, parse_duration>("max-period", "S", "Also fold, at periods up to this one"),
        {{"fold-bins", Form::value, "N",
          "The most bins in a period; more find narrower pulses, far more slowly (default: 256)"},
         Role::pulse,
         [](JobSettings& job, const Words& words) {
             job.search.pulse.fold_bins = std::bit_ceil(parse_count(words[0], 32, 16384));
         },
         [](const JobSettings& job) { return words_of(job.search.pulse.fold_bins); }},
        number_option<&Pulse::snr_loss, parse_loss>(
            "snr-loss", "SHARE", "What a pulse may lose between two DMs, or two widths (default: 10%)"),
        {{"keep-interference", Form::flag, "", "Mask no bursts and no bad channels"},
         Role::pulse,
         [](JobSettings& job, const Words& words) { job.search.pulse.keep_interference = parse_switch(words[0]); },
         [](const JobSettings& job) { return words_of(job.search.pulse.keep_interference); }},
    };
}

} // namespace ozma
