// Where a run's time goes, for --timings. The account is the whole process's, so only the program opens it.
#pragma once

#include <chrono>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace ozma {

inline double seconds_since(std::chrono::steady_clock::time_point start) {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

struct StageTimes {
    std::string stage;
    double main_thread_s = 0;
    double other_threads_s = 0;               ///< summed over them
    std::map<std::string, double> device_s{}; ///< by kernel, or "upload" or "download"
};

/// Opens the account. The calling thread is the main one.
void start_timings();
bool are_timings_on();
/// In the order in which the stages were first counted.
std::vector<StageTimes> timings();
void add_device_time(std::string_view stage, const std::string& command, double seconds);

/// Counts this thread's time for a stage until the scope ends, less that of any Timed scope within it. Waiting counts
/// too.
class Timed {
public:
    /// `stage` must be a literal.
    explicit Timed(std::string_view stage);
    Timed(const Timed&) = delete;
    Timed& operator=(const Timed&) = delete;
    ~Timed();

    /// That of this thread's innermost scope.
    static std::string_view current_stage();

private:
    std::string_view outer_;
};

} // namespace ozma
