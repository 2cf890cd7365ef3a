"""Exceptions by which a node says how it should be retried."""


class NonRetryableError(Exception):
    """Raise this in a node to fail it at once, whatever retries it has left."""


class InvalidParams(NonRetryableError):
    """A node's params were wrong once their expressions were filled in."""


class ExpressionError(NonRetryableError):
    """An expression has no value."""


class InvalidOutput(NonRetryableError):
    """A node returned something that cannot be recorded."""
