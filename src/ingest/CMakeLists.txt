sonde_module(ingest USES base util os arch unwind decode object experiment)
