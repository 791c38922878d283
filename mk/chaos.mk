.PHONY: chaos test-upgrade upgrades

chaos: module ## strike private servers with random faults under a crowd (SEED SECONDS KILLS FAILOVERS ONLY)
	$(DEBUG_BUILD) --bin seckill-chaos
	SECKILL_MODULE=$(MODULE) target/debug/seckill-chaos $(if $(SEED),--seed $(SEED)) \
		$(if $(SECONDS),--seconds $(SECONDS)) $(if $(KILLS),--kills $(KILLS)) \
		$(if $(FAILOVERS),--failovers $(FAILOVERS)) $(if $(ONLY),--only '$(ONLY)')

# The servers load SECKILL_MODULE, where a test installs first the old module and then the new.
upgrade_from = SECKILL_RELEASE=$(CURDIR)/$(1) SECKILL_NEW_MODULE=$(MODULE) SECKILL_MODULE=$(CURDIR)/target/upgraded.so \
	cargo test --locked --workspace --test upgrade -- --nocapture $(2)

test-upgrade: module old-module ## upgrade from the last release's module, built from git, under a crowd
	$(call upgrade_from,$(LAST_RELEASE),layouts::)

upgrades: module tool $(RELEASES:%=%/libseckill.so) $(RELEASES:%=%/seckill) ## upgrade a shop from each release, with its tool and its tables
	$(foreach release,$(RELEASES),SECKILL_TOOL=$(TOOL) $(call upgrade_from,$(release),shop::) &&) true
