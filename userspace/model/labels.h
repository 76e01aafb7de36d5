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

// Empty if it is absent.
std::string_view label_value(const Labels& labels, std::string_view name);

// All but the two above, which have their own fields and wording in every output.
Labels general_labels(const Labels& labels);

// The general ones, printable: "[reach=unknown, type=Session]", or nothing.
std::string label_text(const Labels& labels);
// `text`, followed by that.
std::string with_labels(std::string text, const Labels& labels);

}  // namespace livebytes
