import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import * as fc from "fast-check";
import { toBytes, toText } from "../../../src/text/bytes.ts";
import { Masker, maskString } from "../../../src/text/masking/masker.ts";
import { generateText, maskInChunks } from "./support.ts";

const options = { seed: 1, numRuns: 2000 };

/** The reference implementation: at each position, the longest secret that reaches past what is already masked. */
function maskWithReference(secrets, text) {
  const longestFirst = Object.entries(secrets).sort((a, b) => b[1].length - a[1].length);
  let out = "";
  for (let index = 0, maskedEnd = 0; index < text.length; index++) {
    const [name, value] = longestFirst.find(([, value]) => text.startsWith(value, index)) ?? [];
    if (value && index + value.length > maskedEnd) [out, maskedEnd] = [`${out}[masked:${name}]`, index + value.length];
    else if (index >= maskedEnd) out += text[index];
  }
  return out;
}

/** From few letters, so that secrets recur, overlap and contain each other. */
const createTextArbitrary = (minLength, maxLength) =>
  fc.string({ unit: fc.constantFrom("x", "y", "é", "語"), minLength, maxLength });

Deno.test("masking matches the reference implementation at any chunk boundary", async () => {
  const secrets = fc.integer({ min: 1, max: 6 }).chain((minLength) =>
    fc.array(createTextArbitrary(minLength, minLength + 4), { maxLength: 4 })
  );
  const parts = fc.array(fc.oneof(createTextArbitrary(0, 6), fc.nat()), { maxLength: 12 });
  await fc.assert(
    fc.property(secrets, parts, fc.array(fc.nat()), (values, parts, cuts) => {
      const named = { ...values };
      const text = parts.map((part) => typeof part === "string" ? part : values[part % values.length]).join("");
      const masked = maskInChunks(named, text, cuts);
      assert.equal(masked, maskWithReference(named, text));
      assert(!values.some((value) => masked.includes(value)));
    }),
    options,
  );
});

Deno.test("a secret longer than the search window is masked at every chunk boundary", () => {
  const KEY = Array.from({ length: 200 }, (_, i) => i).join(",");
  const text = `a${KEY}b${KEY.slice(0, -1)}`;
  for (let cut = 0; cut < text.length; cut++) {
    assert.equal(maskInChunks({ KEY }, text, [cut]), `a[masked:KEY]b${KEY.slice(0, -1)}`);
  }
});

Deno.test("a secret is found without its surrounding white space, and as a terminal prints it", () => {
  assert.equal(maskInChunks({ KEY: " abc\r\n" }, "k=abc;"), "k=[masked:KEY];");
  assert.equal(maskInChunks({ KEY: "one\ntwo\n" }, "one\r\ntwo\r\none\ntwo"), "[masked:KEY]\r\n[masked:KEY]");
  assert.equal(maskInChunks({ KEY: "" }, "abc"), "abc");
});

Deno.test("only what could begin a secret is held back", () => {
  const masker = new Masker({ KEY: "hunter2" });
  assert.equal(toText(masker.push(toBytes("Password: "))), "Password: ");
  assert.equal(toText(masker.push(toBytes("a hunt"))), "a ");
  assert.equal(toText(masker.held), "hunt");
  assert.equal(toText(masker.push(toBytes("ing hunter2"))), "hunting [masked:KEY]");
  assert.equal(masker.flush().length, 0);
});

Deno.test("a pause releases a short prefix, and the remainder is still masked", () => {
  const token = `ghp_${generateText(36)}`, masker = new Masker({ GITHUB_TOKEN: token, DB_PASS: "postgres-4711" });
  const pushAndPause = (text) => toText(masker.push(toBytes(text))) + toText(masker.release());
  assert.equal(toText(masker.push(toBytes("Listening"))), "Listenin");
  assert.equal(toText(masker.release()), "g");
  assert.equal(masker.canRelease, false);
  assert.equal(pushAndPause(token.slice(1, 20)), "");
  assert.equal(pushAndPause(token.slice(20)), "[masked:GITHUB_TOKEN]");
  for (const text of [" postgres\r\n", "postgres=# ", "import sk-learn", " -----", " postgres\x1b[6n"]) {
    assert.equal(pushAndPause(text), text);
  }
});

Deno.test("skip primes a masker with output that another one has logged", () => {
  const masker = new Masker({ KEY: "hunter2hunter2" });
  masker.skip(toBytes("a hun"));
  assert.equal(toText(masker.push(toBytes("ter2hunter2!"))), "[masked:KEY]!");
});

Deno.test("without secrets only formats are masked, and with null nothing is", () => {
  const text = `ghp_${generateText(36)} g`;
  assert.equal(maskInChunks({}, text), "[masked:github-token] g");
  assert.equal(maskInChunks(null, text), text);
});

Deno.test("encoded forms of a known value are masked", () => {
  const KEY = `p@ss/w+rd "é" <it's>&\\${generateText(70)}?>~`;
  for (const prefix of ["", "a", "ab", "user:"]) {
    for (const encoding of ["base64", "base64url"]) {
      const encoded = Buffer.from(`${prefix}${KEY}\n`).toString(encoding);
      for (const text of [encoded, encoded.replace(/.{76}/g, "$&\r\n")]) {
        assert.match(maskString(text, { KEY }), /^.{0,8}\[masked:KEY\]\s*.{0,5}$/);
      }
    }
  }
  const json = JSON.stringify(KEY).slice(1, -1);
  for (
    const text of [
      encodeURIComponent(KEY),
      new URLSearchParams({ a: KEY }).toString().slice(2),
      json,
      json.replace("é", "\\u00e9"),
      KEY.replace("'", `'\\''`),
      ...['printf %q "$0"', 'A=$0; A=$(declare -p A); A=${A#*\\"}; printf %s "${A%?}"'].map((script) =>
        execFileSync("bash", ["-c", script, KEY], { env: { LC_ALL: "C.UTF-8" }, encoding: "utf8" })
      ),
    ]
  ) assert.equal(maskString(`=${text};`, { KEY }), "=[masked:KEY];");
  for (const text of [`p4ss&amp;&lt;"w0rd'x`, "p4ss&amp;&lt;&quot;w0rd&#39;x"]) {
    assert.equal(maskString(`<a>${text}</a>`, { DB_PASS: `p4ss&<"w0rd'x` }), "<a>[masked:DB_PASS]</a>");
  }
});

Deno.test("each substantial line of a multi-line value, and each secret field of a JSON value, is masked", () => {
  const lines = [generateText(64, 1), generateText(64, 2), `${generateText(10, 3)}==`];
  const KEY = ["-----BEGIN PRIVATE KEY-----", ...lines, "-----END PRIVATE KEY-----"].join("\n");
  assert.equal(maskString(lines.toReversed().join(" | "), { KEY }), "[masked:KEY] | [masked:KEY] | [masked:KEY]");
  assert.equal(maskString(JSON.stringify(KEY), { KEY }), '"[masked:KEY]"');
  assert.equal(maskString("-----END PRIVATE KEY-----", { KEY }), "-----END PRIVATE KEY-----");
  const AZURE = JSON.stringify({ type: "service", clientSecret: lines[0] }, null, 2);
  assert.equal(maskString(`{ service ${lines[0]} }`, { AZURE }), "{ service [masked:AZURE] }");
});

Deno.test("escapes stay intact around, within and instead of a secret", () => {
  const secrets = { PIN: "31", KEY: "hunter2hunter2" };
  for (
    const [text, expected] of [
      ["\x1b[31m31\x1b[0m", "\x1b[31m[masked:PIN]\x1b[0m"],
      ["\x1b[1mhunt\x1b[m\x1b[Ker2hunter2.", "\x1b[1m[masked:KEY]\x1b[m\x1b[K."],
      ["\x1b]0;a hunter2hunter2\x07b", "\x1b]0;a [masked:KEY]\x07b"],
      ["hunter2\x1b]8;;x/hunter2hunter2\x1b\\hunter2", "[masked:KEY]\x1b]8;;x/[masked:KEY]\x1b\\"],
    ]
  ) {
    for (let cut = 0; cut < text.length; cut++) assert.equal(maskInChunks(secrets, text, [cut]), expected);
  }
});

Deno.test("a secret of any length is found at every offset of a long chunk", () => {
  for (const length of [1, 2, 3, 4, 5, 6, 7, 8, 20]) {
    const secrets = { KEY: generateText(length).toUpperCase() };
    for (const separator of ["", "\r", "\0", "\x7f", "\x1b[m", ...length >= 14 ? ["\r\n"] : []]) {
      const splitValue = secrets.KEY.replace(/(?<=^.{1,5})(?=.$)|(?<=^.{5})(?=.)/, separator);
      for (let offset = 0; offset < 600; offset += offset < 70 || offset > 530 ? 1 : 31) {
        const [before, after] = [".".repeat(offset), ".".repeat(599 - offset)];
        const expected = `${before}[masked:KEY]${length > 1 && separator.length > 1 ? separator : ""}${after}`;
        assert.equal(maskString(before + splitValue + after, secrets), expected);
      }
    }
  }
});
