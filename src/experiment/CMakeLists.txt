sonde_prefer_archives(archives CALL ZSTD_compressCCtx LIBRARIES zstd xxhash)
sonde_module(experiment USES base util os LIBRARIES ${archives})
