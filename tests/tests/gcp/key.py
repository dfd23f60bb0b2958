"""Prints a new RSA key: the private half as in Google's key files, the public one as PKCS#1."""

import base64
import json

from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    PublicFormat,
)

key = rsa.generate_private_key(65537, 2048)
private = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
public = key.public_key().public_bytes(Encoding.DER, PublicFormat.PKCS1)
print(json.dumps({"private": private.decode(), "public": base64.b64encode(public).decode()}))
