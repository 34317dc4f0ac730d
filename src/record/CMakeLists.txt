sonde_module(record USES base util os arch wire unwind object experiment ingest inject probe)
