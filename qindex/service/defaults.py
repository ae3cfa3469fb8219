"""The server's default address and limits."""

DEFAULT_HOST = "127.0.0.1"
DEFAULT_PORT = 8000
DEFAULT_MAX_BODY_MB = 32
DEFAULT_MAX_CALLS = 10_000
