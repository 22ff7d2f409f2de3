"""One task of a TensorFlow job with parameter servers. TF_CONFIG says which task it is."""

import argparse
import json
import os
import time

os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
import tensorflow.compat.v1 as tf

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("output")
parser.add_argument("--saver", choices=("sharded", "unsharded"), default="sharded")
parser.add_argument("--no-device-filters", action="store_true")
args = parser.parse_args()
config = json.loads(os.environ["TF_CONFIG"])
role, index = config["task"]["type"], config["task"]["index"]
tf.disable_eager_execution()


def evaluate():
    """As Estimator's evaluator does, it starts no server and waits for a checkpoint."""
    while tf.train.latest_checkpoint(args.output) is None:
        time.sleep(0.2)


def train(server):
    """Fits a line, with the slope on one ps and the intercept on the other."""
    with tf.device("/job:ps/task:0"):
        step = tf.train.get_or_create_global_step()
        slope = tf.get_variable("slope", initializer=[0.5, -0.5])
    with tf.device("/job:ps/task:1"):
        intercept = tf.get_variable("intercept", initializer=[0.1, 0.2])
    loss = tf.reduce_mean((slope * [1.0, 2.0] + intercept - [3.0, 1.0]) ** 2)
    optimizer = tf.train.MomentumOptimizer(0.01, 0.9)
    update = optimizer.minimize(loss, step, gate_gradients=optimizer.GATE_GRAPH)
    saver = tf.train.Saver(sharded=args.saver == "sharded")
    filters = [] if args.no_device_filters else ["/job:ps", f"/job:{role}/task:{index}"]
    print("opening the session")
    with tf.Session(server.target, config=tf.ConfigProto(device_filters=filters)) as session:
        newest = tf.train.latest_checkpoint(args.output)
        if newest:
            saver.restore(session, newest)
        else:
            session.run(tf.global_variables_initializer())
        for number in range(session.run(step) + 1, 10):
            session.run(update)
            if number % 3 == 0:
                saver.save(session, f"{args.output}/model.ckpt", number, write_meta_graph=False)


if role == "evaluator":
    evaluate()
else:
    server = tf.train.Server(config["cluster"], job_name=role, task_index=index)
    if role == "ps":
        server.join()
    train(server)
