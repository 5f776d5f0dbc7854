/**
 * The shell code that stores a command's output on the remote host and sends it to the supervisor.
 *
 * A stream (`out` or `err`) is a sequence of segment files. The first has the stream's name, and each later one has its
 * start offset as an extension. An empty file `incomplete.STREAM.OFFSET` marks a failed write before that offset.
 *
 * @module
 */

/** Function definitions. They require those in `./remote_script.ts`. */
export const OUTPUT_FUNCTIONS = String.raw`
get_segment_path() { [ "$2" = 0 ] && segment_path="$attempt_dir/$1" || segment_path="$attempt_dir/$1.$2"; }

# Sets file_size. Unlike that of ls, the output of wc depends on no variable.
get_file_size() { file_size=$(wc -c <"$1") && [ "$file_size" -ge 0 ] && file_size=$(($file_size)); } 2>/dev/null

# Copies stdin to the segments of stream $1 until EOF. It keeps the first quarter of max_bytes and the last max_bytes.
spool_output() {
  stream=$1 start=0 size=0 wait_count=0
  set --
  while get_segment_path "$stream" $start && [ -d "$attempt_dir" ]; do
    # With bs, dd writes each read immediately, and reads nothing that it does not write.
    dd bs=65536 count=$(((segment_bytes - size) / 65536 + 1)) >>"$segment_path"
    dd_status=$?
    get_file_size "$segment_path" || { [ $dd_status != 0 ] || break; file_size=$size; }
    [ $dd_status = 0 ] && [ "$file_size" = $size ] && return
    size=$file_size
    if [ $dd_status != 0 ]; then
      true >"$attempt_dir/incomplete.$stream.$((start + size))"
      # A full disk must not block the command.
      [ "$(dd bs=65536 count=16 | wc -c)" -gt 0 ] || return
      [ $size -gt 0 ] || continue
    elif [ $size -lt $segment_bytes ]; then continue; fi
    [ $start -lt $((max_bytes / 4)) ] || set -- "$@" $start
    start=$((start + size)) size=0
    while [ $# -gt 1 ] && [ $((start - $2)) -ge $max_bytes ]; do
      [ -z "$is_foreground" ] || wait_until_sent "$stream" "$2"
      rm -f "$attempt_dir/$stream.$1"
      shift
    done
  done
  # The result is stored, and a daemon still has the output open.
  cat >/dev/null
}

# Waits until stream $1 is sent up to offset $2, which applies the back-pressure of a foreground run's reader. It waits
# for 10 minutes without a follower at most.
wait_until_sent() {
  while [ $wait_count -lt 6000 ] && [ -d "$attempt_dir" ]; do
    follower_pid= sent_offset=
    read -r follower_pid sent_offset <"$attempt_dir/sent.$1"
    if kill -s 0 "$follower_pid"; then wait_count=0; else wait_count=$((wait_count + 1)); fi
    [ "$sent_offset" -ge "$2" ] && return
    sleep_seconds 0.1
  done
}

# Sends the rest of the segment of stream $1 that contains offset $2, and sets offset to the next one to send.
send_segment() {
  offset=$2 start=0 next_start=
  for segment_path in "$attempt_dir/$1".[0-9]*; do
    [ -f "$segment_path" ] || continue
    candidate=${"${segment_path##*.}"}
    if [ $candidate -le $offset ]; then [ $candidate -lt $start ] || start=$candidate
    elif [ -z "$next_start" ] || [ $candidate -lt $next_start ]; then next_start=$candidate; fi
  done
  get_segment_path "$1" $start
  [ -f "$segment_path" ] || { [ -z "$next_start" ] || has_more=1; return; }
  get_file_size "$segment_path" || { has_more=1; sleep_seconds 0.05; return; }
  length=$((start + file_size - offset))
  if [ $length -gt 0 ]; then
    # The redirection fails, before the message is sent, if the segment has just been deleted.
    { send_message "$1 $length $offset"; tail -c "+$((offset - start + 1))" | head -c $length || exit; } \
      <"$segment_path" || { has_more=1; return; }
    offset=$((offset + length)) idle_count=1
    [ ! -f "$attempt_dir/incomplete.$1.$offset" ] || send_message incomplete "$1" $offset
  elif [ $offset = 0 ] && [ -n "$result" ] && [ -f "$attempt_dir/incomplete.$1.0" ]; then send_message incomplete "$1" 0
  fi
  [ -z "$next_start" ] || offset=$next_start has_more=1
  [ $offset = "$2" ] || echo $$ $offset >"$attempt_dir/sent.$1"
}

# Streams out from offset $1 and err from offset $2, then sends the result.
follow_output() {
  out_offset=$1 err_offset=$2 idle_count=0
  create_attempt_directory 2>/dev/null && { send_message lost; return; }
  echo $$ "$1" >"$attempt_dir/sent.out"
  echo $$ "$2" >"$attempt_dir/sent.err"
  while :; do
    result= has_more=
    if [ ! -s "$attempt_dir/exit" ] && [ $((idle_count % 4)) = 0 ] && ! is_wrapper_alive &&
      [ -z "$(list_run_processes)" ]; then
      sleep 1
      is_wrapper_alive || result=lost
    fi
    if [ -s "$attempt_dir/exit" ] && { [ ! -f "$attempt_dir/draining" ] || ! is_wrapper_alive; }; then get_result; fi
    [ -n "$result" ] && send_message ended || send_message running
    idle_count=$((idle_count + 1))
    send_segment out $out_offset; out_offset=$offset
    send_segment err $err_offset; err_offset=$offset
    [ -z "$has_more" ] || continue
    [ -n "$result" ] && { send_message "$result"; return; }
    if [ $idle_count -lt 40 ]; then sleep_seconds 0.05; else sleep_seconds 0.5; fi
  done
}

# Sets result to: exit, the exit code, the seconds since the exit, and the flags timeout and open.
get_result() {
  read -r exit_code exit_time <"$attempt_dir/exit"
  [ -n "$exit_time" ] || exit_time=$(date -r "$attempt_dir/exit" +%s)
  result="exit $exit_code $(expr "$(date +%s)" - "$exit_time")"
  [ ! -f "$attempt_dir/timeout" ] || result="$result timeout"
  ! is_output_open || result="$result open"
} 2>/dev/null

# Succeeds while a spooler has not reached EOF.
is_output_open() {
  for pid_path in "$attempt_dir/helper.out" "$attempt_dir/helper.err"; do
    read -r spooler_pid <"$pid_path" && kill -s 0 "$spooler_pid" && return
  done 2>/dev/null
}

# Succeeds if a process of the run reads a pipe that none of them can write to: it is a filter, and will reach EOF.
# Without /proc, any process may be one.
has_filter_process() {
  [ -d /proc/self/task ] || return 0
  for run_pid in $(list_run_processes); do ls -ln "/proc/$run_pid/fd"; done | awk '
    $NF ~ /pipe:/ { if ($1 ~ /^l.w/) has_writer[$NF] = 1; else if ($(NF - 2) == 0) is_stdin[$NF] = 1 }
    END { for (pipe in is_stdin) if (!(pipe in has_writer)) exit 0; exit 1 }'
}

# Waits for EOF on the output after the command has exited. A daemon gets about 2 s. A filter gets as long as it writes
# at least every 5 s, up to 10 minutes.
drain_output() {
  for delay in 0.01 0.02 0.05 0.1 0.1 0.2 0.5; do is_output_open || return; sleep_seconds $delay; done
  previous_sizes= idle_count=0 elapsed_seconds=1
  while is_output_open && [ $elapsed_seconds -lt 600 ]; do
    sleep 1
    sizes=$(cd "$attempt_dir" && wc -c out* err*)
    [ "$sizes" = "$previous_sizes" ] && idle_count=$((idle_count + 1)) || idle_count=0
    previous_sizes=$sizes elapsed_seconds=$((elapsed_seconds + 1))
    # A spooler that waits for a foreground reader has not read everything yet.
    [ -n "$is_foreground" ] && [ -z "$(list_run_processes)" ] && elapsed_seconds=1 && continue
    [ $idle_count -lt 4 ] && has_filter_process || return
  done
}
`;
