import assert from "node:assert/strict";
import { generateKeyPairSync } from "node:crypto";
import { maskString } from "../../../src/text/masking/masker.ts";
import { TOKEN_FORMATS } from "../../../src/text/masking/token_formats.ts";
import { generateText, maskInChunks } from "./support.ts";

const generateHex = (length) => generateText(length, 1, "0123456789abcdef");
const encodeJson = (value) => Buffer.from(JSON.stringify(value)).toString("base64url");

/** A token of each format, with the length that its provider issues. */
const TOKENS = [
  ["runwatch-token", `rw_${generateText(41)}-_`],
  ["jwt", `${encodeJson({ alg: "HS256" })}.${encodeJson({ sub: "1" })}.${generateText(43)}`],
  ["github-token", `ghs_${generateText(36)}`],
  ["github-token", `github_pat_${generateText(22)}_${generateText(59)}`],
  ["gitlab-token", `glpat-${generateText(30)}.01.${generateHex(9)}`],
  ["aws-access-key", `ASIA${generateText(16).toUpperCase()}`],
  ["google-key", `AIza${generateText(35)}`],
  ["google-token", `ya29.${generateText(120)}`],
  ["slack-token", `xoxb-${"1".repeat(12)}-${"2".repeat(13)}-${generateText(24)}`],
  ["slack-webhook", `hooks.slack.com/services/T${generateText(8)}/B${generateText(8)}/${generateText(24)}`],
  ["stripe-key", `sk_live_${generateText(24)}`],
  ["anthropic-key", `sk-ant-api03-${generateText(95)}`],
  ["openai-key", `sk-proj-${generateText(74)}_${generateText(80)}`],
  ["openrouter-key", `sk-or-v1-${generateHex(64)}`],
  ["api-key", `sk-${generateText(48)}`],
  ["groq-key", `gsk_${generateText(52)}`],
  ["perplexity-key", `pplx-${generateText(48)}`],
  ["huggingface-token", `hf_${generateText(34)}`],
  ["npm-token", `npm_${generateText(36)}`],
  ["pypi-token", `pypi-AgEIcHlwaS5vcmc${generateText(150)}`],
  ["rubygems-key", `rubygems_${generateHex(48)}`],
  ["docker-token", `dckr_pat_${generateText(27)}`],
  ["digitalocean-token", `dop_v1_${generateHex(64)}`],
  ["heroku-key", `HRKU-AA${generateText(58)}`],
  ["grafana-token", `glsa_${generateText(32)}_${generateHex(8)}`],
  ["vault-token", `hvs.${generateText(90)}`],
  ["sendgrid-key", `SG.${generateText(22)}.${generateText(43)}`],
  ["shopify-token", `shpat_${generateHex(32)}`],
  ["age-key", `AGE-SECRET-KEY-1${generateText(58).toUpperCase()}`],
];

const PADDING = "a line of ordinary text\n".repeat(24);

Deno.test("each token format is masked at every alignment and after every kind of separator", () => {
  assert.deepEqual(TOKENS.map(([name]) => name), TOKEN_FORMATS.map(({ name }) => name));
  for (const [name, token] of TOKENS) {
    for (const before of ["", "=", '="', "\\n", "%3D", "\x1b[1m"]) {
      for (const after of [". Next", "\r\nnext", '"']) {
        const text = `${PADDING}${before}${token}${after}${PADDING}`;
        for (const cuts of [[], [PADDING.length + 9]]) {
          assert.equal(maskInChunks({}, text, cuts), text.replace(token, `[masked:${name}]`));
        }
      }
    }
  }
  assert.equal(maskString(`tokenghp_${generateText(36)}`, {}), "tokenghp_[masked:github-token]");
});

Deno.test("a private key is masked in every layout, and the text around it is kept", () => {
  const { privateKey, publicKey } = generateKeyPairSync("ec", { namedCurve: "P-384" });
  for (const options of [{ type: "pkcs8" }, { type: "sec1", cipher: "aes-128-cbc", passphrase: "x" }]) {
    const pem = privateKey.export({ format: "pem", ...options }).trim();
    for (const separator of ["\n", "\r\n", " ", "\\n", "\nweb-1  | "]) {
      const text = `${PADDING}key: ${pem.replaceAll("\n", separator)}, next\n`;
      for (let cut = PADDING.length; cut < text.length; cut += 7) {
        assert.equal(maskInChunks({}, text, [cut]), `${PADDING}key: [masked:private-key], next\n`);
      }
    }
  }
  const truncatedPem = privateKey.export({ format: "pem", type: "pkcs8" }).split("\n", 3).join("\n");
  assert.equal(maskString(`${truncatedPem}\n${PADDING}`, {}), `[masked:private-key]\n${PADDING}`);
  const publicPem = publicKey.export({ format: "pem", type: "spki" });
  assert.equal(maskString(publicPem, {}), publicPem);
});

Deno.test("hashes, identifiers, source maps and lock files are not masked", () => {
  const text = [
    `commit ${generateHex(40)} sha256:${generateHex(64)} 8ec4a416-b5c3-462f-bfe2-78d0a27a8324`,
    `//# sourceMappingURL=data:application/json;base64,${encodeJson({ version: 3, mappings: generateText(80) })}`,
    "task-runner-with-a-very-long-name-indeed sk-learn-compatible-estimator-interface npm_config_global_prefix_directory",
    "rw_semaphore_down_read_slowpath_with_a_long_symbol_name ghp_ ghp_xxxx github_pat_token_from_the_environment",
    `if (line === "-----BEGIN RSA PRIVATE KEY-----") {\n${PADDING}${PADDING}`,
    Deno.readTextFileSync(new URL("../../../deno.lock", import.meta.url)),
  ].join("\n");
  assert.equal(maskString(text, {}), text);
});

Deno.test("a token that a line feed wraps is masked on both lines, and a line after a short one is kept", () => {
  const token = `ghp_${generateText(36)}`;
  for (let column = 4; column < token.length; column++) {
    const text = `${token.slice(0, column)}\r\n${token.slice(column)} next`;
    for (let cut = 0; cut < text.length; cut++) {
      assert.equal(maskInChunks({}, text, [cut]), "[masked:github-token]\r\n next");
    }
  }
  assert.equal(maskString(`${token.slice(0, 30)}\nnext\n`, {}), "[masked:github-token]\nnext\n");
  assert.equal(maskString(`sk-learn\n${"ab12".repeat(10)}\n`, {}), `sk-learn\n${"ab12".repeat(10)}\n`);
});

Deno.test("ordinary output after the mention of a private key's header is kept", () => {
  for (
    const line of [
      '  File "/home/runner/work/myproject/myproject/src/auth1.py", line 1',
      `${generateText(64, 1, "0123456789abcdef")}  file`,
      "at com.example.security.PrivateKeyLoaderFactoryBeanPostProcessor.load",
    ]
  ) {
    const text = `key must start with -----BEGIN PRIVATE KEY-----\n${`${line}\n`.repeat(8)}`;
    assert.equal(maskString(text, {}), text);
  }
});

Deno.test("a pause within a private key releases its mask and a pager's prompt, and the next page is masked", () => {
  const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 1024 });
  const lines = privateKey.export({ format: "pem", type: "pkcs8" }).split(/(?<=\n)/);
  const firstPage = `${lines.slice(0, 6).join("")}\x1b[7m/home/user/privatekeys/rsa\x1b[m`;
  const text = `${firstPage}\r\x1b[K${lines.slice(6).join("")}`;
  assert.equal(
    maskInChunks({}, text, [firstPage.length], true),
    "[masked:private-key]\n\x1b[7m/home/user/privatekeys/rsa\x1b[m[masked:private-key]\x1b[K\n",
  );
  for (let cut = 0; cut < text.length; cut++) {
    const masked = maskInChunks({}, text, [cut], true);
    assert(lines.slice(1, -1).every((line) => line.length < 16 || !masked.includes(line.slice(0, 12))), masked);
  }
});
