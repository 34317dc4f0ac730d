sonde_module(query USES base util os experiment object)
