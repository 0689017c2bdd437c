# shellcheck shell=bash
# What the package tests share. Sourcing it unpacks the tar file on stdin into /packages.
set -euxo pipefail
export DEBIAN_FRONTEND=noninteractive
mkdir -p /packages
tar x -C /packages
printf '#!/bin/sh\nexit 101\n' | install /dev/stdin /usr/sbin/policy-rc.d
apt-get update -qq

apt_install() { apt-get install -y -qq --no-install-recommends --no-remove "$@" >/dev/null; }

# fails_with TEXT COMMAND...
fails_with() {
  local output
  if output=$("${@:2}" 2>&1); then return 1; fi
  grep -F -- "$1" <<<"$output"
}

export -f apt_install fails_with
