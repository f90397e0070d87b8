"""Logs a run to an MLflow store in a local folder. Needs `pip install mlflow-skinny`."""

import os
from pathlib import Path

import rltrain

_STATUS = {"completed": "FINISHED", "interrupted": "KILLED", "failed": "FAILED"}


class MlflowLogger(rltrain.Callback):
    def __init__(self, store="mlruns"):
        self._store = Path(store).absolute()
        # Public, so it is saved, and a resumed run goes on in the same MLflow run.
        self.run_id = None

    def on_start(self, run):
        os.environ["MLFLOW_DISABLE_TELEMETRY"] = os.environ["MLFLOW_ALLOW_FILE_STORE"] = "true"
        from mlflow import MlflowClient

        self._client = MlflowClient(self._store.as_uri())
        if self.run_id is None:
            # A new store has one experiment, whose id is 0.
            self.run_id = self._client.create_run("0", run_name=run.run_dir.name).info.run_id
            settings = {"algorithm": run.config.algorithm, "env": run.config.env.id}
            for name, value in (settings | run.config.params).items():
                self._client.log_param(self.run_id, name, value)
        self._client.update_run(self.run_id, status="RUNNING")

    def on_log(self, run, row):
        for name, value in row.items():
            self._client.log_metric(self.run_id, name, value, step=run.steps)

    def on_end(self, run, status):
        self._client.set_terminated(self.run_id, _STATUS[status])
