#!/bin/sh
# Installs the tools that the benchmark compares runwatch with. Those without a Debian package go into .tools/peers.
set -e
. ./scripts/setup.sh
require_programs hyperfine tmux screen script:bsdutils nats-server dockerd:docker.io busybox:busybox-static sshd:openssh-server node:nodejs npm
require_programs python3 gdb vim less fish zsh git sqlite3 top:procps ssh-keygen:openssh-client
[ -d .tools/peers/node_modules/pm2 ] ||
  npm install --silent --no-package-lock --prefix .tools/peers pm2@7 @durable-streams/server@0.3.7
[ -d .tools/peers/node_modules/@openai/codex ] ||
  npm install --silent --no-package-lock --ignore-scripts --prefix .tools/peers \
    @inquirer/prompts@10 @clack/prompts@1 ink@8 react@19 vite@8 @openai/codex@0.182
command -v pueued >/dev/null || [ -x .tools/peers/conda/bin/pueued ] ||
  micromamba create --quiet --yes --prefix .tools/peers/conda --channel conda-forge pueue >/dev/null
# Its install scripts report usage to its makers.
[ -d .tools/mcp-peer/node_modules/@wonderwhy-er/desktop-commander ] ||
  npm install --silent --no-package-lock --ignore-scripts --prefix .tools/mcp-peer @wonderwhy-er/desktop-commander@0.3.5
