import { buildCommand } from "@stricli/core";
import { createCommandDocs, createEnumParser } from "../flags.ts";
import { writeStdout } from "../print.ts";

/** Each script calls `runwatch __complete ARG… PREFIX`, and falls back to file name completion. */
const COMPLETION_SCRIPTS = {
  bash: `_runwatch() {
  local word
  COMPREPLY=()
  while IFS= read -r word; do
    COMPREPLY+=("$(printf %q "$word")")
  done < <(runwatch __complete "\${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _runwatch runwatch
`,
  zsh: `#compdef runwatch
_runwatch() {
  local -a found=(\${(f)"$(runwatch __complete "\${(@)words[2,CURRENT]}" 2>/dev/null)"})
  compadd -a found || _files
}
if [[ $funcstack[1] == _runwatch ]]; then _runwatch "$@"; else compdef _runwatch runwatch; fi
`,
  fish: `function __runwatch_complete
  set -l partial (commandline -ct)
  set -l found (runwatch __complete (commandline -opc)[2..] "$partial" 2>/dev/null)
  if set -q found[1]; printf '%s\\n' $found; else; __fish_complete_path "$partial"; end
end
complete -c runwatch -f -a '(__runwatch_complete)'
`,
};

const SHELL_PARAMETER = {
  placeholder: "SHELL",
  brief: "bash, zsh or fish",
  parse: createEnumParser("bash", "zsh", "fish"),
};

export default buildCommand({
  docs: createCommandDocs(
    "Print a shell's completion script",
    "completions bash > ~/.local/share/bash-completion/completions/runwatch",
    "completions fish > ~/.config/fish/completions/runwatch.fish",
  ),
  parameters: { positional: { kind: "tuple", parameters: [SHELL_PARAMETER] } },
  func: (_flags: Record<never, never>, shell: keyof typeof COMPLETION_SCRIPTS) =>
    writeStdout(COMPLETION_SCRIPTS[shell]),
});
