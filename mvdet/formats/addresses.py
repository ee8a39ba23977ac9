"""Addresses of streams. Any part but the scheme, the host and the port may be a secret.

So an address is kept out of every message and file from the moment that it is read.
"""

import re

_SCHEME = re.compile(r"([A-Za-z][\w+.-]+):/+")
"""Two letters or more, which a Windows drive has not. One slash, since pathlib drops the other."""
_LOGIN = re.compile(r"[^/\\:]+:(?![/\\]).*@")
_HOST = re.compile(r"(\[[0-9A-Fa-f:.]+\]|[\w.-]+)(:\d{1,5})?")
_NUMERIC_HOST = re.compile(r"(\[.*\]|\d+(\.\d+){3}|localhost)(:\d+)?")


def is_stream(text: str) -> bool:
    return "://" in text


def looks_like_address(text: str) -> bool:
    """Also one that is mistyped, or has lost its scheme."""
    return is_stream(text) or bool(_SCHEME.match(text) or _LOGIN.match(text))


def origin(address: str) -> str:
    """`scheme://host:port`, or less where the host cannot be told from the password."""
    scheme = _SCHEME.match(address.strip())
    if scheme is None:
        return "an address"
    authority, *rest = re.split(r"[/?#]", address.strip()[scheme.end() :], maxsplit=1)
    host = authority.rpartition("@")[2]
    # Passwords hold "/" and "@" unescaped. Before a later "@", this may be a piece of one.
    before_at, at, _ = "".join(rest).partition("@")
    in_query = "=" in before_at and "." in host
    certain = not at or in_query or _NUMERIC_HOST.fullmatch(host)
    return f"{scheme[1]}://{host if certain and _HOST.fullmatch(host) else '***'}"
