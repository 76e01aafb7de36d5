#include "exporters/pprof/pprof.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <limits>
#include <map>
#include <protozero/pbf_builder.hpp>
#include <set>
#include <tuple>
#include <unordered_map>

#include "base/text.h"
#include "exporters/pprof/gzip.h"
#include "model/names.h"

namespace livebytes {
namespace {

// Field numbers of profile.proto.
using Tag = protozero::pbf_tag_type;
enum class ProfileField : Tag {
  kSampleType = 1,
  kSample = 2,
  kMapping = 3,
  kLocation = 4,
  kFunction = 5,
  kString = 6,
  kTimeNanos = 9,
  kDurationNanos = 10,
  kPeriodType = 11,
  kPeriod = 12,
  kComment = 13,
  kDefaultSampleType = 14,
};
enum class ValueTypeField : Tag { kType = 1, kUnit };
enum class SampleField : Tag { kLocation = 1, kValue, kLabel };
enum class LabelField : Tag { kKey = 1, kString, kNumber };
enum class MappingField : Tag {
  kId = 1,
  kLimit = 3,
  kFile = 5,
  kBuildId,
  kHasFunctions,
  kHasFiles,
  kHasLines,
  kHasInlines
};
enum class LocationField : Tag { kId = 1, kMapping, kAddress, kLine };
enum class LineField : Tag { kFunction = 1, kLine };
enum class FunctionField : Tag { kId = 1, kName, kSystemName, kFile };

template <typename Field>
using Message = protozero::pbf_builder<Field>;

std::int64_t to_signed(std::uint64_t value) {
  return static_cast<std::int64_t>(std::min<std::uint64_t>(value, std::numeric_limits<std::int64_t>::max()));
}

// Protobuf lets fields come in any order, so each string, function and location is written when first met.
// An open message must be closed before the next one starts: every method looks up its ids before it opens one.
class ProfileWriter {
 public:
  ProfileWriter(const Snapshot& snapshot, const ByteSink& sink) : snapshot_(snapshot), gzip_(sink) { string_id(""); }

  void write(View view) {
    write_header(view);
    bool estimated = false;
    for (const Stack& stack : snapshot_.stacks) {
      if (stack.view != view) continue;
      estimated |= stack.estimated;
      write_sample(stack);
      if (buffer_.size() >= kFlushBytes) flush();
    }
    if (estimated) comment("estimated: figures are scaled up from samples");
    write_caveats(view);
    write_mappings();
    flush();
    gzip_.finish();
  }

 private:
  static constexpr std::size_t kFlushBytes = 64 << 10;

  struct Mapping {
    std::uint64_t id = 0;
    std::uint64_t limit = 0;
    const Module* module = nullptr;
  };

  Message<ProfileField> profile() { return Message<ProfileField>(buffer_); }

  void flush() {
    gzip_.write(buffer_);
    buffer_.clear();
  }

  std::int64_t string_id(std::string_view text) {
    const auto [entry, is_new] = strings_.try_emplace(std::string(text), std::ssize(strings_));
    if (is_new) profile().add_string(ProfileField::kString, printable(text));
    return entry->second;
  }

  void comment(std::string_view text) { profile().add_int64(ProfileField::kComment, string_id(text)); }

  void write_value_type(ProfileField field, std::string_view type, std::string_view unit) {
    const std::int64_t type_id = string_id(type);
    const std::int64_t unit_id = string_id(unit);
    auto parent = profile();
    Message<ValueTypeField> value_type(parent, field);
    value_type.add_int64(ValueTypeField::kType, type_id);
    value_type.add_int64(ValueTypeField::kUnit, unit_id);
  }

  [[nodiscard]] std::uint64_t period_of(View view) const {
    if (view != View::kGo) return snapshot_.sample_bytes;
    std::uint64_t longest = 0;
    for (const Process& process : snapshot_.processes) {
      if (process.managed) longest = std::max(longest, process.managed->sample_bytes);
    }
    return longest;
  }

  void write_header(View view) {
    write_value_type(ProfileField::kSampleType, "alloc_objects", "count");
    write_value_type(ProfileField::kSampleType, "alloc_space", "bytes");
    write_value_type(ProfileField::kSampleType, "inuse_objects", "count");
    write_value_type(ProfileField::kSampleType, "inuse_space", "bytes");
    write_value_type(ProfileField::kPeriodType, "space", "bytes");
    profile().add_int64(ProfileField::kDefaultSampleType, string_id("inuse_space"));
    profile().add_int64(ProfileField::kPeriod, std::max<std::int64_t>(to_signed(period_of(view)), 1));
    profile().add_int64(ProfileField::kTimeNanos, Duration(snapshot_.started.time_since_epoch()).count());
    profile().add_int64(ProfileField::kDurationNanos, snapshot_.elapsed.count());
    comment(fmt::format("livebytes, view {}", name_of(view)));
  }

  void write_caveats(View view) {
    const Lost& lost = snapshot_.lost;
    if (lost.blocks > 0 || lost.stacks > 0 || lost.events > 0) {
      comment(fmt::format("lost: {} blocks, {} stacks, {} events", lost.blocks, lost.stacks, lost.events));
    }
    std::set<std::string> caveats;
    const auto add_warnings = [&](const std::vector<Warning>& warnings) {
      for (const Warning& warning : warnings) {
        caveats.insert("warning: " + warning.message + (warning.remedy.empty() ? "" : "; ") + warning.remedy);
      }
    };
    add_warnings(snapshot_.warnings);
    for (const Process& process : snapshot_.processes) {
      add_warnings(process.warnings);
      if (!process.seen_from_start && view != View::kGo)
        caveats.insert("allocations made before the probes were in place were not seen");
    }
    for (const std::string& caveat : caveats) comment(caveat);
  }

  std::uint64_t function_id(const FrameRef& frame) {
    // With its import path, as in Go's own profiles, so that pprof can compare the two.
    const std::int64_t name = string_id(frame->language == Language::kGo ? frame->function : names_.of(frame).text);
    const std::int64_t full_name = frame->function.empty() ? name : string_id(frame->function);
    const std::int64_t file = string_id(frame->file);
    const auto [entry, is_new] = functions_.try_emplace({full_name, file}, functions_.size() + 1);
    if (!is_new) return entry->second;
    auto parent = profile();
    Message<FunctionField> function(parent, ProfileField::kFunction);
    function.add_uint64(FunctionField::kId, entry->second);
    function.add_int64(FunctionField::kName, name);
    function.add_int64(FunctionField::kSystemName, full_name);
    function.add_int64(FunctionField::kFile, file);
    return entry->second;
  }

  std::uint64_t mapping_id(const Frame& frame) {
    if (!frame.module) return 0;
    const Module& module = *frame.module;
    Mapping& mapping =
        mappings_.try_emplace({module.path, module.build_id}, Mapping{mappings_.size() + 1, 0, &module}).first->second;
    mapping.limit = std::max(mapping.limit, frame.address + 1);
    return mapping.id;
  }

  // A location is one address: a function, and before it those that were inlined there.
  std::uint64_t location_id(std::span<const FrameRef> frames) {
    const auto [entry, is_new] =
        locations_.try_emplace({frames.front().get(), frames.back().get()}, locations_.size() + 1);
    if (!is_new) return entry->second;
    std::vector<std::uint64_t> functions;
    for (const FrameRef& frame : frames) functions.push_back(function_id(frame));
    auto parent = profile();
    Message<LocationField> location(parent, ProfileField::kLocation);
    location.add_uint64(LocationField::kId, entry->second);
    location.add_uint64(LocationField::kMapping, mapping_id(*frames.back()));
    location.add_uint64(LocationField::kAddress, frames.back()->address);
    for (std::size_t i = 0; i < frames.size(); ++i) {
      Message<LineField> line(location, LocationField::kLine);
      line.add_uint64(LineField::kFunction, functions[i]);
      line.add_int64(LineField::kLine, frames[i]->line);
    }
    return entry->second;
  }

  std::vector<std::uint64_t> location_ids(const Stack& stack) {
    std::vector<std::uint64_t> ids;
    for (std::span<const FrameRef> rest = *stack.frames; !rest.empty();) {
      std::size_t size = 1;
      while (size < rest.size() && rest[size - 1]->inlined) ++size;
      ids.push_back(location_id(rest.first(size)));
      rest = rest.subspan(size);
    }
    if (stack.frames->empty()) ids.push_back(location_id({&lost_stack_, 1}));
    if (!stack.complete) ids.push_back(location_id({&incomplete_, 1}));
    return ids;
  }

  void write_sample(const Stack& stack) {
    const std::vector<std::uint64_t> locations = location_ids(stack);
    const Amount live = snapshot_.holds_now(stack) ? Amount{stack.live_bytes, stack.live_count} : Amount();
    const std::array values{to_signed(stack.allocated_count), to_signed(stack.allocated_bytes), to_signed(live.count),
                            to_signed(live.bytes)};
    std::vector<std::tuple<std::int64_t, LabelField, std::int64_t>> labels;
    const auto add_label = [&](std::string_view name, std::string_view text) {
      const std::int64_t key = string_id(name);
      labels.emplace_back(key, LabelField::kString, string_id(text));
    };
    if (const Process* process = snapshot_.process_of(stack.owner)) {
      // pprof reads the digits of -tagfocus=pid=4242 as a range, which only a numeric label can match.
      labels.emplace_back(string_id("pid"), LabelField::kNumber, process->pid);
      add_label("comm", process->comm);
    } else {
      add_label("cgroup", snapshot_.cgroup_of(stack.owner)->path);
    }
    if (!device_of(stack).empty()) add_label(kDeviceLabel, device_of(stack));
    for (const auto& [name, value] : general_labels(stack.labels)) add_label(name, value);

    auto parent = profile();
    Message<SampleField> sample(parent, ProfileField::kSample);
    sample.add_packed_uint64(SampleField::kLocation, locations.begin(), locations.end());
    sample.add_packed_int64(SampleField::kValue, values.begin(), values.end());
    for (const auto& [key, field, value] : labels) {
      Message<LabelField> label(sample, SampleField::kLabel);
      label.add_int64(LabelField::kKey, key);
      label.add_int64(field, value);
    }
  }

  void write_mappings() {
    // pprof takes the first mapping for the executable.
    for (const bool libraries : {false, true}) {
      for (const auto& [key, mapping] : mappings_) {
        if ((mapping.module->name.find(".so") != std::string::npos) == libraries) write_mapping(mapping);
      }
    }
  }

  void write_mapping(const Mapping& mapping) {
    const std::int64_t file = string_id(mapping.module->path);
    const std::int64_t build_id = string_id(mapping.module->build_id);
    auto parent = profile();
    Message<MappingField> message(parent, ProfileField::kMapping);
    message.add_uint64(MappingField::kId, mapping.id);
    message.add_uint64(MappingField::kLimit, mapping.limit);
    message.add_int64(MappingField::kFile, file);
    message.add_int64(MappingField::kBuildId, build_id);
    // Otherwise pprof would look for names in whatever file has that path on the reader's machine.
    for (const MappingField field :
         {MappingField::kHasFunctions, MappingField::kHasFiles, MappingField::kHasLines, MappingField::kHasInlines}) {
      message.add_bool(field, true);
    }
  }

  static FrameRef marker(std::string_view name) {
    return std::make_shared<Frame>(Frame{.function = std::string(name)});
  }

  using LocationKey = std::pair<const Frame*, const Frame*>;  // innermost, outermost
  struct HashLocation {
    std::size_t operator()(const LocationKey& key) const { return std::hash<const Frame*>()(key.first); }
  };

  const Snapshot& snapshot_;
  GzipWriter gzip_;
  std::string buffer_;
  const FrameRef incomplete_ = marker(kIncompleteFrame);
  const FrameRef lost_stack_ = marker(kLostStackFrame);
  FrameNames names_;
  std::unordered_map<std::string, std::int64_t> strings_;
  std::unordered_map<LocationKey, std::uint64_t, HashLocation> locations_;
  std::map<std::pair<std::int64_t, std::int64_t>, std::uint64_t> functions_;
  std::map<std::pair<std::string_view, std::string_view>, Mapping> mappings_;
};

}  // namespace

void write_pprof(const Snapshot& snapshot, const ExportOptions& options, const ByteSink& sink) {
  ProfileWriter(snapshot, sink).write(options.view);
}

}  // namespace livebytes
