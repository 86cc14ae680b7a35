"""The errors and warnings that Ranvier raises on purpose."""


class InputError(ValueError):
    """The data, a file or a setting is at fault. The message names the cause and the remedy."""


class DivergenceError(InputError):
    """Training ran away to values that are not finite."""


class DataWarning(UserWarning):
    """The answer was given, but something about the data deserves a look."""
