# The everyday commands. CMake does the building; docs/development.md describes each target.
PREFIX ?= /usr/local
FUZZ_SECONDS ?= 60
WEIR_DEPS ?= $(CURDIR)/.deps
export WEIR_DEPS
PYTHON = $(WEIR_DEPS)/venv/bin/python

# $(call build,FOLDER,TARGETS,CMAKE OPTIONS)
build = { test -f $1/build.ninja || cmake -S . -B $1 -G Ninja --log-level=WARNING $3; } && \
	cmake --build $1 --target $2
SANITIZED = -DCMAKE_BUILD_TYPE=None -DCMAKE_C_FLAGS='-O1 -g1' -DWEIR_SANITIZE

.PHONY: all tools demo test lint soak fuzz bench install package reference clean
.NOTPARALLEL:

all:
	@scripts/setup build
	@$(call build,build,weir)

tools:
	@scripts/setup

demo: all
	@scripts/demo

test: tools
	@$(call build,build,weir unit_tests)
	@$(call build,build/asan,weir unit_tests,$(SANITIZED)=address$(comma)undefined)
	scripts/test build build/asan

lint: tools
	scripts/lint

soak: all
	@scripts/setup soak
	@$(call build,build,unit_tests)
	@$(call build,build/tsan,weir unit_tests,$(SANITIZED)=thread)
	scripts/test build -- -m soak --timeout 7200
	scripts/test build/tsan -- -m 'threaded and not soak'

fuzz: tools
	@$(call build,build/fuzz,fuzzers,$(SANITIZED)=address$(comma)undefined -DWEIR_FUZZ=ON -DCMAKE_C_COMPILER=clang)
	scripts/fuzz build/fuzz $(FUZZ_SECONDS) $(FUZZERS)

bench: all
	@scripts/setup bench
	$(PYTHON) bench/run.py $(JOBS)

install: all
	scripts/install '$(DESTDIR)$(PREFIX)'

package: all
	scripts/package

reference: all
	scripts/reference

clean:
	rm -rf build

comma := ,
