"""Running a user's file of parts. Only the user asks for that: no stored file ever does."""

import os
import sys
import traceback
import types
from pathlib import Path

from kgjax.core.locations import absolute
from kgjax.errors import KgjaxError

# The source of each file that has been run. A run's flagfile names these files.
IMPORTED: dict[Path, bytes] = {}


def import_parts(path: str | os.PathLike[str]) -> None:
    """Runs a Python file that registers parts, as `--import` does, unless it has already run.

    The file may import the modules beside it. If it has been edited since it ran, it runs again.
    """
    import kgjax.config  # noqa: F401 (The built-in settings take their names first.)

    file = Path(absolute(path))
    if not file.is_file():
        raise KgjaxError(f"There is no file {file} to import: give a Python file's path.")
    if IMPORTED.get(file) == (source := file.read_bytes()):
        return
    IMPORTED[file] = source
    # Its own name might be that of an installed module.
    module = types.ModuleType(f"{file.stem}_{list(IMPORTED).index(file)}_of_user")
    module.__file__, sys.modules[module.__name__] = str(file), module
    sys.path.append(str(file.parent))
    try:
        exec(compile(source, file, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        del IMPORTED[file]
        own = [x for x in traceback.extract_tb(error.__traceback__) if x.filename == str(file)]
        where = f"{file}, line {own[-1].lineno}" if own else file
        raise KgjaxError(f"Cannot import {where}: {type(error).__name__}: {error}") from error
