sonde_prefer_archives(archives CALL dwarf_begin LIBRARIES dw elf deflate lzma z zstd)
find_library(iberty_archive iberty REQUIRED)
sonde_module(object USES base util os arch unwind LIBRARIES ${archives} ${iberty_archive} ${CMAKE_DL_LIBS})
