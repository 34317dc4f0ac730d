sonde_module(arch FREESTANDING USES base)
