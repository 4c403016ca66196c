#include "app/cli/manual.hpp"

#include <fmt/core.h>

#include <set>

namespace ozma {
namespace {

constexpr std::string_view man_opening = R"man(.SH SYNOPSIS
.B ozma
.I COMMAND
.RI [ options ]
.SH DESCRIPTION
Ozma searches recorded voltages or stored spectra for steady lines, spikes, drifting signals and dispersed pulses.
It works on a GPU through OpenCL, and on FFTW where there is none.
Thresholds follow from the number of false alarms that you allow.
.PP
Quantities are plain numbers in Hz, seconds or bytes, or have units, as in 2.5MHz, 200us and 4GB.
Each option of
.B ozma search
is also a key of job files, with _ for \-.
.SH COMMANDS
)man";

constexpr std::string_view man_closing = R"man(.SH EXIT STATUS
.TP
.B 0
Done.
.TP
.B 1
Failed while running.
.TP
.B 2
Bad arguments, job or input.
.TP
.B 3
A device disagrees with FFTW, or two results with each other.
.SH ENVIRONMENT
.TP
.B OZMA_CACHE_DIR
The folder for compiled kernels and tuned plans; by default $XDG_CACHE_HOME/ozma or \(ti/.cache/ozma.
If it is empty, nothing is kept.
.TP
.B TMPDIR
The folder for temporary files, which otherwise lie beside the result.
.SH SEE ALSO
The manual in share/doc/ozma, and the example jobs in share/ozma/jobs, under /usr or wherever Ozma is installed.
)man";

// As one line of text, in ASCII that can be pasted into a shell.
std::string roff(std::string_view text) {
    std::string line = replaced(text, "\\", "\\e");
    for (const auto& [plain, escape] : {std::pair{"-", "\\-"}, {"'", "\\(aq"}, {"^", "\\(ha"}, {"\"", "\\(dq"}})
        line = replaced(line, plain, escape);
    return "\\&" + line + "\n";
}

std::string man_item(const Syntax& syntax) {
    return ".TP\n.B " + roff(label_of(syntax)) + roff(syntax.help);
}

// Options under a heading that several commands have are described once, after the commands.
bool is_shared(const Section& section, std::span<const Command> commands) {
    const auto has_it = [&](const Command& command) {
        return std::ranges::count(command.arguments, section.heading, &Argument::heading) > 0;
    };
    return !section.heading.empty() && std::ranges::count_if(commands, has_it) > 1;
}

std::string man_entry(const Command& command, std::span<const Command> commands) {
    std::string text = ".SS " + roff(usage_of(command)) + roff(command.summary + ".");
    for (const Section& section : sections_of(command)) {
        Words names;
        for (const Syntax* const syntax : section.arguments)
            if (!is_shared(section, commands))
                text += man_item(*syntax);
            else
                names.push_back("\\%" + std::string(trimmed(roff(spelling(*syntax)))));
        if (!names.empty())
            text += fmt::format(".TP\n.I {}{}\n", roff(section.heading), joined(names, ", "));
    }
    text += ".PP\nExamples:\n.RS 2\n.EX\n";
    for (const std::string_view line : split(command.examples, '\n'))
        text += roff(line);
    return text + ".EE\n.RE\n";
}

std::string man_shared_options(std::span<const Command> commands) {
    std::string text = ".SH SHARED OPTIONS\n";
    std::set<std::string_view> described;
    std::string_view heading;
    for (const Command& command : commands)
        for (const Section& section : sections_of(command))
            for (const Syntax* const syntax : section.arguments) {
                if (!is_shared(section, commands) || !described.insert(syntax->name).second)
                    continue;
                if (heading != section.heading)
                    text += ".SS " + roff(heading = section.heading);
                text += man_item(*syntax);
            }
    return text;
}

} // namespace

std::string man_page(std::span<const Command> commands) {
    std::string text = fmt::format(".TH OZMA 1 \"\" \"ozma {}\"\n.nr HY 0\n.nh\n.ad l\n.SH NAME\nozma \\- {}\n{}",
                                   OZMA_VERSION, lower_case(program_summary), man_opening);
    for (const Command& command : commands)
        text += man_entry(command, commands);
    return text + man_shared_options(commands) + std::string(man_closing);
}

} // namespace ozma
