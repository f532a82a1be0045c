"""Running a command: its help, its flags, and a short message for whatever a user can mend.

A command is a module with a docstring, which is its help, and these lines:

    def define(options: flags.FlagValues) -> None: ...  # flags.DEFINE_*(..., flag_values=options)
    def run(options: flags.FlagValues) -> None: ...     # imports whatever needs JAX
    main = Command(__doc__, define, run, required=("workdir",))
    if __name__ == "__main__":
        sys.exit(main())
"""

import contextlib
import dataclasses
import inspect
import io
import os
import signal
import sys
import textwrap
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from absl import flags

from experiments.cli import arguments, flagfiles, output
from kgjax.errors import KgjaxError
from kgjax.runs.flagfile import spelled

HELP_FOLDER = Path(__file__).with_name("help")

_HELP = {"--help", "-help", "-h", "-?", "--helpshort", "--helpfull"}
_OF_EVERY_COMMAND = {
    "flagfile": (
        "Read flags from a file, one a line, or from a shipped one such as world/gcn_gmvae_iaf. "
        "The command line wins over it. --list_flagfiles names the shipped ones."
    ),
    "import": "Run a Python file that registers parts of your own. Repeat it for several.",
}


@dataclasses.dataclass(frozen=True)
class Command:
    """Called with the words of a command line, returns the exit status.

    Each call has flags of its own, so commands can share a process.
    """

    doc: str | None
    define: Callable[[flags.FlagValues], None]
    run: Callable[[flags.FlagValues], None]
    required: tuple[str, ...] = ()
    # A file in HELP_FOLDER, which `make docs` writes, for a command whose flags need JAX.
    saved_help: str = ""

    def __call__(self, words: Sequence[str] | None = None) -> int:
        return exit_status(lambda: self._main(sys.argv[1:] if words is None else words))

    def _main(self, words: Sequence[str]) -> None:
        if _HELP.intersection(words):
            arguments.read_files(words)
            # Until JAX is imported there can be no part of the user's, and importing it is slow.
            if self.saved_help and "jax" not in sys.modules:
                print((HELP_FOLDER / self.saved_help).read_text(encoding="utf-8"), end="")
            else:
                print(self.help())
        elif "--list_flagfiles" in words:
            sys.stdout.writelines(name + "\n" for name in flagfiles.shipped())
        else:
            self.run(self.parse(words))

    def options(self) -> flags.FlagValues:
        """The command's flags, at their defaults."""
        options = flags.FlagValues()
        self.define(options)
        return options

    def parse(self, words: Sequence[str]) -> flags.FlagValues:
        """The command's flags, as `words` set them."""
        in_files, others = arguments.read_files(words)
        options = self.options()
        arguments.parse(options, in_files, others)
        for name in self.required:
            if not options[name].value:
                raise KgjaxError(f"--{name} is required. {options[name].help}")
        return options

    def explain(self, flag: flags.Flag) -> str:
        """A flag's help text, with its choices and its default."""
        text = flag.help or ""
        if isinstance(flag.parser, flags.EnumParser):
            text = f"{text.partition('>: ')[2]} One of: {', '.join(flag.parser.enum_values)}."
        text = text.partition(";\n")[0]  # absl appends a sentence to a repeatable flag's help.
        if flag.name in self.required:
            return f"{text} Required."
        has_default = flag.default not in (None, "", []) and flag.default is not False
        return f"{text} Default: {spelled(flag.default)}." if has_default else text

    def help(self) -> str:
        """What --help prints."""
        options = self.options()
        entries = {name: self.explain(options[name]) for name in options}
        lines = [inspect.cleandoc(self.doc or ""), "", "Flags:"]
        for name, text in (_OF_EVERY_COMMAND | entries).items():
            first = f"  --{name} ".ljust(26)
            lines.append(
                textwrap.fill(
                    text,
                    100,
                    initial_indent=first,
                    subsequent_indent=" " * 26,
                    break_on_hyphens=False,
                )
            )
        return "\n".join(lines)


class _Terminated(KeyboardInterrupt):
    signal_number = signal.SIGTERM


def exit_status(action: Callable[[], None]) -> int:
    """Runs `action`: 0 if it succeeds, 1 after a user's mistake, 128 + the signal if stopped."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with _sigterm_unwinds():
            action()
            sys.stdout.flush()
    except BrokenPipeError:
        return 128 + signal.SIGPIPE
    except (KgjaxError, flags.Error) as error:
        output.note(f"Error: {error}")
    except OSError as error:
        path = f"{error.filename}: " if error.filename else ""
        output.note(f"Error: {path}{error.strerror or error}.")
    except MemoryError:
        output.note("Error: out of memory. Use a smaller graph or model, or a larger machine.")
    except KeyboardInterrupt as stop:
        output.note(str(stop) or "Stopped.")
        return 128 + getattr(stop, "signal_number", signal.SIGINT)
    else:
        return 0
    finally:
        _drop_unwritable_output()
    return 1


@contextlib.contextmanager
def _sigterm_unwinds() -> Iterator[None]:
    def stop(number: int, frame: object) -> None:
        raise _Terminated

    previous = signal.signal(signal.SIGTERM, stop)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)


def _drop_unwritable_output() -> None:
    """Python would otherwise complain of it on exit, and change the status."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
