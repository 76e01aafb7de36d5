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

// Only a served page may connect, and only to its own server.
std::string page_opening(bool is_served) {
  return fmt::format(R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; base-uri 'none'; form-action 'none'; )"
                     R"({}img-src data:; style-src {}; script-src {}">
<style>{}</style>
{})",
                     is_served ? "connect-src 'self'; " : "", policy_hash(kPageStyleHash), policy_hash(kPageScriptHash),
                     kPageStyle, kPageMarkup);
}

std::string page_ending() { return fmt::format("<script>{}</script>\n", kPageScript); }

void write_page(const PageSubject& subject, const ByteSink& sink) {
  sink(page_opening(subject.options.live_interval.has_value()));
  write_html_data(subject, sink);
  sink(page_ending());
}

}  // namespace

void write_html(const Snapshot& snapshot, const ExportOptions& options, const ByteSink& sink) {
  write_page(page_subject(snapshot, options, nullptr), sink);
}

void write_html_changes(const Difference& difference, const ExportOptions& options, const ByteSink& sink) {
  write_page(page_subject(difference.snapshot, options, &difference), sink);
}

std::string locked_html() { return page_opening(true) + page_ending(); }

}  // namespace livebytes
