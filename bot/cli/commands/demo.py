"""`gatepost demo`."""

import shutil
import tempfile
from pathlib import Path

EXAMPLE = Path(__file__).parents[3] / "rules"


def demo() -> None:
    """Try the example project, with no account or key."""
    from gatepost.bot.cli.tour import tour

    folder = Path(tempfile.mkdtemp(prefix="gatepost-demo-"))
    (folder / "landing").mkdir()
    (folder / "data").mkdir()
    for file in (*EXAMPLE.glob("*.yml"), *EXAMPLE.glob("data/*")):
        shutil.copyfile(file, folder / file.relative_to(EXAMPLE))
    tour(folder)
