#include "app/cli/manual.hpp"

#include <fmt/core.h>

namespace ozma {

Command generate_command(const std::vector<Command>& commands) {
    using Maker = std::string (*)(std::span<const Command>);
    static constexpr std::array<Named<Maker>, 4> makers{
        {{"man", man_page}, {"bash", bash_completion}, {"zsh", zsh_completion}, {"fish", fish_completion}}};
    const auto chosen = std::make_shared<Maker>();
    return {"generate",
            "Print the man page, or a shell's completion",
            "# An installed Ozma has these in place already.\n"
            "ozma generate man > ozma.1\n"
            "ozma generate bash > ozma.bash",
            {{offering(makers, {"what", Form::positional, "NAME", "One of " + list_names(makers)}),
              [chosen](const Words& words) { *chosen = value_named(makers, words[0]); }}},
            [chosen, &commands] { fmt::print("{}", (*chosen)(commands)); }};
}

} // namespace ozma
