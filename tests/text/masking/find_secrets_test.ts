import assert from "node:assert/strict";
import { findSecrets } from "../../../src/text/masking/find_secrets.ts";
import { maskString } from "../../../src/text/masking/masker.ts";

const VALUE = "Zx81kQp0vN3s";

const maskVariable = (name, value, text = value) => maskString(text, findSecrets({ env: { [name]: value } }));

Deno.test("a name is matched by its words, in any position and letter case", () => {
  const names = `DB_PASS DB_PASSWD MYSQL_PWD SSHPASS GPG_PASSPHRASE AZURE_CREDENTIALS APIKEY SECRET_KEY_BASE GITHUB_PAT
    GITHUB_TOKEN_2 PGPASSWORD npm_config__authToken apiKey TF_VAR_db_password AWS_SECRET_ACCESS_KEY STRIPE_KEY TOKEN
    PASSWORD_PROD TF_TOKEN_app_terraform_io REDISCLI_AUTH NGROK_AUTHTOKEN OPENAI_KEY2 USER_PASSWORD URL_SIGNING_SECRET`;
  for (const name of names.split(/\s+/)) assert.equal(maskVariable(name, VALUE), `[masked:${name}]`);
  for (const value of ["correct-horse-battery", "hunter2", "/K7MDENG/bPxRfiCY3zK9", "swordfish"]) {
    assert.equal(maskVariable("DB_PASS", value), "[masked:DB_PASS]");
  }
  assert.equal(maskVariable("DB_PASS", "abc", "abc DB_PASS=abc"), "abc DB_PASS=[masked:DB_PASS]");
});

Deno.test("identifiers, paths, switches and a repeated word of the name are not secrets", () => {
  const assignments =
    `CACHE_KEY=node_modules SORT_KEY=created_at POSTGRES_PASSWORD=postgres PWD=${VALUE} OLDPWD=${VALUE}
    GOOGLE_APPLICATION_CREDENTIALS=/etc/gcp/account.json SSH_KEY=~/.ssh/id_ed25519 TLS_KEY=certs/server.key
    DB_PASSWORD=/run/secrets/db PASSWORD_FILE=secrets/database SSH_AUTH_SOCK=/tmp/ssh-XXb3/agent.1 MAX_TOKENS=100000000
    TOKENIZERS_PARALLELISM=${VALUE} GIT_AUTHOR_NAME=${VALUE} KEYBOARD=${VALUE} BYPASS=${VALUE} PATH=${VALUE} USE_TOKEN=true
    TOKEN_URL=https://example.com/token SECRET_NAME=production PUBLIC_KEY=${VALUE} CACHE_KEY=linux-9f8e7d6c5b4a
    GIT_ASKPASS=ksshaskpass ENTRY_KEY=created_at GIT_CONFIG_KEY_0=safe.directory REPOSITORY=ssh://git@example.com:22/a
    REGISTRY=https://example.com:8443/@scope/name`;
  for (const assignment of assignments.split(/\s+/)) {
    assert.deepEqual(findSecrets({ env: Object.fromEntries([assignment.split("=")]) }), {}, assignment);
  }
});

Deno.test("only the password of a URL is masked", () => {
  for (
    const template of [
      "postgres://app:*@db:5432/app?sslmode=require",
      "redis://:*@cache",
      "alice:*@proxy.example.com:3128",
      "jdbc:mysql://db/app?user=app&password=*&ssl=true",
      "Server=db;User Id=app;Password=*;",
    ]
  ) {
    for (const password of [VALUE, "p%40ss-w0rd", "p@ss/w0rd#1", "pw1"]) {
      assert.equal(maskVariable("LINK", template.replace("*", password)), template.replace("*", "[masked:LINK]"));
    }
  }
  assert.equal(maskVariable("LINK", "https://a:p%40ss-w0rd@b", "p@ss-w0rd"), "[masked:LINK]");
  const url = "postgres://postgres:postgres@db/postgres";
  assert.equal(maskVariable("LINK", url), "postgres://postgres:[masked:LINK]@db/postgres");
});

Deno.test("literal values on a command line are secrets", () => {
  for (
    const [name, ...template] of [
      ["API_TOKEN", "API_TOKEN=* make deploy"],
      ["API_TOKEN", "export API_TOKEN='*'; make"],
      ["API_TOKEN", "env", "API_TOKEN=*", "make"],
      ["API_TOKEN", "sh", "-c", 'API_TOKEN="*" make'],
      ["PASSWORD", "mysql", "--password=*", "app"],
      ["PASSWORD", "tool", "--password", "*"],
      ["API_KEY", "tool --api-key * run"],
      ["AUTHORIZATION", "curl -H 'Authorization: Bearer *' localhost"],
      ["AUTHORIZATION", "curl", "-H", "authorization: Basic *"],
      ["X_API_KEY", "curl", "-H", "X-Api-Key: *"],
      ["ACCESS_TOKEN", "curl 'localhost/?access_token=*&page=2'"],
      ["PASSWORD", "curl", "-d", '{"password": "*"}'],
      ["PASSWORD", "curl", "-u", "alice:*", "localhost"],
      ["PASSWORD", "curl -fsSu alice:* localhost"],
      ["PASSWORD", "openssl rsa -passin pass:* -in a.pem"],
      ["PASSWORD", "ssh-keygen", "-t", "ed25519", "-N", "*"],
      ["PASSWORD", "git clone https://alice:*@localhost/a"],
      ["PASSWORD", "mysql -u root -p* app"],
      ["PASSWORD", "sshpass", "-p", "*", "ssh"],
    ]
  ) {
    for (const value of [VALUE, "pw1"]) {
      const argv = template.map((argument) => argument.replace("*", value));
      assert.equal(
        maskString(argv.join(" "), findSecrets({ argv })),
        template.join(" ").replace("*", `[masked:${name}]`),
      );
    }
  }
  assert.equal(maskString("a b&c$d 12", findSecrets({ argv: ["tool", "--password=a b&c$d 12"] })), "[masked:PASSWORD]");
});

Deno.test("references, switches and ordinary options on a command line are not secrets", () => {
  for (
    const script of [
      'API_TOKEN="$OTHER" PASSWORD=$(cat file) TOKEN=${A:-b} make --token=$TOKEN',
      'curl -H "Authorization: Bearer $API_TOKEN" -u "$USER:$PASS" https://a:$PASS@localhost',
      "docker login --password-stdin registry.example.com; psql --no-password database_name",
      "docker run --name mysql -p3306:3306 -p127.0.0.1:33060:33060/tcp mysql; psql -U app --password database_name",
      "docker build --secret id=npmrc,src=.npmrc --build-arg CACHE_KEY=node_modules .",
      "sort --key=2,2 file; mkdir -p directory_name; tool --token-file tokens.txt --key server.key --max-tokens=4096",
      "python -c 'print(sorted(rows, key=operator.itemgetter(1)), max(rows, key=get_row_size))'",
      "python -c 'model.generate(ids, pad_token=tokenizer.eos_token)'; ssh -o HostKeyAlias=node-01a host",
      "grep -r 'password=' src; pass=0; pass=$((pass+1)); docker run -u 1000:1000 image",
    ]
  ) {
    assert.deepEqual(findSecrets({ argv: [script] }), {}, script);
    assert.deepEqual(findSecrets({ argv: ["sh", "-c", script] }), {}, script);
  }
});
