#include "app/verify/checks.hpp"

#include "fft/opencl.hpp"
#include "pipeline/core/error.hpp"
#include "pipeline/core/timings.hpp"

#include <chrono>

namespace ozma {

Check run_check(Check check, const std::function<void(Check&)>& work) {
    const auto end_as = [&](Check::Status status, std::string message) {
        check.status = status;
        check.message = std::move(message);
    };
    const auto start = std::chrono::steady_clock::now();
    try {
        work(check);
    } catch (const MismatchError& error) {
        end_as(Check::Status::wrong, error.what());
    } catch (const cl::Error& error) {
        end_as(Check::Status::failed, fft::describe(error));
    } catch (const std::exception& error) {
        end_as(Check::Status::failed, error.what());
    }
    check.seconds = seconds_since(start);
    return check;
}

} // namespace ozma
