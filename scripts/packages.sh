# The Debian packages that livebytes is built from, and a way to fetch those of any release and CPU.
# shellcheck shell=bash disable=SC2034,SC2154

libraries=(libbpf-dev libelf-dev libdw-dev libiberty-dev libcapstone-dev libcli11-dev prometheus-cpp-dev
  libmicrohttpd-dev libprotozero-dev zlib1g-dev liblzma-dev libzstd-dev nlohmann-json3-dev libfmt-dev libsqlite3-dev
  libutf8proc-dev libncurses-dev)
libraries+=(libcurl4-openssl-dev)

# Only an archive of this one is linked, so a root needs none of what it depends on, which is all of LLVM.
static_libraries=(libbpfcc-dev)

# This machine's Debian 12 mirrors, a line each: address, release and component.
debian_mirrors() {
  # shellcheck disable=SC2016
  apt-get indextargets --no-release-info --format '$(REPO_URI) $(RELEASE) $(COMPONENT)' |
    grep -E ' bookworm(-security)? main$' | sort -u
}

# foreign_apt RELEASE ARCH PROGRAM ARGUMENTS...: runs apt-get or apt-cache with a state of its own, in which
# nothing is installed. The mirrors are this machine's Debian 12 ones.
foreign_apt() {
  local release=$1 architecture=$2 program=$3 state=$tools/apt/$1-$2
  shift 3
  local options=(-oDir::State::Lists="$state/lists" -oDir::State::status="$state/status" -oDir::Cache="$state/cache"
    -oDir::State::extended_states="$state/extended" -oDir::Etc::SourceList="$state/sources.list"
    -oDir::Etc::SourceParts="$state/none" -oAPT::Architecture="$architecture" -oAPT::Architectures="$architecture"
    -oAPT::Sandbox::User="$(id -un)" -oAcquire::Languages=none -oAcquire::Check-Valid-Until=false)
  # Mirrors drop old versions, so lists go stale.
  if [[ -z $(find "$state/updated" -mtime -1 2>/dev/null) ]]; then
    mkdir -p "$state"/{lists/partial,cache/archives/partial,none}
    touch "$state/status"
    debian_mirrors |
      sed "s/ bookworm/ $release/; s|^|deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] |" \
        >"$state/sources.list" || fail "apt knows no Debian 12 mirror"
    apt-get "${options[@]}" -qq update >&2
    touch "$state/updated"
  fi
  "$program" "${options[@]}" "$@"
}
