sonde_module(unwind FREESTANDING USES base arch)
