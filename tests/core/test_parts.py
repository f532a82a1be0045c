"""A user's own parts, through the public names alone."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import kgjax
from kgjax import KgjaxError
from kgjax.config import refuse_unread
from kgjax.core import devices
from kgjax.step_context import log
from kgjax.training.loop import Trainer, best_of
from kgjax.training.program import Program
from tests.support import assert_close, graph, model_scores, set_up, settings

FEATURES = jnp.asarray(np.random.RandomState(0).standard_normal((201, 8)), jnp.float32)


class Featured(kgjax.Encoder):
    feature_gain: float = kgjax.setting(0.5, "Weight of the features.", traced=True)

    def encode(self, entities, relations, ids, edges, context):
        log(context, "is_real", jnp.ones(len(ids)))
        return entities + self.feature_gain * FEATURES[ids], 2 * relations


class Squared(kgjax.Objective):
    wanted_score: float = kgjax.setting(1.0, "The answer's score.", traced=True)

    def loss(self, scores, context):
        log(context, "target", self.wanted_score)
        return (scores.positive - self.wanted_score) ** 2 + (
            scores.negative**2 * scores.allowed
        ).mean(1)


class FromTheFirst(kgjax.Sampler):
    first_few: int = kgjax.setting(50, "Negatives come from this many entities.")

    def sample(self, index, examples, context):
        shape = len(examples.sources), self.negatives
        ids = jax.random.randint(context.random_key("ids"), shape, -1, self.first_few)
        log(context, "pool", self.first_few)
        return kgjax.Negatives(ids)


class Lion(kgjax.Optimizer):
    lion_b1: float = kgjax.setting(0.9, "Lion's first decay.", traced=True)

    def transformation(self, learning_rate):
        return optax.lion(learning_rate, self.lion_b1)


OWN = {"encoder": "featured", "objective": "squared", "sampler": "first", "optimizer": "lion"}


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setitem(kgjax.ENCODERS, "featured", Featured)
    monkeypatch.setitem(kgjax.OBJECTIVES, "squared", Squared)
    monkeypatch.setitem(kgjax.SAMPLERS, "first", FromTheFirst)
    monkeypatch.setitem(kgjax.OPTIMIZERS, "lion", Lion)


def test_each_vmapped_run_trains_logs_and_scores_with_its_own_values():
    data, base = graph(201), settings(**OWN, learning_rate=0.01, batch_size=8, epochs=2)
    runs = [base.replace(feature_gain=0.0), base.replace(wanted_score=3.0, lion_b1=0.5)]
    for run, outcome in zip(runs, Trainer(data, runs).fit(), strict=True):
        first, last = outcome.history
        assert last["loss"] < first["loss"]
        assert_close([last[x] for x in ("target", "pool", "is_real")], [run.wanted_score, 50, 1])
        _, weights, vectors = best_of(run, data, [outcome]).members[0]
        assert_close(vectors.entity.vector, weights.entity.vector + run.feature_gain * FEATURES)
        assert_close(vectors.relation.vector, 2 * weights.relation.vector)


def test_a_step_on_a_few_rows_gives_an_encoder_their_ids_and_skips_ids_that_are_none():
    setup = set_up(graph(201), settings(**OWN, batch_size=8))
    state = setup.init()
    batch, (_, metrics) = jax.device_get(jax.jit(lambda x: (setup.batch(x), setup.step(x)))(state))
    ids, x, (drawn,) = batch.view.ids, batch.examples, batch.negatives
    assert len(ids) < 201 and not drawn.allowed.all()
    scores = setup.scorer(jax.device_get(state.weights)).scores(
        kgjax.Queries(ids[x.sources], x.relations)
    )
    counted = drawn.allowed & (drawn.entities != x.answers[:, None])
    negative = np.take_along_axis(scores, ids[drawn.entities], 1) * counted
    positive = scores[np.arange(16), ids[x.answers]]
    assert_close(metrics["loss"], ((positive - 1) ** 2 + (negative**2).mean(1)).mean())


def test_a_parts_settings_are_stored_and_read_only_with_that_part():
    assert kgjax.Config(encoder="featured").to_dict()["feature_gain"] == 0.5
    assert "feature_gain" not in kgjax.Config().to_dict()
    with pytest.raises(KgjaxError, match=r"feature_gain=2\.0 would .* only with encoder=featured"):
        refuse_unread([kgjax.Config(feature_gain=2)])


def test_a_setting_of_another_part_is_stored_if_a_stage_reads_it_from_the_config(monkeypatch):
    class Borrower(kgjax.Decoder):
        def query(self, entities, relations, context):
            return entities + self.config.first_few * relations

    monkeypatch.setitem(kgjax.DECODERS, "borrower", Borrower)
    config = kgjax.Config(decoder="borrower", first_few=3)
    assert kgjax.Config.from_stored(config.to_dict()).first_few == 3
    assert config != config.replace(first_few=4)


def test_a_stored_config_opens_after_a_users_part_has_lost_a_setting():
    stored = kgjax.Config(encoder="featured").to_dict() | {"since_renamed": 2}
    assert kgjax.Config.from_stored(stored).to_dict() == stored


def test_a_model_needs_the_code_of_its_network_as_it_was_and_no_other(monkeypatch, tmp_path):
    setup = set_up(graph(), config := settings(**OWN, first_few=9))
    model = kgjax.Model(config, graph(), setup.scorer(jax.device_get(setup.init().weights)))
    model.save(tmp_path)
    for registry, name in ((kgjax.SAMPLERS, "first"), (kgjax.OPTIMIZERS, "lion")):
        monkeypatch.delitem(registry, name)
    assert_close(model_scores(kgjax.load_model(tmp_path)), model_scores(model), 0)

    class Edited(Featured):
        def encode(self, entities, relations, ids, edges, context):
            return entities, relations

    monkeypatch.setitem(kgjax.ENCODERS, "featured", Edited)
    model.save(tmp_path, overwrite=True)
    with pytest.raises(KgjaxError, match="encoder=featured has changed"):
        kgjax.load_model(tmp_path)
    monkeypatch.delitem(kgjax.ENCODERS, "featured")
    with pytest.raises(KgjaxError, match=r"Unknown encoder 'featured'.*--import=FILE"):
        kgjax.load_model(tmp_path)


def test_a_second_run_sees_a_change_to_what_its_part_refers_to(monkeypatch):
    config = settings(encoder="featured", epochs=1)
    for gain in (1, 3):
        monkeypatch.setitem(globals(), "FEATURES", gain * FEATURES)
        _, weights, vectors = kgjax.train(graph(), config).embedding.members[0]
        assert_close(vectors.entity.vector, weights.entity.vector + 0.5 * FEATURES[:23])


def test_a_parameter_for_each_relation_without_its_inverse_moves_to_another_graph(monkeypatch):
    class Trusting(kgjax.Encoder):
        @nn.compact
        def encode(self, entities, relations, ids, edges, context):
            trust = self.param("trust", nn.initializers.normal(), (self.num_relations // 2, 1))
            return entities, relations * jnp.tile(trust, (2, 1))

    monkeypatch.setitem(kgjax.ENCODERS, "trusting", Trusting)
    setup = set_up(graph(), settings(encoder="trusting"))
    scorer = setup.scorer(jax.device_get(setup.init().weights))
    moved = scorer.on(scorer.graph.extend(entities=["new"]))
    assert_close(moved.members[0].weights.network, scorer.members[0].weights.network, 0)
    moved = scorer.on(scorer.graph.extend([("e000", "new", "e001")]))
    *old, new = moved.members[0].weights.network["encoder"]["trust"].ravel()
    assert min(old) < new < max(old) and len(old) == 3


class ByRow(kgjax.Encoder):
    @nn.compact
    def __call__(self, embeddings, edges, context):
        table = self.param("table", nn.initializers.zeros, (self.num_entities, self.dim))
        return embeddings + table[: len(embeddings)]


class Wider(kgjax.Encoder):
    def __call__(self, embeddings, edges, context):
        return jnp.tile(embeddings, (1, 2))


class Averaged(kgjax.Objective):
    def loss(self, scores, context):
        return -scores.positive.mean()


class Bare(kgjax.Sampler):
    def sample(self, index, examples, context):
        return examples.sources


class Masked(kgjax.Sampler):
    def sample(self, index, examples, context):
        return kgjax.Negatives(None, jnp.zeros((len(examples.sources), self.num_entities), bool))


class Unset(kgjax.Objective):
    unheard_of: float

    def loss(self, scores, context):
        return scores.positive


@pytest.mark.parametrize(
    "kind, part, message",
    [
        ("encoder", ByRow, "takes row i to be entity i"),
        ("encoder", Wider, "of the shapes that it got"),
        ("objective", Averaged, "a loss for each query"),
        ("objective", Unset, "unheard_of has no value"),
        ("sampler", Bare, "must give kgjax.Negatives"),
        ("sampler", Masked, "cannot give allowed"),
    ],
)
def test_a_part_that_breaks_its_contract_is_refused(kind, part, message, monkeypatch):
    monkeypatch.setitem(getattr(kgjax, f"{kind.upper()}S"), "wrong", part)
    with pytest.raises(KgjaxError, match=message):
        kgjax.train(graph(), settings(**{kind: "wrong"}))


def test_a_samplers_log_probabilities_broadcast(monkeypatch):
    class Uniform(kgjax.Sampler):
        def sample(self, index, examples, context):
            return kgjax.Negatives(jnp.arange(3)[None], log_q=jnp.zeros(3), answer_log_q=-1.0)

    monkeypatch.setitem(kgjax.SAMPLERS, "uniform", Uniform)
    setup = set_up(graph(), settings(sampler="uniform"))
    (drawn,) = jax.eval_shape(lambda: setup.batch(setup.init())).negatives
    assert (drawn.log_q.shape, drawn.answer_log_q.shape) == ((1, 3), (64,))


def test_vmapped_runs_cannot_differ_in_a_samplers_index(monkeypatch):
    class Heated(FromTheFirst):
        index_heat: float = kgjax.setting(1.0, "Power of the degrees.", traced=True)
        sample_heat: float = kgjax.setting(1.0, "Not in the index.", traced=True)

        def index(self, graph):
            return graph.roles.degrees**self.index_heat

    monkeypatch.setitem(kgjax.SAMPLERS, "heated", Heated)
    base = settings(sampler="heated")
    assert Trainer(graph(), [base, base.replace(sample_heat=2)]).plan.varied == ("sample_heat",)
    with pytest.raises(KgjaxError, match="index reads index_heat"):
        Trainer(graph(), [base, base.replace(index_heat=2)])


def test_a_setting_cannot_take_the_name_of_one_of_configs_own_members():
    for name in {*vars(kgjax.Config), *vars(kgjax.Config())}:
        if not name.startswith("_"):
            members = {"__annotations__": {name: bool}, name: kgjax.setting(False, "Mine.")}
            with pytest.raises(KgjaxError, match=f"Config.{name} is taken"):
                type("Shadowed", (kgjax.Sampler,), members)


def test_a_setting_cannot_take_anothers_name_and_a_part_must_be_of_its_kind():
    with pytest.raises(KgjaxError, match="write only `margin: float`"):

        class Clash(kgjax.Objective):
            margin: float = kgjax.setting(1.0, "Mine.")

    with pytest.raises(KgjaxError, match="subclass of Optimizer"):
        kgjax.OPTIMIZERS["adamw"] = optax.adamw


@pytest.mark.parametrize(
    "make",
    [
        lambda rate: optax.adafactor(rate, min_dim_size_to_factor=2),
        lambda rate: optax.noisy_sgd(rate, key=0),
        lambda rate: optax.polyak_sgd(rate),
        optax.adamw,
    ],
    ids=["factored", "random", "of the loss", "decaying"],
)
def test_any_optax_transformation_updates_whole_tables_and_can_be_stored(make, monkeypatch):
    members = {"transformation": lambda self, rate: make(rate)}
    monkeypatch.setitem(kgjax.OPTIMIZERS, "own", type("Own", (kgjax.Optimizer,), members))
    setup = set_up(graph(201), run := settings(optimizer="own", batch_size=8))
    program = Program(setup.plan, setup.index, 1, devices.make_mesh(1, jax.devices()[:1]))
    before = program.to_host(program.init([run]))
    after = program.to_host(program.advance(program.from_host(before), 2)[0])
    assert all(np.isfinite(x).all() for x in jax.tree.leaves(after))
    assert (after.weights.entity.vector != before.weights.entity.vector).any()
