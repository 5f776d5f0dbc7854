#!/bin/sh
# Runs Codex, whose executable is $1, against codex_mock.mjs with the behaviour $2. Both have a network namespace with
# only loopback, and Codex has an empty environment.
set -e
[ "$3" = isolated ] || exec unshare --map-root-user --net sh "$0" "$1" "$2" isolated
busybox ip link set lo up
mkdir codex-home
cat >codex-home/config.toml <<END
model = "mock"
model_provider = "mock"
approval_policy = "on-request"
sandbox_mode = "read-only"
check_for_update_on_startup = false
[model_providers.mock]
name = "mock"
base_url = "http://127.0.0.1:8000/v1"
wire_api = "responses"
[projects."$PWD"]
trust_level = "trusted"
END
mkfifo listening
setsid node "$(dirname "$0")/codex_mock.mjs" "$2" >listening 2>&1 </dev/null &
read -r _ <listening
# Codex starts a daemon, which the sandbox finds by RW_SANDBOX and ends.
exec env -i RW_SANDBOX="$RW_SANDBOX" TERM="$TERM" HOME="$PWD" CODEX_HOME="$PWD/codex-home" "$1" "Do the task"
