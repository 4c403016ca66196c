#include "app/cli/manual.hpp"

#include <fmt/format.h>

#include <utility>

namespace ozma {
namespace {

// The text is wrapped beside its label, or under one that is too long.
std::string help_row(const std::string& label, std::string_view text, std::size_t indent) {
    constexpr std::size_t width = 100;
    std::string lines;
    std::string line = "  " + label;
    if (line.size() + 2 > indent)
        lines = std::exchange(line, "") + "\n";
    for (const std::string_view word : split(text, ' ')) {
        if (line.size() + word.size() >= width)
            lines += std::exchange(line, "") + "\n";
        line.resize(std::max(line.size() + 1, indent), ' ');
        line += word;
    }
    return lines + line + "\n";
}

std::string examples_text(std::string_view examples) {
    return "\nExamples:\n  " + replaced(examples, "\n", "\n  ") + "\n";
}

} // namespace

std::string joined(const Words& words, std::string_view separator) {
    return fmt::to_string(fmt::join(words, separator));
}

std::string spelling(const Syntax& syntax) {
    return (syntax.is_positional() ? "" : "--") + std::string(syntax.name);
}

Words spellings(const Syntax& syntax) {
    Words all;
    if (syntax.letter != 0)
        all.push_back({'-', syntax.letter});
    all.push_back(spelling(syntax));
    if (!syntax.alias.empty())
        all.push_back("--" + std::string(syntax.alias));
    return all;
}

std::string label_of(const Syntax& syntax) {
    if (!syntax.is_positional())
        return joined(spellings(syntax), ", ") + (syntax.form == Form::flag ? "" : " ") +
               std::string(syntax.value_name);
    std::string name(syntax.name);
    std::ranges::transform(name, name.begin(), [](unsigned char c) { return static_cast<char>(std::toupper(c)); });
    return name + (syntax.is_list() ? "..." : "");
}

std::string usage_of(const Command& command) {
    std::string usage = "ozma " + command.name;
    std::string needed;
    bool has_options = false;
    for (const Argument& argument : command.arguments)
        if (argument.syntax.is_positional())
            usage += " " + label_of(argument.syntax);
        else if (argument.needed)
            needed += fmt::format(" {} {}", spellings(argument.syntax).front(), argument.syntax.value_name);
        else
            has_options = true;
    return usage + needed + (has_options ? " [options]" : "");
}

std::vector<Section> sections_of(const Command& command) {
    std::vector<Section> sections(1);
    for (const Argument& argument : command.arguments) {
        auto section = std::ranges::find(sections, argument.heading, &Section::heading);
        if (section == sections.end())
            section = sections.insert(section, {argument.heading, {}});
        section->arguments.push_back(&argument.syntax);
    }
    return sections;
}

std::string help_of(std::span<const Command> commands) {
    std::string text = fmt::format("{}\n\nUsage: ozma COMMAND [options]\n\nCommands:\n", program_summary);
    for (const Command& command : commands)
        text += help_row(command.name, command.summary, 14);
    return text +
           examples_text("ozma simulate -o test.cs8 --tone 250kHz:3\n"
                         "ozma search test.cs8 --sample-rate 2.5MHz -o test.out") +
           "\n'ozma COMMAND --help' shows a command's options, and 'ozma --version' the release.\n";
}

std::string help_of(const Command& command) {
    std::string text = fmt::format("{}\n\nUsage: {}\n", command.summary, usage_of(command));
    for (const Section& section : sections_of(command)) {
        if (!section.arguments.empty())
            text += section.heading.empty() ? "\n" : fmt::format("\n{}:\n", section.heading);
        for (const Syntax* const syntax : section.arguments)
            text += help_row(label_of(*syntax), syntax->help, 30);
    }
    return text + examples_text(command.examples);
}

} // namespace ozma
