#include "exporters/html/html.h"

#include <fmt/core.h>

#include "exporters/html/page_data.h"
#include "html_assets.h"

namespace livebytes {
namespace {

// CMake gives a hash in hex, and a Content-Security-Policy takes it in base64.
std::string policy_hash(std::string_view hex) {
  std::string text;
  for (std::size_t at = 0; at < hex.size(); at += 3) {
    std::string digits(hex.substr(at, 3));
    const bool whole = digits.size() == 3;
    digits.resize(3, '0');
    const unsigned long bits = std::stoul(digits, nullptr, 16);
    text += kBase64Digits[bits >> 6];
    text += whole ? kBase64Digits[bits & 63] : '=';
  }
  return "'sha256-" + text + "'";
}

}  // namespace

void write_html(const Snapshot& snapshot, const ExportOptions& options, const ByteSink& sink) {
  sink(fmt::format(R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; base-uri 'none'; form-action 'none'; )"
                   R"(img-src data:; style-src {}; script-src {}">
<style>{}</style>
{})",
                   policy_hash(kPageStyleHash), policy_hash(kPageScriptHash), kPageStyle, kPageMarkup));
  write_html_data(snapshot, options, sink);
  sink(fmt::format("<script>{}</script>\n", kPageScript));
}

}  // namespace livebytes
