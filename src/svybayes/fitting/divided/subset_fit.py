"""The draws from one subset, and the file that carries them between jobs."""

from dataclasses import dataclass, field
from pathlib import Path

from svybayes.answers import storage
from svybayes.errors.arguments import as_path
from svybayes.inference.settings import Settings
from svybayes.numerics.arrays import Floats


@dataclass(frozen=True, eq=False)
class SubsetFit:
    """One subset's draws. They estimate nothing alone: give them to `Division.combine`.

    Attributes
    ----------
    settings
        The arguments of the division that the subset belongs to.
    fingerprint
        A digest of that division's rows.
    subset
        The subset's number, from 0.
    theta
        The draws on the user's scale, chain after chain.
    """

    settings: Settings = field(repr=False)
    fingerprint: str
    subset: int
    theta: Floats = field(repr=False)

    def save(self, path: str | Path, *, overwrite: bool = False) -> None:
        """Write the draws to one ZIP file, which appears whole or not at all and holds no rows."""
        part = {"fingerprint": self.fingerprint, "subset": self.subset, "theta": self.theta}
        storage.write(as_path(path), storage.SUBSET, self.settings, [part], overwrite)

    @classmethod
    def load(cls, path: str | Path) -> "SubsetFit":
        """Read a file that `save` wrote."""
        return storage.read(
            as_path(path), {storage.SUBSET: lambda settings, parts: cls(settings, **parts[0])}
        )
