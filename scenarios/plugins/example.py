"""Version-reset logic in Python. docs/plugins.md describes the question and the answer.

ckptsim run version-reset.yaml --set protocol.rebase=example.py:rebase
"""

from __future__ import annotations

from typing import Any


def rebase(question: dict[str, Any]) -> dict[str, Any]:
    resuming = question["start"] == "resume"
    step = question["checkpoint_step"] if resuming else question["start_step"]
    reset = question["reset_param_version"]
    if reset is None:
        reset = not resuming

    params = {}
    for name, saved in question["params"].items():
        loaded = saved is not None
        version = saved if loaded and not reset else step
        params[name] = {"worker_version": version, "ps_version": version, "keep_values": loaded}
    return {"step": step, "params": params}


def wrong_rebase(question: dict[str, Any]) -> dict[str, Any]:
    """Takes a reset of the versions for a reset of the weights, and so throws them away."""
    answer = rebase(question)
    if question["reset_param_version"]:
        for param in answer["params"].values():
            param["keep_values"] = False
    return answer
