#!/bin/sh
# runwatch, self-extracting: a Deno executable and the program follow this script, as a gzipped tar file.
_runwatch=${XDG_CACHE_HOME:-${HOME:?is not set, so runwatch has nowhere to unpack; set it or XDG_CACHE_HOME}/.cache}/runwatch/@BUILD@
[ -O "$_runwatch/program/cli.js" ] || (
  umask 077
  mkdir -p "$_runwatch" && [ -O "$_runwatch" ] && staging=$(mktemp -d "$_runwatch/staging.XXXXXX") || exit
  trap 'rm -rf "$staging"' EXIT
  # Where flock exists, concurrent launches are serialized, so that only one unpacks.
  { flock 9 2>/dev/null; [ -O "$_runwatch/program/cli.js" ] && exit
    # A rename either moves the whole directory into place or finds that another launch has.
    tail -n +@LINE@ "$0" | tar -xzof - -C "$staging" && mv "$staging/program" "$_runwatch" 2>/dev/null
  } 9>"$_runwatch/lock"
  [ -O "$_runwatch/program/cli.js" ]
) </dev/null || { echo "runwatch: Cannot unpack into $_runwatch; set XDG_CACHE_HOME to a directory that you own." >&2; exit 125; }
_runwatch_program=$_runwatch/program _runwatch_deno=$_runwatch/program/deno _runwatch_cache=$_runwatch/program/cache
