#pragma once

#include "pipeline/input/recording.hpp"

namespace ozma {

/// What an SDR program wrote into a file's name.
struct NameFacts {
    std::optional<Format> format;
    std::optional<double> sample_rate_hz;
    std::optional<double> center_frequency_hz;
    std::optional<UtcTime> start_time;
    bool is_local_time = false; ///< in a zone that the name does not give
};

/// Knows the names of gqrx, SatDump, osmocom_fft, SDR Console, rtl_433, SDR#, HDSDR, SDRuno, SDRconnect, SDR++ and
/// KiwiSDR.
NameFacts facts_in_name(const std::filesystem::path& path);

/// Fills in what neither the file nor the user says, with a notice.
void complete_from_name(RecordingInfo& info, const std::filesystem::path& path, const InputSettings& settings);

/// Places a later file of a recording by its own start time, if both it and the first state one. Parts that give the
/// same time, or one that fits to within the second, simply follow. Throws InputError if it starts too early.
void place_part(RecordingInfo& info, const std::filesystem::path& part, std::uint64_t first_sample,
                std::optional<UtcTime> first_time, std::optional<UtcTime> part_time, double sample_rate_hz);

} // namespace ozma
