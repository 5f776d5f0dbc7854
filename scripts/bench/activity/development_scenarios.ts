import { PEERS_DIRECTORY, type Scenario, toNodeCommand, toPythonCommand } from "./scenario.ts";

const CODEX_PLATFORM = Deno.build.arch === "x86_64" ? "x64" : "arm64";

function toCodexCommand(behaviour: string): string[] {
  const vendor = `${PEERS_DIRECTORY}/node_modules/@openai/codex-linux-${CODEX_PLATFORM}/vendor`;
  return [
    "sh",
    `${import.meta.dirname}/codex.sh`,
    `${vendor}/${Deno.build.arch}-unknown-linux-musl/bin/codex`,
    behaviour,
  ];
}

const LISTEN_FOR_KEYS = "process.stdin.setRawMode(true).on('data', () => {});";

const INK = "import { render, Text, useInput } from 'ink'; import { createElement as h } from 'react';";

const WAITING: Omit<Scenario, "isWaiting">[] = [
  { name: "sh `read`", command: "printf 'Name: '; read name", ready: /Name/ },
  { name: "`rm -i`", command: "touch file; rm -i file", ready: /remove/ },
  { name: "`ssh-keygen` passphrase", command: "ssh-keygen -t ed25519 -f key", ready: /passphrase/ },
  { name: "`less`", command: "seq 1000 | less", ready: /23/ },
  { name: "`vim`", command: "vim -u NONE notes.txt", ready: /notes/ },
  { name: "bash", command: "bash --norc", ready: /bash-/ },
  { name: "bash after a command", command: "bash --norc", inputs: [[/bash-/, "expr 6 '*' 7\r"]], ready: /42/ },
  { name: "fish", command: "fish --no-config", ready: /[#>]/ },
  { name: "Python's REPL", command: "python3", ready: />>>/ },
  { name: "Node's REPL", command: "node", ready: /> / },
  { name: "gdb", command: "gdb -q -nx", ready: /\(gdb\)/ },
  { name: "pdb", command: toPythonCommand("breakpoint(); pass"), ready: /\(Pdb\)/ },
  {
    name: "`@inquirer/prompts` input",
    command: toNodeCommand("import { input } from '@inquirer/prompts'; await input({ message: 'Project name' })"),
    ready: /Project name/,
  },
  {
    name: "`@inquirer/prompts` select",
    command: toNodeCommand(`import { select } from '@inquirer/prompts';
      await select({ message: 'Colour', choices: ['red', 'green'] })`),
    ready: /green/,
  },
  {
    name: "`@clack/prompts` confirm",
    command: toNodeCommand("import { confirm } from '@clack/prompts'; await confirm({ message: 'Install' })"),
    ready: /Yes/,
  },
  {
    name: "Ink menu",
    command: toNodeCommand(
      `${INK} render(h(() => (useInput(() => {}), h(Text, null, 'Target\\n❯ staging\\n  production'))))`,
    ),
    ready: /production/,
  },
  {
    name: "A prompt that redraws itself",
    command: toNodeCommand(
      `${LISTEN_FOR_KEYS} setInterval(() => process.stdout.write('\\r\\x1b[KProceed? [y/N] '), 100)`,
    ),
    ready: /Proceed/,
  },
  { name: "Codex at a permission prompt", command: toCodexCommand("permission"), ready: /state=blocked/ },
  { name: "Codex after its turn", command: toCodexCommand("answer"), ready: /Finished/ },
];

const NOT_WAITING: Omit<Scenario, "isWaiting">[] = [
  { name: "`sleep`", command: "echo start; sleep 99", ready: /start/ },
  { name: "`sleep` after `Continue? `", command: "printf 'Continue? '; sleep 99", ready: /Continue/ },
  { name: "A silent computation", command: "printf 'Result: '; nice sha256sum /dev/zero", ready: /Result/ },
  { name: "A blocked pipe", command: "printf 'Input: '; sleep 99 | cat", ready: /Input/ },
  { name: "A blocked FIFO", command: "mkfifo fifo; printf '> '; read line <>fifo", ready: />/ },
  {
    name: "A blocked network read",
    command: toPythonCommand(`import socket
server = socket.create_server(('127.0.0.1', 0)); client = socket.create_connection(server.getsockname())
print('Reply: ', end='', flush=True); client.recv(1)`),
    ready: /Reply/,
  },
  {
    name: "A spinner that listens for keys",
    command: toNodeCommand(
      `${LISTEN_FOR_KEYS} let n = 0; setInterval(() => process.stdout.write('\\r' + '|/-+'[n++ % 4] + ' Working'), 80)`,
    ),
    ready: /Working/,
  },
  {
    name: "A spinner with a key thread",
    command: toPythonCommand(`import itertools, sys, threading, time, tty
tty.setcbreak(0); threading.Thread(target=sys.stdin.read, daemon=True).start()
for frame in itertools.cycle('|/-+'): print('\\r' + frame, 'Working', end='', flush=True); time.sleep(0.1)`),
    ready: /Working/,
  },
  {
    name: "`@clack/prompts` spinner",
    command: toNodeCommand("import { spinner } from '@clack/prompts'; spinner().start('Installing')"),
    ready: /Installing/,
  },
  {
    name: "Ink with an input field and a counter",
    command: toNodeCommand(
      `${INK} const App = ({ n }) => (useInput(() => {}), h(Text, null, 'Thinking ' + n + 's\\n> '));
      let n = 0; const app = render(h(App, { n })); setInterval(() => app.rerender(h(App, { n: ++n })), 1000)`,
    ),
    ready: /Thinking/,
  },
  { name: "`top`", command: "top", ready: /PID/ },
  { name: "Vite's dev server", command: "node_modules/.bin/vite --host 127.0.0.1", ready: /show help/ },
  {
    name: "A server with raw-mode shortcuts",
    command: toNodeCommand(`import { createServer } from 'node:http'; ${LISTEN_FOR_KEYS}
      createServer().listen(0, '127.0.0.1', () => console.log('\\x1b[?25l› Press r to reload\\n› Press ? for help'))`),
    ready: /reload/,
  },
  {
    name: "Node on a timer",
    command: toNodeCommand("process.stdout.write('Ready? '); setTimeout(() => {}, 99e3)"),
    ready: /Ready/,
  },
  { name: "bash during a command", command: "bash --norc", inputs: [[/bash-/, "sleep 99\r"]], ready: /sleep 99/ },
  {
    name: "Python's REPL during a call",
    command: "python3",
    inputs: [[/>>>/, "import time; time.sleep(99)\r"]],
    ready: /99/,
  },
  { name: "gdb while its program runs", command: "gdb -q -nx -ex run --args sleep 99", ready: /Starting/ },
  {
    name: "`script` around `sleep`",
    command: `script -qc "printf 'Continue? '; sleep 99" /dev/null`,
    ready: /Continue/,
  },
  { name: "Codex while it works", command: toCodexCommand("stall"), ready: /state=working/ },
];

/** The scenarios against which the detector was developed. */
export const DEVELOPMENT_SCENARIOS: Scenario[] = [
  ...WAITING.map((scenario) => ({ ...scenario, isWaiting: true })),
  ...NOT_WAITING.map((scenario) => ({ ...scenario, isWaiting: false })),
];
