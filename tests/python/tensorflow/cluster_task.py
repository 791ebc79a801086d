"""One process of the cluster in test_tf_sharded.py.

cluster_task.py CLUSTER ps INDEX
cluster_task.py CLUSTER write|read STORE
"""

import itertools
import json
import sys

import stowtable.tensorflow as stf
import tensorflow as tf

BATCH = 64


def values_of(keys):
    return tf.cast(tf.stack([keys, -keys], -1), tf.float32)


def coordinate(cluster, action, store):
    # The worker lives here, to spare the test a process.
    worker = tf.distribute.Server(cluster, "worker", 0)
    strategy = tf.distribute.ParameterServerStrategy(
        tf.distribute.cluster_resolver.SimpleClusterResolver(cluster, rpc_layer="grpc")
    )
    coordinator = tf.distribute.coordinator.ClusterCoordinator(strategy)
    with strategy.scope():
        table = stf.ShardedHashTable(
            tf.int64, tf.float32, [0.5, 0.5], store=store, shared_name="t"
        )

    @tf.function
    def write(first):
        keys = first + tf.range(BATCH, dtype=tf.int64)
        strategy.run(lambda: table.insert(keys, values_of(keys)))
        return first + BATCH

    @tf.function
    def read(count):
        keys = tf.range(count, dtype=tf.int64)
        right = tf.reduce_all(table.lookup(keys) == values_of(keys), -1)
        return tf.math.count_nonzero(right)

    def run(function, number):
        argument = tf.constant(number, tf.int64)
        return coordinator.schedule(function, (argument,)).fetch()

    if action == "write":
        # Until a server dies. Each line acknowledges the keys below it.
        for first in itertools.count(0, BATCH):
            print(run(write, first), flush=True)
    print(run(read, int(input())), flush=True)
    tf.saved_model.save(table, input())
    print("saved", flush=True)
    worker.join()


if __name__ == "__main__":
    spec = tf.train.ClusterSpec(json.loads(sys.argv[1]))
    if sys.argv[2] == "ps":
        tf.distribute.Server(spec, "ps", int(sys.argv[3])).join()
    else:
        coordinate(spec, *sys.argv[2:])
