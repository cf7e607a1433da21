"""Every secret in this module is generated at run time from random characters."""

import ast
import json
import random
import string

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from corpus_assets.stages.pii.secrets import SecretFinder
from corpus_assets.stages.pii.settings import PiiSettings
from corpus_assets.stages.pii.spans import SECRETS
from corpus_assets.stages.pii.stage import redact_batch, redact_strings


def generate_random_string(length, alphabet=string.ascii_letters + string.digits):
    return "".join(random.Random(length).choices(alphabet, k=length))


def generate_key_lines(label="RSA PRIVATE" + " KEY", headers=()):
    body = generate_random_string(200, string.ascii_letters + string.digits + "+/") + "=="
    return [
        f"-----BEGIN {label}-----",
        *headers,
        *(body[offset : offset + 64] for offset in range(0, 202, 64)),
        f"-----END {label}-----",
    ]


def redact_text(text, code=True, **settings):
    return redact_strings(pa.array([text]), PiiSettings(source_code=code, **settings))[0].as_py()


TOKENS = [
    "AK" + "IA" + generate_random_string(16, string.ascii_uppercase + "234567"),
    "gh" + "p_" + generate_random_string(36),
    "github" + "_pat_" + generate_random_string(22) + "_" + generate_random_string(59),
    "xo" + "xb-13812345678-4155552671-" + generate_random_string(24),
    "sk" + "_live_" + generate_random_string(24),
    "sk" + "-proj-" + generate_random_string(60),
    "sk" + "-" + generate_random_string(48),
    "AI" + "za" + generate_random_string(35),
    "hf" + "_" + generate_random_string(34),
    ".".join(
        ("ey" + "J" + generate_random_string(30), "ey" + "J" + generate_random_string(50), generate_random_string(43))
    ),
]
KEYS = [
    generate_key_lines(),
    generate_key_lines("OPENSSH PRIVATE" + " KEY"),
    generate_key_lines("EC PRIVATE" + " KEY", ["Proc-Type: 4,ENCRYPTED", "DEK-Info: AES-128-CBC,0A1B", ""]),
    generate_key_lines("PGP PRIVATE" + " KEY BLOCK", ["Version: GnuPG v2", ""]),
]


@pytest.mark.parametrize("code", [False, True])
@pytest.mark.parametrize("token", TOKENS, ids=range(len(TOKENS)))
def test_redact_replaces_prefixed_tokens_in_prose_and_code(token, code):
    assert redact_text(f"connect('{token}')  # 密钥{token}。", code) == "connect('[TOKEN]')  # 密钥[TOKEN]。"
    assert redact_text(token, code, token=False, phone=False) == token


@pytest.mark.parametrize("code", [False, True])
@pytest.mark.parametrize("lines", KEYS, ids=range(len(KEYS)))
def test_redact_removes_entire_private_key_block(lines, code):
    block = "\n".join(lines)
    assert redact_text(f'KEY = """{block}"""', code) == 'KEY = """[PRIVATE_KEY]"""'
    assert redact_text(block.replace("\n", "\r\n    "), code) == "[PRIVATE_KEY]"
    assert redact_text(json.dumps({"k": block + "\n"}), code) == '{"k": "[PRIVATE_KEY]\\n"}'
    assert redact_text(block, code, private_key=False) == block


@pytest.mark.parametrize("form", ['    "{}\\n"\n', "    b'{}' +\n", "    '{}',\n", "    # {}\n"])
@pytest.mark.parametrize("lines", [*KEYS, KEYS[0][:-1]], ids=range(len(KEYS) + 1))
def test_redact_replaces_each_line_of_split_key(lines, form):
    redacted = redact_text("KEY = (\n" + "".join(map(form.format, lines)) + ("b''" if "+" in form else "") + ")")
    assert redacted.count("[PRIVATE_KEY]") == 4
    ast.parse(redacted)


@pytest.mark.parametrize(
    "form",
    [
        'API_KEY = "{}"',
        "config['client_secret'] = '{}'",
        '{{"accessToken": "{}"}}',
        'secret: str = "{}"',
        'headers = {{"Authorization": "Bearer {}"}}',
        "export AWS_SECRET_ACCESS_KEY={}\n",
        "db:\n  password: {}\n",
        'url = "postgres://app:{}@db.example.com:5432/main"',
        'dsn = "Server=db;Password={};"',
    ],
)
@pytest.mark.parametrize(
    "value", [generate_random_string(40), generate_random_string(32, "0123456789abcdef")], ids=["base62", "hex"]
)
def test_redact_replaces_random_values_assigned_to_secret_names(form, value):
    assert redact_text(form.format(value)) == form.format("[TOKEN]")


@pytest.mark.parametrize(
    "source",
    [
        'token = get_token_from_environment()\npassword = os.environ["DATABASE_PASSWORD"]',
        'API_KEY = "your-api-key-goes-here"\nsecret = "${SECRET_FROM_VAULT}"\ntoken = "<|endoftext|>"',
        'token = "AccessTokenV2ResponseHandler"\nauth = "django.contrib.auth.backends.ModelBackend"',
        f'sha256 = "{generate_random_string(64, "0123456789abcdef")}"\n'
        f'cache_key = "{generate_random_string(32)}"\ntoken = a1B2c3D4e5F6g7H8i9',
        'url = f"postgres://{user}:{password}@localhost/db"; other = "amqp://user:password@localhost"',
        f"if line == '{KEYS[0][0]}' or line == '{KEYS[0][-1]}': pass",
        "\n".join(generate_key_lines("PUBLIC KEY")),
        "gh" + "p_" + "x" * 36 + " task-" + generate_random_string(40),
    ],
    ids=range(8),
)
def test_redact_keeps_non_secrets(source):
    assert redact_text(source) == source


def test_prose_mode_keeps_assignments():
    text = f'token = "{generate_random_string(30)}"'
    assert redact_text(text, code=False) == text


PIECES = [
    *TOKENS,
    *KEYS[0],
    *"\n\"' =:@-1",
    "\\n",
    "token",
    "pwd = ",
    "db://u:",
    generate_random_string(20),
    "a@example.com",
    "Bearer ",
]


@given(st.lists(st.sampled_from(PIECES), max_size=20).map("".join), st.booleans())
def test_secret_redaction_leaves_no_residual(text, code):
    assert redact_batch(pa.table({"text": [text]}), PiiSettings(source_code=code)).counts["residual"] == 0
    assert SecretFinder(frozenset(SECRETS), code).find_spans(redact_text(text, code)) == []


@pytest.mark.parametrize(
    "unit", [KEYS[0][0], KEYS[0][0] + "\nA ", "ey" + "J-", "://a:", "token=", "sk-proj-"], ids=range(6)
)
def test_redact_terminates_on_pathological_input(unit):
    text = unit * (200_000 // len(unit)) + " " + TOKENS[1]
    assert redact_text(text).endswith(" [TOKEN]")
