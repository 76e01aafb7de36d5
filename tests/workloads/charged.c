// Takes NUMBER MiB, or so many things, that are charged to its cgroup and are not in its anonymous memory.
// FOLDER names where its files go.
#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/bpf.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "workload.h"

#define MIB (1L << 20)

static char chunk[64 << 10];

static const char* path_of(const char* name, long number) {
  static char path[512];
  snprintf(path, sizeof path, "%s/%s%ld", getenv("FOLDER"), name, number);
  return path;
}

__attribute__((always_inline)) static inline void fill(int file, long mib) {
  for (long done = 0; done < mib * MIB; done += sizeof chunk) require(write(file, chunk, sizeof chunk) > 0);
}

SITE static void one_file(long mib) { fill(open(path_of("spool", 0), O_CREAT | O_WRONLY, 0600), mib); }

SITE static void many_files(long mib) {
  for (long number = 0; number < mib; ++number) {
    const int file = open(path_of("part", number), O_CREAT | O_WRONLY, 0600);
    fill(file, 1);
    close(file);
  }
}

SITE static void read_file(UNUSED long mib) {
  const int file = open(path_of("spool", 0), O_RDONLY);
  while (read(file, chunk, sizeof chunk) > 0) {
  }
}

SITE static void memfds(long mib) {
  for (long count = 0; count < mib; ++count) fill(memfd_create("frame", 0), 1);
}

SITE static void closed_memfds(long mib) {
  for (long count = 0; count < mib; ++count) {
    const int file = memfd_create("frame", 0);
    fill(file, 1);
    usleep(2000);
    close(file);
  }
}

// The pipe keeps the pages from being freed, as a batch of another CPU's can for a while.
SITE static void spliced_memfd(UNUSED long mib) {
  int ends[2];
  require(pipe(ends) == 0 && fcntl(ends[1], F_SETPIPE_SZ, MIB) >= MIB);
  const int file = memfd_create("frame", 0);
  fill(file, 1);
  require(splice(file, &(off_t){0}, ends[1], NULL, MIB, 0) == MIB);
  close(file);
}

SITE static void segment(long mib) {
  const int id = shmget(IPC_PRIVATE, mib * MIB, 0600);
  char* start = shmat(id, NULL, 0);
  require(shmctl(id, IPC_RMID, NULL) == 0);
  memset(start, 1, mib * MIB);
}

SITE static void anonymous(long mib) {
  memset(mmap(NULL, mib * MIB, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0), 1, mib * MIB);
}

static void every_kind(long mib) {
  one_file(mib);
  memfds(2 * mib);
  segment(3 * mib);
  anonymous(4 * mib);
  many_files(1);
}

// A child leaves a file behind, and takes as much in memfds with it.
static void orphan(long mib) {
  if (fork() == 0) {
    step("forked");
    one_file(mib);
    memfds(mib);
    _exit(0);
  }
  wait(NULL);
  step("orphaned");
  unlink(path_of("spool", 0));
}

SITE static void unread_sockets(long mib) {
  for (long done = 0; done < mib * MIB; done += 2 * sizeof chunk) {
    int ends[2];
    require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    for (int part = 0; part < 2; ++part) require(write(ends[0], chunk, sizeof chunk) > 0);
    close(ends[0]);
  }
}

SITE static void missing_names(long count) {
  struct stat status;
  for (long number = 0; number < count; ++number) stat(path_of("missing", number), &status);
}

static void make_bpf_array(unsigned type, unsigned value_size, unsigned entries) {
  union bpf_attr map = {.map_type = type, .key_size = 4, .value_size = value_size, .max_entries = entries};
  require(syscall(SYS_bpf, BPF_MAP_CREATE, &map, sizeof map) >= 0);
}

SITE static void by_vmalloc(long mib) { make_bpf_array(BPF_MAP_TYPE_ARRAY, 4096, mib * 256); }
SITE static void by_percpu(long count) { make_bpf_array(BPF_MAP_TYPE_PERCPU_ARRAY, 4096, count); }

SITE static void by_slab(long count) {
  for (long made = 0; made < count; ++made) require(eventfd(0, 0) >= 0);
}

SITE static void by_pages(long count) {
  for (long made = 0; made < count; ++made) {
    int ends[2];
    require(pipe(ends) == 0 && write(ends[1], chunk, 4096) > 0);
  }
}

static void every_allocator(long count) {
  by_vmalloc(4);
  by_percpu(count);
  by_slab(count);
  by_pages(count);
  step("made");
  require(close_range(3, ~0U, 0) == 0);
}

SITE static void loopback_traffic(long rounds) {
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  const int listener = socket(AF_INET, SOCK_STREAM, 0);
  require(bind(listener, &address, size) == 0 && listen(listener, 1) == 0 &&
          getsockname(listener, &address, &size) == 0);
  for (long round = 0; round < rounds; ++round) {
    // A reset leaves no socket to wait out the close.
    const struct linger reset = {1, 0};
    const int client = socket(AF_INET, SOCK_STREAM, 0);
    require(connect(client, &address, size) == 0 &&
            setsockopt(client, SOL_SOCKET, SO_LINGER, &reset, sizeof reset) == 0);
    const int server = accept(listener, NULL, NULL);
    // epoll frees its entries through RCU.
    const int poller = epoll_create1(0);
    require(epoll_ctl(poller, EPOLL_CTL_ADD, server, &(struct epoll_event){EPOLLIN, {0}}) == 0);
    for (size_t bytes = 1; bytes <= sizeof chunk / 4; bytes *= 4)
      require(write(client, chunk, bytes) > 0 && recv(server, chunk, bytes, MSG_WAITALL) > 0);
    close(poller);
    close(client);
    close(server);
  }
  close(listener);
}

SITE static void file_churn(long rounds) {
  for (long round = 0; round < rounds; ++round) {
    const char* path = path_of("scratch", round % 8);
    const int file = open(path, O_CREAT | O_RDWR, 0600);
    require(write(file, chunk, sizeof chunk) > 0);
    munmap(mmap(NULL, sizeof chunk, PROT_READ, MAP_SHARED | MAP_POPULATE, file, 0), sizeof chunk);
    close(file);
    unlink(path);
  }
}

static void churn(long rounds) {
  loopback_traffic(rounds);
  file_churn(rounds);
}

SITE static void kept_mappings(int file, size_t size) {
  require(mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0) != MAP_FAILED);
}
SITE static void brief_mappings(int file, size_t size) {
  munmap(mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0), size);
}

// Each mapping that is kept takes the place of one that was not.
static void mappings(long count) {
  const int file = open(path_of("mapped", 0), O_CREAT | O_RDWR, 0600);
  for (long made = 0; made < count; ++made) {
    // The kernel aligns the large ones for huge pages.
    const size_t size = made % 2 ? 8192 : 5 * MIB;
    brief_mappings(file, size);
    kept_mappings(file, size);
  }
}

int main(int argc, char** argv) {
  static const struct Scenario kScenarios[] = {
      {"one_file", one_file},
      {"many_files", many_files},
      {"read_file", read_file},
      {"memfds", memfds},
      {"closed_memfds", closed_memfds},
      {"spliced_memfd", spliced_memfd},
      {"segment", segment},
      {"anonymous", anonymous},
      {"every_kind", every_kind},
      {"orphan", orphan},
      {"unread_sockets", unread_sockets},
      {"missing_names", missing_names},
      {"every_allocator", every_allocator},
      {"churn", churn},
      {"mappings", mappings},
  };
  setrlimit(RLIMIT_NOFILE, &(struct rlimit){4096, 4096});
  setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){RLIM_INFINITY, RLIM_INFINITY});
  return run_scenario(argc, argv, kScenarios, COUNT(kScenarios));
}
