sonde_module(decode USES base arch unwind util)
