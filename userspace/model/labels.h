// Labels set apart the rows of a table that have the same frames: by device, say, or by type.
#pragma once

#include <map>
#include <string>
#include <string_view>

namespace livebytes {

// A name is an identifier. A value may come from a target and hold any bytes.
using Labels = std::map<std::string, std::string, std::less<>>;

// "cuda:0", or "0" where the view tells no type. Absent for host memory, or if unknown.
inline constexpr const char* kDeviceLabel = "device";
// Present on resident pages that were copied after a fork.
inline constexpr const char* kCopyOnWriteLabel = "copy_on_write";
// The file or segment that pages are in, or that is mapped. A row of several has what their names share, and a "*".
inline constexpr const char* kFileLabel = "file";
// The kernel's slab cache, or "pages", "percpu" or "vmalloc".
inline constexpr const char* kCacheLabel = "cache";
// In inspect's shared view: the processes that have the file open or mapped.
inline constexpr const char* kOpenByLabel = "open_by";

// Empty if it is absent.
std::string_view label_value(const Labels& labels, std::string_view name);

// All but `device` and `copy_on_write`, which have their own fields and wording in every output.
Labels general_labels(const Labels& labels);

Labels without(Labels labels, std::initializer_list<const char*> names);

// Printable: "on cuda:0", "on device 0", or nothing.
std::string describe_device(const Labels& labels);

// The general ones, printable: "[reach=unknown, type=Session]", or nothing.
std::string label_text(const Labels& labels);
// `text`, followed by that.
std::string with_labels(std::string text, const Labels& labels);

}  // namespace livebytes
