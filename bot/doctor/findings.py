"""What the doctor says about one thing that it tried."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Diagnosis:
    """One finding. It holds no secret, so it can be pasted into a bug report."""

    topic: str
    status: Literal["passed", "warning", "failed", "not_set_up"]
    message: str
    mend: str | None = None
