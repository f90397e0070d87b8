"""An environment's module that imports Keras, and sets it up for models of its own."""

import keras
import probes

keras.mixed_precision.set_global_policy("mixed_float16")


class Strict(probes.Strict):
    pass
