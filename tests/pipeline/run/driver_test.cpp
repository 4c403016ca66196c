#include "pipeline/run/driver.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/device.hpp"
#include "tests/support/files.hpp"
#include "tests/support/writers.hpp"

#include <random>

namespace ozma::test {
namespace {

// Floats, of which some spectra are lost.
class GappedSpectra final : public Recording {
public:
    GappedSpectra(const Recording& inner, IndexRange lost) : inner_(inner), lost_(lost) { info = inner.info; }

    [[nodiscard]] std::vector<Gap> read(const ReadRequest& request) const override {
        static_cast<void>(inner_.read(request));
        const auto within = [&](std::size_t spectrum) {
            return std::clamp(info.group_bytes(spectrum), request.offset, request.end()) - request.offset;
        };
        if (within(lost_.first) == within(lost_.end))
            return {};
        return {{0, within(lost_.first), within(lost_.end)}};
    }

private:
    const Recording& inner_;
    IndexRange lost_;
};

// Takes all tiles, and overlapping slices of the first lane.
class TileAndSliceTaker final : public Consumer {
public:
    TileAndSliceTaker(const Recording& recording, const Backend& backend, std::size_t slice_step)
        : axes_(recording.info, 1), tiling_(axes_, {1, 256, 1}), uploads_(backend.device != nullptr),
          slice_step_(slice_step) {
        const ExecutionOptions execution{.verify = true, .threads = 2};
        Driver({recording, tiling_, StoredNoise{.gamma_shape = 50}}, {this}, backend, execution).run({}, [] {});
    }

    [[nodiscard]] Access access() const override {
        return {.uploads_tiles = uploads_, .slice_samples = slice_step_ + overlap, .uploads_slices = uploads_};
    }

    std::optional<Segment> next_segment() override {
        Segment segment;
        for (std::uint64_t tile = 0; tile < tiling_.tiles(); ++tile)
            segment.tiles.push_back(tile);
        for (std::size_t first = 0, all = axes_.recording().samples; first < all; first += slice_step_)
            segment.slices.push_back({{0, 1}, {first, std::min(first + slice_step_ + overlap, all)}});
        return values.empty() ? std::optional(segment) : std::nullopt;
    }

    Commit take_tile(Block& block, std::size_t /*reader*/) override {
        std::vector<float> own;
        const auto* const floats = reinterpret_cast<const float*>(block.buffer.on_host().data());
        for (const std::size_t frame : block.lanes(axes_).front().frames)
            own.insert(own.end(), floats + frame * axes_.bins(), floats + (frame + 1) * axes_.bins());
        return [this, own, start = block.bytes.bytes.data()] {
            values.insert(values.end(), own.begin(), own.end());
            tile_starts_.push_back(start);
        };
    }

    Commit take_slice(std::size_t /*slice*/, SliceBytes& bytes, std::size_t /*reader*/) override {
        return [this, lane = bytes.lanes.front()] { slices_.push_back(lane); };
    }

    [[nodiscard]] std::ptrdiff_t tiles_inside_slices() const {
        return std::ranges::count_if(tile_starts_, [&](const std::byte* start) {
            return std::ranges::any_of(slices_, [&](std::span<std::byte> slice) {
                return std::less{}(slice.data(), start) && std::less{}(start, std::to_address(slice.end()));
            });
        });
    }

    std::vector<float> values; // of the tiles' sound frames

private:
    static constexpr std::size_t overlap = 64;

    Axes axes_;
    Tiling tiling_;
    bool uploads_;
    std::size_t slice_step_;
    std::vector<const std::byte*> tile_starts_;
    std::vector<std::span<std::byte>> slices_;
};

TEST_CASE("a device takes tiles of stored spectra out of the slices that hold them, with their values and gaps") {
    const unsigned bits = GENERATE(4U, 8U, 16U);
    std::mt19937 random(bits);
    const std::size_t bins = 8 * (8 + random() % 8);
    const std::size_t spectra = 4000 + random() % 1000;
    std::vector<std::uint32_t> codes(spectra * bins);
    std::ranges::generate(codes, [&] { return static_cast<std::uint32_t>(1 + random() % ((1U << bits) - 1)); });
    const std::unique_ptr<Recording> packed =
        Scratch().open("a.fil", fil_header({{"nchans", static_cast<int>(bins)}, {"nbits", static_cast<int>(bits)}}) +
                                    packed_codes(codes, bits));
    const std::size_t first_lost = random() % 3000;
    const IndexRange lost{first_lost, first_lost + 300 + random() % 300};
    const GappedSpectra floats(*packed, lost);

    const std::size_t slice_step = 600 + random() % 400;
    for (const Recording* const recording : std::array<const Recording*, 2>{packed.get(), &floats}) {
        const TileAndSliceTaker host(*recording, {}, slice_step);
        const TileAndSliceTaker device(*recording, Backend::on(test_device()), slice_step);
        CHECK(host.values.size() == (spectra - (recording == &floats ? lost.size() : 0)) * bins);
        CHECK((device.values == host.values));
        CHECK(device.tiles_inside_slices() >= 5);
    }
}

} // namespace
} // namespace ozma::test
