"""Tracing, caching and launching programs. Every use of TensorFlow's internals is here."""
