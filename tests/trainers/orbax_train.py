"""A JAX training loop under Orbax's CheckpointManager, which saves in the background.

usage: orbax_train.py DIR
"""

import os
import sys

os.environ["JAX_PLATFORMS"] = "cpu"

import jax
import jax.numpy as jnp
import orbax.checkpoint as ocp


@jax.jit
def train_step(state):
    key, batch_key = jax.random.split(state["key"])
    inputs = jax.random.normal(batch_key, (8, 8))
    loss, gradient = jax.value_and_grad(lambda w: jnp.mean((inputs @ w - inputs) ** 2))(
        state["weights"]
    )
    momentum = 0.9 * state["momentum"] + gradient
    weights = state["weights"] - 0.1 * momentum
    return {"step": state["step"] + 1, "key": key, "weights": weights, "momentum": momentum}, loss


state = {
    "step": jnp.int32(0),
    "key": jax.random.PRNGKey(0),
    "weights": jnp.full((8, 8), 0.1, jnp.float32),
    "momentum": jnp.zeros((8, 8)),
}
options = ocp.CheckpointManagerOptions(max_to_keep=2, cleanup_tmp_directories=True)
with ocp.CheckpointManager(os.path.abspath(sys.argv[1]), options=options) as manager:
    if manager.latest_step() is not None:
        like = ocp.args.StandardRestore(jax.device_get(state))
        state = manager.restore(manager.latest_step(), args=like)
    for step in range(int(state["step"]) + 1, 10):
        state, loss = train_step(state)
        if step % 2 == 0:
            print(f"step {step}: loss {loss:.2f}")
        if step % 3 == 0:
            manager.save(step, args=ocp.args.StandardSave(jax.device_get(state)))

print("Training complete")
