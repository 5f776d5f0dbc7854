# Sourced at the top of the checkout. Puts Deno on the PATH, and defines `require_programs`.
DENO_VERSION=2.9.6
PATH="$PWD/.tools/bin:$PATH:/usr/sbin:/sbin"
export PATH DENO_NO_UPDATE_CHECK=1

if ! deno --version 2>/dev/null | grep -Eq '^deno (2\.(9|[1-9][0-9])|[3-9])\.'; then
  echo "Installing Deno $DENO_VERSION into .tools"
  npm install --silent --no-save --no-package-lock --prefix .tools "deno@$DENO_VERSION" || exit
  mkdir -p .tools/bin
  # The executable itself, as the package's own command is a Node script.
  ln -sf "$(.tools/node_modules/.bin/deno eval 'console.log(Deno.execPath())')" .tools/bin/deno
  hash -r
fi

# require_programs PROGRAM[:PACKAGE]... installs the missing programs' Debian packages, as root or in CI. Otherwise it names them.
require_programs() {
  missing=""
  for entry; do
    command -v "${entry%:*}" >/dev/null || missing="$missing ${entry#*:}"
  done
  [ -n "$missing" ] || return 0
  if command -v apt-get >/dev/null && { [ "$(id -u)" = 0 ] || [ "${CI:-}" = true ]; }; then
    echo "Installing$missing"
    as_root=$([ "$(id -u)" = 0 ] || echo sudo)
    $as_root apt-get update -qq &&
      $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $missing >/dev/null
  else
    echo "Tests that require these packages are skipped. To install them: apt-get install$missing"
  fi
}
