#include "exporters/push/http_client.h"

#include <curl/curl.h>
#include <dlfcn.h>
#include <fcntl.h>

#include <array>
#include <new>

#include "base/wakeup.h"

namespace livebytes {
namespace {

constexpr const char* kCurlLibrary = "libcurl.so.4";
constexpr std::size_t kMostAnswerBytes = 16 << 10;

// Looks up libcurl's functions by name, each with the type that its header gives.
class Curl {
  void* library_ = dlopen(kCurlLibrary, RTLD_NOW | RTLD_LOCAL);
  std::string problem_ = library_ ? "" : dlerror();

  void* find(const char* name) {
    void* function = library_ ? dlsym(library_, name) : nullptr;
    if (!function && problem_.empty()) problem_ = std::string(kCurlLibrary) + " is too old to have " + name;
    return function;
  }

 public:
  Curl() {
    if (problem_.empty() && global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK) problem_ = "libcurl cannot start";
  }

  [[nodiscard]] const std::string& problem() const { return problem_; }

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define LB_CURL(name) decltype(&curl_##name) name = reinterpret_cast<decltype(&curl_##name)>(find("curl_" #name))
  LB_CURL(global_init);
  LB_CURL(easy_init);
  LB_CURL(easy_setopt);
  LB_CURL(easy_getinfo);
  LB_CURL(easy_strerror);
  LB_CURL(easy_cleanup);
  LB_CURL(multi_init);
  LB_CURL(multi_add_handle);
  LB_CURL(multi_perform);
  LB_CURL(multi_poll);
  LB_CURL(multi_info_read);
  LB_CURL(multi_remove_handle);
  LB_CURL(multi_cleanup);
  LB_CURL(slist_append);
  LB_CURL(slist_free_all);
  LB_CURL(url);
  LB_CURL(url_set);
  LB_CURL(url_cleanup);
#undef LB_CURL
};

const Curl& curl() {
  static const Curl kLoaded;
  return kLoaded;
}

template <typename T>
T* or_throw(T* made) {
  return made ? made : throw std::bad_alloc();
}

std::size_t keep_start(char* bytes, std::size_t /*one*/, std::size_t count, void* place) {
  std::string& kept = *static_cast<std::string*>(place);
  kept.append(bytes, std::min(count, kMostAnswerBytes - kept.size()));
  return count;
}

int close_at_exec(void* /*unused*/, curl_socket_t socket, curlsocktype /*purpose*/) {
  return fcntl(socket, F_SETFD, FD_CLOEXEC) == 0 ? CURL_SOCKOPT_OK : CURL_SOCKOPT_ERROR;
}

// One request and its answer.
class Transfer {
 public:
  Transfer(const HttpRequest& request, const StoreAccess& access, Duration longest) {
    set(CURLOPT_URL, request.url.c_str());
    set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
    set(CURLOPT_POSTFIELDS, request.body.data());
    set(CURLOPT_USERAGENT, "livebytes");
    set(CURLOPT_TIMEOUT_MS, static_cast<long>(longest / std::chrono::milliseconds(1)));
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_SOCKOPTFUNCTION, close_at_exec);
    set(CURLOPT_ERRORBUFFER, why_.data());
    set(CURLOPT_HEADERFUNCTION, keep_start);
    set(CURLOPT_HEADERDATA, &answer_.headers);
    set(CURLOPT_WRITEFUNCTION, keep_start);
    set(CURLOPT_WRITEDATA, &answer_.body);
#if CURL_AT_LEAST_VERSION(7, 87, 0)
    // Otherwise giving up would wait for a name server. An older library refuses this, and works without it.
    curl().easy_setopt(easy_.get(), CURLOPT_QUICK_EXIT, 1L);
#endif
    add_header("Content-Type: " + request.content_type);
    add_header("Expect:");
    set_access(access);
    set(CURLOPT_HTTPHEADER, headers_.get());
  }

  HttpAnswer run(CURLM* multi, int cancel_fd) {
    if (result_ == CURLE_OK) result_ = drive(multi, cancel_fd);
    if (result_ == CURLE_OK) {
      curl().easy_getinfo(easy_.get(), CURLINFO_RESPONSE_CODE, &answer_.status);
    } else {
      answer_.failure = result_;
      answer_.why = why_[0] != '\0' ? why_.data() : curl().easy_strerror(result_);
      answer_.never_connected = result_ == CURLE_COULDNT_CONNECT || result_ == CURLE_COULDNT_RESOLVE_HOST;
    }
    return std::move(answer_);
  }

 private:
  template <typename Value>
  void set(CURLoption option, Value value) {
    if (result_ == CURLE_OK) result_ = curl().easy_setopt(easy_.get(), option, value);
  }

  void add_header(const std::string& line) {
    curl_slist* list = or_throw(curl().slist_append(headers_.get(), line.c_str()));
    if (!headers_) headers_.reset(list);
  }

  void set_access(const StoreAccess& access) {
    if (!access.user.empty()) {
      set(CURLOPT_USERNAME, access.user.c_str());
      set(CURLOPT_PASSWORD, access.token.c_str());
    } else if (!access.token.empty()) {
      add_header("Authorization: Bearer " + access.token);
    }
    if (!access.tenant.empty()) add_header("X-Scope-OrgID: " + access.tenant);
    if (access.authorities.empty()) return;
    curl_blob authorities{const_cast<char*>(access.authorities.data()), access.authorities.size(), CURL_BLOB_COPY};
    set(CURLOPT_CAINFO_BLOB, &authorities);
    // They take the place of the system's.
    set(CURLOPT_CAINFO, static_cast<const char*>(nullptr));
    set(CURLOPT_CAPATH, static_cast<const char*>(nullptr));
  }

  CURLcode drive(CURLM* multi, int cancel_fd) {
    constexpr int kMostPollMs = 1000;
    if (curl().multi_add_handle(multi, easy_.get()) != CURLM_OK) return CURLE_FAILED_INIT;
    curl_waitfd cancel{cancel_fd, CURL_WAIT_POLLIN, 0};
    int count = 0;
    while (curl().multi_perform(multi, &count) == CURLM_OK && count > 0 && !is_readable(cancel_fd) &&
           curl().multi_poll(multi, &cancel, 1, kMostPollMs, nullptr) == CURLM_OK) {
    }
    const CURLMsg* done = curl().multi_info_read(multi, &count);
    const CURLcode result = done ? done->data.result : CURLE_ABORTED_BY_CALLBACK;
    curl().multi_remove_handle(multi, easy_.get());
    return result;
  }

  HttpAnswer answer_;
  std::array<char, CURL_ERROR_SIZE> why_{};
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers_{nullptr, curl().slist_free_all};
  std::unique_ptr<CURL, void (*)(CURL*)> easy_{or_throw(curl().easy_init()), curl().easy_cleanup};
  CURLcode result_ = CURLE_OK;
};

}  // namespace

struct HttpClient::Connections {
  std::unique_ptr<CURLM, CURLMcode (*)(CURLM*)> multi{or_throw(curl().multi_init()), curl().multi_cleanup};
};

Status load_http_client() {
  if (curl().problem().empty()) return {};
  return Error("pushing needs libcurl: " + curl().problem()).with_hint("install the package libcurl4, or libcurl");
}

Status check_url(const std::string& url) {
  LB_TRY(load_http_client());
  const std::unique_ptr<CURLU, void (*)(CURLU*)> parsed(or_throw(curl().url()), curl().url_cleanup);
  if (curl().url_set(parsed.get(), CURLUPART_URL, url.c_str(), 0) == CURLUE_OK) return {};
  return Error("its host or port is not valid");
}

HttpClient::HttpClient() = default;
HttpClient::~HttpClient() = default;

HttpAnswer HttpClient::post(const HttpRequest& request, const StoreAccess& access, Duration longest, int cancel_fd) {
  if (!connections_) connections_ = std::make_unique<Connections>();
  return Transfer(request, access, longest).run(connections_->multi.get(), cancel_fd);
}

}  // namespace livebytes
