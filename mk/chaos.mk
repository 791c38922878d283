.PHONY: chaos test-upgrade

FIRST_RELEASE := 411cebb
FIRST := target/$(FIRST_RELEASE)

chaos: module ## strike private servers with random faults under a crowd (SEED SECONDS KILLS FAILOVERS)
	$(DEBUG_BUILD) --bin seckill-chaos
	SECKILL_MODULE=$(MODULE) target/debug/seckill-chaos $(if $(SEED),--seed $(SEED)) \
		$(if $(SECONDS),--seconds $(SECONDS)) $(if $(KILLS),--kills $(KILLS)) \
		$(if $(FAILOVERS),--failovers $(FAILOVERS))

test-upgrade: module $(FIRST)/seckill ## upgrade from the first release, built from git, under a crowd
	SECKILL_FIRST_RELEASE=$(CURDIR)/$(FIRST) SECKILL_MODULE=$(MODULE) \
		cargo test --locked --workspace --test upgrade -- --nocapture

# In a target folder of its own, since its files have the same names as this release's.
$(FIRST)/seckill: | setup
	rm -rf $(FIRST) && mkdir -p $(FIRST)/source
	git archive --output $(FIRST)/source.tar $(FIRST_RELEASE)
	tar xf $(FIRST)/source.tar --directory $(FIRST)/source
	cd $(FIRST)/source && CARGO_PROFILE_DEV_DEBUG=false \
		cargo build --quiet --locked --target-dir target --package seckill --package seckill-cli
	cp $(addprefix $(FIRST)/source/target/debug/,libseckill.so seckill) $(FIRST)
	rm -rf $(FIRST)/source $(FIRST)/source.tar
