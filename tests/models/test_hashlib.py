"""Hashes, checksums and bytes as text. The methods of a native hash are tested in Rust, since boxing ends its life."""

import base64
import binascii
import hashlib
import random
import zlib

import pytest
from support import check_model

from augury import _native

SAMPLES = [random.Random(size).randbytes(size) for size in (0, 1, 2, 3, 55, 56, 64, 65, 128, 191, 192, 193, 1000)]


@pytest.mark.parametrize("name", ["md5", "sha1", "sha224", "sha256", "sha384", "sha512"])
def test_a_boxed_hash_goes_on_from_the_same_state(name):
    check_model(f"hashlib.{name}", getattr(hashlib, name), usedforsecurity=False)
    for data in SAMPLES:
        _, boxed, _ = _native.call_model(f"hashlib.{name}", [data], {}, True)
        boxed.update(b"more")
        assert boxed.digest() == hashlib.new(name, data + b"more").digest()


def test_checksums_and_hexadecimal():
    for data in SAMPLES:
        check_model("zlib.crc32", zlib.crc32, data)
        check_model("binascii.hexlify", binascii.hexlify, data)
        for start in (1, -1, 2**32 + 5):
            check_model("zlib.crc32", zlib.crc32, data, start, may_decline=start >= 2**32)
            check_model("binascii.crc32", binascii.crc32, data, start, may_decline=start >= 2**32)


@pytest.mark.parametrize("prefix", ["b64", "urlsafe_b64"])
def test_base64(prefix):
    encode, decode = getattr(base64, f"{prefix}encode"), getattr(base64, f"{prefix}decode")
    for data in SAMPLES:
        check_model(f"base64.{prefix}encode", encode, data)
        text = encode(data).decode()
        check_model(f"base64.{prefix}decode", decode, text)
        check_model(f"base64.{prefix}decode", decode, text.encode())
        for odd in (text * 2, text.rstrip("="), text + "=", text + "\n", "é" + text, "+/-_" + text, text + "QR=="):
            check_model(f"base64.{prefix}decode", decode, odd, may_decline=True)
