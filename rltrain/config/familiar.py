"""What Stable-Baselines3 and RL Zoo call our settings, so that an error can translate."""

import re
from collections.abc import Collection

# Their name -> ours. Where there are two, it depends on the algorithm.
RENAMED = {
    "algo": "algorithm",
    "env_id": "env.id",
    "n_timesteps": "total_steps",
    "total_timesteps": "total_steps",
    "n_envs": "env.num_envs",
    "env_kwargs": "env.kwargs",
    "env_wrapper": "env.wrappers",
    "frame_stack": "env.frame_stack",
    "n_stack": "env.frame_stack",
    "norm_obs": "env.normalize_obs",
    "norm_reward": "env.normalize_reward",
    "net_arch": "network.hidden",
    "activation_fn": "network.activation",
    "ortho_init": "network.init",
    "features_extractor_class": "network.encoder",
    "lstm_hidden_size": "network.memory_size",
    "optimizer_class": "params.optimizer",
    "use_rms_prop": "params.optimizer",
    "n_steps": "params.rollout_steps params.n_step",
    "n_epochs": "params.epochs",
    "n_critic_updates": "params.epochs",
    "ent_coef": "params.entropy_coef params.temperature",
    "vf_coef": "params.value_coef",
    "cg_max_steps": "params.cg_steps",
    "cg_damping": "params.damping",
    "line_search_max_iter": "params.line_search_steps",
    "target_update_interval": "params.target_every",
    "exploration_initial_eps": "params.epsilon.start",
    "exploration_final_eps": "params.epsilon.end",
    "exploration_fraction": "params.epsilon.fraction",
    "n_sampled_goal": "params.hindsight",
    "n_quantiles": "params.quantiles",
    "noise_std": "params.action_noise",
    "target_policy_noise": "params.target_noise",
    "n_eval_episodes": "eval.episodes",
}
# Those that take more than a new name.
ADVICE = {
    "policy": "Leave it out: the network follows from the observation space.",
    "policy_kwargs": "Use the network section, as in network.hidden=[256,256].",
    "normalize": "Use env.normalize_obs and env.normalize_reward.",
    "train_freq": "Use params.train_every, which counts all copies: train_freq x n_envs.",
    "eval_freq": "Use eval.every, which counts the steps of all copies.",
    "save_freq": "Use checkpoint.every, which counts the steps of all copies.",
    "log_std_init": "Use params.initial_std, which is exp(log_std_init).",
    "noise_type": "Leave it out: TD3's noise is normal, with a spread of params.action_noise.",
    "replay_buffer_class": "Leave it out: hindsight replay is on wherever there are goals.",
    "replay_buffer_kwargs": "Use params.hindsight, which is n_sampled_goal.",
    "tensorboard_log": "Leave it out: every run folder has TensorBoard's events.",
}


def translate(key: str, known: Collection[str]) -> str | None:
    """A sentence on what to write for one of their keys, in a section that has `known` keys."""
    if re.search(r"[-_]v\d+$", key):
        return "A config is for one environment, which it names as in `env: CartPole-v1`."
    if key not in RENAMED:
        return ADVICE.get(key)
    ours = RENAMED[key].split()
    here = [name for name in ours if name.removeprefix("params.") in known]
    return f"Here it is {' or '.join(map(repr, here[:1] or ours))}."


def refuse_zoo_schedule(given: object) -> None:
    if isinstance(given, str) and given.startswith("lin_"):
        raise ValueError(f"write {given} as {{start: {given.removeprefix('lin_')}, end: 0}}.")
