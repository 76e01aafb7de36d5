# What the scripts share; sourcing it moves to the repository's root.
# shellcheck shell=bash

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

export LIVEBYTES_BUILD=${LIVEBYTES_BUILD:-build}
# Programs that install-deps unpacks rather than installs.
tools=${XDG_CACHE_HOME:-$HOME/.cache}/livebytes
# Debian keeps bpftool and memleak in sbin, which is on root's path only.
export PATH=$tools/ruff/bin:$tools/bin:$PATH:/usr/sbin

fail() {
  echo "$0: $1" >&2
  exit "${2:-1}"
}

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# Debian's own interpreter, which sees Debian's Python packages.
python_as_root() {
  as_root env PATH="$PATH" CI="${CI:-}" LIVEBYTES_BUILD="$LIVEBYTES_BUILD" PYTHONPATH=tests \
    LIVEBYTES_TOOLS="$tools" LIVEBYTES_PYTHONS="${LIVEBYTES_PYTHONS:-}" \
    LIVEBYTES_TORCH_PYTHONS="${LIVEBYTES_TORCH_PYTHONS:-}" LIVEBYTES_REWRITE_GOLDEN="${LIVEBYTES_REWRITE_GOLDEN:-}" \
    LIVEBYTES_CASES="${LIVEBYTES_CASES:-}" LIVEBYTES_RUNS="${LIVEBYTES_RUNS:-100}" \
    /usr/bin/python3 -B "$@"
}
