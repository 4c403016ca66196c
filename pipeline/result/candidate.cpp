#include "pipeline/result/candidate.hpp"

#include "pipeline/storage/state.hpp"

namespace ozma {

static void store(State& state, Flag& flag) {
    state.named("name", flag, flag_names);
}

void store(State& state, Candidate& it) {
    state.named("kind", it.kind, kind_names);
    state("channel", it.channel)("bin", it.bin)("time_s", it.time_s)("frequency_hz", it.frequency_hz)(
        "drift_hz_per_s", it.drift_hz_per_s)("dm", it.dm)("width_s", it.width_s)("period_s", it.period_s)(
        "power", it.power)("sigma", it.sigma)("flags", it.flags)("snr", it.snr)("kurtosis", it.kurtosis)(
        "subband", it.subband)("fine_bin", it.fine_bin)("first_sample", it.first_sample)("end_sample", it.end_sample)(
        "dm_trial", it.dm_trial)("members", it.members);
    state("bandwidth_hz", it.bandwidth_hz)("dm_error", it.dm_error)("period_error_s", it.period_error_s);
    if (!state.field("accel_m_s2").lacks("present"))
        state("accel_m_s2", it.accel_m_s2)("accel_error_m_s2", it.accel_error_m_s2)("jerk_m_s3", it.jerk_m_s3);
}

} // namespace ozma
