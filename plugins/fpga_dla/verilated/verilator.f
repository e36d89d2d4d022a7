// How Verilator builds a model. It finds each module in the file of that name.
dla_pkg.sv dla_top.sv bridge.cpp
--top-module dla_top
--cc --exe --build -j 0 -o model.so
-O3 --x-assign fast --x-initial unique --no-timing --no-assert -Wno-fatal
-CFLAGS -fPIC -CFLAGS -fvisibility=hidden -CFLAGS -ftls-model=local-dynamic
-MAKEFLAGS OPT_FAST=-O1
// The model brings its own C++ library, which may be newer than the application's.
-LDFLAGS -shared -LDFLAGS -static-libstdc++ -LDFLAGS -static-libgcc -LDFLAGS -Wl,--exclude-libs,ALL
