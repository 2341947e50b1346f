"""LightGBM behind LitServe. It checks no key and stores nothing.

Run as `python -m benchmarks.service.lit BATCH_SIZE PORT`.
"""

import sys

import lightgbm
import litserve
import numpy as np

from benchmarks.simulated.network import Network


def features(observer, value):
    return np.column_stack([value, value % 1 != 0, value % 5 == 0, value % 10 == 0, observer])


class Trees(litserve.LitAPI):
    def setup(self, device):
        made = Network(20_000, 1_000)
        observer, value, truth = (one[:20_000] for one in (made.site, made.value, made.truth))
        settings = {"objective": "binary", "num_leaves": 8, "learning_rate": 0.02, "verbose": -1}
        self.trees = lightgbm.train(
            settings, lightgbm.Dataset(features(observer, value), value != truth), 300
        )

    def decode_request(self, request):
        return int(request["observer"][1:]), request["value"]

    def predict(self, rows):
        return self.trees.predict(features(*np.atleast_2d(rows).T), num_threads=1).tolist()

    def encode_response(self, probability):
        return {"error_probability": probability}


if __name__ == "__main__":
    batch, port = int(sys.argv[1]), int(sys.argv[2])
    api = Trees(max_batch_size=batch, batch_timeout=0.001 if batch > 1 else 0, api_path="/score")
    litserve.LitServer(api, accelerator="cpu").run(
        host="127.0.0.1", port=port, log_level="warning", generate_client_file=False, access_log=False
    )
