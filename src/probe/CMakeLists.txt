sonde_module(probe USES base util os arch unwind wire object decode)
