#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

namespace ozma::fuzz {

/// One parser. Refusing an input with InputError is right; any other exception, a crash or a hang is a fault.
struct Target {
    std::string name;
    std::function<void(std::string_view)> parse;
    std::function<std::vector<std::string>()> seeds; ///< inputs that it accepts
};

std::span<const Target> targets();

} // namespace ozma::fuzz
