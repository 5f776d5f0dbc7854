import { requirePrograms } from "../../support/require_programs.ts";
import { DETACH_KEY } from "../../support/terminal.ts";
import { defineBackendSuite } from "../backend_suite.ts";

defineBackendSuite({
  backend: "pty",
  testOptions: requirePrograms(),
  configureSandbox: () => [],
  readOnlyAttach: { method: "PTY_ATTACH_READONLY", detachKeys: DETACH_KEY },
  interactiveAttach: { method: "PTY_ATTACH", detachKeys: DETACH_KEY },
});
