"""The errors that users can mend."""


class AllelicError(Exception):
    """Bad input. The message is one line that names the cause and, where known, the fix.

    A message names an option by its keyword, in backticks. The command line shows its flag there.
    """


class UsageError(AllelicError):
    """Options that are malformed or that contradict each other."""


class AllelicWarning(UserWarning):
    """Input that was usable, but is probably not what was meant. The command line prints it."""
