# The official Redis image with the module and the tool. See docs/installing.md.
# Any tag based on Debian 12 or 13 will do; an Alpine one has no glibc.
ARG REDIS_IMAGE=redis:8.8-trixie

# Debian 12 has the oldest glibc of those images, and a binary also runs on any newer one.
FROM rust:1-bookworm AS build
WORKDIR /src
COPY . .
# The image has its own /data, which belongs to the server's user.
RUN make install DESTDIR=/out DATA_DIR=/data && rmdir /out/data
# A container's loopback is out of reach. Protected mode still turns other hosts away until
# there is a password.
RUN sed -i 's/^bind .*/bind * -::*/' /out/usr/local/share/seckill/redis.conf

FROM ${REDIS_IMAGE}
COPY --from=build /out/ /
# In the entry point, so that the arguments of `docker run` add to the configuration.
ENTRYPOINT ["docker-entrypoint.sh", "redis-server", "/usr/local/share/seckill/redis.conf"]
