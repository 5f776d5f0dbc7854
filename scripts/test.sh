#!/bin/sh
# Runs the tests, or those that the arguments of `deno test` select. RUNWATCH_BIN names a build to test.
set -e
cd "$(dirname "$0")/.."
. ./scripts/setup.sh
require_programs tmux screen dockerd:docker.io busybox:busybox-static sshd:openssh-server ssh:openssh-client nats-server chromium firefox-esr \
  podman catatonit runc /usr/lib/podman/netavark:netavark vim less zsh fish openssl git strace faketime ps:procps \
  script:bsdutils unshare:util-linux perl /usr/bin/python3:python3 node:nodejs npm
[ "$(id -u)" = 0 ] || echo "The tests that need root (docker, sshd, a full disk) are skipped."
deno install --quiet --frozen
# The first `deno bundle` installs its bundler, which tests must not race to do.
deno bundle --quiet mod.ts >/dev/null
exec deno test -A --no-check --parallel "$@"
