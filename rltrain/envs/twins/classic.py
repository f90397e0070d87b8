"""The five classic-control tasks. States are float64, as Gymnasium's are."""

from math import pi

import numpy as np
import tensorflow as tf

from rltrain.envs.twins.base import Noise, Outcome


class _Physics:
    """Starts uniformly within `start_centre` ± `start_spread`, and observes its state."""

    start_spread: tuple[float, ...]
    start_centre: tuple[float, ...] = (0.0,)

    @property
    def blank_state(self) -> np.ndarray:
        return np.zeros(len(self.start_spread))

    def reset(self, noise: Noise) -> tf.Tensor:
        unit = tf.cast(noise.uniform((len(self.start_spread),)), tf.float64) * 2 - 1
        return unit * np.array(self.start_spread) + np.array(self.start_centre)

    def step(self, state: tf.Tensor, action: tf.Tensor, noise: Noise) -> Outcome:
        control = tf.cast(tf.reshape(action, [-1]), tf.float64)
        moved, reward, terminated = self.move(control, *tf.unstack(state, axis=1))
        reward = tf.cast(reward + tf.zeros_like(control), tf.float32)
        return Outcome(tf.stack(moved, axis=1), reward, terminated)

    def observe(self, state: tf.Tensor) -> list[tf.Tensor]:
        return [tf.cast(tf.stack(self.sense(*tf.unstack(state, axis=1)), axis=1), tf.float32)]

    def move(self, control: tf.Tensor, /, *state: tf.Tensor) -> tuple:
        """The next state's parts, the reward, and whether the episode is over."""
        raise NotImplementedError

    def sense(self, *state: tf.Tensor) -> tuple:
        return state


class CartPole(_Physics):
    start_spread = (0.05,) * 4

    def move(self, control: tf.Tensor, /, *state: tf.Tensor) -> tuple:
        x, speed, angle, spin = state
        gravity, pole_mass, mass, half_pole, dt = 9.8, 0.1, 1.1, 0.5, 0.02
        sin, cos = tf.sin(angle), tf.cos(angle)
        push = (20 * control - 10 + pole_mass * half_pole * spin * spin * sin) / mass
        turn = (gravity * sin - cos * push) / (half_pole * (4 / 3 - pole_mass / mass * cos * cos))
        thrust = push - pole_mass * half_pole / mass * turn * cos
        x, angle = x + dt * speed, angle + dt * spin
        fell = (tf.abs(x) > 2.4) | (tf.abs(angle) > pi / 15)
        return (x, speed + dt * thrust, angle, spin + dt * turn), 1.0, fell


class MountainCar(_Physics):
    start_spread = (0.1, 0.0)
    start_centre = (-0.5, 0.0)

    def move(self, control: tf.Tensor, /, *state: tf.Tensor) -> tuple:
        moved, arrived = _drive(*state, 0.001 * (control - 1), 0.5)
        return moved, -1.0, arrived


class MountainCarContinuous(MountainCar):
    def move(self, control: tf.Tensor, /, *state: tf.Tensor) -> tuple:
        moved, arrived = _drive(*state, 0.0015 * control, 0.45)
        return moved, 100 * tf.cast(arrived, tf.float64) - 0.1 * control * control, arrived


def _drive(*arguments: tf.Tensor) -> tuple:
    x, speed, push, goal = arguments
    left_wall = -1.2
    speed = tf.clip_by_value(speed + push - 0.0025 * tf.cos(3 * x), -0.07, 0.07)
    x = tf.clip_by_value(x + speed, left_wall, 0.6)
    speed = tf.where((x <= left_wall) & (speed < 0), tf.zeros_like(speed), speed)
    return (x, speed), (x >= goal) & (speed >= 0)


class Pendulum(_Physics):
    start_spread = (pi, 1.0)

    def move(self, control: tf.Tensor, /, *state: tf.Tensor) -> tuple:
        angle, spin = state
        dt = 0.05
        cost = tf.square(_wrap(angle)) + 0.1 * spin * spin + 0.001 * control * control
        spin = tf.clip_by_value(spin + dt * (15 * tf.sin(angle) + 3 * control), -8, 8)
        return (angle + dt * spin, spin), -cost, tf.zeros_like(cost, tf.bool)

    def sense(self, *state: tf.Tensor) -> tuple:
        angle, spin = state
        return tf.cos(angle), tf.sin(angle), spin


class Acrobot(_Physics):
    """Sutton and Barto's equations, with unit links and one Runge-Kutta step of 0.2 s."""

    start_spread = (0.1,) * 4

    def move(self, control: tf.Tensor, /, *state: tf.Tensor) -> tuple:
        dt, torque = 0.2, control - 1
        start = tf.stack(state)
        k1 = self._rates(start, torque)
        k2 = self._rates(start + dt / 2 * k1, torque)
        k3 = self._rates(start + dt / 2 * k2, torque)
        k4 = self._rates(start + dt * k3, torque)
        upper, lower, upper_spin, lower_spin = tf.unstack(
            start + dt / 6 * (k1 + 2 * (k2 + k3) + k4)
        )
        moved = (
            _wrap(upper),
            _wrap(lower),
            tf.clip_by_value(upper_spin, -4 * pi, 4 * pi),
            tf.clip_by_value(lower_spin, -9 * pi, 9 * pi),
        )
        swung_up = tf.cos(upper) + tf.cos(upper + lower) < -1
        return moved, tf.cast(swung_up, tf.float64) - 1, swung_up

    def sense(self, *state: tf.Tensor) -> tuple:
        upper, lower, *spins = state
        return tf.cos(upper), tf.sin(upper), tf.cos(lower), tf.sin(lower), *spins

    @staticmethod
    def _rates(state: tf.Tensor, torque: tf.Tensor) -> tf.Tensor:
        upper, lower, upper_spin, lower_spin = tf.unstack(state)
        sin, cos = tf.sin(lower), tf.cos(lower)
        inertia, coupling = 3.5 + cos, 1.25 + cos / 2
        lower_pull = 4.9 * tf.sin(upper + lower)
        upper_pull = 14.7 * tf.sin(upper) + lower_pull
        upper_pull -= lower_spin * (lower_spin / 2 + upper_spin) * sin
        drive = torque + coupling / inertia * upper_pull - upper_spin * upper_spin * sin / 2
        lower_turn = (drive - lower_pull) / (1.25 - coupling * coupling / inertia)
        upper_turn = -(coupling * lower_turn + upper_pull) / inertia
        return tf.stack([upper_spin, lower_spin, upper_turn, lower_turn])


def _wrap(angle: tf.Tensor) -> tf.Tensor:
    return (angle + pi) % (2 * pi) - pi
