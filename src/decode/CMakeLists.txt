sonde_module(decode USES base arch unwind util LIBRARIES ${CMAKE_DL_LIBS})
