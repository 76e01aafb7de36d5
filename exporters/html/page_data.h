// The data of the HTML report, which page/data.js reads.
#pragma once

#include "exporters/html/page_subject.h"

namespace livebytes {

inline constexpr std::string_view kBase64Digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

// Writes inert script elements: "data", a call tree for each of "brief" and "whole", and "past".
void write_html_data(const PageSubject& subject, const ByteSink& sink);

}  // namespace livebytes
