import base64
import bz2
import gzip
import html
import io
import json
import lzma
import random
import shlex
import string
import tarfile
import zipfile
import zlib
from urllib.parse import quote, quote_plus
from xml.sax.saxutils import escape

import pytest

from aeval.sandbox.files import copy_out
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
    "\x1b[01;31m\x1b[K".join,  # as `grep --color` would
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
        "machine db.example login reader password Tide&fall9",
        "jdbc:oracle:thin:reader/Tide&fall9@db.example:1521/orders",
        base64.b64encode(b'{"user": "reader", "secret": "Tide&fall9"}').decode(),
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


def test_what_follows_the_host_of_an_address_is_masked_alone():
    granted = ["https://a.example/hooks/catch/1234567/3bq7x9k/", "https://b.example/tidings?code=dummy7z"]
    text = "/hooks/catch/1234567/3bq7x9k/ /tidings?code=dummy7z 3bq7x9k dummy7z a.example hooks"
    assert mask(text, granted) == f"/{MASK}/ /{MASK}?{MASK} {MASK} {MASK} a.example hooks"


def test_a_password_that_hides_nothing_garbles_nothing():
    granted = ["postgres://postgres:postgres@db/test", "mysql://root:password@db", "localhost:5432"]
    assert mask(text := "postgres on 5432 wants a password", granted) == text


@pytest.mark.parametrize("secret", ["dummyQ7x9Lm2Zp4Rt8Vw1Kc5Hn3Bd6", "tide's-fall&rise/over=the-Canary"])
@pytest.mark.parametrize("cut", ["...", "…", " [...] ", "[17 chars]", "****"])
def test_what_is_left_of_a_shortened_value_is_masked(secret, cut):
    for head, tail in ((12, 13), (5, 4)):
        for escaped in (str, html.escape):
            shown = f"assert '{escaped(secret[:head])}{cut}{escaped(secret[-tail:])}' == 'x'"
            assert mask(shown, [secret]) == f"assert '{MASK}{cut}{MASK}' == 'x'"
    assert mask(f"{secret[:9]}{cut}", [secret]) == MASK + cut
    assert mask(f"{cut}{secret[-9:]}", [secret]) == cut + MASK


def test_a_page_may_show_how_a_value_begins():
    granted = ["sk-any-api03-Q7x9Lm2Zp4Rt8Vw1", "postgres://app:Tide9fall@db/orders"]
    text = "Set sk-any-api03-... and postgres://... Waiting for postgres... ...orders"
    assert mask(text, granted) == text


def test_thousands_of_secrets_are_all_masked():
    secrets = [f"key/{number:06}" for number in range(2000)]
    assert mask(" ".join(quote(each, safe="") for each in secrets), secrets).split() == [MASK] * 2000


def zipped(data):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sheet.xml", data)
    return buffer.getvalue()


def tarred(data):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        (entry := tarfile.TarInfo("book.xlsx")).size = len(data := zipped(data))
        archive.addfile(entry, io.BytesIO(data))
    return buffer.getvalue()


def test_a_packed_output_is_kept_only_if_it_was_searched_and_holds_no_secret(tmp_path):
    packers = [zipped, tarred, gzip.compress, bz2.compress, lzma.compress]
    noise = random.Random(1).randbytes(500)
    clean = [pack(b"<c>42</c>" * 9) for pack in packers] + [b"\x89PNG" + noise, b"\0\1" * 99, b"caf\xe9"]
    risky = [pack(b"<c>Tide&amp;fall9</c>" * 9) for pack in (*packers, zlib.compress)]
    risky += [b"%PDF-1.4", noise, zipped(b"cut short")[:-30], gzip.compress(bytes(65 << 20), 1)]
    names = [str(number) for number in range(len(clean + risky))]
    for name, data in zip(names, clean + risky, strict=True):
        (tmp_path / name).write_bytes(data)

    copy_out(tmp_path, names, out := tmp_path / "out", secrets=["Tide&fall9"])

    assert [(out / name).read_bytes() for name in names[: len(clean)]] == clean
    others = {path.name for path in out.iterdir()} - set(names[: len(clean)])
    assert others == {f"{name}.withheld.txt" for name in names[len(clean) :]}
