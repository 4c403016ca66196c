#include "tests/support/work_unit.hpp"

#include <algorithm>
#include <numbers>
#include <random>

namespace ozma::test {
namespace {

constexpr const char* usual_header = R"(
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

} // namespace

// The standard's distributions differ between libraries, and its engines do not.
WorkUnit::WorkUnit(unsigned seed) : header(usual_header), samples_(131072) {
    std::mt19937 random(seed);
    const auto uniform = [&] { return (static_cast<double>(random()) + 0.5) / 0x1p32; };
    for (std::complex<double>& sample : samples_) {
        const double amplitude = std::sqrt(-std::log(uniform()));
        sample = std::polar(amplitude, 2 * std::numbers::pi * uniform());
    }
}

WorkUnit& WorkUnit::set(const std::string& tag, const std::string& value) {
    header = with_element(header, tag, value);
    return *this;
}

WorkUnit& WorkUnit::tone(double offset_hz, double drift_hz_per_s, const std::function<double(double)>& power) {
    for (std::size_t n = 0; n < samples_.size(); ++n) {
        const double t = static_cast<double>(n) / sample_rate_hz;
        samples_[n] += std::polar(std::sqrt(power(t) / sample_rate_hz),
                                  2 * std::numbers::pi * (offset_hz + drift_hz_per_s * t / 2) * t);
    }
    return *this;
}

WorkUnit& WorkUnit::echo(double first_s, double end_s, double delay_s, double fraction) {
    const auto index = [](double t) { return static_cast<std::size_t>(t * sample_rate_hz); };
    for (std::size_t n = index(end_s); n-- > index(first_s);)
        samples_[n] += fraction * samples_[n - index(delay_s)];
    return *this;
}

// A unit's spectra are mirrored, and its imaginary parts come first.
std::string WorkUnit::text() const {
    std::string data;
    for (const std::complex<double> sample : samples_)
        for (const double part : {-sample.imag(), sample.real()})
            data += static_cast<char>(std::clamp(std::lround(20 * part), -127L, 127L));
    return "<workunit>\n<workunit_header>" + header +
           "</workunit_header>\n<data length=" + std::to_string(data.size()) + " encoding=\"binary\">" + data +
           "</data>\n</workunit>\n";
}

std::string with_element(std::string text, const std::string& tag, const std::string& value) {
    const std::string open = "<" + tag + ">";
    for (std::size_t at = text.find(open); at != std::string::npos; at = text.find(open, at + 1))
        text.replace(at + open.size(), text.find("</" + tag + ">", at) - at - open.size(), value);
    return text;
}

} // namespace ozma::test
