#include "app/cli/parser.hpp"

#include "app/cli/manual.hpp"

#include <CLI/CLI.hpp>
#include <fmt/core.h>

namespace ozma {
namespace {

const Command& command_named(std::span<const Command> commands, const std::string& name) {
    if (const auto found = std::ranges::find(commands, name, &Command::name); found != commands.end())
        return *found;
    Words names;
    std::ranges::transform(commands, std::back_inserter(names), &Command::name);
    if (name.empty() || name.starts_with('-') || name.find_first_of("./") != std::string::npos)
        throw InputError("name a command first, as in 'ozma search FILE -o DIR'; 'ozma --help' lists them");
    throw InputError(fmt::format("'{:.80}' is not a command; the nearest is {}, and 'ozma --help' lists them all", name,
                                 nearest_name(name, names)));
}

void declare(CLI::App& parser, const Syntax& syntax) {
    const std::string names = syntax.is_positional() ? spelling(syntax) : joined(spellings(syntax), ",");
    if (syntax.form == Form::flag)
        parser.add_flag(names);
    else if (syntax.form == Form::positionals)
        parser.add_option(names)->expected(1, -1)->allow_extra_args();
    else if (syntax.form == Form::positional)
        parser.add_option(names);
    else
        parser.add_option(names)->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
}

std::string fault_of_extras(const Command& command, Words extras) {
    std::erase(extras, "--");
    const auto option = std::ranges::find_if(extras, [](const std::string& word) { return word.starts_with('-'); });
    if (option == extras.end())
        return fmt::format("'{:.200}' was not expected", joined(extras, " "));
    const std::string name = option->substr(0, option->find('='));
    Words names{"help"};
    for (const Argument& argument : command.arguments)
        if (!argument.syntax.is_positional())
            names.emplace_back(argument.syntax.name);
    return fmt::format("{:.80} is not an option of this command; the nearest is --{}", name,
                       nearest_name(trimmed(name, "-"), names));
}

// Returns what is wrong with the words' form, if anything.
std::string parse(CLI::App& parser, const Command& command, const Words& words) {
    for (const Argument& argument : command.arguments)
        declare(parser, argument.syntax);
    try {
        parser.parse(Words(words.rbegin(), words.rend()));
    } catch (const CLI::CallForHelp&) {
        throw;
    } catch (const CLI::ArgumentMismatch&) {
        return words.back() + " needs a value";
    } catch (const CLI::ParseError& error) {
        return error.what();
    }
    if (parser.remaining_size() > 0)
        return fault_of_extras(command, parser.remaining());
    for (const Argument& argument : command.arguments) {
        const Syntax& syntax = argument.syntax;
        const std::size_t count = parser.count(spelling(syntax));
        if (syntax.is_positional() && count == 0)
            return spelling(syntax) + " is required";
        if (syntax.form == Form::value && count > 1)
            return spelling(syntax) + " is given twice";
    }
    return {};
}

void apply(const CLI::App& parser, const Argument& argument) {
    const Words words = parser.get_option(spelling(argument.syntax))->results();
    try {
        if (!words.empty())
            argument.set(words);
    } catch (const InputError& error) {
        if (argument.syntax.is_positional())
            throw;
        throw InputError(spelling(argument.syntax) + ": " + error.what());
    }
}

} // namespace

void run_command_line(std::span<const Command> commands, Words words) {
    const std::string first = words.empty() ? "" : words[0];
    if (first == "--version")
        return fmt::print("ozma {}\n", OZMA_VERSION);
    if (first == "--help" || first == "-h" || first == "help")
        return fmt::print("{}", words.size() > 1 && !words[1].starts_with('-')
                                    ? help_of(command_named(commands, words[1]))
                                    : help_of(commands));

    const Command& command = command_named(commands, first);
    words.erase(words.begin());
    CLI::App parser;
    parser.allow_extras();
    try {
        if (const std::string fault = parse(parser, command, words); !fault.empty())
            throw InputError(fmt::format("{}; see 'ozma {} --help'", fault, command.name));
    } catch (const CLI::CallForHelp&) {
        return fmt::print("{}", help_of(command));
    }
    for (const Argument& argument : command.arguments)
        apply(parser, argument);
    command.run();
}

} // namespace ozma
