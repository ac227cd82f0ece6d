"""What Gatepost remembers, in SQLite."""

import importlib
import sys

# sqlite-utils imports these if it can, only to learn their types. We store none of them, and they
# would double the time that every command takes to start.
_unused = [name for name in ("numpy", "pandas") if name not in sys.modules]
sys.modules.update(dict.fromkeys(_unused))  # type: ignore[arg-type]
try:
    importlib.import_module("sqlite_utils")
finally:
    for _name in _unused:
        del sys.modules[_name]
