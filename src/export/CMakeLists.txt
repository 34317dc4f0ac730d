sonde_module(export USES base util experiment query)
