# The examples, the sample shop and the guides. CHROMIUM=/path picks the browser for test-shop.
.PHONY: shop test-clients test-shop test-shop-firefox test-guides lint-examples
.PHONY: shop-parts clients-parts browser prometheus

EXAMPLES_ENV := SECKILL_MODULE=$(or $(SECKILL_MODULE),$(MODULE)) SECKILL_TOOL=$(TOOL)
EXAMPLES_TEST := $(EXAMPLES_ENV) cargo test --locked --workspace
EXAMPLES_TESTS := clients dist guides shop
EXAMPLES_MODULE := $(if $(SECKILL_MODULE),setup,module)
EXAMPLES_NPM := examples/node_modules/.package-lock.json
EXAMPLES_VENV := examples/.venv/installed
# A first build compiles the standard library too, and an example needs no optimising.
QUICK_GO := CGO_ENABLED=0 GOFLAGS="'-gcflags=all=-N -l -dwarf=false'" go
EXAMPLES_GO := $(QUICK_GO) -C examples/go-redis

# Installs a language's Debian packages unless its program is on PATH from elsewhere.
need_program = command -v $(1) >/dev/null || scripts/need $(2)

shop: shop-parts ## run the sample PHP shop on loopback until Ctrl-C
	@$(EXAMPLES_ENV) cargo run --quiet --locked --package seckill-examples --bin shop

test-clients: $(EXAMPLES_MODULE) clients-parts ## run the client examples and the batchers on a server and on a cluster
	$(DEBUG_BUILD) --bin redis-rs-example --test clients
	$(EXAMPLES_TEST) --test clients

test-shop: shop-parts browser ## drive the shop in headless Chromium; screenshots go to target/screenshots
	$(EXAMPLES_TEST) --test shop chromium

test-shop-firefox: shop-parts $(EXAMPLES_NPM) ## drive the shop's main path in headless Firefox; FIREFOX=/path picks it
	@$(if $(FIREFOX),,scripts/need firefox-esr)
	FIREFOX=$(or $(FIREFOX),$$(command -v firefox-esr)) $(EXAMPLES_TEST) --test shop firefox

test-guides: $(EXAMPLES_MODULE) tool prometheus ## try the tutorial and the guides on real servers
	@scripts/need jq sqlite3
	promtool test rules monitoring/alerts.test.yml
	$(EXAMPLES_TEST) --test guides

lint-examples: $(EXAMPLES_NPM) $(EXAMPLES_VENV) ## lint and type-check the examples and their tests
	@scripts/need checkstyle php-cli php-codesniffer shellcheck
	@$(call need_program,go,golang-go)
	checkstyle -c .ci/checkstyle.xml examples/java examples/jedis/src examples/spring/src
	! gofmt -l examples/go-redis | grep .
	$(EXAMPLES_GO) vet ./...
	phpcs --standard=PSR12 --extensions=php --exclude=PSR1.Files.SideEffects examples/phpredis examples/shop
	cd examples && .venv/bin/ruff check redis-py tests && .venv/bin/ruff format --check --line-length 100 redis-py tests
	cd examples && .venv/bin/mypy --strict --allow-untyped-calls redis-py tests
	cd examples && npx --no eslint . && npx --no tsc
	shellcheck packaging/archive packaging/install
	cargo clippy --locked --workspace $(EXAMPLES_TESTS:%=--test %) -- -D warnings

shop-parts: $(EXAMPLES_MODULE) tool
	@scripts/need php-cli php-redis php-sqlite3

clients-parts: $(EXAMPLES_NPM) $(EXAMPLES_VENV)
	@scripts/need php-cli php-redis
	@$(call need_program,mvn,maven default-jdk-headless)
	@$(call need_program,go,golang-go)
	mvn --quiet --batch-mode --file examples/pom.xml compile
	$(EXAMPLES_GO) build -o target/buy
	$(EXAMPLES_GO) build -o target/rush ./rush

browser: $(EXAMPLES_NPM)
	@$(if $(CHROMIUM),,$(call need_program,chromium,chromium))

prometheus:
	@scripts/need prometheus

$(EXAMPLES_NPM): examples/package-lock.json
	@$(call need_program,npm,npm)
	npm ci --prefix examples --no-audit --no-fund

$(EXAMPLES_VENV): examples/requirements.txt examples/redis-py/requirements.txt
	@python3 -c 'import ensurepip' 2>/dev/null || scripts/need python3-venv
	python3 -m venv examples/.venv
	examples/.venv/bin/pip install --quiet --disable-pip-version-check --requirement $<
	touch $@
