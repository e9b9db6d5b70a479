"""The errors that svybayes raises. Each message names the cause and the remedy."""


class SvybayesError(Exception):
    """Base class of every refusal; the command prints these without a traceback."""


class InputError(SvybayesError, ValueError):
    """The data, design, formula or an option cannot be used as given."""


class MissingDataError(SvybayesError):
    """An outside data file could be neither found nor downloaded."""


class StanError(SvybayesError):
    """CmdStan is missing, or failed to compile or run a program."""


class ConvergenceError(SvybayesError):
    """The draws cannot be trusted to represent the pseudo-posterior."""


class NotOfferedError(InputError, AttributeError):
    """A method that this kind of fit lacks. The message names the one that serves instead."""
