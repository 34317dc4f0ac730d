sonde_module(util USES base PACKAGES libxxhash)
