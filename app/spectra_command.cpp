#include "app/command.hpp"
#include "app/console.hpp"
#include "app/process_memory.hpp"
#include "app/timings_table.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/core/quantity.hpp"
#include "pipeline/core/timings.hpp"
#include "pipeline/job/opening.hpp"
#include "pipeline/spectra/spectra.hpp"
#include "pipeline/storage/draft_file.hpp"
#include "pipeline/storage/output_claim.hpp"
#include "pipeline/stream/ranges.hpp"

namespace ozma {
namespace {

struct SpectraRequest {
    std::filesystem::path output;
    std::vector<std::uint64_t> fft_sizes;
    std::vector<std::uint64_t> integrations{1};
};

// One value of either list serves for all of the other. Several products are numbered as rawspec numbers them.
std::vector<ProductRequest> products_of(const SpectraRequest& request) {
    constexpr std::size_t max_products = 16;
    const std::optional<Format> format = format_from_extension(request.output);
    if (format != Format::h5 && format != Format::fil)
        throw InputError("give -o with a name that ends in .h5 or .fil");
    const std::size_t count = std::max(request.fft_sizes.size(), request.integrations.size());
    if (count > max_products)
        throw InputError(fmt::format("one pass makes at most {} products", max_products));
    if ((request.fft_sizes.size() > 1 && request.fft_sizes.size() < count) ||
        (request.integrations.size() > 1 && request.integrations.size() < count))
        throw InputError(fmt::format("-f lists {} sizes and -t {} integrations; give one of each for every product",
                                     request.fft_sizes.size(), request.integrations.size()));

    std::vector<ProductRequest> products;
    for (std::size_t i = 0; i < count; ++i) {
        ProductRequest& product = products.emplace_back(ProductRequest{request.output, *format});
        if (count > 1)
            product.path.replace_extension(fmt::format("{:04}{}", i, request.output.extension().string()));
        if (!request.fft_sizes.empty())
            product.fft_size = request.fft_sizes[i % request.fft_sizes.size()];
        product.integration = request.integrations[i % request.integrations.size()];
    }
    return products;
}

void warn_of_readers(const SpectraJob& spectra, const RecordingInfo& info, const Observer& observer) {
    constexpr std::uint64_t fewest_rows_for_blimpy = 3;
    if (!info.center_frequency_hz)
        observer.warning("the sky frequency is unknown, so fch1 is a baseband frequency; give --center-frequency");
    if (!info.start_time)
        observer.notice("the start time is unknown, so tstart is 0; --start-time gives it");
    for (const Product& product : spectra.products())
        if (product.header().spectra < fewest_rows_for_blimpy)
            observer.warning(product.request().path.string() + ": has fewer than 3 rows, which blimpy may not open");
}

void write_spectra(const JobSettings& job, const SpectraRequest& request) {
    SpectraSettings settings{products_of(request), job.search.window, job.search.selection, job.search.execution};
    settings.execution.process = process_memory();
    std::deque<OutputClaim> claims;
    for (const ProductRequest& product : settings.products) {
        claims.emplace_back(product.path, OutputClaim::Kind::file);
        check_output_file(product.path, job.overwrite, job.input.files);
    }
    ProgressDisplay progress;
    const Observer observer = progress.observer(job.quiet);
    const Input input(job, absolute(request.output).parent_path(), observer,
                      [&](const Recording& like) { const SpectraJob trial(like, settings); });
    const Recording& recording = input.recording();
    for (const ProductRequest& product : settings.products)
        check_is_no_input(product.path, recording.info.files);

    const SpectraJob spectra(recording, settings);
    report_opening(recording.info, observer);
    warn_of_readers(spectra, recording.info, observer);
    observer.total_bytes(spectra.input_bytes());
    const auto start = std::chrono::steady_clock::now();
    const std::string device = spectra.run(observer);
    const double elapsed_s = seconds_since(start);
    progress.clear();
    if (job.quiet)
        return;
    fmt::print("Made spectra on {}: {} at {}.\n", device, with_prefix(elapsed_s, "s", 3),
               with_prefix(to_double(spectra.input_bytes()) / elapsed_s, "B/s", 3));
    for (const Product& product : spectra.products()) {
        const FilterbankHeader& header = product.header();
        fmt::print("{}: {} of {}, {} of {}\n", printable(product.request().path), counted(header.spectra, "row"),
                   with_prefix(header.spectrum_s, "s"), counted(header.channels, "channel"),
                   with_prefix(std::abs(header.step_mhz) * 1e6, "Hz"));
    }
}

} // namespace

Command spectra_command() {
    const auto job = std::make_shared<JobSettings>();
    const auto request = std::make_shared<SpectraRequest>();
    const auto counts = [](const Words& words, std::uint64_t most) {
        return parse_each(words, [&](const std::string& text) { return parse_count(text, 1, most); });
    };
    std::vector<Argument> arguments{
        {{"output", Form::value, "FILE", "NAME.h5 or NAME.fil; several products go to NAME.0000.h5 and so on", 'o'},
         [request](const Words& words) { request->output = words[0]; }},
        {{"fft-size", Form::repeated, "LIST", "Each product's FFT size (default: 32768, or less to fit)", 'f', "ffts"},
         [=](const Words& words) { request->fft_sizes = counts(words, fft::max_size); }},
        {{"integrate", Form::repeated, "LIST", "Spectra to sum into each product's rows (default: 1)", 't', "ints"},
         [=](const Words& words) { request->integrations = counts(words, std::uint64_t{1} << 40); }}};
    std::ranges::move(job_arguments(job, {input_roles, Role::selection, Role::window, execution_roles, Role::verbosity,
                                          Role::timings}),
                      std::back_inserter(arguments));
    return {"spectra", "Write power spectra as Breakthrough Listen HDF5 or SIGPROC filterbank",
            "ozma spectra psr.dada -f 64 -t 4 -o psr.fil\n"
            "# Breakthrough Listen's three products, in one pass:\n"
            "ozma spectra scan.0000.raw -f 1048576,8,1024 -t 51,128,3072 -o scan.h5",
            needing({"output"}, arguments),
            [job, request] { with_timings(*job, [&] { write_spectra(*job, *request); }); }};
}

} // namespace ozma
