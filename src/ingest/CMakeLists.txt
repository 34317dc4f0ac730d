sonde_module(ingest USES base util os arch unwind object experiment)
