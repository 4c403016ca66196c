#pragma once

#include "config/options.hpp"

#include <functional>

namespace ozma {

struct Argument {
    Argument(Syntax how, std::function<void(const Words&)> setter) : syntax(std::move(how)), set(std::move(setter)) {}

    Syntax syntax;
    /// Called only if the argument is given, and in the order of Command::arguments. Throws InputError.
    std::function<void(const Words&)> set;
};

struct Command {
    std::string name;
    std::string summary;
    std::string example;
    std::vector<Argument> arguments;
    std::function<void()> run; ///< reports failure by throwing
};

Command search_command();
Command run_command();
Command multibeam_command();
Command split_command();
Command worker_command();
Command merge_command();
Command compare_command();
Command cadence_command();
Command info_command();
Command spectra_command();
Command simulate_command();
Command devices_command();
Command verify_command();
Command bench_command();
Command tune_command();
Command kernels_command();

enum class Devices : std::uint8_t { one, several };

/// The job options that `wanted` picks, as arguments that change `job`.
inline std::vector<Argument> job_arguments(const std::shared_ptr<Job>& job, bool (*wanted)(const JobOption&),
                                           Devices devices = Devices::one) {
    std::vector<Argument> arguments;
    for (const JobOption& option : job_options())
        if (wanted(option))
            arguments.emplace_back(option.syntax, [job, &option, devices](const Words& words) {
                option.set(*job, words);
                const Machine& machine = job->search.machine;
                if (devices == Devices::one &&
                    (!machine.more_devices.empty() || machine.device.kind == DeviceChoice::Kind::all))
                    throw InputError("this command works on one device");
            });
    return arguments;
}

inline bool concerns_running(const JobOption& option) {
    return !option.decides_result();
}

inline bool chooses_device(const JobOption& option) {
    return option.syntax.name == "device" || option.syntax.name == "portable";
}

} // namespace ozma
