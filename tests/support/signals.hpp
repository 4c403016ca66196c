// Test recordings, made independently of `ozma simulate`.
#pragma once

#include "pipeline/run/search.hpp"
#include "tests/support/files.hpp"

#include <functional>

namespace ozma::test {

/// Complex voltages, with times counted in spectra and frequencies in bins. Recordings made from them have a
/// sample rate that makes these seconds and hertz.
class Voltages {
public:
    /// Gaussian noise of power 1.
    Voltages(std::size_t spectra, std::size_t fft_size = 32768, unsigned seed = 1);

    /// `snr` is the tone's power over the noise's in one spectrum, when it is centred on a bin.
    Voltages& tone(double bin, double snr, double from = 0, double until = 1e18, double drift = 0);
    Voltages& scale(double gain, double from = 0, double until = 1e18);
    /// Filters the whole recording. `amplitude` takes the frequency in cycles a sample.
    Voltages& filter(const std::function<double(double)>& amplitude);

    /// As cf32, cs8 or cs1.
    [[nodiscard]] std::string packed(Format format = Format::cf32) const;

    std::size_t fft_size;
    Samples samples;
};

/// A recording in memory: one channel group of streams that take turns.
class MemoryRecording : public Recording {
public:
    MemoryRecording(const Voltages& voltages, Format format = Format::cf32);
    /// `streams` is [channel][polarization]. Only the real parts are kept unless `complex`.
    MemoryRecording(const std::vector<Voltages>& streams, std::size_t polarizations, bool complex = true);

    [[nodiscard]] std::vector<Gap> read(const ReadRequest& request) const override;

private:
    std::string bytes_;
};

/// Searches on FFTW unless the settings choose OpenCL, with the FFT size that makes a bin one hertz.
SearchResult search_for(const Recording& recording, SearchSettings settings = {});

/// Such as "line 1000, spike -300 at 2.5", by rising frequency.
std::string listed(const SearchResult& result);

} // namespace ozma::test
