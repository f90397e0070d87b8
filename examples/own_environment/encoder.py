"""An encoder of your own: `network.encoder=encoder:GatedEncoder`."""

import keras


class GatedEncoder(keras.Layer):
    def __init__(self, width: int = 16) -> None:
        super().__init__()
        self.content = keras.layers.Dense(width)
        self.gate = keras.layers.Dense(width, "sigmoid")

    def call(self, observation: dict) -> keras.KerasTensor:
        both = keras.ops.concatenate([observation["inside"], observation["outside"]], axis=1)
        return self.content(both) * self.gate(both)
