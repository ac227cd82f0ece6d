"""`prepare`: a user's function turns each delivered file into the one to read."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from pathlib import Path, PurePath

from gatepost.engine.tables.python_step.step import call_worker
from gatepost.engine.tables.reader import SourceFile


def prepared(
    reference: str,
    code: Mapping[str, Path],
    files: Sequence[SourceFile],
    scratch: Path,
    timeout: timedelta,
) -> list[SourceFile]:
    """Returns the files that the function made. It gets copies, so the kept ones cannot change."""
    jobs = []
    for number, file in enumerate(files):
        delivered, folder = (scratch / f"{name}-{number}" for name in ("delivered", "prepared"))
        delivered.mkdir()
        folder.mkdir()
        copy = shutil.copyfile(file.path, delivered / PurePath(file.name).name)
        jobs.append([str(copy), str(folder)])
    paths = list(map(Path, call_worker(reference, code, "prepare", [jobs], scratch, timeout)))
    for file, path in zip(files, paths, strict=True):
        if not path.stat().st_size:
            raise file.unreadable(f"{reference} made an empty file of it. Have it sent again.")
    return [
        replace(file, path=path, name=str(PurePath(file.name).with_name(path.name)))
        for file, path in zip(files, paths, strict=True)
    ]
