"""A TensorFlow training loop under a CheckpointManager. usage: tf_regression.py DIR"""

import os
import sys
import time

os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
import tensorflow as tf

began = time.time()
tf.keras.utils.set_random_seed(0)
layers = tf.keras.layers
model = tf.keras.Sequential([tf.keras.Input((8,)), layers.Dense(16, "relu"), layers.Dense(1)])
optimizer = tf.keras.optimizers.Adam(0.01)
optimizer.build(model.trainable_variables)
generator = tf.random.Generator.from_seed(1)
step = tf.Variable(0, dtype=tf.int64)
checkpoint = tf.train.Checkpoint(step=step, model=model, optimizer=optimizer, generator=generator)
manager = tf.train.CheckpointManager(checkpoint, sys.argv[1], max_to_keep=2)
checkpoint.restore(manager.latest_checkpoint)

while step < 9:
    inputs = generator.normal((8, 8))
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((model(inputs) - tf.reduce_sum(inputs, 1, keepdims=True)) ** 2)
    optimizer.apply(tape.gradient(loss, model.trainable_variables), model.trainable_variables)
    step.assign_add(1)
    if step % 2 == 0:
        print(f"step {int(step)}: loss {float(loss):.2f}")
    if step % 3 == 0:
        manager.save(step)

print(f"Done in {time.time() - began:.2f} s")
