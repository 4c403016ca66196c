#pragma once

#include "pipeline/input/recording.hpp"

namespace ozma {

/// Replaces what the file says with the user's settings. Throws InputError, which does not name the file, if a setting
/// cannot apply or something needed is still unknown.
void apply_overrides(Recording& recording, const InputSettings& settings);

/// Throws InputError unless this is a usable sample rate.
void check_sample_rate(double sample_rate_hz);

/// Calls `read` for a header's value that `option` can override. If the value is unreadable, the result is empty when
/// that option is `given`; otherwise the InputError names the option.
template <typename Read>
std::invoke_result_t<Read> overridable(std::string_view option, bool given, Read read) {
    try {
        return read();
    } catch (const InputError& error) {
        if (!given)
            throw InputError(std::string(error.what()).append("; ").append(option).append(" overrides it"));
        return {};
    }
}

template <typename Read>
auto stated_rate(const InputSettings& settings, Read read) {
    return overridable("--sample-rate", settings.sample_rate_hz.has_value(), read);
}

template <typename Read>
auto stated_frequency(const InputSettings& settings, Read read) {
    return overridable("--center-frequency", settings.center_frequency_hz || !settings.channel_frequencies_hz.empty(),
                       read);
}

template <typename Read>
auto stated_time(const InputSettings& settings, Read read) {
    return overridable("--start-time", settings.start_time.has_value(), read);
}

/// For a signed bandwidth.
template <typename Read>
auto stated_band(const InputSettings& settings, Read read) {
    return overridable("--sideband", !settings.sidebands.empty(), read);
}

} // namespace ozma
