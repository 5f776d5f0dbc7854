/** A credential that is recognizable without knowing its value. */
export interface TokenFormat {
  /** The name in the mask. */
  name: string;
  /** Each has at least 3 characters. */
  prefixes: string[];
  /** Matches a character of the body, which follows the prefix. */
  alphabet: RegExp;
  minLength: number;
  /** The shortest body that the provider issues, if that exceeds `minLength`. A shorter one may continue on the next line. */
  issuedLength?: number;
  /** Matches the part of the body that belongs to the token. Default: all of it. */
  pattern?: RegExp;
  /** The prefix does not occur in ordinary words, so it is also recognized after a letter or a digit. */
  isDistinctive?: boolean;
}

const ALPHANUMERIC = /[A-Za-z\d]/, BASE64URL = /[\w-]/, DOTTED_BASE64URL = /[\w.-]/, HEXADECIMAL = /[a-f\d]/;

/** Excludes the period at the end of a sentence. */
const DOTTED_BODY = /^.*[^.]/;

/** Excludes snake_case and kebab-case identifiers. */
const MIXED_CASE_BODY = /^(?=.*[A-Z])(?=.*[a-z]).*/;

function defineFormat(
  name: string,
  prefixes: string,
  alphabet: RegExp,
  minLength: number,
  options?: Pick<TokenFormat, "issuedLength" | "pattern" | "isDistinctive">,
): TokenFormat {
  return { name, prefixes: prefixes.split(" "), alphabet, minLength, ...options };
}

/** The formats that are masked wherever they appear. PEM private keys are matched by `matchPrivateKey`. */
export const TOKEN_FORMATS: readonly TokenFormat[] = [
  defineFormat("runwatch-token", "rw_", BASE64URL, 43, { pattern: MIXED_CASE_BODY }),
  defineFormat("jwt", "eyJ", DOTTED_BASE64URL, 20, { pattern: /^[\w-]{8,}\.(?:[\w-]{3,}|(?=\.))(?:\.[\w-]+){0,3}/ }),
  defineFormat("github-token", "ghp_ gho_ ghu_ ghs_ ghr_", ALPHANUMERIC, 20, { issuedLength: 36, isDistinctive: true }),
  defineFormat("github-token", "github_pat_", /\w/, 22, {
    issuedLength: 82,
    pattern: /^[^_]{20}.*/,
    isDistinctive: true,
  }),
  defineFormat(
    "gitlab-token",
    "glpat- gldt- glrt- glcbt- glptt- gloas- glft- glimt- glagent- glsoat- glffct- GR1348941",
    DOTTED_BASE64URL,
    20,
    { pattern: DOTTED_BODY, isDistinctive: true },
  ),
  defineFormat("aws-access-key", "AKIA ASIA", ALPHANUMERIC, 16, { pattern: /^[A-Z\d]{16}$/ }),
  defineFormat("google-key", "AIza", BASE64URL, 35, { pattern: /^.{35}$/ }),
  defineFormat("google-token", "ya29. GOCSPX-", DOTTED_BASE64URL, 28, { pattern: DOTTED_BODY }),
  defineFormat("slack-token", "xoxb- xoxp- xoxa- xoxc- xoxe- xoxo- xoxr- xoxs- xapp-", BASE64URL, 20, {
    pattern: /^\d.*/,
  }),
  defineFormat("slack-webhook", "hooks.slack.com/services/", /[A-Za-z\d/]/, 40),
  defineFormat("stripe-key", "sk_live_ sk_test_ rk_live_ rk_test_ whsec_", ALPHANUMERIC, 20),
  defineFormat("anthropic-key", "sk-ant-", BASE64URL, 20, { issuedLength: 101 }),
  defineFormat("openai-key", "sk-proj- sk-svcacct- sk-admin-", BASE64URL, 20),
  defineFormat("openrouter-key", "sk-or-v1-", HEXADECIMAL, 64),
  defineFormat("api-key", "sk-", ALPHANUMERIC, 20),
  defineFormat("groq-key", "gsk_", ALPHANUMERIC, 40),
  defineFormat("perplexity-key", "pplx-", ALPHANUMERIC, 48),
  defineFormat("huggingface-token", "hf_", ALPHANUMERIC, 34),
  defineFormat("npm-token", "npm_", ALPHANUMERIC, 36),
  defineFormat("pypi-token", "pypi-AgE", BASE64URL, 50),
  defineFormat("rubygems-key", "rubygems_", HEXADECIMAL, 48),
  defineFormat("docker-token", "dckr_pat_ dckr_oat_", BASE64URL, 27),
  defineFormat("digitalocean-token", "dop_v1_ doo_v1_ dor_v1_", HEXADECIMAL, 64),
  defineFormat("heroku-key", "HRKU-", BASE64URL, 36),
  defineFormat("grafana-token", "glsa_", /\w/, 41),
  defineFormat("vault-token", "hvs. hvb.", BASE64URL, 24, { pattern: MIXED_CASE_BODY }),
  defineFormat("sendgrid-key", "SG.", DOTTED_BASE64URL, 66, { pattern: /^[\w-]{22}\.[\w-]{43}/ }),
  defineFormat("shopify-token", "shpat_ shpca_ shppa_ shpss_", HEXADECIMAL, 32),
  defineFormat("age-key", "AGE-SECRET-KEY-1", ALPHANUMERIC, 58),
];
