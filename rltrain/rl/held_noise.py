"""Exploration that is correlated in time: random numbers that stay the same for several steps.

Time is cut into spells. In a held spell a copy draws anew only every 2, 4, ... or 64 steps, each
as likely, so the noise has as much power in every octave, as pink noise has. Whatever an agent
does with its numbers then persists: a Gaussian's deviation, a choice, the outcome of ε.
"""

import tensorflow as tf

from rltrain.rl.random import Random

_OCTAVES = 6
SPELL = 2**_OCTAVES


def held(copies: Random, tick: tf.Tensor, share: tf.Tensor) -> Random:
    """Each copy's numbers at `tick`, held in this `share` of the spells. It keeps no state."""
    spell = copies.fork(tick // SPELL)
    length = tf.bitwise.left_shift(tf.constant(2, tf.int64), spell.integers(_OCTAVES))
    length = tf.where(spell.uniform() < share, length, 1)
    return copies.fork(tick - tick % length)
