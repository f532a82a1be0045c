"""What `train` and `ablate` share: their flags, and what they say of the data."""

import itertools
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from absl import flags

from experiments.cli import data_flags, host_flags, output, setting_flags
from kgjax import events
from kgjax.core.locations import local_path
from kgjax.data.names import dataset_name
from kgjax.errors import KgjaxError

if TYPE_CHECKING:
    from kgjax.config import Config
    from kgjax.data.dataset import Dataset


def define(options: flags.FlagValues, default_workdir: str) -> None:
    """Adds the flags for the data, the workdir, the output, the settings and the hosts."""
    data_flags.define(options)
    flags.DEFINE_string(
        "workdir", None, f"The folder for the results. Default: {default_workdir}.", options
    )
    flags.DEFINE_bool(
        "overwrite", False, "Replace the work in the workdir, once this has finished.", options
    )
    output.define_format(options)
    host_flags.define(options)
    setting_flags.define(options, itertools.chain(*setting_flags.by_part().values()))


def workdir(options: flags.FlagValues, suffix: str) -> Path:
    """--workdir, or else runs/<dataset>-<suffix>."""
    if options.workdir is None:
        return Path("runs", f"{dataset_name(options.dataset)}-{suffix}")
    if not options.workdir.strip():
        raise KgjaxError("--workdir is empty: name a folder, or leave the flag out.")
    return local_path(options.workdir)


def introduce(data: Dataset, configs: Iterable[Config], resumed: Path | None = None) -> None:
    """Says what was read and, if an encoder reads neighbours, how many entities have them.

    `resumed` is the record of any work that may go on, and so keep its own split.
    """
    from kgjax.display import description
    from kgjax.encoders import ENCODERS, Encoder
    from kgjax.graph import neighbours
    from kgjax.runs.job import data_to_resume

    if resumed is not None:
        data = data_to_resume(resumed, data, events.ignore)
    for line in description.summary(data):
        output.note(line)
    matchings: set[Any] = {
        config.matching for config in configs if ENCODERS.get(config.encoder, Encoder).uses_memory
    }
    for matching in sorted(matchings):
        output.note(str(neighbours.coverage(data.graph, matching=matching)))
