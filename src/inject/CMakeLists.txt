sonde_module(inject USES base util os arch wire object)
