#include "app/command.hpp"
#include "app/json.hpp"
#include "app/verify/checks.hpp"
#include "fft/card.hpp"
#include "fft/device.hpp"
#include "pipeline/core/quantity.hpp"
#include "pipeline/stream/axes.hpp"

namespace ozma {
namespace {

Words verified_parts() {
    Words parts = checked_searches();
    parts.insert(parts.begin(), {"fft", "real"});
    return parts;
}

struct VerifyRequest {
    std::shared_ptr<JobSettings> job = std::make_shared<JobSettings>();
    Words parts = verified_parts();
    std::size_t max_size = fft::max_size;
    bool json = false;
};

Json record_of(const fft::Device& opened) {
    const cl::Device device = opened.context().getInfo<CL_CONTEXT_DEVICES>().front();
    return {{"name", opened.name()},
            {"vendor", device.getInfo<CL_DEVICE_VENDOR>()},
            {"platform", fft::platform_of(device).getInfo<CL_PLATFORM_NAME>()},
            {"version", device.getInfo<CL_DEVICE_VERSION>()},
            {"driver", device.getInfo<CL_DRIVER_VERSION>()},
            {"is_gpu", opened.is_gpu()},
            {"drives_display", fft::drives_display(device)},
            {"compute_units", opened.compute_units()},
            {"clock_mhz", device.getInfo<CL_DEVICE_MAX_CLOCK_FREQUENCY>()},
            {"has_own_memory", opened.has_own_memory()},
            {"memory_bytes", opened.memory_bytes()},
            {"largest_buffer_bytes", opened.max_buffer_bytes()},
            {"reported_local_bytes", opened.reported_limits().local_bytes},
            {"local_bytes", opened.limits().local_bytes},
            {"group_items", opened.limits().group_items},
            {"extensions", device.getInfo<CL_DEVICE_EXTENSIONS>()}};
}

std::string word_for(Check::Status status) {
    return status == Check::Status::ok ? "ok" : (status == Check::Status::wrong ? "WRONG" : "FAILED");
}

Json record_of(const Check& check) {
    const auto or_null = [](const auto& value) { return value ? Json(*value) : Json(); };
    return {{"part", check.part},
            {"name", check.name},
            {"fft_size", or_null(check.fft_size)},
            {"status", lower_case(word_for(check.status))},
            {"message", json_if(!check.message.empty(), check.message)},
            {"plans", check.plans},
            {"error", or_null(check.error)},
            {"bound", or_null(check.bound)},
            {"seconds", check.seconds},
            {"kernel_seconds", check.kernel_s}};
}

constexpr std::string_view verify_row = "{:>9}  {:<42}{:<26}{:>8}{:>8}  {}\n";

void print_row(const Check& check) {
    fmt::print(verify_row, check.fft_size ? std::to_string(*check.fft_size) : check.part, check.name,
               check.fft_size && check.error ? check.plans.front() : "",
               check.error ? fmt::format("{:.1e}", *check.error) : "",
               check.bound ? fmt::format("{:.0e}", *check.bound) : "", word_for(check.status));
    if (!check.message.empty())
        fmt::print("{:>11}{}\n", "", check.message);
    std::fflush(stdout);
}

void verify(const VerifyRequest& request) {
    DeviceChoice choice = request.job->search.execution.device;
    const Json device = record_of(*open_opencl_device(choice, "'ozma verify' checks an OpenCL device against FFTW"));
    const std::string name = device["name"];
    choice.kind = DeviceChoice::Kind::opencl;
    if (!request.json) {
        fmt::print("{}: relative errors against FFTW\n", name);
        fmt::print(verify_row, "size", "check", "passes", "error", "bound", "verdict");
    }

    Json checks = Json::array();
    std::map<Check::Status, std::size_t> counts;
    const auto note = [&](const Check& check) {
        checks.push_back(record_of(check));
        ++counts[check.status];
        if (!request.json)
            print_row(check);
    };
    for (const std::string& part : request.parts)
        if (part == "fft")
            check_fft(choice, request.max_size, note);
        else if (part == "real")
            check_real_fft(choice, request.max_size, note);
        else
            check_search(choice, part, note);

    const std::size_t faults = checks.size() - counts[Check::Status::ok];
    if (request.json)
        print_json({{"format_version", 1},
                    {"ozma", OZMA_VERSION},
                    {"device", device},
                    {"portable", choice.portable},
                    {"passed", faults == 0},
                    {"checks", checks}});
    const std::string summary = fmt::format("{} fails {} of {} checks; try --portable, or search with --device cpu",
                                            name, faults, checks.size());
    if (counts[Check::Status::wrong] > 0)
        throw MismatchError(summary);
    if (faults > 0)
        throw DeviceError(summary);
    if (!request.json)
        fmt::print("All {} checks pass.\n", checks.size());
}

Words parse_parts(const std::string& list) {
    const Words known = verified_parts();
    Words parts;
    for (const std::string_view part : split(list, ',')) {
        if (std::ranges::count(known, part) == 0)
            throw InputError(fmt::format("'{}' is not one of: {}", part, fmt::join(known, ", ")));
        add_once(parts, {std::string(part)});
    }
    return parts;
}

} // namespace

Command verify_command() {
    const auto request = std::make_shared<VerifyRequest>();
    std::vector<Argument> arguments = job_arguments(request->job, {Role::device, Role::driver});
    arguments.push_back({{.name = "only",
                          .value_name = "LIST",
                          .help = fmt::format("Any of {} (default: all)", fmt::join(request->parts, ", ")),
                          .choices = request->parts},
                         [request](const Words& words) { request->parts = parse_parts(words[0]); }});
    arguments.push_back({{"max-size", Form::value, "N", "Stop the FFT's checks at this size (default: 16M)"},
                         [request](const Words& words) { request->max_size = parse_fft_size(words[0]); }});
    arguments.push_back(flag_argument("json", "Print a record of the device and of every check", request->json));
    return {"verify", "Check the FFT and every search on an OpenCL device against FFTW",
            "ozma verify --device opencl:0\n"
            "ozma verify --only fft,drift --max-size 32K\n"
            "# For a report of a fault:\n"
            "ozma verify --json",
            arguments, [request] { verify(*request); }};
}

} // namespace ozma
