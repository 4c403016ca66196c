#include "app/fft_arguments.hpp"

#include "pipeline/core/quantity.hpp"
#include "pipeline/diagnostics/speed.hpp"

#include <fmt/core.h>

namespace ozma {

fft::Transform FftRequest::transform(const fft::SampleFormat& format) const {
    fft::Transform transform{.size = size, .format = format, .rows = rows};
    try {
        check(transform);
    } catch (const std::invalid_argument& error) {
        throw InputError(std::string("--rows: ") + error.what());
    }
    return transform;
}

std::size_t FftRequest::frames_on(const fft::Device& device) const {
    const std::size_t most = device.max_buffer_bytes() / transform().output_bytes(1);
    if (batch > most)
        throw InputError(fmt::format("--batch: a buffer on {} holds at most {} such transforms", device.name(), most));
    return batch.value_or(usual_batch(device, transform()));
}

std::string FftRequest::shape() const {
    return rows > 1 ? fmt::format("{} rows of {} points", rows, size) : fmt::format("{} points", size);
}

std::vector<Argument> fft_arguments(const std::shared_ptr<FftRequest>& request, const std::string& batch_help,
                                    Roles roles) {
    std::vector<Argument> arguments = job_arguments({request, &request->job}, roles);
    arguments.push_back(
        {{"fft-size", Form::value, "N", "Points in a transform, or in one of its rows (default: 32768)"},
         [request](const Words& words) { request->size = parse_fft_size(words[0]); }});
    arguments.push_back({{"rows", Form::value, "N", "Rows of a two-dimensional transform"},
                         [request](const Words& words) { request->rows = parse_count(words[0], 1, fft::max_size); }});
    arguments.push_back({{"batch", Form::value, "N", batch_help}, [request](const Words& words) {
                             request->batch = parse_count(words[0], 1, std::uint64_t{1} << 30);
                         }});
    return arguments;
}

} // namespace ozma
