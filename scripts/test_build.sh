#!/bin/sh
# Tests the executable at the absolute path $1. A build differs from the source in its launcher, in how it starts its own
# processes, and in its chunks and assets, so these tests cover every subcommand, backend, store and page.
set -e
export RUNWATCH_BIN="${1:?Usage: test_build.sh EXECUTABLE}"
exec sh "$(dirname "$0")/test.sh" \
  tests/backends/docker/podman_test.ts \
  tests/backends/fault_injection_test.ts \
  tests/backends/pty \
  tests/backends/screen \
  tests/backends/ssh \
  tests/backends/tmux \
  tests/cli/commands \
  tests/cli/forwarding_test.ts \
  tests/cli/multiple_runs_test.ts \
  tests/cli/secrets_test.ts \
  tests/cli/start_command \
  tests/mcp \
  tests/registry/access/access_test.ts \
  tests/registry/routes \
  tests/supervisor/activity/notifier_test.ts \
  tests/supervisor/caller_attributes_test.ts \
  tests/web/element_test.ts \
  tests/web/run_page_test.ts
