sonde_module(experiment USES base util os PACKAGES libzstd libxxhash)
