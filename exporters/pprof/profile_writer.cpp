#include "exporters/pprof/profile_writer.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <limits>
#include <map>
#include <protozero/pbf_builder.hpp>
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
  kStart,
  kLimit,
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

// Alloy knows a stack by its addresses alone, and from one scrape to the next. So each binary lies at a place that
// follows from its path and build id, and a frame with no address in a binary gets one that follows from its name.
constexpr std::uint64_t kMappingBytes = std::uint64_t{1} << 40;
// So many fit below 2^63, after the first place, which is left empty.
constexpr std::uint64_t kMappingPlaces = (1 << 23) - 2;

// FNV-1a, which unlike std::hash is the same in every build.
std::uint64_t lasting_hash(std::string_view text) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char letter : text) hash = (hash ^ static_cast<unsigned char>(letter)) * 0x100000001b3;
  return hash;
}

bool has_place_in_binary(const Frame& frame) { return frame.module && frame.address != 0; }

const Module* executable_of(std::span<const ProfileSample> samples) {
  for (const ProfileSample& sample : samples) {
    const Frames& frames = *sample.stack->frames;
    const auto outermost = std::find_if(frames.rbegin(), frames.rend(), [](const FrameRef& frame) {
      return has_place_in_binary(*frame) && !is_in_kernel(*frame) && !contains(frame->module->name, ".so");
    });
    if (outermost != frames.rend()) return (*outermost)->module.get();
  }
  return nullptr;
}

// Protobuf lets fields come in any order, so each string, mapping, function and location is written when first met.
// That also puts them in the order of their ids, which Parca demands.
// An open message must be closed before the next one starts: every method looks up its ids before it opens one.
class ProfileWriter {
 public:
  ProfileWriter(const Snapshot& snapshot, const ProfileHeader& header, const Module* executable)
      : snapshot_(snapshot), most_text_bytes_(header.most_text_bytes) {
    string_id("");
    write_header(header.view);
    for (const std::string& text : header.comments) profile().add_int64(ProfileField::kComment, string_id(text));
    // pprof takes the first mapping for the executable.
    if (executable) mapping_of(*executable);
  }

  void write(const ProfileSample& sample) {
    const std::vector<std::uint64_t> locations = location_ids(*sample.stack);
    const std::array values{to_signed(sample.allocated.count), to_signed(sample.allocated.bytes),
                            to_signed(sample.live.count), to_signed(sample.live.bytes)};
    const std::vector<Label> labels = labels_of(sample);
    auto parent = profile();
    Message<SampleField> message(parent, ProfileField::kSample);
    message.add_packed_uint64(SampleField::kLocation, locations.begin(), locations.end());
    message.add_packed_int64(SampleField::kValue, values.begin(), values.end());
    for (const auto& [key, field, value] : labels) {
      Message<LabelField> label(message, SampleField::kLabel);
      label.add_int64(LabelField::kKey, key);
      label.add_int64(field, value);
    }
  }

  [[nodiscard]] std::size_t waiting_bytes() const { return buffer_.size(); }
  std::string take_bytes() { return std::exchange(buffer_, {}); }

 private:
  using Label = std::tuple<std::int64_t, LabelField, std::int64_t>;

  struct Mapping {
    std::uint64_t id = 0;
    std::uint64_t start = 0;
  };

  Message<ProfileField> profile() { return Message<ProfileField>(buffer_); }

  std::int64_t string_id(std::string_view text) {
    const auto [entry, is_new] = strings_.try_emplace(std::string(text), std::ssize(strings_));
    if (is_new) profile().add_string(ProfileField::kString, printable_within(text, most_text_bytes_));
    return entry->second;
  }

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
    // It has no duration, which would make Parca take it for a change rather than a level.
    profile().add_int64(ProfileField::kTimeNanos,
                        to_signed(static_cast<std::uint64_t>(Duration(snapshot_.started.time_since_epoch()).count()) +
                                  static_cast<std::uint64_t>(snapshot_.elapsed.count())));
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

  Mapping mapping_of(const Module& module) {
    const auto [entry, is_new] = mappings_.try_emplace({module.path, module.build_id});
    if (!is_new) return entry->second;
    const std::uint64_t place = 1 + lasting_hash(module.path + '\0' + module.build_id) % kMappingPlaces;
    const Mapping mapping = entry->second = {mappings_.size(), place * kMappingBytes};
    const std::int64_t file = string_id(module.path);
    const std::int64_t build_id = string_id(module.build_id);
    auto parent = profile();
    Message<MappingField> message(parent, ProfileField::kMapping);
    message.add_uint64(MappingField::kId, mapping.id);
    message.add_uint64(MappingField::kStart, mapping.start);
    message.add_uint64(MappingField::kLimit, mapping.start + kMappingBytes);
    message.add_int64(MappingField::kFile, file);
    message.add_int64(MappingField::kBuildId, build_id);
    // Otherwise pprof would look for names in whatever file has that path on the reader's machine.
    for (const MappingField field :
         {MappingField::kHasFunctions, MappingField::kHasFiles, MappingField::kHasLines, MappingField::kHasInlines}) {
      message.add_bool(field, true);
    }
    return mapping;
  }

  std::uint64_t made_up_address(std::span<const FrameRef> frames) {
    std::string text;
    for (const FrameRef& frame : frames) {
      text += fmt::format("{}\n{}\n{}\n", frame->function.empty() ? names_.of(frame).text : frame->function,
                          frame->file, frame->line);
    }
    return lasting_hash(text);
  }

  // A location is one address: a function, and before it those that were inlined there.
  std::uint64_t location_id(std::span<const FrameRef> frames) {
    const auto [entry, is_new] =
        locations_.try_emplace({frames.front().get(), frames.back().get()}, locations_.size() + 1);
    if (!is_new) return entry->second;
    std::vector<std::uint64_t> functions;
    for (const FrameRef& frame : frames) functions.push_back(function_id(frame));
    const Frame& outermost = *frames.back();
    const bool is_placed = has_place_in_binary(outermost);
    const Mapping mapping = mapping_of(is_placed ? *outermost.module : no_file_);
    const std::uint64_t offset = (is_placed ? outermost.address : made_up_address(frames)) % kMappingBytes;
    auto parent = profile();
    Message<LocationField> location(parent, ProfileField::kLocation);
    location.add_uint64(LocationField::kId, entry->second);
    location.add_uint64(LocationField::kMapping, mapping.id);
    location.add_uint64(LocationField::kAddress, mapping.start + offset);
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

  std::vector<Label> labels_of(const ProfileSample& sample) {
    const Stack& stack = *sample.stack;
    std::vector<Label> labels;
    const auto add_label = [&](std::string_view name, std::string_view text) {
      const std::int64_t key = string_id(name);
      labels.emplace_back(key, LabelField::kString, string_id(text));
    };
    if (const Process* process = sample.names_owner ? snapshot_.process_of(stack.owner) : nullptr) {
      // pprof reads the digits of -tagfocus=pid=4242 as a range, which only a numeric label can match.
      labels.emplace_back(string_id("pid"), LabelField::kNumber, process->pid);
      add_label("comm", process->comm);
    } else if (sample.names_owner) {
      add_label("cgroup", snapshot_.cgroup_of(stack.owner)->path);
    }
    if (!device_of(stack).empty()) add_label(kDeviceLabel, device_of(stack));
    for (const auto& [name, value] : general_labels(stack.labels)) add_label(name, value);
    return labels;
  }

  static FrameRef marker(std::string_view name) {
    return std::make_shared<Frame>(Frame{.function = std::string(name)});
  }

  using LocationKey = std::pair<const Frame*, const Frame*>;  // innermost, outermost
  struct HashLocation {
    std::size_t operator()(const LocationKey& key) const { return std::hash<const Frame*>()(key.first); }
  };

  const Snapshot& snapshot_;
  std::size_t most_text_bytes_;
  std::string buffer_;
  const FrameRef incomplete_ = marker(kIncompleteFrame);
  const FrameRef lost_stack_ = marker(kLostStackFrame);
  const Module no_file_{.path = "[no file]"};
  FrameNames names_;
  std::unordered_map<std::string, std::int64_t> strings_;
  std::unordered_map<LocationKey, std::uint64_t, HashLocation> locations_;
  std::map<std::pair<std::int64_t, std::int64_t>, std::uint64_t> functions_;
  std::map<std::pair<std::string_view, std::string_view>, Mapping> mappings_;
};

}  // namespace

std::string printable_within(std::string_view bytes, std::size_t most_bytes) {
  constexpr std::string_view kGap = "...";
  std::string text = printable(bytes);
  if (text.size() <= most_bytes) return text;
  const auto is_inside_character = [&](std::size_t at) {
    return (static_cast<unsigned char>(text[at]) & 0xc0) == 0x80;
  };
  std::size_t head = (most_bytes - kGap.size()) / 2;
  std::size_t tail = text.size() - head;
  while (is_inside_character(head)) --head;
  while (is_inside_character(tail)) ++tail;
  return text.replace(head, tail - head, kGap);
}

std::size_t write_profile(const Snapshot& snapshot, const ProfileHeader& header, std::span<const ProfileSample> samples,
                          const ByteSink& sink) {
  constexpr std::size_t kFlushBytes = 64 << 10;
  ProfileWriter writer(snapshot, header, executable_of(samples));
  GzipWriter gzip(sink);
  std::size_t size = 0;
  const auto flush = [&] {
    size += writer.waiting_bytes();
    gzip.write(writer.take_bytes());
  };
  for (const ProfileSample& sample : samples) {
    writer.write(sample);
    if (writer.waiting_bytes() >= kFlushBytes) flush();
  }
  flush();
  gzip.finish();
  return size;
}

std::size_t samples_that_fit(const Snapshot& snapshot, const ProfileHeader& header,
                             std::span<const ProfileSample> samples, std::size_t most_bytes) {
  ProfileWriter writer(snapshot, header, executable_of(samples));
  for (std::size_t count = 0; count < samples.size(); ++count) {
    writer.write(samples[count]);
    if (writer.waiting_bytes() > most_bytes) return count;
  }
  return samples.size();
}

}  // namespace livebytes
