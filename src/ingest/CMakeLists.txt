sonde_module(ingest USES base util os wire arch unwind decode object experiment)
