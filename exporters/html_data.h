// The data of the HTML report, which html/data.js reads.
#pragma once

#include "exporters/writers.h"

namespace livebytes {

inline constexpr std::string_view kBase64Digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

// Writes inert script elements: "data", a call tree for each of "brief" and "whole", and "past".
void write_html_data(const Snapshot& snapshot, const ExportOptions& options, const Sink& sink);

}  // namespace livebytes
