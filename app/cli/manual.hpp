// The texts that are made from the table of commands, so that none can differ from what the parser takes.
#pragma once

#include "app/command.hpp"

namespace ozma {

inline constexpr std::string_view program_summary =
    "Search radio recordings for narrowband signals and dispersed pulses";

std::string help_of(std::span<const Command> commands);
std::string help_of(const Command& command);
std::string man_page(std::span<const Command> commands);
std::string bash_completion(std::span<const Command> commands);
std::string zsh_completion(std::span<const Command> commands);
std::string fish_completion(std::span<const Command> commands);

// Their parts.

std::string joined(const Words& words, std::string_view separator);
/// Such as --output, or the bare name of a positional.
std::string spelling(const Syntax& syntax);
/// All of an option's, such as -o and --output.
Words spellings(const Syntax& syntax);
/// Such as "-o, --output DIR" or "INPUT...".
std::string label_of(const Syntax& syntax);
/// Such as "ozma search INPUT... -o DIR [options]".
std::string usage_of(const Command& command);

struct Section {
    std::string_view heading;
    std::vector<const Syntax*> arguments;
};

/// The first has no heading, and holds the command's own arguments.
std::vector<Section> sections_of(const Command& command);

} // namespace ozma
