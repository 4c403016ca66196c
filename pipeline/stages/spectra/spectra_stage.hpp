// The spectra stage: from packed samples to power spectra, summed into rows. Stored spectra enter here too, after the
// FFT, so what lies above this stage treats both alike.
#pragma once

#include "fft/layout.hpp"
#include "fft/transform.hpp"
#include "pipeline/compute/execution.hpp"
#include "pipeline/compute/sample_buffer.hpp"
#include "pipeline/stream/tiling.hpp"

#include <span>

namespace ozma {

/// What a spectra stage is made for.
struct SpectraSpec {
    fft::Transform transform;
    fft::Band band;
    std::size_t buffer_frames = 0; ///< frames that the sample buffer holds, and that one request may list
    std::size_t max_rows = 1;      ///< rows that one request may ask for
    std::uint64_t job_samples = 0; ///< in the whole job; decides how long FFTW may plan

    bool is_stored = false; ///< a frame is a spectrum of floats already, so there is nothing to transform

    [[nodiscard]] std::size_t bytes_of(std::size_t frames) const {
        return is_stored ? frames * band.bins * sizeof(float) : transform.input_bytes(frames);
    }
    [[nodiscard]] std::size_t buffer_bytes() const { return bytes_of(buffer_frames); }
    /// Floats in one row: [stream][bin].
    [[nodiscard]] std::size_t row_size() const { return transform.streams * band.bins; }
    /// How many rows fit in a buffer of the usual size; 0 if not even one does.
    [[nodiscard]] std::size_t fitting_rows() const { return (std::size_t{4} << 20) / sizeof(float) / row_size(); }
};

/// Asks for power spectra |X|^2 of some frames in the sample buffer.
struct PowerRequest {
    std::span<const std::uint32_t> frames;
    std::size_t row_frames = 1;     ///< how many of them are summed into each row
    std::span<const float> weights; ///< [stream][bin]; or empty, for no peaks
    float threshold = 0;
    std::size_t merged_bins = 1;  ///< of stored spectra: the rows have one sum for so many neighbours
    bool may_check_later = false; ///< its rows are used only after finish_checks()
    /// For a device's spectra of voltages: the rows go here and are not fetched, and there may be any number of them.
    const cl::Buffer* into = nullptr;

    [[nodiscard]] std::size_t rows() const { return fft::divide_up(frames.size(), row_frames); }
};

/// Valid until the stage's next call.
struct Power {
    std::span<const float> rows;  ///< [row][stream][bin]
    std::span<const float> peaks; ///< [frame][stream]: the largest weighted power, or the threshold if that is larger
};

/// The weighted power below which a stage need not report a spectrum's peak: a little under what noise gives.
float peak_floor(std::size_t bins);

/// Works on the frames in one SampleBuffer, [frame][time][stream]. Each thread has a stage and a buffer.
class SpectraStage {
public:
    SpectraStage() = default;
    SpectraStage(const SpectraStage&) = delete;
    SpectraStage& operator=(const SpectraStage&) = delete;
    virtual ~SpectraStage() = default;

    virtual Power power(const PowerRequest& request) = 0;
    virtual void finish_checks() {}
};

// The two forms. Each keeps a reference to the buffer, which for a device must be of the same device.
std::unique_ptr<SpectraStage> make_host_spectra(const SpectraSpec& spec, const SampleBuffer& buffer);
std::unique_ptr<SpectraStage> make_device_spectra(fft::Device& device, const SpectraSpec& spec, SampleBuffer& buffer);

/// The host memory of one stage and its check, without the sample buffer.
std::uint64_t spectra_stage_bytes(const SpectraSpec& spec, const ExecutionOptions& execution);

/// What a device's stage keeps of that, if it is never asked for peaks. Only one stage at a time then has a check.
std::uint64_t summing_stage_bytes(const SpectraSpec& spec);

/// Makes the stages of one spec for all threads, in the form that suits the backend, and with their checks.
///
/// Sampled checks have FFTW repeat one frame or short row of every request, or of fewer for very long transforms, and
/// all of the first buffer and of every 256th after it. Checks::all repeats every request in double precision, on the
/// host too. Where sums may be checked later, such a buffer has one row repeated, on a thread of its own.
class SpectraStages {
public:
    using Maker = std::function<std::unique_ptr<SpectraStage>(const SpectraSpec&, SampleBuffer&)>;

    /// Gives a device its known-answer test. This and the stages throw MismatchError.
    SpectraStages(const Backend& backend, SpectraSpec spec, Checks checks);
    /// The same for another form of the stage, which is trusted no more than a device is.
    SpectraStages(const Backend& backend, Maker make, SpectraSpec spec, Checks checks);

    /// The stage must not outlive this object or the buffer. Threads may call this at once.
    std::unique_ptr<SpectraStage> make(SampleBuffer& buffer);

private:
    void run_known_answer_test(const Backend& backend) const;

    Maker make_;
    SpectraSpec spec_;
    bool is_checked_ = true;
    Checker checker_;
    Checker::Calls buffers_ = 0; // filled by all threads together
};

} // namespace ozma
