"""Encoders that note the shape of what they are given."""

import keras

SEEN = []


class Flat(keras.Layer):
    def build(self, shape):
        SEEN.append(shape)

    def call(self, observation):
        return 2 * observation


class Shaped(Flat):
    keeps_shape = True
