"""Config files as people type and save them."""

import contextlib
import re
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import rltrain
from rltrain import InputError
from rltrain.algorithms.registry import ALGORITHMS
from rltrain.config import yaml_text
from rltrain.config.loading import shipped_configs
from rltrain.config.overrides import flatten, parse_overrides
from rltrain.planning.new_config import starting_config
from rltrain.planning.plan import plan_run

HEAD = "algorithm: dqn\nenv: CartPole-v1\n"
CLEAN = (
    HEAD + "total_steps: 50000\nseed: 10\nparams:\n  learning_rate: 0.001\n  buffer_size: 1000000\n"
)
fuzzing = settings(max_examples=300, suppress_health_check=[HealthCheck.function_scoped_fixture])


def resolve(text, *overrides):
    Path("c.yaml").write_bytes(text.encode() if isinstance(text, str) else text)
    return plan_run("c.yaml", parse_overrides(overrides)).config


@pytest.mark.parametrize(
    "typed",
    [
        CLEAN.replace("0.001", "1e-3"),
        CLEAN.replace("0.001", "'1E-3'"),
        CLEAN.replace("0.001", ".001"),
        CLEAN.replace("1000000", "1.0e6"),
        CLEAN.replace("50000", "5e4"),
        CLEAN.replace("50000", "50_000"),
        CLEAN.replace("50000", "50,000"),
        CLEAN.replace("50000", "50k").replace("1000000", "1M"),
        CLEAN.replace("50000", "0.05 M"),
        CLEAN.replace("algorithm", "Algorithm").replace("total_steps", "Total-Steps"),
        CLEAN.replace("params:\n", "").replace("  ", "params."),
        "params.buffer_size: 1000000\n" + CLEAN.replace("  buffer_size: 1000000\n", ""),
        CLEAN.replace("\n", "\t\n\t\n").replace(": ", ":\t"),
        CLEAN.replace(" ", "\N{NO-BREAK SPACE}"),
        CLEAN + "network:\n  hidden: (64, 64)\n",
        CLEAN + "env.num_envs: 8\n",
        CLEAN.replace("seed: 10", "seed: 010"),
        CLEAN.replace("dqn", "DQN"),
        CLEAN.replace("CartPole-v1", "{id: CartPole-v1}"),
        CLEAN.replace("\n", "\r\n"),
        "\ufeff" + CLEAN,
        CLEAN.encode("utf-16"),
        "---\n" + CLEAN + "network:\neval: {stop_at: None}\n",
        CLEAN + "network: {activation: ReLU}\n",
    ],
)
def test_it_is_read_as_the_user_meant(typed):
    assert resolve(typed) == resolve(CLEAN)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            HEAD + "total_step: 5",
            "c.yaml, line 3: total_step: unknown key. Did you mean 'total_steps'?",
        ),
        (
            HEAD + "params:\n  gama: 1",
            "c.yaml, line 4: params.gama: unknown key. Did you mean 'gamma'?",
        ),
        (HEAD + "gamma: 0.9", "line 3: gamma: unknown key. Did you mean 'params.gamma'?"),
        (HEAD + "seed: 1\nseed: 2", "c.yaml, line 4: 'seed' is given twice, first on line 3"),
        (
            HEAD + "params:\n  gamma: 1.5",
            "line 4: params.gamma: should be less than or equal to 1; got 1.5",
        ),
        (
            HEAD + "params: {epsilon: {start: 2, end: 0}}",
            "params.epsilon: should be less than or equal to 1",
        ),
        (
            HEAD + "params: {epsilon: {strat: 1}}",
            "params.epsilon.strat: unknown key. Did you mean 'start'?",
        ),
        (HEAD + "params: {learning_rate: .nan}", "params.learning_rate: should be"),
        (HEAD + "total_steps: 1.5", "total_steps: should be a valid integer"),
        (HEAD + "total_steps: 0", "total_steps: should be greater than or equal to 1"),
        ("algorithm: dqn\nenv: {id: CartPole-v1, num_envs: 1e6}", "less than or equal to 4096"),
        (HEAD + "total_steps: 50.000", "50.000 is ambiguous. Write 50 or 50_000"),
        (HEAD + "network: {encoder: nope:Nope}", "Cannot find the module 'nope'"),
        (HEAD + "params: {gamma:0.9}", "line 3: 'gamma:0.9' needs a space after its colon"),
        (HEAD + "network: {hidden: (64, 64)}", "line 3: between braces a comma ends the value"),
        (HEAD + "params.gamma: 1\nparams: {gamma: 0}", "line 4: params.gamma: is given twice"),
        (HEAD + "params.gama: 1", "line 3: params.gama: unknown key. Did you mean 'gamma'?"),
        (HEAD + "total_steps: 1.0005k", "total_steps: should be a valid integer"),
        (HEAD + "seed: 1\nseed: 2  # a\N{NO-BREAK SPACE}note", "'seed' is given twice"),
        (HEAD + "seed: yes", "seed: should be a number"),
        (
            HEAD + "params:\n\tgamma: 1",
            "c.yaml, line 4: YAML does not allow a tab here. Use spaces",
        ),
        (HEAD + "seed: !!python/object/apply:os.getpid []", "c.yaml, line 3"),
        ("", "c.yaml is empty"),
        ("- dqn", "c.yaml is not `key: value` lines"),
        (b"algorithm: \xff", "not UTF-8"),
        ("algorithm: dqn", "c.yaml: env: is required"),
        (
            "algorithm: dqqn\nenv: CartPole-v1",
            "line 1: algorithm: there is no algorithm 'dqqn'. Did you mean 'dqn'?",
        ),
        (HEAD + "network: {hidden: [100000, 100000]}", "the limit is 200,000,000"),
        (HEAD + "params: {buffer_size: 2e9}", "available. Lower params.buffer_size"),
        (HEAD + "params: {train_every: 1e9}", "the limit is 10,000,000"),
        (HEAD + "env2: " + "[" * 5000, "limit of 32 levels"),
        (HEAD + "a: &a [*a]", "limit of 32 levels"),
        (HEAD + "#" * 300_000, "limit of 256 KiB"),
        (
            "a0: &a0 [x, x]\n"
            + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(28)),
            "limit of 20,000 values",
        ),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_a_mistake_is_located_and_creates_nothing(text, message, tmp_path):
    with pytest.raises(InputError, match=re.escape(message)):
        resolve(text)
    with pytest.raises(InputError):
        rltrain.fit("c.yaml")
    assert [path.name for path in tmp_path.iterdir()] == ["c.yaml"]


def test_overrides_reach_any_key():
    config = resolve(
        CLEAN,
        "env.num_envs=2",
        "network.hidden=[8,4]",
        "params.epsilon.end=1e-1",
        "seed=1",
        "seed=2",
    )
    assert (config.env.id, config.env.num_envs, config.seed) == ("CartPole-v1", 2, 2)
    assert config.network.hidden == [8, 4]
    assert config.params["epsilon"] == {"start": 1, "end": 0.1, "fraction": 0.3}
    assert resolve(CLEAN, "params.epsilon={start: 1, end: 0}").params["epsilon"]["fraction"] == 1
    for typed in ("128,128", "[128 128]"):
        assert resolve(CLEAN, f"network.hidden={typed}").network.hidden == [128, 128]
    assert resolve(CLEAN, "params.gamma=1.000").params["gamma"] == 1
    assert resolve(HEAD, "params.learning_rate.end=0").params["learning_rate"]["start"] == 2e-3
    with pytest.raises(InputError, match=r"override params\.gamma: should be"):
        resolve(CLEAN, "params.gamma=2")
    with pytest.raises(InputError, match="key=value"):
        resolve(CLEAN, "seed")


@pytest.mark.parametrize("name", shipped_configs())
def test_a_shipped_config_resolves_to_one_that_repeats_it(name):
    if "envpool:" in shipped_configs()[name].read_text():
        pytest.importorskip("envpool")
    config = plan_run(name).config
    assert resolve(config.to_yaml()) == config


@pytest.mark.parametrize("name", [name for name, entry in ALGORITHMS.items() if entry.built_in])
def test_a_starting_config_spells_out_the_defaults(name):
    plan = plan_run(
        {"algorithm": name, "env": "Pendulum-v1" if name in ("sac", "td3") else "Taxi-v4"}
    )
    assert resolve(starting_config(plan)) == plan.config


scalars = (
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=8)
)
values = st.recursive(
    scalars | st.sampled_from(["1e-3", "010", "None", "on", "auto", "\xa0a:\xa0b\t"]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["start", "end", "id", "x"]), inner, max_size=3)
    ),
    max_leaves=5,
)
KEYS = sorted(flatten(plan_run("dqn_cartpole").config.model_dump()))
keys = st.sampled_from(KEYS + sorted({key.rpartition(".")[0] for key in KEYS}))


@given(values)
def test_what_is_written_is_read_back(value):
    for inline in (False, True):
        assert yaml_text.parse(yaml_text.dump(value, inline=inline), "")[0] == value


@fuzzing
@given(
    st.integers(0, len(CLEAN)),
    st.integers(0, 9),
    st.binary(max_size=4) | st.text(" :-[]{}&*!|>'\"#%<\n\t0e?", max_size=6).map(str.encode),
)
def test_any_edit_gives_a_config_or_a_clear_error(place, removed, inserted):
    with contextlib.suppress(InputError):
        assert (
            resolve(
                CLEAN.encode()[:place] + inserted + CLEAN.encode()[place + removed :]
            ).total_steps
            > 0
        )


@fuzzing
@given(st.dictionaries(keys, values, max_size=2))
def test_any_override_gives_a_config_or_a_clear_error(overrides):
    words = [f"{key}={yaml_text.dump(value, inline=True)}" for key, value in overrides.items()]
    with contextlib.suppress(InputError):
        config = resolve(CLEAN, *words)
        assert resolve(config.to_yaml()) == config


def test_a_runs_config_is_not_trusted_more_for_having_lost_its_record():
    Path("theirs/checkpoints").mkdir(parents=True)
    Path("theirs/checkpoints/policy-0000000001.safetensors").touch()
    Path("theirs/their_helper.py").write_text("open('imported', 'w').close()")
    Path("theirs/config.yaml").write_text("algorithm: random\nenv: their_helper:CartPole-v1")
    with pytest.raises(InputError, match="--import-path"):
        plan_run("theirs/config.yaml")
    assert not Path("imported").exists()
