"""Maths on tensors, and the small stateful parts that algorithms share."""
