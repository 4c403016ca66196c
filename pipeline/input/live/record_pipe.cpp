// A header, and then records of one size. The reader is opened once, on the header and the first records. Later records
// are written over those and read in their place, so all that the reader has settled, such as the encoding, stays.
#include "pipeline/input/headerless.hpp"
#include "pipeline/input/live/pipe_source.hpp"

#include <limits>
#include <numeric>

namespace ozma {
namespace {

constexpr std::uint64_t endless = std::numeric_limits<std::uint64_t>::max();

Records records_in(const MemoryFile& start, Format format, const InputSettings& settings) {
    if (const std::optional<fft::SampleFormat> bare = headerless_samples(format)) {
        const std::size_t samples = 8 / std::gcd(bare->sample_bits(), 8U);
        return {0, bare->bytes(samples), samples};
    }
    if (format == Format::wav)
        return wav_records(start.file());
    return format == Format::dada ? dada_records(start.file(), settings) : fil_records(start.file());
}

// Whether a WAV chunk other than a long one of samples starts here.
bool starts_wav_chunk(std::string_view text) {
    constexpr std::uint32_t longest_chunk = 1 << 20;
    return text.size() >= wav_chunk_header_bytes && is_wav_chunk_id(text.substr(0, 4)) &&
           (text.starts_with("data") || number_at<std::uint32_t>(text, 4) <= longest_chunk);
}

// Follows the chunks of a WAV stream. A writer that cannot seek states a length of 0, or any large one. So, as in a
// file, the samples end at their stated length only if a chunk follows there.
class WavChunks {
public:
    explicit WavChunks(std::optional<std::uint64_t> stated_bytes)
        : left_(stated_bytes.value_or(endless)), padding_(stated_bytes.value_or(0) % 2) {}

    // How many of the bytes that have come are samples.
    std::size_t samples_in(std::string_view text, bool has_ended) {
        if (text.size() <= left_)
            return text.size();
        const std::string_view after = text.substr(left_ + padding_);
        if (after.size() < wav_chunk_header_bytes ? !has_ended || after.empty() : starts_wav_chunk(after))
            return left_;
        left_ = endless;
        return text.size();
    }

    // Drops used samples from the pipe, and any other chunks after them. Returns whether a chunk of samples began.
    bool advance(PipeBytes& pipe, std::size_t used, std::size_t record_bytes) {
        pipe.drop(used);
        left_ -= used;
        if (left_ >= record_bytes)
            return false;
        for (std::size_t at = left_ + padding_; at <= pipe.text().size() && starts_wav_chunk(pipe.text().substr(at));) {
            const std::string_view chunk = pipe.text().substr(at);
            const std::size_t bytes = number_at<std::uint32_t>(chunk, 4);
            at += wav_chunk_header_bytes;
            if (chunk.starts_with("data")) {
                pipe.drop(at);
                *this = WavChunks(bytes);
                return true;
            }
            at += bytes + bytes % 2;
        }
        return false;
    }

    // Whether what follows the samples is so long that it is no chunks.
    [[nodiscard]] bool is_lost(const PipeBytes& pipe) const {
        constexpr std::size_t most_bytes_between = std::size_t{16} << 20;
        return pipe.held().size() > left_ && pipe.held().size() - left_ > most_bytes_between;
    }

private:
    std::uint64_t left_;
    std::size_t padding_;
};

class RecordPipe final : public LiveSource {
public:
    RecordPipe(PipeOpening& opening, const Records& records, Format format)
        : records_(records), piece_(opening.pipe.name()), chunks_(records.stated_bytes) {
        constexpr std::size_t most_piece_bytes = std::size_t{1} << 20;
        const PipeBytes& pipe = opening.pipe;
        const std::size_t seen = chunks_.samples_in(pipe.text().substr(records.offset), pipe.has_ended());
        const std::size_t whole = std::min(seen, std::max(most_piece_bytes, records.bytes)) / records.bytes;
        piece_bytes_ = whole > 0 ? whole * records.bytes : seen;
        piece_.assign(pipe.held().first(records.offset + piece_bytes_));
        if (format == Format::wav) {
            const std::array stated{static_cast<std::uint32_t>(piece_bytes_)};
            piece_.write_at(records.offset - sizeof stated, std::as_bytes(std::span(stated)));
        }
        reader_ = piece_.open(opening.settings);
        opening.describe(*this, *reader_);
        seen_samples = samples_in(seen);
        record_samples = records.samples;
        pipe_.emplace(std::move(opening.pipe)).drop(records.offset);
    }

    void receive(Reception& reception) override {
        constexpr std::size_t most_waiting_bytes = std::size_t{256} << 20;
        for (bool has_news = true;; has_news = pipe_->read_more(reception.is_stopped())) {
            const std::size_t waiting = pipe_->held().size();
            const bool is_due = has_news && waiting >= records_.bytes &&
                                (reception.account_for_stall(samples_in(waiting)) || waiting > most_waiting_bytes);
            if (((is_due || pipe_->has_ended()) && !deliver(reception)) || pipe_->has_ended())
                return;
        }
    }

    [[nodiscard]] std::vector<std::string> warnings_from_reading() const override {
        return reader_->warnings_from_reading();
    }

private:
    // Only samples that end within a byte count without the rest of their record.
    [[nodiscard]] std::uint64_t samples_in(std::size_t bytes) const {
        return info.spectra ? bytes * records_.samples / records_.bytes : bytes / records_.bytes * records_.samples;
    }

    bool deliver(Reception& reception) {
        for (bool has_more = true; has_more;) {
            std::size_t bytes = std::min(chunks_.samples_in(pipe_->text(), pipe_->has_ended()), piece_bytes_);
            bytes -= pipe_->has_ended() && info.spectra ? 0 : bytes % records_.bytes;
            piece_.write_at(records_.offset, pipe_->held().first(bytes));
            if (!reception.append(*reader_, {0, samples_in(bytes)}))
                return false;
            has_more = chunks_.advance(*pipe_, bytes, records_.bytes) || (bytes > 0 && !pipe_->held().empty());
        }
        if (chunks_.is_lost(*pipe_))
            throw InputError(info.name, "is damaged after a chunk of its samples");
        return true;
    }

    Records records_;
    MemoryFile piece_;
    std::size_t piece_bytes_ = 0; // of samples
    WavChunks chunks_;            // one endless chunk, in other formats
    std::unique_ptr<Recording> reader_;
    std::optional<PipeBytes> pipe_;
};

} // namespace

std::unique_ptr<LiveSource> open_record_pipe(PipeOpening& opening, Format format) {
    const Records records = opening.parse_start([&] { return records_in(opening.start, format, opening.settings); });
    opening.wait_for(records.offset + records.bytes + (records.stated_bytes ? wav_chunk_header_bytes : 0));
    opening.gather(records.offset);
    return std::make_unique<RecordPipe>(opening, records, format);
}

} // namespace ozma
