# SECKILL_SERVER=/path/to/redis-server picks the server for any target, and SECKILL_TOOL=/path/to/seckill
# stands in for the release build of the tool.
MODULE := $(CURDIR)/target/release/libseckill.so
TOOL := $(or $(SECKILL_TOOL),$(CURDIR)/target/release/seckill)
SERVER := $(or $(SECKILL_SERVER),redis-server)
PORT ?= 6379
# --workspace picks the features that `make test` does, so nothing is compiled twice.
DEBUG_BUILD := cargo build --quiet --locked --workspace

.PHONY: help setup module tool demo run test test-all lint lint-rust bench bench-all bench-smoke figures reference
.DEFAULT_GOAL := module

help: ## list these targets
	@grep -hE '^[a-z-]+:.*## ' $(MAKEFILE_LIST) | sed 's/:.*## /\t/' | expand -t 18

setup:
	@scripts/need build-essential libclang-dev $(if $(SECKILL_SERVER),,redis-server)

module: setup ## build target/release/libseckill.so
	cargo build --release --locked --package seckill

tool: setup ## build target/release/seckill
	$(if $(SECKILL_TOOL),,cargo build --release --locked --package seckill-cli)

demo: module tool ## let a crowd buy from a private server
	@$(DEBUG_BUILD) --bin seckill-demo
	@SECKILL_MODULE=$(MODULE) target/debug/seckill-demo $(TOOL)

run: module ## keep a server up for redis-cli, on PORT, with its data in .run/
	@mkdir -p .run
	@sed 's|^loadmodule .*|loadmodule "$(MODULE)"|' redis.conf > .run/redis.conf
	$(SERVER) .run/redis.conf --dir .run --port $(PORT)

# The tests mostly wait for servers, so more of them run at once than there are cores.
TEST := SECKILL_MODULE=$(MODULE) SECKILL_TOOL=$(or $(SECKILL_TOOL),$(CURDIR)/target/debug/seckill) \
	RUST_TEST_THREADS=6 cargo test --locked --workspace

test: module ## run the tests, on real servers that they start
	@scripts/need libfaketime
	$(TEST)

test-all: test ## then run the module's tests on Redis 7.4, Redis 8.8 and Valkey 9 too
	@set -e; for name in redis-7.4 redis-8.8 valkey-9; do \
	  server=$$(scripts/server $$name); echo "=== $$name"; \
	  SECKILL_SERVER=$$server $(TEST) --test server --test stories --test faults -- --skip checker::; \
	done

reference: setup ## rewrite each command's syntax and cost in docs/commands.md from the command table
	SECKILL_REWRITE=1 cargo test --quiet --locked --workspace --test server reference::syntax_and_cost

lint: lint-rust lint-fuzz lint-tool lint-examples lint-showdown ## check all the code, in every language

lint-rust: setup ## check the Rust and the shell scripts
	@scripts/need shellcheck
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	shellcheck .ci/run scripts/*

BENCH := SECKILL_MODULE=$(MODULE) cargo run --quiet --release --locked --package seckill-bench --

bench: module ## measure a purchase beside DECR, SADD and Lua; ARGS=--help lists what else it can
	@$(BENCH) $(or $(ARGS),purchase --setups plain)

bench-all: module ## measure that with an AOF and a replica too, and memory, large sales and the timer
	@$(BENCH) $(if $(CHART),--chart "$(CHART)")

figures: module ## measure on Redis 8.8 all that docs/performance.md shows, and write the results there
	@export SECKILL_SERVER=$${SECKILL_SERVER:-$$(scripts/server redis-8.8)}; \
	for target in "bench-all CHART=docs/cost.svg" "showdown CHART=docs/showdown.svg" showdown-batchers showdown-failover bench-parts bench-tool bench-restore; do \
	  $(MAKE) --silent $$target >target/figures.md && scripts/figures <target/figures.md || exit; \
	done

bench-smoke: module
	@$(DEBUG_BUILD) --bin seckill-bench
	@SECKILL_MODULE=$(MODULE) target/debug/seckill-bench --smoke

# Others name the releases among their prerequisites.
include mk/releases.mk $(filter-out mk/releases.mk,$(wildcard mk/*.mk))
