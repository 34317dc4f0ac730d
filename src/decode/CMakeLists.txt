find_package(zydis CONFIG REQUIRED NAMES Zydis zydis)
sonde_module(decode USES base unwind util)
target_link_libraries(sonde_decode PUBLIC Zydis::Zydis)
