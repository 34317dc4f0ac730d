sonde_module(base FREESTANDING)
