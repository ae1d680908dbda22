"""The account that a fit gives of itself."""

from dataclasses import dataclass, field
from typing import Any

from eigencut.compute.errors import FitWarning


@dataclass
class Diagnostics:
    """What a fit chose and met, and the seconds that each stage took.

    It is only written to. What a later step needs is passed to that step.
    """

    facts: dict[str, Any] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)
    warnings: list[FitWarning] = field(default_factory=list)
