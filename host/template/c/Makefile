CLANG = clang
SYSROOT = /usr
CFLAGS = -O2 -Wall -Wextra -D_GNU_SOURCE

NAME.wasm: getter.c cas.c cas.h $(wildcard wit/*.wit wit/deps/*.wit)
	mkdir -p build
	$(CLANG) --target=wasm32-wasi --sysroot=$(SYSROOT) -mexec-model=reactor $(CFLAGS) getter.c cas.c -o build/core.wasm
	jco embed build/core.wasm --wit wit --world-name getter-with-http --output build/typed.wasm
	jco new build/typed.wasm --wasi-reactor --output $@

.PHONY: test
test:
	mkdir -p build
	$(CC) $(CFLAGS) getter.c test.c -o build/test
	build/test
