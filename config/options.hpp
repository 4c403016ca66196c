#pragma once

#include "config/job.hpp"

#include <span>

namespace ozma {

/// Values as they were typed.
using Words = std::vector<std::string>;

/// How a setting is written on a command line.
struct Syntax {
    enum class Form : std::uint8_t { flag, value, repeated, positional, positionals };

    std::string_view name; ///< with "-" between words
    Form form = Form::value;
    std::string_view value_name{};
    std::string help{};
    char letter = 0;          ///< for a short form
    std::string_view alias{}; ///< another name, on the command line only
};

/// One setting of a job: a flag, and a key in job files.
struct JobOption {
    enum class Role : std::uint8_t {
        input,     ///< says what the recording is
        selection, ///< chooses a part of it
        search,    ///< decides the result
        machine,   ///< says where and how the work is done
        manner,    ///< concerns one run only, so job.yaml leaves it out
    };

    Syntax syntax;
    Role role;
    /// Takes at least one word; exactly one unless is_list(). Throws InputError.
    void (*set)(Job& job, const Words& words);
    /// What would set it again. Empty if it is not set.
    Words (*get)(const Job& job);

    [[nodiscard]] std::string key() const;
    [[nodiscard]] bool is_list() const;
    [[nodiscard]] bool decides_result() const { return role != Role::machine && role != Role::manner; }
};

std::span<const JobOption> job_options();

/// Such as auto or opencl:1. Keeps `choice.portable`. Throws InputError.
void parse_device(std::string_view text, DeviceChoice& choice);

} // namespace ozma
