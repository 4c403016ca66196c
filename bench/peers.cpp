// Times Ozma's kernels and their peers in one run, on the best OpenCL device: ozma-peers [TABLE...]
#include "bench/peer.hpp"
#include "pipeline/core/names.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/diagnostics/accuracy.hpp"
#include "pipeline/stages/spectra/test_input.hpp"

#include <fmt/core.h>
#include <ozma/fft.hpp>

#include <utility>

namespace ozma::bench {
namespace {

constexpr std::size_t headline_size = 32768;
// A peer may be less accurate than Ozma must be, but its time counts only if it computes the transform.
constexpr double peer_error_bound = 1e-5;
// What NVIDIA's consumer cards are sure to have: its own instructions, and the local memory that they report.
constexpr fft::Limits consumer_limits{49152, 1024, true, true};

struct Row {
    std::string name;
    Speed speed;
};

// Ozma's first.
using Rows = std::vector<Row>;

void require_right(const Row& row, double ozma_bound) {
    if (!(row.speed.error <= (row.name.starts_with("Ozma") ? ozma_bound : peer_error_bound)))
        throw std::runtime_error(fmt::format("{} has an error of {:.1e}", row.name, row.speed.error));
}

void print_headline(const std::string& title, const Rows& rows, double frames_per_time = 1,
                    double bound = error_bound(headline_size)) {
    fmt::print("\n{:<52}{:>10}{:>19}{:>9}\n", title, "us", "Ozma is faster by", "error");
    for (const Row& row : rows) {
        const Speed& speed = row.speed;
        fmt::print("  {:<50}{:>10.4f}{:>18.2f}x{:>9.1e}  {}\n", row.name,
                   speed.seconds_per_frame * frames_per_time * 1e6,
                   speed.seconds_per_frame / rows.front().speed.seconds_per_frame, speed.error, speed.layout);
        require_right(row, bound);
    }
    std::fflush(stdout);
}

enum class Form : std::uint8_t { best, with_event, portable };

class Comparison {
public:
    explicit Comparison(const cl::Device& chosen)
        : id_(chosen()), device_(chosen), portable_(device_.context(), chosen, {.tuning = fft::Tuning::portable}),
          consumer_(device_.context(), chosen, {.limits = consumer_limits}),
          samples_(usual_batch(device_, {headline_size}) * headline_size),
          floats_(random_frames({headline_size}, samples_ / headline_size)),
          signs_(random_frames({headline_size, fft::cs1}, samples_ / headline_size)) {
        fmt::print("{}, driver {}\n", device_.name(), chosen.getInfo<CL_DRIVER_VERSION>());
    }

    void large_batch() {
        const DeviceBatch batch(device_, floats({headline_size}));
        Rows rows = float_rows(batch);
        add_cufftdx(rows, batch.frames(), false);
        rows.push_back({"a copy", {copy_seconds_per_frame(device_, batch)}});
        print_headline(fmt::format("32K float to float, batch {}, per FFT", batch.frames().count), rows);
    }

    // Each is timed for a half-overlapped block of 32768, which has 16384 new samples.
    void pulse_trials() {
        constexpr double block_samples = 16384;
        constexpr double astropulse_step = 2 * 834.0 / 28416;
        Rows rows{{"Ozma, 28416 DMs", {ozma_trial_seconds(device_, astropulse_step)}},
                  {"Ozma, 28416 DMs, portable", {ozma_trial_seconds(portable_, astropulse_step)}},
                  {"Ozma, the default 10% loss", {ozma_trial_seconds(device_, {})}}};
#ifdef OZMA_HAS_CUFFT
        // A sweep of 15104 samples leaves 17664. Short blocks are credited with Ozma's 864, though only 512 are read.
        for (const auto& [size, read, kept] :
             {std::array<std::size_t, 3>{headline_size, 17408, 17664}, {1024, 512, 864}}) {
            rows.push_back(
                {fmt::format("filter + cuFFT of {} + boxcars", size), time_cufft_trials(floats({size}), read)});
            rows.back().speed.seconds_per_frame /= to_double(kept);
        }
#endif
        print_headline("A coherent trial, for 16384 new samples", rows, block_samples);
    }

    // The chain is also timed on batches that fit in the card's cache.
    void pulsar_templates() {
        const TemplateSpeed best = time_ozma_templates(device_, 1);
        Rows rows{{"Ozma", {best.seconds}},
                  {"Ozma, portable", {time_ozma_templates(portable_, 1).seconds}},
                  {"Ozma, with sums of 16 harmonics", {time_ozma_templates(device_, 16).seconds}}};
#ifdef OZMA_HAS_CUFFT
        for (const std::size_t batch : {1024U, 2048U, 8192U, 65536U})
            if (Frames frames = floats({best.block}); batch <= frames.count) {
                frames.count = batch;
                rows.push_back({fmt::format("multiply + cuFFT + power, batch {}", batch),
                                time_cufft_templates(frames, best.kept)});
            }
#endif
        print_headline(fmt::format("A template, for 1000 blocks of {} bins", best.block), rows, 1000);
    }

    void small_batch() {
        const DeviceBatch batch(device_, {{headline_size}, 12, floats_});
        Rows rows = float_rows(batch);
        rows.insert(rows.begin() + 1, {"Ozma, returning an event", time_ozma(batch, Form::with_event)});
        print_headline("32K float to float, batch 12, per batch", rows, 12);
    }

    void signs_to_spectra() {
        const DeviceBatch batch(device_, signs());
        Rows rows = ozma_rows(batch);
        add_cufftdx(rows, batch.frames(), false);
        add_chains(rows, Step::none, "");
        print_headline(fmt::format("32K +-1 bits to spectra, batch {}, per FFT", batch.frames().count), rows);
    }

    void signs_to_peaks() {
        const Frames frames = signs();
        const PeaksBatch batch(device_, frames.transform, frames.count);
        const std::size_t tile = tile_frames(frames.transform);
        Rows rows{{"Ozma", batch.time(device_)},
                  {fmt::format("Ozma, in a search's tiles of {}", tile),
                   PeaksBatch(device_, frames.transform, tile).time(device_)},
                  {"Ozma, portable", batch.time(portable_)}};
        if (device_.limits().ptx)
            rows.push_back({"Ozma, 48 KB", batch.time(consumer_)});
        add_cufftdx(rows, frames, true);
        add_chains(rows, Step::kernel, " + peak kernel");
        add_chains(rows, Step::callback, " + store callback");
        print_headline(fmt::format("32K +-1 bits to peaks, batch {}, per FFT", frames.count), rows, 1, long_sums_bound);
    }

    void sizes() {
        start_table(fmt::format("Float to float, {} points in a batch, us per 32768 points", samples_));
        for (std::size_t size = 8; size <= std::size_t{1} << 20; size *= 2)
            add_line(std::to_string(size), floats({size}), to_double(headline_size) / to_double(size), false);
    }

    void real_sizes() {
        start_table(
            fmt::format("Real floats to half spectra, {} points in a batch, us per 32768 points", 2 * samples_));
        for (std::size_t size = headline_size; size <= std::min(fft::max_size, samples_); size *= 2)
            add_line(std::to_string(size), {{size, fft::rf32}, 2 * samples_ / size, floats_},
                     to_double(headline_size) / to_double(size), false);
    }

    void shapes() {
        start_table("Float to float, us per batch");
        const Frames images = floats({.size = 1024, .rows = 1024});
        add_line(fmt::format("1024 x 1024, batch {}", images.count), images, to_double(images.count), true);
        for (const std::size_t count : {10U, 100U, 1000U, 6000U})
            if (256 * count <= samples_)
                add_line(fmt::format("256, batch {}", count), {{256}, count, floats_}, to_double(count), true);
    }

private:
    [[nodiscard]] Frames floats(const fft::Transform& transform) const {
        return {transform, samples_ / transform.points(), floats_};
    }
    [[nodiscard]] Frames signs() const {
        return {{headline_size, fft::cs1}, samples_ / headline_size, signs_};
    }
    [[nodiscard]] bool has_cuda() const {
        return device_.name().starts_with("NVIDIA");
    }

    // Through the installed interface, as the peers are.
    [[nodiscard]] Speed time_ozma(const DeviceBatch& batch, Form form) const {
        const fft::Transform& transform = batch.frames().transform;
        FftDescription description{};
        description.size = transform.size;
        description.rows = transform.rows;
        description.batch = batch.frames().count;
        description.input_format = transform.format == fft::cs1 ? OZMA_FFT_SIGNS
                                   : transform.has_real_input() ? OZMA_FFT_REAL
                                                                : OZMA_FFT_INTERLEAVED;
        description.portable = form == Form::portable ? 1 : 0;
        FftPlan plan(device_.context()(), id_, description);
        Speed speed = time_launches(batch, [&] {
            if (form == Form::with_event)
                plan.forward(batch.queue(), batch.input[0](), batch.output[0]());
            else
                plan.enqueue(batch.queue(), OZMA_FFT_FORWARD, batch.input[0](), batch.output[0]());
        });
        speed.layout = plan.layout();
        return speed;
    }

    [[nodiscard]] Rows ozma_rows(const DeviceBatch& batch) {
        Rows rows{{"Ozma", time_ozma(batch, Form::best)}, {"Ozma, portable", time_ozma(batch, Form::portable)}};
        if (device_.limits().ptx)
            rows.push_back({"Ozma, 48 KB", time_transform(consumer_, batch)});
        return rows;
    }

    [[nodiscard]] Rows float_rows(const DeviceBatch& batch, [[maybe_unused]] bool with_clfft = true) {
        Rows rows = ozma_rows(batch);
#ifdef OZMA_HAS_CUFFT
        if (has_cuda())
            rows.push_back({"cuFFT", time_cufft(batch.frames())});
#endif
#ifdef OZMA_HAS_VKFFT
        if (!batch.frames().transform.has_real_input())
            rows.push_back({"VkFFT", time_vkfft(batch)});
#endif
#ifdef OZMA_HAS_CLFFT
        if (with_clfft)
            rows.push_back({"clFFT", time_clfft(batch)});
#endif
        return rows;
    }

    void add_cufftdx([[maybe_unused]] Rows& rows, [[maybe_unused]] const Frames& frames,
                     [[maybe_unused]] bool to_peaks) const {
#ifdef OZMA_HAS_CUFFTDX
        if (has_cuda())
            for (const Speed& speed : time_cufftdx(frames, to_peaks))
                rows.push_back({"cuFFTDx", speed});
#endif
    }

    void add_chains([[maybe_unused]] Rows& rows, [[maybe_unused]] Step peaks,
                    [[maybe_unused]] const std::string& ending) const {
#ifdef OZMA_HAS_CUFFT
        for (const auto& [unpacking, start] :
             {std::pair(Step::kernel, "unpacking kernel"), {Step::callback, "load callback"}})
            if (const auto speed = has_cuda() ? time_cufft_chain(signs(), unpacking, peaks) : std::nullopt)
                rows.push_back({start + (" + cuFFT" + ending), *speed});
#endif
    }

    void start_table(const std::string& title) {
        fmt::print("\n{}, and how much faster Ozma is\n", title);
        has_header_ = false;
    }

    void add_line(const std::string& name, const Frames& frames, double frames_per_time, bool with_clfft) {
        const Rows rows = float_rows(DeviceBatch(device_, frames), with_clfft);
        std::string header = fmt::format("  {:<24}", "");
        std::string line = fmt::format("  {:<24}", name);
        for (const Row& row : rows) {
            require_right(row, error_bound(frames.transform.points()));
            header += fmt::format("{:>18}", row.name);
            line += fmt::format("{:>11.4f} {:>5.2f}x", row.speed.seconds_per_frame * frames_per_time * 1e6,
                                row.speed.seconds_per_frame / rows.front().speed.seconds_per_frame);
        }
        if (!std::exchange(has_header_, true))
            fmt::print("{}\n", header);
        fmt::print("{}  {}\n", line, rows.front().speed.layout);
        std::fflush(stdout);
    }

    cl_device_id id_;
    fft::Device device_;
    fft::Device portable_;
    fft::Device consumer_;
    std::size_t samples_; // in a large batch
    std::vector<std::byte> floats_;
    std::vector<std::byte> signs_;
    bool has_header_ = false;
};

using Table = void (Comparison::*)();

constexpr std::array<Named<Table>, 9> tables{{{"large", &Comparison::large_batch},
                                              {"small", &Comparison::small_batch},
                                              {"signs", &Comparison::signs_to_spectra},
                                              {"peaks", &Comparison::signs_to_peaks},
                                              {"pulses", &Comparison::pulse_trials},
                                              {"pulsars", &Comparison::pulsar_templates},
                                              {"sizes", &Comparison::sizes},
                                              {"real", &Comparison::real_sizes},
                                              {"shapes", &Comparison::shapes}}};

void compare(std::span<const char* const> names) {
    std::vector<Table> chosen;
    for (const char* name : names)
        chosen.push_back(value_named(tables, name));
    if (names.empty())
        std::ranges::transform(tables, std::back_inserter(chosen), &Named<Table>::value);

    const std::vector<cl::Device> devices = fft::find_devices();
    if (devices.empty())
        throw std::runtime_error("there is no OpenCL device");
    Comparison comparison(devices.front());
    for (const Table table : chosen)
        (comparison.*table)();
}

} // namespace
} // namespace ozma::bench

int main(int argc, char** argv) try {
    ozma::bench::compare({argv + 1, argv + argc});
} catch (const std::exception& error) {
    std::fprintf(stderr, "ozma-peers: %s\n", error.what());
    return 1;
}
