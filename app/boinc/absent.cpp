// For a build without BOINC's library.
#include "app/boinc/client.hpp"

#include <cstdlib>

namespace ozma::boinc {

bool is_client_there() {
    return is_there("init_data.xml");
}

void start() {
    throw InputError("this Ozma was built without BOINC's library; install libboinc-app-dev and build it again");
}

// start() has thrown, so only finish() is ever reached.

const RunControl& control() {
    std::abort();
}

std::filesystem::path resolve(const std::filesystem::path& name) {
    return name;
}

void take_assignment(ExecutionOptions& /*execution*/, const Observer& /*observer*/) {}
void keep_checkpoints(CheckpointSettings& /*settings*/) {}
void report_progress(double /*fraction*/) {}

void try_later(const std::string& /*reason*/) {
    std::abort();
}

void finish(int status) {
    std::exit(status);
}

} // namespace ozma::boinc
