sonde_module(probe USES base util os arch unwind wire object decode ingest inject LIBRARIES ${CMAKE_DL_LIBS})
