// The metrics, and the server that hands them out.
#include <fcntl.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <array>

#include "base/unique_fd.h"
#include "exporters/http/server.h"
#include "exporters/prometheus/metrics.h"
#include "tests/unit/snapshot_builder.h"

namespace livebytes::test {
namespace {

// The value of the one series that starts so.
std::string value_of(const std::string& metrics, const std::string& series) {
  const std::string start = "\nlivebytes_" + series;
  if (const std::size_t count = occurrences(metrics, start); count != 1) return std::to_string(count) + " series";
  const std::size_t end = metrics.find('\n', metrics.find(start) + 1);
  const std::size_t space = metrics.rfind(' ', end);
  return metrics.substr(space + 1, end - space - 1);
}

TEST(Metrics, SumAProcesssStacks) {
  Snapshot snapshot = server_snapshot();
  add_stack(snapshot, 123'456'789'012, 3, frames({"keep", "main"}));
  add_stack(snapshot, 8, 2, frames({"cut"})).complete = false;
  snapshot.lost.stacks = 4;
  const std::string metrics = to_prometheus(snapshot);
  EXPECT_EQ(value_of(metrics, R"(live_bytes{view="heap",pid="4242",comm="server"})"), "123456789020");
  EXPECT_EQ(value_of(metrics, "live_blocks{"), "5");
  EXPECT_EQ(value_of(metrics, "allocated_blocks_total{"), "10");
  EXPECT_EQ(value_of(metrics, "incomplete_stack_live_bytes{"), "8");
  EXPECT_EQ(value_of(metrics, "rss_bytes{"), "9437184");
  EXPECT_EQ(value_of(metrics, R"(lost_total{kind="stacks"})"), "4");
  EXPECT_TRUE(contains(metrics, "# TYPE livebytes_lost_total counter"));
}

TEST(Metrics, StacksOfOneSiteShareASeriesAndTheRestIsOther) {
  Snapshot snapshot = server_snapshot();
  add_stack(snapshot, 900, 1, frames({"other"}));
  add_stack(snapshot, 50, 1, frames({"single", "main"}));
  add_stack(snapshot, 40, 1, frames({"put(int)", "main"}));
  add_stack(snapshot, 30, 1, frames({"put(long)", "main"}));
  const std::string metrics = to_prometheus(snapshot, {.sites_per_process = 1});
  const std::string site = R"(site_live_bytes{view="heap",pid="4242",comm="server",site=)";
  EXPECT_EQ(value_of(metrics, site + R"("put < main")"), "70");
  EXPECT_EQ(value_of(metrics, site + R"("other")"), "950");
  EXPECT_EQ(value_of(metrics, site), "2 series");
}

TEST(Metrics, AReusedPidBelongsToTheNewestProcess) {
  Snapshot snapshot = server_snapshot();
  snapshot.processes[0].exit = Exit{.code = 0};
  add_stack(snapshot, 500, 1, frames({"main"}));
  add_process(snapshot, 4242, "server");
  add_stack(snapshot, 20, 1, frames({"main"}));
  const std::string metrics = to_prometheus(snapshot);
  EXPECT_EQ(value_of(metrics, R"(live_bytes{view="heap",pid="4242")"), "20");
  EXPECT_EQ(value_of(metrics, R"(live_bytes{view="heap",pid="other")"), "500");
  EXPECT_EQ(value_of(metrics, "allocated_bytes_total{"), "40");
}

TEST(Metrics, NameTheContainerAndItsLimitWhereKnown) {
  Snapshot snapshot = server_snapshot();
  EXPECT_FALSE(contains(to_prometheus(snapshot), "cgroup_memory"));
  Process& process = snapshot.processes[0];
  process.container = "c0ffee";
  process.pod_uid = "12-34";
  process.rank = 0;
  process.memory_limit_bytes = 4096;
  EXPECT_EQ(value_of(to_prometheus(snapshot),
                     R"(cgroup_memory_limit_bytes{pid="4242",comm="server",container="c0ffee",pod="12-34",rank="0"})"),
            "4096");
}

TEST(Metrics, ProcessesOfOneNameAreToldApartByUnitAndJoinTheirCgroup) {
  Snapshot snapshot;
  for (const std::string unit : {"kafka", "solr"}) {
    const CgroupId id{static_cast<std::uint32_t>(snapshot.cgroups.size() + 1)};
    snapshot.cgroups.push_back({.id = id, .path = "/system.slice/" + unit + ".service", .reclaimable_bytes = 5});
    add_process(snapshot, static_cast<int>(id), "java").cgroup = id;
  }
  const std::string place = R"(unit="solr.service",cgroup="/system.slice/solr.service"})";
  const std::string metrics = to_prometheus(snapshot);
  EXPECT_EQ(value_of(metrics, R"(running{pid="2",comm="java",)" + place), "1");
  EXPECT_EQ(value_of(metrics, "cgroup_reclaimable_bytes{" + place), "5");
}

TEST(Metrics, ADeviceViewNeedsARuntimeOrARow) {
  Snapshot snapshot{.views = {View::kHeap, View::kDevice}};
  for (const int pid : {1, 2, 3}) add_process(snapshot, pid, "job").views = {View::kHeap, View::kDevice};
  snapshot.processes[1].probed_views = {View::kDevice};
  add_stack(snapshot, 9, 1, frames({"main"})).view = View::kDevice;
  const std::string metrics = to_prometheus(snapshot);
  EXPECT_EQ(value_of(metrics, R"(live_bytes{view="heap",pid="1")"), "0");
  EXPECT_FALSE(contains(metrics, R"(view="device",pid="1")"));
  EXPECT_EQ(value_of(metrics, R"(live_bytes{view="device",pid="2")"), "0");
  EXPECT_EQ(value_of(metrics, R"(live_bytes{view="device",pid="3")"), "9");
}

TEST(Metrics, FindingsOfOneSiteAddTheirRatesAndGiveTheShortestTime) {
  Snapshot snapshot = server_snapshot();
  for (const int figure : {60, 40}) {
    snapshot.findings.push_back({.kind = FindingKind::kGrowth,
                                 .owner = snapshot.processes[0].id,
                                 .bytes_per_second = figure,
                                 .time_to_limit = std::chrono::seconds(figure)});
  }
  snapshot.findings.push_back({.kind = FindingKind::kRetention, .owner = snapshot.processes[0].id});
  const std::string metrics = to_prometheus(snapshot);
  EXPECT_EQ(value_of(metrics, "finding_growth_bytes_per_second{"), "100");
  EXPECT_EQ(value_of(metrics, "finding_time_to_limit_seconds{"), "40");
}

TEST(Metrics, DeathsAreCountedFromZeroAndOnlyByALiveTrace) {
  Snapshot snapshot = server_snapshot();
  EXPECT_FALSE(contains(to_prometheus(snapshot), "crashes_total"));
  snapshot.deaths = {{{"gone"}, {.crashes = 2}}};
  const std::string metrics = to_prometheus(snapshot);
  EXPECT_EQ(value_of(metrics, R"(crashes_total{comm="gone"})"), "2");
  EXPECT_EQ(value_of(metrics, R"(oom_kills_total{comm="server"})"), "0");
}

TEST(Metrics, AClosedWindowIsNeverLive) {
  Snapshot snapshot = server_snapshot();
  snapshot.started = std::chrono::system_clock::time_point(std::chrono::seconds(1000));
  snapshot.processes[0].mode = Mode::kWindows;
  add_stack(snapshot, 700, 1, frames({"keep"}));
  snapshot.windows = {
      {snapshot.processes[0].id, std::chrono::seconds(2), std::chrono::seconds(3), std::exchange(snapshot.stacks, {})}};
  const std::string metrics = to_prometheus(snapshot);
  EXPECT_EQ(value_of(metrics, "live_bytes{"), "0 series");
  EXPECT_EQ(value_of(metrics, R"(mode{pid="4242",comm="server",mode="windows"})"), "1");
  EXPECT_EQ(value_of(metrics, R"(window_site_kept_bytes{view="heap",pid="4242",comm="server",site="keep"})"), "700");
  EXPECT_EQ(value_of(metrics, "window_start_timestamp_seconds{"), "1002");
  EXPECT_EQ(value_of(metrics, "window_end_timestamp_seconds{"), "1003");
}

TEST(Metrics, TheNumberOfSeriesHasACap) {
  Snapshot snapshot{.views = {View::kHeap}};
  for (int pid = 1; pid <= 400; ++pid) {
    add_process(snapshot, pid, "worker");
    for (int site = 0; site < 12; ++site) add_stack(snapshot, 1, 1, {frame("f" + std::to_string(site))});
  }
  const std::string metrics = to_prometheus(snapshot);
  EXPECT_EQ(occurrences(metrics, "\nlivebytes_"), 3922U);
  EXPECT_EQ(value_of(metrics, R"(live_bytes{view="heap",pid="other")"), "2400");
}

TEST(Metrics, AHostileNameStaysOneLabel) {
  Snapshot snapshot;
  add_process(snapshot, 7, kHostileName);
  EXPECT_EQ(value_of(to_prometheus(snapshot), R"(running{pid="7",comm="a\"b\\c;d\\x0a\\x1b[2J\\xff"})"), "1");
}

TEST(ListenAddress, TakesEveryDocumentedForm) {
  for (const char* address : {"9851", ":0", "localhost:1", "0.0.0.0:65535", "[::1]:9851", " LOCALHOST:80 "}) {
    EXPECT_TRUE(check_listen_address(address)) << address;
  }
}

TEST(ListenAddress, RefusesTheRest) {
  for (const char* address : {"", ":", "localhost", "65536", ":-1", "80s", "80,81", "::1:80", "[::1]", "[]:80",
                              "1.2.3:80", "host.invalid:80", "http://127.0.0.1:80"}) {
    EXPECT_FALSE(check_listen_address(address)) << address;
  }
}

TEST(ListenAddress, Ipv6WorksOrIsRefusedWithARemedy) {
  const auto server = HttpServer::listen({"[::1]:0"});
  EXPECT_TRUE(server ? (*server)->port() > 0 : !server.error().hint().empty());
}

class MetricsServer : public testing::Test {
 protected:
  void SetUp() override {
    auto listening = HttpServer::listen({":0"});
    ASSERT_TRUE(listening) << listening.error().text();
    server_ = listening.take();
  }

  [[nodiscard]] UniqueFd connect() const {
    UniqueFd client(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    const sockaddr_in address{AF_INET, htons(server_->port()), {htonl(INADDR_LOOPBACK)}};
    EXPECT_EQ(::connect(client.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), 0);
    return client;
  }

  [[nodiscard]] std::string ask(const std::string& request) const {
    const UniqueFd client = connect();
    const std::string text = request + " HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n";
    ::send(client.get(), text.data(), text.size(), MSG_NOSIGNAL);
    std::string reply;
    std::array<char, 4096> buffer{};
    for (ssize_t size = 0; (size = ::read(client.get(), buffer.data(), buffer.size())) > 0;)
      reply.append(buffer.data(), size);
    return reply;
  }

  std::unique_ptr<HttpServer> server_;
};

TEST_F(MetricsServer, ServesTheLatestSnapshotBesideAStalledClient) {
  const UniqueFd stalled = connect();
  for (const int bytes : {100, 250}) {
    Snapshot snapshot = server_snapshot();
    add_stack(snapshot, bytes, 1, frames({"main"}));
    server_->publish(std::make_shared<Snapshot>(snapshot));
    EXPECT_EQ(value_of(ask("GET /metrics?x=1"), "live_bytes{"), std::to_string(bytes));
  }
}

TEST_F(MetricsServer, IsReadyOnceThereIsASnapshot) {
  EXPECT_TRUE(contains(ask("GET /healthz"), "HTTP/1.1 200"));
  EXPECT_TRUE(contains(ask("GET /readyz"), "HTTP/1.1 503"));
  EXPECT_TRUE(contains(ask("GET /metrics"), "HTTP/1.1 503"));
  server_->publish(std::make_shared<Snapshot>());
  EXPECT_TRUE(contains(ask("GET /readyz"), "HTTP/1.1 200"));
}

TEST_F(MetricsServer, NarrowsToOneProcessAndRefusesWhatIsNotTraced) {
  Snapshot snapshot = server_snapshot();
  add_stack(snapshot, 500, 1, frames({"main"}));
  add_process(snapshot, 7, "worker");
  add_stack(snapshot, 20, 1, frames({"main"}));
  server_->publish(std::make_shared<Snapshot>(snapshot));
  EXPECT_EQ(value_of(ask("GET /metrics?pid=7"), "live_bytes{"), "20");
  EXPECT_TRUE(contains(ask("GET /snapshot.json?pid=8"), "HTTP/1.1 404"));
  for (const std::string query : {"pid=x", "pid=99999999999", "view=stack", "view=device"}) {
    EXPECT_TRUE(contains(ask("GET /debug/pprof/heap?" + query), "HTTP/1.1 400")) << query;
  }
}

TEST_F(MetricsServer, RefusesAnOversizedRequest) {
  EXPECT_TRUE(contains(ask("GET /healthz?" + std::string(8'000, 'x')), "HTTP/1.1 200"));
  EXPECT_FALSE(contains(ask("GET /healthz?" + std::string(40'000, 'x')), "HTTP/1.1 200"));
}

TEST_F(MetricsServer, ServesNothingElse) {
  EXPECT_TRUE(contains(ask("GET /CMakeLists.txt"), "HTTP/1.1 404"));
  EXPECT_TRUE(contains(ask("DELETE /metrics"), "HTTP/1.1 405"));
  EXPECT_TRUE(ask("HEAD /metrics").ends_with("\r\n\r\n"));
}

TEST_F(MetricsServer, APortInUseIsOneClearError) {
  const std::string port = std::to_string(server_->port());
  const auto second = HttpServer::listen({port});
  ASSERT_FALSE(second);
  EXPECT_EQ(second.error().message(), "cannot listen on 127.0.0.1:" + port + ": Address already in use");
}

TEST_F(MetricsServer, MovesToAnAddressThatOverlapsItsOwnAndStillSharesItsPortWithNobody) {
  const std::string port = std::to_string(server_->port());
  ASSERT_TRUE(server_->configure({"localhost:" + port}));
  for (int request = 0; request < 8; ++request) EXPECT_TRUE(contains(ask("GET /healthz"), "HTTP/1.1 200"));
  EXPECT_FALSE(HttpServer::listen({port}));
}

TEST_F(MetricsServer, ALaunchedCommandInheritsNoSocket) {
  int sockets = 0;
  for (int fd = 0; fd < 1024; ++fd) {
    sockaddr_in address{};
    socklen_t size = sizeof address;
    if (::getsockname(fd, reinterpret_cast<sockaddr*>(&address), &size) != 0) continue;
    if (address.sin_family != AF_INET || ntohs(address.sin_port) != server_->port()) continue;
    ++sockets;
    EXPECT_EQ(::fcntl(fd, F_GETFD), FD_CLOEXEC);
  }
  EXPECT_GT(sockets, 0);
}

}  // namespace
}  // namespace livebytes::test
