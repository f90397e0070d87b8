algorithm: q_learning
env: FrozenLake-v1
callbacks:
  - id: mlflow_logger:MlflowLogger
    kwargs: {store: mlruns}
