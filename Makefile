# SECKILL_SERVER=/path/to/redis-server picks the server for any target.
MODULE := $(CURDIR)/target/release/libseckill.so

.PHONY: module setup

module: setup
	cargo build --release --locked --package seckill

setup:
	@scripts/need build-essential libclang-dev $(if $(SECKILL_SERVER),,redis-server)

include $(wildcard mk/*.mk)
