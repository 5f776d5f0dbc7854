import type { MaskedText } from "../../model/masked_text.ts";
import type { SupervisedRun } from "../../model/run.ts";
import { findSecrets } from "../../text/masking/find_secrets.ts";
import type { Secrets } from "../../text/masking/secrets.ts";
import type { ContainerInfo } from "./container_engine.ts";

/** Returns the substrings of `text` that the masked parts of `maskedText` replace. */
function extractMaskedValues(maskedText: MaskedText, text = ""): Secrets {
  const pattern = maskedText.map((part) => typeof part === "string" ? RegExp.escape(part) : "(.+?)").join("");
  const values = new RegExp(`^${pattern}$`, "s").exec(text)?.slice(1) ?? [];
  const maskedParts = maskedText.filter((part) => typeof part !== "string");
  return Object.fromEntries(values.map((value, index) => [maskedParts[index].secret, value]));
}

/** Returns candidate values for the secrets of `run`, from the variables and the command of its container. */
export function extractSecretCandidates({ Config }: ContainerInfo, run: SupervisedRun): Secrets[] {
  const containerEnv = Object.fromEntries((Config.Env ?? []).map((entry) => entry.split(/=(.*)/s)));
  const { argv: maskedArgv, env: maskedEnv } = run.local.commandSpec;
  const argv = (Config.Cmd ?? []).slice(-maskedArgv.length);
  return [
    containerEnv,
    findSecrets({ env: containerEnv, argv }),
    ...maskedArgv.map((maskedText, index) => extractMaskedValues(maskedText, argv[index])),
    ...Object.entries(maskedEnv).map(([name, maskedText]) => extractMaskedValues(maskedText ?? [], containerEnv[name])),
  ];
}
