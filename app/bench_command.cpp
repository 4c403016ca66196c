#include "app/fft_arguments.hpp"
#include "app/json.hpp"
#include "pipeline/core/error.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/core/quantity.hpp"
#include "pipeline/diagnostics/accuracy.hpp"
#include "pipeline/diagnostics/speed.hpp"
#include "pipeline/stages/spectra/test_input.hpp"

#include <fmt/core.h>

namespace ozma {
namespace {

struct BenchRow {
    std::string work;
    Speed speed;
    std::size_t batch = 1;
    double bytes = 0;                  // read and written for each transform
    std::optional<double> copy_rate{}; // bytes a second of the copy that it is compared with
    std::optional<double> bound{};     // of the error, if the result is checked
    bool transfers = false;
    bool computes = true;
};

// Prints a table row by row, or JSON at the end.
class BenchTable {
public:
    BenchTable(const FftRequest& request, const fft::Device* device, std::size_t frames, bool json)
        : json_(json),
          operations_(5 * to_double(request.size * request.rows) * std::log2(to_double(request.size * request.rows))),
          all_{{"format_version", 1},
               {"device", device != nullptr ? Json(device->name()) : Json()},
               {"fft_size", request.size},
               {"rows", request.rows},
               {"batch", json_if(device != nullptr, frames)}} {
        if (json_)
            return;
        fmt::print("FFTs of {} on {}\n", request.shape(),
                   device != nullptr ? fmt::format("{}, in batches of {}", device->name(), frames) : "the CPU");
        print("work", "us per FFT", "GFLOPS", "error", "passes", "GB/s", "of a copy");
    }

    void add(const BenchRow& row) {
        const double seconds = row.speed.seconds_per_frame;
        const double rate = row.bytes / seconds;
        const double gflops = operations_ / seconds / 1e9;
        const bool checked = row.bound.has_value();
        const bool correct = !checked || row.speed.error <= row.bound;
        if (!correct)
            wrong_ += (wrong_.empty() ? "" : "; ") + row.work;
        const Json entry{{"work", row.work},
                         {"batch", row.batch},
                         {"transfers", row.transfers},
                         {"seconds_per_fft", seconds},
                         {"gflops", json_if(row.computes, gflops)},
                         {"gigabytes_per_s", rate / 1e9},
                         {"share_of_copy", row.copy_rate ? Json(rate / *row.copy_rate) : Json()},
                         {"error", json_if(checked, row.speed.error)},
                         {"correct", json_if(checked, correct)},
                         {"passes", json_if(checked, row.speed.layout)}};
        all_["results"].push_back(entry);
        if (!json_)
            print(row.work, fmt::format("{:.4f}", seconds * 1e6), row.computes ? fmt::format("{:.0f}", gflops) : "",
                  checked ? fmt::format("{:.1e}", row.speed.error) : "", row.speed.layout,
                  fmt::format("{:.1f}", rate / 1e9),
                  row.copy_rate ? fmt::format("{:.0f}%", 100 * rate / *row.copy_rate) : "");
    }

    void finish() const {
        if (json_)
            print_json(all_);
        if (!wrong_.empty())
            throw MismatchError(fmt::format("the device disagrees with FFTW in: {}. Try 'ozma tune'", wrong_));
    }

private:
    template <typename... Cells>
    static void print(const Cells&... cells) {
        fmt::print("{}\n", trimmed(fmt::format("{:<28}{:>12}{:>10}{:>10}  {:<24}{:>8}{:>11}", cells...)));
        std::fflush(stdout);
    }

    bool json_;
    double operations_;
    Json all_;
    std::string wrong_; // the rows beyond their bounds
};

double input_bytes(const fft::Transform& transform) {
    return to_double(transform.points() * transform.format.sample_bits()) / 8;
}

double moved_bytes(const fft::Transform& transform) {
    return input_bytes(transform) + to_double(transform.output_bytes(1));
}

BenchRow peaks_row(const std::string& work, fft::Device& device, const fft::Transform& transform) {
    const std::size_t frames = tile_frames(transform);
    const PeaksBatch tile(device, transform, frames);
    const double bytes = input_bytes(transform);
    return {work, tile.time(device), frames, bytes, 2 * bytes / tile.copy_seconds_per_frame(device), long_sums_bound};
}

void bench_device(fft::Device& device, const FftRequest& request, std::size_t frames, BenchTable& table) {
    const fft::Transform floats = request.transform();
    const fft::Transform signs = request.transform(fft::cs1);
    const std::vector<std::byte> float_samples = random_frames(floats, frames);
    const std::vector<std::byte> sign_samples = random_frames(signs, frames);
    const std::array<std::pair<std::string, Frames>, 2> kinds{
        {{"float", {floats, frames, float_samples}}, {"+-1 bits", {signs, frames, sign_samples}}}};

    const double copy_s = copy_seconds_per_frame(device, DeviceBatch(device, kinds[0].second));
    const double copy_rate = moved_bytes(floats) / copy_s;
    table.add({.work = "copy (the memory's limit)",
               .speed = {copy_s},
               .batch = frames,
               .bytes = moved_bytes(floats),
               .copy_rate = copy_rate,
               .computes = false});
    const double bound = error_bound(floats.points());
    for (const auto& [name, work] : kinds)
        table.add({name + " to spectra", time_transform(device, DeviceBatch(device, work)), frames,
                   moved_bytes(work.transform), copy_rate, bound});
    if (request.rows == 1) {
        table.add(peaks_row("+-1 bits to peaks", device, signs));
        table.add(peaks_row("8 bits to peaks", device, request.transform(fft::cs8)));
    }

    for (const auto& [name, work] : kinds) {
        const TransferSpeed speed = time_with_transfers(device, work);
        const double bytes = moved_bytes(work.transform);
        table.add({name + ", with transfers", speed.transform, frames, bytes, bytes / speed.copy_seconds_per_frame,
                   bound, true});
    }
}

void bench(const FftRequest& request, bool json) {
    const fft::Transform floats = request.transform();
    const std::shared_ptr<fft::Device> device = open_device(request.device());
    const std::size_t frames = device ? request.frames_on(*device) : 1;
    BenchTable table(request, device.get(), frames, json);
    table.add({"FFTW on one core", {fftw_seconds_per_frame(floats)}, 1, moved_bytes(floats)});
    if (device)
        bench_device(*device, request, frames, table);
    table.finish();
}

} // namespace

Command bench_command() {
    const auto request = std::make_shared<FftRequest>();
    const auto json = std::make_shared<bool>(false);
    std::vector<Argument> arguments =
        fft_arguments(request, "Transforms in a call; the peaks rows always take a search's tile");
    arguments.push_back(flag_argument("json", "Print JSON", *json));
    return {"bench", "Time the FFT on a device",
            "ozma bench --fft-size 32K\n"
            "ozma bench --fft-size 64 --rows 64 --batch 12 --json",
            arguments, [request, json] { bench(*request, *json); }};
}

} // namespace ozma
