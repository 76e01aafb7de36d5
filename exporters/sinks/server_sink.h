// Hands each snapshot to the HTTP server.
#pragma once

#include "exporters/http/server.h"
#include "session/sink.h"

namespace livebytes {

class ServerSink : public SnapshotSink {
 public:
  explicit ServerSink(HttpServer& server) : server_(server) {}

  [[nodiscard]] WaitsFor waits_for() const override { return WaitsFor::kNothing; }
  void take(const SnapshotRef& snapshot) override { server_.publish(snapshot); }
  bool finish(const SnapshotRef& last) override {
    take(last);
    return true;
  }

 private:
  HttpServer& server_;
};

}  // namespace livebytes
