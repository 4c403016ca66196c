// What `ozma verify` checks.
#pragma once

#include "pipeline/compute/devices.hpp"
#include "pipeline/core/syntax.hpp"

#include <map>

namespace ozma {

struct Check {
    enum class Status : std::uint8_t {
        ok,
        wrong,  ///< its results disagree with the host's
        failed, ///< it has no results
    };

    std::string part; ///< "fft", "real", or a search's name
    std::string name;
    std::optional<std::size_t> fft_size{};

    Status status = Status::ok;
    std::string message{}; ///< why it is not ok, or why the device refused the planner's first choice
    Words plans{};
    std::optional<double> error{}; ///< relative: for the FFT in L2, and for a search in its candidates' powers
    std::optional<double> bound{};
    double seconds = 0;                       ///< compiling and the host's work included
    std::map<std::string, double> kernel_s{}; ///< a search's time on the device, by kernel
};

using CheckListener = std::function<void(const Check&)>;

/// Has `work` fill in the check, and times it. What the work throws becomes the check's status and message.
Check run_check(Check check, const std::function<void(Check&)>& work);

/// Checks every FFT size up to `max_size`, and every loader at one size.
void check_fft(const DeviceChoice& choice, std::size_t max_size, const CheckListener& listener);

/// Checks real transforms, both ways, at every size up to `max_size`.
void check_real_fft(const DeviceChoice& choice, std::size_t max_size, const CheckListener& listener);

/// The names of the searches that check_search() takes.
Words checked_searches();

/// Runs small jobs of a search under --verify, and compares their results with those of the host alone.
void check_search(const DeviceChoice& choice, std::string_view search, const CheckListener& listener);

} // namespace ozma
