#pragma once

#include "app/command.hpp"

namespace ozma {

/// Runs the command that the words name, or prints the help or version that they ask for. Throws InputError if they
/// do neither.
void run_command_line(std::span<const Command> commands, Words words);

} // namespace ozma
