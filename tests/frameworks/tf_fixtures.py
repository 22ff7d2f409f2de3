"""Tiny checkpoint folders written by Orbax, Keras and TensorFlow.

usage: tf_fixtures.py FOLDER [NAME...]

Writes FOLDER/NAME, and FOLDER/NAME.json with what the framework's own loader finds there.
"""

import logging
import os
import shutil
from functools import partial
from pathlib import Path
from unittest import mock

os.environ.update(TF_CPP_MIN_LOG_LEVEL="3", JAX_PLATFORMS="cpu")

import numpy as np
from fixture import STEPS, Fixture, main

logging.disable(logging.ERROR)


def orbax_state(step):
    import jax.numpy as jnp

    grid = np.arange(24, dtype="f4").reshape(4, 6) + step
    return {
        "step": step,
        "params": {"kernel": jnp.asarray(grid / 8), "bias": grid[0].astype(jnp.bfloat16)},
        # The table is too large to be stored inside the index.
        "table": np.random.default_rng(step).random((32, 16), "f4"),
        "moments": [grid * 2, np.array(step, "i4")],
    }


def orbax_manager(folder, **options):
    import orbax.checkpoint as ocp

    options = ocp.CheckpointManagerOptions(enable_async_checkpointing=False, **options)
    return ocp.CheckpointManager(folder.resolve(), options=options)


def orbax_save(manager, step, save_args=None):
    import orbax.checkpoint as ocp

    # Orbax 0.9 cannot use pinned memory with a newer JAX.
    options = {"enable_pinned_host_transfer": False} if ocp.__version__.startswith("0.9.") else {}
    manager.save(step, args=ocp.args.PyTreeSave(orbax_state(step), save_args=save_args, **options))


def write_orbax(folder):
    with orbax_manager(folder) as manager:
        for step in STEPS:
            orbax_save(manager, step)


def write_orbax_uncommitted(folder):
    """Keeps the folder as it is just before a third save is renamed into place."""
    from etils import epath

    write_orbax(folder)
    step, kind = 6, type(epath.Path(folder))
    rename = kind.rename

    def copy_and_rename(source, target):
        if Path(target).name == str(step):
            shutil.copytree(folder, "before")
        return rename(source, target)

    with mock.patch.object(kind, "rename", copy_and_rename), orbax_manager(folder) as manager:
        orbax_save(manager, step)
    shutil.rmtree(folder)
    Path("before").rename(folder)


def write_orbax_variant(use_ocdbt, use_zarr3, folder):
    """Arrays are split into chunks where zarr 3 allows that."""
    import jax
    import orbax.checkpoint as ocp

    handler = ocp.PyTreeCheckpointHandler(use_ocdbt=use_ocdbt, use_zarr3=use_zarr3)
    options = ocp.CheckpointManagerOptions(enable_async_checkpointing=False)
    chunked = ocp.SaveArgs(chunk_byte_size=512 if use_zarr3 else None)
    save_args = jax.tree.map(lambda _: chunked, orbax_state(0))
    with ocp.CheckpointManager(folder.resolve(), options=options, item_handlers=handler) as manager:
        for step in STEPS:
            orbax_save(manager, step, save_args)


def write_orbax_deep(folder):
    """Has TensorStore rewrite each database with small nodes, for the levels of a large save."""
    import tensorstore

    write_orbax(folder)
    for item in list(folder.resolve().glob("*/default")):
        spec = {"driver": "ocdbt", "base": f"file://{item}/"}
        store = tensorstore.KvStore.open(spec).result()
        values = {key: store[key] for key in store.list().result()}
        shutil.rmtree(item / "d")
        shutil.rmtree(item / "ocdbt.process_0")
        (item / "manifest.ocdbt").unlink()
        config = {"max_decoded_node_bytes": 150, "max_inline_value_bytes": 30}
        store = tensorstore.KvStore.open(spec | {"config": config}).result()
        with tensorstore.Transaction(atomic=True) as transaction:
            for key, value in values.items():
                store.with_transaction(transaction)[key] = value


def load_orbax(save):
    import orbax.checkpoint as ocp

    with orbax_manager(save.parent, read_only=True) as manager:
        state = manager.restore(int(save.name), args=ocp.args.PyTreeRestore(orbax_state(0)))
    return state["step"], state


def last_of_orbax(folder):
    with orbax_manager(folder, read_only=True) as manager:
        return folder / str(manager.latest_step())


def keras_model():
    import keras

    keras.utils.set_random_seed(0)
    model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(3), keras.layers.Dense(1)])
    model.compile(keras.optimizers.Adam(0.01), "mse", run_eagerly=True)
    model.optimizer.build(model.trainable_variables)
    return model


def keras_fit(callback, epochs):
    """An epoch is two steps."""
    x = np.arange(16, dtype="f4").reshape(4, 4) / 16
    keras_model().fit(x, x[:, :1], batch_size=2, epochs=epochs, callbacks=[callback], verbose=0)


def write_keras(suffix, folder):
    import keras

    path = f"{folder}/epoch-{{epoch}}{suffix}"
    keras_fit(keras.callbacks.ModelCheckpoint(path, save_weights_only=suffix != ".keras"), 2)


def write_keras_backup(folder):
    import keras

    backup = keras.callbacks.BackupAndRestore(folder, double_checkpoint=True, delete_checkpoint=False)
    keras_fit(backup, 2)


def write_keras_sharded(folder):
    write_keras(".weights.h5", folder)
    for whole in sorted(folder.iterdir()):
        model = keras_model()
        model.load_weights(whole)
        model.save_weights(whole.with_suffix(".json"), max_shard_size=150 / 2**30)
        whole.unlink()


def keras_state(model):
    """Uses the names of the datasets in the weights file."""
    layers = {
        name: {"vars": [variable.numpy() for variable in layer.weights]}
        for name, layer in zip(("dense", "dense_1"), model.layers)
    }
    slots = {"vars": [variable.numpy() for variable in model.optimizer.variables]}
    return model.optimizer.iterations.numpy(), {"layers": layers, "optimizer": slots}


def load_keras(save):
    import keras

    return keras_state(keras.saving.load_model(save))


def load_keras_weights(save):
    model = keras_model()
    model.load_weights(save)
    return keras_state(model)


def load_keras_backup(save):
    import keras

    model = keras_model()
    backup = keras.callbacks.BackupAndRestore(save.parent, double_checkpoint=True)
    backup.set_model(model)
    backup.on_train_begin()
    step, state = keras_state(model)
    return step, state | {"training_metadata.json": {"epoch": model._initial_epoch}}


def tensorflow_state():
    import tensorflow as tf

    return tf.train.Checkpoint(
        step=tf.Variable(0, dtype=tf.int64),
        kernel=tf.Variable(tf.reshape(tf.range(24.0), (4, 6))),
        bias=tf.Variable(tf.ones(6, tf.bfloat16)),
        generator=tf.random.Generator.from_seed(0),
    )


def write_tensorflow(folder):
    import tensorflow as tf

    state = tensorflow_state()
    manager = tf.train.CheckpointManager(state, str(folder), max_to_keep=2)
    for step in STEPS:
        state.step.assign(step)
        state.kernel.assign_add(state.generator.normal((4, 6)))
        manager.save(step)


def load_tensorflow(save):
    import tensorflow as tf

    prefix, state = str(save.with_suffix("")), tensorflow_state()
    state.restore(prefix).assert_consumed()
    reader = tf.train.load_checkpoint(prefix)
    names = sorted(reader.get_variable_to_dtype_map())
    return state.step.numpy(), {name: reader.get_tensor(name) for name in names}


def last_of_tensorflow(folder):
    import tensorflow as tf

    return tf.train.latest_checkpoint(folder) + ".index"


FIXTURES = {
    "orbax": Fixture(write_orbax, load_orbax, "[0-9]", last_of_orbax),
    "orbax-uncommitted": Fixture(write_orbax_uncommitted, load_orbax, "[0-9]", last_of_orbax),
    "orbax-zarr3": Fixture(
        partial(write_orbax_variant, True, True), load_orbax, "[0-9]", last_of_orbax
    ),
    "orbax-plain": Fixture(
        partial(write_orbax_variant, False, False), load_orbax, "[0-9]", last_of_orbax
    ),
    "orbax-plain-zarr3": Fixture(
        partial(write_orbax_variant, False, True), load_orbax, "[0-9]", last_of_orbax
    ),
    "orbax-deep": Fixture(write_orbax_deep, load_orbax, "[0-9]", last_of_orbax),
    "keras": Fixture(partial(write_keras, ".keras"), load_keras, "*.keras"),
    "keras-weights": Fixture(partial(write_keras, ".weights.h5"), load_keras_weights, "*.h5"),
    "keras-sharded": Fixture(write_keras_sharded, load_keras_weights, "*.weights.json"),
    "keras-backup": Fixture(write_keras_backup, load_keras_backup, "latest.weights.h5"),
    "tensorflow-manager": Fixture(write_tensorflow, load_tensorflow, "*.index", last_of_tensorflow),
}

if __name__ == "__main__":
    main(FIXTURES)
