# Earlier releases, built from git, for the upgrade test and for benchmarks beside them.
RELEASES := target/411cebb target/0a076c2
LAST_RELEASE := $(lastword $(RELEASES))

.PHONY: old-module
old-module: $(LAST_RELEASE)/libseckill.so

# In a target folder of its own, since its files have the same names as this release's.
target/%/source: | setup
	rm -rf $@.new && mkdir -p $@.new
	git archive --output $@.tar $*
	tar xf $@.tar --directory $@.new
	rm $@.tar && mv $@.new $@

.PRECIOUS: target/%/source

target/%/libseckill.so: | target/%/source
	cd $| && cargo build --quiet --release --locked --target-dir target --package seckill
	cp $|/target/release/libseckill.so $@

target/%/seckill: | target/%/source
	cd $| && cargo build --quiet --release --locked --target-dir target --package seckill-cli
	cp $|/target/release/seckill $@
