.PHONY: test-tool test-mysql lint-tool bench-tool bench-parts bench-restore bench-tool-replica bench-tool-smoke tool-databases

TOOL_ENV := SECKILL_MODULE=$(or $(SECKILL_MODULE),$(MODULE))
TOOL_MODULE := $(if $(SECKILL_MODULE),setup,module)

# `make test` runs the tool's tests too.
test: tool-databases

test-tool: $(TOOL_MODULE) tool-databases ## run only the tool's tests
	$(TOOL_ENV) RUST_TEST_THREADS=6 cargo test --locked --workspace --test tool

test-mysql: ## run the tool's tests with MySQL 8.4 in place of MariaDB
	@mysqld=$$(scripts/server mysql-8.4) && SECKILL_MYSQL=$$mysqld $(MAKE) --no-print-directory test-tool

lint-tool: ## check the tool's Lua
	@scripts/need lua-check
	luacheck --quiet --std lua51 --read-globals redis cjson KEYS ARGV -- cli/src

bench-tool: $(TOOL_MODULE) tool-databases ## measure the tool's speed and memory
	@scripts/need time >&2
	@cargo build --quiet --release --locked --package seckill-cli --package seckill-bench
	@$(TOOL_ENV) target/release/seckill-bench --tool target/release/seckill

bench-parts: $(TOOL_MODULE) ## measure a sale in parts on clusters of 1 to 8 primaries, and its balancer
	@cargo build --quiet --release --locked --package seckill-cli --package seckill-bench
	@$(TOOL_ENV) target/release/seckill-bench --tool target/release/seckill --split

bench-restore: $(TOOL_MODULE) ## measure import and restore of a million orders, or of ORDERS=n
	@scripts/need time >&2
	@cargo build --quiet --release --locked --package seckill-cli --package seckill-bench
	@$(TOOL_ENV) target/release/seckill-bench --tool target/release/seckill --restore $(or $(ORDERS),1000000)

bench-tool-replica: $(TOOL_MODULE) $(LAST_RELEASE)/seckill $(LAST_RELEASE)/libseckill.so ## time load, import, restore and trimming with a replica 1 ms away, beside the last release
	@scripts/need time >&2
	@cargo build --quiet --release --locked --package seckill-cli --package seckill-bench
	@$(TOOL_ENV) target/release/seckill-bench --tool target/release/seckill --release $(LAST_RELEASE)

bench-tool-smoke: $(TOOL_MODULE) tool-databases
	@scripts/need time >&2
	@$(DEBUG_BUILD) --bin seckill --bin seckill-bench
	@$(TOOL_ENV) target/debug/seckill-bench --tool target/debug/seckill --smoke
	@$(TOOL_ENV) target/debug/seckill-bench --tool target/debug/seckill --smoke --split
	@$(TOOL_ENV) target/debug/seckill-bench --tool target/debug/seckill --restore 1000
	@mkdir -p target/stand-in && cp target/debug/seckill target/stand-in
	@cp $(or $(SECKILL_MODULE),$(MODULE)) target/stand-in/libseckill.so
	@$(TOOL_ENV) target/debug/seckill-bench --tool target/debug/seckill --smoke --release target/stand-in

tool-databases:
	@scripts/need mariadb-server postgresql pgbouncer openssl >&2
