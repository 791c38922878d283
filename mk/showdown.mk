.PHONY: showdown showdown-batchers showdown-failover showdown-smoke lint-showdown showdown-parts showdown-java

# INCREX needs Redis 8.8.
SHOWDOWN = server=$${SECKILL_SERVER:-$$(scripts/server redis-8.8)} && \
	SECKILL_SERVER=$$server SECKILL_MODULE=$(MODULE)

showdown: module showdown-parts ## race every well-known alternative; CHART=FILE.svg draws the long sale
	@$(SHOWDOWN) cargo run --quiet --locked --release --package seckill-showdown -- \
		$(if $(CHART),--chart "$(CHART)")

showdown-batchers: module showdown-java ## race the Java and Go batchers against plain BUY and Lua
	@$(call need_program,go,golang-go) >&2
	@CGO_ENABLED=0 go -C bench/showdown/go build -o target/driver
	@$(SHOWDOWN) cargo run --quiet --locked --release --package seckill-showdown -- --batchers

showdown-failover: module ## count the acknowledged orders that each Redis contender loses in a failover
	@$(SHOWDOWN) cargo run --quiet --locked --release --package seckill-showdown -- --failover

showdown-smoke: module showdown-parts ## run each contender for a moment, to keep it working
	@$(DEBUG_BUILD) --bin seckill-showdown
	@$(SHOWDOWN) target/debug/seckill-showdown --smoke
	@$(SHOWDOWN) target/debug/seckill-showdown --smoke --failover
	@$(call need_program,go,golang-go) >&2
	@$(QUICK_GO) -C bench/showdown/go build -o target/driver
	@$(SHOWDOWN) target/debug/seckill-showdown --smoke --batchers

lint-showdown: showdown-java ## compile the Java driver with every warning an error, and lint it and the Go driver
	@scripts/need checkstyle
	checkstyle -c .ci/checkstyle.xml bench/showdown/java/src
	@$(call need_program,go,golang-go)
	! gofmt -l bench/showdown/go | grep .
	$(QUICK_GO) -C bench/showdown/go vet

showdown-parts: showdown-java
	@scripts/need mariadb-server zookeeper >&2

showdown-java:
	@scripts/need default-jdk-headless maven >&2
	@mvn --batch-mode --quiet --file bench/showdown/java/pom.xml compile >&2
