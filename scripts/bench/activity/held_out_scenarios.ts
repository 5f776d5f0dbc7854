import { type Scenario, toNodeCommand, toPythonCommand } from "./scenario.ts";

const GIT_REPOSITORY =
  "git init -q && seq 3 >file && git add file && git -c user.name=a -c user.email=a@b commit -qm one";

/** Scenarios that were written after the detector. `docs/activity.md` has the result of their first run. */
export const HELD_OUT_SCENARIOS: Scenario[] = [
  {
    name: "`git add -p`",
    isWaiting: true,
    command: `${GIT_REPOSITORY} && seq 4 >file && git add -p`,
    ready: /Stage this/,
  },
  { name: "`sqlite3`", isWaiting: true, command: "sqlite3", ready: /sqlite> / },
  {
    name: "zsh with a background job",
    isWaiting: true,
    command: "zsh -f",
    inputs: [[/[#%] /, "sleep 99 &\r"]],
    ready: /\[1\]/,
  },
  { name: "`npm init`", isWaiting: true, command: "npm init --no-update-notifier", ready: /package name/ },
  {
    name: "`@clack/prompts` text after a spinner",
    isWaiting: true,
    command: toNodeCommand(`import { intro, spinner, text } from '@clack/prompts'; intro('Setup');
      const task = spinner(); task.start('Loading'); await new Promise((done) => setTimeout(done, 500));
      task.stop('Loaded'); await text({ message: 'Directory', placeholder: './app' })`),
    ready: /Directory/,
  },
  {
    name: "`@inquirer/prompts` checkbox after a key",
    isWaiting: true,
    command: toNodeCommand(`import { checkbox } from '@inquirer/prompts';
      await checkbox({ message: 'Features', choices: ['lint', 'test'] })`),
    inputs: [[/test/, " "]],
    ready: /◉/,
  },
  {
    name: "A curses dialog",
    isWaiting: true,
    command: toPythonCommand(`import curses
def ask(screen): curses.curs_set(0); screen.addstr(5, 10, 'Overwrite the file  [ Yes ]  [ No ]'); screen.getch()
curses.wrapper(ask)`),
    ready: /Overwrite/,
  },
  { name: "`tail -f`", isWaiting: false, command: "printf 'Level: ' >log; tail -f log", ready: /Level/ },
  { name: "`less +F`", isWaiting: false, command: "seq 100 >log; less +F log", ready: /Waiting for data/ },
  { name: "`watch`", isWaiting: false, command: "watch -n 3 echo 'Ready?'", ready: /Ready/ },
  {
    name: "`flock` on a held lock",
    isWaiting: false,
    command: "printf 'Lock: '; flock lock flock lock true",
    ready: /Lock/,
  },
  {
    name: "vim during `:sleep`",
    isWaiting: false,
    command: "vim -u NONE -c 'redraw | sleep 99' notes.txt",
    ready: /~/,
  },
  { name: "`node --watch`", isWaiting: false, command: "echo >app.js; node --watch app.js", ready: /Completed/ },
  {
    name: "A readline client awaiting its reply",
    isWaiting: false,
    command: toNodeCommand(`import { createInterface } from 'node:readline/promises';
      await createInterface(process.stdin, process.stdout).question('> '); console.log('Sent'); setTimeout(() => {}, 99e3)`),
    inputs: [[/> /, "hello\r"]],
    ready: /Sent/,
  },
  {
    name: "Ink with a static status during a subprocess",
    isWaiting: false,
    command: toNodeCommand(`import { render, Text, useInput } from 'ink'; import { createElement as h } from 'react';
      import { spawn } from 'node:child_process'; spawn('sleep', ['99']);
      render(h(() => (useInput(() => {}), h(Text, null, '● Running the tests\\n  Press esc to cancel'))))`),
    ready: /cancel/,
  },
];
