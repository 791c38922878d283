.PHONY: showdown showdown-smoke lint-showdown showdown-java

# INCREX needs Redis 8.8.
SHOWDOWN = server=$${SECKILL_SERVER:-$$(scripts/server redis-8.8)} && \
	SECKILL_SERVER=$$server SECKILL_MODULE=$(MODULE)

showdown: module showdown-java ## Race every well-known alternative; CHART=FILE.svg draws the long sale
	@scripts/need mariadb-server zookeeper >&2
	@$(SHOWDOWN) cargo run --quiet --locked --release --package seckill-showdown -- \
		$(if $(CHART),--chart "$(CHART)")

showdown-smoke: module showdown-java ## Run each contender for a moment, to keep it working
	@scripts/need mariadb-server zookeeper >&2
	@$(DEBUG_BUILD) --bin seckill-showdown
	@$(SHOWDOWN) target/debug/seckill-showdown --smoke

lint-showdown: showdown-java ## Compile the Java driver with every warning an error, and run Checkstyle
	@scripts/need checkstyle
	checkstyle -c .ci/checkstyle.xml bench/showdown/java/src

showdown-java:
	@scripts/need default-jdk-headless maven >&2
	@mvn --batch-mode --quiet --file bench/showdown/java/pom.xml compile >&2
