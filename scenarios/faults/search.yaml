description: Leaves everything but the protocol open, for `ckptsim explore --seeds` to draw.
protocol: atomic
