"""One fit: `starting` or `continuing`, `running`, `assembling`, the `loop`, and `saving`."""
