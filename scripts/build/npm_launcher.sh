#!/bin/sh
# runwatch, installed by npm: runs the program beside this file on the executable of the deno package.
_runwatch_program=$(readlink -f "$0") && _runwatch_program=${_runwatch_program%/*} || exit 125
_runwatch=$_runwatch_program
until [ -d "$_runwatch/node_modules/deno" ] || [ -z "$_runwatch" ]; do _runwatch=${_runwatch%/*}; done
_runwatch=$_runwatch/node_modules/deno
# The package's install script links the executable into it. Without that script, it is in a platform package.
for _runwatch_deno in "$_runwatch/deno" "$_runwatch"/../@deno/*/deno "$_runwatch"/node_modules/@deno/*/deno ""; do
  [ -x "$_runwatch_deno" ] && break
done
[ -n "$_runwatch_deno" ] || { echo "runwatch: Cannot find the executable of the deno package; reinstall with optional dependencies." >&2; exit 125; }
_runwatch_cache=${XDG_CACHE_HOME:-${HOME:?is not set, so runwatch has no cache directory; set it or XDG_CACHE_HOME}/.cache}/runwatch/npm
