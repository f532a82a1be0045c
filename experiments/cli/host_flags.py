"""The flags that make several processes one program."""

from absl import flags

from experiments.cli import output
from kgjax.errors import KgjaxError


def define(options: flags.FlagValues) -> None:
    """Adds the flags. Without them, no socket is opened and no cluster is looked for."""
    flags.DEFINE_string("coordinator", None, "On several hosts: process 0's HOST:PORT.", options)
    flags.DEFINE_integer("process_count", None, "How many processes.", 1, flag_values=options)
    flags.DEFINE_integer("process_index", None, "This one's number.", 0, flag_values=options)
    flags.DEFINE_string(
        "cluster", None, "Take those three from the job instead: slurm, tpu or tpu_gke.", options
    )


def join(options: flags.FlagValues) -> bool:
    """Joins the other processes, if asked. Returns whether this is the one that reports."""
    from kgjax import hosts

    given = [options[x].value for x in ("coordinator", "process_count", "process_index")]
    if options.cluster or None not in given:
        output.reserve_stdout()  # JAX's collectives print a line for each connection.
    if options.cluster:
        if given[1:] != [None, None]:
            raise KgjaxError("--cluster finds --process_count and --process_index: drop them.")
        hosts.join_cluster(options.cluster, options.coordinator)
    elif None not in given:
        hosts.join(options.coordinator, options.process_count, options.process_index)
    elif given != [None] * 3:
        raise KgjaxError("Give all of --coordinator, --process_count and --process_index.")
    return hosts.is_first()
