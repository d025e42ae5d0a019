"""An OAuth server with its metadata only at the root. Deleting the file `valid` makes its tokens expire."""

import json
import os
from pathlib import Path
from typing import Any, Optional
from urllib.parse import parse_qsl, urlencode, urlsplit

VALID = Path("valid")


def accepts(authorization: Optional[str]) -> bool:
    return VALID.exists() and authorization == f"Bearer {VALID.read_text()}"


def answer(origin: str, target: str, body: str) -> Optional[tuple[int, str, dict[str, str]]]:
    """The status, body and headers for a request that is the authority's own."""
    path, query = urlsplit(target).path, dict(parse_qsl(urlsplit(target).query))
    document: dict[str, Any]
    if path == "/.well-known/oauth-authorization-server":
        endpoints = {"authorization": "authorize", "token": "token", "registration": "register"}
        document = {f"{name}_endpoint": f"{origin}/{place}" for name, place in endpoints.items()}
        document |= {
            "issuer": origin,
            "response_types_supported": ["code"],
            "code_challenge_methods_supported": ["S256"],
        }
    elif path == "/register":
        document = {**json.loads(body), "client_id": "client"}
    elif path == "/authorize":
        return 302, "", {"Location": f"{query['redirect_uri']}?{urlencode({'code': 'code', 'state': query['state']})}"}
    elif path == "/token":
        with open("grants", "a") as grants:
            print(dict(parse_qsl(body))["grant_type"], file=grants)
        VALID.write_text(f"hush-{os.urandom(8).hex()}")
        document = {
            "access_token": VALID.read_text(),
            "token_type": "Bearer",
            "expires_in": 3600,
            "refresh_token": "again",
        }
    else:
        return (404, "", {}) if path.startswith("/.well-known") else None
    return 200, json.dumps(document), {}
