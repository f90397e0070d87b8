"""Run as a script: a one-node Ray cluster on loopback, which lasts until stdin closes.

`ray start` will not do. Even with the dashboard and usage statistics off, its API server asks
cloud metadata addresses which provider this is, and reports that statistics are off.
"""

import sys

OFFLINE = {
    # Take 127.0.0.1 as the node's address, instead of the one that leads to a public DNS server.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
}


def serve(temp_dir):
    import os
    from unittest.mock import patch

    os.environ.update(OFFLINE)
    import ray

    with (
        patch("ray._private.node.Node.start_api_server"),
        # Looking for a TPU can lead to a metadata address too.
        patch("ray._private.accelerators.get_all_accelerator_resource_names", return_value=()),
    ):
        cluster = ray.init(
            "local",
            num_cpus=1,
            num_gpus=0,
            include_dashboard=False,
            object_store_memory=200 * 2**20,
            _temp_dir=temp_dir,
        )
    print(cluster.address_info["gcs_address"], flush=True)
    sys.stdin.read()
    ray.shutdown()


if __name__ == "__main__":
    serve(sys.argv[1])
