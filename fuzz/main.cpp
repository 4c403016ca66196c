// libFuzzer's entry points. It leaves arguments with two dashes alone: --target=NAME chooses the parser, and
// --seeds=DIR writes inputs to start from. With no target, the program lists them.
#include "fuzz/targets.hpp"
#include "pipeline/core/error.hpp"

#include <cstdint>
#include <fstream>
#include <iostream>

namespace {

const ozma::fuzz::Target* chosen = nullptr;

std::string value_of(std::span<char*> arguments, std::string_view option) {
    for (const std::string_view argument : arguments)
        if (argument.starts_with(option))
            return std::string(argument.substr(option.size()));
    return {};
}

} // namespace

extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
    const std::span arguments(*argv, static_cast<std::size_t>(*argc));
    for (const ozma::fuzz::Target& target : ozma::fuzz::targets())
        chosen = target.name == value_of(arguments, "--target=") ? &target : chosen;
    if (chosen == nullptr) {
        for (const ozma::fuzz::Target& target : ozma::fuzz::targets())
            std::cout << target.name << '\n';
        std::exit(value_of(arguments, "--target=").empty() ? 0 : 2);
    }
    if (const std::filesystem::path folder = value_of(arguments, "--seeds="); !folder.empty()) {
        std::size_t number = 0;
        for (const std::string& seed : chosen->seeds())
            std::ofstream(folder / ("seed-" + std::to_string(number++)), std::ios::binary) << seed;
    }
    return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    try {
        chosen->parse({reinterpret_cast<const char*>(data), size});
    } catch (const ozma::InputError&) {
        return 0;
    }
    return 0;
}
