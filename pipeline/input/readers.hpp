// The readers' entry points, for the table in formats.cpp. FormatEntry says what each must do. A reader that other
// code calls too has a header of its own.
#pragma once

#include "pipeline/input/file.hpp"
#include "pipeline/input/recording.hpp"

namespace ozma {

using RecognizeFormat = bool(const File& file);
using OpenFormat = std::unique_ptr<Recording>(std::vector<File> files, const InputSettings& settings);

RecognizeFormat is_dada, is_fil, is_guppi, is_mark5b, is_psrfits, is_sigmf, is_tim, is_vdif, is_wav;
OpenFormat open_dada, open_fil, open_guppi, open_mark5b, open_psrfits, open_sigmf, open_vdif, open_wav;

/// For a GUPPI file named STEM.0000.raw, all of STEM.NNNN.raw that are there, in order. Otherwise just `path`.
std::vector<std::filesystem::path> guppi_sequence(const std::filesystem::path& path);

} // namespace ozma
