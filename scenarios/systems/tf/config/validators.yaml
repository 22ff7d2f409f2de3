description: Where TensorFlow's validators disagree on a TF_CONFIG, the job runs and a note says why.
protocol: tf-v2
train: {steps: 10}
tf_config:
  cluster: {ps: ["host0:2222"]}
matrix:
  cluster:
    no worker:
      tf_config.cluster.chief: ["host1:2222"]
      expect.warnings_include: ["ParameterServerStrategy needs a ps and a worker"]
    master:
      tf_config.cluster.master: ["host1:2222"]
      tf_config.task: {type: master, index: 0}
      expect.warnings_include: ["RunConfig accepts it", "the job 'master' is none of"]
    unknown job:
      tf_config.cluster.chief: ["host1:2222"]
      tf_config.cluster.worker: ["host2:2222"]
      tf_config.cluster.tensorboard: ["host3:6006"]
      expect.warnings_include: ["no process stands for", "later tf.distribute refuses it"]
    two evaluators:
      tf_config.cluster.chief: ["host1:2222"]
      tf_config.cluster.evaluator: ["host2:2222", "host3:2222"]
      expect.warnings_include: ["RunConfig accepts it", "'evaluator' has 2 tasks"]
expect: {end_step: 10}
