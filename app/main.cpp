#include "app/boinc/client.hpp"
#include "app/command.hpp"
#include "app/console.hpp"
#include "fft/opencl.hpp"
#include "pipeline/number.hpp"
#include "pipeline/storage/interrupts.hpp"

#include <CLI/CLI.hpp>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>

namespace ozma {
namespace {

enum ExitStatus : int { done = 0, failed = 1, bad_input = 2, results_disagree = 3 };

bool is_positional(const Syntax& syntax) {
    return syntax.form == Syntax::Form::positional || syntax.form == Syntax::Form::positionals;
}

std::string spelling(const Syntax& syntax) {
    return (is_positional(syntax) ? "" : "--") + std::string(syntax.name);
}

void declare(CLI::App& parser, const Syntax& syntax) {
    const std::string names = (syntax.letter != 0 ? std::string{'-', syntax.letter, ','} : "") + spelling(syntax) +
                              (syntax.alias.empty() ? "" : ",--" + std::string(syntax.alias));
    if (syntax.form == Syntax::Form::flag) {
        parser.add_flag(names)->description(syntax.help);
        return;
    }
    CLI::Option* const option =
        parser.add_option(names)->description(syntax.help)->type_name(std::string(syntax.value_name));
    option->required(is_positional(syntax));
    if (syntax.form == Syntax::Form::positionals)
        option->expected(1, -1)->allow_extra_args();
    else if (syntax.form == Syntax::Form::repeated)
        option->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
}

void apply(const CLI::App& parser, const Argument& argument) {
    const Words words = parser.get_option(spelling(argument.syntax))->results();
    try {
        if (!words.empty())
            argument.set(words);
    } catch (const InputError& error) {
        if (is_positional(argument.syntax))
            throw;
        throw InputError(spelling(argument.syntax) + ": " + error.what());
    }
}

// A task can be nothing but a worker's. The client adds options of its own: a GPU's number, which its files give too.
Words task_words(const Words& given) {
    Words words{"worker"};
    for (std::size_t i = !given.empty() && given[0] == "worker" ? 1 : 0; i < given.size(); ++i)
        if (given[i] == "--device" && i + 1 < given.size() && to_number<int>(given[i + 1]))
            ++i;
        else
            words.push_back(given[i] == "--nthreads" ? "--threads" : given[i]);
    return words;
}

void dispatch(Words words) {
    const std::vector<Command> commands{search_command(), run_command(),     multibeam_command(), split_command(),
                                        worker_command(), merge_command(),   compare_command(),   cadence_command(),
                                        info_command(),   spectra_command(), simulate_command(),  devices_command(),
                                        verify_command(), bench_command(),   tune_command(),      kernels_command()};
    CLI::App parser("Ozma searches recorded radio voltages for narrowband signals and dispersed pulses.", "ozma");
    parser.set_version_flag("--version", "ozma " OZMA_VERSION);
    parser.require_subcommand(0, 1);
    for (const Command& command : commands) {
        CLI::App* const subparser = parser.add_subcommand(command.name, command.summary);
        subparser->footer("Example:\n  " + command.example);
        for (const Argument& argument : command.arguments)
            declare(*subparser, argument.syntax);
    }

    try {
        std::ranges::reverse(words);
        parser.parse(words);
    } catch (const CLI::Success& request) { // for help or the version
        parser.exit(request);
        return;
    } catch (const CLI::ParseError& error) {
        const auto chosen = parser.get_subcommands();
        throw InputError(std::string(error.what()) + "; see 'ozma " +
                         (chosen.empty() ? "" : chosen[0]->get_name() + " ") + "--help'");
    }

    for (const Command& command : commands)
        if (parser.got_subcommand(command.name)) {
            for (const Argument& argument : command.arguments)
                apply(*parser.get_subcommand(command.name), argument);
            return command.run();
        }
    throw InputError("name a command, such as 'ozma search'; 'ozma --help' lists them");
}

// Every part of a recording stays open.
void allow_many_files() {
    if (rlimit limit{}; getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

ExitStatus report(const std::string& message, ExitStatus status) {
    print_message("error: " + message);
    return status;
}

ExitStatus run(const Words& words, bool is_task) {
    try {
        if (is_task)
            boinc::start();
        dispatch(is_task ? task_words(words) : words);
        return std::fflush(stdout) == 0 ? done : report("standard output cannot be written", failed);
    } catch (const InputError& error) {
        return report(error.what(), bad_input);
    } catch (const MismatchError& error) {
        return report(error.what(), results_disagree);
    } catch (const cl::Error& error) {
        return report(fft::describe(error), failed);
    } catch (const std::bad_alloc&) {
        return report("out of memory; give a lower --memory, --threads or --fft-size", failed);
    } catch (const std::exception& error) {
        return report(error.what(), failed);
    }
}

} // namespace
} // namespace ozma

int main(int argc, char** argv) {
    using namespace ozma;
    std::signal(SIGXFSZ, SIG_IGN); // a write beyond a file size limit then fails like any other
    clean_up_on_interrupts();
    allow_many_files();
    const bool is_task = boinc::is_client_there();
    if (is_task && isatty(STDERR_FILENO) != 0)
        print_message("this folder has an init_data.xml, so Ozma runs as BOINC's task; its messages go to stderr.txt");
    const ExitStatus status = run({argv + std::min(argc, 1), argv + argc}, is_task);
    if (is_task)
        boinc::finish(status);
    return status;
}
