sonde_module(agent FREESTANDING USES base arch unwind wire)

# The agent runs in the midst of other people's code: it leaves the vector registers alone, and brings no run-time
# library with it. So it has its own build of what it needs from the other folders.
set(agent_options -ffreestanding -fno-stack-protector -U_FORTIFY_SOURCE -fno-sanitize=all -mgeneral-regs-only
                  -mno-red-zone)
target_compile_options(sonde_agent PRIVATE ${agent_options})

file(GLOB borrowed CONFIGURE_DEPENDS ../arch/*.c ../unwind/*.c ../wire/*.c)
add_library(agent MODULE main.c $<TARGET_OBJECTS:sonde_agent> ${borrowed})
target_compile_options(agent PRIVATE ${agent_options})
target_include_directories(agent PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_options(agent PRIVATE -nostdlib -fno-sanitize=all
                    LINKER:-z,defs,-z,initfirst,-z,now,-z,noexecstack,-e,agent_enter)
set_target_properties(agent PROPERTIES OUTPUT_NAME sonde-agent
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/sonde)
