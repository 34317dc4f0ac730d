sonde_prefer_archives(archives CALL XXH3_64bits LIBRARIES xxhash)
sonde_module(util USES base LIBRARIES ${archives})
