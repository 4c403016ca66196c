#include "config/resolved_job.hpp"

#include "config/options.hpp"
#include "pipeline/stages/track_sum/grid.hpp"

#include <fmt/format.h>

namespace ozma {

JobSettings resolved(JobSettings job, const Axes& axes) {
    const RecordingInfo& info = axes.recording();
    job.input.files = info.inputs;
    job.input.single_file = true; // a sequence is now spelt out
    // Links among the folders are followed, but a file keeps the name that the user knows it by.
    for (std::filesystem::path& input : job.input.files)
        if (input != "-")
            input = weakly_canonical(absolute(input).parent_path()) / input.filename();
    job.output = job.output.empty() ? job.output : weakly_canonical(absolute(job.output));
    job.input.format = info.format;
    job.input.sample_rate_hz = info.sample_rate_hz;
    job.input.center_frequency_hz = info.center_frequency_hz;
    job.input.start_time = info.start_time;
    job.input.encoding = info.encoding;
    if (DriftSettings& drift = job.search.drift; job.search.has(Search::drift)) {
        drift.max_hz_per_s = drift.max_hz_per_s.value_or(default_max_drift_hz_per_s);
        drift.resolution_hz =
            info.spectra ? std::nullopt : std::optional(std::abs(drift::fine_axes(info, job.search).bin_step_hz()));
    }
    if (PulseSettings& pulse = job.search.pulse; job.search.has(Search::pulse)) {
        pulse.dm_min = pulse.dm_min.value_or(0);
        pulse.dm_max = pulse.dm_max.value_or(default_dm_max);
        pulse.channel_dm = pulse.channel_dm || !info.spectra ? pulse.channel_dm : info.spectra->channel_dm;
        pulse.snr_loss = pulse.snr_loss.value_or(default_snr_loss);
    }
    job.search.fft_size = info.spectra ? std::nullopt : std::optional(axes.fft_size());
    return job;
}

std::string job_identity(const JobSettings& job) {
    std::string text;
    for (const JobOption& option : job_options()) // an option that is added later changes nothing until it is used
        if (const Words words = option.get(job);
            option.decides_result() && words != option.get(JobSettings{}) && option.role != Role::files)
            text += fmt::format("{}: {}\n", option.key(), fmt::join(words, " "));
    return text;
}

std::string first_difference(const JobSettings& a, const JobSettings& b) {
    for (const JobOption& option : job_options())
        if (option.decides_result() && option.get(a) != option.get(b))
            return option.key();
    return {};
}

} // namespace ozma
