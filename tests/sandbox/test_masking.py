import base64
import html
import json
import random
import shlex
import string
from urllib.parse import quote, quote_plus
from xml.sax.saxutils import escape

import pytest

from aeval.sandbox.masking import MASK, mask

ESCAPES = [
    str,
    quote,
    quote_plus,
    html.escape,
    escape,
    lambda text: quote(text, safe="!'()*"),  # encodeURIComponent
    lambda text: "".join(f"%{byte:02x}" for byte in text.encode()),
    lambda text: "".join(each if each.isalnum() else f"&#{ord(each)};" for each in text),
    lambda text: json.dumps(text)[1:-1].replace("/", "\\/").replace("&", "\\u0026"),
    lambda text: json.dumps(text, ensure_ascii=False)[1:-1],
    lambda text: repr(text.encode())[2:-1],
    lambda text: shlex.quote(f" {text}")[2:-1],
    lambda text: text.replace('"', '""'),
]


def test_a_password_is_masked_however_it_is_escaped():
    draw = random.Random(1)
    for _ in range(300):
        secret = "".join(draw.choices(string.punctuation + "Zq7 é😀", k=draw.randint(3, 12))) + "x"
        for escaped in ESCAPES:
            assert mask(f"<< {escaped(secret)} >>", [secret]) == f"<< {MASK} >>", secret


def test_so_is_one_that_is_escaped_twice():
    secret = "Winter/Canary!20&go@'x"
    for inner in ESCAPES:
        for outer in (quote, html.escape, json.dumps):
            assert "Canary" not in mask(outer(inner(secret)), [secret])


@pytest.mark.parametrize(
    "granted",
    [
        "postgres://reader:Tide%26fall9@db.example/orders",
        "redis://:Tide&fall9@db.example",
        "reader:Tide&fall9@tcp(db.example)/orders",
        "reader:Tide&fall9",
        "https://db.example/orders?user=reader&password=Tide%26fall9&ssl=1",
        "Server=db.example;Uid=reader;Pwd=Tide&fall9;Database=orders",
        "host=db.example password='Tide&fall9' user=reader",
        '{"user": "reader", "login": {"clientSecret": "Tide\\u0026fall9"}, "token_uri": "db.example"}',
        json.dumps({"orders": json.dumps({"api_key": "Tide&fall9"})}),
    ],
)
def test_the_secret_part_of_a_value_is_masked_alone_and_the_rest_is_not(granted):
    assert mask("reader Tide&fall9 db.example orders", [granted]) == f"reader {MASK} db.example orders"
    assert MASK in mask(base64.b64encode(b"reader:Tide&fall9").decode(), [granted])


def test_a_password_that_hides_nothing_garbles_nothing():
    granted = ["postgres://postgres:postgres@db/test", "mysql://root:password@db", "localhost:5432"]
    assert mask(text := "postgres on 5432 wants a password", granted) == text


def test_thousands_of_secrets_are_all_masked():
    secrets = [f"key/{number:06}" for number in range(2000)]
    assert mask(" ".join(quote(each, safe="") for each in secrets), secrets).split() == [MASK] * 2000
