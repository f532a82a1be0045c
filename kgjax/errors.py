"""The exception for mistakes that a user can mend."""


class KgjaxError(ValueError):
    """A bad input or setting. The message names the cause and the remedy."""
