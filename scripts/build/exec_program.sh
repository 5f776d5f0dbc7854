# Executes $_runwatch_program/cli.js on $_runwatch_deno, with $_runwatch_cache as its cache directory.
case $0 in \$ | */\$) set -- __start-command "$@" ;; esac
# Saves what Deno would act on or overwrite, for the command. See src/os/runtime_environment.ts.
for _runwatch_name in @RUNTIME_VARIABLES@; do
  eval "[ -z \"\${$_runwatch_name+set}\" ] || export _RUNWATCH_$_runwatch_name=\"\$$_runwatch_name\""
done
unset @RUNTIME_VARIABLES@
export DENO_DIR="$_runwatch_cache" _RUNWATCH_SIGPIPE=ignored _RUNWATCH_DELETED_CWD=
# Each of these values costs a process, which the frequent subcommands that start no command avoid.
case $1 in status | list | logs | wait | send | __complete) ;; *)
  export _RUNWATCH_FILE_LIMIT="$(ulimit -Sn)"
  # Shells other than Bash drop variables whose names are not identifiers, such as exported functions.
  [ "$BASH_VERSION" ] || export _RUNWATCH_DROPPED="$(LC_ALL=C exec sed -z '/^[A-Za-z_][A-Za-z0-9_]*=/d; s/%/%25/g; s/&/%26/g; s/$/\&/' /proc/$$/environ 2>/dev/null)"
esac
# A shell cannot trap a signal that was ignored when it started.
trap _RUNWATCH_SIGPIPE= PIPE; kill -s PIPE $$; trap - PIPE
[ . -ef "$PWD" ] || [ -n "$(pwd -P 2>/dev/null)" ] || { cd / && _RUNWATCH_DELETED_CWD=1; }
DENO_NO_UPDATE_CHECK=${DENO_NO_UPDATE_CHECK-runwatch} exec "$_runwatch_deno" run -A --no-check --no-config --no-npm --quiet @V8_FLAGS@ "$_runwatch_program/cli.js" "$@"
