#include "app/cli/manual.hpp"
#include "pipeline/core/shell_word.hpp"

#include <fmt/core.h>

namespace ozma {
namespace {

// Where it offers nothing, bash offers files.
constexpr std::string_view bash_script = R"sh(# Written by Ozma: completion for bash.
_ozma() {{
    local word=${{COMP_WORDS[COMP_CWORD]}} before=${{COMP_WORDS[COMP_CWORD - 1]}} options= choices= plain=
    [[ $before == = ]] && before=${{COMP_WORDS[COMP_CWORD - 2]}}
    [[ $word == = ]] && word=
    COMPREPLY=()
    ((COMP_CWORD == 1)) && choices='{} --help --version'
    ((COMP_CWORD == 1)) || case ${{COMP_WORDS[1]}} in
{}    esac
    [[ $word == -* && ! $choices$plain ]] && choices=$options
    [[ $choices$plain ]] || return 0
    compopt +o default 2>/dev/null
    mapfile -t COMPREPLY < <(compgen -P "${{word%"${{word##*,}}"}}" -W "$choices" -- "${{word##*,}}")
}}
complete -o default -F _ozma ozma
)sh";

constexpr std::string_view zsh_script = R"sh(#compdef ozma
# Written by Ozma: completion for zsh.
if ((CURRENT == 2)); then
    local -a ozma_commands=({})
    _describe command ozma_commands
    return
fi
shift words
((CURRENT--))
case $words[1] in
{}esac
)sh";

bool takes_value(const Syntax& syntax) {
    return syntax.form == Form::value || syntax.form == Form::repeated;
}

// The help up to its first aside.
std::string brief_help(const Syntax& syntax) {
    return std::string(trimmed(std::string_view(syntax.help).substr(0, syntax.help.find_first_of(";("))));
}

std::string bash_case(const Command& command) {
    Words options{"--help"};
    Words plain;
    std::string values;
    std::string otherwise;
    for (const Argument& argument : command.arguments) {
        const Syntax& syntax = argument.syntax;
        const std::string choices = "choices=" + shell_word(joined(syntax.choices, " "));
        const std::string pattern = joined(spellings(syntax), " | ");
        if (!syntax.is_positional())
            options.push_back(spelling(syntax));
        if (!syntax.choices.empty() && syntax.is_positional())
            otherwise = fmt::format("        *) {} ;;\n", choices);
        else if (!syntax.choices.empty())
            values += fmt::format("        {}) {} ;;\n", pattern, choices);
        else if (takes_value(syntax) && !syntax.takes_path())
            plain.push_back(pattern);
    }
    if (!plain.empty())
        values += fmt::format("        {}) plain=yes ;;\n", joined(plain, " | "));
    return fmt::format("    {})\n        options='{}'\n        case $before in\n{}{}        esac ;;\n", command.name,
                       joined(options, " "), values, otherwise);
}

std::string zsh_action(const Syntax& syntax) {
    if (syntax.choices.empty())
        return syntax.takes_path() ? "_files" : " ";
    const std::string choices = joined(syntax.choices, " ");
    return syntax.is_list() ? "_sequence compadd - " + choices : "(" + choices + ")";
}

Words zsh_specs(const Syntax& syntax) {
    const std::string value = fmt::format(":{}:{}", replaced(syntax.value_name, ":", "\\:"), zsh_action(syntax));
    const std::string_view repeats = syntax.is_list() ? "*" : "";
    if (syntax.is_positional())
        return {std::string(repeats) + value};
    Words specs = spellings(syntax);
    for (std::string& spec : specs)
        spec = fmt::format("{}{}{}[{}]{}", repeats, spec, takes_value(syntax) && spec.starts_with("--") ? "=" : "",
                           replaced(brief_help(syntax), ":", "\\:"), takes_value(syntax) ? value : "");
    return specs;
}

std::string fish_line(const Command& command, const Syntax& syntax) {
    std::string line = fmt::format("complete -c ozma -n '__ozma_runs {}'", command.name);
    if (syntax.letter != 0)
        line += fmt::format(" -s {}", syntax.letter);
    if (!syntax.is_positional())
        line += fmt::format(" -l {} -d {}", syntax.name, shell_word(brief_help(syntax)));
    if (syntax.form != Form::flag)
        line += fmt::format("{} {}", takes_value(syntax) ? " -r" : "", syntax.takes_path() ? "-F" : "-f");
    return line + (syntax.choices.empty() ? "" : " -a " + shell_word(joined(syntax.choices, " "))) + "\n";
}

} // namespace

std::string bash_completion(std::span<const Command> commands) {
    Words names;
    std::string cases;
    for (const Command& command : commands) {
        names.push_back(command.name);
        cases += bash_case(command);
    }
    return fmt::format(bash_script, joined(names, " "), cases);
}

std::string zsh_completion(std::span<const Command> commands) {
    std::string names;
    std::string cases;
    for (const Command& command : commands) {
        names += "\n        " + shell_word(command.name + ":" + command.summary);
        cases += command.name + ")\n    _arguments '--help[Show the options and examples]'";
        for (const Argument& argument : command.arguments)
            for (const std::string& spec : zsh_specs(argument.syntax))
                cases += " \\\n        " + shell_word(spec);
        cases += " ;;\n";
    }
    return fmt::format(zsh_script, names, cases);
}

std::string fish_completion(std::span<const Command> commands) {
    std::string text =
        "# Written by Ozma: completion for fish.\n"
        "function __ozma_runs\n    set -l words (commandline -opc)\n    test \"$words[2]\" = $argv\nend\n"
        "complete -c ozma -l help -d 'Show the options and examples'\n";
    for (const Command& command : commands) {
        text += fmt::format("complete -c ozma -n __fish_use_subcommand -f -a {} -d {}\n", command.name,
                            shell_word(command.summary));
        for (const Argument& argument : command.arguments)
            text += fish_line(command, argument.syntax);
    }
    return text;
}

} // namespace ozma
