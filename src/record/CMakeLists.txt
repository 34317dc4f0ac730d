sonde_module(record USES base util os arch unwind object experiment ingest)
