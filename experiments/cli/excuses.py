"""Which settings from flagfiles are not refused when no part of the run reads them."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

from absl import flags

from experiments.cli import arguments, setting_flags
from experiments.cli.command import Command
from experiments.cli.flagfiles import Argument
from kgjax.config import Config, refuse_unread
from kgjax.core.ownership import FLAGFILE_USAGE
from kgjax.errors import KgjaxError
from kgjax.runs.grid import make_arms

# Each flagfile that release 0.1.0 wrote lists all of these, and later ones list more.
_FIRST_SETTINGS = """
    model dim init_scale init_from unit_norm dropout encoder encoder_dropout hide_targets
    rgcn_layers rgcn_weights rgcn_blocks rgcn_bases normalisation residual subgraph subgraph_edges
    subgraph_entities edge_dropout memory memory_size tie_memory matching hops attention fusion gate
    latent mixture_components flow_layers flow_hidden latent_relations kl_weight kl_warmup decoder
    norm distance_scale filters feature_dropout hidden_dropout passthrough objective negatives
    shared_negatives negative_group negative_power source_negative neighbour_negative bernoulli
    margin softmax_margin temperature label_smoothing n3 dura penalty_cap l2 relation_weight
    optimizer learning_rate network_optimizer network_learning_rate schedule warmup clip_norm
    batch_size epochs steps validate_every patience valid_triples seeds rerank rerank_if_better
    rerank_with rerank_without rerank_folds rerank_width rerank_epochs shortlist path_length
    path_rules parallel_seeds shard_table precision
"""


def excused(command: Command, options: flags.FlagValues) -> set[str]:
    """The settings that come from a flagfile which kgjax wrote, or whose own run reads them."""
    given = arguments.given(options)
    in_files = [x for x in given if x.file]
    # Of a flag that is repeated, the last gives the value.
    origins = {options[x.name].name if x.name in options else x.name[2:]: x for x in given}
    names = set()
    for file in dict.fromkeys(file for x in in_files for file in x.files):
        own = [x for x in in_files if file in x.files]
        if _is_written_by_kgjax(file, own):
            names |= {name for name, x in origins.items() if x.file == file}
        else:
            names |= _read_by(command, own) & {name for name, x in origins.items() if x in own}
    # Several flagfiles may make one run between them.
    if len({x.files[0] for x in in_files}) > 1:
        names |= _read_by(command, in_files) & {name for name, x in origins.items() if x.file}
    return names


def _is_written_by_kgjax(file: Path, own: Sequence[Argument]) -> bool:
    names = {x.name for x in own if x.file == file}
    is_marked = file.is_file() and FLAGFILE_USAGE.encode() in file.read_bytes()
    return is_marked or names >= set(_FIRST_SETTINGS.split())


def _read_by(command: Command, own: Sequence[Argument]) -> set[str]:
    """The settings that the run or the ablation of these flags would not refuse."""
    options = command.options()
    arguments.parse(options, own, [])
    settings, accepted = setting_flags.given(options), set()
    try:
        vary = setting_flags.varied(options.vary or []) if "vary" in options else {}
        runs = [arm.config for arm in make_arms(settings, vary)] if vary else [Config(**settings)]
    except KgjaxError:
        return set()
    for name in settings:
        with contextlib.suppress(KgjaxError):
            refuse_unread([run.excusing(run.given.keys() - {name}) for run in runs])
            accepted.add(name)
    return accepted
