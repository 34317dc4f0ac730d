sonde_module(os USES base util LIBRARIES Threads::Threads)
