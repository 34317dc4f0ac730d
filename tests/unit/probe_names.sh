#!/bin/sh
# Builds the objects that probe_functions_test.c reads: probe_names.sh SOURCE_FOLDER OUTPUT_FOLDER
set -eu
mkdir -p "$2"
cd "$2"
g++ -O2 -g -shared -fPIC -o libfull.so "$1/probe_names.cpp"
g++ -O0 -shared -fPIC -o libplain.so "$1/probe_names.cpp"
g++ -O2 -shared -fPIC -fno-plt -o libnoplt.so "$1/probe_names.cpp"
strip -o libstripped.so libfull.so
objcopy --only-keep-debug libfull.so linked.debug
objcopy --add-gnu-debuglink=linked.debug libstripped.so liblinked.so
objcopy --strip-debug linked.debug mini
xz -f mini
objcopy --add-section .gnu_debugdata=mini.xz libstripped.so libmini.so
printf '.globl f\n.type f, @function\nf: movabs f, %%rax\nret\n.size f, . - f\n' |
    gcc -x assembler -nostdlib -shared -Wl,-z,notext,-z,noexecstack -o libtextrel.so -
printf '.globl f\n.type f, @function\nf: .nops 8\nret\n.size f, . - f\n' |
    gcc -m32 -x assembler -nostdlib -shared -Wl,-z,noexecstack -o lib32.so -
GOCACHE="$PWD/cache" go build -ldflags=-s -o go_stripped "$1/probe_names.go"
