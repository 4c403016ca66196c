#include "pipeline/run/packed_samples.hpp"

#include "fft/transform.hpp"
#include "pipeline/storage/stored_recording.hpp"

namespace ozma {
namespace {

constexpr ArchiveKind samples_kind{"samples", 1};
constexpr ArchiveKind prepared_kind{"samples", 2}; // which ends with a Preparation
constexpr std::size_t block_bytes = std::size_t{8} << 20;

class PackedRecording final : public Recording {
public:
    explicit PackedRecording(RecordingInfo its_info) : channel_groups_(its_info.channel_groups) {
        info = std::move(its_info);
    }

    PackedRecording(const std::filesystem::path& path, const UnitLabel& label, std::uint32_t checksum) : file_(path) {
        with_file_context(path, [&] {
            try {
                ArchiveReader reader(prepared_kind, *file_);
                UnitLabel own;
                reader.transfer(own);
                if (own != label || reader.stored_checksum() != checksum)
                    throw InputError("holds the samples of " + (own == label ? "another split" : own.description()));
                read_planes(reader);
                if (reader.version() == prepared_kind.version)
                    read_preparation(reader);
            } catch (const InputError& error) {
                throw InputError(error.what() + std::string("; fetch the unit again"));
            }
        });
        info.name = path;
        info.files = {path};
    }

    [[nodiscard]] std::vector<Gap> read(const ReadRequest& request) const override {
        std::vector<Gap> gaps;
        for (std::size_t i = 0; i < request.channel_groups.size() && request.end() > request.offset; ++i) {
            const ChannelGroup& channel_group = channel_groups_.at(request.channel_groups[i]);
            if (!file_)
                throw InputError(info.name, "lacks samples that its unit needs; split the job again");
            read_held(channel_group, request, i, gaps);
            for (auto lost = std::ranges::upper_bound(channel_group.lost, request.offset, {}, &IndexRange::end);
                 lost != channel_group.lost.end() && lost->first < request.end(); ++lost)
                gaps.push_back({i, std::max<std::uint64_t>(lost->first, request.offset) - request.offset,
                                std::min<std::uint64_t>(lost->end, request.end()) - request.offset});
        }
        return gaps;
    }

    [[nodiscard]] std::vector<std::string> warnings_from_reading() const override { return warnings_; }
    [[nodiscard]] const PackedPreparation* preparation() const { return preparation_ ? &*preparation_ : nullptr; }

private:
    struct ChannelGroup {
        std::vector<IndexRange> extents;
        std::vector<std::uint64_t> offsets; // of each, in the file
        std::vector<IndexRange> lost;
    };

    // A unit that an earlier release split holds narrower margins around its own samples. The rest counts as lost.
    void read_held(const ChannelGroup& group, const ReadRequest& request, std::size_t buffer,
                   std::vector<Gap>& gaps) const {
        std::size_t done = 0;
        const auto lose_until = [&](std::size_t end) {
            if (end > done)
                gaps.push_back({buffer, done, end});
            std::ranges::fill(request.buffers[buffer].subspan(done, end - done), std::byte{0});
        };
        for (auto extent = std::ranges::upper_bound(group.extents, request.offset, {}, &IndexRange::end);
             extent != group.extents.end() && extent->first < request.end(); ++extent) {
            const std::uint64_t first = std::max<std::uint64_t>(extent->first, request.offset);
            lose_until(first - request.offset);
            done = std::min<std::uint64_t>(extent->end, request.end()) - request.offset;
            file_->read(group.offsets[static_cast<std::size_t>(extent - group.extents.begin())] + first - extent->first,
                        request.buffers[buffer].first(done).subspan(first - request.offset));
        }
        lose_until(request.end() - request.offset);
    }

    void read_planes(ArchiveReader& reader) {
        reader.transfer(info);
        channel_groups_.resize(info.channel_groups);
        for (ChannelGroup& channel_group : channel_groups_) {
            reader.transfer(channel_group.extents);
            for (const IndexRange& extent : channel_group.extents) {
                channel_group.offsets.push_back(reader.offset());
                reader.skip(extent.size());
            }
            reader.transfer(channel_group.lost);
            require_valid(std::ranges::is_sorted(channel_group.extents, {}, &IndexRange::end) &&
                          std::ranges::is_sorted(channel_group.lost, {}, &IndexRange::end));
        }
        reader.transfer(warnings_);
        if (reader.left_to_read() > 0U)
            store_place(reader, info.source);
    }

    void read_preparation(ArchiveReader& reader) {
        PackedPreparation& own = preparation_.emplace();
        std::vector<std::uint64_t> sizes; // of the findings, then of each search's data
        reader.transfer(sizes);
        require_valid(!sizes.empty() && sizes.front() <= reader.left_to_read());
        own.findings.resize(sizes.front());
        reader.bytes(own.findings);
        for (const std::uint64_t size : std::span(sizes).subspan(1)) {
            own.data.push_back({&*file_, {reader.offset(), reader.offset() + size}});
            reader.skip(size);
        }
    }

    std::optional<File> file_;
    std::optional<PackedPreparation> preparation_;
    std::vector<ChannelGroup> channel_groups_;
    std::vector<std::string> warnings_;
};

void write_preparation(Preparation preparation, std::size_t unit, ArchiveWriter& writer) {
    std::vector<std::uint64_t> sizes{preparation.findings.size()};
    for (const std::shared_ptr<UnitData>& data : preparation.data)
        sizes.push_back(data->bytes(unit));
    writer.transfer(sizes);
    writer.bytes(preparation.findings);
    for (const std::shared_ptr<UnitData>& data : preparation.data)
        data->write(unit, [&](std::span<std::byte> bytes) { writer.bytes(bytes); });
}

} // namespace

std::uint32_t pack_samples(const Recording& recording, const Extents& extents, UnitLabel label,
                           ArchiveWriter::Sink sink, const Preparation* preparation) {
    ArchiveWriter writer(preparation != nullptr ? prepared_kind : samples_kind, std::move(sink));
    RecordingInfo info = recording.info;
    writer.transfer(label, info);
    const std::size_t step = info.group_bytes(info.step_bits() % 8 == 0 ? 1 : 8);
    std::vector<std::byte> block;
    for (std::size_t channel_group = 0; channel_group < info.channel_groups; ++channel_group) {
        std::vector<IndexRange> ranges = extents.of(channel_group);
        std::vector<IndexRange> lost;
        writer.transfer(ranges);
        for (const IndexRange& range : ranges)
            for (std::uint64_t first = range.first; first < range.end; first += block.size()) {
                block.resize(std::min<std::uint64_t>(fft::round_up(block_bytes, step), range.end - first));
                for (const Gap& gap : recording.read({first, {channel_group}, {block}})) {
                    std::ranges::fill(std::span(block).first(gap.end).subspan(gap.begin), std::byte{0});
                    lost.push_back({first + gap.begin, first + gap.end});
                }
                writer.bytes(block);
            }
        lost = joined(std::move(lost));
        writer.transfer(lost);
    }
    std::vector<std::string> warnings = recording.warnings_from_reading();
    writer.transfer(warnings);
    store_place(writer, info.source);
    if (preparation != nullptr)
        write_preparation(*preparation, label.part.index, writer);
    return writer.finish();
}

std::unique_ptr<Recording> open_packed_samples(const std::filesystem::path& path, const UnitLabel& label,
                                               std::uint32_t checksum) {
    return std::make_unique<PackedRecording>(path, label, checksum);
}

const PackedPreparation* preparation_in(const Recording& recording) {
    const auto* const packed = dynamic_cast<const PackedRecording*>(&recording);
    return packed != nullptr ? packed->preparation() : nullptr;
}

std::unique_ptr<Recording> recording_without_samples(RecordingInfo info) {
    return std::make_unique<PackedRecording>(std::move(info));
}

} // namespace ozma
