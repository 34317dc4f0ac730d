sonde_module(wire FREESTANDING USES base arch)
