"""Reading flagfiles. absl's own reader takes several common slips in silence."""

import contextlib
import difflib
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from kgjax.core.locations import local_path
from kgjax.errors import KgjaxError

SHIPPED = Path(__file__).parents[1] / "configs"

_FLAG = re.compile(r"--?(?P<name>\w[\w-]*)(?P<rest>(?:[\s=].*)?)")
_QUOTED = re.compile(r"""\s*=?\s*(?:(?P<json>"(?:\\.|[^"\\])*")|'(?P<raw>[^']*)')\s*(?:#.*)?""")
# After one space, "#5" may as well belong to a label.
_COMMENT = re.compile(r"\s(?:#+(?:\s|$)|//\s|\s#).*")
_UNCLEAR = re.compile(r"""\s#|\s--\w|\s\\$|^["']""")


class Argument(NamedTuple):
    """A flag as given. `value` is None in `--name`; `origin` prefixes any message about it.

    `files` are the flagfile that gave it, if any, and before that those that include it.
    """

    name: str
    value: str | None
    origin: str = ""
    files: tuple[Path, ...] = ()

    @property
    def file(self) -> Path | None:
        return self.files[-1] if self.files else None

    @contextlib.contextmanager
    def named_in_errors(self) -> Iterator[None]:
        """Begins any refusal with the flag's file and line."""
        try:
            yield
        except KgjaxError as error:
            raise KgjaxError(f"{self.origin}{error}") from None


def shipped() -> dict[str, Path]:
    """The flagfiles that come with kgjax, by names such as `world/gcn_gmvae_iaf`."""
    paths = sorted(SHIPPED.rglob("*.flags"))
    return {path.relative_to(SHIPPED).with_suffix("").as_posix(): path for path in paths}


def read(flagfile: Argument, including: tuple[Path, ...] = ()) -> Iterator[Argument]:
    """The flags in the file that a --flagfile names, with those of nested files in their place."""
    path = _find(flagfile, including[-1].parent if including else Path())
    if any(path.samefile(outer) for outer in including):
        raise KgjaxError(f"{flagfile.origin}{path} includes itself: remove this line.")
    try:
        lines = path.read_text(encoding="utf-8-sig").split("\n")
    except UnicodeDecodeError:
        raise KgjaxError(f"{flagfile.origin}{path} is not UTF-8 text: save it as UTF-8.") from None
    for number, line in enumerate(map(str.strip, lines), 1):
        if line and not line.startswith(("#", "//")):
            argument = _parse(line, f"{path}, line {number}: ")
            if argument.name == "flagfile":
                yield from read(argument, (*including, path))
            else:
                yield argument._replace(files=(*including, path))


def _find(flagfile: Argument, folder: Path) -> Path:
    if not flagfile.value:
        raise KgjaxError(f"{flagfile.origin}--flagfile needs a value: write --flagfile=FILE.")
    path = folder / local_path(flagfile.value)
    if path.exists() and not path.is_dir():
        return path
    name, known = flagfile.value.removesuffix(".flags"), shipped()
    if name in known:
        return known[name]
    close = difflib.get_close_matches("/".join(Path(name).parts[-2:]), known, n=1)
    guess = f" Did you mean --flagfile={close[0]}?" if close else ""
    raise KgjaxError(
        f"{flagfile.origin}There is no flagfile {path}.{guess} "
        "--list_flagfiles names those that come with kgjax."
    )


def _parse(line: str, origin: str) -> Argument:
    flag = _FLAG.fullmatch(line)
    if not flag:
        raise KgjaxError(
            f"{origin}{line[:80]!r} is not a flag: write --name=value, or # before a comment."
        )
    name, rest = flag["name"], flag["rest"]
    if quoted := _QUOTED.fullmatch(rest):
        try:
            value = json.loads(quoted["json"]) if quoted["json"] else quoted["raw"]
        except ValueError:
            raise KgjaxError(f"{origin}put a value with backslashes in single quotes.") from None
        return Argument(name, value, origin)
    rest = _COMMENT.sub("", rest).rstrip()
    value = rest.lstrip().removeprefix("=").lstrip()
    if _UNCLEAR.search(rest) or _UNCLEAR.search(value):
        raise KgjaxError(
            f"{origin}it is unclear where the value of --{name} ends: write one flag a line and "
            '" # " before a comment, or put the whole value in quotes.'
        )
    return Argument(name, value if rest else None, origin)
