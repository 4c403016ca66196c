#include "pipeline/simulate/recordings.hpp"

#include "pipeline/input/filterbank/filterbank.hpp"

#include <algorithm>
#include <cmath>
#include <random>

namespace ozma {
namespace {

constexpr std::string_view simulated_name = "simulated";

class VoltagesInMemory final : public Recording {
public:
    [[nodiscard]] std::vector<Gap> read(const ReadRequest& request) const override {
        const std::span<std::byte> buffer = request.buffers.front();
        std::ranges::copy(std::span(bytes).subspan(request.offset, buffer.size()), buffer.begin());
        return {};
    }

    std::vector<std::byte> bytes;
};

class SpectraInMemory final : public SpectraFile {
public:
    using SpectraFile::SpectraFile;

    void read(const Slab& slab, std::span<float> floats) const override {
        for (std::size_t index = 0; index < floats.size(); ++index)
            floats[index] = at(slab, index);
    }

    void read_packed(const Slab& slab, std::span<std::byte> bytes) const override {
        for (std::size_t index = 0; index < bytes.size(); ++index)
            bytes[index] = static_cast<std::byte>(at(slab, index));
    }

    std::vector<float> values; // [spectrum][channel]

private:
    [[nodiscard]] float at(const Slab& slab, std::size_t index) const {
        return values[(slab.first_spectrum + index / slab.channels) * header.channels + slab.first_channel +
                      index % slab.channels];
    }
};

} // namespace

std::unique_ptr<Recording> simulated_voltages(Simulation simulation, std::size_t polarizations) {
    auto recording = std::make_unique<VoltagesInMemory>();
    RecordingInfo& info = recording->info;
    info.name = simulated_name;
    info.sample_format = simulation.format;
    info.polarizations = polarizations;
    info.samples = simulation.samples;
    info.sample_rate_hz = simulation.sample_rate_hz;
    info.center_frequency_hz = simulation.center_frequency_hz;
    info.sidebands = {simulation.sideband};

    recording->bytes.resize(info.group_bytes(info.samples));
    const std::size_t width = std::max<std::size_t>(simulation.format.sample_bits() / 8, 1);
    for (std::size_t polarization = 0; polarization < polarizations; ++polarization, ++simulation.seed) {
        std::size_t index = 0;
        simulate(simulation, [&](std::span<const std::byte> piece) {
            for (const std::byte byte : piece) {
                recording->bytes[(index / width * polarizations + polarization) * width + index % width] = byte;
                ++index;
            }
        });
    }
    return recording;
}

std::unique_ptr<Recording> simulated_spectra(const FilterbankHeader& header, const SpectraModel& model) {
    auto file = std::make_unique<SpectraInMemory>(simulated_name);
    file->header = header;
    if (header.bits == 8)
        file->packed_format = fft::SampleFormat{.bits = 8, .complex = false};
    std::mt19937 random;
    std::normal_distribution<double> noise;
    for (std::size_t index = 0; index < header.spectra * header.channels; ++index) {
        const double value = 100 + 10 * model(index / header.channels, index % header.channels, noise(random));
        const double integer = std::isnan(value) ? 0 : std::clamp(std::round(value), 1.0, 255.0);
        file->values.push_back(static_cast<float>(header.bits == 8 ? integer : value));
    }
    SpectraFiles files;
    files.push_back(std::move(file));
    RecordingInfo described;
    described.format = Format::fil;
    described.name = simulated_name;
    return join_spectra(std::move(files), std::move(described), {});
}

const std::string_view small_unit_header = R"(
<name>simulated</name>
<group_info>
  <data_desc>
    <true_angle_range>0.45</true_angle_range>
    <time_recorded_jd>2460000.5</time_recorded_jd>
    <nsamples>131072</nsamples>
    <coords>
      <coordinate_t><time>2460000.5</time><ra>23.99</ra><dec>10</dec></coordinate_t>
      <coordinate_t><time>2460000.5</time><ra>23.99</ra><dec>10</dec></coordinate_t>
      <coordinate_t><time>2460000.501</time><ra>0.01</ra><dec>11</dec></coordinate_t>
    </coords>
  </data_desc>
  <receiver_cfg><beam_width>0.05</beam_width><center_freq>1420</center_freq></receiver_cfg>
  <splitter_cfg><ifft_len>1</ifft_len><wu_bits_per_sample>16</wu_bits_per_sample></splitter_cfg>
  <analysis_cfg>
    <spike_thresh>24</spike_thresh><spikes_per_spectrum>1</spikes_per_spectrum>
    <autocorr_thresh>17.8</autocorr_thresh><autocorr_per_spectrum>1</autocorr_per_spectrum>
    <autocorr_fftlen>8192</autocorr_fftlen>
    <gauss_null_chi_sq_thresh>2.2</gauss_null_chi_sq_thresh><gauss_chi_sq_thresh>1.42</gauss_chi_sq_thresh>
    <gauss_power_thresh>3</gauss_power_thresh><gauss_peak_power_thresh>3.2</gauss_peak_power_thresh>
    <gauss_pot_length>64</gauss_pot_length>
    <pulse_thresh>20</pulse_thresh><pulse_display_thresh>0.5</pulse_display_thresh><pulse_beams>1</pulse_beams>
    <pulse_max>40960</pulse_max><pulse_min>16</pulse_min><pulse_fft_max>8192</pulse_fft_max>
    <pulse_pot_length>256</pulse_pot_length>
    <triplet_thresh>9</triplet_thresh><triplet_max>131072</triplet_max><triplet_min>16</triplet_min>
    <pot_overlap_factor>0.5</pot_overlap_factor><pot_t_offset>1</pot_t_offset>
    <pot_min_slew>0.0021</pot_min_slew> # a remark, as real units have
    <pot_max_slew>0.0105</pot_max_slew>
    <chirp_resolution>0.333</chirp_resolution><analysis_fft_lengths>10528</analysis_fft_lengths>
    <bsmooth_boxcar_length>2048</bsmooth_boxcar_length><bsmooth_chunk_size>8192</bsmooth_chunk_size>
    <chirps>
      <chirp_parameter_t><chirp_limit>0.1</chirp_limit><fft_len_flags>262136</fft_len_flags></chirp_parameter_t>
    </chirps>
    <max_signals>30</max_signals>
  </analysis_cfg>
</group_info>
<subband_desc><center>1420000000</center><base>1420000000</base><sample_rate>1024</sample_rate></subband_desc>
)";

std::unique_ptr<Recording> simulated_work_unit(std::string header) {
    std::unique_ptr<Recording> recording =
        simulated_voltages({.sample_rate_hz = 1024, .samples = 131072, .tones = {{100, 160, 0, 16, 8}}});
    recording->info.start_time = time_from_mjd(60000, 0);
    recording->info.unit_header = std::make_shared<const std::string>(std::move(header));
    return recording;
}

} // namespace ozma
