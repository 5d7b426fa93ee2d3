"""Running tests and cases on other machines, as one Celery task on Redis.

Only this file imports without the `cluster` extra.
"""

import os
from importlib.util import find_spec
from urllib.parse import parse_qsl, urlencode, urlsplit

from hiro_pipeline.records.errors import InputError

# The address holds a password, so it comes from the environment and never from the stored policy.
REDIS = "HIRO_REDIS_URL"
_TLS_FILES = ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile")
# Unless it is told this, Celery accepts any certificate.
_TLS_CHECKS = {"ssl_cert_reqs": "required", "ssl_check_hostname": "true"}


def redis_address() -> str:
    """The address to connect to, or an error that does not show it."""
    try:
        address = urlsplit(os.environ.get(REDIS, ""))
        database = int(address.path.removeprefix("/") or 0)
        if address.scheme not in ("redis", "rediss") or not address.hostname or address.port == 0:
            raise ValueError
    except ValueError:
        raise InputError(f"a cluster needs {REDIS}, set to redis://user:password@host:port/number") from None
    options, checks = dict(parse_qsl(address.query)), _TLS_CHECKS if address.scheme == "rediss" else {}
    if any(
        checks.get(name) != value and not (checks and name in _TLS_FILES) for name, value in options.items()
    ):
        raise InputError(
            f"{REDIS} takes only the options {', '.join(_TLS_FILES)}, and only with rediss://, "
            "which always checks the certificate and the host name"
        )
    if not all(map(find_spec, ("celery", "redis"))):
        raise InputError("a cluster needs the extra: pip install 'hiro-pipeline[cluster]'")
    return address._replace(path=f"/{database}", query=urlencode(options | checks)).geturl()
