// Single spectra stay where the spectra stage has made them, and are measured there in batches. Of their bins, the host
// fetches only those around the ones that cross a limit.
#pragma once

#include "pipeline/stages/spectra/spectra_stage.hpp"

namespace ozma {

/// How the streams and bins of a spectrum, [subband][polarization][bin], are grouped.
struct HeldShape {
    std::size_t streams;
    std::size_t polarizations;
    std::size_t bins;
    std::size_t parts; ///< equal ones of the band

    [[nodiscard]] std::size_t subbands() const { return streams / polarizations; }
    [[nodiscard]] std::size_t row_size() const { return streams * bins; }
    /// The band is also cut into chunks, of which the last may be shorter. A word of 32 bits has a bit for each.
    [[nodiscard]] std::size_t chunk_bins() const { return std::min<std::size_t>(bins, 256); }
    [[nodiscard]] std::size_t chunks() const { return fft::divide_up(bins, chunk_bins()); }
    [[nodiscard]] std::size_t chunk_words() const { return fft::divide_up(chunks(), 32); }
};

/// The bin of one stream that is furthest above its limit.
struct HighestBin {
    std::uint32_t bin = 0;
    std::uint32_t width = 1; ///< at half its power
    float power = 0;
};

/// Some bins of one subband of a held spectrum.
struct Excerpt {
    std::size_t spectrum = 0;
    std::size_t subband = 0;
    std::vector<IndexRange> bins{}; ///< whole chunks, rising
};

/// Each thread has one, beside its spectra stage. What a call returns is valid until the next call of that function.
class HeldSpectra {
public:
    /// [spectrum][stream][part]: what each power is multiplied by first. Empty for 1 throughout.
    using Factors = std::span<const float>;
    /// Gets [polarization][bin], of which only the excerpt's bins are set. Of these functions, it may call only
    /// spectrum().
    using TakeExcerpt = std::function<void(const Excerpt&, std::span<const float> powers)>;

    HeldSpectra() = default;
    HeldSpectra(const HeldSpectra&) = delete;
    HeldSpectra& operator=(const HeldSpectra&) = delete;
    virtual ~HeldSpectra() = default;

    /// Holds the spectra of some of the sample buffer's frames, from the first on, and returns how many. That is all
    /// of them for stored spectra. They last until the spectra stage's next call.
    virtual std::size_t hold(std::span<const std::uint32_t> frames) = 0;

    /// [spectrum][stream][part]: see add_part_amplitudes().
    virtual std::span<const float> amplitudes() = 0;
    /// Adds all of them to `sums`, [stream][bin].
    virtual void add_up(Factors factors, std::span<float> sums) = 0;
    /// Likewise adds |a - b| / (a + b), but no more than `most`, for the first two spectra, the next two and so on.
    virtual void add_contrasts(Factors factors, float most, std::span<float> sums) = 0;

    /// A bin crosses if its polarizations' powers, times `weights`, [stream][bin], add up to more than its subband's
    /// limit. Both lists must last while the next two functions are used.
    virtual void set_limits(std::span<const float> weights, std::span<const float> limits) = 0;
    /// [spectrum][stream]
    virtual std::span<const HighestBin> highest_bins() = 0;
    /// [spectrum][subband][word]: the chunks in which some bin crosses `margin` times the limit.
    virtual std::span<const std::uint32_t> crossed_chunks(Factors factors, float margin) = 0;

    /// For after crossed_chunks().
    virtual void fetch(std::span<const Excerpt> excerpts, const TakeExcerpt& take) = 0;
    /// All of one, [stream][bin].
    virtual std::span<const float> spectrum(std::size_t index) = 0;
};

/// The excerpts that have all bins within `reach` of the crossed chunks, round the band's ends too.
std::vector<Excerpt> excerpts_around(const HeldShape& shape, std::span<const std::uint32_t> crossed, std::size_t reach);

/// Makes the held spectra of all threads, in the form that suits the backend.
///
/// The spectra stage checks the spectra themselves. Sampled checks have the host repeat the first call of each kind and
/// some of the others: a sum whole, and else for one spectrum. They throw MismatchError.
class HeldSpectraMaker {
public:
    /// Keeps a reference to the spec.
    HeldSpectraMaker(Backend backend, const SpectraSpec& spec, HeldShape shape, Checks checks)
        : backend_(std::move(backend)), spec_(spec), shape_(shape), checker_(checks) {}

    /// The host's memory for one of them.
    [[nodiscard]] std::uint64_t memory_bytes() const;
    /// It must not outlive this object, the stage or the stage's buffer. Threads may call this at once.
    std::unique_ptr<HeldSpectra> make(SpectraStage& stage, SampleBuffer& buffer);

private:
    class Checked;

    std::unique_ptr<HeldSpectra> with_checks(std::unique_ptr<HeldSpectra> held);

    Backend backend_;
    const SpectraSpec& spec_;
    HeldShape shape_;
    Checker checker_;
    struct {
        Checker::Calls amplitudes, sums, contrasts, highest_bins, crossed_chunks, excerpts;
    } calls_{};
};

/// A device holds about this many floats that it makes from voltages. Each reader has as many, and all must fit on a
/// small card.
inline constexpr std::size_t held_floats = std::size_t{1} << 22;
/// The pinned memory through which its lists and results pass. It takes the excerpts of a usual batch at once.
inline constexpr std::size_t pinned_floats = 5 << 16;

std::unique_ptr<HeldSpectra> make_device_held_spectra(fft::Device& device, const SpectraSpec& spec,
                                                      const HeldShape& shape, SpectraStage& stage,
                                                      SampleBuffer& buffer);

} // namespace ozma
