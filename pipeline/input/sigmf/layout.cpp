#include "pipeline/input/sigmf/layout.hpp"

#include "pipeline/core/error.hpp"
#include "pipeline/input/unpacker.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <bit>
#include <cstring>

namespace ozma {
namespace {

using Json = nlohmann::json;

constexpr const char* layout_key = "ozma:layout";

// Calls `visit(key, member)` for all that the key holds as it is.
template <typename Info, typename Visit>
void visit_layout(Info& info, Visit visit) {
    visit("channel_groups", info.channel_groups);
    visit("group_channels", info.group_channels);
    visit("polarizations", info.polarizations);
    visit("antennas", info.antennas);
    visit("channel_step_hz", info.channel_step_hz);
    visit("channel_frequencies_hz", info.channel_frequencies_hz);
    visit("swap_iq", info.swap_iq);
    visit("real_band_from_center", info.real_band_from_center);
    visit("bits", info.sample_format.bits);
    visit("high_bits_first", info.sample_format.high_bits_first);
    visit("signed", info.sample_format.is_signed);
    visit("zero", info.sample_format.zero);
    visit("scale", info.sample_format.scale);
    visit("levels", info.sample_format.levels);
    visit("source", info.source.name);
    visit("ra_hours", info.source.ra_hours);
    visit("dec_deg", info.source.dec_degrees);
    visit("telescope_id", info.source.telescope_id);
    visit("site_m", info.source.site);
}

struct LayoutWriter {
    Json& layout;

    template <typename T>
    void operator()(const char* key, const T& value) const {
        layout[key] = value;
    }
    template <typename T>
    void operator()(const char* key, const std::optional<T>& value) const {
        if (value)
            layout[key] = *value;
    }
};

struct LayoutReader {
    const Json& layout;

    template <typename T>
    void operator()(const char* key, T& value) const {
        layout.at(key).get_to(value);
    }
    template <typename T>
    void operator()(const char* key, std::optional<T>& value) const {
        if (layout.contains(key))
            layout.at(key).get_to(value.emplace());
    }
};

std::string datatype_of(const fft::SampleFormat& format) {
    const char kind = format.bits == 32 ? 'f' : (format.is_signed || format.bits < 8 ? 'i' : 'u');
    return fmt::format("{}{}{}{}", format.complex ? 'c' : 'r', kind, std::max(format.bits, 8U),
                       format.bits > 8 ? "_le" : "");
}

bool fits_the_file(const RecordingInfo& info, const RecordingInfo& plain) {
    const fft::SampleFormat& format = info.sample_format;
    const auto is_count = [](std::size_t count) { return count > 0 && count <= max_streams; };
    const auto is_usual = [](double value) { return std::abs(value) < 1e18; };
    return is_count(info.channel_groups) && is_count(info.group_channels) && is_count(info.antennas) &&
           (info.polarizations == 1 || info.polarizations == 2) &&
           info.channels() * info.polarizations == plain.channels() && info.channels() % info.antennas == 0 &&
           !info.sidebands.empty() && info.channels() % info.sidebands.size() == 0 &&
           (info.channel_frequencies_hz.empty() ||
            (info.channel_frequencies_hz.size() == info.channels() && info.center_frequency_hz)) &&
           std::ranges::all_of(info.channel_frequencies_hz, is_usual) && std::ranges::all_of(format.levels, is_usual) &&
           is_usual(format.zero) && is_usual(format.scale) && std::has_single_bit(format.bits) && !plain.stored_bits &&
           std::max(format.bits, 8U) == plain.sample_format.bits && (format.complex || !info.swap_iq) &&
           (format.bits >= 8 || info.captures.size() == 1);
}

class LaidOutRecording final : public Recording {
public:
    LaidOutRecording(std::unique_ptr<Recording> plain, RecordingInfo described, std::span<const Gap> lost)
        : plain_(std::move(plain)), interleaver_(described), lost_(described.channel_groups) {
        info = std::move(described);
        info.groups_share_pages = info.channel_groups > 1;
        for (const Gap& gap : lost) {
            if (gap.buffer >= lost_.size() || gap.end <= gap.begin ||
                (!lost_[gap.buffer].empty() && gap.begin < lost_[gap.buffer].back().end))
                throw InputError(fmt::format("{}: its lost bytes are out of order", layout_key));
            lost_[gap.buffer].push_back(gap);
        }
    }

    [[nodiscard]] std::vector<Gap> read(const ReadRequest& request) const override {
        if (info.channel_groups == 1 && info.sample_format.bits >= 8)
            static_cast<void>(plain_->read(request)); // SigMF has no gaps of its own
        else
            read_in_pieces(request);
        std::vector<Gap> gaps;
        for (std::size_t i = 0; i < request.buffers.size(); ++i) {
            const std::vector<Gap>& lost = lost_[request.channel_groups[i]];
            for (auto gap = std::ranges::upper_bound(lost, request.offset, {}, &Gap::end);
                 gap != lost.end() && gap->begin < request.end(); ++gap)
                gaps.push_back({i, std::max<std::uint64_t>(gap->begin, request.offset) - request.offset,
                                std::min<std::uint64_t>(gap->end, request.end()) - request.offset});
        }
        return gaps;
    }

    [[nodiscard]] std::vector<std::string> warnings_from_reading() const override {
        return plain_->warnings_from_reading();
    }

private:
    // A piece starts on a multiple of 8 samples, and so on a byte.
    void read_in_pieces(const ReadRequest& request) const {
        constexpr std::size_t piece_bytes = std::size_t{256} << 10;
        const std::size_t piece_samples = (piece_bytes / interleaver_.step_bytes() / 8 + 1) * 8;
        const std::uint64_t end = std::min(info.samples, (request.end() / info.group_bytes(8) + 1) * 8);
        std::vector<std::byte> steps;
        std::vector<std::byte> packed;
        for (std::uint64_t first = request.offset / info.group_bytes(8) * 8; first < end; first += piece_samples) {
            const std::size_t samples = std::min<std::uint64_t>(piece_samples, end - first);
            steps.resize(samples * interleaver_.step_bytes());
            packed.resize(info.group_bytes(samples));
            static_cast<void>(plain_->read({first * interleaver_.step_bytes(), {0}, {steps}}));
            const std::uint64_t start = info.group_bytes(first);
            const std::uint64_t from = std::max(start, request.offset);
            const std::uint64_t until = std::min(start + packed.size(), request.end());
            for (std::size_t i = 0; i < request.buffers.size() && from < until; ++i) {
                interleaver_.from_file(request.channel_groups[i], steps, packed);
                std::memcpy(&request.buffers[i][from - request.offset], &packed[from - start], until - from);
            }
        }
    }

    std::unique_ptr<Recording> plain_;
    SigmfInterleaver interleaver_;
    std::vector<std::vector<Gap>> lost_; // by channel group
};

} // namespace

std::string sigmf_metadata_with_layout(const RecordingInfo& info, std::span<const Gap> lost) {
    Json layout{{"sidebands", Json::array()}, {"lost_bytes", Json::array()}};
    visit_layout(info, LayoutWriter{layout});
    for (const Sideband sideband : info.sidebands)
        layout["sidebands"].push_back(name_of(sideband_names, sideband));
    for (const Gap& gap : lost)
        layout["lost_bytes"].push_back({gap.buffer, gap.begin, gap.end});

    Json capture{{"core:sample_start", 0}};
    LayoutWriter{capture}("core:frequency", info.center_frequency_hz);
    if (info.start_time)
        capture["core:datetime"] = format_time(*info.start_time);
    const Json extension{{"name", "ozma"}, {"version", sigmf_extension_version}, {"optional", true}};
    const Json global{{"core:version", "1.0.0"},
                      {"core:datatype", datatype_of(info.sample_format)},
                      {"core:num_channels", info.channels() * info.polarizations},
                      {"core:sample_rate", info.sample_rate_hz},
                      {"core:recorder", "Ozma " OZMA_VERSION},
                      {"core:extensions", Json::array({extension})},
                      {layout_key, layout}};
    const Json root{{"global", global}, {"captures", Json::array({capture})}, {"annotations", Json::array()}};
    return root.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
}

// The bytes are in proportion to the levels. The smallest level is a whole number, and the largest keeps to half of the
// range, where it cannot be taken for unsigned noise.
SigmfInterleaver::SigmfInterleaver(const RecordingInfo& info)
    : format_(info.sample_format), channel_groups_(info.channel_groups),
      group_bytes_(info.group_streams() * format_.parts() * std::max(format_.bits, 8U) / 8) {
    if (format_.bits >= 8)
        return;
    fft::SampleFormat field = format_;
    field.complex = field.high_bits_first = false;
    const Unpacker unpacker(field);
    std::vector<float> levels(std::size_t{1} << format_.bits);
    float smallest = std::numeric_limits<float>::max();
    float largest = 0;
    for (std::size_t code = 0; code < levels.size(); ++code) {
        const std::array packed{static_cast<std::byte>(code)};
        unpacker.unpack(packed, 0, 1, std::span(levels).subspan(code, 1));
        smallest = levels[code] == 0 ? smallest : std::min(smallest, std::abs(levels[code]));
        largest = std::max(largest, std::abs(levels[code]));
    }
    const float gain = largest > 0 ? std::floor(64 * (smallest / largest)) / smallest : 0;
    for (std::size_t code = 0; code < levels.size(); ++code) {
        values_.at(code) = static_cast<std::byte>(std::lround(levels[code] * gain));
        codes_.at(std::to_integer<std::size_t>(values_.at(code))) = static_cast<std::byte>(code);
    }
}

unsigned SigmfInterleaver::shift_of(std::size_t bit) const {
    return static_cast<unsigned>(format_.high_bits_first ? 8 - format_.bits - bit % 8 : bit % 8);
}

void SigmfInterleaver::to_file(std::size_t channel_group, std::span<const std::byte> packed,
                               std::span<std::byte> steps) const {
    const std::size_t run = channel_groups_ == 1 ? steps.size() : group_bytes_;
    const unsigned mask = (1U << std::min(format_.bits, 4U)) - 1;
    for (std::size_t at = channel_group * run, done = 0; at < steps.size(); at += channel_groups_ * run, done += run)
        if (format_.bits >= 8)
            std::memcpy(&steps[at], &packed[done], run);
        else
            for (std::size_t i = 0, bit = done * format_.bits; i < run; ++i, bit += format_.bits)
                steps[at + i] = values_[std::to_integer<unsigned>(packed[bit / 8]) >> shift_of(bit) & mask];
}

void SigmfInterleaver::from_file(std::size_t channel_group, std::span<const std::byte> steps,
                                 std::span<std::byte> packed) const {
    const std::size_t run = channel_groups_ == 1 ? steps.size() : group_bytes_;
    std::ranges::fill(packed, std::byte{0});
    for (std::size_t at = channel_group * run, done = 0; at < steps.size(); at += channel_groups_ * run, done += run)
        if (format_.bits >= 8)
            std::memcpy(&packed[done], &steps[at], run);
        else
            for (std::size_t i = 0, bit = done * format_.bits; i < run; ++i, bit += format_.bits)
                packed[bit / 8] |= codes_[std::to_integer<std::size_t>(steps[at + i])] << shift_of(bit);
}

std::unique_ptr<Recording> with_sigmf_layout(std::unique_ptr<Recording> plain) try {
    const std::string& text = plain->info.sigmf->metadata;
    if (text.find(layout_key) == std::string::npos)
        return plain;
    const Json global = Json::parse(text, nullptr, true, true).at("global");
    if (!global.contains(layout_key))
        return plain;
    const Json& layout = global.at(layout_key);

    RecordingInfo info = plain->info;
    visit_layout(info, LayoutReader{layout});
    info.sidebands.clear();
    for (const Json& sideband : layout.at("sidebands"))
        info.sidebands.push_back(sideband == "lower" ? Sideband::lower : Sideband::upper);
    if (!fits_the_file(info, plain->info))
        throw InputError(
            fmt::format("{}: does not fit the samples; remove it to read them as plain SigMF", layout_key));
    std::vector<Gap> lost;
    for (const Json& gap : layout.at("lost_bytes"))
        lost.push_back({gap.at(0).get<std::size_t>(), gap.at(1).get<std::size_t>(), gap.at(2).get<std::size_t>()});
    return std::make_unique<LaidOutRecording>(std::move(plain), std::move(info), lost);
} catch (const Json::exception& error) {
    throw InputError(fmt::format("{}: is damaged: {:.200}", layout_key, error.what()));
}

} // namespace ozma
