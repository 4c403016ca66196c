#pragma once

#include "config/job.hpp"
#include "pipeline/storage/unit_label.hpp"

namespace ozma {

/// The copy of a job that lies beside its units. Only that can lead a worker to a recording.
inline constexpr std::string_view whole_job_name = "whole-job.yaml";

/// One part of a job, as `ozma split` writes it.
struct UnitFile {
    /// The first of `count`. The job must be resolved.
    static UnitFile of(const JobSettings& job, std::uint32_t input_id, std::size_t count, bool is_prepared = false);
    /// `name` is for messages. Throws InputError.
    static UnitFile parse(const std::string& text, const std::filesystem::path& name);

    [[nodiscard]] std::string yaml() const;

    JobSettings
        job; ///< without its output, and with nothing of the machine but the memory that a drift search is planned for
    UnitLabel label;
    std::uint32_t input_id = 0;                      ///< the recording's fingerprint
    std::optional<std::uint32_t> samples_checksum{}; ///< if it has its own samples
    bool is_prepared = false;                        ///< it carries what the split has made of the samples
};

/// Empty if the file is too large to be a unit. Throws InputError.
std::string read_unit_text(const std::filesystem::path& path);

} // namespace ozma
