/**
 * The shell code for the remote host. It is sent on stdin, so no login shell parses it and no process list shows it.
 *
 * Each attempt has a remote directory, whose file names are part of the stored format: the output (`out`, `err`), the
 * stdin FIFO (`in`), the `pid` of the wrapper shell that waits for the command, and finally the `exit` code. The wrapper
 * shell is a session leader, because sshd starts each command in a new session.
 *
 * @module
 */
import { INTERNAL_VARIABLE, SHARED_SERVER_VARIABLE } from "../../os/signal_process_tree.ts";
import { OUTPUT_FUNCTIONS } from "./remote_output_script.ts";

/** The prefix of each message line. It distinguishes messages from the output of login scripts. */
export const MESSAGE_PREFIX = "runwatch:";

/** Function definitions that precede every script. They require the variables `run_id` and `attempt`. */
export const SHELL_FUNCTIONS = String.raw`
run_dir="$HOME/.local/state/runwatch-ssh/$run_id"
attempt_dir="$run_dir/$attempt"
send_message() { printf '\n${MESSAGE_PREFIX}%s\n' "$*"; }
# POSIX sleep accepts only integers.
sleep_seconds() { sleep "$1" 2>/dev/null || sleep 1; }
remove_run_directory() { discard_secrets; rm -rf "$run_dir"; send_message done; }

# Succeeds for exactly one caller, because mkdir is atomic.
create_attempt_directory() { (umask 077; mkdir -p "$run_dir" && mkdir "$attempt_dir"); }

# The wrapper shell and its subshells have the run id in their argv, which detects reuse of pid $1.
is_run_shell() {
  if [ -d /proc/self/task ]; then grep -q "$run_id" "/proc/$1/cmdline"
  else ps -p "$1" -o args= | grep -q "$run_id"; fi
} 2>/dev/null

# Sets pid.
is_wrapper_alive() { [ -s "$attempt_dir/pid" ] && read -r pid <"$attempt_dir/pid" && is_run_shell "$pid"; } 2>/dev/null

# Converts each path below /proc on stdin to its pid and the label $1.
label_pids() { sed "s|/proc/\([0-9]*\).*|\1 $1|"; }

# Prints the pids of the run, except the wrapper shell and its helpers: its process group and session, the processes
# with the run id in their environment or with its limit marker, and all their descendants. Parents are first, so that a
# script is signalled before it can react to its child's exit by starting its next command.
list_run_processes() {
  pid=none wrapper_alive=1
  is_wrapper_alive || { wrapper_alive=0; [ -f "$attempt_dir/exit" ] || pid=none; }
  helper_pids=$(cat "$attempt_dir"/helper.* 2>/dev/null)
  # After the command has exited, each child of the wrapper shell is its own.
  [ ! -f "$attempt_dir/exit" ] || [ $wrapper_alive = 0 ] || helper_pids="$helper_pids $pid"
  if [ -d /proc/self/task ]; then
    grep -l "RUNWATCH_RUN_ID=$run_id" /proc/[0-9]*/environ | label_pids has_run_id
    [ ! -s "$attempt_dir/marker" ] || grep -l -f "$attempt_dir/marker" /proc/[0-9]*/limits | label_pids has_marker
    grep -l -e ${INTERNAL_VARIABLE}= -e ${SHARED_SERVER_VARIABLE}= /proc/[0-9]*/environ | label_pids is_shared
    cat /proc/[0-9]*/stat | sed 's/(.*) //'
  else
    ps -A -o pid= -o state= -o ppid= -o pgid=
  fi 2>/dev/null | awk -v leader="$pid" -v wrapper_alive="$wrapper_alive" -v helper_pids="$(echo $helper_pids)" '
    BEGIN { split(helper_pids, pids, " "); for (i in pids) is_helper[pids[i]] = 1 }
    $2 == "has_run_id" { in_run[$1] = 1; next }
    $2 == "has_marker" { has_marker[$1] = 1; next }
    $2 == "is_shared" { is_shared[$1] = 1; next }
    $2 !~ /^Z/ { parent[$1] = $3; if ($4 == leader || $5 == leader) in_session[$1] = 1 }
    END {
      # A supervisor or a tmux server that serves other runs inherits the marker too, and so do its children.
      for (pid in has_marker) if ((pid in parent) && !(parent[pid] in has_marker) && !(pid in is_shared)) in_run[pid] = 1
      # If the wrapper shell has exited and its pid is in use, that process and its session are unrelated.
      if (wrapper_alive || !(leader in parent)) for (pid in in_session) in_run[pid] = 1
      do {
        changed = 0
        for (pid in parent) if (!(pid in in_run) && (parent[pid] in in_run)) in_run[pid] = changed = 1
      } while (changed)
      for (pid in in_run) if (pid != leader && (pid in parent)) {
        depth = 0
        for (ancestor = pid; (ancestor in parent) && depth < 999; ancestor = parent[ancestor]) {
          depth = (ancestor in is_helper) ? 1000 : depth + 1
        }
        if (depth < 1000) print depth, pid
      }
    }' | sort -n | sed 's/.* //'
}

# Sends signal $1 to the command's process group, as a terminal does. The kernel discards SIGTSTP for that group.
forward_signal() {
  if [ "$1" = TSTP ]; then kill -s STOP $(list_run_processes); else is_wrapper_alive && kill -s "$1" -- "-$pid"; fi
  [ "$1" != CONT ] || kill -s CONT $(list_run_processes)
  send_message done
} 2>/dev/null

# Sends signal $1 (0 for none) to the run, and reports which processes remain. The wrapper shell survives, so that it
# records the exit code.
signal_run() {
  case $1 in
    0) ;;
    INT)
      is_wrapper_alive && kill -s INT -- "-$pid" && kill -s CONT -- "-$pid"
      true >"$attempt_dir/interrupted" ;;
    *) for target_pid in $(list_run_processes); do kill -s "$1" "$target_pid"; kill -s CONT "$target_pid"; done ;;
  esac 2>/dev/null
  if [ -f "$attempt_dir/exit" ]; then [ -z "$(list_run_processes)" ] && send_message nothing || send_message others
  elif is_wrapper_alive || [ -n "$(list_run_processes)" ]; then send_message command
  else send_message nothing; fi
}

# Copies a batch from stdin to the command, once per batch id $1. $2 is its length. If $3 is "last", closes the input.
write_input() {
  is_wrapper_alive || { send_message done; return; }
  batch_path="$attempt_dir/batch.$$"
  (umask 077; cat >"$batch_path") && batch_size=$(wc -c <"$batch_path") && exec 3<"$batch_path"
  rm -f "$batch_path"
  [ $batch_size = "$2" ] || return
  if mkdir "$attempt_dir/fed.$1" 2>/dev/null; then
    exec 4<>"$attempt_dir/in" 5>"$attempt_dir/in" 4<&-
    cat <&3 >&5 2>/dev/null
    [ "$3" = last ] && close_input
    : >"$attempt_dir/fed.$1/done"
  fi
  while [ ! -f "$attempt_dir/fed.$1/done" ] && is_wrapper_alive; do sleep_seconds 0.2; done
  send_message done
}

# Kills the process that holds the stdin FIFO open, at most once.
close_input() {
  mkdir "$attempt_dir/closed" && read -r writer_pid <"$attempt_dir/keeper" && kill -s KILL "$writer_pid"
} 2>/dev/null

# Runs the function $2 with argument $1 in the background, with stdin from $3. The file helper.$1 has its pid, which
# exempts it and its children from a stop.
start_helper() {
  true >"$attempt_dir/helper.$1"
  (
    trap '' HUP INT QUIT TERM PIPE USR2
    "$2" "$1" <"$3"
    rm -f "$attempt_dir/helper.$1"
  ) >/dev/null 2>&1 &
  echo $! >"$attempt_dir/helper.$1"
}

# Stops the command after timeout_seconds, even if no supervisor is alive. A supervisor gets 2 s to send SIGINT first.
enforce_timeout() {
  sleep_pid=
  trap 'kill -s KILL $sleep_pid' USR1
  sleep "$timeout_seconds" &
  sleep_pid=$!
  [ -f "$attempt_dir/exit" ] && kill -s KILL $sleep_pid
  wait $sleep_pid && [ ! -f "$attempt_dir/exit" ] || return
  trap '' USR1
  true >"$attempt_dir/timeout"
  for step in 0 0 INT 0 0 0 0 TERM 0 0 0 0 KILL KILL KILL; do
    [ $step = INT ] && [ -f "$attempt_dir/interrupted" ] && step=0
    case $(signal_run $step) in *nothing*) return ;; esac
    sleep 1
  done
}

# Writes secret_values to each reader of the FIFO secrets. They stay in memory, for a supervisor that adopts the run.
serve_secrets() {
  while [ -p "$attempt_dir/secrets" ]; do echo "$secret_values" >"$attempt_dir/secrets"; sleep_seconds 0.05; done
}

# Of several concurrent readers, one gets the line and the others get EOF.
send_secrets() {
  while [ -p "$attempt_dir/secrets" ] && read -r server_pid <"$attempt_dir/helper.secrets" && is_run_shell "$server_pid"
  do
    secret_values=$(head -n 1 "$attempt_dir/secrets")
    [ -z "$secret_values" ] || { send_message secrets "$secret_values"; return; }
  done
} 2>/dev/null

# Ends the serve_secrets process of each attempt.
discard_secrets() {
  for pid_path in "$run_dir"/*/helper.secrets; do
    read -r server_pid <"$pid_path" && is_run_shell "$server_pid" && kill -s KILL "$server_pid"
    rm -f "$pid_path"
  done
} 2>/dev/null

# Runs exec_command with stderr in stream $1, and records its exit code. It runs in the foreground, because background
# commands of a non-interactive shell ignore SIGINT.
run_command() {
  discard_secrets
  create_attempt_directory && echo $$ >"$attempt_dir/pid" && true >"$attempt_dir/out" && true >"$attempt_dir/err" &&
    echo "$marker_pattern" >"$attempt_dir/marker" && true >"$attempt_dir/draining" &&
    (cd "$attempt_dir" && mkfifo in life secrets pipe.out pipe.err) || { send_message unwritable; return; }
  trap : HUP INT QUIT TERM PIPE
  start_helper out spool_output "$attempt_dir/pipe.out"
  [ "$1" = out ] || start_helper err spool_output "$attempt_dir/pipe.err"
  [ -z "$secret_values" ] || start_helper secrets serve_secrets /dev/null
  [ -z "$timeout_seconds" ] || { start_helper timeout enforce_timeout /dev/null; timer_pid=$!; }
  # Holds the stdin FIFO open between batches. It exits at EOF on the FIFO life, that is, when this shell exits.
  (trap '' HUP TERM; exec cat) <"$attempt_dir/life" 2>/dev/null >"$attempt_dir/in" &
  echo $! >"$attempt_dir/keeper"
  exec 4>"$attempt_dir/life" 3<"$attempt_dir/in" 5>"$attempt_dir/pipe.out" 6>"$attempt_dir/pipe.$1"
  send_message started
  exec </dev/null >/dev/null 2>&1
  (exec <&3 >&5 2>&6 3<&- 4>&- 5>&- 6>&-; exec_command)
  exit_code=$?
  echo $exit_code "$(date +%s)" >"$attempt_dir/exit"
  exec 4>&- 5>&- 6>&-
  [ -z "$timeout_seconds" ] || { [ -f "$attempt_dir/timeout" ] || kill -s USR1 $timer_pid; wait $timer_pid; }
  drain_output
  rm -f "$attempt_dir/draining"
}
${OUTPUT_FUNCTIONS}`;
