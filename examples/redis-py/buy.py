"""Buys, confirms and reads events with redis-py."""

import json
import os
import time
import zlib
from typing import Any

from redis import Redis, RedisCluster
from redis.exceptions import RedisClusterException, RedisError

SALE = "sale:phone"
PATIENCE_S = 10
LASTING_ERRORS = {"ERR", "WRONGTYPE", "OOM", "NOPERM"}

# Without decode_responses the answer is b"OK", which never equals "OK".
client = RedisCluster if os.environ.get("REDIS_CLUSTER") == "1" else Redis
redis = client.from_url(os.environ["REDIS_URL"], decode_responses=True)


def call(command: str, *args: str | int) -> Any:
    """Resends after UNSURE or a failover. That is safe because every order is named."""
    deadline, unsure = time.monotonic() + PATIENCE_S, False
    while True:
        try:
            return redis.execute_command(command, SALE, *args)
        except (RedisError, RedisClusterException) as error:
            code = getattr(error, "status_code", None) or str(error).partition(" ")[0]
            if not unsure and code in LASTING_ERRORS:
                raise
            if time.monotonic() > deadline:
                raise TimeoutError(f"UNSURE {command} may stand") from error
        unsure = True
        time.sleep(0.1)


def buy(user: str, order: str) -> None:
    answer = call("SECKILL.BUY", user, "ORDER", order)
    if answer == "OK":  # `if answer:` would also let SOLD_OUT through.
        print(f"{user} has {order}")
    else:
        print(f"{user} is refused: {answer}")


def confirm(order: str) -> None:
    answer = call("SECKILL.CONFIRM", "ORDER", order)
    print(f"{order} is paid" if answer == "OK" else f"{order} is not confirmed: {answer}")


def print_events() -> None:
    cursor = "0"
    while True:
        page = json.loads(call("SECKILL.EVENTS", cursor, "FORMAT", "JSON"))
        if not page["events"]:
            return
        for event in page["events"]:
            print(f"event {event['seq']}: {event['type']}")
        cursor = page["cursor"]


def part_key(name: str, parts: int, user: str) -> str:
    """The key that a user buys from, where a sale is split into parts."""
    return f"{name}:{zlib.crc32(user.encode()) % parts}"


# SETSTOCK is STOCK.SET: RedisCluster refuses a command with two dots in its name.
call("SECKILL.SETSTOCK", 1, "NX", "HOLD", "15m")
buy("mei", "order-1")
buy("mei", "order-1")  # A resend takes no more stock.
buy("raj", "order-2")
confirm("order-1")
print_events()
for buyer in ["mei", "小明", "🎉"]:
    print(part_key("sale:tv", 12, buyer))
