// How Verilator builds the simulated board. LiteX's Verilog is not written to pass its lint.
dla_pkg.sv board.v harness.cpp
--top-module board
--cc --exe --build -j 0 -o board.so
-O3 --x-assign fast --x-initial unique --no-timing --no-assert -Wno-fatal -Wno-lint -Wno-style -Wno-COMBDLY -Wno-INITIALDLY
-Wno-UNOPTFLAT -Wno-TIMESCALEMOD
-CFLAGS -fPIC -CFLAGS -ftls-model=local-dynamic -CFLAGS -fno-semantic-interposition
-MAKEFLAGS OPT_FAST=-O1
-LDFLAGS -shared -LDFLAGS -static-libstdc++ -LDFLAGS -static-libgcc -LDFLAGS -Wl,--exclude-libs,ALL
